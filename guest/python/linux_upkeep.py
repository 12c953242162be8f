"""Makes up for what a long-lived interpreter does only as it starts."""

import ast
import os
import site
import sys
from contextlib import suppress
from importlib.machinery import FileFinder


class Imports:
    """Lets a cell import what earlier ones wrote or installed."""

    def __init__(self, start: str) -> None:
        sys.path[0] = start
        self._user_site = site.getusersitepackages()
        self._seen = 0
        with suppress(OSError):
            # The importer gives up for good on a folder that is missing when it first looks.
            os.makedirs(self._user_site, exist_ok=True)
        if site.ENABLE_USER_SITE and self._user_site not in sys.path:
            system = [at for at, path in enumerate(sys.path) if path in site.getsitepackages()]
            sys.path.insert(min(system, default=len(sys.path)), self._user_site)

    def refresh(self, thoroughly: bool) -> None:
        """Does what importlib.invalidate_caches would, but spares the image, which can't change."""
        for path, finder in list(sys.path_importer_cache.items()):
            if path.startswith("/usr/"):
                continue
            if finder is None:
                sys.path_importer_cache.pop(path, None)
            elif isinstance(finder, FileFinder):
                finder.invalidate_caches()
        if not thoroughly:
            return
        with suppress(OSError):
            changed = os.stat(self._user_site).st_mtime_ns
            if changed != self._seen and site.ENABLE_USER_SITE:
                self._seen = changed
                site.addsitedir(self._user_site)  # An editable install is a .pth file there.


def as_script(cells: list[str]) -> str:
    """Gives a process that multiprocessing spawns the earlier cells' imports and definitions, and the last cell."""
    parts = []
    for source in cells[:-1]:
        with suppress(SyntaxError, ValueError):
            for node in ast.parse(source).body:
                if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef) or _is_constant(node):
                    parts.append(f"try: exec({ast.unparse(node)!r})\nexcept Exception: pass\n")
    return "".join(parts) + f"exec(compile({cells[-1]!r}, 'main.py', 'exec'))\n"


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and not any(isinstance(part, ast.Call) for part in ast.walk(node))
