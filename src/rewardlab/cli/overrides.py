"""Overrides as people type them, and as Hydra's grammar needs them."""

import re
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from rewardlab.core.errors import InputError

GROUPS = ("env", "agent", "bonus", "state_range", "experiment")
JOB_KEYS = (*GROUPS, "seeds", "seed", "steps", "episodes", "greedy", "score", "device")
KEYS = (
    *JOB_KEYS,
    "task",
    "out",
    "wandb",
    "checkpoint_seconds",
    "trials",
    "checkpoint",
    "show",
    "window",
    "env_axes",
)
_TEXTS = ("out", "checkpoint", "env.file", "hydra.sweeper.storage")
_ALIASES = {"hydra.run.dir": "out", "hydra.sweep.dir": "out", "hydra.sweeper.n_trials": "trials"}


def refuse_unknown(key: str) -> None:
    if key.split(".")[0] not in (*KEYS, "hydra"):
        raise InputError(f"{key} is not an option. The options are: {', '.join(KEYS)}.")


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def for_hydra(override: str) -> str:
    """An override as people type it, in the form that Hydra's grammar needs."""
    key, equals, value = override.partition("=")
    if not equals or key.startswith("~"):
        return override
    key = _ALIASES.get(key, key)
    name = key_of(key)
    if name in GROUPS and value.startswith("glob("):
        return override
    if name in GROUPS:
        # Hydra takes `bonus=2` for a number, and a group's option must be text.
        parsed = OverridesParser.create().parse_override(f"{name}={value}")
        if parsed.is_interval_sweep():
            raise InputError(f"{name} is a config group, so it takes a list of options and not an interval.")
        options = list(parsed.sweep_iterator()) if parsed.is_sweep_override() else [parsed.value()]
        return f"{name}=" + ",".join(
            "null" if option is None else quoted(str(plain(option))) for option in options
        )
    if "/" not in name and key == name:
        refuse_unknown(name)
    if name in _TEXTS and not value:
        raise InputError(f"{name}= is empty. Give it a value, or leave it out.")
    if value[:1] not in "'\"" and value != "null":
        if name == "env.file" and not Path(value).exists():
            value = ",".join(map(quoted, value.split(",")))
        elif name in _TEXTS or not (value.isascii() or re.search(r"[,\[{(]", value)):
            value = quoted(value)
    # With ++, an unknown key gets as far as the typed settings, which know what is allowed.
    checked_by_hydra = key != name or (name.startswith(("hydra.", "hydra/")) and ".ray." not in name)
    return f"{key}={value}" if checked_by_hydra else f"++{key}={value}"


def plain(value: Any) -> Any:
    """A parsed override's value, without Hydra's wrappers."""
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, list):
        return [plain(item) for item in value]
    return {key: plain(item) for key, item in value.items()} if isinstance(value, dict) else value
