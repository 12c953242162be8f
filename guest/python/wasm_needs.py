"""Notices when a program imports, calls or only tests for something that Linux has and Wasm lacks."""

import builtins
import sys
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType
from typing import Any, NoReturn

from wasm_host import LIBRARY, need

# These import here, but can't do their work or would describe another machine.
_LINUX_ONLY = frozenset(
    "asyncio ctypes multiprocessing platform select selectors socket ssl subprocess sysconfig tracemalloc zoneinfo "
    "dis opcode faulthandler".split()
)
# These are absent on Linux too. The second group was removed in Python 3.13.
_NOWHERE = frozenset("_winapi _overlapped _scproxy _wmi java msvcrt nt org winreg winsound".split())
_REMOVED = frozenset(
    "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap nntplib pipes sndhdr sunau telnetlib uu xdrlib".split()
)
# The standard library does as well without these.
_OPTIONAL = frozenset("_hashlib _uuid _lzma lzma grp pwd fcntl readline termios".split())

# Modules with many more names on Linux, so that any missing one is a need.
_SPARSE = ("os", "signal", "time", "hashlib", "sys", "errno")
# Names that exist here but would give another answer.
_HIDDEN = {
    "os": "cpu_count getpid uname times getlogin chmod access stat_result umask".split(),
    "sys": "executable getsizeof hash_info prefix base_prefix exec_prefix implementation".split(),
    "hashlib": "algorithms_available".split(),
    "signal": "signal raise_signal Signals".split(),
}
# Names that came with Python 3.13, which the Linux rungs have.
_NEWER = {
    "base64": "z85encode z85decode",
    "copy": "replace",
    "glob": "translate",
    "math": "fma",
    "re": "PatternError",
    "queue": "ShutDown",
    "statistics": "kde kde_random",
    "types": "CapsuleType",
    "typing": "ReadOnly TypeIs NoDefault get_protocol_members is_protocol",
    "warnings": "deprecated",
    "builtins": "PythonFinalizationError",
}


def _in_library(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_code.co_filename.startswith(LIBRARY)


def _importer() -> FrameType | None:
    frame = sys._getframe(2).f_back
    while frame and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return frame


class _Unsuitable:
    """The first finder: it stops the imports that would succeed and mislead."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        if name in _LINUX_ONLY or name in _REMOVED or name == "concurrent.futures.process":
            need(f"the module {name}")


class _Missing:
    """The last finder: what no other found, an image may have."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        if path is not None and not any(folder.startswith("/usr/") for folder in path):
            return  # It would be part of the program's own package.
        if name not in _NOWHERE and not (name in _OPTIONAL and _in_library(_importer())):
            need(f"the module {name}")


def _guard(module: ModuleType, sparse: bool, hidden: Sequence[str], newer: Sequence[str]) -> None:
    kept = {name: vars(module).pop(name) for name in hidden if name in vars(module)}
    fallback = vars(module).get("__getattr__")

    def missing(name: str) -> Any:
        if _in_library(sys._getframe(1)):
            if name in kept:
                return kept[name]
        elif name in newer or (sparse and not name.startswith("_")):
            need(f"{module.__name__}.{name}")
        if fallback:
            return fallback(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}", name=name, obj=module)

    vars(module)["__getattr__"] = missing


def _stub(what: str) -> Callable[..., NoReturn]:
    return lambda *args, **options: need(what)


def _checked_hash(value: object, /, hash: Callable[[object], int] = hash) -> int:
    result, caller = hash(value), sys._getframe(1)
    # Small integers hash alike everywhere, and text at random. A __hash__ only passes the value on.
    if isinstance(value, str | bytes) or caller.f_code.co_name == "__hash__" or _in_library(caller):
        return result
    return result if isinstance(value, int) and abs(value) < 2**31 - 1 else need("64-bit hashes")


def _native(function: Callable[..., Any]) -> Callable[..., Any]:
    """Guards a function of struct, whose native formats have the sizes and alignment of the machine."""

    def checked(format: Any, /, *args: Any, **options: Any) -> Any:
        text = format.decode("latin-1") if isinstance(format, bytes) else str(format)
        if not text.startswith(("<", ">", "=", "!")) and not set(text).isdisjoint("lLnNP"):
            need("a 64-bit word")
        return function(format, *args, **options)

    return checked


def install() -> None:
    """Starts watching. The modules that it guards must have been imported."""
    for name in [name for name in sys.modules if name.partition(".")[0] in _LINUX_ONLY]:
        del sys.modules[name]
    sys.meta_path[:] = [_Unsuitable, *sys.meta_path, _Missing]
    vars(sys).update(maxsize=2**63 - 1, platform="linux")
    vars(builtins)["hash"] = _checked_hash
    struct = vars(sys.modules["struct"])
    for name in "calcsize pack pack_into unpack unpack_from iter_unpack".split():
        struct[name] = _native(struct[name])
    for name in {*_SPARSE, *_HIDDEN, *_NEWER}:
        newer = _NEWER.get(name, "").split()
        if name in ("math", "builtins"):  # A module with __getattr__ is slower to read, and these are read in loops.
            vars(sys.modules[name]).update({function: _stub(f"{name}.{function}") for function in newer})
        else:
            _guard(sys.modules[name], name in _SPARSE, _HIDDEN.get(name, ()), newer)
