"""The off-policy loop: take some steps, keep them, and learn from minibatches of all that are kept."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rewardlab.agents.base import Arrays, BatchLearner, fill
from rewardlab.agents.network_model import NetworkModel
from rewardlab.agents.replay.buffer import ReplayBuffer, Steps
from rewardlab.agents.replay.settings import SAMPLED_AT_ONCE, ReplaySettings
from rewardlab.agents.schedule import annealed
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import RUNNING, Problem
from rewardlab.nn.networks import Generators
from rewardlab.nn.normalisers import RewardScaler

Report = Callable[[], Mapping[str, np.ndarray]]
"""Gives a gradient step's diagnostics, for each sample. Only an iteration's last one is called."""


class Minibatch(NamedTuple):
    """One seed's n-step transitions, as its networks take them: [1, ..., samples]."""

    inputs: np.ndarray
    next_inputs: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray


class ReplayLearner(BatchLearner):
    def __init__(
        self, agent: ReplaySettings, problem: Problem, model: NetworkModel, seeds: Sequence[int], steps: int
    ) -> None:
        self.settings, self.model, self.seeds, self.budget = agent, model, seeds, steps
        super().__init__(Batch(problem, seeds, agent.copies))
        self.buffer = ReplayBuffer(self._blank(1), math.ceil(min(agent.buffer_size, steps) / agent.copies))
        self.scaler = RewardScaler(len(seeds), agent.copies, agent.gamma)
        self.learning_starts = min(agent.learning_starts, steps // 5)

    action_width: int
    """Of an action as the buffer keeps it."""

    @abstractmethod
    def draw_noise(self, random: np.random.Generator, steps: int) -> np.ndarray:
        """[steps, ..., copies]: what `explore` needs of one seed's random numbers."""

    @abstractmethod
    def explore(
        self, inputs: np.ndarray, noise: np.ndarray, is_random: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """[seeds, copies, action width]: the actions for the buffer, and for the environment."""

    @abstractmethod
    def learn(self, minibatch: Minibatch, lr: float, seeds: slice, random: np.random.Generator) -> Report:
        """One gradient step of one seed."""

    @abstractmethod
    def weights(self) -> Arrays:
        """Views of all that `learn` changes."""

    def train(self, until: int) -> None:
        with np.errstate(all="ignore"):  # a failed seed's NaNs stay in its own rows
            while self.steps < until and len(self.failures) < len(self.seeds):
                self._iterate()

    def _iterate(self) -> None:
        agent = self.settings
        generators = [generator(seed, Purpose.EXPLORATION, self.steps) for seed in self.seeds]
        length = math.ceil(min(agent.batch_steps, self.budget - self.steps) / agent.copies)
        steps = self._collect(length, generators)
        self.check_steps(steps.rewards, steps.observations, steps.next_observations)
        self.buffer.add(steps)
        self.model.encoder.update(steps.observations.reshape(len(self.seeds), length * agent.copies, -1))
        if agent.scale_rewards:
            self.scaler(steps.rewards, steps.ended != RUNNING)
        if self.steps + length * agent.copies >= self.learning_starts:
            self._optimise(generators)
        self.steps += length * agent.copies

    def _blank(self, length: int) -> Steps:
        problem, size = self.batch.problem, (len(self.seeds), length, self.settings.copies)
        observations = np.zeros((2, *size, len(problem.observations) + problem.mask_size), problem.precision)
        actions = np.zeros((*size, self.action_width), np.float32)
        return Steps._make([*observations, actions, np.zeros(size), np.zeros(size, np.int8)])

    def _collect(self, length: int, generators: Generators) -> Steps:
        model, batch, steps = self.model, self.batch, self._blank(length)
        noise = np.stack([self.draw_noise(random, length) for random in generators], 1)
        observations = model.with_masks(batch.observations, batch.masks)
        for t in range(length):
            is_random = self.steps < self.learning_starts
            steps.actions[:, t], actions = self.explore(model.inputs(observations), noise[t], is_random)
            step = batch.step(actions)
            steps.observations[:, t] = observations
            steps.rewards[:, t], steps.ended[:, t] = step.rewards, step.ended
            steps.next_observations[:, t] = observations = model.with_masks(batch.observations, batch.masks)
            if step.ended.any():
                final, is_over = (
                    model.with_masks(step.final_observations, step.final_masks),
                    step.ended != RUNNING,
                )
                steps.next_observations[:, t][is_over] = final[is_over]
        return steps

    def _optimise(self, generators: Generators) -> None:
        agent, count = self.settings, len(self.seeds)
        lr, scales = annealed(agent.lr, agent.lr_end, self.steps / self.budget), self.scaler.scale()
        latest: Arrays = {name: np.full(count, np.nan) for name in self.latest}
        for position, random in enumerate(generators):
            if position not in self.failures:
                for minibatch in self._minibatches(position, random, scales[position]):
                    report = self.learn(minibatch, lr, slice(position, position + 1), random)
                for name, numbers in report().items():
                    latest.setdefault(name, np.full(count, np.nan))[position] = numbers.mean()
        self.latest = latest
        if latest:
            self.check_loss(np.isfinite(sum(latest.values())))

    def _minibatches(self, position: int, random: np.random.Generator, scale: float) -> Iterator[Minibatch]:
        agent, seeds, size = self.settings, slice(position, position + 1), self.settings.minibatch
        at_once = max(SAMPLED_AT_ONCE // size, 1)
        for done in range(0, agent.gradient_steps, at_once):
            count = min(at_once, agent.gradient_steps - done)
            sample = self.buffer.sample(position, random, count * size, agent.n_steps, agent.gamma)
            arrays = (
                self.model.inputs(sample.observations[None], seeds),
                self.model.inputs(sample.next_observations[None], seeds),
                sample.actions.T[None],
                (sample.returns / scale).astype(np.float32)[None],
                sample.discounts.astype(np.float32)[None],
            )
            split = (
                np.moveaxis(array.reshape(*array.shape[:-1], count, size), -2, 0).copy() for array in arrays
            )
            yield from map(Minibatch, *split)

    def policy_arrays(self, position: int) -> Arrays:
        return self.model.policy_arrays(position)

    def _views(self) -> Arrays:
        scaler = {f"scaler.{name}": array for name, array in self.scaler.arrays.items()}
        return self.weights() | self.model.encoder.moments | scaler

    def state(self) -> Arrays:
        return self._views() | self.buffer.state() | super().state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        fill(self._views(), state)
        self.buffer.restore(state)
        super().restore(state)
