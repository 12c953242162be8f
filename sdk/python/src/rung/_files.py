"""A session's workspace."""

import io
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO
from urllib.parse import quote

from ._replies import FileInfo, FileList
from ._transport import Body, Transport

CHUNK_BYTES = 256 << 10

Source = str | bytes | bytearray | memoryview | IO[bytes] | io.IOBase | Iterable[bytes]


class Files:
    """Paths are relative to the workspace, with / between names. Transfers are streamed."""

    def __init__(self, transport: Transport, session_route: str, user: str | None) -> None:
        self._transport, self._session_route, self._user = transport, session_route, user

    def write(self, path: str, data: Source) -> FileInfo:
        """Stores text, bytes, or what an open file or an iterable gives. If that fails, nothing is stored."""
        return self._put(path, _body(data))

    def upload(self, local: str | os.PathLike[str], path: str | None = None) -> FileInfo:
        """Stores a local file, by default under its own name."""
        with open(local, "rb") as file:
            # A pipe has no size, and the kernel's own files say 0.
            size = os.fstat(file.fileno()).st_size if file.seekable() else 0
            return self._put(Path(local).name if path is None else path, _file_body(file, size or None))

    def open(self, path: str) -> BinaryIO:
        """Opens a file for reading, which gives all of it or an error. The caller closes it."""
        response = self._transport.send("GET", self._route(path), user=self._user)
        if response.content_type != "application/octet-stream":
            response.close()
            raise ValueError(f"{path!r} is a folder; list it, and read its files")
        return io.BufferedReader(response, CHUNK_BYTES)

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def download(self, path: str, local: str | os.PathLike[str]) -> None:
        """Saves a file as local, which is replaced only once all of it has come."""
        if os.path.exists(local) and not os.path.isfile(local):
            raise ValueError(f"{os.fspath(local)!r} is a folder or a device; name a file")
        target = Path(os.path.realpath(local))
        partial = target.with_name(f".rung-{os.urandom(8).hex()}")
        try:
            with partial.open("xb") as file, self.open(path) as source:
                if target.exists():
                    shutil.copymode(target, partial)
                shutil.copyfileobj(source, file, CHUNK_BYTES)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def list(self, folder: str = "", *, depth: int = 1) -> FileList:
        return self._transport.send("GET", self._route(folder) + "/", user=self._user, depth=depth).read_as(FileList)

    def mkdir(self, folder: str) -> FileInfo:
        """Makes a folder and those above it, unless they exist."""
        return self._transport.send("PUT", self._route(folder) + "/", _body(b""), user=self._user).read_as(FileInfo)

    def delete(self, path: str) -> None:
        """Removes a file, or a folder with all that is in it."""
        with self._transport.send("DELETE", self._route(path), user=self._user) as response:
            response.readall()

    def _put(self, path: str, body: Body) -> FileInfo:
        if path.rpartition("/")[2] in ("", "."):
            raise ValueError(f"{path!r} names a folder; add the file's name")
        return self._transport.send("PUT", self._route(path), body, user=self._user).read_as(FileInfo)

    def _route(self, path: str) -> str:
        """It has no slash at its end, and nothing that a proxy would tidy into another path."""
        names = [quote(name, safe="") for name in path.split("/") if name not in ("", ".")]
        if ".." in names or path.startswith("/") and not names:
            raise ValueError(f"{path!r} leaves the workspace; name the file from the workspace down")
        if path.startswith("/"):
            names[0] = "%2F" + names[0]
        return "/".join([self._session_route, "files", *names])


def _body(data: Source) -> Body:
    if isinstance(data, str):
        data = data.encode()
    if isinstance(data, bytes | bytearray | memoryview):
        view = memoryview(data).cast("B")
        return Body(lambda: (view[at : at + CHUNK_BYTES] for at in range(0, len(view), CHUNK_BYTES)), len(view))
    if isinstance(data, io.TextIOBase):
        raise TypeError("open the file in binary mode")
    if hasattr(data, "read"):
        return _file_body(data, None)
    if isinstance(data, os.PathLike):
        raise TypeError("write takes a file's content; use upload for a local file")
    chunks = iter(data)
    return Body(lambda: (memoryview(chunk).cast("B") for chunk in chunks), None, repeatable=False)


def _file_body(file: Any, size: int | None) -> Body:
    start = file.tell() if hasattr(file, "seekable") and file.seekable() else None

    def chunks() -> Iterator[bytes]:
        if start is not None:
            file.seek(start)
        left = size
        while left != 0 and (chunk := file.read(min(left or CHUNK_BYTES, CHUNK_BYTES))):
            left = left and left - len(chunk)
            yield chunk
        if left:
            raise OSError("the file shrank while it was being uploaded")

    return Body(chunks, size, repeatable=start is not None)
