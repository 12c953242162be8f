"""One run on the Wasm rung, from the snapshot's state."""

import _random
import os
import random
import sys

import rung_cell
import rung_display
import wasm_code
import wasm_host
import wasm_imports


def display(*values: object, **_: object) -> None:
    """Adds each value to the run's results."""
    for value in values:
        wasm_host.report(result=rung_display.bundle(value))


def run() -> None:
    """Runs the host's job. The host calls this directly."""
    args, variables, files, code = wasm_host.job()
    sys.setrecursionlimit(1000)
    sys.argv += args
    for variable in variables:
        name, _, value = variable.partition("=")
        os.environ[name] = value
    _random.Random.seed(random._inst)
    for path in files:
        wasm_imports.check_file(path, code)

    exit_code, failure = rung_cell.run(code, rung_cell.new_main(), display, wasm_code.adapter(code))
    rung_cell.finish()
    if exit_code:
        wasm_host.report(exit_code=exit_code, exception=failure and failure._asdict())
