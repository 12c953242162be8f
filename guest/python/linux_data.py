"""Uses pandas and matplotlib ahead of a program, as they load much only on first use."""

import importlib
import io
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import linux_display


def use() -> None:
    """Makes a table and a chart."""
    importlib.import_module("numpy.random")
    table = importlib.import_module("pandas").read_csv(io.StringIO("k,v\na,1\nb,2.5\n")).groupby("k").sum()
    linux_display.bundle(table)
    pyplot = importlib.import_module("matplotlib.pyplot")
    with _fonts_mapped():
        figure = table.plot(kind="bar", title="t").figure
        # Each weight is a font of its own, as is a family that is named alone, which styles and formulas do.
        for family in (None, "sans-serif"):
            for weight in ("normal", "bold"):
                figure.text(0, 0, "t", family=family, weight=weight)
        linux_display.bundle(figure)
    pyplot.close("all")


class _MappedFont(io.FileIO):
    """A file whose read and seek, which are all that FreeType uses, make no system call."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._mapping = mmap.mmap(self.fileno(), 0, access=mmap.ACCESS_READ)

    def read(self, size: int | None = -1, /) -> bytes:
        return self._mapping.read(size)

    def seek(self, position: int, whence: Any = 0, /) -> int:
        # A file can seek beyond its end, and a mapping can't.
        self._mapping.seek(min(position, len(self._mapping)), whence)
        return self._mapping.tell()


@contextmanager
def _fonts_mapped() -> Iterator[None]:
    """Has matplotlib map the fonts that it opens meanwhile, which it keeps.

    FreeType seeks and reads for each part of each glyph: from a file, that is thousands of system calls for a chart.
    matplotlib takes an open file too, but the font would then lose its path, which PDF and PostScript need.
    """
    plain_open = io.open

    def open_or_map(path: Any, *args: Any, **options: Any) -> Any:
        if args == ("rb",) and isinstance(path, str) and path.endswith((".ttf", ".ttc", ".otf")):
            return _MappedFont(path)
        return plain_open(path, *args, **options)

    vars(io)["open"] = open_or_map
    try:
        yield
    finally:
        vars(io)["open"] = plain_open
