"""A sandbox that keeps its state between runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ._errors import APIError, RungError
from ._files import Files
from ._options import CellOptions, Lifetimes
from ._replies import Reply, SessionInfo
from ._stream import Stream
from ._transport import Transport, json_body

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass
class Listing:
    sessions: list[SessionInfo] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)


def route_of(id: str) -> str:
    if id in ("", ".", ".."):
        raise ValueError(f"{id!r} is no session's id")
    return "/sessions/" + quote(id, safe="")


class Session:
    """A Client makes these. Leaving its with block ends the session.

    Every call names the user that it was made, got or listed for. info is as the server last described it.
    """

    def __init__(self, transport: Transport, info: SessionInfo, user: str | None) -> None:
        self._transport, self._route, self._user = transport, route_of(info.id), user
        self.id = info.id
        self.info = info
        self.files = Files(transport, self._route, user)

    def run(self, code: str, **options: "Unpack[CellOptions]") -> Reply:
        return self._transport.post("/run", self._cell(code, options)).read_as(Reply)

    def stream(self, code: str, **options: "Unpack[CellOptions]") -> Stream:
        return Stream(self._transport, self._cell(code, options))

    def refresh(self) -> SessionInfo:
        """Brings info up to date, without resuming the session."""
        self.info = self._transport.send("GET", self._route, user=self._user).read_as(SessionInfo)
        return self.info

    def update(self, **lifetimes: "Unpack[Lifetimes]") -> SessionInfo:
        return self._change("PATCH", "", lifetimes)

    def interrupt(self) -> SessionInfo:
        """Stops the running cells, which end as cancelled."""
        return self._change("POST", "/interrupt", {})

    def pause(self) -> SessionInfo:
        """Writes the state to disk and frees the memory. The next call that needs the session resumes it."""
        return self._change("POST", "/pause", {})

    def resume(self) -> SessionInfo:
        return self._change("POST", "/resume", {})

    def fork(self, count: int = 1) -> list["Session"]:
        """Makes independent copies, all or none. They don't end with this one."""
        response = self._transport.send("POST", self._route + "/fork", json_body({"count": count}), user=self._user)
        return [Session(self._transport, info, self._user) for info in response.read_as(Listing).sessions]

    def end(self) -> None:
        """Destroys the session, with its files."""
        with self._transport.send("DELETE", self._route, user=self._user) as response:
            response.readall()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            self.end()
        except RungError as error:
            # It may have ended already, and the block's own exception matters more.
            if failure is None and not (isinstance(error, APIError) and error.code == "not_found"):
                raise

    def __repr__(self) -> str:
        return f"<rung.Session {self.id}>"

    def _cell(self, code: str, options: Mapping[str, Any]) -> dict[str, Any]:
        return {"user": self._user, **options, "code": code, "session": self.id}

    def _change(self, method: str, action: str, fields: Mapping[str, Any]) -> SessionInfo:
        response = self._transport.send(method, self._route + action, json_body(fields), user=self._user)
        self.info = response.read_as(SessionInfo)
        return self.info


@dataclass(frozen=True, kw_only=True)
class SessionList:
    """unreachable names the nodes that didn't answer, whose sessions are missing."""

    sessions: list[Session]
    unreachable: list[str]
