"""The user's own instance, from a file or from the config. See docs/instance-files.md."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.core.snapshots import read_once
from rewardlab.knapsack.instance import MAX_ITEMS, Instance
from rewardlab.knapsack.readers.inline_layout import read_inline
from rewardlab.knapsack.readers.raw_instance import MaxCount
from rewardlab.knapsack.readers.table_layout import find_header, read_table
from rewardlab.knapsack.readers.text_layout import read_text

MAX_BYTES = 4_000_000


def read_instance(path: Path, capacity: float | None = None, max_count: MaxCount = None) -> Instance:
    """The instance in a CSV or `n capacity` file. `capacity` and `max_count` win over the file's."""
    lines = _read_lines(path)
    header = find_header(lines)
    raw = read_table(str(path), lines, header) if header else read_text(str(path), lines)
    return raw.finish(capacity, max_count)


def instance_from_items(
    items: Sequence[Mapping[str, Any] | Sequence[float]], capacity: float | None, max_count: MaxCount = None
) -> Instance:
    """The instance of `env.items`: mappings of value, weight, name and count, or [value, weight] pairs."""
    return read_inline(items).finish(capacity, max_count)


def _read_lines(path: Path) -> list[str]:
    try:
        data = read_once(path.expanduser(), MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file ({error.strerror}). Check env.file.") from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path}: the file is too large. The limits are {MAX_ITEMS:,} items and {MAX_BYTES // 10**6} MB."
        )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'."
        ) from None
    return io.StringIO(text, newline=None).readlines()
