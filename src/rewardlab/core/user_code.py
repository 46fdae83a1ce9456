"""Compiling the user's plain Python functions, with the helpers that they call, and saying why it fails."""

import dis
import linecache
import random
import re
import sys
import uuid
from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted, typeof_impl

from rewardlab.core.code_cache import code_digest
from rewardlab.core.digests import nested_code
from rewardlab.core.guards import GuardedCompiler
from rewardlab.core.numpy_types import as_sequence

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "numba"} - {"builtins"}
"""Numba has its own versions of their functions. Code from `exec` claims to be of `builtins`."""
_OPTIONS = {"_nrt": True, "boundscheck": True, "fastmath": False, "error_model": "numpy", "forceinline": True}
Reads = dict[str, "Reads"]
"""Names, each with the attributes that are read of it."""


class NotCompilable(Exception):
    """The message is the cause, as a clause."""


def like_python(function: Callable[..., Any]) -> Any:
    """Compiled so that it may allocate, checks its indices and its arithmetic, and rounds as Python does."""
    function.__qualname__ += f"_{uuid.uuid4().hex}"  # or cached code may link to another of its name
    return numba.njit(no_cfunc_wrapper=True, pipeline_class=GuardedCompiler, **_OPTIONS)(function)


def compilable(function: Callable[..., Any]) -> Any:
    """A copy for compiled code to call, with the helpers and the constants that it reads as they are now.

    Numba fixes those when it first compiles a function, and would miss a later change in a notebook.
    """
    function = _in_python(function)
    if not isinstance(function, FunctionType):
        raise NotCompilable(f"it is a {type(function).__name__}, and not a plain function")
    try:
        return _copy_function(function, {})
    except (ValueError, RecursionError) as error:  # an unset variable, or the depths of a library
        raise NotCompilable(f"reading its code raises {type(error).__name__}: {error}") from None


def _copy(value: Any, reads: Reads, copies: dict[FunctionType, Any]) -> Any:
    generator = getattr(value, "__self__", None)
    if value is random or value is np.random or isinstance(generator, random.Random | np.random.RandomState):
        raise NotCompilable("it draws from a global random generator, which no seed reaches in compiled code")
    if isinstance(value, ModuleType):
        parts = {name: _copy(getattr(value, name, None), inner, copies) for name, inner in reads.items()}
        if _package(value.__name__) in _LIBRARIES:
            return value
        module = ModuleType(value.__name__)
        vars(module).update(parts)
        return module
    if isinstance(value, np.ndarray):
        return value.copy()
    function = _in_python(value)
    if not isinstance(function, FunctionType) or _package(function.__module__) in {*_LIBRARIES, "rewardlab"}:
        return value
    return copies[function] if function in copies else _copy_function(function, copies)


def _in_python(value: Any) -> Any:
    return value.py_func if is_jitted(value) else value


def _package(module: str | None) -> str:
    return str(module).partition(".")[0]


def _copy_function(function: FunctionType, copies: dict[FunctionType, Any]) -> Any:
    code, reads = function.__code__, _reads(function)
    cells = {name: CellType(None) for name in code.co_freevars}
    twin = FunctionType(code, {"__name__": __name__}, None, function.__defaults__, tuple(cells.values()))
    copies[function] = like_python(twin)  # before its helpers, which may call it
    for name, cell in zip(cells, function.__closure__ or (), strict=True):
        cells[name].cell_contents = _copy(cell.cell_contents, reads.pop(name, {}), copies)
    for name in reads.keys() & function.__globals__.keys():
        twin.__globals__[name] = _copy(function.__globals__[name], reads[name], copies)
    return copies[function]


def _reads(function: FunctionType) -> Reads:
    """Its global and enclosed variables."""
    reads: Reads = {}
    latest: Reads = {}
    for instruction in (each for code in nested_code(function) for each in dis.get_instructions(code)):
        operation, name = instruction.opname, instruction.argval
        is_enclosed = operation.endswith("_DEREF") and name in function.__code__.co_freevars
        if operation == "STORE_GLOBAL" or (is_enclosed and operation == "STORE_DEREF"):
            raise NotCompilable(f"it changes the outer variable {name}")
        if operation == "LOAD_GLOBAL" or is_enclosed:
            latest = reads.setdefault(name, {})
        elif operation in ("LOAD_ATTR", "LOAD_METHOD"):
            latest = latest.setdefault(name, {})
        elif operation != "EXTENDED_ARG":
            latest = {}
    return reads


def named_tuple(
    name: str, fields: Sequence[str], sequences: Sequence[str] = (), **methods: Callable[..., Any]
) -> Any:
    """One class for each set of fields and code. It lives in this module, where the disk cache finds it.

    `sequences` are the fields whose arrays stand for lists or tuples.
    """
    unique = f"{name}_{code_digest((*fields, tuple(sequences), *methods.items()))}"
    if unique not in globals():
        kind = globals()[unique] = namedtuple(unique, fields, module=__name__)
        for method, function in methods.items():
            setattr(kind, method, function)
        if sequences:
            typeof_impl.register(kind, partial(_type_with_sequences, sequences))
    return globals()[unique]


def _type_with_sequences(sequences: Sequence[str], value: Any, context: Any) -> Any:
    kinds = [
        as_sequence(numba.typeof(part)) if field in sequences else numba.typeof(part)
        for field, part in value._asdict().items()
    ]
    return numba.types.BaseTuple.from_types(kinds, type(value))


def result_type(function: Any, *arguments: Any) -> Any:
    """Numba's type for what a `compilable` function returns. Raises `NotCompilable`."""
    try:
        return function.get_call_template(tuple(map(numba.typeof, arguments)), {})[0].cases[-1].return_type
    except Exception as error:  # not all of Numba's refusals are its own errors
        raise NotCompilable(_cause(error)) from None


def _cause(error: Exception) -> str:
    """The reason and the user's line, out of Numba's pages."""
    text = re.sub(r"\x1b\[\d*m|Failed in nopython mode pipeline.*", "", str(error))
    text = re.sub(r" found for signature:\s+>>> ", ": ", text)
    reason = re.sub(r" of type \w+_[0-9a-f]{24}\(.*", "", text.strip().partition("\n")[0]).rstrip(".:")
    for file, number in re.findall(r'File "(.+?)", line (\d+)', text):
        if not Path(file).resolve().is_relative_to(Path(numba.__file__).resolve().parent):
            line = linecache.getline(file, int(number)).strip()
            return f"{reason:.200}, at {Path(file).name}:{number}" + (f", `{line}`" if line else "")
    return f"{reason:.200}"
