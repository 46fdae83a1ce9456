"""From Hydra's overrides and composed config to typed settings."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf
from pydantic import Field

from rewardlab.agents.ppo.settings import FOR_PICKING, PPO
from rewardlab.agents.tabular.settings import QLearning
from rewardlab.envs.base import Env
from rewardlab.envs.knapsack.settings import Knapsack, RandomKnapsack, mode_of
from rewardlab.envs.settings import CartPole, Gym, Pendulum
from rewardlab.errors import InputError
from rewardlab.experiments.job import Job
from rewardlab.settings import Settings

GROUPS = ("env", "agent", "bonus", "state_range", "experiment")
_TEXTS = ("out", "checkpoint", "env.file", "hydra.sweeper.storage")
_ALIASES = {"hydra.run.dir": "out", "hydra.sweep.dir": "out", "hydra.sweeper.n_trials": "trials"}


def _when_picking(if_picking: Any, otherwise: Any, *, _root_: DictConfig) -> Any:
    """The resolver `${when_picking:a,b}`, for values that depend on whether actions pick items."""
    env = _root_.env
    is_own = bool(env.get("file") or env.get("items"))
    picking = (
        env.get("_target_", "").endswith(RandomKnapsack.__name__)
        or mode_of(env.get("action_mode"), is_own) == "pick"
    )
    return if_picking if picking else otherwise


def _options(group: str) -> str:
    """The resolver `${options:group}`, for --help."""
    return ", ".join(GlobalHydra.instance().config_loader().get_group_options(group))


def _register_schemas() -> None:
    """The YAML files start from the classes' defaults, so that each default is written once."""
    for kind in (Knapsack, RandomKnapsack, Pendulum, CartPole, Gym, PPO, QLearning):
        node = {"_target_": f"{kind.__module__}.{kind.__name__}"}
        for name, field in kind.model_fields.items():
            if name not in GROUPS:
                default = None if field.is_required() else field.get_default(call_default_factory=True)
                node[name] = json.loads(json.dumps(default))
        for name, value in FOR_PICKING.items() if kind is PPO else ():
            node[name] = f"${{when_picking:{value},{node[name]}}}"
        ConfigStore.instance().store(kind.__name__, node, group="schema")


OmegaConf.register_resolver("options", _options, replace=True)
OmegaConf.register_resolver("when_picking", _when_picking, replace=True)
_register_schemas()


class Command(Settings):
    """The top-level keys that are not part of a job."""

    task: Literal["train", "play", "audit", "report"]
    out: Path | None
    wandb: dict[str, Any]
    checkpoint_seconds: float
    trials: Annotated[int, Field(ge=1, le=100_000)]
    checkpoint: Path | None
    show: Annotated[int, Field(ge=0, le=100)]
    window: bool
    env_axes: dict[str, str]


_KEYS = (*GROUPS, "seeds", "seed", "steps", "episodes", "greedy", "device", *Command.model_fields)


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
    if name in GROUPS:
        # Hydra takes `bonus=2` for a number, and a group's option must be text.
        parsed = OverridesParser.create().parse_override(f"{name}={value}")
        if parsed.is_interval_sweep():
            raise InputError(f"{name} is a config group, so it takes a list of options and not an interval.")
        options = list(parsed.sweep_iterator()) if parsed.is_sweep_override() else [parsed.value()]
        return f"{name}=" + ",".join(
            "null" if option is None else quoted(str(plain(option))) for option in options
        )
    if name.split(".")[0] not in (*_KEYS, "hydra") and "/" not in name and key == name:
        raise InputError(f"{name} is not an option. The options are: {', '.join(_KEYS)}.")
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


def resolved(config: DictConfig) -> dict[str, Any]:
    keys = [str(key) for key in config if key != "hydra"]
    if unknown := [key for key in keys if key not in _KEYS]:
        raise InputError(f"{unknown[0]} is not an option. The options are: {', '.join(_KEYS)}.")
    values = {key: config[key] for key in keys}
    return {
        k: OmegaConf.to_container(v, resolve=True) if OmegaConf.is_config(v) else v for k, v in values.items()
    }


def command_of(values: Mapping[str, Any]) -> Command:
    return Command(**{key: values[key] for key in Command.model_fields})


def job_of(values: Mapping[str, Any], given: Collection[str]) -> Job:
    """`given` holds the keys that the user set."""
    env, agent = dict(values["env"]), dict(values["agent"])
    for group in ("bonus", "state_range"):
        if values.get(group) is None:
            continue
        if group not in Env.class_of(env).model_fields:
            raise InputError(
                f"{group} has no effect on env={env['name']}. It is for env=knapsack and knapsack_small."
            )
        env[group] = {key: value for key, value in values[group].items() if key != "vf_clip_param"}
        if f"{group}.name" not in given and any(key.startswith(f"{group}.") for key in given):
            env[group]["name"] = "custom"
    if "id" in env and env["id"] is None:
        raise InputError("env=gym needs env.id, as in env.id=Acrobot-v1 or env.id=my_module:MyEnv-v0.")
    if values["device"] not in ("cpu", "cuda"):
        raise InputError(f"device={values['device']} is not allowed: it should be 'cpu' or 'cuda'.")
    if values["device"] != "cpu":
        if "device" not in agent:
            raise InputError(
                f"device=cuda has no effect on agent={agent['name']}. It is for the ppo presets."
            )
        agent["device"] = values["device"]
    own = {key: values[key] for key in Job.model_fields}
    return Job.from_config(own | {"env": env, "agent": agent})


def refuse_idle(given: Iterable[str], jobs: Sequence[Job]) -> None:
    """Refuse a key that has no effect in any of the jobs."""
    idle = {key: "" for key in given if key.startswith(("env.", "agent.", "greedy"))}
    for job in jobs:
        if not idle:
            return
        reasons = job.env.idle_options() | job.agent.idle_options(job.env.problem())
        if job.greedy:
            reasons.pop("greedy", None)
        idle = {key: reasons[key] for key in idle if key in reasons}
    for key, reason in idle.items():
        raise InputError(f"{key} has no effect here: {reason}.")


def configure(*overrides: str) -> Job:
    """The job that these overrides give on the command line, with the presets that the YAML files hold."""
    with hydra.initialize_config_module("rewardlab.conf"):
        config = hydra.compose("config", [for_hydra(override) for override in overrides])
    return job_of(resolved(config), [key_of(override) for override in overrides])
