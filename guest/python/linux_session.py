"""Runs a session's cells in one __main__, each as the next in a notebook. docs/cells.md has the protocol."""

import builtins
import io
import linecache
import os
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from time import monotonic
from types import CodeType, FrameType
from typing import Any, NoReturn, Protocol

import linux_display
import linux_hooks
import linux_upkeep
import linux_warm
import rung_cell

_PREFIX = "<cell "
# Counting takes two system calls, which a burst of short cells would feel. In seconds.
_RECOUNT = 0.02
# Where stdout and stderr are kept, out of programs' way.
_SPARES = {1: 201, 2: 202}
_FOLDER = os.path.dirname(__file__)
# A process that multiprocessing spawns imports the running cell, and mustn't run its commands again.
_NO_MAGICS = "{} = __import__('unittest.mock').mock.MagicMock()\n"


class Channel(Protocol):
    def receive(self) -> Any: ...
    def send(self, **message: object) -> bool: ...


def _reopen_output() -> None:
    """Replaces a descriptor or a stream that a cell closed, as it does by dropping a wrapper of its own around it."""
    for fd, name in ((1, "stdout"), (2, "stderr")):
        with suppress(Exception):
            os.dup2(_SPARES[fd], fd)
            if getattr(sys, name).closed:
                raw = open(fd, "wb", buffering=0, closefd=False)
                stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
                vars(sys).update({name: stream, f"__{name}__": stream})


def _end_capture(before: dict[str, object]) -> None:
    """Puts back a stream that a failed cell had swapped for a StringIO, as it never got to that line."""
    for name, stream in before.items():
        if isinstance(getattr(sys, name, None), io.StringIO):
            setattr(sys, name, stream)


