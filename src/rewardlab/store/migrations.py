"""Opening what earlier releases stored. A file is updated as it is read, and results stay as they are.

A new setting needs nothing here if its default keeps the old behaviour: see `Settings.filled`.
"""

import hashlib
import inspect
import itertools
import json
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardlab.core.plain import as_plain
from rewardlab.core.secrets import hidden, hide_in_override
from rewardlab.envs.settings import Gym

if TYPE_CHECKING:
    from rewardlab.core.settings import Component
    from rewardlab.store.job import Job

FORMAT = 2
_PPO = "rewardlab.PPO"
_FIRST_DIGESTS = {"env": "environment's data or code", "agent": "agent's code"}
"""The keys under which a plan of format 1 has digests of whole files."""
_NOT_OF_SOURCES = {"name", "kwargs", "eval_kwargs", "episode_steps", "action_mode", "reward", "shaping"}
_NOT_OF_SOURCES |= {"burst", "bonus", "state_range"}
"""The options of an environment that those digests did not depend on."""


_MOVED = re.compile(
    r"rewardlab\.(?:envs(?:\.knapsack)?\.settings|agents\.(?:random_search|(?:ppo|rllib|tabular)\.settings))\."
)
"""Where format 1 found the classes that a config now names as the public `rewardlab.Name`."""


