"""A table as a compiled environment, for agents to train on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from rewardlab.core.compiling import inlined
from rewardlab.core.streams import uniform
from rewardlab.designs.design import Design
from rewardlab.envs.gym.problem import GymProblem
from rewardlab.envs.problem import RUNNING, TRUNCATED, Choices, CompiledProblem, Outcome, Problem
from rewardlab.mdp.model import Model, weights_of
from rewardlab.mdp.table import ENV_STEPS, RETURN, REWARD, SCORE, Table
from rewardlab.mdp.table_cache import checksum
from rewardlab.store.table_uses import TableUse

_PLACE, _KEY, _STEPS, _IS_OVER, _SUMS = range(1, 6)
"""Where a state holds its place in the table and so on. Its first entry is the copy's index."""
_OUTCOME = np.dtype(
    [("bound", "f8"), ("reward", "f8"), ("score", "f8"), ("next", "u4"), ("ended", "i4")], align=True
)
"""`bound` is the probability of this outcome and of those before it in its row."""


@dataclass(frozen=True, kw_only=True)
class FiniteProblem(GymProblem):
    """A Gymnasium environment, with its model under one design's terms and score."""

    model: Model


@dataclass(frozen=True, kw_only=True)
class TabledProblem(FiniteProblem):
    """The same for a job, whose real episodes are held against the model."""

    use: TableUse
    origins: dict[str, list[str]]
    """Its environments' names in the cache, each with the files and variables that were read."""
    is_proved: bool
    """False if the model rests on the user's word or on rounding."""

    @property
    def is_for_training(self) -> bool:
        """Whether agents train on the model's table, and a pruner goes by its exact scores."""
        return self.use.is_trained_on


def with_model(problem: GymProblem, model: Model) -> FiniteProblem:
    return FiniteProblem(**gym_fields(problem), model=model)


def without_model(problem: Problem) -> Problem:
    return GymProblem(**gym_fields(problem)) if isinstance(problem, FiniteProblem) else problem


def gym_fields(problem: GymProblem) -> dict[str, Any]:
    return {each.name: getattr(problem, each.name) for each in fields(GymProblem)}


def numbering_of(table: Table) -> str:
    """Equal for tables in which a checkpoint's places mean the same."""
    names = "observations", "first", "next_state"
    return checksum({name: getattr(table, name) for name in names}, {})


def has_places_of(table: Table, checkpoint: Mapping[str, np.ndarray]) -> bool:
    """Whether each running episode's place has its observation, and no state looks like that one."""
    if "batch.states" not in checkpoint:
        return True
    places = checkpoint["batch.states"][:, _PLACE].astype(int)
    if places.max() >= table.states:
        return False
    lookalikes = np.bincount(table.looks, table.acts)[table.looks[places]]
    is_as_seen = np.array_equal(table.observations[places], checkpoint["batch.observations"])
    return bool(is_as_seen and table.acts[places].all() and (lookalikes == 1).all())


