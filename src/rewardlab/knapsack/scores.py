"""What is reported of a seed on a knapsack, and what it is measured against."""

from collections import Counter
from functools import lru_cache
from typing import Any, cast

import numpy as np

from rewardlab.agents.base import Policy
from rewardlab.agents.random_search import RandomSearch
from rewardlab.envs.base import Evaluation
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import RUNNING
from rewardlab.knapsack import picking
from rewardlab.knapsack.exact.heuristic import best_ratio_first, best_ratio_first_from_each_item
from rewardlab.knapsack.exact.optimum import solve
from rewardlab.knapsack.instance import INFEASIBLE, Instance, gap_percent, tidy
from rewardlab.knapsack.problem import KnapsackProblem
from rewardlab.knapsack.settings import KnapsackSettings
from rewardlab.running.evaluation import play_out

_solve = lru_cache(maxsize=8)(solve)


def references(instance: Instance) -> dict[str, float]:
    optimum = _solve(instance)
    best = {"optimum": optimum.value} if optimum.proven else {"optimum_bound": optimum.bound}
    return best | {"best_ratio_first": best_ratio_first(instance)[0]}


def packing_metrics(env: KnapsackSettings, evaluation: Evaluation) -> dict[str, Any]:
    """The study's evaluation: an episode scores its highest value, and a seed its most frequent score."""
    problem, tops = cast(KnapsackProblem, evaluation.problem), evaluation.records[:, 0]
    # However well it pays, an episode that was never feasible packs nothing.
    instance, tops = problem.instance, np.where(tops == INFEASIBLE, min(env.burst, 0), tops)
    values = sorted(Counter(map(tidy, tops.tolist())).items(), key=lambda pair: (-pair[1], pair[0]))[:5]
    met = np.concatenate([evaluation.records, evaluation.training_records])
    counts = problem.counts(met[met[:, 0].argmax(), 1:])
    best = tidy(np.dot(counts, instance.values))
    metrics = {
        "value_mode": values[0][0],
        "value_mode_count": values[0][1],
        "value_mean": float(tops.mean()),
        "value_best": best,
        "values": values,
        "packing": [(name, count) for name, count in zip(instance.names, counts, strict=True) if count],
    }
    if env.is_own:
        metrics["gap_percent"] = gap_percent(best, _solve(instance).bound)
        if evaluation.steps:
            searcher = RandomSearch().learner(problem, [evaluation.seed], evaluation.steps)
            searcher.train(evaluation.steps)
            metrics["random_search_best"] = tidy(searcher.tally.records[:, 0].max(initial=0))
    return metrics


def gap_metrics(evaluation: Evaluation, multistart: bool) -> dict[str, Any]:
    """The mean over the instances of each method's shortfall from that instance's optimum."""
    problem, states = cast(KnapsackProblem, evaluation.problem), evaluation.records[:, 1:]
    instances = list(map(problem.instance_in, states))
    optima = np.array([solve(instance).bound for instance in instances])
    found = {"": evaluation.records[:, 0], "best_ratio_first_": [best_ratio_first(i)[0] for i in instances]}
    if multistart:
        found["multistart_"] = [_best_from_each_item(problem, evaluation.policy, state) for state in states]
        found["best_ratio_first_multistart_"] = list(map(best_ratio_first_from_each_item, instances))
    gaps = {f"{name}gap_percent": float(100 * (1 - own / optima).mean()) for name, own in found.items()}
    return {"optimum_mean": float(optima.mean()), **gaps}


def _best_from_each_item(problem: KnapsackProblem, policy: Policy, state: np.ndarray) -> float:
    batch, items = Batch(problem, seeds=[0], copies=problem.mask_size), problem.mask_size
    states = batch.copies.states
    states[:] = state
    states[:, :items] = states[:, picking.PACKED_VALUE] = 0
    states[:, picking.ROOM] = problem.instance.weight_limit
    batch.active &= batch.step(np.arange(items)).ended == RUNNING
    play_out(batch, policy, None)
    return float(batch.tally.records[:, 0].max())
