"""Brings the Wasm rung's Python to the state that every run starts from."""

import builtins
import gc
import os
import sys

import wasm_errors
import wasm_imports
from wasm_engine import STOCK

wasm_errors.install()

# A module that isn't here is loaded by each run that imports it, and on the stock engine compiled from source too.
PRELOADED = """
    abc argparse array ast base64 binascii bisect calendar cmath codecs collections collections.abc colorsys
    configparser contextlib contextvars copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools
    glob graphlib gzip hashlib heapq hmac html html.parser http inspect io ipaddress itertools json keyword locale
    logging math numbers operator pathlib pickle pprint queue random re secrets shlex shutil signal sqlite3 statistics
    string struct tempfile textwrap threading time timeit tokenize traceback types typing unicodedata unittest
    urllib.parse uuid warnings weakref xml.etree.ElementTree zlib _strptime __future__
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.latin_1 encodings.unicode_escape encodings.utf_16
    encodings.utf_8_sig doctest tarfile unittest.mock zipfile
"""
# The host finds the thread's state by this limit.
MARKED_LIMIT = 987_654_321


def boot() -> None:
    """Imports, installs the guards, and hands over to the host, which never returns."""
    wasm_imports.install(PRELOADED.split())
    import wasm_code
    import wasm_files
    import wasm_heap
    import wasm_host
    import wasm_library
    import wasm_needs
    import wasm_run
    import wasm_word

    for module in (wasm_code, wasm_files, wasm_library, wasm_word, wasm_needs):
        module.install()
    vars(builtins)["display"] = wasm_run.display
    os.chdir("/workspace")
    sys.argv[:] = ["main.py"]
    sys.path[0] = "/workspace"
    if not STOCK:  # Looking for an absent archive would make a run climb.
        sys.path.remove("/usr/lib/python313.zip")
    sys.path_importer_cache.pop("/tmp", None)
    del sys.modules["__main__"]

    bytearray(8 << 20)  # Slack for malloc: an instance whose memory grows can't be reset, only replaced.
    objects = wasm_heap.addresses()
    wasm_heap.fill_holes()
    gc.freeze()
    sys.setrecursionlimit(MARKED_LIMIT)
    wasm_host.report(ready=[id(type(wasm_run.run)), id(wasm_run.run), id(()), *objects])
    os._exit(0)  # This frees nothing, and unlike a write it holds no lock of the engine's file layer.


boot()
