"""The top-level keys, and overrides of them as people type them and as Hydra's grammar needs them."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from pydantic import Field

from rewardlab.core.errors import InputError
from rewardlab.core.settings import Settings
from rewardlab.designs.code import name_of
from rewardlab.store.job import Job


class Command(Settings):
    """The top-level keys that are not part of a job."""

    task: Literal["train", "play", "audit", "repair", "report", "compare"]
    out: Path | None
    wandb: dict[str, Any]
    checkpoint_seconds: float
    trials: Annotated[int, Field(ge=1, le=100_000)]
    baseline: bool | Any
    max_seeds: int | None
    runs: list[str]
    hold: list[str] | str
    margin: float | None
    checkpoint: Path | None
    show: Annotated[int, Field(ge=0, le=100)]
    window: bool
    env_axes: dict[str, str]


GROUPS = ("env", "agent", "bonus", "state_range", "experiment", "design")
JOB_KEYS = tuple(key for key in dict.fromkeys((*GROUPS, *Job.model_fields, "device")) if key != "variables")
KEYS = (*JOB_KEYS, *Command.model_fields)
_OF_ENV = ("env", "bonus", "state_range")
_AUDITED = (*_OF_ENV, "experiment", "design", "score", "direction", "agent.gamma", "agent.config.gamma")
_USED = {
    "train": (*JOB_KEYS, "trials", "checkpoint_seconds", "baseline", "max_seeds"),
    "audit": _AUDITED,
    "repair": (*_AUDITED, "hold", "margin"),
    "play": ("checkpoint", *_OF_ENV, "seed", "episodes", "greedy", "score", "direction", "show", "window"),
    "report": ("baseline", "direction"),
    "compare": ("runs", "baseline", "direction"),
}
"""The keys that each task takes."""
_TEXTS = ("out", "checkpoint", "env.file", "hydra.sweeper.storage")
_ALIASES = {"hydra.run.dir": "out", "hydra.sweep.dir": "out", "hydra.sweeper.n_trials": "trials"}


def refuse_unknown(key: str) -> None:
    if key.split(".")[0] not in (*KEYS, "hydra"):
        raise InputError(f"{key} is not an option. The options are: {', '.join(KEYS)}.")


def refuse_unused(command: Command, given: Collection[str]) -> None:
    task, used = command.task, ("out", *_USED[command.task])
    prefixes = tuple(f"{name}." for name in (*used, "task", "wandb", "env_axes"))
    for key in given:
        if not f"{key}.".startswith(prefixes) and not (task in ("audit", "repair") and key == "agent"):
            raise InputError(f"{key} has no effect with task={task}, which takes: {', '.join(used)}.")
    if task != "train" and command.wandb.get("mode") == "online":
        raise InputError(f"wandb.mode=online has no effect with task={task}: only training is logged.")
    if command.window and not command.show:
        raise InputError("window=true has no effect with show=0.")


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
        for option in map(str, map(unwrapped, options)) if name in ("bonus", "env") else ():
            if ":" in option:  # a function or a class, which Hydra must find as if it were a file
                ConfigStore.instance().store(option, _node(name, option), group=name, replace=True)
        return f"{name}=" + ",".join(
            "null" if option is None else quoted(str(unwrapped(option))) for option in options
        )
    if "/" not in name and key == name:
        refuse_unknown(name)
    if name in _TEXTS and not value:
        raise InputError(f"{name}= is empty. Give it a value, or leave it out.")
    if name == "runs" and not re.search("['\"]", value):  # a folder's name is text, whatever it looks like
        folders = filter(None, map(str.strip, value.removeprefix("[").removesuffix("]").split(",")))
        value = f"[{','.join(map(quoted, folders))}]"
    if value[:1] not in "'\"" and value != "null":
        if name == "env.file" and not Path(value).exists():
            value = ",".join(map(quoted, value.split(",")))
        elif (
            (name == "baseline" and not value.startswith("{"))
            or name in _TEXTS
            or not (value.isascii() or re.search(r"[,\[{(]", value))
        ):
            value = quoted(value)
    # With ++, an unknown key gets as far as the typed settings, which know what is allowed.
    checked_by_hydra = key != name or (name.startswith(("hydra.", "hydra/")) and ".ray." not in name)
    return f"{key}={value}" if checked_by_hydra else f"++{key}={value}"


def _node(group: str, code: str) -> dict[str, Any]:
    if group == "env":
        return {"_target_": code.replace(":", ".")}
    return {"name": code, "terms": {name_of(code): {"function": code, "weight": 1}}}


def unwrapped(value: Any) -> Any:
    """A parsed override's value, without Hydra's wrappers."""
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, list):
        return [unwrapped(item) for item in value]
    return {key: unwrapped(item) for key, item in value.items()} if isinstance(value, dict) else value
