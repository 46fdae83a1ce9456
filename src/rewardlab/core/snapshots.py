"""Reading each input file once a command, so that an edit while it runs cannot split its results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_snapshots: list[dict[Path, bytes]] = []


@contextmanager
def files_frozen() -> Iterator[None]:
    _snapshots.append({})
    try:
        yield
    finally:
        _snapshots.pop()


def read_once(path: Path, most: int) -> bytes:
    """The file's first `most` bytes: within `files_frozen`, as they were when they were first read."""
    read = _snapshots[0] if _snapshots else {}
    if path not in read:
        with path.open("rb") as file:
            read[path] = file.read(most)
    return read[path]
