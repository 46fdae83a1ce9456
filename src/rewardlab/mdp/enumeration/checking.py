"""Real episodes beside a table: each step must be in it, and as frequent as it says.

The check sees only what an agent and the meter see, so it shares no assumption with the enumeration.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from random import Random
from typing import Any, NamedTuple

import numpy as np

from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED
from rewardlab.mdp.enumeration.rounding import RowLevels
from rewardlab.mdp.enumeration.sandbox import raised
from rewardlab.mdp.enumeration.simulator import Look, Reading, Simulator, Subject
from rewardlab.mdp.table import NoTable, Table, shown

FALSE_ALARMS = 1e-9
"""The chance that a right table is refused for its frequencies."""
Belief = tuple[tuple[int, float], ...]
"""The states that fit an episode so far, the likeliest first, with their probabilities."""


class Seen(NamedTuple):
    """One of the outcomes that can be told apart from outside."""

    place: int
    belief: Belief


class Played(NamedTuple):
    state: int
    action: int
    columns: tuple[float, ...]
    next_state: int
    ended: int


class Cause(NamedTuple):
    """All that the odds of a step depend on."""

    belief: Belief
    action: int
    is_last: bool
    """Whether the time limit strikes."""


class Forecast(NamedTuple):
    odds: tuple[float, ...]
    seen: dict[Any, Seen]
    """By their appearance."""


class Explainer:
    """Follows real episodes through a table, and raises `NoTable` at a step that it cannot explain."""

    def __init__(self, table: Table, largest: np.ndarray | None = None) -> None:
        """`largest` is as in `RowLevels`, for the table's columns."""
        self.table = table
        self.work = 0
        """How many of the table's outcomes it has gone through."""
        self._columns = RowLevels(table.columns, table.is_rounded, largest)
        self._potentials = RowLevels(table.potentials, table.is_rounded)
        self._observations = RowLevels(table.observations, True) if table.is_rounded else None
        self._appearance = cache(self._appearance_of)
        self._forecasts: dict[Cause | None, Forecast] = {}
        self._counts: dict[Cause | None, Counter[int]] = defaultdict(Counter)
        """How often each outcome came. The key None is for resets."""

    def after_reset(self, look: Look) -> Belief:
        return self._follow(None, (look, (), RUNNING), 0)

    def after_step(self, belief: Belief, action: int, reading: Reading, step: int) -> Belief:
        """`step` counts from 1."""
        return self._follow(Cause(belief, action, step == self.table.limit), reading, step)

    def _follow(self, cause: Cause | None, reading: Reading, step: int) -> Belief:
        if (forecast := self._forecasts.get(cause)) is None:
            forecast = self._forecasts[cause] = self._forecast(cause)
        if (seen := forecast.seen.get(self._appearance(reading))) is None:
            raise self._refusal(cause, reading, step)
        self._counts[cause][seen.place] += 1
        return seen.belief

    def _appearance_of(self, reading: Reading) -> Any:
        """Equal for readings that differ only by rounding."""
        (observation, mask, potentials), columns, ended = reading
        numbers = np.frombuffer(observation) + 0.0  # no −0
        return (
            self._observations.of(numbers.tolist()) if self._observations else numbers.tobytes(),
            mask if ended == RUNNING else None,
            self._potentials.of(potentials),
            self._columns.of(columns) if columns else None,
            ended,
        )

    def _forecast(self, cause: Cause | None) -> Forecast:
        table = self.table
        groups: dict[Any, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for state, probability, columns, ended in self._outcomes(cause):
            potentials = tuple(table.potentials[state].tolist())
            look = table.observations[state].tobytes(), table.masks[state].tobytes(), potentials
            groups[self._appearance((look, columns, ended))][state] += probability
            self.work += 1
        odds, seen = list[float](), {}
        for appearance, states in groups.items():
            total = sum(states.values())
            likeliest = sorted(states.items(), key=lambda pair: -pair[1])
            belief = tuple((state, float(f"{probability / total:.9g}")) for state, probability in likeliest)
            seen[appearance] = Seen(len(odds), belief)
            odds.append(round(total, 12))
        return Forecast(tuple(odds), seen)

    def _outcomes(self, cause: Cause | None) -> Iterator[tuple[int, float, tuple[float, ...], int]]:
        table = self.table
        if cause is None:
            for state in np.flatnonzero(table.start).tolist():
                yield state, table.start.item(state), (), RUNNING
            return
        for state, share in cause.belief:
            row = state * len(table.actions) + cause.action
            for outcome in range(table.first[row], table.first[row + 1]):
                columns, ended = tuple(table.columns[outcome].tolist()), table.ended.item(outcome)
                if cause.is_last and ended == RUNNING:
                    ended = TRUNCATED
                yield table.next_state.item(outcome), share * table.probability.item(outcome), columns, ended

    def _refusal(self, cause: Cause | None, reading: Reading, step: int) -> NoTable:
        look, columns, ended = reading
        gave = f"the observation {shown(np.frombuffer(look[0]))}"
        if cause is None:
            what = f"a real reset gave {gave}"
        else:
            before, action = self.table.observations[cause.belief[0][0]], self.table.actions[cause.action]
            ending = {RUNNING: "", TERMINATED: ", and terminated", TRUNCATED: ", and was truncated"}[ended]
            what = (
                f"in step {step} of a real episode, the action {shown(action)} at the observation "
                f"{shown(before)} gave {gave} with the reward {columns[1]:g}{ending}"
            )
        return NoTable(f"{what}, which its enumeration never did. {_CAUSES}")

    def check_frequencies(self) -> None:
        """Of each step's outcomes, and of those of all steps with the same odds, by Chernoff's bound.

        The counts then start afresh. The bound is for independent draws, and a seed may be played again.
        """
        pooled: dict[tuple[float, ...], Counter[int]] = defaultdict(Counter)
        for key, counts in self._counts.items():
            pooled[self._forecasts[key].odds].update(counts)
        samples = [(self._forecasts[key].odds, counts) for key, counts in self._counts.items()]
        self._counts.clear()
        samples = [(odds, counts) for odds, counts in (*samples, *pooled.items()) if len(odds) > 1]
        bound = math.log(2 * max(sum(len(odds) for odds, _ in samples), 1) / FALSE_ALARMS)
        for odds, counts in samples:
            total = counts.total()
            for place, probability in enumerate(odds):
                if total * _divergence(counts[place] / total, probability) > bound:
                    raise NoTable(
                        f"an outcome with the probability {probability:.3g} came {counts[place]:,} times in "
                        f"{total:,} real steps. {_CAUSES}"
                    )


class Follower(Explainer):
    """Plays the real episodes too."""

    def __init__(self, subject: Subject, table: Table, **kwargs: Any) -> None:
        super().__init__(table)
        self.simulator = Simulator(subject, **kwargs)

    def episode(self, seed: int, choose: Callable[[int], int]) -> Iterator[Played]:
        """`choose` gives the action for a state."""
        belief = self.after_reset(self._real(self.simulator.reset, seed))
        for step in range(1, self.table.limit + 1):
            action = choose(state := belief[0][0])
            _, columns, ended = reading = self._real(self.simulator.step, action)
            belief = self.after_step(belief, action, reading, step)
            yield Played(state, action, columns, belief[0][0], ended)
            if ended != RUNNING:
                return

    def _real(self, function: Callable[[int], Any], argument: int) -> Any:
        try:
            return function(argument)
        except Exception as error:  # the user's code may raise anything
            raise raised(error) from None

    def close(self) -> None:
        self.simulator.close()


_CAUSES = (
    "It has state outside its own attributes (in a global, a class, a closure or a file), or randomness "
    "that cannot be followed, or env.ignore_state names an attribute that matters"
)


def _divergence(seen: float, expected: float) -> float:
    pairs = ((seen, expected), (1 - seen, 1 - expected))
    return sum(share * math.log(share / max(due, 1e-12)) for share, due in pairs if share > 0)


def check(follower: Follower, steps: int) -> None:
    """Episodes that head for the actions tried least, so that they reach the table's far corners."""
    table, generator = follower.table, Random(0)
    tried: dict[int, dict[int, float]] = {}
    visits = Counter[int]()

    def least_tried(state: int) -> int:
        if state not in tried:
            tried[state] = {int(a): generator.random() for a in np.flatnonzero(table.allowed[state])}
        return min(tried[state], key=tried[state].__getitem__)

    for seed in range(steps):
        for played in follower.episode(seed, least_tried):
            visits[played.next_state] += 1
            # An action that leads somewhere familiar, or ends the episode, waits longer for its next turn.
            wait = math.sqrt(visits[played.next_state]) + 2 * (played.ended != RUNNING)
            tried[played.state][played.action] += wait
            if (steps := steps - 1) == 0:
                follower.check_frequencies()
                return
