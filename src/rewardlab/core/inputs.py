"""Hearing of the files and environment variables that code uses as it runs, since results depend on them."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from rewardlab.core.digests import digest, file_digest

FILE, VARIABLE = "file ", "variable "
Listener = Callable[[str, str, bool], None]
"""Is given `FILE` or `VARIABLE`, its path or name, and whether it is being written."""
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_listeners: list[Listener] = []
_thread = threading.local()


@contextmanager
def inputs_noted() -> Iterator[set[str]]:
    """Yields the names of all that is read, for `fingerprint_of`."""
    names = set[str]()

    def note(kind: str, name: str, is_written: bool) -> None:
        if not (is_written or name.startswith("/proc/")):
            names.add(kind + name)

    with listening(note):
        yield names


def fingerprint_of(names: list[str]) -> str:
    return digest(list(map(_content, names)))


def _content(name: str) -> str | None:
    if name.startswith(FILE):
        return file_digest(name.removeprefix(FILE))
    return os.environ.get(name.removeprefix(VARIABLE))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _add_hook()
    with nullcontext() if _listeners else _variables_heard():
        _listeners.append(listener)
        try:
            yield
        finally:
            _listeners.remove(listener)


@contextmanager
def _variables_heard() -> Iterator[None]:
    """A line that goes through all the variables, as to pass them on, depends on none in particular."""
    environ: Any = type(os.environ)
    read, listed, copying = environ.__getitem__, environ.__iter__, set()

    def reading(self: Any, name: str) -> Any:
        if _calling_line() not in copying:
            _tell(VARIABLE, os.fsdecode(name), False)
        return read(self, name)

    def listing(self: Any) -> Any:
        copying.add(_calling_line())
        return listed(self)

    environ.__getitem__, environ.__iter__ = reading, listing
    try:
        yield
    finally:
        environ.__getitem__, environ.__iter__ = read, listed


def _calling_line() -> tuple[str, int]:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


@cache
def _add_hook() -> None:
    """Python cannot take such a hook away again."""
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.rename", "os.putenv", "sqlite3.connect") or not _listeners:
        return
    subject = arguments[1] if event == "os.rename" else arguments[0]
    if isinstance(subject, int):  # a file that is open already
        return
    name = os.fsdecode(subject)
    if event == "os.putenv":
        _tell(VARIABLE, name, True)
    elif event == "sqlite3.connect":
        _tell(FILE, name, False)
    elif not name.endswith((".py", ".pyc")):
        if event == "open" and arguments[2] & os.O_RDWR and arguments[2] & _WRITING:
            _tell(FILE, name, False)
        _tell(FILE, name, event == "os.rename" or bool(arguments[2] & _WRITING))


def _tell(kind: str, name: str, is_written: bool) -> None:
    """What a listener reads in its turn is not heard."""
    if getattr(_thread, "is_telling", False):
        return
    _thread.is_telling = True
    try:
        for listener in list(_listeners):
            listener(kind, name, is_written)
    finally:
        _thread.is_telling = False
