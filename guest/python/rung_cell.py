"""Runs one piece of Python as a notebook cell would. Every rung uses this file."""

import _thread
import ast
import atexit
import builtins
import gc
import io
import linecache
import sys
import traceback
import weakref
from _io import _IOBase
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

FILENAME = "main.py"

_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_MAX_TEXT = 1 << 20
_COROUTINE = 0x80
_FUTURE_ANNOTATIONS = 0x1000000
# A line that starts with one of these doesn't start a statement.
_CONTINUES = (*" \t\n\r#)]}", "else:", "elif ", "except ", "except:", "except*", "finally:")
# One that starts with one of these is no expression.
_STATEMENTS = ("assert ", "class ", "def ", "for ", "from ", "if ", "import ", "try:", "while ", "with ")
# Nothing shows when one of these is freed.
_INERT = frozenset(
    {dict, list, tuple, set, frozenset, FunctionType, BuiltinFunctionType, MethodType, CellType, ModuleType}
)


class Failure(NamedTuple):
    """An uncaught exception."""

    name: str
    message: str
    traceback: str


def new_main() -> dict[str, Any]:
    """Makes the program's module, and returns its globals."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __file__=FILENAME, __annotations__={})
    return vars(module)


def finish() -> None:
    """Does what a program can see of the interpreter's exit. The rest takes longer than most programs do."""
    atexit._run_exitfuncs()
    if not _left_only_inert():
        # The collector may close a file before the buffer in front of it.
        _flush([thing for thing in gc.get_objects() if issubclass(type(thing), _IOBase)])
        _finalise_globals()
    _flush([sys.stdout, sys.stderr])


def _left_only_inert() -> bool:
    """Looks at all that the program made, since what was there before it is frozen."""
    try:
        kinds = set(map(type, gc.get_objects()))
    except Exception:  # A metaclass can make a class unhashable.
        return False
    return kinds <= _INERT and ModuleType in kinds  # With no module there, the program has frozen its own objects.


def _finalise_globals() -> None:
    """Drops the program's objects, which is what completes an archive that it never closed."""
    scope = getattr(sys.modules.pop("__main__", None), "__dict__", {})
    # This function lives exactly as long as the globals do.
    scope["__witness__"] = FunctionType(_finalise_globals.__code__, scope)
    witness = weakref.ref(scope["__witness__"])
    del scope
    gc.collect()
    # Some library still holds them. Emptying them is harsher, and would trip a daemon thread.
    if (survivor := witness()) and not _thread._count():
        for name in reversed(list(survivor.__globals__)):
            survivor.__globals__.pop(name, None)
        gc.collect()


def _flush(files: list[Any]) -> None:
    for file in files:
        try:
            file.flush()
        except Exception:  # The program closed or replaced it.
            pass


def run(
    source: str,
    scope: dict[str, Any],
    show: Callable[[object], None],
    adapt: Callable[[CodeType], CodeType] = lambda code: code,
) -> tuple[int, Failure | None]:
    """Runs source in scope, passes its last expression's value to show, and returns how it ended."""
    linecache.cache[FILENAME] = (len(source), None, _lines(source), FILENAME)
    try:
        body, last = _compile(source)
        for code in (body, last):
            value = None if code is None else eval(adapt(code), scope)
            if code is not None and code.co_flags & _COROUTINE:
                value = _await(value)
        if value is not None:
            show(value)
    except SystemExit as stop:
        return exit_code(stop), None
    except BaseException as error:
        return 1, _report(error)
    return 0, None


def _lines(source: str) -> list[str]:
    """Splits source where the compiler does. splitlines is quicker, but also splits at a form feed and the like."""
    source = source.removesuffix("\n") + "\n"
    lines = source.splitlines(True)
    return lines if len(lines) == source.count("\n") and "\r" not in source else io.StringIO(source, None).readlines()


def exit_code(stop: SystemExit) -> int:
    """Gives the code that the interpreter would exit with, and prints what it would print."""
    if stop.code is None or isinstance(stop.code, int):
        return (stop.code or 0) & 0xFF
    print(stop.code, file=sys.stderr)
    return 1


def _await(coroutine: Any) -> Any:
    import asyncio

    return asyncio.run(coroutine)


def _compile(source: str) -> tuple[CodeType | None, CodeType | None]:
    """Compiles the last statement apart from the others, as an expression if it is one.

    A syntax tree costs more than all the rest of a short run, so this first
    cuts the text where the last statement seems to start. If both halves
    compile, the cut was right.
    """
    cut = source.rfind("\n") + 1
    while cut and (cut == len(source) or source.startswith(_CONTINUES, cut)):
        cut = source.rfind("\n", 0, cut - 1) + 1
    head, tail = source[:cut], source[cut:]
    if ";" not in tail and "__future__" not in tail and source.count("\r") == source.count("\r\n"):
        try:
            body = compile(head, FILENAME, "exec", _AWAIT, True) if head else None
            tail = "\n" * head.count("\n") + tail
            if not source.startswith(_STATEMENTS, cut):
                try:
                    return body, compile(tail, FILENAME, "eval", _flags_after(body), True)
                except SyntaxError:
                    pass
            return body, compile(tail, FILENAME, "exec", _flags_after(body), True)
        except SyntaxError:
            pass
    return _compile_tree(source)


def _compile_tree(source: str) -> tuple[CodeType, CodeType | None]:
    tree = compile(source, FILENAME, "exec", _AWAIT | ast.PyCF_ONLY_AST, True)
    assert isinstance(tree, ast.Module)
    final = tree.body[-1] if tree.body else None
    # As in a notebook, a closing semicolon hides the value.
    if not isinstance(final, ast.Expr) or source.rstrip().endswith(";"):
        return compile(tree, FILENAME, "exec", _AWAIT, True), None
    tree.body.pop()
    body = compile(tree, FILENAME, "exec", _AWAIT, True)
    return body, compile(ast.Expression(final.value), FILENAME, "eval", _flags_after(body), True)


def _flags_after(body: CodeType | None) -> int:
    return _AWAIT | (body.co_flags & _FUTURE_ANNOTATIONS if body else 0)


def _report(error: BaseException) -> Failure:
    """Prints the traceback, with only the program's own frames, and describes the exception."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False, compact=True)
    pending = [summary]
    while pending:
        link = pending.pop()
        link.stack[:] = [frame for frame in link.stack if _is_own(frame.filename)]
        pending += [other for other in (link.__cause__, link.__context__, *(link.exceptions or ())) if other]
    text = "".join(summary.format())
    try:
        (sys.stderr or sys.__stderr__).write(text)  # type: ignore[union-attr]
    except Exception:  # The program closed or broke its stderr; the reply still has the traceback.
        pass
    return Failure(type(error).__name__, str(summary)[:_MAX_TEXT], text[:_MAX_TEXT])


def _is_own(filename: str) -> bool:
    return filename in (FILENAME, "<string>") or filename.startswith(("/workspace/", "/mnt/data/", "./"))
