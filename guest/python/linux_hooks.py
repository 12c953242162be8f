"""Adjusts libraries when a program imports them, so that the runner needn't import them first."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_pending: dict[str, Callable[[Any], None]] = {}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in _pending else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_adjust(module: ModuleType) -> None:
            load(module)
            if adjust := _pending.get(module.__name__):
                adjust(module)

        spec.loader.exec_module = load_and_adjust  # type: ignore[method-assign]
        return spec


def after_import(name: str, adjust: Callable[[Any], None]) -> None:
    """Calls adjust with a module, once that has been imported."""
    if not _pending:
        sys.meta_path.insert(0, _Finder)
    _pending[name] = adjust
    if name in sys.modules:
        adjust(sys.modules[name])


def share_main(spawn: Any, source: Callable[[], str]) -> None:
    """Lets the spawn and forkserver start methods import the program, which has no file in the workspace."""
    import tempfile

    describe = spawn.get_preparation_data
    path = shared = ""

    def get_preparation_data(name: str) -> Any:
        nonlocal path, shared
        if (text := source()) != shared or not path:
            saved = os.path.join(tempfile.mkdtemp(), "main.py")
            with open(saved, "w", encoding="utf-8") as file:
                file.write(text)
            path, shared = saved, text
        return {**describe(name), "init_main_from_path": path}

    spawn.get_preparation_data = get_preparation_data
