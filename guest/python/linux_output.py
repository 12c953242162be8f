"""Makes a chatty program's print() cost one system call, and not one for each value and separator."""

import builtins
import functools
import io
import sys
from typing import Any

_PATIENCE = 100


def join_writes_when_chatty() -> None:
    """Replaces print once stdout has had many writes, so that most programs keep the built-in itself."""
    stdout = sys.stdout
    assert isinstance(stdout, io.TextIOWrapper)
    plain_print, plain_write, writes = print, stdout.write, 0

    @functools.wraps(plain_print)
    def joined_print(*values: object, **options: Any) -> None:
        # While another thread's print has turned write_through off, that one will flush for both.
        if sys.stdout is not stdout or "file" in options or stdout.closed or not stdout.write_through:
            return plain_print(*values, **options)
        stdout.reconfigure(write_through=False)
        try:
            plain_print(*values, **options)
        finally:
            stdout.reconfigure(write_through=True)  # This flushes, so nothing is held between calls.

    def counted_write(text: str) -> int:
        nonlocal writes
        writes += 1
        if writes == _PATIENCE:
            if vars(stdout).get("write") is counted_write:
                del vars(stdout)["write"]
            if builtins.print is plain_print:
                vars(builtins)["print"] = joined_print
        return plain_write(text)

    vars(stdout)["write"] = counted_write
