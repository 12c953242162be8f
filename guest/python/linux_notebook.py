"""Turns a notebook's !commands and %magics into Python, line for line. Only a cell that doesn't compile comes here."""

import ast
import io
import re
import tokenize
from typing import NamedTuple

# The built-in name under which the Python finds a linux_magics.Magics.
NAME = "__notebook__"

_KNOWN = (
    "!command, %pip, %cd, %env and %time, and at the top of a cell %%time, %%bash and %%writefile; "
    "%matplotlib, %config, %load_ext autoreload and %autoreload are ignored"
)
_LINE = re.compile(r"([ \t]*)([\w.,*()\[\] \t]+=[ \t]*)?(!(?!=).*|%%?[A-Za-z_].*)")
_MAGIC = re.compile(r"(%%?\w+)\s*(.*)")
_IGNORED = re.compile(r"%(matplotlib|config|autoreload|(re)?load_ext\s+autoreload)(\s.*)?")


class Cell(NamedTuple):
    python: str
    timed: bool = False


class _Unsupported(Exception):
    pass


def translate(source: str, filename: str) -> Cell:
    """Raises SyntaxError for a magic that there isn't."""
    lines = io.StringIO(source, None).readlines()
    at = next((n for n, line in enumerate(lines) if not _is_blank(line)), 0)
    timed = False
    try:
        if lines and (magic := _MAGIC.fullmatch(lines[at].strip())):
            if magic[1] in ("%%bash", "%%writefile"):
                return Cell("\n" * at + f"{NAME}.{magic[1][2:]}({magic[2]!r}, {''.join(lines[at + 1 :])!r})")
            if timed := magic[1] == "%%time":
                lines[at] = "\n"
        while at < len(lines):
            at = _rewrite(lines, at) if _LINE.match(lines[at]) else _skip_statement(lines, at)
    except _Unsupported as error:
        message = f"{error} isn't supported here; a cell can use {_KNOWN}"
        raise SyntaxError(message, (filename, at + 1, 1, lines[at])) from None
    return Cell("".join(lines), timed)


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _skip_statement(lines: list[str], start: int) -> int:
    """Gives the index of the line after a logical one, past its strings and brackets."""
    if _is_blank(lines[start]):
        return start + 1
    rest = (lines[n] for n in range(start, len(lines)))
    try:
        for token in tokenize.generate_tokens(lambda: next(rest, "")):
            if token.type == tokenize.NEWLINE:
                return start + token.start[0]
    except (tokenize.TokenError, SyntaxError):
        pass  # The compiler will say what is wrong.
    return len(lines)


def _rewrite(lines: list[str], start: int) -> int:
    """Replaces a magic, and blanks the lines that continue it. Gives the index of the next."""
    end = start + 1
    while end < len(lines) and lines[end - 1].endswith("\\\n"):
        end += 1
    found = _LINE.match("".join(lines[start:end]).replace("\\\n", ""))
    assert found
    indent, target, magic = found.groups("")
    python = _python_for(magic.rstrip(), assigned=bool(target))
    lines[start:end] = [f"{indent}{target}{python}\n"] + ["\n"] * (end - start - 1)
    return end


def _python_for(magic: str, *, assigned: bool) -> str:
    if magic.startswith("!"):
        return f"{NAME}.{'capture' if assigned else 'system'}({magic[1:]!r})"
    if _IGNORED.fullmatch(magic):
        return "None"
    found = _MAGIC.fullmatch(magic)
    assert found
    name, rest = found.groups()
    if name in ("%pip", "%cd", "%env"):
        return f"{NAME}.{name[1:]}({rest!r})"
    if name == "%time":
        return _timed(_python_for(rest, assigned=assigned) if _LINE.match(rest) and rest[0] in "!%" else rest)
    raise _Unsupported(magic if name == "%load_ext" else name)


def _timed(code: str) -> str:
    """Keeps the code in its own scope, and an expression's value."""
    if expression := _parse(code, "eval"):
        return f"{NAME}.stop({NAME}.start(), ({ast.unparse(expression)}))"
    head = f"with {NAME}.timer(): "
    # A loop can't follow a colon on its line.
    return head + (code if _parse(head + code, "exec") else f"exec({code!r})")


def _parse(code: str, mode: str) -> ast.AST | None:
    try:
        return ast.parse(code, mode=mode)
    except SyntaxError:
        return None
