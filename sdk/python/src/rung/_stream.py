"""A run's output as it happens."""

import io
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from ._errors import TransportError
from ._replies import Explanation, Reply, Route
from ._response import Response
from ._transport import Transport

EVENT_STREAM = "text/event-stream"


@dataclass(frozen=True, kw_only=True)
class RouteEvent:
    kind: Literal["route"] = "route"
    tier: str
    route: Route


@dataclass(frozen=True, kw_only=True)
class OutputEvent:
    kind: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True, kw_only=True)
class ResultEvent:
    kind: Literal["result"] = "result"
    result: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class DoneEvent:
    kind: Literal["done"] = "done"
    reply: Reply


Event = RouteEvent | OutputEvent | ResultEvent | DoneEvent


@dataclass
class _Text:
    text: str


class Stream:
    """The events of one run, which starts at the first that is asked for. It ends with a DoneEvent or an error.

    Leaving its loop or its with block early cancels the run, as close does.
    """

    def __init__(self, transport: Transport, fields: Mapping[str, Any]) -> None:
        self._events = _events(transport, fields)

    def __iter__(self) -> Iterator[Event]:
        # A loop drops this generator as it is left, and that closes the one inside.
        yield from self._events

    def __next__(self) -> Event:
        return next(self._events)

    def close(self) -> None:
        self._events.close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _events(transport: Transport, fields: Mapping[str, Any]) -> Generator[Event, None, None]:
    response = transport.post("/run", fields, EVENT_STREAM)
    with io.BufferedReader(response, 64 << 10) as lines:
        if response.content_type != EVENT_STREAM:
            raise response.foreign()
        kind, data = "", b""
        for line in lines:
            name, _, value = line.rstrip(b"\r\n").partition(b":")
            if name == b"event":
                kind = value.strip().decode(errors="replace")
            elif name == b"data":
                data += value
            elif line in (b"\n", b"\r\n"):
                if kind == "done":
                    reply = response.parse(Reply, data)
                    break
                if event := _event(response, kind, data):
                    yield event
                kind, data = "", b""
        else:
            raise response.broken("the stream ended before the run did")
        # The connection is reused only once the body's end was read.
        with suppress(TransportError):
            lines.peek(1)
    yield DoneEvent(reply=reply)


def _event(response: Response, kind: str, data: bytes) -> Event | None:
    """Passes over heartbeats, and the kinds of event that a later server may add."""
    match kind:
        case "route":
            explanation = response.parse(Explanation, data)
            return RouteEvent(tier=explanation.tier, route=explanation.route)
        case "stdout" | "stderr":
            return OutputEvent(kind=kind, text=response.parse(_Text, data).text)
        case "result":
            return ResultEvent(result=response.parse(dict[str, str], data))
        case "error":
            raise response.refusal(data)
    return None
