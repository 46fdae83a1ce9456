"""The user's functions and classes, as a config names them."""

import importlib
import inspect
from collections.abc import Callable, Mapping
from functools import partial, reduce
from pathlib import PurePath
from typing import Any

from rewardlab.core.errors import InputError

Code = str | Callable[..., Any]
"""`module:name`, or from Python the thing itself."""


def loaded(code: Code, what: str) -> Callable[..., Any]:
    """`what` says whose it is, for messages."""
    if callable(code):
        return code
    module, colon, name = code.partition(":")
    if not (module and colon and name):
        raise InputError(f"{what} is {code}, and must be written module:name.")
    try:
        found = reduce(getattr, name.split("."), importlib.import_module(module))
    except Exception as error:  # the user's module may raise anything
        if meant := as_module(code):
            raise InputError(f"{what}, {code}, names a file and not a module. Write {meant}.") from None
        raise InputError(f"{what}, {code}, cannot be loaded: {type(error).__name__}: {error}") from None
    if not callable(found):
        raise InputError(f"{what}, {code}, is not a function or a class.")
    return found


def as_module(code: str) -> str | None:
    """`envs.shop:Shop` for `envs/shop.py:Shop`. None unless it names a file under the current folder."""
    file, _, name = code.rpartition(":")
    parts = [own for part in PurePath(file.removesuffix(".py")).parts for own in part.split(".")]
    meant = f"{'.'.join(parts)}:{name}"
    return meant if meant != code and parts and all(map(str.isidentifier, parts)) else None


def of_one_argument(code: Code, what: str, argument: str) -> Callable[[Any], Any]:
    function = loaded(code, what)
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        raise InputError(
            f"{what} must take one argument, the {argument}, and takes {inspect.signature(function)}."
        ) from None
    except ValueError:  # written in C, it has no signature to check
        pass
    return function


def name_of(code: Code) -> str:
    if isinstance(code, str):
        return code.replace(":", ".").rpartition(".")[2]
    return getattr(getattr(code, "func", code), "__name__", type(code).__name__).strip("<>")


def id_of(env: Any) -> str:
    """For a message: the `env.id` of an environment that was given as an object, a class or an id."""
    if isinstance(env, str):
        return env
    if spec := getattr(env, "spec", None):
        return str(spec.id)
    bare = env if callable(env) else getattr(env, "unwrapped", None)
    kind: Any = bare if hasattr(bare, "__qualname__") else type(bare)
    return "module:Class" if bare is None else f"{kind.__module__}:{kind.__qualname__}"


def wrapper_of(entry: Any) -> Callable[[Any], Any]:
    """An entry of `env.wrappers` is code, or a mapping from code to its arguments."""
    if isinstance(entry, Mapping) and len(entry) == 1:
        ((code, arguments),) = entry.items()
        if isinstance(arguments, Mapping | None):
            return partial(loaded(code, "A wrapper"), **(arguments or {}))
    if not (isinstance(entry, str) or callable(entry)):
        raise InputError(
            f'env.wrappers holds {entry}. Write module:Class, or in YAML `- "module:Class": {{name: value}}`.'
        )
    return partial(loaded(entry, "A wrapper"))
