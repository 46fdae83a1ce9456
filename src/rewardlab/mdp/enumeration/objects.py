"""Which objects and which code enumeration understands, and what an object leads to."""

import csv
import gc
import io
import logging
import re
import sys
import sysconfig
import threading
from collections import deque
from collections.abc import Callable
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache, cached_property, partial
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    GenericAlias,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

INTEGERS = frozenset({int, bool, np.bool_, *(np.dtype(code).type for code in "bhilqBHILQ")})
REALS = frozenset({float, np.float16, np.float32, np.float64})
NUMBERS = INTEGERS | REALS
ATOMS = NUMBERS | {str, bytes, type(None), np.str_}
VALUES = (
    complex,
    range,
    Fraction,
    Decimal,
    date,
    time,
    timedelta,
    PurePath,
    np.dtype,
    np.datetime64,
    re.Pattern,
)
"""They cannot change either, and their `repr` tells them apart."""
CONTAINERS = (list, dict, set, deque)
_LINKS = (tuple, frozenset, slice, CellType, MethodType, BuiltinFunctionType, MethodWrapperType, partial)
_DESCRIPTORS = (property, cached_property, staticmethod, classmethod)
_VIEWS: tuple[type, ...] = (MappingProxyType, type({}.keys()), type({}.values()), type({}.items()))
_TRANSPARENT = (*CONTAINERS, *_LINKS, *_DESCRIPTORS, *_VIEWS, Enum)
"""They are nothing but their references to other objects."""
HANDLES = (io.IOBase, type(csv.writer(io.StringIO())), type(threading.Lock()), type(threading.RLock()))
"""Apart from a file that can be read, they tell a step nothing."""
_INERT = (
    *(CodeType, GenericAlias, GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType),
    *(WrapperDescriptorType, np.ufunc, type(np.sum), logging.Logger, EnvSpec, *HANDLES),
)
_WITH_HIDDEN_STATE = {"numpy", "scipy", "pandas", "torch", "numba", "llvmlite", "matplotlib", "pygame", "PIL"}
_OWN_CODE = ("gymnasium.envs.", "gymnasium.wrappers")
"""These are read like the user's."""


@cache
def is_library(module: str | None) -> bool:
    """Whether its code is trusted to keep no state of its own, and to use values by their methods alone."""
    package = str(module).partition(".")[0]
    if package in sys.stdlib_module_names:  # a file of the user's may have such a name
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith(sysconfig.get_path("stdlib"))
    return package in {*_WITH_HIDDEN_STATE, "rewardlab", "gymnasium"} and not str(module).startswith(
        _OWN_CODE
    )


def _is_record(kind: type) -> bool:
    """Whether its instances are just their attributes."""
    if kind is SimpleNamespace:
        return True
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    if issubclass(kind, (Enum, *VALUES)) or packages & {*_WITH_HIDDEN_STATE, "rewardlab", "logging"}:
        return False
    try:
        object.__new__(kind)  # Python allows it unless a base keeps data in C
    except TypeError:
        return False
    return True


is_record: Callable[[type], bool] = cache(_is_record)


def attributes_of(record: Any) -> dict[str, Any]:
    """Those in `__slots__` too."""
    state: Any = object.__getstate__(record)
    return {**(state[0] or {}), **state[1]} if type(state) is tuple else state or {}


def is_inert(value: Any) -> bool:
    """Whether nothing that code can do with it comes back to that code later."""
    kind = type(value)
    if issubclass(kind, type | ModuleType):
        return is_library(value.__name__ if issubclass(kind, ModuleType) else value.__module__)
    if kind is FunctionType:
        is_of_library = is_library(value.__module__) or str(value.__module__).startswith("gymnasium.")
        is_theirs = is_of_library and is_library(value.__globals__.get("__name__"))
        return is_theirs and ("<" not in value.__qualname__ or value.__module__.startswith("rewardlab."))
    if issubclass(kind, io.IOBase):
        return bool(value.closed or not value.readable())
    if issubclass(kind, (*VALUES, *_INERT)) or kind in ATOMS:
        return True
    is_ours = str(kind.__module__).partition(".")[0] in ("rewardlab", "typing")
    return (is_scipys(value) and not _is_frozen(value)) or (is_ours and not issubclass(kind, CONTAINERS))


def is_scipys(value: Any) -> bool:
    """Whether it is a distribution, which keeps a generator of its own."""
    return str(type(value).__module__).startswith("scipy.stats") and hasattr(type(value), "random_state")


def _is_frozen(value: Any) -> bool:
    """Whether it is a distribution with its parameters."""
    return is_scipys(value) and "kwds" in vars(value)


def parts_of(value: Any) -> list[Any] | None:
    """The objects that it refers to. None if there is more to it than those and, in an array, its numbers."""
    kind = type(value)
    if kind is np.ndarray:
        is_plain = value.dtype == object or not value.dtype.hasobject
        if not is_plain or type(value.base) not in (np.ndarray, bytes, type(None)):
            return None
        return [*(value.flat if value.dtype == object else ()), value.base]
    if _is_frozen(value):
        return [value.args, value.kwds]
    if kind is FunctionType:
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, value.__dict__]
    if issubclass(kind, type | ModuleType):
        return []  # their names are watched apart
    if issubclass(kind, _TRANSPARENT) or is_record(kind):
        own = [object.__getattribute__(value, "__dict__")] if kind.__dictoffset__ else []
        return [*own, *gc.get_referents(value)]
    return None


def is_bookkeeping(name: Any, value: Any) -> bool:
    """Whether an entry of a class or a module is Python's own."""
    is_special = isinstance(name, str) and name.startswith("_") and name.endswith("_") and len(name) > 2
    is_users = type(value) is FunctionType or (
        is_record(type(value)) and not is_library(type(value).__module__)
    )
    return (is_special and not is_users) or name == "_abc_impl"


def joined(holder: str, attribute: str) -> str:
    return f"{holder}.{attribute}" if holder else attribute
