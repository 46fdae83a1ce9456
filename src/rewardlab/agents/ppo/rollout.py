"""Collecting an iteration's steps, and their advantages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rewardlab.agents.ppo.model import Model
from rewardlab.core.compiling import compiled
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import RUNNING, TRUNCATED


@dataclass
class Rollout:
    """Arrays are [seeds, steps, copies, ...]. Tensors end in steps × copies samples, in that order."""

    observations: np.ndarray
    """One step longer than the rest: it ends with where each copy now stands."""
    rewards: np.ndarray
    feasible: np.ndarray
    ended: np.ndarray
    endings: dict[int, np.ndarray]
    """For each step at which an episode ended, [seeds, copies, observations]: where it ended."""
    actions: Tensor
    shapes: Tensor

    def seen(self) -> np.ndarray:
        """[seeds, samples, observations]: what each action was chosen on."""
        seeds, _, _, width = self.observations.shape
        return self.observations[:, :-1].reshape(seeds, -1, width)

    def reached(self) -> np.ndarray:
        """[seeds, steps, copies, observations]: what each action led to."""
        reached = self.observations[:, 1:].copy()
        for step, ending in self.endings.items():
            np.copyto(reached[:, step], ending, where=self.ended[:, step, :, None] != RUNNING)
        return reached


@torch.no_grad()
def collect(model: Model, batch: Batch, steps: int, generators: Sequence[np.random.Generator]) -> Rollout:
    first = model.with_masks(batch.observations, batch.masks)
    seeds, copies, width = first.shape
    head, size = model.head, (seeds, steps, copies)
    noise = model.tensor(
        np.stack([head.noise(random, (steps, head.width, copies)) for random in generators], 1)
    )
    observations = np.empty((seeds, steps + 1, copies, width), first.dtype)
    rewards, feasible, ended = np.empty(size), np.empty(size, bool), np.empty(size, np.int8)
    endings, actions, shapes = {}, [], []
    observations[:, 0] = first
    for t in range(steps):
        shapes.append(model.shape(model.inputs(observations[:, t])))
        actions.append(head.sample(shapes[-1], noise[t]))
        step = batch.step(model.env_actions(actions[-1]))
        observations[:, t + 1] = model.with_masks(batch.observations, batch.masks)
        rewards[:, t], feasible[:, t], ended[:, t] = step.rewards, step.feasible, step.ended
        if step.ended.any():
            endings[t] = model.with_masks(
                step.reached, None if batch.masks is None else np.zeros_like(batch.masks)
            )
    return Rollout(
        observations, rewards, feasible, ended, endings, torch.cat(actions, -1), torch.cat(shapes, -1)
    )


@torch.no_grad()
def values_of(model: Model, rollout: Rollout) -> tuple[np.ndarray, np.ndarray]:
    """The value before and after each step, [seeds, steps, copies].

    After the last step of an episode it is 0 if the episode terminated, and the value of where it
    stood if it was only cut off.
    """

    def value(observations: np.ndarray) -> np.ndarray:
        flat = observations.reshape(len(observations), -1, observations.shape[-1])
        return model.value(model.inputs(flat)).cpu().numpy().reshape(observations.shape[:-1])

    values = value(rollout.observations)
    after = np.where(rollout.ended == RUNNING, values[:, 1:], 0)
    for step, ending in rollout.endings.items():
        if (cut := rollout.ended[:, step] == TRUNCATED).any():
            after[:, step][cut] = value(ending)[cut]
    return values[:, :-1], after


@compiled
def _accumulate(terms: np.ndarray, ended: np.ndarray, factor: float) -> None:
    seeds, steps, copies = terms.shape
    for s in range(seeds):
        for t in range(steps - 2, -1, -1):
            for c in range(copies):
                if ended[s, t, c] == RUNNING:
                    terms[s, t, c] += factor * terms[s, t + 1, c]


def advantages_of(
    rewards: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """Generalised advantage estimates, [seeds, steps, copies]."""
    advantages = np.ascontiguousarray(rewards + gamma * after - before, np.float64)
    _accumulate(advantages, ended, gamma * gae_lambda)
    return advantages
