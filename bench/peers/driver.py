"""What the peers that are Python libraries share: a line of JSON in, and a line out, for each program."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple


class Ending(NamedTuple):
    """What a program printed, and why it failed, if it did."""

    stdout: str
    fault: str = ""


def serve(version: str, run: Callable[[str], AbstractContextManager[Ending]]) -> None:
    """Times the entry to `run`. Its exit, where the peer cleans up, isn't counted, and is over before the reply."""
    print(json.dumps(version), flush=True)
    for line in sys.stdin:
        code = json.loads(line)
        start = time.perf_counter_ns()
        with run(code) as ending:
            took = time.perf_counter_ns() - start
        print(json.dumps({"took": took, **ending._asdict()}), flush=True)
