"""PPO's loop: collect steps, estimate advantages, take some epochs of gradient steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rewardlab.agents.base import Arrays, BatchLearner, fill, under
from rewardlab.agents.ppo.extensions import Extension, RewardScale
from rewardlab.agents.ppo.imitation import Imitation
from rewardlab.agents.ppo.inputs import Inputs, inputs_of
from rewardlab.agents.ppo.loss import policy_loss, value_loss
from rewardlab.agents.ppo.minibatches import Minibatch, Samples, minibatches
from rewardlab.agents.ppo.model import ActorCritic
from rewardlab.agents.ppo.novelty import Novelty
from rewardlab.agents.ppo.rollout import Rollout, collect, generalised_advantages, values_of
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.agents.schedule import annealed
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import Problem
from rewardlab.nn.networks import Generators


class PPOLearner(BatchLearner):
    def __init__(self, agent: PPOSettings, problem: Problem, seeds: Sequence[int], steps: int) -> None:
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
        # iteration's arrays would be fetched from the operating system, page by page.
        np.empty(30_000_000, np.uint8)
        self.agent, self.seeds, self.budget = agent, seeds, steps
        super().__init__(Batch(problem, seeds, agent.copies))
        self.model = ActorCritic(agent, problem, seeds)
        self.kl_coef = np.full((len(seeds), 1), agent.kl_coeff, np.float32)
        self.extensions: list[Extension] = []
        if agent.scale_rewards:
            self.extensions.append(RewardScale(len(seeds), agent.copies, agent.gamma))
        if agent.novelty:
            self.extensions.append(Novelty(agent, problem, len(seeds)))
        if agent.imitation:
            self.extensions.append(Imitation(agent, problem, self.model, seeds, steps))

    def train(self, until: int) -> None:
        with np.errstate(all="ignore"):  # a failed seed's NaNs stay in its own rows
            while self.steps < until and len(self.failures) < len(self.seeds):
                self._iterate()

    def _iterate(self) -> None:
        agent, progress = self.agent, self.steps / self.budget
        generators = [generator(seed, Purpose.EXPLORATION, self.steps) for seed in self.seeds]
        steps = math.ceil(min(agent.batch_steps, self.budget - self.steps) / agent.copies)
        rollout = collect(self.model, self.batch, steps, generators)
        self.check_steps(rollout.rewards, rollout.observations)

        # The first steps are taken at random, on blank inputs, and set the scale before any is learned from.
        acted_on, encoder, rewards = rollout.acted_on(), self.model.encoder, rollout.rewards
        if is_first := encoder.is_blank:
            encoder.update(acted_on)
        for extension in self.extensions:
            rewards = extension.rewards(rollout, rewards, progress)
        inputs = inputs_of(self.model, rollout.observations)
        self._optimise(inputs, self._samples(rollout, inputs, rewards), generators, progress)
        if not is_first:
            encoder.update(acted_on, settled=progress >= agent.normalising_share)
        self.steps += steps * agent.copies

    def _samples(self, rollout: Rollout, inputs: Inputs, rewards: np.ndarray) -> Samples:
        values, next_values = values_of(self.model, rollout, inputs)
        advantages = generalised_advantages(self.agent, rewards, values, next_values, rollout.ended)
        returns = advantages + values
        std = np.maximum(advantages.std((1, 2), keepdims=True), 1e-4)
        advantages = (advantages - advantages.mean((1, 2), keepdims=True)) / std
        flat = (array.reshape(len(array), -1).astype(np.float32) for array in (values, advantages, returns))
        log_probs = self.model.distribution.log_prob(rollout.dist_params, rollout.actions)
        return Samples(rollout.actions, rollout.dist_params, log_probs, *flat)

    def _optimise(self, inputs: Inputs, samples: Samples, generators: Generators, progress: float) -> None:
        agent, model, parts = self.agent, self.model, []
        lr = annealed(agent.lr, agent.lr_end, progress)
        ent_coef = annealed(agent.entropy, agent.entropy_end, progress)
        for seeds in model.policy_network.parts():
            for epoch in minibatches(agent, inputs, samples, generators, seeds):
                reports = []
                for minibatch in epoch:
                    gradients, report = self._gradients(minibatch, ent_coef, seeds)
                    model.adam.step(gradients, lr, seeds)
                    reports.append(report)
            parts.append([report() for report in reports])
        self.latest = _means(parts) | {
            "explained_variance": explained_variance(samples.values, samples.returns)
        }
        if agent.kl_coeff:
            kl = self.latest["kl"]
            self.kl_coef[kl > 2 * agent.kl_target] *= 1.5
            self.kl_coef[kl < agent.kl_target / 2] *= 0.5
        losses = self.latest["policy_loss"] + self.latest["value_loss"]
        self.check_loss(np.isfinite(losses) & model.adam.are_finite())

    def _gradients(
        self, minibatch: Minibatch, ent_coef: float, seeds: slice
    ) -> tuple[list[Any], Callable[[], Arrays]]:
        """Of the minibatch's mean loss at both networks' weights, and a function for its diagnostics."""
        agent, model, inputs = self.agent, self.model, minibatch.inputs
        dist_params, kl_coef = model.dist_params(inputs, seeds), self.kl_coef[seeds]
        grad, of_policy = policy_loss(agent, model.distribution, dist_params, minibatch, kl_coef, ent_coef)
        policy_gradient = model.policy_network.gradient(grad)
        for extension in self.extensions:
            if (extra := extension.policy_gradient(seeds)) is not None:
                policy_gradient += extra
        grad, of_value = value_loss(agent, model.value(inputs, seeds), minibatch)
        return [policy_gradient, model.value_network.gradient(grad)], lambda: of_policy() | of_value()

    def policy_arrays(self, position: int) -> Arrays:
        return self.model.policy_arrays(position)

    def state(self) -> Arrays:
        arrays = self.model.adam.state() | self.model.encoder.moments | {"beta": self.kl_coef}
        for extension in self.extensions:
            prefix = type(extension).__name__
            arrays |= {f"{prefix}.{name}": array for name, array in extension.state().items()}
        return arrays | super().state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.model.adam.restore(state)
        fill(self.model.encoder.moments | {"beta": self.kl_coef}, state)
        for extension in self.extensions:
            extension.restore(under(f"{type(extension).__name__}.", state))
        super().restore(state)


def _means(parts: list[list[Arrays]]) -> Arrays:
    """Each seed's means, from the samples of each part's minibatches."""
    return {
        name: np.concatenate(
            [np.hstack([each[name] for each in part]).mean(1, dtype=float) for part in parts]
        )
        for name in parts[0][0]
    }


def explained_variance(values: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """Of [seeds, samples]: 1 for a perfect critic, 0 for a constant one, and 0 for equal returns."""
    variance = returns.var(1).astype(float)
    return np.where(variance > 0, 1 - (returns - values).var(1) / variance, 0)
