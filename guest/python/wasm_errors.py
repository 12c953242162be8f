"""Watches every exception that is raised, caught or not.

One that Linux wouldn't have raised is a need. An OSError gets Linux's number and text in place of WASI's.
"""

import errno
import json
import os
import sys
from types import CodeType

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
_NEEDS_BY_TEXT = {
    "can't start new thread": "threads",
    "sys.maxsize": "a 64-bit word",
    "unsupported hash type": "OpenSSL's hashes",
    "does not support processes": "processes",
    "unavailable on this platform": "a system call that WASI lacks",
    "unsupported locale setting": "locales",
}
_RAISE = 0x82  # RAISE_VARARGS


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
        _check_recursion(error)
    elif kind in _WATCHED or isinstance(error, OSError):
        first = error.__traceback__ is None or error.__traceback__.tb_next is None
        if first:
            _check(error, code.co_code[offset] == _RAISE and not code.co_filename.startswith(LIBRARY))


_WATCHED = frozenset({OverflowError, MemoryError, RuntimeError, NotImplementedError, ValueError})


def _check(error: BaseException, by_program: bool) -> None:
    if isinstance(error, OSError | OverflowError) and len(error.args) > 1 and type(error.args[0]) is int:
        _translate(error, by_program)
    if by_program:
        return
    text = str(error)
    if isinstance(error, MemoryError):
        need("a 64-bit address space")
    if isinstance(error, OverflowError) and not any(part in text for part in _PORTABLE_OVERFLOWS):
        need("a 64-bit word")
    for part, what in _NEEDS_BY_TEXT.items():
        if part in text:
            need(what)


def _translate(error: OSError | OverflowError, by_program: bool) -> None:
    pair = error.args[0], str(error.args[1])
    if not by_program and pair in _TRANSLATED:
        error.args = (*_TRANSLATED[pair], *error.args[2:])
        if isinstance(error, OSError):
            error.errno, error.strerror = _TRANSLATED[pair]
    elif not by_program and pair in _WASI:
        need(f"a system call that fails on WASI ({pair[1]})")
    elif type(error) is type(OSError(*pair)) and type(error) is not _CLASSES.get(pair[0], OSError):
        need("Linux's error numbers")


def _check_recursion(error: BaseException) -> None:
    """Tells Python's own limit, which Linux shares, from the lower one on recursion in C."""
    trace = error.__traceback__
    if trace is None or "_rung_checked" in vars(error) or trace.tb_frame.f_code.co_code[trace.tb_lasti] == _RAISE:
        return
    vars(error)["_rung_checked"] = True
    try:
        sys._getframe(sys.getrecursionlimit() - 50)
    except ValueError:
        need("a deeper stack")
