"""What is reported of a trained seed, and what it is measured against."""

import math
from collections import Counter
from dataclasses import asdict
from functools import lru_cache
from typing import Any, cast

import numpy as np

from rewardlab.agents.base import Policy
from rewardlab.agents.random_search import RandomSearch
from rewardlab.envs.batch import TOP, Batch
from rewardlab.envs.problem import INFEASIBLE, RUNNING, Problem
from rewardlab.knapsack.exact.audit import audit, is_cheap
from rewardlab.knapsack.exact.heuristic import best_ratio_first, best_ratio_first_from_each_item
from rewardlab.knapsack.exact.optimum import solve
from rewardlab.knapsack.instance import Instance, tidy
from rewardlab.knapsack.problem import KnapsackProblem
from rewardlab.knapsack.settings import Knapsack, RandomKnapsack
from rewardlab.running.evaluation import play_episodes, play_out, return_metrics
from rewardlab.store.job import Job
from rewardlab.store.records import SeedResult

_solve = lru_cache(maxsize=8)(solve)
_audits: dict[tuple[Any, Instance, float], dict[str, Any] | None] = {}


def references(job: Job) -> tuple[dict[str, float], dict[str, Any] | None]:
    """A record's `reference` and `audit`."""
    env = job.env
    if not isinstance(env, Knapsack):
        return {}, None
    optimum = _solve(env.chosen_instance)
    reference = {"optimum": optimum.value} if optimum.proven else {"optimum_bound": optimum.bound}
    key = env.identity(), env.chosen_instance, job.agent.discount()
    if key not in _audits:
        _audits[key] = asdict(audit(env, job.agent.discount())) if is_cheap(env) else None
    return reference | {"best_ratio_first": best_ratio_first(env.chosen_instance)[0]}, _audits[key]


def score(
    job: Job, problem: Problem, policy: Policy, result: SeedResult, best_state: np.ndarray | None
) -> None:
    """Evaluate the policy into `result`. `best_state` is the best that training met, if any."""
    env, knapsack, instances = job.env, cast(KnapsackProblem, problem), []
    episodes, batch = play_episodes(
        problem,
        policy,
        result.seed,
        job.episodes or env.default_episodes(),
        job.scored_greedily,
        (lambda state: instances.append(state.copy())) if isinstance(env, RandomKnapsack) else None,
    )
    result.metrics = return_metrics(episodes) | problem.cut_episodes(batch.dynamics)
    if isinstance(env, Knapsack):
        met = [batch.tally.best_state[0]] + ([] if best_state is None else [best_state])
        _score_knapsack(env, knapsack, episodes[:, TOP], met, result)
    elif isinstance(env, RandomKnapsack):
        result.metrics |= _gaps(knapsack, policy, instances, episodes[:, TOP], env.multistart)
    if not all(map(math.isfinite, result.metrics.values())):
        result.status, result.metrics, result.error = "failed", {}, "the evaluation return is NaN or infinite"


def _score_knapsack(
    env: Knapsack, problem: KnapsackProblem, tops: np.ndarray, met: list[np.ndarray], result: SeedResult
) -> None:
    """The study's evaluation: an episode scores its highest value, and a seed its most frequent score."""
    # However well it pays, an episode that was never feasible packs nothing.
    instance, tops = problem.instance, np.where(tops == INFEASIBLE, min(env.burst, 0), tops)
    tally = Counter(map(tidy, tops.tolist()))
    result.values = sorted(tally.items(), key=lambda pair: (-pair[1], pair[0]))[:5]
    best, counts = max((tidy(np.dot(counts, instance.values)), counts) for counts in map(problem.counts, met))
    result.packing = [(name, count) for name, count in zip(instance.names, counts, strict=True) if count]
    result.metrics |= {
        "value_mode": result.values[0][0],
        "value_mode_count": result.values[0][1],
        "value_mean": float(tops.mean()),
        "value_best": best,
    }
    if env.is_own:
        bound = _solve(instance).bound
        result.metrics["gap_percent"] = 100 * (1 - best / bound) if bound else 0.0
        if result.steps:
            searcher = RandomSearch().learner(problem, [result.seed], result.steps)
            searcher.train(result.steps)
            result.metrics["random_search_best"] = tidy(max(searcher.tally.best_value[0], 0))


def _gaps(
    problem: KnapsackProblem, policy: Policy, starts: list[np.ndarray], values: np.ndarray, multistart: bool
) -> dict[str, float]:
    """The mean over the instances of each method's shortfall from that instance's optimum."""
    instances: list[Instance] = [problem.instance_in(state) for state in starts]
    optima = np.array([solve(instance).bound for instance in instances])
    found: dict[str, Any] = {"": values, "best_ratio_first_": [best_ratio_first(i)[0] for i in instances]}
    if multistart:
        found["multistart_"] = [_best_from_each_item(problem, policy, state) for state in starts]
        found["best_ratio_first_multistart_"] = list(map(best_ratio_first_from_each_item, instances))
    gaps = {f"{name}gap_percent": float(100 * (1 - own / optima).mean()) for name, own in found.items()}
    return {"optimum_mean": float(optima.mean()), **gaps}


def _best_from_each_item(problem: KnapsackProblem, policy: Policy, start: np.ndarray) -> float:
    batch = Batch(problem, seeds=[0], copies=problem.items)
    batch.copies.states[:] = start
    batch.active &= batch.step(np.arange(problem.items)).ended == RUNNING
    for _ in play_out(batch, policy, None):
        pass
    return float(batch.tally.best_value[0])
