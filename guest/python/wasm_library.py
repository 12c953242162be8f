"""Brings the standard library's everyday answers into line with Python 3.13's on glibc."""

import argparse
import doctest
import gettext
import gzip
import json
import locale
import re
import stat
import sys
import tarfile
import time
from array import array
from contextlib import suppress
from functools import partial, update_wrapper
from http import HTTPStatus
from typing import Any

from wasm_engine import STOCK
from wasm_host import around, need

# WASI numbers these as Linux does, but to its C library a clock's id is the address of that number.
_CLOCKS = ("CLOCK_REALTIME", "CLOCK_MONOTONIC", "CLOCK_PROCESS_CPUTIME_ID", "CLOCK_THREAD_CPUTIME_ID")
_CLOCK_NUMBERS = array("I", range(len(_CLOCKS)))
_DIRECTIVE = re.compile(r"%-?.")
_STATUSES = {
    413: ("CONTENT_TOO_LARGE", "Content Too Large"),
    414: ("URI_TOO_LONG", "URI Too Long"),
    416: ("RANGE_NOT_SATISFIABLE", "Range Not Satisfiable"),
    422: ("UNPROCESSABLE_CONTENT", "Unprocessable Content"),
}


def install() -> None:
    """Makes each change."""
    vars(sys).update(platform="linux")
    vars(stat).update(S_IFIFO=0o010000)
    _mend_time_and_locale()
    _mend_clocks()
    if STOCK:
        _rename()
        _mend_formats()
        _mend_reports()


def _rename() -> None:
    vars(re)["PatternError"] = re.error
    re.error.__name__ = re.error.__qualname__ = "PatternError"
    for number, (name, phrase) in _STATUSES.items():
        status = HTTPStatus(number)
        names = HTTPStatus._member_names_
        names[names.index(status.name)] = name
        type.__setattr__(HTTPStatus, name, status)
        HTTPStatus._member_map_[name] = status
        vars(status).update(_name_=name, phrase=phrase)


def _mend_time_and_locale() -> None:
    @around(time, "strftime")
    def _(original: Any, format: str, moment: Any = None, /) -> str:
        moment = time.localtime() if moment is None else moment
        # This C library gives nothing at all if it doesn't know one directive.
        text: str = original(format, moment) or original(_with_gnu_directives(format, moment[3]), moment)
        if moment[0] < 1000 or (not text and format not in ("", "%z", "%Z")):
            need("glibc's strftime")
        return text

    @around(locale, "_setlocale")
    def _(original: Any, category: int, name: str | None = None) -> str:
        if name not in (None, "", "C", "POSIX", "C.UTF-8"):
            need("locales")  # This C library would accept any name, and ignore it.
        return str(original(category, name)).partition(";")[0]

    system_folder = gettext.bindtextdomain("messages")

    @around(gettext, "find")
    def _(original: Any, domain: str, localedir: Any = None, languages: Any = None, all: bool = False) -> Any:
        # argparse asks for this domain at every phrase. No system has it, and a look under /usr would climb.
        if domain == "messages" and localedir in (None, system_folder):
            return [] if all else None
        return original(domain, localedir, languages, all)


def _mend_clocks() -> None:
    vars(time).update(zip(_CLOCKS, _CLOCK_NUMBERS, strict=True))

    @around(time, "clock_getres", "clock_gettime", "clock_gettime_ns")
    def _(original: Any, clock: int, /) -> Any:
        if clock not in _CLOCK_NUMBERS:
            need("Linux's clocks")
        return original(_CLOCK_NUMBERS.buffer_info()[0] + clock * _CLOCK_NUMBERS.itemsize)

    @around(time, "get_clock_info")
    def _(original: Any, name: str, /) -> Any:
        return original("process_time" if name == "thread_time" else name)

    # The C library's process time counts sleep too, and the stock engine misreads its unit.
    for name, clock in (("process_time", time.CLOCK_PROCESS_CPUTIME_ID), ("thread_time", time.CLOCK_THREAD_CPUTIME_ID)):
        for unit, read in (("", time.clock_gettime), ("_ns", time.clock_gettime_ns)):
            vars(time)[name + unit] = update_wrapper(partial(read, clock), getattr(time, "process_time" + unit))


def _with_gnu_directives(format: str, hour: int) -> str:
    short = hour % 12 or 12
    known = {"%k": f"{hour:2}", "%-k": f"{hour}", "%l": f"{short:2}", "%-l": f"{short}", "%P": "ap"[hour // 12] + "m"}
    return _DIRECTIVE.sub(lambda found: known.get(found[0], found[0]), format)


def _mend_formats() -> None:
    @around(json.JSONDecodeError, "__init__")
    def _(original: Any, self: Exception, msg: str, doc: str, pos: int) -> None:
        closed = {
            ("Expecting property name enclosed in double quotes", "}"): "object",
            ("Expecting value", "]"): "array",
        }.get((msg, doc[pos : pos + 1]))
        if closed and (before := doc[:pos].rstrip(" \t\r\n")).endswith(","):
            msg, pos = f"Illegal trailing comma before end of {closed}", len(before) - 1
        original(self, msg, doc, pos)

    @around(gzip, "compress")
    def _(original: Any, *args: Any, **options: Any) -> bytes:
        packed: bytes = original(*args, **options)
        return packed[:9] + b"\xff" + packed[10:]  # The header names no operating system.

    @around(tarfile.TarFile, "xzopen")
    def _(original: Any, name: Any, mode: str = "r", fileobj: Any = None, **options: Any) -> Any:
        # To read an archive of unknown kind, tarfile tries xz before it tries no compression.
        if mode == "r":
            with suppress(tarfile.ReadError):
                return tarfile.TarFile.taropen(name, "r", fileobj, **options)
        return original(name, mode, fileobj, **options)


def _mend_reports() -> None:
    @around(argparse.HelpFormatter, "_format_action_invocation")
    def _(original: Any, self: Any, action: argparse.Action) -> Any:
        if not action.option_strings or action.nargs == 0:
            return original(self, action)
        value = self._format_args(action, self._get_default_metavar_for_optional(action))
        return f"{', '.join(action.option_strings)} {value}"

    @around(doctest.DocTestRunner, "summarize")
    def _(original: Any, self: Any, verbose: bool | None = None) -> Any:
        if verbose or (verbose is None and self._verbose) or self.failures:
            need("Python 3.13's doctest summary")
        return original(self, verbose)
