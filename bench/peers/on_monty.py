"""Runs each program in a new session of pydantic-monty, from one pool of its workers."""

from collections.abc import Iterator
from contextlib import contextmanager

import pydantic_monty as monty
from driver import Ending, serve


@contextmanager
def run(code: str) -> Iterator[Ending]:
    stdout, fault = monty.CollectString(), ""
    with pool.checkout() as session:
        try:
            session.feed_run(code, print_callback=stdout)
        except monty.MontyError as error:
            fault = str(error) or repr(error)
        yield Ending(stdout.output, fault)


with monty.Monty(request_timeout=30) as pool:
    serve(f"pydantic-monty {monty.__version__}", run)
