"""Refusing a search space before any trial trains."""

from collections.abc import Mapping

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rewardlab.errors import InputError
from rewardlab.experiments.search import MakeJob


def check_space(make_job: MakeJob, space: Mapping[str, BaseDistribution]) -> None:
    """Try each parameter's ends, or each of its choices, on its own."""
    make_job({}).checked_problem()
    for key, distribution in space.items():
        if isinstance(distribution, CategoricalDistribution):
            for choice in distribution.choices:
                make_job({key: choice}).checked_problem()
            continue
        assert isinstance(distribution, FloatDistribution | IntDistribution)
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
