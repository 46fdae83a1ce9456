"""How the policies acted in evaluation, and which seeds scored far worse there than in training."""

import math
from collections.abc import Mapping
from statistics import fmean, variance
from typing import Any

from rewardlab.agents.base import Agent
from rewardlab.core.errors import InputError
from rewardlab.envs.base import Env
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.naming import remarks
from rewardlab.reports.text import counted, decimals, rounded
from rewardlab.store.comparing import env_class
from rewardlab.store.records import SeedResult

_FAR, _STANDARD_ERRORS = 0.25, 3
"""A drop is told if it exceeds that share of the larger figure, and so many standard errors."""
_FEWEST_POINTS = 3
_GREEDY = "evaluation was greedy: each policy took the action that it rates highest."
_SAMPLED = "evaluation sampled each policy's actions."


def scoring_notes(comparison: Comparison) -> list[str]:
    cells = [cell for cell in comparison.cells if cell.scores]
    modes = [(cell, mode) for cell in cells if (mode := _is_greedy(cell.record.config)) is not None]
    notes = remarks(comparison, ((cell, _GREEDY if mode else _SAMPLED) for cell, mode in modes))
    drops = {cell.record.number: _drop(cell, comparison) for cell in cells}
    notes += remarks(comparison, ((cell, drop) for cell in cells if (drop := drops[cell.record.number])))
    can_switch = (pair for pair in modes if _fixed_mode(pair[0].record.config) is None)
    advice = (_advice(mode) for cell, mode in can_switch if drops[cell.record.number])
    return [*notes, *dict.fromkeys(advice)]


def _is_greedy(config: Mapping[str, Any]) -> bool | None:
    """None if the environment chose, and its class cannot be imported."""
    if (fixed := _fixed_mode(config)) is not None:
        return fixed
    if (chosen := config.get("greedy")) is not None:
        return bool(chosen)
    kind = env_class(config)
    # Not validated, since the files that it names may be gone.
    return None if kind is Env else kind.model_construct(**config["env"]).scored_greedily()


def _fixed_mode(config: Mapping[str, Any]) -> bool | None:
    """Whether the agent is greedy, if it acts the same whatever `greedy` says."""
    try:
        kind = Agent.class_of(config.get("agent", {}))
    except InputError:
        return None
    if not kind.can_sample:
        return True
    return None if kind.can_be_greedy else False


def _advice(is_greedy: bool) -> str:
    """It names no cause of a drop, since none has been tried."""
    if is_greedy:
        return "To score a policy on sampled actions, as in training, use task=play greedy=false."
    return "To score a policy on its likeliest actions alone, use task=play greedy=true."


def _drop(cell: Cell, comparison: Comparison) -> str:
    """A sentence on the seeds that did far worse in evaluation; empty if none did."""
    config = cell.record.config
    if any(value for key, value in config["env"].items() if key.startswith("eval_")):
        return ""  # training episodes are of another task
    name, metric = ("score", "score") if config.get("score") else ("return", "return_mean")
    sign = -1 if comparison.metric == metric == "score" and not comparison.maximise else 1
    pairs = [pair for seed in cell.record.seeds if (pair := _dropped(seed, name, metric, sign))]
    if not pairs:
        return ""
    means = [fmean(column) for column in zip(*pairs, strict=True)]
    scored, trained = (rounded(mean, decimals(means)) for mean in means)
    return (
        f"{len(pairs):,} of {counted(len(cell.scores), 'seed')} did far worse in evaluation than at the end "
        f"of training, with a mean {name} of {scored} against {trained}."
    )


def _dropped(seed: SeedResult, curve: str, metric: str, sign: int) -> tuple[float, float] | None:
    """Its evaluation and the mean of its curve's last tenth, if the first is far worse."""
    points = seed.curve.get(curve, [])
    if metric not in seed.metrics or len(points) < _FEWEST_POINTS:
        return None
    last = points[-max(len(points) // 10, _FEWEST_POINTS) :]
    scored, trained = seed.metrics[metric], fmean(last)
    spread = seed.metrics.get("return_std", 0) if curve == "return" else 0
    error = math.sqrt(variance(last) / len(last) + spread**2 / (seed.episodes or math.inf))
    least = max(_FAR * max(abs(scored), abs(trained)), _STANDARD_ERRORS * error)
    return (scored, trained) if sign * (trained - scored) > least else None
