"""Runs programs on a local ipykernel through jupyter_client: all on one kernel, or with "fresh" each on its own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from typing import Any

from driver import Ending, serve
from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.manager import run_kernel


def execute(kernel: BlockingKernelClient, code: str) -> Ending:
    stdout: list[str] = []

    def collect(message: dict[str, Any]) -> None:
        if message["msg_type"] == "stream" and message["content"]["name"] == "stdout":
            stdout.append(message["content"]["text"])

    content = kernel.execute_interactive(
        code, output_hook=collect, store_history=False, allow_stdin=False, stop_on_error=False, timeout=120
    )["content"]
    return Ending("".join(stdout), "" if content["status"] == "ok" else f"{content['ename']}: {content['evalue']}")


@contextmanager
def on_fresh_kernel(code: str) -> Iterator[Ending]:
    with run_kernel(stdout=sys.stderr) as kernel:
        yield execute(kernel, code)


VERSION = f"ipykernel {version('ipykernel')}, through jupyter_client {version('jupyter_client')}"
if sys.argv[1:] == ["fresh"]:
    serve(VERSION, on_fresh_kernel)
else:
    with run_kernel(stdout=sys.stderr) as live:
        serve(VERSION, lambda code: nullcontext(execute(live, code)))
