"""The fields of requests. They have the API's names, and the server checks them."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

Tier = Literal["wasm", "gvisor", "microvm"]


class Limits(TypedDict, total=False):
    timeout_ms: int
    queue_timeout_ms: int
    memory_mb: int
    output_bytes: int
    cpus: float
    processes: int
    workspace_mb: int


class Risk(TypedDict, total=False):
    """It can only raise the key's and the tenant's."""

    author: Literal["trusted", "reviewed", "model"]
    reach: Literal["none", "public", "private", "secrets"]
    tenancy: Literal["single", "multi"]


class Network(TypedDict):
    allow: Sequence[str]


class _File(TypedDict):
    path: str
    content: str | bytes


class InputFile(_File, total=False):
    """A file that is placed in the workspace before a run."""

    read_only: bool


class _Program(TypedDict, total=False):
    language: str
    stdin: str
    args: Sequence[str]
    files: Sequence[InputFile]


class _Shared(TypedDict, total=False):
    env: Mapping[str, str]
    risk: Risk
    limits: Limits


class _Outfit(TypedDict, total=False):
    network: Network
    secrets: Sequence[str]
    sealed_secrets: Mapping[str, str]
    packages: Sequence[str]
    image: str
    user: str | None


class _Sandbox(_Outfit, total=False):
    tier: Tier | None


class Lifetimes(TypedDict, total=False):
    pause_after_ms: int
    idle_timeout_ms: int
    lifetime_ms: int


class RunOptions(_Program, _Shared, _Sandbox, total=False):
    pass


class BatchRun(_Program, _Shared, _Outfit, total=False):
    """It is laid over the options of its batch."""

    code: str


class CellOptions(_Program, _Shared, total=False):
    context: str


class SessionOptions(_Shared, _Sandbox, Lifetimes, total=False):
    metadata: Mapping[str, str]
