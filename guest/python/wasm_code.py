"""Makes the program's compiled code behave as Python 3.13's would, or reports that it can't."""

from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from wasm_engine import OPCODES, STOCK
from wasm_host import LIBRARY, around, need

# Attributes of built-in types, whose use no hook can see.
_ATTRIBUTES = frozenset("__sizeof__ getatime st_atime st_blocks st_blksize".split())
if STOCK:
    _ATTRIBUTES |= {"PythonFinalizationError", "__firstlineno__", "__static_attributes__", "f_locals"}
_NOTICED = _ATTRIBUTES | {"array", "locals"}
_FUNCTION = 0x1  # CO_OPTIMIZED
_STORE_NAME, _LOAD_CONST, _IMPORT_NAME, _RETURN_CONST = (
    OPCODES[name] for name in ("STORE_NAME", "LOAD_CONST", "IMPORT_NAME", "RETURN_CONST")
)

_imports_array = False


def adapter(source: str) -> Callable[[CodeType], CodeType]:
    """Returns adapt, unless a glance at the source shows that it would find nothing to do."""
    if STOCK or "__sizeof__" in source or "atime" in source or "st_bl" in source:
        return adapt
    return adapt if "array" in source and "import" in source else _unchanged


def _unchanged(code: CodeType) -> CodeType:
    return code


def adapt(code: CodeType) -> CodeType:
    """Checks the names in the code and in all that it defines, and on the stock engine dedents their docstrings."""
    if not _NOTICED.isdisjoint(code.co_names):
        _check_names(code)
    constants = code.co_consts
    for at, constant in enumerate(constants):
        if type(constant) is CodeType:
            adapted: object = adapt(constant)
        elif STOCK and at < 2 and type(constant) is str and _is_docstring(code, at):
            adapted = _dedent(constant)
        else:
            continue
        if adapted is not constant:
            constants = (*constants[:at], adapted, *constants[at + 1 :])
    return code if constants is code.co_consts else code.replace(co_consts=constants)


def _check_names(code: CodeType) -> None:
    global _imports_array
    for name in _ATTRIBUTES.intersection(code.co_names):
        need(f"Linux's {name}")
    if "array" in code.co_names:
        _imports_array |= bytes([_IMPORT_NAME, code.co_names.index("array") & 0xFF]) in code.co_code
        if _imports_array and ("l" in code.co_consts or "L" in code.co_consts):
            need("a 64-bit word")  # These are the type codes of a C long.
    if STOCK and code.co_flags & _FUNCTION and {"exec", "locals"} <= {*code.co_names}:
        need("Python 3.13's locals()")


def _is_docstring(code: CodeType, at: int) -> bool:
    if not code.co_flags & _FUNCTION:
        names = code.co_names[:8]
        return "__doc__" in names and bytes([_LOAD_CONST, at, _STORE_NAME, names.index("__doc__")]) in code.co_code
    if at > 0 or code.co_name.startswith("<"):
        return False
    # Equal constants are stored once, and the function's own use of this one must not change.
    steps = code.co_code
    if bytes([_LOAD_CONST, 0]) not in steps and bytes([_RETURN_CONST, 0]) not in steps:
        return True
    return {(_LOAD_CONST, 0), (_RETURN_CONST, 0)}.isdisjoint(zip(steps[::2], steps[1::2], strict=True))


def _dedent(text: str) -> str:
    first, *rest = text.expandtabs().split("\n")
    margin = min([len(line) - len(bare) for line in rest if (bare := line.lstrip(" "))], default=0)
    dedented = "\n".join([first.lstrip(" "), *[line[margin:] for line in rest]])
    return text if dedented == text else dedented


def install() -> None:
    """Adapts the program's own modules as they are imported."""

    @around(SourceFileLoader, "source_to_code")
    def _(original: Any, *args: Any, **options: Any) -> CodeType:
        code: CodeType = original(*args, **options)
        return code if code.co_filename.startswith(LIBRARY) else adapt(code)
