"""Reading the folders that earlier releases wrote."""

import csv
import shlex


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def holds(new, old):
    """A later release may add columns."""
    return len(new) == len(old) and all(
        row.items() >= before.items() for row, before in zip(new, old, strict=True)
    )


def command_of(folder):
    """Without the program's name."""
    return shlex.join(shlex.split((folder / "command.txt").read_text())[1:])


def has_files_of(folder, stored):
    """Whether the policies and records that were stored are still there, as they were."""
    return all(
        (folder / path.relative_to(stored)).read_bytes() == path.read_bytes()
        for path in stored.glob("jobs/*/*.*")
    )
