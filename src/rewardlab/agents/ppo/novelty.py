"""A count-based bonus for states that a seed has seldom met."""

import numpy as np

from rewardlab.agents.hashing import EMPTY, fingerprints, slot_of
from rewardlab.agents.ppo.extensions import Extension
from rewardlab.agents.ppo.rollout import Rollout
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.compiling import compiled
from rewardlab.envs.problem import Problem

SLOTS = 2**16
"""Each seed counts at most half as many states; the rest stay new."""


@compiled
def _visit(keys: np.ndarray, counts: np.ndarray, used: np.ndarray, met: np.ndarray, out: np.ndarray) -> None:
    """Count the states `met`, except EMPTY ones, and write each one's bonus."""
    for s in range(len(met)):
        for k in range(met.shape[1]):
            if met[s, k] != EMPTY:
                slot = slot_of(keys[s], met[s, k])
                if keys[s, slot] == EMPTY and 2 * used[s] < SLOTS:
                    keys[s, slot] = met[s, k]
                    used[s] += 1
                counts[s, slot] += keys[s, slot] != EMPTY
                out[s, k] = max(counts[s, slot], 1) ** -0.5


class Novelty(Extension):
    def __init__(self, agent: PPOSettings, problem: Problem, seeds: int) -> None:
        self.problem, self.weight, self.until = problem, agent.novelty, agent.exploring_share
        self.width = len(problem.observations) - problem.bookkeeping
        self.arrays = {
            "keys": np.zeros((seeds, SLOTS), np.int64),
            "counts": np.zeros((seeds, SLOTS), np.int32),
            "used": np.zeros(seeds, np.int64),
        }

    def rewards(self, rollout: Rollout, rewards: np.ndarray, progress: float) -> np.ndarray:
        if progress >= self.until:
            return rewards
        observations = rollout.next_observations()
        met = fingerprints(observations, self.width)
        met = np.where(self.problem.worth_exploring(observations), met, EMPTY).reshape(len(rewards), -1)
        bonus = np.zeros(met.shape)
        _visit(self.arrays["keys"], self.arrays["counts"], self.arrays["used"], met, bonus)
        return rewards + self.weight * (1 - progress / self.until) * bonus.reshape(rewards.shape)
