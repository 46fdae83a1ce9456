"""The user's cache of tables, and of what was found instead of one."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs

from rewardlab.core.inputs import fingerprint_of
from rewardlab.store.files import read_arrays, write_arrays

CACHE_BYTES, _LEAST_BYTES = 10**9, 10**6
"""Each entry counts as at least the second, which keeps their number down."""


class Entry(NamedTuple):
    arrays: dict[str, np.ndarray]
    facts: dict[str, Any]
    inputs: list[str]
    """The files and variables that were read. The entry lapses when one changes."""


def load(name: str) -> Entry | None:
    """None if it is missing, damaged or out of date."""
    path = _path_of(name)
    try:
        arrays, header = read_arrays(path)
        is_whole = header.pop("checksum") == checksum(arrays, header)
    except (OSError, LookupError, TypeError, ValueError):  # damage takes many forms
        return None
    if not is_whole or header["fingerprint"] != fingerprint_of(header["inputs"]):
        return None
    with suppress(OSError):
        path.touch()
    return Entry(arrays, header["facts"], header["inputs"])


def save(name: str, arrays: dict[str, np.ndarray], facts: dict[str, Any], inputs: Iterable[str]) -> None:
    """The entries that were used longest ago make room. A failure only costs another enumeration."""
    path, inputs, total = _path_of(name), sorted(inputs), 0
    header = {"facts": facts, "inputs": inputs, "fingerprint": fingerprint_of(inputs)}
    with suppress(OSError):
        write_arrays(path, arrays, header | {"checksum": checksum(arrays, header)})
        for file in sorted(path.parent.iterdir(), key=lambda file: -file.stat().st_mtime):
            total += max(file.stat().st_size, _LEAST_BYTES)
            if total > CACHE_BYTES and file != path:
                file.unlink()


def folder() -> Path:
    return platformdirs.user_cache_path("rewardlab") / "tables"


def _path_of(name: str) -> Path:
    return folder() / f"{name}.safetensors"


def checksum(arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> str:
    layout = [(name, arrays[name].dtype.str, arrays[name].shape) for name in sorted(arrays)]
    hashed = hashlib.sha256(json.dumps([header, layout]).encode())
    for name in sorted(arrays):
        hashed.update(arrays[name].tobytes())
    return hashed.hexdigest()
