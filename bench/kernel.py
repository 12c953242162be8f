"""Runs each cell of a JSON list on a local ipykernel, and prints a list of their times and output."""

import json
import sys
import time
from typing import Any

from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.manager import run_kernel


def timed(client: BlockingKernelClient, code: str) -> dict[str, Any]:
    stdout: list[str] = []

    def collect(message: dict[str, Any]) -> None:
        if message["msg_type"] == "stream":
            stdout.append(message["content"]["text"])

    start = time.perf_counter_ns()
    client.execute_interactive(code, output_hook=collect, store_history=False, allow_stdin=False, timeout=60)
    return {"took": time.perf_counter_ns() - start, "stdout": "".join(stdout)}


with run_kernel() as kernel:
    json.dump([timed(kernel, code) for code in json.load(sys.stdin)], sys.stdout)
