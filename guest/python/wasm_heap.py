"""Arranges the heap so that a run writes to few of the snapshot's pages, each of which a reset must copy."""

import gc
from array import array
from types import CodeType

from wasm_engine import STOCK

# Python's allocator serves blocks up to this size from pools, one size to a pool.
_LARGEST_POOLED = 512
_POOL_BYTES = 4096
# How much to take of each size, at most.
_MOST_BYTES = 256 << 10

_kept: list[object] = []


def addresses() -> tuple[int, int]:
    """Gives the place and length of a list of every object's address, so that the host can make them immortal.

    Using an object writes to its count of references, unless it is immortal.
    """
    gc.collect()
    pending = gc.get_objects()
    seen: dict[int, object] = {}
    while pending:
        if id(thing := pending.pop()) not in seen:
            seen[id(thing)] = thing
            pending += thing.co_consts if type(thing) is CodeType else gc.get_referents(thing)
    table = array("I", seen)
    _kept.extend((table, tuple(seen.values())))  # None of them may be freed before the host has written to it.
    return table.buffer_info()


def fill_holes() -> None:
    """Takes the free blocks that start-up left all over the heap, so that a run's objects lie together."""
    if STOCK:  # It has no pools.
        return
    for size in range(24, _LARGEST_POOLED + 1, 8):
        length, last, together = size - bytes.__basicsize__, 0, 0
        for _ in range(_MOST_BYTES // size):
            _kept.append(block := bytes(length))
            together, last = together + 1 if id(block) - last == size else 0, id(block)
            if (together + 3) * size >= _POOL_BYTES:  # This pool was a new one.
                break
