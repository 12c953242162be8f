"""Watches every exception that is raised, caught or not.

One that Linux wouldn't have raised is a need. One that Linux numbers or words otherwise is given Linux's form.
"""

import errno
import json
import os
import re
import sys
from types import CodeType

from wasm_engine import OPCODES, STOCK
from wasm_host import LIBRARY, need

with open("/tmp/linux_errors.json") as _file:
    _LINUX: dict[str, tuple[int, str]] = json.load(_file)
_TEXTS = dict(_LINUX.values())
_NAMES = {number: name for name, (number, _) in _LINUX.items()}
# The errors that the host's file system gives just where Linux would, by WASI's number and text.
_TRANSLATED = {
    (getattr(errno, name), os.strerror(getattr(errno, name))): _LINUX[name]
    for name in "EACCES EBADF EEXIST EISDIR ENAMETOOLONG ENOENT ENOSPC ENOTDIR ENOTEMPTY EPERM EROFS EXDEV".split()
}
_TRANSLATED[errno.EINVAL, os.strerror(errno.EINVAL)] = _LINUX["EINVAL"]
_TRANSLATED[errno.ERANGE, os.strerror(errno.ERANGE)] = _LINUX["ERANGE"]
_WASI = {(number, os.strerror(number)) for number in errno.errorcode}
# The class that OSError(number, …) makes on Linux.
_CLASSES = {_LINUX[name][0]: type(OSError(number, "")) for number, name in errno.errorcode.items() if name in _LINUX}

# Overflows that owe nothing to the size of a word.
_PORTABLE_OVERFLOWS = (
    "math range error",
    "Numerical result out of range",
    "too large to convert to float",
    "too large for a float",
    "cannot convert float infinity",
    "cannot convert Infinity",
    "int too big to convert",
    "negative int to unsigned",
    "date value out of range",
    "complex exponentiation",
)
_WIDE_INDEX = "cannot fit 'int' into an index-sized integer"
_NEWER, _NEWER_SQLITE = "Python 3.13", "a newer SQLite"
# By an exception's class: patterns for its text, and what each shows a need of.
_NEEDS = {
    "AttributeError": {r"^'array.array' .* 'clear'|^'property' .* '__name__'|^'typing\..* 'has_default'": _NEWER},
    "NotImplementedError": {"unavailable on this platform": "a system call that WASI lacks"},
    "OperationalError": {
        r"^no such (module|function: (?i:concat|string_agg|octet_length|timediff|jsonb|json_pretty))": _NEWER_SQLITE,
        "^database is locked": "file locks",  # Without them, a writer keeps readers out too.
    },
    "RuntimeError": {"^can't start new thread": "threads"},
    "StatisticsError": {"^must have at least two data points|^geometric mean requires": _NEWER},
    "TypeError": {
        r"^(str.replace|eval)\(\) takes no keyword|^exec\(\) takes at least 1 pos|^batched\(\) takes at most 2"
        r"|^no positional arguments expected|^Too \w+ arguments for typing.(Async)?(Generator|ContextManager)"
        r"|^'default' is an invalid keyword argument for (typevar|paramspec)|^ChainMap.fromkeys"
        r"|^Struct\(\) missing required"
        r"|unexpected keyword argument '(allow_unnamed_section|aware_datetime|deprecated|follow_symlinks|newline"
        r"|optimize|recurse_symlinks|show_group|strict)'": _NEWER
    },
    "ValueError": {
        r"^(valid range for (prec|Emax|Emin)|Stop argument for islice|Indices for islice)": "a 64-bit word",
        "^unsupported hash type": "OpenSSL's hashes",
        "^bad typecode|^Invalid format specifier .* 'Fraction'": _NEWER,
    },
}
_PATTERNS = {
    kind: [(re.compile(text), what) for text, what in needs.items() if STOCK or what not in (_NEWER, _NEWER_SQLITE)]
    for kind, needs in _NEEDS.items()
}
_TYPE_DEFAULT = re.compile(r"\b(class|def|type) +\w+\[[^(]*=")
_REWORDED = {
    "float modulo": "float modulo by zero",
    "int() takes at most 2 arguments (3 given)": "int expected at most 2 arguments, got 3",
}
_WATCHED = {kind for kind, patterns in _PATTERNS.items() if patterns} | {"MemoryError", "OverflowError"}
if STOCK:
    _WATCHED |= {"SyntaxError", "ZeroDivisionError"}
