"""Uniform random actions: the floor that a learner has to beat at the same budget."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rewardlab.agents.base import Agent, Arrays, Learner, Policy

if TYPE_CHECKING:
    from rewardlab.envs.problem import Problem


class RandomSearch(Agent):
    name: str = "random"

    def learner(self, problem: "Problem", seeds: Sequence[int], steps: int) -> Learner:
        return _Searcher(problem, seeds[0], steps)

    def policy(self, problem: "Problem", arrays: Mapping[str, np.ndarray]) -> Policy:
        own = np.random.default_rng(arrays["seed"])  # it has no likeliest action to be greedy about
        return lambda observations, random: _any_actions(problem, observations, random or own)


def _any_actions(problem: "Problem", observations: np.ndarray, random: np.random.Generator) -> np.ndarray:
    from rewardlab.envs.problem import Choices

    size = len(observations), problem.actions.width
    if problem.items:
        allowed = observations[:, : problem.items].cumsum(1)
        return (allowed <= random.random(size) * allowed[:, -1:]).sum(1, keepdims=True)
    if isinstance(problem.actions, Choices):
        return random.integers(problem.actions.sizes, size=size)
    return problem.actions.from_unit(random.uniform(-1, 1, size))


class _Searcher(Learner):
    def __init__(self, problem: "Problem", seed: int, steps: int) -> None:
        from rewardlab.envs.batch import Batch

        super().__init__()
        self.seed, self.budget = seed, steps
        # Few enough copies that little of the budget is left in unfinished episodes.
        self.batch = Batch(problem, [seed], copies=min(max(steps // (50 * problem.episode_steps), 1), 100))
        self.tally = self.batch.tally

    def train(self, until: int) -> None:
        from rewardlab.envs.streams import Purpose, generator

        batch = self.batch
        while self.steps < until:
            batch.active[0, self.budget - self.steps :] = False
            random = generator(self.seed, Purpose.EXPLORATION, self.steps)
            batch.step(_any_actions(batch.problem, batch.observations[0], random))
            self.steps += int(batch.active.sum())

    def policy_arrays(self, position: int) -> Arrays:
        return {"seed": np.array([self.seed])}

    def state(self) -> Arrays:
        return self.batch.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.batch.restore(state)

    def close(self) -> None:
        self.batch.close()
