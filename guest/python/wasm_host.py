"""The Wasm runner's line to the host."""

from collections.abc import Callable
from functools import partial, update_wrapper
from json import JSONEncoder
from os import O_WRONLY, close, open, read, write
from types import FunctionType
from typing import Any, NoReturn

# How the file names of the standard library's code start, and the runner's.
LIBRARY = ("/wlr/", "/usr/", "<frozen ", "/tmp/rung_", "/tmp/wasm_")

_encode = JSONEncoder(check_circular=False).encode


def report(**message: object) -> None:
    """Sends one message, through a device opened afresh so that the program can't have closed it."""
    fd = open("/.rung/report", O_WRONLY)
    write(fd, _encode(message).encode())
    close(fd)


def need(what: str) -> NoReturn:
    """Says that the program needs what Wasm lacks. The host ends the run there, so no handler can hide it."""
    report(need=what)
    raise SystemExit(1)


def around(owner: object, *names: str) -> Callable[[Callable[..., Any]], None]:
    """Puts the decorated function in place of each of these, which it is passed as its first argument."""

    def replace(function: Callable[..., Any]) -> None:
        for name in names:
            setattr(owner, name, _wrap(function, getattr(owner, name)))

    return replace


def _wrap(function: Callable[..., Any], original: Any) -> Callable[..., Any]:
    # Like a built-in or a bound method, a partial doesn't become a method in a class.
    if not isinstance(original, FunctionType):
        return update_wrapper(partial(function, original), original)
    return update_wrapper(lambda *args, **options: function(original, *args, **options), original)


def job() -> tuple[list[str], list[str], list[str], str]:
    """Returns the run's arguments, its variables as NAME=value, its files' paths, and its code."""
    *counts, rest = read(0, int.from_bytes(read(0, 4))).decode("utf-8", "replace").split("\0", 3)
    args, variables, files = map(int, counts)
    *fields, code = rest.split("\0", args + variables + files)
    return fields[:args], fields[args : args + variables], fields[args + variables :], code