def migrated(content: dict[str, Any], version: int, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """A JSON file's content or a safetensors header in today's format. The `arrays` change in place."""
    for step in _STEPS[version - 1 :]:
        content = step(content, arrays)
    return content


def _from_1(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    content = json.loads(json.dumps(content), object_hook=_renamed)
    if "header" in content:  # run.json
        content["header"]["first_format"] = 1
        content["header"]["command"] = _without_secrets(content["header"]["command"])
        content["plan"] = _with_cells(content["plan"])
    elif "labels" in content:  # a record
        content |= hidden({key: content[key] for key in ("config", "swept")})
        is_scored_as_trained = not content["config"]["env"].get("eval_kwargs")
        for seed in content["seeds"]:
            seed["episodes"] = content["config"]["episodes"]
            if is_scored_as_trained and seed["curve"] and not seed["details"]:
                seed["curve"]["score"] = seed["curve"]["return"]
    elif list(content) == ["seeds"]:  # of a group that finished before its job
        for seed in content["seeds"]:
            seed["episodes"] = 0  # unknown, so a resume scores it again
    elif "wanted" in content:  # search.json
        content["command"] = content["command"] and _without_secrets(content["command"])
    elif "marks" in content:  # a checkpoint
        _rearrange(arrays)
    elif "status" in content and isinstance(env := content.get("job", {}).get("env"), dict):  # a policy
        for key in {"kwargs", "eval_kwargs"} & env.keys():
            env[key] = {name: _unless_ambiguous(value) for name, value in env[key].items()}
    return content


_STEPS = (_from_1,)


def _with_cells(plan: dict[str, Any]) -> dict[str, Any]:
    """A grid was its axes' product, and had one list of the distinct digests of all its cells."""
    kind, configs = plan.pop("kind"), [plan.pop("config"), *plan.pop("jobs").values()]
    axes = plan.pop("sweep") if kind in ("run", "grid") else {}
    points = list(itertools.product(*axes.values()))
    digests = {part: _spread(plan.pop(key), configs, part) for part, key in _FIRST_DIGESTS.items()}
    cells = [
        {
            "number": number,
            "swept": hidden(dict(zip(axes, points[number], strict=True)))
            if len(points) == len(configs)
            else {},
            "config": hidden(config),
            "digests": {f"the {key}": digests[part][number] for part, key in _FIRST_DIGESTS.items()},
            "has_first_digests": True,
        }
        for number, config in enumerate(configs)
    ]
    plan.pop("trials", None)
    return {"kind": kind, "axes": list(axes), "cells": cells, "facts": plan}


def _spread(distinct: list[str], configs: list[dict[str, Any]], part: str) -> list[str]:
    """Each config's digest or, where that cannot be told, all that it may be, between spaces."""
    sources = [
        repr([pair for pair in config[part].items() if pair[0] not in _NOT_OF_SOURCES])
        if part == "env"
        else config[part]["_target_"]
        for config in configs
    ]
    if len(set(sources)) != len(distinct):
        return [" ".join(distinct)] * len(configs)
    own = dict(zip(dict.fromkeys(sources), distinct, strict=True))
    return [own[source] for source in sources]


def _renamed(node: dict[str, Any]) -> dict[str, Any]:
    if isinstance(node.get("_target_"), str):
        node["_target_"] = _MOVED.sub("rewardlab.", node["_target_"])
        if node["_target_"] == _PPO:
            node["state_dependent_std"] = True
        elif node["_target_"] == "rewardlab.Gym":
            node["masks"] = False
    if {"seed", "status", "values", "packing"} <= node.keys():
        details = {key: node.pop(key) for key in ("values", "packing")}
        node["details"] = details if details["values"] else {}
        if metrics := node["metrics"]:
            metrics["score"] = metrics.get("value_mode", metrics["return_mean"])
    return node


def _rearrange(arrays: dict[str, np.ndarray]) -> None:
    """Rows of episodes had the bonus where the score now is, and each seed one best state."""
    for name in list(arrays):
        if name == "history" or name.endswith(("batch.totals", "batch.episode")):
            rows = arrays[name] = arrays[name].copy()
            rows[..., 1] = rows[..., 0] - rows[..., 1]
            rows[..., 3] = 1 if name.endswith("episode") else rows[..., 3]
        elif (batch := name.removesuffix("best_value")) != name:
            best = np.column_stack([arrays[name], arrays[f"{batch}best_state"]])
            arrays[f"{batch}records"] = best[arrays[f"{batch}owner"]]
    if "adam.counts.policy" in arrays:  # PPO's seeds shared their count of gradient steps
        arrays["adam.counts"] = np.full(len(arrays["beta"]), int(arrays["adam.counts.policy"].item()))
    if "kl_coeff" in arrays and "returns" in arrays:  # RLlib's
        squares, count = arrays["returns"][:, None]
        arrays |= {"scaler.running": np.zeros((1, 1)), "scaler.squares": squares, "scaler.count": count}


def _without_secrets(command: str) -> str:
    return re.sub(r"[^\s']+", lambda word: hide_in_override(word[0]), command)


def _unless_ambiguous(value: Any) -> Any:
    """Format 1 wrote the key 1 as "1", and an environment would miss it."""
    if re.search(r'"(-?[\d.]+|true|false)": ', text := json.dumps(value)):
        return {"$object": text}
    return value


def first_form(config: Mapping[str, Any], job: "Job") -> dict[str, Any]:
    """The job's config as format 1 had it: with the variables' values, and without tags."""
    parts = {"env": job.env, "agent": job.agent}
    lossy = {
        name: json.loads(json.dumps(part.model_dump(), default=as_plain)) for name, part in parts.items()
    }
    for key in job.env.paths:
        del lossy["env"][key]
    return {**config, **{name: config[name] | values for name, values in lossy.items()}}


def changed_code(digests: Mapping[str, str], job: "Job") -> list[str]:
    """The names of a cell's digests of format 1 that are not the job's."""
    names = {f"the {key}": getattr(job, part) for part, key in _FIRST_DIGESTS.items()}
    return [name for name, part in names.items() if _first_digest(part) not in digests[name].split(" ")]


def is_first_env(digests: Mapping[str, str], env: "Component") -> bool:
    """Whether the environment's code and data are those of a cell with digests of format 1."""
    return _first_digest(env) in digests[f"the {_FIRST_DIGESTS['env']}"].split(" ")


def met_first_limit(env: "Component", episode_lengths: list[float]) -> bool:
    """Whether format 1 stopped a seed's episodes at 1,000 steps, as it did where nothing set a limit."""
    from rewardlab.envs.gym.making import find_spec

    if not isinstance(env, Gym) or env.episode_steps or 1_000 not in episode_lengths:
        return False
    return find_spec(env.id).max_episode_steps is None


def _first_digest(part: "Component") -> str:
    source: Any = next(iter(part.sources().values()), "")
    try:
        data = (
            repr(source).encode() if isinstance(source, tuple) else Path(inspect.getfile(source)).read_bytes()
        )
    except (OSError, TypeError):
        return ""
    return hashlib.sha256(data).hexdigest()[:16]


def best_of_training(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """Which of a seed's earlier metrics and details outdo those of a new evaluation.

    A policy of format 1 lacks the records of its training, in which the best packing may have been met.
    """
    if earlier.get("value_best", -np.inf) <= now.get("value_best", np.inf):
        return {}
    return {name: earlier[name] for name in ("value_best", "gap_percent", "packing") if name in earlier}


def changed_scoring(env: "Component") -> list[str]:
    """How one of our own environments scores differently than in format 1."""
    is_burst_paid = type(env).__module__.startswith("rewardlab.") and (getattr(env, "burst", None) or 0) > 0
    return ["an episode without a valid packing scores at most 0"] if is_burst_paid else []


_PENDULUM_PRESET = {
    "copies": (50, 10),
    "minibatch": (500, 250),
    "epochs": (8, 4),
    "lr": (0.007, 0.003),
    "gamma": (0.97, 0.99),
    "gae_lambda": (0.85, 0.95),
    "entropy": (0.03, 0.01),
    "max_grad_norm": (0.5, None),
    "action_levels": (7, None),
}
"""The values of `env=pendulum agent=ppo` in format 1, and today."""


def with_first_defaults(job: "Job", stored: Sequence[Mapping[str, Any]], chosen: Collection[str]) -> "Job":
    """The job with the defaults that have changed, as a folder of format 1 with these configs was begun.

    So the same command still means the same experiment there. The `chosen` keys stay as they are.
    """
    ignored_masks = bool(stored) and all(config["env"].get("masks") is False for config in stored)
    if ignored_masks and isinstance(job.env, Gym) and "env.masks" not in chosen:
        job = job.replace(env=job.env.replace(masks=False))
    earlier = [config["agent"] for config in stored if config["agent"]["_target_"] == _PPO]
    if not (earlier and type(job.agent).__module__.startswith("rewardlab.agents.ppo.")):
        return job
    changed: dict[str, tuple[Any, Any]] = {"state_dependent_std": (True, False)}
    if (job.env.name, job.agent.name) == ("pendulum", "ppo"):
        changed |= _PENDULUM_PRESET
    first = {
        name: then
        for name, (then, now) in changed.items()
        if f"agent.{name}" not in chosen
        and getattr(job.agent, name) == now
        and any(agent.get(name) == then for agent in earlier)
    }
    return job.replace(agent=job.agent.replace(**first))
