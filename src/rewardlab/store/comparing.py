"""Which results can be ranked: only those that were scored on the same environment."""

from collections.abc import Mapping, Sequence
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.envs.base import Env


def env_class(config: Mapping[str, Any]) -> type[Env]:
    """Of a job's saved config. Results open without the user's module, less what its class would add."""
    try:
        return Env.class_of(config["env"])
    except InputError:
        return Env


def is_score(metric: str, config: Mapping[str, Any]) -> bool:
    """Whether a result is the job's score, under that name or another."""
    score = config.get("score")
    own_name = "return_mean" if score == "return" else score or env_class(config).score_metric
    return metric in ("score", "exact_score", own_name)


def scored_on(config: Mapping[str, Any], metric: str) -> dict[str, Any]:
    kind, score = env_class(config), config.get("score")
    if metric == "score":
        metric = "return_mean" if score else kind.score_metric
    options = kind.scored_on(config["env"], metric)
    if score:
        options = {key: value for key, value in options.items() if not key.startswith("kwargs.")}
        options["score"] = None if score == "return" else score
    return {key: value for key, value in sorted(options.items()) if value is not None}


def why_incomparable(configs: Sequence[Mapping[str, Any]], metric: str) -> str | None:
    """The first option in which the jobs' scoring differs, and the cure."""
    first = scored_on(configs[0], metric)
    for config in configs[1:]:
        other = scored_on(config, metric)
        if env_class(config) is not env_class(configs[0]) or other.get("id") != first.get("id"):
            return "they are different environments. Give each a sweep of its own."
        for option in (option for option in first | other if first.get(option) != other.get(option)):
            if option == "score":
                return "their scores are different things. Give them the same score=."
            return f"env.{option} differs. {env_class(config).how_to_score_alike(option)}"
    return None
