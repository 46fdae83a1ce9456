"""How code is compiled, and how compiled code calls an environment's methods."""

import warnings
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.extending import is_jitted, overload_method, register_jitable

from rewardlab.core.code_cache import code_digest, keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code never allocates: without reference counts, a step costs a third as much.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True, "fastmath": {"contract"}}

if numba.config.DISABLE_JIT:  # our hashes wrap around on purpose, which NumPy warns of
    warnings.filterwarnings("ignore", "overflow encountered in scalar", RuntimeWarning, r"rewardlab\.")


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first call, and keep the machine code on disk."""
    dispatcher = numba.njit(nogil=True, **(_OPTIONS | options))(function)
    if is_jitted(dispatcher):  # not under NUMBA_DISABLE_JIT
        keep_on_disk(dispatcher, compiled)
    return cast(Function, dispatcher)


def compiled_loosely(function: Function) -> Function:
    """`compiled`, and free to reorder sums so that they vectorise."""
    return compiled(function, fastmath={"reassoc", "contract"})


def compiled_strictly(function: Function) -> Function:
    """`compiled`, and with no product fused into a sum, so that it rounds as NumPy does."""
    return compiled(function, fastmath=False)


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
    if not isinstance(dynamics, tuple):
        return getattr(loop, "py_func", loop)  # under NUMBA_DISABLE_JIT it is Python already
    _name_uniquely(type(dynamics))
    return loop


def long_loop_for(loop: Any, dynamics: object) -> Callable[..., Any]:
    """`loop_for`, for one call of a loop that always passes the same types to the compiled functions in it.

    From Python, finding a named tuple's type takes ten times as long as the call. So it is found once.
    """
    chosen = loop_for(loop, dynamics)
    if is_jitted(chosen):
        return chosen
    called = {name: chosen.__globals__.get(name) for name in chosen.__code__.co_names}
    typed = {name: _typed_once(function) for name, function in called.items() if is_jitted(function)}
    return FunctionType(chosen.__code__, chosen.__globals__ | typed)


def _typed_once(dispatcher: Any) -> Callable[..., Any]:
    code = None

    def call(*arguments: Any) -> Any:
        nonlocal code
        code = code or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return code(*arguments)

    return call


@cache
def _name_uniquely(kind: type) -> None:
    """Numba tells named tuples apart by name alone, and would run one `Dynamics` in place of another."""
    if not kind.__module__.startswith("rewardlab."):
        kind.__name__ += f"_{code_digest(kind)}"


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


@overload_method(types.BaseNamedTuple, "record", jit_options=_OPTIONS, strict=False)
def _record(self: Any, state: Any, record: Any) -> Any:
    return _method(self, "record") or (lambda self, state, record: None)
