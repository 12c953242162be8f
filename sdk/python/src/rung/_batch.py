"""Many runs' results as they end."""

import io
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ._codec import decode, on_the_wire
from ._errors import APIError, TransportError
from ._replies import Reply
from ._response import Response
from ._transport import Transport

JSON_LINES = "application/x-ndjson"


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    """One run's reply, or else its error. index is its place among the runs, from 0."""

    index: int
    reply: Reply | None = None
    error: APIError | None = None


class Batch:
    """The results of a batch, which starts at the first that is asked for. It gives one for each run, or an error.

    Leaving its loop or its with block early cancels the rest, as close does.
    """

    def __init__(
        self, transport: Transport, runs: Iterable[Mapping[str, Any]], base: Mapping[str, Any], concurrency: int | None
    ) -> None:
        if isinstance(runs, Mapping | str):
            raise TypeError('runs must be a list of dicts, such as [{"code": "1 + 1"}]')
        fields = {
            "base": on_the_wire({**base, "tier": None}),
            "runs": [on_the_wire(run) if isinstance(run, Mapping) else run for run in runs],
            "concurrency": concurrency,
            "tier": base.get("tier"),
        }
        self._results = _results(transport, fields)

    def __iter__(self) -> Iterator[BatchResult]:
        # A loop drops this generator as it is left, and that closes the one inside.
        yield from self._results

    def __next__(self) -> BatchResult:
        return next(self._results)

    def close(self) -> None:
        self._results.close()

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _results(transport: Transport, fields: Mapping[str, Any]) -> Generator[BatchResult, None, None]:
    awaited = set(range(len(fields["runs"])))
    if not awaited:
        return
    response = transport.post("/run/batch", fields, JSON_LINES)
    with io.BufferedReader(response, 64 << 10) as lines:
        if response.content_type != JSON_LINES:
            raise response.foreign()
        while awaited:
            line = lines.readline()
            if not line.endswith(b"\n"):
                raise response.broken(f"the batch was cut short, with {len(awaited)} runs to go")
            yield _result(response, line, awaited)
        # The connection is reused only once the body's end was read.
        with suppress(TransportError):
            lines.peek(1)


def _result(response: Response, line: bytes, awaited: set[int]) -> BatchResult:
    fields = response.parse(dict[str, Any], line)
    try:
        awaited.remove(index := fields["index"])
        if error := fields.get("error"):
            refusal = APIError(str(error["message"]), str(error["code"]), response.status, response.request_id)
            return BatchResult(index=index, error=refusal)
        return BatchResult(index=index, reply=decode(Reply, fields))
    except (ValueError, TypeError, AttributeError, KeyError):
        raise response.foreign() from None
