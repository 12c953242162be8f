"""Between Python's values and the API's JSON."""

import base64
import dataclasses
import json
import re
from collections.abc import Mapping, Sequence, Set
from datetime import datetime
from types import UnionType
from typing import Any, get_args, get_origin


def encode(fields: Mapping[str, Any]) -> bytes:
    body = on_the_wire(fields)
    return json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode()


def on_the_wire(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what is None, and writes files' bytes as base64."""
    body = {name: value for name, value in fields.items() if value is not None}
    if isinstance(body.get("files"), list | tuple):
        body["files"] = [_input_file(file) for file in body["files"]]
    return body


def _input_file(file: Any) -> Any:
    if isinstance(file, Mapping) and isinstance(file.get("content"), bytes | bytearray | memoryview):
        return {**file, "content": base64.b64encode(file["content"]).decode(), "encoding": "base64"}
    return file


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes | bytearray | memoryview):
        return list(value)
    raise TypeError(f"a request can't hold a value of type {type(value).__name__} here")


def decode(kind: Any, value: Any) -> Any:
    """Builds a kind from parsed JSON. It passes over the fields that a later server may add."""
    if get_origin(kind) is UnionType:
        kind = get_args(kind)[0]
    if get_origin(kind) is list:
        return [decode(get_args(kind)[0], item) for item in value]
    if kind is datetime:
        # Python 3.10 reads neither a Z nor any fraction but one of three or six digits.
        return datetime.fromisoformat(re.sub(r"\.\d+", lambda m: m[0].ljust(7, "0")[:7], value).replace("Z", "+00:00"))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        given = (field for field in dataclasses.fields(kind) if value.get(field.name) is not None)
        return kind(**{field.name: decode(field.type, value[field.name]) for field in given})
    return value
