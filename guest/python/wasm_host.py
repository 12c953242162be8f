"""The Wasm runner's line to the host: two devices, opened afresh so that no descriptor is the program's to close."""

from json import JSONEncoder
from os import O_RDONLY, O_WRONLY, close, open, read, write
from typing import NoReturn

# How the file names of the standard library's code start, and the runner's.
LIBRARY = ("/wlr/", "/usr/", "<frozen ", "/tmp/rung_", "/tmp/wasm_")

_encode = JSONEncoder(check_circular=False).encode
_CHUNK = 8192


def report(**message: object) -> None:
    """Sends one message."""
    fd = open("/.rung/report", O_WRONLY)
    write(fd, _encode(message).encode())
    close(fd)


def need(what: str) -> NoReturn:
    """Says that the program needs what Wasm lacks. The host ends the run there, so no handler can hide it."""
    report(need=what)
    raise SystemExit(1)


def job() -> tuple[list[str], list[str], str]:
    """Returns the run's arguments, its variables as NAME=value, and its code."""
    fd = open("/.rung/job", O_RDONLY)
    chunks = [read(fd, _CHUNK)]
    while len(chunks[-1]) == _CHUNK:
        chunks.append(read(fd, _CHUNK))
    close(fd)
    args, variables, rest = b"".join(chunks).decode("utf-8", "replace").split("\0", 2)
    *fields, code = rest.split("\0", int(args) + int(variables))
    return fields[: int(args)], fields[int(args) :], code
