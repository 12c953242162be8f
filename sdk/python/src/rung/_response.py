"""A reply as it arrives."""

import io
import json
from collections.abc import Callable
from http.client import HTTPException, HTTPResponse
from typing import Any, TypeVar, cast

from ._codec import decode
from ._errors import APIError, RungError, TransportError

T = TypeVar("T")

MOST_REFUSAL_BYTES = 1 << 20


class Response(io.RawIOBase):
    """A body that gives all of its bytes or an error. Closing it early cuts the connection, which cancels a run."""

    def __init__(self, raw: HTTPResponse, release: Callable[[bool], None]) -> None:
        self._raw, self._release, self._whole = raw, release, False
        self.status = raw.status
        self.request_id = raw.getheader("X-Request-Id")
        self.content_type = raw.headers.get_content_type()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not len(buffer):
            return 0
        try:
            data = self._raw.read1(len(buffer))
        except (OSError, HTTPException) as error:
            raise self.broken("the reply was cut short") from error
        if not data and self._raw.length:
            raise self.broken(f"the reply was cut short, with {self._raw.length} bytes to go")
        self._whole = not data
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._raw.close()
            self._release(self._whole)

    def broken(self, message: str) -> TransportError:
        return TransportError(message, status=self.status, request_id=self.request_id)

    def foreign(self) -> TransportError:
        # The body isn't quoted: a proxy's page may echo the key.
        return self.broken(f"the server answered HTTP {self.status}, and not as Rung does; check the URL")

    def parse(self, kind: type[T], data: bytes) -> T:
        try:
            return cast(T, decode(kind, json.loads(data)))
        except (ValueError, TypeError, AttributeError):
            raise self.foreign() from None

    def read_as(self, kind: type[T]) -> T:
        with self:
            return self.parse(kind, self.readall())

    def refusal(self, data: bytes | None = None) -> RungError:
        """Reads the error in data, or else in the body."""
        if data is None:
            with io.BufferedReader(self) as body:
                data = body.read(MOST_REFUSAL_BYTES)
        try:
            error = json.loads(data)["error"]
            message, code = str(error["message"]), str(error["code"])
        except (ValueError, TypeError, KeyError):
            return self.foreign()
        wait = self._raw.getheader("Retry-After", "")
        return APIError(message, code, self.status, self.request_id, float(wait) if wait.isdecimal() else None)
