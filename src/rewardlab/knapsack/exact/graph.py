"""A knapsack environment as tables, filled in by its own code."""

from dataclasses import dataclass

import numpy as np

from rewardlab.core.compiling import compiled
from rewardlab.envs.problem import RUNNING
from rewardlab.knapsack.adjusting import Adjusting, moved
from rewardlab.knapsack.exact.states import States, earnings
from rewardlab.knapsack.picking import Picking
from rewardlab.knapsack.rewards import Rewards

ENDED = -1


@dataclass(frozen=True)
class Graph:
    """At each step the agent, at a packing and a best value so far, chooses an outcome."""

    states: States
    stages: list[np.ndarray]
    """Each is [packings, choices]. A choice in each, first to last, leads from a packing to an outcome."""
    packings: np.ndarray
    """[outcomes]: the packing that each arrives at."""
    rewards: np.ndarray
    """[outcomes, bests]"""
    bonus_paid: np.ndarray
    """[outcomes, bests]: 1 where a bonus on the optimum would be earned, and 0 elsewhere."""
    following: np.ndarray
    """[outcomes, bests]: the next state as a flat index into [packings, bests], or ENDED."""

    @property
    def start(self) -> int:
        """The empty knapsack."""
        return int(np.flatnonzero(~self.states.counts.any(axis=1))[0])


def build_graph(states: States, optimal_above: float) -> Graph:
    dynamics = states.problem.dynamics
    assert isinstance(dynamics, Adjusting | Picking)
    burst = min(optimal_above, 0.0)
    on_optimum = Rewards(dynamics.rewards.improvement, burst, np.array([optimal_above]), np.ones(1))
    if isinstance(dynamics, Adjusting):
        return _adjusting(states, dynamics, on_optimum)
    return _picking(states, dynamics, on_optimum)


def _adjusting(states: States, dynamics: Adjusting, on_optimum: Rewards) -> Graph:
    """The outcomes are the packings themselves."""
    rows, move = np.arange(len(states.counts)), np.vectorize(moved, excluded={0})
    neighbours = []
    for change in (-1.0, 1.0):
        after = np.empty_like(states.counts)
        for item, column in enumerate(states.counts.T):
            distinct, places = np.unique(column, return_inverse=True)
            after[:, item] = move(dynamics, item, distinct, change)[places]
        neighbours += _rows_after(states.counts, after)
    if dynamics.single:
        stages = [np.column_stack([rows, *neighbours])]
    else:
        # One item at a time, and removals first, so that the way between two packings that fit also fits.
        stages = [np.column_stack([rows, neighbour]) for neighbour in neighbours]
    values, bests = states.values[:, None], states.bests
    next_best = np.searchsorted(bests, np.maximum(values, bests)) if dynamics.rewards.improvement else 0
    return Graph(
        states,
        stages,
        packings=rows,
        rewards=earnings(dynamics.rewards, values, bests)[0],
        bonus_paid=earnings(on_optimum, values, bests)[1].round(),
        following=rows[:, None] * len(bests) + next_best,
    )


def _picking(states: States, dynamics: Picking, on_optimum: Rewards) -> Graph:
    """There is an outcome for each packing and item."""
    problem, shape = states.problem, states.counts.shape
    packings = np.column_stack(_rows_after(states.counts, states.counts + 1))
    state, observation = np.zeros(problem.state_size), np.zeros(len(problem.observations))
    dynamics.reset(state, 0, observation)
    known, rewards, running = np.tile(state, (shape[0], 1)), np.empty(shape), np.empty(shape, bool)
    _pick_all(dynamics, known, state, np.zeros(1), observation, packings, rewards, running)
    _, bonus = earnings(on_optimum, states.values[packings], states.values[:, None])
    return Graph(
        states,
        stages=[np.arange(packings.size).reshape(shape)],
        packings=packings.ravel(),
        rewards=rewards.reshape(-1, 1),
        bonus_paid=bonus.round().reshape(-1, 1),
        following=np.where(running, packings, ENDED).reshape(-1, 1),
    )


@compiled
def _pick_all(
    dynamics: Picking,
    known: np.ndarray,
    state: np.ndarray,
    action: np.ndarray,
    observation: np.ndarray,
    packings: np.ndarray,
    rewards: np.ndarray,
    running: np.ndarray,
) -> None:
    """Try each item on each packing. A pick leads to a later row, whose state is thus `known` in time."""
    for row in range(len(packings)):
        misfit = -1  # all items that do not fit have the same effect, so one of them stands for the rest
        for item in range(packings.shape[1]):
            if packings[row, item] == row:
                if misfit >= 0:
                    rewards[row, item], running[row, item] = rewards[row, misfit], running[row, misfit]
                    continue
                misfit = item
            for k in range(len(state)):
                state[k] = known[row, k]
            action[0] = item
            reward, _, ended = dynamics.step(state, action, observation)
            rewards[row, item], running[row, item] = reward, ended == RUNNING
            if state[item] == known[row, item]:
                packings[row, item] = row
            elif packings[row, item] != row:
                for k in range(len(state)):
                    known[packings[row, item], k] = state[k]


def _rows_after(counts: np.ndarray, after: np.ndarray) -> list[np.ndarray]:
    """For each item, the row that each packing becomes with that count from `after`; its own if none."""
    # As big-endian bytes, the rows sort as they are listed. No count is below −2.
    digits = (counts + 2).astype(">u2", order="C")
    wanted = digits.view(f"V{2 * counts.shape[1]}")[:, 0]
    listed, found = wanted.copy(), []
    for item in range(counts.shape[1]):
        digits[:, item] = after[:, item] + 2
        places = listed.searchsorted(wanted).clip(max=len(listed) - 1)
        found.append(np.where(listed[places] == wanted, places, np.arange(len(listed))))
        digits[:, item] = counts[:, item] + 2
    return found
