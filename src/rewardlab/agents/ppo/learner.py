"""PPO's loop: collect steps, estimate advantages, take some epochs of gradient steps."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from rewardlab.agents.base import Arrays, BatchLearner, fill, under
from rewardlab.agents.ppo.extensions import Extension, RewardScale
from rewardlab.agents.ppo.imitation import Imitation
from rewardlab.agents.ppo.loss import ppo_loss
from rewardlab.agents.ppo.minibatches import Samples, minibatches
from rewardlab.agents.ppo.model import ActorCritic, Generators
from rewardlab.agents.ppo.novelty import Novelty
from rewardlab.agents.ppo.rollout import Rollout, collect, generalised_advantages, values_of
from rewardlab.agents.ppo.settings import PPOSettings
from rewardlab.agents.schedule import annealed
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import Problem
from rewardlab.nn.adam import Adam


class PPOLearner(BatchLearner):
    def __init__(self, agent: PPOSettings, problem: Problem, seeds: Sequence[int], steps: int) -> None:
        torch.set_num_threads(1)  # cores are better spent on other seeds, and sums keep their order
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each
        # minibatch's activations would be fetched from the operating system, page by page.
        np.empty(30_000_000, np.uint8)
        self.agent, self.seeds, self.budget = agent, seeds, steps
        super().__init__(Batch(problem, seeds, agent.copies))
        self.model = ActorCritic(agent, problem, seeds)
        self.adam = Adam(self.model.parameters, agent.max_grad_norm)
        self.kl_coef = torch.full((len(seeds), 1), float(agent.kl_coeff), device=agent.device)
        self.extensions: list[Extension] = []
        if agent.scale_rewards:
            self.extensions.append(RewardScale(len(seeds), agent.copies, agent.gamma))
        if agent.novelty:
            self.extensions.append(Novelty(agent, problem, len(seeds)))
        if agent.imitation:
            self.extensions.append(Imitation(agent, problem, self.model, seeds, steps))

    def train(self, until: int) -> None:
        torch.set_flush_denormal(True)  # fading Adam moments would otherwise slow every step
        try:
            with np.errstate(all="ignore"):  # a failed seed's NaNs stay in its own rows
                while self.steps < until and len(self.failures) < len(self.seeds):
                    self._iterate()
        finally:
            torch.set_flush_denormal(False)

    def _iterate(self) -> None:
        agent, progress = self.agent, self.steps / self.budget
        generators = [generator(seed, Purpose.EXPLORATION, self.steps) for seed in self.seeds]
        steps = math.ceil(min(agent.batch_steps, self.budget - self.steps) / agent.copies)
        rollout = collect(self.model, self.batch, steps, generators)
        for what, numbers in (("a reward", rollout.rewards), ("an observation", rollout.observations)):
            self._fail_unless_finite(numbers, f"the environment gave {what} that is NaN or infinite")

        # The first steps are taken at random, on blank inputs, and set the scale before any is learned from.
        acted_on, encoder, rewards = rollout.acted_on(), self.model.encoder, rollout.rewards
        if is_first := encoder.is_blank:
            encoder.update(acted_on)
        for extension in self.extensions:
            rewards = extension.rewards(rollout, rewards, progress)
        self._optimise(acted_on, self._samples(rollout, rewards), generators, progress)
        if not is_first:
            encoder.update(acted_on, settled=progress >= agent.normalising_share)
        self.steps += steps * agent.copies

    def _samples(self, rollout: Rollout, rewards: np.ndarray) -> Samples:
        values, next_values = values_of(self.model, rollout)
        advantages = generalised_advantages(self.agent, rewards, values, next_values, rollout.ended)
        returns = advantages + values
        std = np.maximum(advantages.std((1, 2), keepdims=True), 1e-4)
        advantages = (advantages - advantages.mean((1, 2), keepdims=True)) / std
        flat = (array.reshape(len(array), -1).astype(np.float32) for array in (values, advantages, returns))
        log_probs = self.model.distribution.log_prob(rollout.dist_params, rollout.actions)
        return Samples(rollout.actions, rollout.dist_params, log_probs, *map(self.model.tensor, flat))

    def _optimise(
        self, observations: np.ndarray, samples: Samples, generators: Generators, progress: float
    ) -> None:
        agent = self.agent
        lr = annealed(agent.lr, agent.lr_end, progress)
        ent_coef = annealed(agent.entropy, agent.entropy_end, progress)
        for epoch in minibatches(agent, self.model, observations, samples, generators):
            kls = []
            for minibatch in epoch:
                loss, kl = ppo_loss(agent, self.model, minibatch, self.kl_coef, ent_coef)
                for extension in self.extensions:
                    if (extra := extension.loss()) is not None:
                        loss = loss + extra[:, None]
                self.adam.step(loss, lr)
                if kl is not None:
                    kls.append(kl.detach())
        if kls:
            kl = torch.cat(kls, 1).mean(1, keepdim=True)
            too_far, too_near = kl > 2 * agent.kl_target, kl < agent.kl_target / 2
            self.kl_coef *= torch.where(too_far, 1.5, torch.where(too_near, 0.5, 1))
        health = loss.detach().sum(1) + sum(weights.detach().sum(1) for weights in self.adam.parameters)
        reason = "the loss became NaN or infinite; try a lower agent.lr"
        self._fail_unless_finite(health.cpu().numpy(), reason)

    def _fail_unless_finite(self, numbers: np.ndarray, reason: str) -> None:
        for position in np.flatnonzero(~np.isfinite(numbers).reshape(len(numbers), -1).all(1)).tolist():
            self.failures.setdefault(position, reason)
            self.batch.active[position] = False

    def policy_arrays(self, position: int) -> Arrays:
        return self.model.policy_arrays(position)

    def _tensors(self) -> dict[str, torch.Tensor]:
        return self.adam.tensors() | {"beta": self.kl_coef}

    def state(self) -> Arrays:
        tensors = {name: tensor.numpy(force=True) for name, tensor in self._tensors().items()}
        for extension in self.extensions:
            prefix = type(extension).__name__
            tensors |= {f"{prefix}.{name}": array for name, array in extension.state().items()}
        return tensors | self.model.encoder.moments | super().state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, tensor in self._tensors().items():
            tensor.detach().copy_(torch.tensor(state[name]).view_as(tensor))
        fill(self.model.encoder.moments, state)
        for extension in self.extensions:
            extension.restore(under(f"{type(extension).__name__}.", state))
        super().restore(state)
