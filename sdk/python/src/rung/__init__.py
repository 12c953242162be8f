"""A client for Rung, the gateway that runs code which models write.

A program that ran gives a Reply, however it ended. Anything else raises a RungError.
"""

from ._batch import Batch, BatchResult
from ._client import Client
from ._errors import APIError, RungError, TransportError
from ._files import Files
from ._options import BatchRun, InputFile, Limits, Network, Risk, Tier
from ._replies import (
    Denial,
    ExceptionInfo,
    Explanation,
    FileInfo,
    FileList,
    OutputFile,
    Reply,
    Route,
    SealedSecret,
    SessionInfo,
    SkippedFile,
    Usage,
)
from ._session import Session, SessionList
from ._stream import DoneEvent, Event, OutputEvent, ResultEvent, RouteEvent, Stream

__all__ = [
    "APIError",
    "Batch",
    "BatchResult",
    "BatchRun",
    "Client",
    "Denial",
    "DoneEvent",
    "Event",
    "ExceptionInfo",
    "Explanation",
    "FileInfo",
    "FileList",
    "Files",
    "InputFile",
    "Limits",
    "Network",
    "OutputEvent",
    "OutputFile",
    "Reply",
    "ResultEvent",
    "Risk",
    "Route",
    "RouteEvent",
    "RungError",
    "SealedSecret",
    "Session",
    "SessionInfo",
    "SessionList",
    "SkippedFile",
    "Stream",
    "Tier",
    "TransportError",
    "Usage",
]
