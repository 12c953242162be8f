"""Gives a 64-bit machine's answers on a 32-bit one, or reports that it can't."""

import builtins
import math
import random
import struct
import sys
from datetime import timedelta
from numbers import Number
from types import MappingProxyType
from typing import Any

from wasm_engine import STOCK
from wasm_host import LIBRARY, around, need

_native_hash = hash
_MODULUS = 2**61 - 1
_MASK = 2**64 - 1
# How many of the program's __hash__ methods are being asked for their 64-bit value.
_asking = 0


def _hash(value: object, /) -> int:
    caller = sys._getframe(1).f_code
    # A __hash__ that a set or dictionary called only passes the value on.
    if caller.co_name == "__hash__" and not _asking or caller.co_filename.startswith(LIBRARY):
        return _native_hash(value)
    return _wide_hash(value)


def _wide_hash(value: Any) -> int:
    global _asking
    method: Any = type(value).__hash__
    if value is None:
        return 0xFCA86420
    if method is int.__hash__:
        return _number_hash(int(value), 1)
    if method is float.__hash__:
        return _number_hash(*value.as_integer_ratio()) if math.isfinite(value) else _native_hash(value)
    if method is tuple.__hash__:
        return _tuple_hash(value)
    if isinstance(value, frozenset | range | slice | timedelta | MappingProxyType | Number):
        need("64-bit hashes")
    if not hasattr(method, "__code__"):
        return _native_hash(value)  # It comes from text or an address, and is arbitrary on Linux too.
    _asking += 1
    try:
        result = method(value)
    finally:
        _asking -= 1
    if not isinstance(result, int):
        raise TypeError("__hash__ method should return an integer")
    result = int.__index__(result)
    return result if -(2**63) <= result < 2**63 and result != -1 else _number_hash(result, 1)


def _number_hash(numerator: int, denominator: int) -> int:
    size = abs(numerator) * pow(denominator, -1, _MODULUS) % _MODULUS
    return size if numerator >= 0 else -2 if size == 1 else -size


def _tuple_hash(items: tuple[object, ...]) -> int:
    """Is CPython's variant of xxHash."""
    state = 2870177450012600261
    for item in items:
        state = (state + _wide_hash(item) * 14029467366897019727) & _MASK
        state = (state << 31 | state >> 33) * 11400714785074694791 & _MASK
    state = (state + (len(items) ^ 2870177450012600261 ^ 3527539)) & _MASK
    return state - (state >> 63 << 64)


def _check_format(format: object) -> None:
    """Looks for a C long or pointer in its native size."""
    text = format.decode("latin-1") if isinstance(format, bytes) else str(format)
    if not text.startswith(("<", ">", "=", "!")) and not set(text).isdisjoint("lLnNP"):
        need("a 64-bit word")


class Struct(struct.Struct):
    """Is struct.Struct, with its format checked."""

    def __init__(self, format: str | bytes) -> None:
        _check_format(format)
        if not STOCK:  # There, __new__ has done all.
            super().__init__(format)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.format!r})"


def install() -> None:
    """Replaces what depends on the size of a word."""
    vars(sys).update(maxsize=2**63 - 1)
    vars(builtins)["hash"] = _hash
    vars(struct)["Struct"] = Struct
    _hash.__name__ = _hash.__qualname__ = "hash"

    @around(struct, "calcsize", "pack", "pack_into", "unpack", "unpack_from", "iter_unpack")
    def _(original: Any, format: object, /, *args: Any, **options: Any) -> Any:
        _check_format(format)
        return original(format, *args, **options)

    @around(random.Random, "seed")
    def _(original: Any, self: random.Random, a: object = None, version: int = 2) -> None:
        original(self, _wide_hash(a) & _MASK if isinstance(a, float) else a, version)

    vars(random)["seed"] = vars(random)["_inst"].seed
