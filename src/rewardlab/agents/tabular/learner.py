"""Q-learning as a learner and as a policy."""

from collections.abc import Mapping

import numpy as np

from rewardlab.agents.actions import action_table, mask_columns
from rewardlab.agents.base import Arrays, BatchLearner
from rewardlab.agents.tabular.discretiser import Discretiser, make_discretiser, refuse_outside
from rewardlab.agents.tabular.settings import QLearningSettings
from rewardlab.agents.tabular.table import QTable, contents, has_room, make_table
from rewardlab.agents.tabular.updates import NOT_FINITE, OUT_OF_BOUNDS, Hyperparameters, QAgent, act, learn
from rewardlab.core.compiling import loop_for
from rewardlab.core.streams import Purpose, keys
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import Problem


def _table(agent: QLearningSettings, arrays: Mapping[str, np.ndarray]) -> QTable:
    initial = agent.initial if isinstance(agent.initial, tuple) else (agent.initial, agent.initial)
    room = 10_000 // arrays["values"].shape[1]  # in a sparse table, the first slot tried is the right one
    return make_table(arrays["keys"], arrays["values"], arrays["stream"], initial, room)


def _layout(grid: Discretiser) -> np.ndarray:
    return np.array([grid.low, grid.width])


def _q_agent(
    agent: QLearningSettings, problem: Problem, arrays: Mapping[str, np.ndarray], stream: int, steps: int = 0
) -> QAgent:
    """Without `steps`, for acting greedily. The table starts empty, unless `arrays` has its cells."""
    grid = make_discretiser(problem.observations, agent.split_num, agent.bounds, agent.tilings)
    actions = action_table(problem.actions, agent.actions)
    table = _table(agent, {"keys": np.zeros(0, np.int64), "values": np.zeros((0, len(actions))), **arrays})
    lengths = len(problem.observations), len(grid.shift), len(actions)
    unrolled = steps and problem.compiled and max(lengths) <= 16  # each unrolled shape compiles anew
    alpha = agent.alpha, agent.alpha if agent.alpha_end is None else agent.alpha_end
    epsilon = agent.epsilon, agent.epsilon if agent.epsilon_end is None else agent.epsilon_end
    rates = (*alpha, *epsilon, agent.gamma, 1 / steps) if steps else (0.0,) * 6
    sizes = ((0,) * length if unrolled else np.zeros(length) for length in lengths)
    params = Hyperparameters._make([*rates, stream, mask_columns(problem, actions), *sizes])
    return QAgent(table, grid, params, actions, *np.zeros((2, len(grid.shift)), np.int64))


def _with_room(q: QAgent, states: int) -> QAgent:
    table, cells = q.table, states * len(q.rows)
    if has_room(table, cells):
        return q
    initial = table.initial_low, table.initial_high
    return q._replace(table=make_table(**contents(table), initial=initial, room=cells))


class QLearner(BatchLearner):
    def __init__(self, agent: QLearningSettings, problem: Problem, seed: int, steps: int) -> None:
        stream = int(keys(seed, Purpose.EXPLORATION, 1)[0])
        self.q = _q_agent(agent, problem, {"stream": keys(seed, Purpose.WEIGHTS, 1)}, stream, steps)
        self.agent = agent
        super().__init__(Batch(problem, [seed], copies=1))

    def train(self, until: int) -> None:
        batch, loop = self.batch, loop_for(learn, self.batch.dynamics)
        while self.steps < until:
            self.q = _with_room(self.q, 3)
            step = loop(batch.dynamics, batch.copies, batch.tally, self.q, self.steps, until)
            if step == OUT_OF_BOUNDS:
                refuse_outside(self.q.grid, batch.problem.observations, batch.observations[0])
            if step in (NOT_FINITE, OUT_OF_BOUNDS):
                self.failures[0] = "the environment gave a reward or observation that is NaN or infinite"
                return
            self.steps = step

    def policy_arrays(self, position: int) -> Arrays:
        return contents(self.q.table) | {"grid": _layout(self.q.grid)}

    def state(self) -> Arrays:
        return contents(self.q.table) | super().state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.q = self.q._replace(table=_table(self.agent, state))
        super().restore(state)


class QPolicy:
    """Always greedy, as the study tests it."""

    def __init__(self, agent: QLearningSettings, problem: Problem, arrays: Mapping[str, np.ndarray]) -> None:
        self.dimensions = problem.observations
        self.q = q = _q_agent(agent, problem, arrays, int(arrays["stream"][0]))
        if q.table.values.shape[1] != len(q.actions) or not np.array_equal(arrays["grid"], _layout(q.grid)):
            raise ValueError("its table is for other observations or actions")

    def __call__(
        self, observations: np.ndarray, random: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> np.ndarray:
        refuse_outside(self.q.grid, self.dimensions, observations)
        masks = np.zeros((len(observations), 0), bool) if masks is None else masks.astype(bool)
        self.q = _with_room(self.q, len(observations))
        chosen = np.empty(len(observations), np.int64)
        act(self.q, observations, masks, chosen)
        return self.q.actions[chosen]
