"""Shows values, tables and figures as a notebook would: as bundles by MIME type."""

import base64
import builtins
import io
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import linux_hooks
import rung_display

Bundle = dict[str, str]


def bundle(value: Any) -> Bundle:
    """Gives every form that a value has."""
    forms = rung_display.bundle(value)
    if _is_figure(value):
        png = io.BytesIO()
        value.savefig(png, format="png", bbox_inches="tight")
        forms["image/png"] = base64.b64encode(png.getvalue()).decode()
    elif "image/png" in forms and isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ())):
        forms.pop("image/jpeg", None)  # The same picture again.
    return forms


def _is_figure(value: object) -> bool:
    figure = getattr(sys.modules.get("matplotlib.figure"), "Figure", None)
    return figure is not None and isinstance(value, figure)


class Screen:
    """Where a program's values go."""

    def __init__(self, send: Callable[[Bundle], object]) -> None:
        self._send = send
        self._pyplot: Any = None

    def install(self) -> None:
        """Provides display(), and takes over the show() of matplotlib and PIL, whatever the backend."""

        def display(*values: object, **_: object) -> None:
            for value in values:
                self.show(value)

        def show_self(value: object, /, *_: object, **__: object) -> None:
            self.show(value)

        def show(*_: object, **__: object) -> None:
            self._show_figures()

        def adopt_pyplot(pyplot: Any) -> None:
            self._pyplot, pyplot.show = pyplot, show

        vars(builtins)["display"] = display
        linux_hooks.after_import("matplotlib.pyplot", adopt_pyplot)
        linux_hooks.after_import("matplotlib.figure", lambda module: setattr(module.Figure, "show", show_self))
        linux_hooks.after_import("PIL.Image", lambda module: setattr(module.Image, "show", show_self))

    def show(self, value: object, *, last: bool = False) -> None:
        """Sends a value. The host takes off the mark that a cell's last expression gets."""
        try:
            self._send(bundle(value) | ({"last": ""} if last else {}))
        finally:
            if self._pyplot and _is_figure(value):
                self._pyplot.close(value)

    def show_open_figures(self) -> None:
        """Shows what the program left open. It has ended, so a figure that can't be drawn is no failure of its."""
        try:
            self._show_figures()
        except Exception as error:
            with suppress(Exception):
                print(f"A figure couldn't be drawn: {type(error).__name__}: {error}", file=sys.stderr)

    def _show_figures(self) -> None:
        for number in self._pyplot.get_fignums() if self._pyplot else ():
            figure = self._pyplot.figure(number)
            if figure.axes or figure.texts or figure.images or figure.artists or figure.lines or figure.patches:
                self.show(figure)
            else:
                self._pyplot.close(figure)
