"""Notices an import that would go differently on Linux."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType

from wasm_engine import STOCK
from wasm_host import LIBRARY, need

# These are absent here, can't do their work, or would describe another machine. Much of the
# standard library imports one and seldom uses it, and so is given a stand-in.
_LINUX_ONLY = frozenset(
    "asyncio ctypes faulthandler grp multiprocessing platform pwd select selectors socket "
    "socketserver ssl subprocess sysconfig tracemalloc tty zoneinfo".split()
)
if STOCK:
    _LINUX_ONLY |= {"dis", "lzma", "opcode"}
_LINUX_ONLY_PARTS = ("concurrent.futures.process", "importlib.metadata")
# Python 3.13 has none of these.
_REMOVED = frozenset(
    "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap nntplib pipes sndhdr sunau telnetlib uu xdrlib".split()
)
# These are absent on Linux too.
_NOWHERE = frozenset("_winapi _overlapped _scproxy _wmi java msvcrt nt org winreg winsound".split())
# Nothing was left out of these packages, where a misspelt name is looked for as a module.
_WHOLE = ("collections.", "encodings.", "html.", "json.", "logging.", "re.", "unittest.", "urllib.")
# The standard library does as well without these.
_OPTIONAL = frozenset("_hashlib _uuid fcntl readline termios".split())


def _imported_by_library() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None and frame.f_code.co_filename.startswith(LIBRARY)


class _StandIn(ModuleType):
    """A module whose first use is the need."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__") and name != "__all__":  # Some code asks every module for its __file__.
            raise AttributeError(name)
        need(f"the module {self.__name__}")


class _Unsuitable:
    """The first finder: it stops the imports that would succeed and mislead."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in _LINUX_ONLY and _imported_by_library():
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name in _REMOVED or name.partition(".")[0] in _LINUX_ONLY or name in _LINUX_ONLY_PARTS:
            need(f"the module {name}")
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Adds what the standard library takes from the module as soon as it has imported it."""
        if module.__name__ == "socket":
            vars(module)["_GLOBAL_DEFAULT_TIMEOUT"] = object()
        elif module.__name__ == "socketserver":
            vars(module).update(StreamRequestHandler=object, ThreadingTCPServer=object)
        elif module.__name__ == "asyncio":
            vars(module)["iscoroutinefunction"] = sys.modules["inspect"].iscoroutinefunction


class _Missing:
    """The last finder: what no other found, an image may have."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if path is not None and not any(folder.startswith("/usr/") for folder in path):
            return  # It would be part of the program's own package.
        if name.startswith(_WHOLE):
            return
        if name not in _NOWHERE and not (name in _OPTIONAL and _imported_by_library()):
            need(f"the module {name}")


def install(preloaded: Sequence[str]) -> None:
    """Imports these modules, and starts watching."""
    import inspect  # noqa: F401  # It alone needs the real dis.

    _forget_linux_only()
    sys.meta_path.insert(0, _Unsuitable())
    for name in preloaded:
        __import__(name)
    _forget_linux_only()
    sys.meta_path.append(_Missing())


def _forget_linux_only() -> None:
    for name in _LINUX_ONLY:
        sys.modules.pop(name, None)


def check_file(path: str, code: str) -> None:
    """Tells whether a file of the request's would take the place of a module that is already imported."""
    if path.endswith(".py") and path[:-3] in sys.modules and path[:-3] in code:
        need(f"its own {path} in place of the standard library's")