class TableDynamics(NamedTuple):
    starts: np.ndarray
    """[2, starting states]: their places, and the sums of their probabilities."""
    first: np.ndarray
    outcomes: np.ndarray
    sums: np.ndarray
    """[outcomes, the design's sums]; no columns if it has nothing to sum."""
    observations: np.ndarray
    masks: np.ndarray
    sizes: np.ndarray
    """Of each dimension of an action."""
    limit: int

    def reset(self, state: np.ndarray, key: int, observation: np.ndarray) -> None:
        state[_KEY], state[_STEPS] = key >> 10, 0
        drawn, low, high = uniform(key >> 10, 0), 0, self.starts.shape[1] - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if drawn < self.starts[1, middle] else (middle + 1, high)
        for column in range(self.sums.shape[1]):
            state[_SUMS + column] = 0.0
        _arrive(self, state, np.uint64(self.starts[0, low]), observation)

    def step(self, state: np.ndarray, action: np.ndarray, observation: np.ndarray) -> Outcome:
        row = int(state[_PLACE])
        for dimension in range(len(self.sizes)):
            row = row * self.sizes[dimension] + int(action[dimension])
        state[_STEPS] += 1
        place = self.first[np.uint64(row)]
        if self.outcomes[place].bound < 1:
            drawn = uniform(int(state[_KEY]), int(state[_STEPS]))
            while drawn >= self.outcomes[place].bound:
                place += np.uint64(1)
        outcome = self.outcomes[place]
        _arrive(self, state, outcome.next, observation)
        ended = TRUNCATED if outcome.ended == RUNNING and state[_STEPS] >= self.limit else outcome.ended
        state[_IS_OVER] = ended != RUNNING
        for column in range(self.sums.shape[1]):
            state[_SUMS + column] += self.sums[place, column]
        return outcome.reward, outcome.score, ended

    def mask(self, state: np.ndarray, allowed: np.ndarray) -> None:
        place = np.uint64(state[_PLACE])
        for option in range(len(allowed)):
            allowed[option] = self.masks[place, option]

    def record(self, state: np.ndarray, record: np.ndarray) -> None:
        if state[_IS_OVER]:
            for column in range(len(record)):
                record[column] += state[_SUMS + column]


@inlined
def _arrive(table: TableDynamics, state: np.ndarray, place: Any, observation: np.ndarray) -> None:
    state[_PLACE] = place
    for dimension in range(len(observation)):
        observation[dimension] = table.observations[place, dimension]


def table_problem(problem: FiniteProblem, design: Design) -> CompiledProblem:
    """Its training episodes under the design, as `metered` would give them."""
    table, has_sums = problem.model.training, design.is_metered or problem.is_wrapped
    assert isinstance(problem.actions, Choices)
    paid = payments(table, design)
    sums = np.column_stack([table.columns[:, RETURN], table.columns[:, ENV_STEPS], paid])
    outcomes = np.zeros(len(table.ended), _OUTCOME)
    totals = np.concatenate([[0], table.probability.cumsum()])
    outcomes["bound"] = totals[1:] - totals[table.first[table.row_of]]
    outcomes["bound"][table.first[1:][table.allowed.ravel()] - 1] = 1
    outcomes["reward"], outcomes["score"] = paid.sum(1), table.columns[:, SCORE]
    outcomes["next"], outcomes["ended"] = table.next_state, table.ended
    starts = np.flatnonzero(table.start)
    dynamics = TableDynamics(
        starts=np.array([starts, table.start[starts].cumsum()]),
        first=np.minimum(table.first, len(outcomes) - 1).astype(np.uint64),
        outcomes=outcomes.view(np.recarray),
        sums=np.ascontiguousarray(sums if has_sums else sums[:, :0]),
        observations=table.observations,
        masks=table.masks,
        sizes=np.array(problem.actions.sizes),
        limit=table.limit,
    )
    names = design.sums if has_sums else ()
    own: dict[str, Any] = {
        "state_size": _SUMS + len(names),
        "compiled": True,
        "sums": names,
        "blank_record": (0.0,) * len(names),
    }
    same: dict[str, Any] = {each.name: getattr(problem, each.name) for each in fields(Problem)}
    return CompiledProblem(**same | own, dynamics=dynamics)


def payments(table: Table, design: Design) -> np.ndarray:
    """[outcomes, the environment's reward and the terms], weighted."""
    paid = dict(zip(("env", *design.paid), (table.columns[:, REWARD:] * weights_of(design)).T, strict=True))
    before, after = table.potentials[table.row_of // len(table.actions)], table.potentials[table.next_state]
    for name, change in zip(design.potentials, (design.gamma * after - before).T, strict=True):
        paid[name] = design.bonus.terms[name].weight * change
    return np.column_stack([paid[name] for name in ("env", *design.bonus.terms)])
