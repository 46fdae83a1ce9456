"""Refusing a sweep's space or objective before anything trains."""

from collections.abc import Mapping

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rewardlab.agents.random_search import RandomSearch
from rewardlab.errors import InputError
from rewardlab.experiments.job import Job
from rewardlab.experiments.search import MakeJob
from rewardlab.experiments.training import Training


def check_space(make_job: MakeJob, space: Mapping[str, BaseDistribution]) -> None:
    """Try each parameter's ends, or each of its choices, on its own."""
    make_job({}).checked_problem()
    for key, distribution in space.items():
        if isinstance(distribution, CategoricalDistribution):
            for choice in distribution.choices:
                make_job({key: choice}).checked_problem()
            continue
        if not isinstance(distribution, FloatDistribution | IntDistribution):
            raise InputError(f"{key} needs an Optuna distribution, such as FloatDistribution(0, 1).")
        low, high = distribution.low, distribution.high
        for end in (low, high):
            make_job({key: end}).checked_problem()
        if isinstance(distribution, FloatDistribution) and distribution.step is None:
            try:
                make_job({key: low + (high - low) / 2**0.5})
            except InputError:
                raise InputError(
                    f"{key} takes whole numbers. Write {key}=int(interval({low:g},{high:g}))."
                ) from None


def check_objective(job: Job, objective: str) -> None:
    """One episode of a random policy shows which results the environment has."""
    if objective == "return_mean":
        return
    job = job.replace(agent=RandomSearch(), steps=1, episodes=1)
    training = Training(job, job.checked_problem(), [0], None)
    training.advance(1, seconds=1)
    ((result, _),) = training.outcomes("finished")
    training.learner.close()
    if objective not in result.metrics:
        options = ", ".join(result.metrics)
        raise InputError(
            f"hydra.sweeper.objective={objective} is not a result here. The options are: {options}."
        )
