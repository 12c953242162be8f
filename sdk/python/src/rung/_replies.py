"""What the server answers. The fields have the API's names."""

import base64
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ._options import Limits, Network, Tier


@dataclass(frozen=True, kw_only=True)
class Route:
    """Where a run went, and why."""

    score: int
    author: str
    reach: str
    tenancy: str
    allowed: list[Tier] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    climbed_from: str = ""
    stand_in: str = ""
    warm: bool = False
    node: str = ""
    runtime: str = ""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """tier is empty when no allowed rung is available."""

    tier: Tier | Literal[""]
    route: Route


@dataclass(frozen=True, kw_only=True)
class Usage:
    queue_ms: float
    run_ms: float
    cpu_ms: float
    peak_memory_bytes: int


@dataclass(frozen=True, kw_only=True)
class ExceptionInfo:
    """An exception that the program didn't catch."""

    name: str
    message: str
    traceback: str


@dataclass(frozen=True, kw_only=True)
class OutputFile:
    """A file that a run made or changed."""

    path: str
    size: int
    content: str = field(repr=False)
    encoding: Literal["utf8", "base64"]

    @property
    def data(self) -> bytes:
        """The content, decoded."""
        return base64.b64decode(self.content) if self.encoding == "base64" else self.content.encode()


@dataclass(frozen=True, kw_only=True)
class SkippedFile:
    path: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Denial:
    """A connection that the proxy refused."""

    host: str
    rule: str
    message: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A program that ran, however it ended."""

    id: str
    status: Literal["ok", "error", "timeout", "memory_limit", "output_limit", "cancelled"]
    exit_code: int
    stdout: str
    stderr: str
    truncated: bool
    results: list[dict[str, str]] = field(default_factory=list)
    exception: ExceptionInfo | None = None
    files: list[OutputFile] = field(default_factory=list)
    files_skipped: list[SkippedFile] = field(default_factory=list)
    tier: Tier
    route: Route
    usage: Usage
    denied: list[Denial] = field(default_factory=list)
    session: str | None = None
    state_lost: bool = False
    state_note: str = ""


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    id: str
    tier: Tier
    route: Route
    state: Literal["running", "paused"]
    busy: bool
    tenant: str
    user: str | None = None
    image: str
    limits: Limits
    network: Network | None = None
    secrets: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)
    forked_from: str | None = None
    pause_after_ms: int
    idle_timeout_ms: int
    created_at: datetime
    last_used_at: datetime
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """An entry of a session's workspace. target is where a link points."""

    path: str
    type: Literal["file", "folder", "link", "other"]
    size: int
    mode: int
    modified_at: datetime
    target: str | None = None


@dataclass(frozen=True, kw_only=True)
class FileList:
    """truncated is true if the folder holds more than one reply may."""

    files: list[FileInfo] = field(default_factory=list)
    truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class SealedSecret:
    token: str = field(repr=False)
    expires_at: datetime
