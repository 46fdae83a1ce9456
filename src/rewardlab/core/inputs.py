"""The files and environment variables that code reads as it runs, since a kept table depends on them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest import mock

from rewardlab.core.digests import digest, file_digest

_FILE, _VARIABLE = "file ", "variable "
_open_lists: list[set[str]] = []


@contextmanager
def inputs_noted() -> Iterator[set[str]]:
    """Yields their names, for `fingerprint_of`."""
    names, read = set[str](), type(os.environ).__getitem__

    def noting(environ: Any, name: str) -> Any:
        names.add(f"{_VARIABLE}{name}")
        return read(environ, name)

    _listen()
    _open_lists.append(names)
    try:
        with mock.patch.object(type(os.environ), "__getitem__", noting):
            yield names
    finally:
        _open_lists.remove(names)


def fingerprint_of(names: list[str]) -> str:
    return digest(
        [
            file_digest(name.removeprefix(_FILE))
            if name.startswith(_FILE)
            else os.environ.get(name.removeprefix(_VARIABLE))
            for name in names
        ]
    )


@cache
def _listen() -> None:
    """Python cannot take such a hook away again."""
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _open_lists and event == "open" and isinstance(arguments[0], str | os.PathLike):
        path, is_written = os.fspath(arguments[0]), arguments[2] & os.O_WRONLY
        if not (is_written or path.endswith((".py", ".pyc")) or path.startswith("/proc/")):
            _open_lists[-1].add(f"{_FILE}{path}")
