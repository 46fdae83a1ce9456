"""Our file formats. Each write is atomic, each file carries a format version, and none holds code."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import yaml

from rewardlab.core.errors import InputError
from rewardlab.store.migrations import FORMAT, migrated


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader finds the old file or the whole new one, even after a kill or on a full disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.part")
    try:
        with temporary.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        temporary.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": FORMAT, **content}, ensure_ascii=False))


def yaml_of(content: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(content), sort_keys=False, allow_unicode=True)


def write_yaml(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, yaml_of(content))


def read_json(path: Path) -> dict[str, Any]:
    return _opened(path, path.read_bytes(), {})


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> None:
    metadata = {"rewardlab": json.dumps({"format": FORMAT, **header})}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, metadata))


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and the header."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
            return arrays, _opened(path, (file.metadata() or {}).get("rewardlab", ""), arrays)
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is cut off, or is not a rewardlab checkpoint ({error}).") from None


def _opened(path: Path, text: str | bytes, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    try:
        content = dict(json.loads(text))
        version = content.pop("format")
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{path} is damaged, or was not written by rewardlab.") from None
    if version not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {version}, and this rewardlab reads up to {FORMAT}. Upgrade rewardlab."
        )
    return migrated(content, version, arrays)


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], first: Iterable[str] = ()) -> None:
    """The columns are `first`, then the rows' other keys as they appear."""
    rows = list(rows)
    columns = list(dict.fromkeys([*first, *(key for row in rows for key in row)]))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    write_atomically(path, text.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.12g}"
    # A spreadsheet would run such text as a formula.
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"-[\d.]+", value) else value
