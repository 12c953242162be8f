"""Packs the standard library, with each module compiled, as the files that a run sees.

Its arguments are the archive to write, and the folders to take modules from.
"""

import importlib.util
import marshal
import sys
import zipfile
from pathlib import Path

HOME = "usr/lib/python3.13"
# In these a missing name is just missing. Anywhere else under /usr it makes a run climb.
WHOLE = (f"{HOME}/", f"{HOME}/lib-dynload/", "usr/share/locale/")
# These test Python, install it, or draw on a screen.
LEFT_OUT = frozenset("__phello__ __pycache__ ensurepip idlelib site-packages test tkinter turtledemo venv".split())
# The header's flags for a compiled file that is believed without a look at its source.
UNCHECKED = 1


def compiled(source: bytes, name: str) -> bytes:
    """Returns the content of a .pyc file."""
    code = compile(source, "/" + name, "exec", dont_inherit=True)
    header = importlib.util.MAGIC_NUMBER + UNCHECKED.to_bytes(4, "little") + importlib.util.source_hash(source)
    return header + marshal.dumps(code)


def pack(archive: zipfile.ZipFile, folder: Path) -> None:
    """Adds a folder's modules. Nothing is compressed, so that workers can map the archive and share it."""
    for path in sorted(folder.rglob("*.py")):
        relative = path.relative_to(folder)
        if LEFT_OUT.isdisjoint(relative.parts):
            name, source = f"{HOME}/{relative}", path.read_bytes()
            archive.writestr(zipfile.ZipInfo(name), source)
            archive.writestr(zipfile.ZipInfo(importlib.util.cache_from_source(name)), compiled(source, name))


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1], "w") as target:
        for empty in WHOLE:
            target.writestr(zipfile.ZipInfo(empty), b"")
        for argument in sys.argv[2:]:
            pack(target, Path(argument))
