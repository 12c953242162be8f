"""Runs one module of CPython's tests, in the same way on any rung, and prints a line at each step.

Its argument is the module. Stdin names the tests to run; with none, it lists them and keeps the code that it compiled.

Loading tests asks about the platform, which would make every run climb. So test.support, and the top level and class
bodies of a test module, are compiled to pass for the standard library. The tests' functions are a program like any.
"""

import importlib
import itertools
import json
import marshal
import os
import sys
import tempfile
import traceback
import unittest
from collections.abc import Iterator
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_TESTS = "/workspace/test"
_FUNCTION = 0x1  # CO_OPTIMIZED
# No rung is given these, which tests do without: CPython's modules for testing itself, and some that Wasm lacks.
_ABSENT = """
    _interpreters _sha256 _testbuffer _testcapi _testclinic _testinternalcapi _testlimitedcapi _testmultiphase
    _testsinglephase xxsubtype hypothesis numpy win32evtlog _hashlib _multiprocessing ctypes multiprocessing pty ssl
""".split()
_CONFIG = {"WITH_DOC_STRINGS": 1, "PY_BUILTIN_HASHLIB_HASHES": "md5,sha1,sha2,sha3,blake2"}
# Modules that tests import whether they use them or not, with what they are asked as tests load.
_DEFERRED: dict[str, dict[str, object]] = {
    **{name: {} for name in "dbm grp mmap resource socketserver subprocess".split()},
    "asyncio": {"set_event_loop_policy": lambda policy: None},
    "platform": {
        "machine": lambda: "x86_64",
        "system": lambda: "Linux",
        "release": lambda: "6.1",
        "libc_ver": lambda: ("glibc", "2.41"),
    },
    "pwd": {"getpwall": list, "getpwuid": lambda uid: ["sandbox"]},
    "socket": {"has_ipv6": False},
    "sysconfig": {"get_config_var": _CONFIG.get, "get_config_vars": _CONFIG.copy, "get_path": str},
    "test.test_import": {"no_rerun": lambda reason: lambda test: test},
    "test.test_tools": {"toolsdir": ""},
    "zoneinfo": {"available_timezones": set},
}
# As in CPython's own runs on WASI, tests of processes, threads and links are skipped.
_SETTINGS: dict[str, dict[str, object]] = {
    "test.support": {
        **dict(
            verbose=0, use_resources=[], NHASHBITS=64, has_no_debug_ranges=lambda: False, linked_to_musl=lambda: False
        ),
        **dict(has_fork_support=False, has_subprocess_support=False, unix_shell=None),
    },
    "test.support.os_helper": dict(
        _can_chmod=True, _can_dac_override=False, _can_hardlink=False, _can_symlink=False, _can_xattr=False
    ),
    "test.support.threading_helper": dict(can_start_thread=False),
}
# The questions that would still stop a whole module as it loads or sets up, and their answers on every rung.
_REPLACED = {
    b"= supports_file2file_sendfile()": b"= False",
    b"if time.strftime('%Y', (1,) + (0,) * 8) == '0001'": b"if False",
    b"skipUnless(shutil.which(": b"skipUnless(False and shutil.which(",
    b"\n    import multiprocessing\n    from unittest.mock": b"\n\n    from unittest.mock",
    b"= sys.hash_info.algorithm in": b"= 'siphash13' in",
    b"\n    _testlimitedcapi = import_helper.import_module('_testlimitedcapi')": b"\n",
    b"  time.strftime('%Y', (y,) + (0,) * 8)": b"  pass",
    b"skipUnless(hasattr(os, name),": b"skipUnless(False,",
    b'if not hasattr(os, "setxattr")': b"if True",
    b"os.chmod(self.parser.join(self.base, 'dirE'), 0)": b"pass",
    b"os.access('/bin/bash', os.X_OK)": b"False",
    b"\nfrom _testinternalcapi import has_inline_values\n": b"\n\n",
    b"\nimport _testinternalcapi\n": b"\n\n",
}
_write, _encode = os.write, json.JSONEncoder().encode
_wanted = sys.stdin.read().splitlines()


def say(**step: object) -> None:
    """Prints one step, whatever a test has patched."""
    _write(1, b"\n@step " + _encode(step).encode() + b"\n")


