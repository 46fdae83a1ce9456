"""Uniform random actions: the floor that a learner has to beat at the same budget."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from rewardlab.agents.base import Agent, Arrays, BatchLearner, Learner, Policy
from rewardlab.envs.problem import Problem


class RandomSearch(Agent):
    """Takes allowed actions uniformly at random, in training and in evaluation.

    Args:
        name: The label in results.

    Example:
        >>> job = rl.Job(env=rl.CartPole(), agent=rl.RandomSearch(), seeds=1, steps=100, episodes=20)
        >>> (row,) = rl.run(job, launcher=rl.this_process, wandb={"mode": "disabled"}).rows()
        >>> row["score"] < 50
        True
    """

    honours_masks: ClassVar[bool] = True
    can_be_greedy: ClassVar[bool] = False
    name: str = "random"

    def learner(self, problem: Problem, seeds: Sequence[int], steps: int) -> Learner:
        return _Searcher(problem, seeds[0], steps)

    def policy(self, problem: Problem, arrays: Mapping[str, np.ndarray]) -> Policy:
        own = np.random.default_rng(arrays["seed"])  # it has no likeliest action to be greedy about
        return lambda seen, random, masks=None: problem.actions.sample(random or own, len(seen), masks)


class _Searcher(BatchLearner):
    def __init__(self, problem: Problem, seed: int, steps: int) -> None:
        from rewardlab.envs.batch import Batch

        self.seed, self.budget = seed, steps
        # Few enough copies that little of the budget is left in unfinished episodes.
        copies = 1 if problem.exclusive else min(max(steps // (50 * problem.episode_steps), 1), 100)
        super().__init__(Batch(problem, [seed], copies))

    def train(self, until: int) -> None:
        from rewardlab.core.streams import Purpose, generator

        batch = self.batch
        while self.steps < until:
            batch.active[0, self.budget - self.steps :] = False
            random = generator(self.seed, Purpose.EXPLORATION, self.steps)
            masks = None if batch.masks is None else batch.masks[0]
            batch.step(batch.problem.actions.sample(random, batch.active.size, masks))
            self.steps += int(batch.active.sum())

    def policy_arrays(self, position: int) -> Arrays:
        return {"seed": np.array([self.seed])}
