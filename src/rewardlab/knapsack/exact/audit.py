"""What a perfect learner would do with a knapsack reward."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.knapsack.exact.graph import Graph, build_graph
from rewardlab.knapsack.exact.optimum import solve
from rewardlab.knapsack.exact.planning import Path, best_path
from rewardlab.knapsack.exact.states import Limits, TooLarge, list_states
from rewardlab.knapsack.exact.verdict import Audit
from rewardlab.knapsack.instance import INFEASIBLE, TOLERANCE, tidy
from rewardlab.knapsack.settings import KnapsackSettings

LIMITS = Limits(packings=500_000, states=20_000_000)
CHEAP = Limits(packings=20_000, states=1_000_000)
CHEAP_STEPS, CHEAP_ITEMS, CHEAP_BUDGET = 500, 100, 5_000_000


def auditor(env: KnapsackSettings, cheap: bool) -> Callable[[float], Audit] | None:
    if not cheap:
        list_states(env, LIMITS)  # refuses at once what is too large
    return partial(audit, env) if not cheap or is_cheap(env) else None


def is_cheap(env: KnapsackSettings) -> bool:
    """Whether `audit` is small enough to take under a second, once compiled."""
    if len(env.chosen_instance.names) > CHEAP_ITEMS:
        return False
    try:
        states = list_states(env, CHEAP)
    except TooLarge:
        return False
    return states.steps <= CHEAP_STEPS and solve(env.chosen_instance, CHEAP_BUDGET).proven


def audit(env: KnapsackSettings, gamma: float = 1.0) -> Audit:
    """The best paths, undiscounted and at `gamma`. Refuses one beyond LIMITS."""
    if not 0 <= gamma <= 1:
        raise InputError(f"The audit needs a γ from 0 to 1, not {gamma}.")
    states, optimum = list_states(env, LIMITS), solve(env.chosen_instance)
    if not optimum.proven:
        raise InputError(
            f"The audit needs the optimum, which is only known to be from {optimum.value:.12g} to "
            f"{optimum.bound:.12g}. Use fewer items, or lower env.capacity or env.max_count."
        )
    optimal_above = float(np.dot(optimum.counts, env.chosen_instance.values)) * (1 - TOLERANCE)
    graph = build_graph(states, optimal_above)

    def values_along(path: Path) -> list[float | None]:
        return [
            None if value == INFEASIBLE else optimum.value if value > optimal_above else tidy(value)
            for value in states.values[graph.packings[path.outcomes]].tolist()
        ]

    path = best_path(graph, graph.rewards)
    discounted = path if gamma == 1 else best_path(graph, graph.rewards, gamma)
    best_return, top = _return(graph, path), _highest(values_along(path))
    reaches_optimum = top >= optimum.value
    return Audit(
        optimum=optimum.value,
        best_return=tidy(best_return),
        best_path_value=top,
        path=values_along(path),
        path_counts=states.counts[graph.packings[path.outcomes]].astype(int).tolist(),
        reaches_optimum=reaches_optimum,
        gamma=float(gamma),
        discounted_return=tidy(_return(graph, discounted, gamma)),
        discounted_path=values_along(discounted),
        discounted_path_value=_highest(values_along(discounted)),
        bonus_needed=0.0 if reaches_optimum else _bonus_needed(graph, best_return),
    )


def _return(graph: Graph, path: Path, gamma: float = 1.0) -> float:
    return math.fsum(reward * gamma**step for step, reward in enumerate(graph.rewards[path].tolist()))


def _highest(values: list[float | None]) -> float:
    return max([0.0, *(value for value in values if value is not None)])


def _bonus_needed(graph: Graph, best_return: float) -> float | None:
    """The least, over all paths that would earn the bonus, of the shortfall in return per payment.

    Dinkelbach's method: the best path under one path's break-even bonus has a lower one, or none has.
    """
    path, needed = best_path(graph, graph.bonus_paid), math.inf
    while payments := float(graph.bonus_paid[path].sum()):
        break_even = (best_return - _return(graph, path)) / payments
        if break_even >= needed:
            break
        needed = break_even
        path = best_path(graph, graph.rewards + needed * graph.bonus_paid)
    return None if needed == math.inf else tidy(needed)
