"""Collecting an iteration's steps, and their advantages."""

from dataclasses import dataclass

import numpy as np

from rewardlab.agents.ppo.inputs import Inputs
from rewardlab.agents.ppo.model import ActorCritic
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.core.compiling import compiled
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import RUNNING, TRUNCATED
from rewardlab.nn.indexing import take
from rewardlab.nn.networks import Generators


@dataclass
class Rollout:
    """Arrays are [seeds, steps, copies, ...]. The last two end in steps × copies samples, in that order."""

    observations: np.ndarray
    """One step longer than the rest: it ends with where each copy now stands."""
    rewards: np.ndarray
    ended: np.ndarray
    final_observations: dict[int, np.ndarray]
    """For each step at which an episode ended, [seeds, copies, observations]: where it ended."""
    actions: np.ndarray
    dist_params: np.ndarray

    def acted_on(self) -> np.ndarray:
        """[seeds, samples, observations]: what each action was chosen on."""
        seeds, _, _, width = self.observations.shape
        return self.observations[:, :-1].reshape(seeds, -1, width)

    def next_observations(self) -> np.ndarray:
        """[seeds, steps, copies, observations]: what each action led to."""
        next_observations = self.observations[:, 1:].copy()
        for step, final in self.final_observations.items():
            np.copyto(next_observations[:, step], final, where=self.ended[:, step, :, None] != RUNNING)
        return next_observations


def collect(model: ActorCritic, batch: Batch, steps: int, generators: Generators) -> Rollout:
    first = model.with_masks(batch.observations, batch.masks)
    seeds, copies, width = first.shape
    distribution, size = model.distribution, (seeds, steps, copies)
    draws = [distribution.noise(random, (steps, distribution.width, copies)) for random in generators]
    noise = np.stack(draws, 1)
    observations = np.empty((seeds, steps + 1, copies, width), first.dtype)
    rewards, ended = np.empty(size), np.empty(size, np.int8)
    final_observations, actions, dist_params = {}, [], []
    observations[:, 0] = first
    for t in range(steps):
        dist_params.append(model.dist_params(model.inputs(observations[:, t])))
        actions.append(distribution.sample(dist_params[-1], noise[t]))
        step = batch.step(model.env_actions(actions[-1]))
        observations[:, t + 1] = model.with_masks(batch.observations, batch.masks)
        rewards[:, t], ended[:, t] = step.rewards, step.ended
        if step.ended.any():
            final_observations[t] = model.with_masks(step.final_observations, np.zeros_like(step.masks))
    by_sample = np.concatenate(actions, -1), np.concatenate(dist_params, -1)
    return Rollout(observations, rewards, ended, final_observations, *by_sample)


def values_of(model: ActorCritic, rollout: Rollout, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """The values and the next values, [seeds, steps, copies], given the inputs of all its observations.

    At the end of an episode the next value is 0 if it terminated, and its final observation's if it was
    truncated.
    """
    values = take(model.value(inputs.columns), inputs.inverse_index).reshape(rollout.observations.shape[:-1])
    next_values = np.where(rollout.ended == RUNNING, values[:, 1:], 0)
    for step, final_observation in rollout.final_observations.items():
        if (truncated := rollout.ended[:, step] == TRUNCATED).any():
            next_values[:, step][truncated] = model.value(model.inputs(final_observation))[truncated]
    return values[:, :-1], next_values


@compiled
def _accumulate(terms: np.ndarray, ended: np.ndarray, factor: float) -> None:
    seeds, steps, copies = terms.shape
    for s in range(seeds):
        for t in range(steps - 2, -1, -1):
            for c in range(copies):
                if ended[s, t, c] == RUNNING:
                    terms[s, t, c] += factor * terms[s, t + 1, c]


def generalised_advantages(
    agent: PPOSettings, rewards: np.ndarray, values: np.ndarray, next_values: np.ndarray, ended: np.ndarray
) -> np.ndarray:
    """Generalised advantage estimates, [seeds, steps, copies]."""
    advantages = np.ascontiguousarray(rewards + agent.gamma * next_values - values, np.float64)
    _accumulate(advantages, ended, agent.gamma * agent.gae_lambda)
    return advantages