class Session:
    """The state that outlives a cell."""

    def __init__(self, job: Any, channel: Channel, screen: linux_display.Screen) -> None:
        self._channel, self._screen = channel, screen
        self._stop_file = job["folder"] + "/stop"
        self._armed = self._early = False
        self._on_interrupt = self._interrupted
        self._loop: Any = None
        self._last: object = None
        self._sources: list[str] = []
        self._stdin: io.TextIOWrapper | None = None
        self._had_stdin = True
        for fd, spare in _SPARES.items():
            os.dup2(fd, spare, inheritable=False)
        signal.signal(signal.SIGINT, self._on_interrupt)
        os.register_at_fork(after_in_child=self._in_child)
        os.chdir(job["dir"])
        os.environ["PWD"] = job["dir"]
        self._imports = linux_upkeep.Imports(job["dir"])
        linux_hooks.after_import(
            "multiprocessing.spawn",
            lambda spawn: linux_hooks.share_main(spawn, lambda: linux_upkeep.as_script(self._sources)),
        )
        self._scope = rung_cell.new_main()
        # rung_cell knows only one file of the program's own.
        is_own = rung_cell._is_own
        rung_cell._is_own = lambda filename: filename.startswith(_PREFIX) or is_own(filename)

    def serve(self, usage: Callable[[], dict[str, int]]) -> NoReturn:
        self._channel.send(type="kept")
        counted_at, used = monotonic(), usage()
        while True:
            job = self._channel.receive()
            if job["type"] == "reseed":
                linux_warm.reseed_fork()
                continue
            self._prepare(job)
            code, failure = self._run(job["code"])
            rung_cell._flush([sys.stdout, sys.stderr])
            if signal.getsignal(signal.SIGINT) is not self._on_interrupt:
                signal.signal(signal.SIGINT, self._on_interrupt)
            exception = failure._asdict() if failure else None
            if (now := monotonic()) - counted_at > _RECOUNT:
                counted_at, used = now, usage()
            if not self._channel.send(type="done", cell=job["cell"], code=code, exception=exception, **used):
                os._exit(code)  # The cell forked, and this is the child.

    def _prepare(self, job: Any) -> None:
        for name in job.get("unset", ()):
            os.environ.pop(name, None)
        os.environ.update(job["env"])
        if "OPENBLAS_NUM_THREADS" in job["env"]:
            linux_warm.resize_blas(job["env"]["OPENBLAS_NUM_THREADS"])
        sys.argv = ["main.py", *job["args"]]
        _reopen_output()
        self._open_stdin(job.get("stdin"))
        self._imports.refresh(thoroughly="import" in job["code"])
        self._sources.append(job["code"])
        rung_cell.FILENAME = f"{_PREFIX}{job['cell']}>"

    def _open_stdin(self, path: str | None) -> None:
        if path or self._had_stdin or not self._stdin or self._stdin.closed or sys.stdin is not self._stdin:
            with suppress(OSError):  # The program may have used up its descriptors.
                if (fd := os.open(path or os.devnull, os.O_RDONLY)) != 0:
                    os.dup2(fd, 0)
                    os.close(fd)
                os.set_inheritable(0, True)
                self._stdin = open(0, encoding="utf-8", errors="surrogateescape", newline="\n", closefd=False)
                vars(sys).update(stdin=self._stdin, __stdin__=self._stdin)
        self._had_stdin = bool(path)

    def _run(self, source: str) -> tuple[int, rung_cell.Failure | None]:
        name = rung_cell.FILENAME
        linecache.cache[name] = (len(source), None, io.StringIO(source + "\n", None).readlines(), name)
        code, failure = 0, None
        streams = {stream: getattr(sys, stream, None) for stream in ("stdout", "stderr")}
        try:
            try:
                self._interruptibly(self._evaluate, source)
            finally:
                signal.alarm(0)  # One that rang between cells would end the interpreter.
        except SystemExit as stop:
            _end_capture(streams)
            code = 1
            with suppress(Exception):  # The cell broke stderr.
                code = rung_cell.exit_code(stop)
        except BaseException as error:
            _end_capture(streams)
            code, failure = 1, rung_cell._report(error)
        with suppress(BaseException):
            self._interruptibly(self._screen.show_open_figures)
        return code, failure

    def _interruptibly(self, work: Callable[..., None], *args: object) -> None:
        try:
            self._armed = True
            early, self._early = self._early, False
            # An interrupt that came between cells may have been meant for the last one.
            if early and os.path.exists(self._stop_file):
                raise KeyboardInterrupt
            work(*args)
        finally:
            self._armed = False

    def _evaluate(self, source: str) -> None:
        try:
            compiled = rung_cell._compile(source)
        except SyntaxError:
            compiled = None
        if compiled:
            self._execute(compiled)
        else:
            self._evaluate_as_notebook(source)

    def _evaluate_as_notebook(self, source: str) -> None:
        sys.path.insert(0, _FOLDER)
        try:
            import linux_magics
            import linux_notebook
        finally:
            sys.path.remove(_FOLDER)
        cell = linux_notebook.translate(source, rung_cell.FILENAME)
        compiled = rung_cell._compile(cell.python)
        magics = linux_magics.Magics(self._scope, lambda: self._imports.refresh(thoroughly=True))
        vars(builtins)[linux_notebook.NAME] = magics
        self._sources[-1] = _NO_MAGICS.format(linux_notebook.NAME) + cell.python
        with magics.timer() if cell.timed else nullcontext():
            self._execute(compiled)

    def _execute(self, compiled: tuple[CodeType | None, CodeType | None]) -> None:
        parts = [part for part in compiled if part]
        value = None
        if any(part.co_flags & rung_cell._COROUTINE for part in parts):
            value = self._await(self._evaluate_in_loop(parts))
        else:
            for part in parts:
                value = eval(part, self._scope)
        if value is not None:
            # As at Python's prompt, a program's own _ comes first. So does the one that gettext installs.
            if (held := vars(builtins).get("_")) is self._last or not callable(held):
                self._last = vars(builtins)["_"] = value
            self._screen.show(value, last=True)

    async def _evaluate_in_loop(self, parts: list[CodeType]) -> object:
        value = None
        for part in parts:
            value = eval(part, self._scope)
            if part.co_flags & rung_cell._COROUTINE:
                value = await value
        return value

    def _interrupted(self, _: int, __: FrameType | None) -> None:
        if self._armed:
            raise KeyboardInterrupt
        self._early = True

    def _in_child(self) -> None:
        self._armed = True

    def _await(self, coroutine: Any) -> Any:
        """Uses one loop for all cells, so that connections and tasks outlive theirs."""
        import asyncio

        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if not task.done():
                task.cancel()
                with suppress(BaseException):
                    self._loop.run_until_complete(task)
