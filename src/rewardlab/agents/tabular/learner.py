"""Q-learning as a learner and as a policy."""

from collections.abc import Mapping

import numpy as np

from rewardlab.agents.base import Arrays, Learner
from rewardlab.agents.tabular.actions import action_table
from rewardlab.agents.tabular.discretiser import Discretiser, make_discretiser, refuse_outside
from rewardlab.agents.tabular.settings import QLearningSettings
from rewardlab.agents.tabular.table import QTable, contents, make_table, with_room
from rewardlab.agents.tabular.updates import NOT_FINITE, OUT_OF_BOUNDS, Hyperparameters, act, learn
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


def _hyperparameters(
    agent: QLearningSettings,
    problem: Problem,
    grid: Discretiser,
    actions: np.ndarray,
    stream: int,
    steps: int | None,
) -> Hyperparameters:
    """Without `steps`, for acting greedily. Unrolling compiles anew for each shape, so only if small."""
    lengths = len(problem.observations), len(grid.shift), len(actions)
    unrolled = steps and problem.compiled and max(lengths) <= 16
    options = actions + problem.actions.starts if problem.masked else actions[:, :0]  # type: ignore[union-attr]
    alpha = agent.alpha, agent.alpha if agent.alpha_end is None else agent.alpha_end
    epsilon = agent.epsilon, agent.epsilon if agent.epsilon_end is None else agent.epsilon_end
    rates = (*alpha, *epsilon, agent.gamma, 1 / steps) if steps else (0.0,) * 6
    sizes = ((0,) * length if unrolled else np.zeros(length) for length in lengths)
    return Hyperparameters._make([*rates, stream, np.ascontiguousarray(options, np.int64), *sizes])


class QLearner(Learner):
    def __init__(self, agent: QLearningSettings, problem: Problem, seed: int, steps: int) -> None:
        super().__init__()
        self.agent = agent
        self.grid = make_discretiser(problem.observations, agent.split_num, agent.bounds, agent.tilings)
        self.actions = action_table(problem.actions, agent.actions)
        self.batch = Batch(problem, [seed], copies=1)
        self.tally = self.batch.tally
        nothing = {"keys": np.zeros(0, np.int64), "values": np.zeros((0, len(self.actions)))}
        self.table = _table(agent, nothing | {"stream": keys(seed, Purpose.WEIGHTS, 1)})
        stream = int(keys(seed, Purpose.EXPLORATION, 1)[0])
        self.params = _hyperparameters(agent, problem, self.grid, self.actions, stream, steps)

    def train(self, until: int) -> None:
        batch, (rows, next_rows) = self.batch, np.zeros((2, len(self.grid.shift)), np.int64)
        while self.steps < until:
            self.table = with_room(self.table, 3 * len(rows))
            world = batch.dynamics, batch.copies, batch.tally
            agent = self.table, self.grid, self.params, self.actions, rows, next_rows
            step = loop_for(learn, batch.dynamics)(*world, *agent, self.steps, until)
            if step == OUT_OF_BOUNDS:
                refuse_outside(self.grid, batch.problem.observations, batch.observations[0])
            if step in (NOT_FINITE, OUT_OF_BOUNDS):
                self.failures[0] = "the environment gave a reward or observation that is NaN or infinite"
                return
            self.steps = step

    def policy_arrays(self, position: int) -> Arrays:
        return contents(self.table) | {"grid": _layout(self.grid)}

    def state(self) -> Arrays:
        return contents(self.table) | self.batch.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.table = _table(self.agent, state)
        self.batch.restore(state)

    def close(self) -> None:
        self.batch.close()


class QPolicy:
    """Always greedy, as the study tests it."""

    def __init__(self, agent: QLearningSettings, problem: Problem, arrays: Mapping[str, np.ndarray]) -> None:
        self.grid = make_discretiser(problem.observations, agent.split_num, agent.bounds, agent.tilings)
        self.actions = action_table(problem.actions, agent.actions)
        if arrays["values"].shape[1] != len(self.actions) or not np.array_equal(
            arrays["grid"], _layout(self.grid)
        ):
            raise ValueError("its table is for other observations or actions")
        self.dimensions, self.table = problem.observations, _table(agent, arrays)
        self.params = _hyperparameters(agent, problem, self.grid, self.actions, self.table.stream, None)
        self.rows = np.zeros(len(self.grid.shift), np.int64)

    def __call__(
        self, observations: np.ndarray, random: np.random.Generator | None, masks: np.ndarray | None = None
    ) -> np.ndarray:
        refuse_outside(self.grid, self.dimensions, observations)
        masks = np.zeros((len(observations), 0), bool) if masks is None else masks.astype(bool)
        self.table = with_room(self.table, len(observations) * len(self.rows))
        chosen = np.empty(len(observations), np.int64)
        act(self.table, self.grid, self.params, self.rows, observations, masks, chosen)
        return self.actions[chosen]
