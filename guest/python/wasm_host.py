"""The Wasm runner's line to the host."""

from json import JSONEncoder
from os import O_WRONLY, close, open, read, write
from typing import NoReturn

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


def job() -> tuple[list[str], list[str], str]:
    """Returns the run's arguments, its variables as NAME=value, and its code."""
    args, variables, rest = read(0, int.from_bytes(read(0, 4))).decode("utf-8", "replace").split("\0", 2)
    *fields, code = rest.split("\0", int(args) + int(variables))
    return fields[: int(args)], fields[int(args) :], code
