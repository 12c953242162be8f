"""Adds what WASI's files lack: modes, an owner, and a working folder in its plain form."""

import errno
import os
import pathlib
import shutil
import stat
from typing import Any

from wasm_engine import STOCK
from wasm_host import around, need

_USER, _UMASK = 1000, 0o022
# The modes that aren't the usual ones, by inode.
_modes: dict[int, int] = {}
_plain_stat = os.stat


def _refuse_empty(path: object) -> None:
    if path in ("", b""):  # The C library takes it for the working folder.
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def _completed(found: os.stat_result) -> os.stat_result:
    usual = 0o755 if stat.S_ISDIR(found.st_mode) else 0o644
    mode = stat.S_IFMT(found.st_mode) | _modes.get(found.st_ino, usual)
    named: Any = found.__reduce__()[1][1]
    return os.stat_result((mode, *found[1:4], _USER, _USER, *found[6:]), named)


def _set_mode(found: os.stat_result, mode: int) -> None:
    """Records a mode, unless it would keep the owner out: nothing here enforces that."""
    required = 0o700 if stat.S_ISDIR(found.st_mode) else 0o600
    if mode & required != required:
        need("file permissions")
    _modes[found.st_ino] = stat.S_IMODE(mode)


def install() -> None:
    """Wraps the functions of os."""

    @around(os, "stat", "lstat", "fstat")
    def _(original: Any, path: Any, **options: Any) -> os.stat_result:
        _refuse_empty(path)
        return _completed(original(path, **options))

    @around(os, "listdir", "scandir")
    def _(original: Any, path: Any = None) -> Any:
        _refuse_empty(path)
        if str(path).startswith("/usr"):  # The engine keeps this folder to itself, so the host isn't asked.
            need(f"the path {path}")
        return original(path)

    @around(os, "chdir")
    def _(original: Any, path: Any) -> None:
        _refuse_empty(path)
        original(path)
        original(os.path.realpath(os.getcwd()))

    @around(os, "mkdir")
    def _(original: Any, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        original(path, mode, dir_fd=dir_fd)
        if mode != 0o777:
            _set_mode(_plain_stat(path, dir_fd=dir_fd), mode & ~_UMASK)

    @around(os, "open")
    def _(original: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        fd: int = original(path, flags, mode, dir_fd=dir_fd)
        if flags & os.O_CREAT and not (found := _plain_stat(fd)).st_size:
            _set_mode(found, _modes.get(found.st_ino, mode & ~_UMASK))
        return fd

    @around(os, "chmod")
    def _(original: Any, path: Any, mode: int, **options: Any) -> None:
        _set_mode(os.stat(path, **options), mode)

    @around(shutil, "copystat")
    def _(original: Any, src: Any, dst: Any, **options: Any) -> None:
        original(os.fspath(src), dst, **options)  # A DirEntry's own stat has no mode.

    if STOCK:

        @around(pathlib.Path, "glob", "rglob")
        def _(original: Any, self: pathlib.Path, pattern: str, **options: Any) -> Any:
            if str(pattern).endswith("**"):  # It has come to match files too.
                need("Python 3.13")
            return original(self, pattern, **options)
