"""Sends requests, and repeats those that the server turned away untouched."""

import random
import re
import ssl
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException
from time import sleep
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from ._codec import encode
from ._connections import Connections, readable
from ._errors import TransportError
from ._response import Response

# With these the server says that it hasn't begun the work.
RETRIED = {"rate_limited", "quota_exceeded", "overloaded", "store_unavailable"}
BAD_URL = "the URL must look like http://host:port or https://host/path, with no user, query or fragment"


@dataclass(frozen=True)
class Body:
    """chunks gives the bytes, and may be called again only if repeatable. size is None if unknown."""

    chunks: Callable[[], Iterable[bytes | memoryview]]
    size: int | None
    repeatable: bool = True
    content_type: str = "application/octet-stream"


class Transport:
    def __init__(self, url: str, key: str, max_retries: int, max_retry_wait: float) -> None:
        # No message quotes the URL or the key, since they may have been swapped.
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            raise ValueError(BAD_URL) from None
        if parts.scheme not in ("http", "https") or not host or "@" in parts.netloc or re.search(r"[?#\s]", url):
            raise ValueError(BAD_URL)
        if not re.fullmatch("[!-~]+", key):
            raise ValueError("give an API key, or set RUNG_API_KEY; it is printable ASCII, with no spaces")
        if not (max_retries >= 0 and max_retry_wait >= 0):
            raise ValueError("max_retries and max_retry_wait must be 0 or more")
        self.url, self._prefix, self._key = url.rstrip("/"), quote(parts.path.rstrip("/"), "/%"), key
        self._max_retries, self._max_retry_wait = max_retries, max_retry_wait
        self._connections = Connections(host, port, parts.scheme == "https")
        weakref.finalize(self, self._connections.close)

    def close(self) -> None:
        self._connections.close()

    def post(self, path: str, fields: Mapping[str, Any], accept: str = "application/json") -> Response:
        """Sends fields as JSON, but for the pinned tier, which is a header."""
        headers = {"Accept": accept} | ({"X-Rung-Tier": fields["tier"]} if fields.get("tier") else {})
        return self.send("POST", path, json_body({**fields, "tier": None}), headers)

    def send(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        **query: object,
    ) -> Response:
        """Returns only a success, which is the caller's to close."""
        if given := {name: value for name, value in query.items() if value is not None}:
            path += "?" + urlencode(given)
        retries = self._max_retries if body is None or body.repeatable else 0
        while True:
            response = self._attempt(method, self._prefix + path, body, headers or {})
            if response.status // 100 == 2:
                return response
            error = response.refusal()
            wait = error.retry_after
            if retries < 1 or error.code not in RETRIED or wait is None or wait > self._max_retry_wait:
                raise error
            retries -= 1
            # Clients that were refused together shouldn't come back together.
            sleep(wait + random.random() / 2)

    def _attempt(self, method: str, path: str, body: Body | None, headers: Mapping[str, str]) -> Response:
        try:
            connection = self._connections.take()
        except OSError as error:
            raise TransportError(f"can't reach {self.url} ({error}); check the URL, and that Rung runs") from error
        try:
            connection.putrequest(method, path)
            for name, value in {"Authorization": f"Bearer {self._key}", **headers, **_describe(body)}.items():
                connection.putheader(name, value)
            sent = _write(connection, body)
            try:
                raw = connection.getresponse()
            except (OSError, HTTPException) as error:
                raise TransportError(f"{self.url} gave no answer ({error!r}); the call may have begun") from error
        except BaseException:
            connection.close()
            raise
        return Response(
            raw, lambda whole: self._connections.give_back(connection) if whole and sent else connection.close()
        )


def json_body(fields: Mapping[str, Any]) -> Body:
    data = encode(fields)
    return Body(lambda: [data], len(data), content_type="application/json")


def _describe(body: Body | None) -> dict[str, str]:
    if body is None:
        return {}
    length = {"Transfer-Encoding": "chunked"} if body.size is None else {"Content-Length": str(body.size)}
    return {"Content-Type": body.content_type, **length}


def _write(connection: HTTPConnection, body: Body | None) -> bool:
    """Says whether all was sent. If not, the server's reason may be there to read. The source's errors pass."""

    def put(send: Callable[[], None]) -> bool:
        try:
            send()
        except OSError:
            return False
        return True

    if not put(connection.endheaders):
        return False
    if body is None:
        return True
    for count, chunk in enumerate(filter(len, body.chunks())):
        # An early reply is a refusal. Under TLS, what waits may as well be a session ticket.
        if count and not isinstance(connection.sock, ssl.SSLSocket) and readable(connection.sock):
            return False
        if not put(
            partial(connection.send, b"%x\r\n%b\r\n" % (len(chunk), bytes(chunk)) if body.size is None else chunk)
        ):
            return False
    return body.size is not None or put(partial(connection.send, b"0\r\n\r\n"))
