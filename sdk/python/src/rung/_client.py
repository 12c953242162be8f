"""The way in."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ._batch import Batch
from ._options import BatchRun, RunOptions, SessionOptions
from ._replies import Explanation, Reply, SealedSecret, SessionInfo
from ._session import Listing, Session, SessionList, route_of
from ._stream import Stream
from ._transport import Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Client:
    """Calls one server with one key. Threads may share it.

    url and api_key are RUNG_URL and RUNG_API_KEY unless given. A call that the server turns away untouched is sent
    again after its Retry-After, up to max_retries times, unless that is over max_retry_wait seconds.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, max_retries: int = 3, max_retry_wait: float = 60
    ) -> None:
        url = (os.environ.get("RUNG_URL") or "http://127.0.0.1:8080") if url is None else url
        api_key = os.environ.get("RUNG_API_KEY", "") if api_key is None else api_key
        self._transport = Transport(url.strip(), api_key.strip(), max_retries, max_retry_wait)

    def run(self, code: str, **options: "Unpack[RunOptions]") -> Reply:
        """Runs a program in a sandbox of its own."""
        return self._transport.post("/run", {**options, "code": code}).read_as(Reply)

    def stream(self, code: str, **options: "Unpack[RunOptions]") -> Stream:
        """Is run, with the output as it happens."""
        return Stream(self._transport, {**options, "code": code})

    def batch(
        self,
        runs: Iterable[BatchRun],
        *,
        code: str | None = None,
        concurrency: int | None = None,
        **options: "Unpack[RunOptions]",
    ) -> Batch:
        """Runs each of runs, laid over code and the options, in a sandbox of its own. Results come as they end."""
        return Batch(self._transport, runs, {**options, "code": code}, concurrency)

    def explain(self, code: str, **options: "Unpack[RunOptions]") -> Explanation:
        """Says where a program would run, and runs nothing."""
        return self._transport.post("/explain", {**options, "code": code}).read_as(Explanation)

    def create_session(self, **options: "Unpack[SessionOptions]") -> Session:
        info = self._transport.post("/sessions", options).read_as(SessionInfo)
        return Session(self._transport, info, options.get("user"))

    def get_session(self, id: str, *, user: str | None = None) -> Session:
        """A session that was made for a user runs code only if it is got for that user."""
        return Session(self._transport, self._transport.send("GET", route_of(id), user=user).read_as(SessionInfo), user)

    def list_sessions(self, *, user: str | None = None) -> SessionList:
        """Lists those that the key may use, oldest first."""
        listing = self._transport.send("GET", "/sessions", user=user).read_as(Listing)
        sessions = [Session(self._transport, info, user) for info in listing.sessions]
        return SessionList(sessions=sessions, unreachable=listing.unreachable)

    def seal(self, value: str, *, hosts: Sequence[str], expires_at: datetime | None = None) -> SealedSecret:
        """Makes a token for sealed_secrets, whose value only these hosts are sent. It lasts an hour by default."""
        fields = {"value": value, "hosts": hosts, "expires_at": expires_at}
        return self._transport.post("/secrets/seal", fields).read_as(SealedSecret)

    def close(self) -> None:
        """Frees the idle connections. Sessions live on."""
        self._transport.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<rung.Client {self._transport.url}>"
