"""Notices when a program calls, or only tests for, a name that Linux has and Wasm lacks."""

import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NoReturn

from wasm_engine import STOCK
from wasm_host import LIBRARY, need

# Modules with many more names on Linux, so that any missing one is a need, unless it is Windows's.
_SPARSE = ("os", "signal")
_WINDOWS = frozenset("O_BINARY O_NOINHERIT O_TEMPORARY O_TEXT SIGBREAK add_dll_directory startfile".split())
# Names that exist here, but would give another answer.
_HIDDEN = {
    "decimal": "MAX_EMAX MAX_PREC MIN_EMIN MIN_ETINY",
    "hashlib": "algorithms_available",
    "os": "access cpu_count getlogin getpid process_cpu_count times umask uname",
    "signal": "signal raise_signal Signals",
    "sys": "base_exec_prefix base_prefix exec_prefix executable getsizeof hash_info implementation prefix",
}
# Names that only the Linux rungs' Python has.
_ABSENT = {
    "hashlib": "pbkdf2_hmac scrypt",
    "locale": "bind_textdomain_codeset bindtextdomain dcgettext dgettext gettext textdomain",
    "shutil": "disk_usage",
    "sys": "getdlopenflags setdlopenflags",
    "threading": "get_native_id",
    "time": "CLOCK_BOOTTIME CLOCK_MONOTONIC_RAW CLOCK_TAI clock_settime clock_settime_ns pthread_getcpuclockid tzset",
}
# Functions whose call is the need: methods, and those of a module that is read in loops, which __getattr__ would slow.
_STUBS = {"math": "cbrt", "os": "abort", "pkgutil": "iter_modules"}
if STOCK:  # What Python 3.13 removed, added and changed.
    _HIDDEN |= {"locale": "resetlocale", "unittest": "findTestCases getTestCaseNames makeSuite"}
    _ABSENT |= {
        "ast": "PyCF_OPTIMIZED_AST",
        "base64": "z85encode z85decode",
        "configparser": "MultilineContinuationError UNNAMED_SECTION",
        "copy": "replace",
        "enum": "EnumDict",
        "glob": "translate",
        "pathlib": "UnsupportedOperation",
        "posixpath": "ALLOW_MISSING isdevdrive",
        "queue": "ShutDown",
        "statistics": "kde kde_random",
        "types": "CapsuleType",
        "typing": "ReadOnly TypeIs NoDefault get_protocol_members is_protocol",
        "warnings": "deprecated",
    }
    _STUBS |= {
        "ast": "dump",
        "inspect.Signature": "format",
        "math": "cbrt fma",
        "pathlib.Path": "from_uri",
        "pathlib.PurePath": "full_match",
        "queue.Queue": "shutdown",
    }


def _guard(module: ModuleType, sparse: bool, hidden: Sequence[str], absent: Sequence[str]) -> None:
    kept = {name: vars(module).pop(name) for name in hidden if name in vars(module)}
    fallback = vars(module).get("__getattr__")
    if "__all__" in vars(module) and not sparse:
        vars(module)["__all__"] = [name for name in module.__all__ if name not in kept]

    def missing(name: str) -> Any:
        if sys._getframe(1).f_code.co_filename.startswith(LIBRARY):
            if name in kept:
                return kept[name]
        elif name in kept or name in absent or (sparse and not name.startswith("_") and name not in _WINDOWS):
            need(f"{module.__name__}.{name}")
        if fallback:
            return fallback(name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}", name=name, obj=module)

    vars(module)["__getattr__"] = missing


def _stub(what: str) -> Callable[..., NoReturn]:
    return lambda *args, **options: need(what)


def _putenv(name: Any, value: Any, putenv: Callable[[Any, Any], None] = os.putenv) -> None:
    if os.fsdecode(name) == "TZ" and os.fsdecode(value) != "UTC":
        need("time zones")
    putenv(name, value)


def install() -> None:
    """Starts watching. The modules that it guards must have been imported."""
    vars(os)["putenv"] = _putenv
    for owner, names in _STUBS.items():
        for name in names.split():
            setattr(pkgutil.resolve_name(owner), name, _stub(f"{owner}.{name}"))
    for name in {*_SPARSE, *_HIDDEN, *_ABSENT}:
        _guard(sys.modules[name], name in _SPARSE, _HIDDEN.get(name, "").split(), _ABSENT.get(name, "").split())
