"""Does what a notebook's !commands and %magics ask for, once linux_notebook has made calls of them."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rung_cell

# Single quotes keep a $name from Python, as they do from the shell.
_FIELD = re.compile(r"(?<![${])\{([^{}]+)\}|(?<![$\\])\$([A-Za-z_]\w*)(?=[^']*(?:'[^']*'[^']*)*$)")


class UsageError(Exception):
    """A magic has the wrong arguments."""


class Lines(list[str]):
    """A command's output. As in IPython, n and s join it by line breaks and by spaces."""

    @property
    def n(self) -> str:
        return "\n".join(self)

    @property
    def s(self) -> str:
        return " ".join(self)


def _expand(text: str) -> str:
    """Fills in {expression} and $name from the frame that called the magic. What isn't Python's is the shell's."""
    frame = sys._getframe(2)
    scope = {**frame.f_globals, **frame.f_locals}

    def fill(field: re.Match[str]) -> str:
        try:
            if field[1] and isinstance(ast.parse(field[1], mode="eval").body, ast.Constant | ast.Tuple):
                return field[0]
            value = eval(field[1], scope) if field[1] else scope[field[2]]
        except Exception:
            return field[0]
        return field[0] if callable(value) else str(value)

    return _FIELD.sub(fill, text)


class Magics:
    def __init__(self, scope: dict[str, Any], after_command: Callable[[], None]) -> None:
        self._scope, self._after_command = scope, after_command

    def _shell(self, command: str, **options: Any) -> subprocess.CompletedProcess[Any]:
        rung_cell._flush([sys.stdout, sys.stderr])
        done = subprocess.run([shutil.which("bash") or "/bin/sh", "-c", command], **options)
        self._scope["_exit_code"] = done.returncode
        self._after_command()
        return done

    def system(self, command: str) -> None:
        self._shell(_expand(command))

    def capture(self, command: str) -> Lines:
        output = self._shell(_expand(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        return Lines(output.decode(errors="replace").splitlines())

    def pip(self, arguments: str) -> None:
        self._shell(f"{shlex.quote(sys.executable)} -m pip {_expand(arguments)}")

    def bash(self, arguments: str, script: str) -> None:
        if arguments:
            raise UsageError("%%bash takes no arguments; put the script on the lines below it")
        if code := self._shell(script).returncode:
            raise subprocess.CalledProcessError(code, "%%bash")

    def cd(self, arguments: str) -> None:
        folder = " ".join(word for word in shlex.split(_expand(arguments)) if word != "-q") or "~"
        before = os.environ.get("PWD", ".")
        os.chdir(os.environ.get("OLDPWD", ".") if folder == "-" else os.path.expanduser(os.path.expandvars(folder)))
        os.environ.update(OLDPWD=before, PWD=os.getcwd())
        if "-q" not in arguments.split():
            print(os.getcwd())

    def env(self, arguments: str) -> dict[str, str] | str | None:
        if not arguments:
            return dict(os.environ)
        name, *value = re.split(r"\s*=\s*|\s+", _expand(arguments), maxsplit=1)
        if value:
            os.environ[name] = value[0]
            print(f"env: {name}={value[0]}")
            return None
        if name not in os.environ:
            raise UsageError(f"the environment has no {name}; set it with %env {name}=value")
        return os.environ[name]

    def writefile(self, arguments: str, text: str) -> None:
        words = shlex.split(_expand(arguments))
        paths = [word for word in words if word not in ("-a", "--append")]
        if len(paths) != 1:
            raise UsageError("%%writefile takes one path, and -a to append; quote a path that has spaces")
        path, append = os.path.expanduser(paths[0]), len(words) > 1
        verb = "Writing" if not os.path.exists(path) else "Appending to" if append else "Overwriting"
        with open(path, "a" if append else "w", encoding="utf-8") as file:
            file.write(text if text.endswith("\n") or not text else text + "\n")
        print(verb, paths[0])

    def start(self) -> tuple[float, float]:
        return time.process_time(), time.perf_counter()

    def stop(self, began: tuple[float, float], value: object = None) -> object:
        cpu, wall = (now - then for now, then in zip(self.start(), began, strict=True))
        print(f"CPU time: {cpu:.3f} s\nWall time: {wall:.3f} s")
        return value

    @contextmanager
    def timer(self) -> Iterator[None]:
        began = self.start()
        yield
        self.stop(began)
