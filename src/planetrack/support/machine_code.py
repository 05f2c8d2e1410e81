"""Saving a function that Numba has compiled, and loading it again without importing Numba.

Numba's own cache imports its whole compiler, which takes longer than tracking a short shot. This one needs only LLVM's
linker and Numba's three C modules. It relies on Numba's internals, so it is used only where the tests have run it.
"""

import ctypes
import os
import pickle
import sys
from collections.abc import Callable, Collection
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from planetrack.support.cache import cache_folder
from planetrack.support.stamps import Stamp, digest_of, stamp_of

# Raise this once tests/support/test_compiled.py and the tracker's tests pass with a newer Numba.
NEWEST_NUMBA = (0, 68)

# Compiled code unpickles the class of each array that it returns, and Numba's routine for that would import Numba.
# This one runs no Python, in which Ctrl-C could raise.
_loads = cache(pickle.loads)
_UNPICKLE = f"""
declare i8* @PyBytes_FromStringAndSize(i8*, i64)
declare i8* @PyObject_CallOneArg(i8*, i8*)
declare void @Py_DecRef(i8*)
define i8* @numba_unpickle(i8* %data, i32 %size) {{
  %length = sext i32 %size to i64
  %bytes = call i8* @PyBytes_FromStringAndSize(i8* %data, i64 %length)
  %object = call i8* @PyObject_CallOneArg(i8* inttoptr (i64 {id(_loads)} to i8*), i8* %bytes)
  call void @Py_DecRef(i8* %bytes)
  ret i8* %object
}}"""


def is_supported() -> bool:
    import numba

    return sys.platform == "linux" and numba.version_info.short <= NEWEST_NUMBA


def cache_file(function: Callable[..., Any], types: str, sources: Collection[str]) -> Path:
    """Where Numba's own would lie: beside the bytecode, if possible. Its last suffix changes with the source."""
    folder = os.environ.get("NUMBA_CACHE_DIR") or _folder_for(function.__code__.co_filename)
    version, source = digest_of(types, _machine()), digest_of(*map(_stamp, sorted(sources)))
    return Path(folder, f"{function.__module__}.{function.__name__}.{version[:12]}.{source[:12]}")


@cache
def _folder_for(source: str) -> Path:
    folder = Path(source).with_name("__pycache__")
    return folder if os.access(folder.parent, os.W_OK) else cache_folder() / "compiled"


@cache
def _stamp(source: str) -> Stamp:
    return stamp_of(Path(source))


def save(dispatcher: Any, arguments: tuple[Any, ...], file: Path) -> None:
    """Compile a `numba.njit` function for arguments of these types."""
    dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))
    (result,) = dispatcher.overloads.values()
    _, _, (code, _) = result.library.serialize_using_object_code()
    names = result.fndesc.llvm_cpython_wrapper_name, result.fndesc.env_name
    file.parent.mkdir(parents=True, exist_ok=True)
    for stale in set(file.parent.glob(f"{file.stem}.*")) - {file}:
        stale.unlink(missing_ok=True)
    with NamedTemporaryFile(dir=file.parent, delete=False) as temporary:
        pickle.dump((code, names, list(result.environment.consts)), temporary)
    Path(temporary.name).chmod(0o644)
    Path(temporary.name).replace(file)


def load(file: Path) -> Callable[..., Any]:
    code, (entry_name, environment_name), constants = pickle.loads(file.read_bytes())
    engine, dynfunc = _runtime()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    environment = dynfunc.Environment({})
    environment.consts.extend(constants)
    ctypes.c_void_p.from_address(engine.get_global_value_address(environment_name)).value = id(environment)
    entry = engine.get_function_address(entry_name)
    return dynfunc.make_function(sys.modules[__name__], file.stem.rsplit(".", 2)[1], "", entry, environment, ())


@cache
def _numba_folder() -> Path:
    spec = find_spec("numba")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


@cache
def _machine() -> str:
    """All besides the source that the code depends on."""
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return digest_of(processor, sys.version, np.__version__, stamp_of(_numba_folder() / "__init__.py"))


@cache
def _runtime() -> tuple[Any, Any]:
    """A linker that knows the addresses of what compiled code calls, and the module that makes functions of it."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    helpers, dynfunc, memory = map(_c_module, ("_helperlib", "_dynfunc", "core.runtime._nrt_python"))
    if "numba" not in sys.modules:
        memory.memsys_use_cpython_allocator()
    for prefix, module in (("numba_", helpers), ("numba_", dynfunc), ("NRT_", memory)):
        for name, address in module.c_helpers.items():
            llvm.add_symbol(name if module is memory and name.startswith("_") else prefix + name, address)
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_UNPICKLE), machine)
    engine.finalize_object()
    return engine, dynfunc


def _c_module(name: str) -> Any:
    spec = PathFinder.find_spec(f"numba.{name}", [str(_numba_folder().joinpath(*name.split(".")[:-1]))])
    assert spec is not None
    return sys.modules.get(spec.name) or module_from_spec(spec)
