"""An environment's arguments as JSON, and back.

What JSON would change is wrapped in a tag: {1: 7} is {"$dict": [[1, 7]]}, and likewise `$tuple`, `$set` and
`$array`. Of any other object only a name is kept, under `$object`.
"""

import re
from typing import Any

import numpy as np

from rewardlab.core.errors import InputError


def as_plain(value: Any) -> Any:
    """A stand-in for what JSON cannot hold."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", str(value))


def tagged(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if type(value) is list:
        return list(map(tagged, value))
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: tagged(item) for key, item in value.items()}
        return {"$dict": [[tagged(key), tagged(item)] for key, item in value.items()]}
    if type(value) is tuple:
        return {"$tuple": list(map(tagged, value))}
    if type(value) is set:
        return {"$set": sorted(map(tagged, value), key=repr)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"$array": value.tolist(), "dtype": value.dtype.name}
    return {"$object": str(as_plain(value))[:200]}


def untagged(value: Any, key: str) -> Any:
    """The inverse of `tagged`. `key` is where the value sits in the config."""
    if isinstance(value, list):
        return [untagged(item, key) for item in value]
    if not isinstance(value, dict):
        return value
    match value:
        case {"$dict": pairs}:
            return dict(untagged(pairs, key))
        case {"$tuple": items}:
            return tuple(untagged(items, key))
        case {"$set": items}:
            return set(untagged(items, key))
        case {"$array": items, "dtype": dtype}:
            return np.array(items, dtype)
        case {"$object": name}:
            raise InputError(
                f"{key} is saved only as the text {name}. Give it again: as an override, or from Python with "
                "load_policy(path).policy(job)."
            )
    return {name: untagged(item, f"{key}.{name}") for name, item in value.items()}
