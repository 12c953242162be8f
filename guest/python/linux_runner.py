"""Waits in a Linux sandbox for one program to run as a script, or for a session. docs/agent.md has the protocol."""

import _thread
import json
import os
import resource
import select
import sys
from contextlib import suppress
from typing import Any, NoReturn

import linux_display
import linux_hooks
import linux_output
import linux_warm
import rung_cell

CONTROL = 3
WORKSPACE = "/workspace"


class Channel:
    """The line to the agent. Only the runner's own process may use it, and not its forks."""

    def __init__(self) -> None:
        # Programs expect the low descriptors to be theirs.
        self._fd = os.dup2(CONTROL, 200, inheritable=False)
        os.close(CONTROL)
        self._lines = open(self._fd, "rb", buffering=1 << 16, closefd=False)
        self._pid = os.getpid()
        self._lock = _thread.RLock()
        self._cut = False

    def receive(self) -> Any:
        return json.loads(self._lines.readline())

    def send(self, **message: object) -> bool:
        """Returns False, having sent nothing, in a fork."""
        if os.getpid() != self._pid:
            return False
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
        with self._lock, suppress(OSError):  # The program may have closed every descriptor.
            # An interrupt may have cut the last message short.
            rest, self._cut = memoryview(b"\n" + line if self._cut else line), True
            while rest:
                rest = rest[os.write(self._fd, rest) :]
            self._cut = False
        return True

    def linger(self) -> None:
        """Waits to be killed. Exiting now would take CPU from the agent while it answers."""
        if os.getpid() == self._pid:
            select.select([self._fd], [], [], 1)


def usage() -> dict[str, int]:
    both = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "cpu_us": int(sum(u.ru_utime + u.ru_stime for u in both) * 1e6),
        "peak_bytes": max(u.ru_maxrss for u in both) << 10,
    }


def become_script(job: Any) -> dict[str, Any]:
    """Makes the process look as if it had been started for this program, and returns its globals."""
    os.chdir(WORKSPACE)
    os.environ.update(job["env"])
    if "OPENBLAS_NUM_THREADS" in job["env"]:
        linux_warm.resize_blas(job["env"]["OPENBLAS_NUM_THREADS"])
    sys.argv = [rung_cell.FILENAME, *job["args"]]
    sys.path[0] = WORKSPACE
    linux_hooks.after_import("multiprocessing.spawn", lambda spawn: linux_hooks.share_main(spawn, lambda: job["code"]))
    return rung_cell.new_main()


def wind_down(screen: linux_display.Screen) -> None:
    """Waits for the program's threads and shows its figures, before the exit that every rung has."""
    if threading := sys.modules.get("threading"):
        with suppress(BaseException):
            threading._shutdown()
    screen.show_open_figures()
    rung_cell.finish()


def main() -> NoReturn:
    channel = Channel()
    screen = linux_display.Screen(lambda bundle: channel.send(type="result", bundle=bundle))
    screen.install()
    linux_output.join_writes_when_chatty()
    sys.dont_write_bytecode = True
    generators = linux_warm.warm(data_stack=sys.argv[1] == "python-data")
    while True:
        linux_warm.rehearse()
        channel.send(type="ready", **usage())
        job = channel.receive()
        if job["type"] == "run":
            break
        if job["type"] == "keep":
            import linux_session

            linux_session.Session(job, channel, screen).serve(usage)
        linux_warm.reseed(generators, job["seed"])

    code, failure = rung_cell.run(job["code"], become_script(job), screen.show)
    if failure:
        channel.send(type="exception", exception=failure._asdict())
    try:
        wind_down(screen)
        channel.send(type="exit", code=code, **usage())
        channel.linger()
    finally:
        os._exit(code)


if __name__ == "__main__":
    # The program takes this module's name, and it must outlive that.
    sys.modules["linux_runner"] = sys.modules[__name__]
    main()
