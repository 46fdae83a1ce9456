"""The command as the user typed it."""

import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from rewardlab.cli.config_files import refuse_shadowed_files
from rewardlab.cli.overrides import for_hydra, key_of
from rewardlab.core.secrets import hide_in_override
from rewardlab.store.folder import new_folder

_FOLDER_FLAGS = ("--config-dir", "-cd")


@dataclass(frozen=True)
class Invocation:
    program: str
    arguments: tuple[str, ...]
    default_out: Path

    @staticmethod
    @cache
    def current() -> "Invocation":
        program = "rewardlab" if Path(sys.argv[0]).stem == "rewardlab" else "python -m src.main"
        return Invocation(program, tuple(sys.argv[1:]), new_folder())

    def overrides(self) -> dict[str, str]:
        """By key, in Hydra's form."""
        converted = (for_hydra(argument) for argument in self.arguments if _is_override(argument))
        return {key_of(override): override for override in converted}

    def for_hydra(self) -> list[str]:
        self._refuse_shadowed_files()
        arguments = [
            for_hydra(argument) if _is_override(argument) else argument for argument in self.arguments
        ]
        # An audit of an interval is one result, and no sweep to its user.
        is_ranges = "task=audit" in self.arguments and any("=interval(" in each for each in self.arguments)
        return ["-m", *arguments] if is_ranges else arguments

    def command(self, without: Iterable[str] = (), adding: Iterable[str] = ()) -> str:
        """For a shell. `without` holds keys and flags; a key stands for those below it too."""
        dropped = tuple(f"{key}." for key in without)
        kept = [argument for argument in self.arguments if not f"{key_of(argument)}.".startswith(dropped)]
        words = (shlex.quote(hide_in_override(argument)) for argument in [*kept, *adding])
        return " ".join([self.program, *words])

    def _refuse_shadowed_files(self) -> None:
        words = [word for argument in self.arguments for word in argument.split("=", 1)]
        for folder in (Path(word) for flag, word in pairwise(words) if flag in _FOLDER_FLAGS):
            refuse_shadowed_files(folder)


def _is_override(argument: str) -> bool:
    return not argument.startswith("-") and "=" in argument
