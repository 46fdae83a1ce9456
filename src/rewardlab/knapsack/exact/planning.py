"""The best path through a graph, by backward induction."""

from typing import NamedTuple

import numpy as np

from rewardlab.core.compiling import compiled
from rewardlab.knapsack.exact.graph import ENDED, Graph

# Returns this close, relative to the numbers summed, differ only by rounding.
TIE = 2e-14


class Path(NamedTuple):
    """An index into a graph's [outcomes, bests] tables, with an entry for each step."""

    outcomes: np.ndarray
    bests: np.ndarray


def best_path(graph: Graph, rewards: np.ndarray, gamma: float = 1.0) -> Path:
    """Of the paths with the highest return, one that meets the highest value, and meets it soonest."""
    states, following = graph.states, graph.following
    values = states.values[graph.packings][:, None]
    width = len(states.bests)
    outcomes: np.ndarray = np.arange(len(rewards), dtype=np.int32).repeat(width).reshape(rewards.shape)
    scale = float(states.values.max())

    # From each state on: the return, the highest value, and the steps until it. The last entry is ENDED's.
    returns, tops, waits = np.zeros((3, len(states.counts) * width + 1))
    policy = []
    for _ in range(states.steps):
        later_top = tops[following]
        gain, top = rewards + gamma * returns[following], np.maximum(values, later_top)
        wait = np.where(values >= later_top, 0, waits[following] + 1)
        chosen = outcomes
        for stage in reversed(graph.stages):
            offered, chosen = chosen, np.empty((len(stage), width), np.int32)
            _choose(stage, offered, (gain, top, wait), scale, chosen)
        places = (chosen * width + np.arange(width)).ravel()
        returns[:-1], tops[:-1], waits[:-1] = gain.take(places), top.take(places), wait.take(places)
        policy.append(chosen.ravel())

    state, taken = graph.start * width, []
    while policy and state != ENDED:
        taken.append((policy.pop()[state], state % width))
        state = following[taken[-1]]
    return Path(*np.array(taken).T)


@compiled
def _choose(
    stage: np.ndarray, offered: np.ndarray, criteria: tuple[np.ndarray, ...], scale: float, chosen: np.ndarray
) -> None:
    """For each state, the best of the outcomes that its choices in this stage offer."""
    gain, top, wait = criteria
    for row in range(len(stage)):
        for best in range(chosen.shape[1]):
            held = offered[stage[row, 0], best]
            for choice in range(1, stage.shape[1]):
                rival = offered[stage[row, choice], best]
                lead = gain[rival, best] - gain[held, best]
                if abs(lead) <= TIE * (scale + abs(gain[held, best])):
                    lead = top[rival, best] - top[held, best]
                    if lead == 0:
                        lead = wait[held, best] - wait[rival, best]
                if lead > 0:
                    held = rival
            chosen[row, best] = held
