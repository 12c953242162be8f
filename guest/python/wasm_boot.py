"""Brings the Wasm rung's Python to the state that every run starts from."""

import builtins
import gc
import os
import sys

import wasm_errors

wasm_errors.install()

# A module that isn't here is compiled from source by each run that imports it, which takes 17 to 150 ms.
PRELOADED = """
    abc argparse array ast base64 binascii bisect calendar cmath codecs collections collections.abc colorsys
    configparser contextlib contextvars copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools
    glob graphlib gzip hashlib heapq hmac html html.parser inspect io ipaddress itertools json keyword locale logging
    math numbers operator pathlib pickle pprint queue random re secrets shlex shutil signal sqlite3 statistics string
    struct tempfile textwrap threading time timeit tokenize traceback types typing unicodedata unittest urllib.parse
    uuid warnings weakref xml.etree.ElementTree zipfile zlib _strptime __future__
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.latin_1 encodings.unicode_escape encodings.utf_16
    encodings.utf_8_sig
"""
# The host finds the thread's state by this limit.
MARKED_LIMIT = 987_654_321


def boot() -> None:
    """Imports, installs the guards, and hands over to the host, which never returns."""
    for name in PRELOADED.split():
        __import__(name)
    import wasm_host
    import wasm_needs
    import wasm_run

    wasm_needs.install()
    vars(builtins)["display"] = wasm_run.display
    os.chdir("/workspace")
    sys.argv[:] = ["main.py"]
    sys.path[0] = "/workspace"
    sys.path_importer_cache.pop("/tmp", None)
    del sys.modules["__main__"]

    bytearray(8 << 20)  # Slack for malloc: an instance whose memory grows can't be reset, only replaced.
    gc.collect()
    gc.freeze()
    sys.setrecursionlimit(MARKED_LIMIT)
    wasm_host.report(ready=[id(type(wasm_run.run)), id(wasm_run.run), id(())])
    os._exit(0)  # This frees nothing, and unlike a write it holds no lock of the engine's file layer.


boot()
