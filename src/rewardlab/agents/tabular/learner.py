"""Q-learning as a learner and as a policy."""

from collections.abc import Mapping, Sequence

import numpy as np

from rewardlab.agents.actions import action_table, mask_columns
from rewardlab.agents.base import Arrays, BatchLearner, under
from rewardlab.agents.tabular.discretiser import Discretiser, make_discretiser, refuse_outside
from rewardlab.agents.tabular.settings import QLearningSettings
from rewardlab.agents.tabular.table import QTable, contents, has_room, make_table
from rewardlab.agents.tabular.updates import NOT_FINITE, OUT_OF_BOUNDS, Hyperparameters, QAgent, act, learn
from rewardlab.core.compiling import long_loop_for
from rewardlab.core.streams import Purpose, keys
from rewardlab.envs.batch import Batch
from rewardlab.envs.problem import Problem


def _table(agent: QLearningSettings, seeds: Sequence[Mapping[str, np.ndarray]]) -> QTable:
    initial = agent.initial if isinstance(agent.initial, tuple) else (agent.initial, agent.initial)
    room = 10_000 // seeds[0]["values"].shape[1]  # in a sparse table, the first slot tried is the right one
    return make_table(seeds, initial, room)


def _layout(grid: Discretiser) -> np.ndarray:
    return np.array([grid.low, grid.width])


def _q_agent(
    agent: QLearningSettings,
    problem: Problem,
    seeds: Sequence[Mapping[str, np.ndarray]],
    streams: np.ndarray,
    steps: int = 0,
) -> QAgent:
    """Without `steps`, for acting greedily. A seed's table starts empty, unless its arrays have cells."""
    grid = make_discretiser(problem.observations, agent.split_num, agent.bounds, agent.tilings)
    actions = action_table(problem.actions, agent.actions)
    empty = {"keys": np.zeros(0, np.int64), "values": np.zeros((0, len(actions)))}
    table = _table(agent, [{**empty, **arrays} for arrays in seeds])
    options = mask_columns(problem, actions)
    lengths = len(problem.observations), len(grid.shift), len(actions), options.shape[1]
    unrolled = steps and problem.compiled and max(lengths) <= 16  # each unrolled shape compiles anew
    alpha = agent.alpha, agent.alpha if agent.alpha_end is None else agent.alpha_end
    epsilon = agent.epsilon, agent.epsilon if agent.epsilon_end is None else agent.epsilon_end
    rates = (*alpha, *epsilon, agent.gamma, 1 / steps) if steps else (0.0,) * 6
    sizes = ((0,) * length if unrolled else np.zeros(length) for length in lengths)
    params = Hyperparameters._make([*rates, options, *sizes])
    rows = np.zeros((2, len(seeds), len(grid.shift)), np.uint64)
    return QAgent(table, grid, params, actions, streams, np.zeros(len(seeds), np.int64), *rows)


def _with_room(q: QAgent, states: int) -> QAgent:
    table, cells, seeds = q.table, states * len(q.grid.shift), range(len(q.streams))
    if all(has_room(table, s, cells) for s in seeds):
        return q
    initial = table.initial_low, table.initial_high
    return q._replace(table=make_table([contents(table, s) for s in seeds], initial, cells))


def _prefix(position: int) -> str:
    """Of a seed's table in a checkpoint."""
    return f"{position}." if position else ""


class QLearner(BatchLearner):
    def __init__(self, agent: QLearningSettings, problem: Problem, seeds: Sequence[int], steps: int) -> None:
        tables = [{"stream": keys(seed, Purpose.WEIGHTS, 1)} for seed in seeds]
        streams = np.concatenate([keys(seed, Purpose.EXPLORATION, 1) for seed in seeds])
        self.agent, self.q = agent, _q_agent(agent, problem, tables, streams, steps)
        super().__init__(Batch(problem, seeds, copies=1))

    def train(self, until: int) -> None:
        batch, chosen = self.batch, self.q.chosen
        chosen[list(self.failures)] = NOT_FINITE
        while self.steps < until and len(self.failures) < len(chosen):
            self.q = _with_room(self.q, 3)
            loop = long_loop_for(learn, batch.dynamics)
            self.steps = loop(batch.dynamics, batch.copies, batch.tally, self.q, self.steps, until)
            outside = batch.observations[chosen == OUT_OF_BOUNDS, 0]
            refuse_outside(self.q.grid, batch.problem.observations, outside)
            reason = "the environment gave a reward or observation that is NaN or infinite"
            self.fail_unless(chosen >= 0, reason)

    def policy_arrays(self, position: int) -> Arrays:
        return contents(self.q.table, position) | {"grid": _layout(self.q.grid)}

    def state(self) -> Arrays:
        tables = [contents(self.q.table, s) for s in range(len(self.q.streams))]
        arrays = {_prefix(s) + name: array for s, table in enumerate(tables) for name, array in table.items()}
        return arrays | super().state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        tables = [under(_prefix(s), state) for s in range(len(self.q.streams))]
        self.q = self.q._replace(table=_table(self.agent, tables))
        super().restore(state)


class QPolicy:
    """Always greedy, as the study tests it."""

    def __init__(self, agent: QLearningSettings, problem: Problem, arrays: Mapping[str, np.ndarray]) -> None:
        self.dimensions = problem.observations
        self.q = q = _q_agent(agent, problem, [arrays], np.array(arrays["stream"]))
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
