"""Double DQN (van Hasselt et al., 2016) with ε-greedy exploration."""

from collections.abc import Sequence

import numpy as np

from rewardlab.agents.actions import action_table, mask_columns
from rewardlab.agents.base import Arrays
from rewardlab.agents.dqn.settings import DQNSettings
from rewardlab.agents.network_model import NetworkModel
from rewardlab.agents.replay.learner import Minibatch, ReplayLearner, Report
from rewardlab.agents.schedule import annealed
from rewardlab.core.streams import Purpose, generator
from rewardlab.envs.problem import Problem
from rewardlab.nn.adam import Adam
from rewardlab.nn.networks import Network, TargetNetwork


class QModel(NetworkModel):
    """A network with a value for each row of the action table. Actions are the numbers of those rows."""

    def __init__(self, agent: DQNSettings, problem: Problem, seeds: Sequence[int]) -> None:
        super().__init__(problem, len(seeds), agent.normalise_observations)
        self.table = action_table(problem.actions, agent.actions)
        self.options = mask_columns(problem, self.table)
        inputs, outputs, _ = self.architecture.sizes(self.encoder.size, len(self.table))
        generators = [generator(seed, Purpose.WEIGHTS) for seed in seeds]
        self.policy_network = Network((inputs, *agent.hidden, outputs), generators, relu=True)

    def allowed(self, inputs: np.ndarray) -> np.ndarray | None:
        """[seeds, actions, samples]"""
        masks = self.masks(inputs)
        return None if masks is None else masks[:, self.options].min(2) > 0

    def act(self, inputs: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """Always greedily."""
        return self.table[best(self.outputs(self.policy_network, inputs), self.allowed(inputs))]


def best(values: np.ndarray, allowed: np.ndarray | None) -> np.ndarray:
    """[seeds, samples]: the allowed action with the highest of [seeds, actions, samples] values."""
    return (values if allowed is None else np.where(allowed, values, -np.inf)).argmax(1)


class DQNLearner(ReplayLearner):
    model: QModel
    action_width = 1

    def __init__(self, agent: DQNSettings, problem: Problem, seeds: Sequence[int], steps: int) -> None:
        super().__init__(agent, problem, QModel(agent, problem, seeds), seeds, steps)
        self.agent, self.network = agent, self.model.policy_network
        self.target, self.adam = TargetNetwork(self.network), Adam({"q": self.network.weights})
        self.columns = np.arange(agent.minibatch)

    @property
    def epsilon(self) -> float:
        progress = min(self.steps / (self.agent.exploring_share * self.budget), 1)
        return annealed(self.agent.epsilon, self.agent.epsilon_end, progress)

    def draw_noise(self, random: np.random.Generator, steps: int) -> np.ndarray:
        return random.random((steps, 2, self.agent.copies))

    def explore(
        self, inputs: np.ndarray, noise: np.ndarray, is_random: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        allowed, coin, die = self.model.allowed(inputs), noise[:, 0], noise[:, 1]
        if allowed is None:
            chosen = (die * len(self.model.table)).astype(int)
        else:
            counts = allowed.cumsum(1)
            chosen = (counts > die[:, None] * counts[:, -1:]).argmax(1)
        if not is_random:
            greedy = best(self.model.outputs(self.network, inputs), allowed)
            chosen = np.where(coin < self.epsilon, chosen, greedy)
        return chosen[..., None], self.model.table[chosen]

    def targets(self, minibatch: Minibatch, seeds: slice) -> np.ndarray:
        """R + γⁿ·Q′(s′, argmax Q(s′, ·)), over the allowed actions."""
        model, next_inputs = self.model, minibatch.next_inputs
        allowed, next_values = model.allowed(next_inputs), model.outputs(self.target, next_inputs, seeds)
        ranked = model.outputs(self.network, next_inputs, seeds) if self.agent.double else next_values
        bootstrap = next_values[0, best(ranked, allowed), self.columns]
        if allowed is not None:
            bootstrap *= allowed.any(1)  # an episode may be cut where nothing is allowed
        return minibatch.returns + minibatch.discounts * bootstrap

    def learn(self, minibatch: Minibatch, lr: float, seeds: slice, random: np.random.Generator) -> Report:
        """Descend the mean of (Q(s, a) − target)²."""
        targets, taken = self.targets(minibatch, seeds), (0, minibatch.actions[0].astype(int), self.columns)
        values = self.model.outputs(self.network, minibatch.inputs, seeds)
        errors, grad = values[taken] - targets, np.zeros(values.shape, np.float32)
        grad[taken] = errors * (2 / errors.size)
        self.adam.step([self.network.gradient(grad)], lr, seeds)
        self.target.follow(self.agent.tau, seeds)
        return lambda: {"value_loss": errors**2, "q_value": values[taken], "epsilon": np.array(self.epsilon)}

    def weights(self) -> Arrays:
        return self.adam.state() | {"target": self.target.weights}
