"""A group's checkpoint: one file that is rewritten, and a folder of blocks that are each written once."""

import shutil
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rewardlab.agents.base import Arrays, block_of
from rewardlab.core.errors import InputError
from rewardlab.store.files import read_arrays, write_arrays


def write_checkpoint(path: Path, arrays: Arrays, header: Mapping[str, Any]) -> None:
    """The header lists all the `blocks` in use. The arrays lack those that the last checkpoint had.

    New blocks come first and old ones go last, so that a kill at any moment leaves a whole checkpoint.
    """
    parts: dict[str | None, Arrays] = defaultdict(dict)
    for name, array in arrays.items():
        parts[block_of(name)][name] = array
    for block, own in parts.items():
        if block is not None:
            write_arrays(_block_file(path, block), own, {})
    write_arrays(path, parts[None], header)
    in_use = {_block_file(path, block) for block in header["blocks"]}
    for file in {*_block_folder(path).glob("*")} - in_use:
        file.unlink()


def read_checkpoint(path: Path) -> tuple[Arrays, dict[str, Any]]:
    arrays, header = read_arrays(path)
    for block in header.get("blocks", ()):
        if not (file := _block_file(path, block)).exists():
            raise InputError(f"{path} needs {file}, which is missing.")
        arrays |= read_arrays(file)[0]
    return arrays, header


def delete_checkpoint(path: Path) -> None:
    path.unlink(missing_ok=True)
    shutil.rmtree(_block_folder(path), ignore_errors=True)


def _block_folder(path: Path) -> Path:
    return path.with_suffix(".blocks")


def _block_file(path: Path, block: str) -> Path:
    return _block_folder(path) / f"{block}.safetensors"
