"""Real episodes beside a table: each step must be in it, and as frequent as it says.

The check sees only what an agent and the meter see, so it shares no assumption with the enumeration.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple

import numpy as np

from rewardlab.envs.problem import RUNNING, TERMINATED, TRUNCATED
from rewardlab.mdp.enumeration.sandbox import raised
from rewardlab.mdp.enumeration.simulator import Look, Simulator, Subject
from rewardlab.mdp.table import NoTable, Table, shown

FALSE_ALARMS = 1e-9
"""The chance that a right table is refused for its frequencies."""
Belief = tuple[tuple[int, float], ...]
"""The states that fit an episode so far, the likeliest first, with their probabilities."""


class Seen(NamedTuple):
    """One of the outcomes that can be told apart from outside."""

    place: int
    columns: tuple[float, ...]
    ended: int
    belief: Belief


class Played(NamedTuple):
    state: int
    action: int
    columns: tuple[float, ...]
    next_state: int
    ended: int


class Follower:
    """Plays the real environment, and follows it through the table."""

    def __init__(self, subject: Subject, table: Table, **kwargs: Any) -> None:
        self.table, self.simulator = table, Simulator(subject, **kwargs)
        self._forecasts: dict[Any, tuple[tuple[float, ...], dict[bytes, list[Seen]]]] = {}
        self._counts: dict[Any, Counter[int]] = defaultdict(Counter)
        """How often each outcome came, by belief and action. The key None is for resets."""

    def episode(self, seed: int, choose: Callable[[int], int]) -> Iterator[Played]:
        """`choose` gives the action for a state."""
        belief = self._follow(None, self._real(self.simulator.reset, seed), (), RUNNING, 0).belief
        for step in range(1, self.table.limit + 1):
            action = choose(state := belief[0][0])
            look, columns, ended = self._real(self.simulator.step, action)
            belief = self._follow((belief, action), look, columns, ended, step).belief
            yield Played(state, action, columns, belief[0][0], ended)
            if ended != RUNNING:
                return

    def _real(self, function: Callable[[int], Any], argument: int) -> Any:
        try:
            return function(argument)
        except Exception as error:  # the user's code may raise anything
            raise raised(error) from None

    def _follow(self, key: Any, look: Look, columns: tuple[float, ...], ended: int, step: int) -> Seen:
        if key not in self._forecasts:
            self._forecasts[key] = self._forecast(key)
        is_last = step == self.table.limit
        for seen in self._forecasts[key][1].get(look[0], ()):
            is_as_said = ended == (TRUNCATED if is_last and seen.ended == RUNNING else seen.ended)
            if is_as_said and _are_close(columns, seen.columns) and self._fits(look, seen, ended):
                self._counts[key][seen.place] += 1
                return seen
        raise self._refusal(key, look, columns, ended, step)

    def _fits(self, look: Look, seen: Seen, ended: int) -> bool:
        state = seen.belief[0][0]
        return (ended != RUNNING or look[1] == self.table.masks[state].tobytes()) and (
            not look[2] or _are_close(look[2], tuple(self.table.potentials[state]))
        )

    def _forecast(self, key: Any) -> tuple[tuple[float, ...], dict[bytes, list[Seen]]]:
        table = self.table
        groups: dict[Any, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for state, probability, columns, ended in self._outcomes(key):
            look = table.observations[state].tobytes(), table.masks[state].tobytes()
            groups[look, table.potentials[state].tobytes(), columns, ended][state] += probability
        probabilities, by_observation = list[float](), defaultdict(list)
        for ((observation, _), _, columns, ended), states in groups.items():
            total = sum(states.values())
            likeliest = sorted(states.items(), key=lambda pair: -pair[1])
            belief = tuple((state, float(f"{probability / total:.9g}")) for state, probability in likeliest)
            by_observation[observation].append(Seen(len(probabilities), columns, ended, belief))
            probabilities.append(round(total, 12))
        return tuple(probabilities), by_observation

    def _outcomes(self, key: Any) -> Iterator[tuple[int, float, tuple[float, ...], int]]:
        table = self.table
        if key is None:
            for state in np.flatnonzero(table.start).tolist():
                yield state, table.start.item(state), (), RUNNING
            return
        belief, action = key
        for state, share in belief:
            row = state * len(table.actions) + action
            for outcome in range(table.first[row], table.first[row + 1]):
                columns = tuple(table.columns[outcome].tolist())
                probability = share * table.probability.item(outcome)
                yield table.next_state.item(outcome), probability, columns, table.ended.item(outcome)

    def _refusal(self, key: Any, look: Look, columns: tuple[float, ...], ended: int, step: int) -> NoTable:
        gave = f"the observation {shown(np.frombuffer(look[0]))}"
        if key is None:
            what = f"a real reset gave {gave}"
        else:
            before, action = self.table.observations[key[0][0][0]], self.table.actions[key[1]]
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
            pooled[self._forecasts[key][0]].update(counts)
        samples = [(self._forecasts[key][0], counts) for key, counts in self._counts.items()]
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

    def close(self) -> None:
        self.simulator.close()


_CAUSES = (
    "It has state outside its own attributes (in a global, a class, a closure or a file), or randomness "
    "that cannot be followed, or env.ignore_state names an attribute that matters"
)


def _are_close(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    """The change in a running total has the total's rounding error."""
    return one == other or all(
        math.isclose(a, b, rel_tol=1e-7, abs_tol=1e-9) for a, b in zip(one, other, strict=True)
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
