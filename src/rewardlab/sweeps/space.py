"""Refusing a search's space before anything trains."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rewardlab.core.errors import InputError
from rewardlab.running.workers import Worker
from rewardlab.store.comparing import differ_in_arguments, is_score, task_key, why_incomparable
from rewardlab.store.job import Job

MakeJob = Callable[[Mapping[str, Any]], Job]
"""From a trial's parameters to its job. No parameters give the untuned job."""
Space = Mapping[str, BaseDistribution]


def ends(space: Space) -> list[dict[str, Any]]:
    """Each parameter's ends, or each of its choices, on its own."""
    return [{key: value} for key, distribution in space.items() for value in _ends(key, distribution)]


def _ends(key: str, distribution: BaseDistribution) -> tuple[Any, ...]:
    if isinstance(distribution, CategoricalDistribution):
        return tuple(distribution.choices)
    if isinstance(distribution, FloatDistribution | IntDistribution):
        return distribution.low, distribution.high
    raise InputError(f"{key} needs an Optuna distribution, such as FloatDistribution(0, 1).")


def required_params(check: Callable[[Mapping[str, Any]], object], space: Space) -> dict[str, Any]:
    """Values for the searched keys without which there is no job, such as an argument with no default.

    Empty if the untuned config runs. `check` raises an `InputError` for parameters that do not.
    """

    def runs(params: Mapping[str, Any]) -> bool:
        try:
            check(params)
        except InputError:
            return False
        return True

    if runs({}):
        return {}
    params = {key: _ends(key, distribution)[0] for key, distribution in space.items()}
    for key in space:
        if runs(others := {other: value for other, value in params.items() if other != key}):
            params = others
    check(params)
    return params


def check_space(make_job: MakeJob, space: Space, required: Mapping[str, Any]) -> None:
    for key, distribution in space.items():
        if isinstance(distribution, FloatDistribution) and distribution.step is None:
            low, high = distribution.low, distribution.high
            try:
                make_job({**required, key: low + (high - low) / 2**0.5})
            except InputError:
                advice = f"Write {key}=int(interval({low:g},{high:g}))."
                raise InputError(f"{key} takes whole numbers. {advice}") from None


def refuse_incomparable(jobs: Sequence[Job], objective: str, worker: Worker) -> None:
    """The best of such trials would be the one with the most generous reward, or the easiest task."""
    first, *others = (job.to_config() for job in jobs)
    if is_score(objective, first) and any(differ_in_arguments(first, other) for other in others):
        from rewardlab.running.replaying import TrainedJob, replays_of

        replays = replays_of(map(TrainedJob, jobs), worker)
        tasks = [replays.get(task_key(config)) for config in (first, *others)]
        usual = next(filter(None, tasks), None)  # a job that cannot be played will fail, and is no rival
        others = [
            other
            for other, task in zip(others, tasks[1:], strict=True)
            if task not in (usual, None) or not differ_in_arguments(first, other)
        ]
    if reason := why_incomparable([first, *others], objective):
        raise InputError(f"A search ranks its trials, and these cannot be compared by {objective}: {reason}")
