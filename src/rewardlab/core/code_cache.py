"""Machine code on disk, in files named by all that went into it.

Numba's own cache can return the wrong code. It numbers a function's files without a lock, so two
processes may give one number to two environments, and it sees no edit outside the function's file.
"""

import hashlib
import pickle
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import EnumType
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from rewardlab.core.digests import nested_code
from rewardlab.core.guards import GuardedCompiler
from rewardlab.core.numpy_types import operation

_LIBRARIES = {"numba": numba.__version__, "numpy": np.__version__, "builtins": sys.version}
"""Their versions stand for their code."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def keep_on_disk(dispatcher: Any, compiler: Callable[..., Any]) -> None:
    """`compiler` made the dispatcher, so its module's source counts too."""
    dispatcher._cache = _Cache(dispatcher.py_func, compiler)  # Numba has no public way to set a cache


class _Cache(NullCache):
    """A file that cannot be read or written, or that is damaged, only costs a compilation."""

    def __init__(self, function: FunctionType, compiler: Callable[..., Any]) -> None:
        self.function, self.compiler = function, compiler

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._path(sig, target_context).read_bytes()
        except OSError:
            return None
        pickled = content[_CHECKSUM_BYTES:]
        if content != _with_checksum(pickled):  # damaged machine code would crash, or compute nonsense
            return None
        saved, parts = pickle.loads(pickled)
        # A class of a script or a notebook comes back as a copy, which is another type to Numba.
        return CompileResult._rebuild(target_context, *parts) if saved == sig else None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.lifted or cres.library.has_dynamic_globals:  # the code holds addresses of this process
            return
        path = self._path(sig, cres.target_context)
        temporary = path.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                temporary.write_bytes(_with_checksum(cloudpickle.dumps((sig, cres._reduce()))))
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)

    def _path(self, sig: Any, context: Any) -> Path:
        compilers = [
            _source_digest(part) for part in (self.compiler, GuardedCompiler.define_pipelines, operation)
        ]
        setting = (_LIBRARIES, context.codegen().magic_tuple(), compilers, sig)
        name = f"{self.function.__name__.strip('<>')}-{code_digest((repr(setting), self.function, sig))}"
        folder = numba.config.CACHE_DIR or platformdirs.user_cache_dir("rewardlab")
        return Path(folder, f"{name}.nbc")


def _with_checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest() + content


def _source_digest(function: Callable[..., Any]) -> str:
    """Of the file that defines it; empty where it has none, as in a notebook."""
    try:
        return hashlib.sha256(Path(function.__code__.co_filename).read_bytes()).hexdigest()
    except OSError:
        return ""


def code_digest(value: Any) -> str:
    """Changes with the code and the constants that compiled code can reach from a value."""
    return hashlib.sha256(repr(list(_facts(value, set()))).encode()).hexdigest()[:24]


def _facts(value: Any, seen: set[Any], names: tuple[str, ...] = ()) -> Iterator[str]:
    """Describe a value and its parts. Those of a module are the attributes among `names`."""
    if isinstance(value, FunctionType | type | ModuleType):
        yield f"{getattr(value, '__module__', '')}.{value.__name__}"
        package = str(getattr(value, "__module__", value.__name__)).partition(".")[0]
        if package in _LIBRARIES or (value, names) in seen:
            return
        seen.add((value, names))
    parts: Any = ()
    if isinstance(value, FunctionType):
        yield _source_digest(value)  # for its decorators, and an `overload` beside it
        names = tuple(name for code in nested_code(value) for name in code.co_names)
        closure = (cell.cell_contents for cell in value.__closure__ or ())
        parts = [value.__code__, value.__defaults__, *closure]
        parts += [value.__globals__[name] for name in names if name in value.__globals__]
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names))
        parts = value.co_consts
    elif isinstance(value, ModuleType):
        parts = [vars(value)[name] for name in names if name in vars(value)]
    elif isinstance(value, EnumType):
        parts = list(value)
    elif isinstance(value, type):
        parts = [(name, getattr(value, name, None)) for name in dir(value) if not name.startswith("_")]
    elif isinstance(value, numba.types.BaseTuple):
        parts = [getattr(value, "instance_class", None), *value.types]
    elif isinstance(value, tuple):
        yield str(len(value))
        parts = [type(value), *value]
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif hasattr(value, "__wrapped__"):  # by `njit`, `vectorize` and their like
        parts = [value.__wrapped__]
    else:
        yield re.sub(r" at 0x\w+", "", repr(value))
    for part in parts:
        yield from _facts(part, seen, names if isinstance(part, ModuleType) else ())
