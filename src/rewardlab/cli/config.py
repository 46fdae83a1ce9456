"""From Hydra's overrides and composed config to typed settings."""

import json
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import resources
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

import rewardlab
from rewardlab.cli.config_files import refuse_shadowed_files, register_sources
from rewardlab.cli.failures import explanation
from rewardlab.cli.overrides import GROUPS, JOB_KEYS, KEYS, Command, for_hydra, key_of, quoted, refuse_unknown
from rewardlab.core.errors import InputError
from rewardlab.core.secrets import variables_in
from rewardlab.envs.base import Env
from rewardlab.store.job import Job

_COMPONENTS: list[Any] = [getattr(rewardlab, name) for name in rewardlab.COMPONENTS]
_ENVS = [kind for kind in _COMPONENTS if issubclass(kind, Env)]


def envs_that(qualify: Callable[[type[Env]], bool]) -> str:
    """For a message: the packaged environments that qualify."""
    return " or ".join(f"env={kind.model_fields['name'].default}" for kind in _ENVS if qualify(kind))


def _preset(key: str, default: Any, *, _root_: Any) -> Any:
    """The resolver `${preset:ppo.lr,0.003}`, for a value that the environment may set otherwise."""
    kind = Env.class_of(_root_.env)
    return kind.presets[key] if key in kind.presets and kind.uses_presets(_root_.env) else default


def _register_schemas() -> None:
    """The YAML files start from the classes' defaults, so that each default is written once."""
    for kind in _COMPONENTS:
        node: dict[str, Any] = {"_target_": f"rewardlab.{kind.__name__}"}
        for name, field in kind.model_fields.items():
            if name not in GROUPS:
                default = None if field.is_required() else field.get_default(call_default_factory=True)
                node[name], key = json.loads(json.dumps(default)), f"{node.get('name')}.{name}"
                if any(key in env.presets for env in _ENVS):
                    node[name] = f"${{preset:{key},{node[name]}}}"
        ConfigStore.instance().store(kind.__name__, node, group="schema")


def _options(group: str) -> str:
    """The resolver `${options:group}`, for --help."""
    return ", ".join(GlobalHydra.instance().config_loader().get_group_options(group))


OmegaConf.register_resolver("options", _options, replace=True)
OmegaConf.register_resolver("preset", _preset, replace=True)
_register_schemas()
register_sources()


def resolved(config: DictConfig, choices: Mapping[str, Any]) -> dict[str, Any]:
    """`choices` has each group's option, which names a design, and a bonus that has no name."""
    keys = [str(key) for key in config if key != "hydra"]
    for key in keys:
        refuse_unknown(key)
    for group in GROUPS:
        if config.get(group) is not None and not OmegaConf.is_dict(config[group]):
            raise InputError(
                f"{group} is a config group. In YAML, choose under defaults: `- override /{group}: ...`."
            )
        if group in ("experiment", "design") and config.get(group):
            raise InputError(
                f"The {group}'s file has no effect without the first line `# @package _global_`."
            )
        if group in ("env", "agent") and group in (config.get(group) or ()):
            raise InputError(f"{group}/{choices.get(group)}.yaml needs the first line `# @package _global_`.")
    if missing := [key for key in KEYS if key not in (*keys, "bonus", "state_range", "experiment", "design")]:
        raise InputError(f"{missing[0]} cannot be removed.")
    values = {key: _plain(config[key]) for key in keys}
    written = {part: OmegaConf.to_container(config[part]) for part in ("env", "agent")}
    if (bonus := values.get("bonus")) and not bonus.get("rules") and choices.get("bonus"):
        bonus.setdefault("name", choices["bonus"])
    return values | {"design": choices.get("design"), "variables": variables_in(written, values)}


def _plain(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


def command_of(values: Mapping[str, Any]) -> Command:
    return Command(**{key: values[key] for key in Command.model_fields})


@cache
def _packaged(group: str) -> dict[str, dict[str, Any]]:
    files = (resources.files("rewardlab.conf") / group).iterdir()
    return {option["name"]: option for option in (yaml.safe_load(file.read_bytes()) for file in files)}


def _option(group: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """A bonus or state range. A packaged option's name stays only while its values do."""
    option = {key: value for key, value in values.items() if key != "vf_clip_param"}
    packaged = _packaged(group).get(str(option.get("name")), option)
    changed = any(value != packaged.get(key) for key, value in option.items() if key != "name")
    return option | {"name": "custom"} if changed else option


def _takes(group: str, option: Mapping[str, Any], kind: type[Env]) -> bool:
    return group in kind.model_fields and (kind.takes_rules or not option.get("rules"))


def job_of(values: Mapping[str, Any]) -> Job:
    env, agent = dict(values["env"]), dict(values["agent"])
    for group in ("bonus", "state_range"):
        if values.get(group) is None:
            continue
        if not (takes := partial(_takes, group, values[group]))(Env.class_of(env)):
            what = f"bonus={values[group].get('name', 'custom')}" if group == "bonus" else group
            raise InputError(
                f"{what} has no effect on env={env.get('name')}. It is for {envs_that(takes)} and its like."
            )
        env[group] = _option(group, values[group])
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


def configure(*overrides: str, config_dir: str | Path | None = None) -> Job:
    """The job that these overrides give on the command line, with the presets that the YAML files hold.

    Args:
        *overrides: One value for each key, as in "env=pendulum" or "agent.lr=0.01". Only a job's keys are
            allowed, so neither `out` nor `task`.
        config_dir: A folder of your own YAML files, as for `--config-dir`.

    Returns:
        The job, for `run`, `sweep` or `tune`.

    Raises:
        InputError: For an unknown key or option, or a value that is not allowed.

    Example:
        >>> job = rl.configure("env=pendulum", "agent=q_tiles", "seeds=3")
        >>> job.agent.tilings, job.seeds
        (8, 3)
    """
    for key in map(key_of, overrides):
        if key.split(".")[0] not in JOB_KEYS:
            raise InputError(f"{key} is not part of a job. A job's keys are: {', '.join(JOB_KEYS)}.")
    arguments = list(map(for_hydra, overrides))
    if config_dir is not None:
        if not Path(config_dir).is_dir():
            raise InputError(f"config_dir={config_dir} is not a folder.")
        refuse_shadowed_files(Path(config_dir))
        arguments.append(f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]")
    try:
        with hydra.initialize_config_module("rewardlab.conf"):
            config = hydra.compose("config", arguments, return_hydra_config=True)
            return job_of(resolved(config, config.hydra.runtime.choices))
    except HydraException as error:
        raise InputError(explanation(error, "config_dir={!r}")) from None
