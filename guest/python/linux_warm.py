"""What the Linux runner does ahead of its program, and again in each clone of a snapshot."""

import gc
import importlib
import io
import os
import random
import sys
from contextlib import suppress

import linux_display
import rung_cell

_COMMON = ("collections", "datetime", "functools", "itertools", "math", "re", "string", "time", "typing")


def warm(data_stack: bool) -> list[random.Random]:
    """Loads what programs are likely to use, and returns every generator that this has seeded."""
    for name in _COMMON:
        importlib.import_module(name)
    if data_stack:
        with suppress(ImportError):  # The image may have only part of it.
            import linux_data

            linux_data.use()
    gc.collect()
    generators = [o for o in gc.get_objects() if issubclass(type(o), random.Random)]
    # The collector leaves frozen objects alone, so their pages stay shared with the snapshot.
    gc.freeze()
    return generators


def rehearse() -> None:
    """Touches the pages that every run needs. In a clone, each first touch is a fault."""
    rung_cell.run("x = [str(1)]\nprint(x, file=out)\nx", {"out": io.StringIO()}, _discard)
    gc.collect()


def _discard(value: object) -> None:
    linux_display.bundle(value)


def reseed(generators: list[random.Random], seed: str) -> None:
    source = random.Random(seed)
    for generator in generators:
        generator.seed(source.getrandbits(256))
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed([source.getrandbits(32) for _ in range(8)])
    if process := sys.modules.get("multiprocessing.process"):
        process.current_process().authkey = os.urandom(32)


def reseed_fork() -> None:
    """Renews the generators that a session's programs share. Those that a program made are its own."""
    random.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        with suppress(AttributeError):  # Another thread is still importing it.
            numpy_random.seed()
    if ssl := sys.modules.get("_ssl"):
        ssl.RAND_add(os.urandom(64), 64.0)
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["_name_sequence"] = None


def resize_blas(threads: str) -> None:
    """Tells an OpenBLAS that is already loaded what it would have read from the environment."""
    if "numpy" in sys.modules:
        import ctypes

        with suppress(OSError, AttributeError, ValueError):
            ctypes.CDLL("libopenblas.so.0", os.RTLD_NOLOAD).openblas_set_num_threads(int(threads))
