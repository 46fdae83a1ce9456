"""Opening what earlier releases stored. A file is updated as it is read, and results stay as they are.

A new setting needs nothing here if its default keeps the old behaviour: see `Settings.filled`.
"""

import hashlib
import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardlab.core.plain import as_plain
from rewardlab.core.secrets import hidden, hide_in_override

if TYPE_CHECKING:
    from rewardlab.core.settings import Component
    from rewardlab.envs.problem import Problem
    from rewardlab.store.job import Job

FORMAT = 2
FIRST_DIGESTS = "environment's data or code"
"""The key under which a plan of format 1 has digests of whole files."""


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
    elif "labels" in content:  # a record
        content |= hidden({key: content[key] for key in ("config", "swept")})
        for seed in content["seeds"] if not content["config"]["env"].get("eval_kwargs") else ():
            seed["curve"] |= (
                {"score": seed["curve"]["return"]} if seed["curve"] and not seed["details"] else {}
            )
    elif "wanted" in content:  # search.json
        content["command"] = content["command"] and _without_secrets(content["command"])
    elif "marks" in content:  # a checkpoint
        _rearrange(arrays)
    elif "status" in content and isinstance(env := content.get("job", {}).get("env"), dict):  # a policy
        for key in {"kwargs", "eval_kwargs"} & env.keys():
            env[key] = {name: _unless_ambiguous(value) for name, value in env[key].items()}
    return content


_STEPS = (_from_1,)


def _renamed(node: dict[str, Any]) -> dict[str, Any]:
    if isinstance(node.get("_target_"), str):
        node["_target_"] = _MOVED.sub("rewardlab.", node["_target_"])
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


def code_difference(stored: Mapping[str, Any], jobs: Sequence["Job"]) -> str | None:
    for key, parts in (
        (FIRST_DIGESTS, [job.env for job in jobs]),
        ("agent's code", [job.agent for job in jobs]),
    ):
        if stored[key] != list(dict.fromkeys(map(_first_digest, parts))):
            return f"the {key} has changed since"
    return None


def _first_digest(part: "Component") -> str:
    source: Any = next(iter(part.sources().values()), "")
    try:
        data = (
            repr(source).encode() if isinstance(source, tuple) else Path(inspect.getfile(source)).read_bytes()
        )
    except (OSError, TypeError):
        return ""
    return hashlib.sha256(data).hexdigest()[:16]


def changes_since_1(job: "Job", problem: "Problem", is_search: bool) -> Iterator[str]:
    """How a seed that format 1 left unfinished trains differently from those that it finished."""
    agent = job.agent
    if (getattr(agent, "normalising_share", 0) and not problem.architecture.is_scaled) or hasattr(
        agent, "normalise_observations"
    ):
        yield "observations are normalised by the data alone, and not by their bounds"
    if problem.masked and not problem.punishes_forbidden:
        yield "action masks are honoured"
    if getattr(agent, "imitation", 0) and (problem.masked or problem.precision.__name__ == "float64"):
        yield "imitation starts with an empty memory"
    if not problem.compiled:
        recipe, _ = problem.training  # type: ignore[attr-defined]
        yield "any random generator besides the environment's np_random is seeded for each episode"
        if recipe.limit is None and problem.episode_steps != 1_000:
            yield f"episodes are stopped after {problem.episode_steps:,} steps, and not 1,000"
        if recipe.spec.additional_wrappers:
            yield "the time limit counts the steps inside the registered wrappers"
    if is_search:
        yield "no further trial is pruned, since the earlier ones reported training returns and not scores"
