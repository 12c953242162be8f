"""One run on the Wasm rung, from the snapshot's state."""

import _random
import atexit
import builtins
import gc
import os
import random
import sys
from types import ModuleType

import rung_cell
import rung_display
import wasm_host


def display(*values: object) -> None:
    """Adds each value to the run's results."""
    for value in values:
        wasm_host.report(result=rung_display.bundle(value))


def run() -> None:
    """Runs the host's job. The host calls this directly."""
    args, variables, code = wasm_host.job()
    sys.setrecursionlimit(1000)
    sys.argv += args
    for variable in variables:
        name, _, value = variable.partition("=")
        if name == "TZ" and value != "UTC":
            wasm_host.need("time zones")
        os.environ[name] = value
    _random.Random.seed(random._inst)  # type: ignore[attr-defined]

    scope = vars(sys.modules.setdefault("__main__", ModuleType("__main__")))
    scope.update(__builtins__=builtins, __file__=rung_cell.FILENAME, __annotations__={})
    exit_code, failure = rung_cell.run(code, scope, display)

    # What an interpreter does as it exits. Dropping the program's objects closes its files.
    atexit._run_exitfuncs()
    del scope
    sys.modules.pop("__main__", None)
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except Exception:  # The program closed or replaced it.
            pass
    if exit_code:
        wasm_host.report(exit_code=exit_code, exception=failure and failure._asdict())
