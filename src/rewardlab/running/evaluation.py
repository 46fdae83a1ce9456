"""Scoring a policy on episodes that training never saw."""

from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from rewardlab.agents.base import Policy
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.batch import BONUS, LENGTH, RETURN, Batch
from rewardlab.envs.problem import RUNNING, Problem

ENDLESS = 16
"""If the default limit cuts this many episodes and none ends, more of them would only cost time."""


def side_by_side(problem: Problem) -> int:
    """How many evaluation episodes run at once."""
    if not problem.compiled:
        return 1 if problem.exclusive else 16
    return max(4_000 // problem.items, 1) if problem.items else 1_000


def play_out(batch: Batch, policy: Policy, random: np.random.Generator | None) -> Iterator[None]:
    """Step one seed's active copies until each has ended its episode. Yields after each step."""
    active, actions = batch.active[0], np.zeros((batch.active.size, batch.problem.actions.width))
    while active.any():
        masks = None if batch.masks is None else batch.masks[0, active]
        actions[active] = policy(batch.observations[0, active], random, masks)
        active &= batch.step(actions).ended[0] == RUNNING
        yield


def play_episodes(
    problem: Problem,
    policy: Policy,
    seed: int,
    episodes: int,
    greedy: bool,
    at_start: Callable[[np.ndarray], None] | None = None,
) -> tuple[np.ndarray, Batch]:
    """A row for each episode (RETURN, BONUS, LENGTH, TOP), and the closed batch, for its tally.

    `at_start` is shown each episode's first state.
    """
    random = None if greedy else generator(seed, Purpose.EVALUATION_ACTIONS)
    copies, rows = min(episodes, side_by_side(problem)), []
    with closing(Batch(problem, [seed], copies, Purpose.EVALUATION)) as batch:
        for played in range(0, episodes, copies):
            wanted = min(copies, episodes - played)
            batch.active[0] = np.arange(copies) < wanted
            for state in batch.copies.states[:wanted] if at_start else ():
                at_start(state)  # type: ignore[misc]
            for _ in play_out(batch, policy, random):
                pass
            rows.append(batch.copies.last_episode[:wanted].copy())
            if problem.cut_episodes(batch.dynamics).get("episodes_cut", 0) == played + wanted >= ENDLESS:
                break
    return np.concatenate(rows), batch


def return_metrics(episodes: np.ndarray) -> dict[str, float]:
    scores = episodes[:, RETURN] - episodes[:, BONUS]
    return {
        "return_mean": float(scores.mean()),
        "return_std": float(scores.std()),
        "return_with_bonus": float(episodes[:, RETURN].mean()),
        "episode_length": float(episodes[:, LENGTH].mean()),
    }