class Loader(SourceFileLoader):
    """Compiles each file once for all the runs of a module."""

    def get_code(self, fullname: str) -> CodeType:
        kept = Path(self.path + ".code")
        if kept.exists():
            return marshal.loads(kept.read_bytes())  # type: ignore[no-any-return]
        library = f"<frozen {fullname}>"
        name = library if fullname.startswith("test.support") else self.path
        source = self.get_data(self.path)
        for question, answer in _REPLACED.items():
            source = source.replace(question, answer)
        code: CodeType = _outside_functions(compile(source, name, "exec", dont_inherit=True), library)
        if not _wanted:
            kept.write_bytes(marshal.dumps(code))
        return code


def _outside_functions(code: Any, filename: str) -> Any:
    if not isinstance(code, CodeType) or code.co_flags & _FUNCTION:
        return code
    return code.replace(co_filename=filename, co_consts=tuple(_outside_functions(c, filename) for c in code.co_consts))


def _find_in(folder: str) -> FileFinder:
    if not folder.startswith(_TESTS):
        raise ImportError(folder)
    return FileFinder(folder, (Loader, [".py"]))


class Deferred(ModuleType):
    """A module that is imported when it is used. While tests load, each of its names is a class that waits for that."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "AF_UNIX":  # Given that, test.support tries a socket.
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            return type(name, (), {"__new__": lambda _, *args, **options: self.real(name)(*args, **options)})
        return self.real(name)

    def real(self, name: str) -> Any:
        """Imports the module in this one's place."""
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def load(name: str) -> unittest.TestSuite:
    """Imports a module of tests."""
    sys.path_hooks.insert(0, _find_in)
    sys.modules.update(dict.fromkeys(_ABSENT))  # type: ignore[arg-type]
    for deferred, names in _DEFERRED.items():
        sys.modules[deferred] = Deferred(deferred)
        vars(sys.modules[deferred]).update(names)
    for helper, settings in _SETTINGS.items():
        vars(importlib.import_module(helper)).update(settings)
    suite = unittest.TestLoader().loadTestsFromModule(importlib.import_module("test." + name))
    for deferred in _DEFERRED:
        if isinstance(sys.modules.get(deferred), Deferred):
            del sys.modules[deferred]
    return suite


def _cases(suite: Any) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from _cases(test) if isinstance(test, unittest.TestSuite) else [test]


def by_name(suite: unittest.TestSuite) -> dict[str, unittest.TestCase]:
    """Names each test. Some modules run a class twice."""
    named: dict[str, unittest.TestCase] = {}
    for case in _cases(suite):
        name = case.id().removeprefix("test.")
        while name in named:
            name += "'"
        named[name] = case
    return named


class Result(unittest.TestResult):
    """Reports each test of a class as it starts and ends."""

    def __init__(self, names: list[str]) -> None:
        super().__init__()
        self.waiting = names

    def startTest(self, test: unittest.TestCase) -> None:
        say(running=self.waiting[:1])

    def stopTest(self, test: unittest.TestCase) -> None:
        self.conclude([self.waiting.pop(0)])

    def conclude(self, names: list[str]) -> None:
        """Gives these tests the outcome of all that has happened since the last."""
        failures = [text for _, text in self.errors + self.failures] + ["it passed" for _ in self.unexpectedSuccesses]
        outcome, details = ("failed", failures) if failures else ("skipped", [why for _, why in self.skipped])
        say(ended=names, outcome=outcome if details else "passed", detail="".join(details[:1])[-1500:])
        self.errors, self.failures, self.skipped, self.unexpectedSuccesses = [], [], [], []


def main() -> None:
    """Lists the tests or runs them, a class at a time."""
    os.chdir(tempfile.mkdtemp())
    try:
        tests = by_name(load(sys.argv[1]))
    except Exception:
        say(broken=traceback.format_exc()[-1500:])
        return
    if not _wanted:
        say(listed=list(tests))
    for _, group in itertools.groupby([name for name in _wanted if name in tests], lambda name: type(tests[name])):
        result = Result(list(group))
        say(running=result.waiting)
        unittest.TestSuite(tests[name] for name in result.waiting).run(result)
        result.conclude(result.waiting)  # The class's set-up kept these from starting.


main()
