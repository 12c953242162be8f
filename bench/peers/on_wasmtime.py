"""Runs each program in a new instance of CPython on wasmtime, set up as its guide to fast instantiation says.

The arguments are the module, the file that keeps its compiled code, and the archive of its library if it has one.
"""

import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import wasmtime
from driver import Ending, serve
from wasmtime import _ffi as c_api


def new_engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.cranelift_opt_level = "speed"
    config.memory_init_cow = True
    # The package has no class for the pooling allocator.
    pooling = c_api.wasmtime_pooling_allocation_config_new()
    c_api.wasmtime_pooling_allocation_config_total_memories_set(pooling, 4)
    c_api.wasmtime_pooling_allocation_config_total_tables_set(pooling, 4)
    # Resetting the memory that CPython uses in place spares the next instance its page faults.
    c_api.wasmtime_pooling_allocation_config_linear_memory_keep_resident_set(pooling, 64 << 20)
    c_api.wasmtime_pooling_allocation_strategy_set(config.ptr(), pooling)
    c_api.wasmtime_pooling_allocation_config_delete(pooling)
    return wasmtime.Engine(config)


def precompiled(source: str, kept: str) -> wasmtime.Module:
    if not os.path.exists(kept):
        partial = Path(f"{kept}.{os.getpid()}")
        partial.write_bytes(wasmtime.Module.from_file(engine, source).serialize())
        partial.rename(kept)
    return wasmtime.Module.deserialize_file(engine, kept)


def root_with(library: str) -> str:
    """Makes a file system whose library is one archive of the compiled modules, where CPython looks for that.

    This binding hands every file operation to another thread, so listing the usual folders would slow each start.
    """
    with zipfile.ZipFile(library) as source:
        home = next(Path(name).parent for name in source.namelist() if name.endswith("/os.py"))
        ("root" / home / "lib-dynload").mkdir(parents=True)
        with zipfile.ZipFile("root" / home.with_name(home.name.replace(".", "") + ".zip"), "w") as target:
            for name in source.namelist():
                if name.endswith(".pyc"):
                    folder, module = Path(name).parent.parent.relative_to(home), Path(name).name.partition(".")[0]
                    target.writestr(f"{folder / module}.pyc", source.read(name))
    return "root"


@contextmanager
def run(code: str) -> Iterator[Ending]:
    stdout, stderr, fault = bytearray(), bytearray(), ""
    wasi = wasmtime.WasiConfig()
    wasi.argv = ["python", "-I", "-S", "-c", code]
    wasi.stdout_custom, wasi.stderr_custom = stdout.extend, stderr.extend
    for folder in roots:
        wasi.preopen_dir(folder, "/", fs_mutable=False)
    with wasmtime.Store(engine) as store:
        store.set_wasi(wasi)
        try:
            linked.instantiate(store).exports(store)["_start"](store)
        except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
            if not isinstance(error, wasmtime.ExitTrap) or error.code != 0:
                fault = stderr.decode(errors="replace") or str(error)
        yield Ending(stdout.decode(), fault)


module, compiled, *libraries = sys.argv[1:]
roots = [root_with(library) for library in libraries]
engine = new_engine()
linker = wasmtime.Linker(engine)
linker.define_wasi()
linked = linker.instantiate_pre(precompiled(module, compiled))
serve(f"wasmtime {version('wasmtime')}", run)