# Where the standard library looks for its own files and translations.
_LIBRARY_PATHS = ("/usr/local/lib/python", "/usr/local/share/locale/")
_RAISE = OPCODES["RAISE_VARARGS"]


def install() -> None:
    """Puts Linux's numbers in errno, and starts watching. No module may have copied the old ones yet."""
    vars(errno).update({name: number for name, (number, _) in _LINUX.items()}, errorcode=_NAMES)
    vars(errno).update(EWOULDBLOCK=errno.EAGAIN, EDEADLOCK=errno.EDEADLK, ENOTSUP=95, EOPNOTSUPP=95)
    vars(os)["strerror"] = lambda number: _TEXTS.get(number, f"Unknown error {number}")
    tool = 4  # One of the two ids that no kind of tool has by convention.
    sys.monitoring.use_tool_id(tool, "rung")
    sys.monitoring.register_callback(tool, sys.monitoring.events.RAISE, _raised)
    sys.monitoring.set_events(tool, sys.monitoring.events.RAISE)


def _raised(code: CodeType, offset: int, error: BaseException) -> None:
    """Is called in each frame that an exception passes, innermost first."""
    kind = type(error)
    if kind is RecursionError:
        try:
            _check_recursion(error)
        except RecursionError:  # This one would replace the program's. There is room to look in a frame further out.
            pass
    elif kind is IndexError:
        if len(error.args) == 1 and type(error.args[0]) is str and error.args[0] == _WIDE_INDEX:
            need("a 64-bit word")
    elif kind.__name__ in _WATCHED or isinstance(error, OSError):
        if error.__traceback__ is not None and error.__traceback__.tb_next is not None:
            return
        by_program = code.co_code[offset] == _RAISE and not code.co_filename.startswith(LIBRARY)
        if not by_program:
            _check(error)
        if isinstance(error, OSError):
            _reclassify(error, by_program)


def _check(error: BaseException) -> None:
    """Looks at an exception that the interpreter or its library raised."""
    first = error.args[0] if error.args else ""
    if type(first) is int and len(error.args) > 1 and isinstance(error, OSError | OverflowError):
        _translate(error)
    elif STOCK and type(first) is str and first in _REWORDED:
        error.args = (_REWORDED[first],)
    elif isinstance(error, MemoryError):
        need("a 64-bit address space")
    elif STOCK and isinstance(error, SyntaxError) and _TYPE_DEFAULT.search(error.text or ""):
        need(_NEWER)
    if isinstance(error, OverflowError) and not any(part in str(error) for part in _PORTABLE_OVERFLOWS):
        need("a 64-bit word")
    for pattern, what in _PATTERNS.get(type(error).__name__, ()):
        if type(first) is str and pattern.search(first):
            need(what)


def _translate(error: OSError | OverflowError) -> None:
    pair = error.args[0], str(error.args[1])
    if pair in _TRANSLATED:
        error.args = (*_TRANSLATED[pair], *error.args[2:])
        if isinstance(error, OSError):
            error.errno, error.strerror = _TRANSLATED[pair]
    elif pair in _WASI:
        need(f"a system call that fails on WASI ({pair[1]})")


def _reclassify(error: OSError, by_program: bool) -> None:
    """Raises another exception in this one's place, if Linux's would be of another class."""
    number, text, path = error.errno, error.strerror, error.filename
    if type(number) is not int:
        return
    if not by_program and path == "":  # The C library takes it for the working folder.
        number, text = _LINUX["ENOENT"]
    elif STOCK and not by_program and str(path).startswith("/usr") and not str(path).startswith(_LIBRARY_PATHS):
        need(f"the path {path}")  # The engine keeps these folders to itself, so the host isn't asked.
    elif type(error) is not type(OSError(number, "")):
        return  # The class wasn't chosen by the number.
    if (kind := _CLASSES.get(number, OSError)) is not type(error):
        if kind is OSError and type(OSError(number, "")) is not OSError:
            need("Linux's error numbers")
        other = kind(number, text) if path is None else kind(number, text, path, None, error.filename2)
        raise other.with_traceback(error.__traceback__) from error.__cause__


def _check_recursion(error: BaseException) -> None:
    """Tells Python's own limit, which Linux shares, from the lower one on recursion in C."""
    trace = error.__traceback__
    if trace is None or "_rung_checked" in vars(error) or trace.tb_frame.f_code.co_code[trace.tb_lasti] == _RAISE:
        return
    try:
        sys._getframe(sys.getrecursionlimit() - 50)
    except ValueError:
        need("a deeper stack")
    vars(error)["_rung_checked"] = True
