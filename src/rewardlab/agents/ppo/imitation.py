"""Self-imitation late in a run, so that the best behaviour found is not forgotten."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.agents.hashing import EMPTY, fingerprints
from rewardlab.agents.ppo.extensions import Extension
from rewardlab.agents.ppo.memory import Memory, best_path, empty_memories, packed, remember, unpack
from rewardlab.agents.ppo.model import ActorCritic
from rewardlab.agents.ppo.rollout import Rollout
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import RUNNING, TERMINATED, Problem

PLANS = 6
"""How often the best episode is looked for anew."""


class Imitation(Extension):
    """Raises the probability of the best episode that a seed's own steps can be spliced into.

    The spliced actions are played once more, which yields their observations without storing any. If
    they earn other rewards than before, the environment is random and nothing is imitated.
    """

    def __init__(
        self, agent: PPOSettings, problem: Problem, model: ActorCritic, seeds: Sequence[int], steps: int
    ) -> None:
        self.agent, self.problem, self.model, self.seeds = agent, problem, model, seeds
        self.memories = empty_memories(len(seeds), steps, problem.actions.width)
        self.arrays = {
            "ages": np.zeros((len(seeds), agent.copies)),
            "plan": np.full(1, -1),
            "paths": np.full((len(seeds), problem.episode_steps), -1),
        }
        self.demonstration: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
        self.inputs: np.ndarray | None = None

    def state(self) -> Arrays:
        return self.arrays | packed(self.memories)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.arrays["paths"] = state["paths"].copy()  # as long as episodes could be when it was saved
        super().restore(state)
        unpack(state, self.memories)

    def _memory(self, position: int) -> Memory:
        return Memory._make(array[position] for array in self.memories)

    def rewards(self, rollout: Rollout, rewards: np.ndarray, progress: float) -> np.ndarray:
        self._remember(rollout)
        share = self.agent.exploring_share
        if progress >= share:
            plan = int(PLANS * (progress - share) / (1 - share))
            fresh, self.arrays["plan"][0] = plan > self.arrays["plan"][0], plan
            if fresh or self.demonstration is None:
                self.demonstration = self._replay(replan=fresh, discrete=rollout.actions.dtype == np.int64)
            self.inputs = self.model.inputs(self.demonstration[0])
        return rewards

    def policy_gradient(self, seeds: slice) -> Any:
        """Of the episode's mean negative log-probability."""
        if self.demonstration is None or self.inputs is None:
            return None
        _, actions, weights = self.demonstration
        if not (length := np.count_nonzero(weights[seeds], axis=1).max()):
            return None
        # Padding to a neighbour's length would change how sums are rounded.
        inputs, actions, weights = (array[seeds, ..., :length] for array in (self.inputs, actions, weights))
        dist_params, actions = self.model.dist_params(inputs, seeds), np.ascontiguousarray(actions)
        grad = self.model.distribution.log_prob_grad(dist_params, actions, -weights)
        return self.model.policy_network.gradient(grad)

    def _remember(self, rollout: Rollout) -> None:
        # Ending at the time limit says nothing about the step itself, which may come earlier in a splice.
        ages, final = self.arrays["ages"], rollout.ended == TERMINATED
        for step in range(final.shape[1]):
            ages += 1
            final[:, step] &= ages < self.problem.episode_steps
            ages *= rollout.ended[:, step] == RUNNING
        seeds = len(final)
        actions = rollout.actions.transpose(0, 2, 1).astype(np.float32)
        next_observations = rollout.next_observations()
        targets = np.where(final, EMPTY, fingerprints(next_observations)).reshape(seeds, -1)
        sources, rewards = fingerprints(rollout.acted_on()), rollout.rewards.reshape(seeds, -1)
        steps = sources, fingerprints(actions), targets, rewards, actions
        for position, kept in enumerate(self.problem.worth_exploring(next_observations).reshape(seeds, -1)):
            remember(self._memory(position), tuple(part[position, kept] for part in steps))

    def _replay(self, replan: bool, discrete: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observations, actions and weights of each seed's episode, padded to the longest."""
        batch, paths = Batch(self.problem, self.seeds, copies=1), self.arrays["paths"]
        first = self.model.with_masks(batch.observations, batch.masks)[:, 0]
        if replan:
            paths[...] = -1
            for position, start in enumerate(fingerprints(first).tolist()):
                path = best_path(self._memory(position), start, paths.shape[1])
                paths[position, : len(path)] = path
        length = max(int((paths >= 0).sum(1).max()), 1)
        slots = np.arange(len(paths))[:, None], paths[:, :length]
        actions, expected, shown = self.memories.actions[slots], self.memories.rewards[slots], slots[1] >= 0
        observations = np.empty((len(paths), length, first.shape[1]), first.dtype)
        for t in range(length):
            observations[:, t] = self.model.with_masks(batch.observations, batch.masks)[:, 0]
            if batch.masks is not None:  # a random environment may forbid now what it allowed then
                options = actions[:, t].astype(int) + self.problem.actions.starts  # type: ignore[union-attr]
                shown[shown[:, t] & ~np.take_along_axis(batch.masks[:, 0], options, 1).all(1)] = False
            batch.active[:, 0] = shown[:, t]
            earned = batch.step(self.model.distribution.for_env(actions[:, t])).rewards[:, 0]
            shown[shown[:, t] & ~np.isclose(earned, expected[:, t])] = False
        batch.close()
        weights = self.agent.imitation * shown / np.maximum(shown.sum(1, keepdims=True), 1)
        actions = (actions * shown[..., None]).transpose(0, 2, 1)
        actions = np.ascontiguousarray(actions, np.int64 if discrete else None)
        return observations, actions, weights.astype(np.float32)
