"""How code is compiled, and how compiled code calls an environment's methods."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import types
from numba.extending import overload_method, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates: without reference counts, a step costs a third as much.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True, "fastmath": {"contract"}}


def _cache_folder() -> str:
    """A folder for this exact source.

    Numba only notices edits to the file of the outermost function, so an edited environment would
    keep its old dynamics inside the cached training loops.
    """
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if b"envs.compiling" in source))
    return str(
        Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("rewardlab"), digest.hexdigest()[:16])
    )


_CACHE_FOLDER = _cache_folder()


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first call, and keep the machine code on disk."""
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **(_OPTIONS | options))(function))
    finally:
        numba.config.CACHE_DIR = theirs


def compiled_loosely(function: Function) -> Function:
    """`compiled`, and free to reorder sums so that they vectorise."""
    return compiled(function, fastmath={"reassoc", "contract"})


def inlined(function: Function) -> Function:
    """Leave a function plain Python, and let compiled code call it too."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


@inlined
def clamp(x: float, low: float, high: float) -> float:
    """Two instructions, where `min` and `max` take a dozen."""
    x = low if x < low else x
    return high if x > high else x


def loop_for(loop: Any, dynamics: object) -> Callable[..., Any]:
    """A `compiled` loop as machine code for compiled dynamics, and as Python for the others."""
    return loop if isinstance(dynamics, tuple) else loop.py_func


def _method(self: Any, name: str) -> Any:
    return getattr(self.instance_class, name, None)


# Compiled dynamics are named tuples. Their methods are found by the tuple's type, at compile time:
# a function passed as an argument would defeat the disk cache.
@overload_method(types.BaseNamedTuple, "reset", jit_options=_OPTIONS, strict=False)
def _reset(self: Any, state: Any, key: Any, observation: Any) -> Any:
    return _method(self, "reset")


@overload_method(types.BaseNamedTuple, "step", jit_options=_OPTIONS, strict=False)
def _step(self: Any, state: Any, action: Any, observation: Any) -> Any:
    return _method(self, "step")


@overload_method(types.BaseNamedTuple, "mask", jit_options=_OPTIONS, strict=False)
def _mask(self: Any, state: Any, allowed: Any) -> Any:
    return _method(self, "mask") or (lambda self, state, allowed: None)
