"""Which results can be ranked: only those that were scored on the same environment."""

from collections.abc import Mapping, Sequence
from typing import Any

from rewardlab.core.digests import digest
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
        options["score"] = None if score == "return" else score
    return {key: value for key, value in sorted(options.items()) if value is not None}


def task_key(config: Mapping[str, Any], metric: str = "score") -> str:
    """Equal for jobs that are scored alike, masks apart."""
    return digest({key: value for key, value in scored_on(config, metric).items() if key != "masks"})


def differ_in_arguments(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two jobs name the same score, and are scored alike but for some `env.kwargs`."""
    if not (first.get("score") and second.get("score")):
        return False
    options = _differing(first, second, "score")
    return bool(options) and all(option.startswith("kwargs.") for option in options)


def needs_replays(configs: Sequence[Mapping[str, Any]]) -> bool:
    """Whether jobs that name a score have different `env.kwargs` in evaluation."""
    named = (scored_on(config, "score") for config in configs if config.get("score"))
    return len({repr([pair for pair in own.items() if pair[0].startswith("kwargs.")]) for own in named}) > 1


def _differing(first: Mapping[str, Any], second: Mapping[str, Any], metric: str) -> list[str]:
    ours, theirs = scored_on(first, metric), scored_on(second, metric)
    return [option for option in ours | theirs if ours.get(option) != theirs.get(option)]


def why_incomparable(configs: Sequence[Mapping[str, Any]], metric: str) -> str | None:
    """The first option in which the jobs' scoring differs, and the cure. No replay has found them alike."""
    first = configs[0]
    for config in configs[1:]:
        options = _differing(first, config, metric)
        if env_class(config) is not env_class(first) or "id" in options:
            return "they are different environments. Give each a sweep of its own."
        if is_score(metric, config) and differ_in_arguments(first, config):
            keys, cures = (
                " and ".join(f"{start}{name}" for name in options) for start in ("env.", "env.eval_")
            )
            return (
                f"they differ in {keys}, and the same actions were not seen to give episodes of the same "
                f"length and score. Set {cures} to the value on which all are to be scored."
            )
        for option in sorted(options, key=lambda option: option.startswith("kwargs.")):
            if option == "score":
                return "their scores are different things. Give them the same score=."
            return f"env.{option} differs. {env_class(config).how_to_score_alike(option)}"
    return None
