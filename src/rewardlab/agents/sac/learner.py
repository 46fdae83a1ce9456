"""Soft actor-critic (Haarnoja et al., 2018): twin critics, a reparameterised actor, a learned temperature."""

import math
from collections.abc import Sequence

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.agents.replay.learner import Minibatch, ReplayLearner, Report
from rewardlab.agents.sac.actor import Actor, Draw
from rewardlab.agents.sac.settings import SACSettings
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.problem import Problem
from rewardlab.nn.adam import Adam
from rewardlab.nn.networks import Network, TargetNetwork


class SACLearner(ReplayLearner):
    model: Actor

    def __init__(self, agent: SACSettings, problem: Problem, seeds: Sequence[int], steps: int) -> None:
        self.agent, self.action_width = agent, problem.actions.width
        super().__init__(agent, problem, Actor(agent, problem, seeds), seeds, steps)
        generators = [generator(seed, Purpose.WEIGHTS, 1) for seed in seeds]
        sizes = (self.model.encoder.size + self.action_width, *agent.hidden, 1)
        self.actor = self.model.policy_network
        self.critics = [Network(sizes, generators, relu=True) for _ in range(2)]
        self.targets = [TargetNetwork(critic) for critic in self.critics]
        self.log_temperature = np.full((len(seeds), 1), math.log(agent.temperature), np.float32)
        self.critic_adam = Adam({f"critic.{k}": critic.weights for k, critic in enumerate(self.critics)})
        self.actor_adam = Adam({"policy": self.actor.weights, "temperature": self.log_temperature})

    def draw_noise(self, random: np.random.Generator, steps: int) -> np.ndarray:
        size = steps, self.action_width, self.agent.copies
        if self.steps < self.learning_starts:
            return random.uniform(-1, 1, size).astype(np.float32)
        return random.standard_normal(size, np.float32)

    def explore(
        self, inputs: np.ndarray, noise: np.ndarray, is_random: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        actions = noise if is_random else Draw(self.actor(inputs), noise).actions
        return actions.transpose(0, 2, 1), self.model.env_actions(actions)

    def learn(self, minibatch: Minibatch, lr: float, seeds: slice, random: np.random.Generator) -> Report:
        temperature = float(np.exp(self.log_temperature[seeds.start, 0]))
        next_noise, noise = random.standard_normal((2, *minibatch.actions.shape), np.float32)
        of_critics = self._learn_values(minibatch, next_noise, temperature, lr, seeds)
        of_actor = self._learn_policy(minibatch.inputs, noise, temperature, lr, seeds)
        return lambda: {**of_critics(), **of_actor(), "temperature": np.array(temperature)}

    def _learn_values(
        self, minibatch: Minibatch, noise: np.ndarray, temperature: float, lr: float, seeds: slice
    ) -> Report:
        """Each critic descends the mean of (Q(s, a) − R − γⁿ·(min Q′(s′, a′) − α·log π(a′|s′)))²."""
        draw = Draw(self.actor(minibatch.next_inputs, seeds), noise)
        next_pairs = np.concatenate([minibatch.next_inputs, draw.actions], 1)
        next_values = np.minimum(self.targets[0](next_pairs, seeds), self.targets[1](next_pairs, seeds))
        targets = minibatch.returns + minibatch.discounts * (next_values - temperature * draw.log_probs())
        pairs, errors, gradients = np.concatenate([minibatch.inputs, minibatch.actions], 1), [], []
        for critic in self.critics:
            errors.append(critic(pairs, seeds) - targets)
            gradients.append(critic.gradient(errors[-1] * (2 / targets.size)))
        self.critic_adam.step(gradients, lr, seeds)
        for target in self.targets:
            target.follow(self.agent.tau, seeds)
        return lambda: {"value_loss": np.square(errors), "q_value": targets + np.array(errors)}

    def _learn_policy(
        self, inputs: np.ndarray, noise: np.ndarray, temperature: float, lr: float, seeds: slice
    ) -> Report:
        """Descend the means of α·log π(a|s) − min Q(s, a), and of log α·(entropy − target entropy)."""
        draw, samples = Draw(self.actor(inputs, seeds), noise), inputs.shape[2]
        pairs, log_probs = np.concatenate([inputs, draw.actions], 1), draw.log_probs()
        first, second = (critic(pairs, seeds) for critic in self.critics)
        is_first = (first <= second).astype(np.float32)
        pair_grad = self.critics[0].input_gradient(-is_first) + self.critics[1].input_gradient(is_first - 1)
        grad = draw.grad(pair_grad[:, -self.action_width :], temperature) / samples
        excess = -log_probs.sum(1, keepdims=True) / samples - self.agent.target_entropy * self.action_width
        self.actor_adam.step([self.actor.gradient(grad), excess], lr, seeds)
        return lambda: {
            "policy_loss": temperature * log_probs - np.minimum(first, second),
            "entropy": -log_probs,
        }

    def weights(self) -> Arrays:
        critics = {f"critics.{name}": array for name, array in self.critic_adam.state().items()}
        targets = {f"target.{k}": target.weights for k, target in enumerate(self.targets)}
        return self.actor_adam.state() | critics | targets
