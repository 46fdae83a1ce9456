"""A breadth-first search of the states, within limits."""

import gc
import itertools
import math
import time
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import psutil

from rewardlab.envs.problem import RUNNING
from rewardlab.mdp.enumeration.chance import Chance
from rewardlab.mdp.enumeration.constants import Place
from rewardlab.mdp.enumeration.describing import hidden_values, most_varied
from rewardlab.mdp.enumeration.interruptions import Endless, Interruption, Reopen, Restart
from rewardlab.mdp.enumeration.lessons import Lessons
from rewardlab.mdp.enumeration.merging import classes_of, merged
from rewardlab.mdp.enumeration.progress import Report
from rewardlab.mdp.enumeration.resets import Resets
from rewardlab.mdp.enumeration.sampling import Sample, is_vast
from rewardlab.mdp.enumeration.sandbox import Raised, Sandbox, opened
from rewardlab.mdp.enumeration.simulator import Look, Subject, quietly
from rewardlab.mdp.enumeration.stepper import Outcomes, State, Stepper, are_alike
from rewardlab.mdp.table import NoTable, Table, TooLarge

_MOST_RUNS_A_STEP = 50_000
_ESTIMATED_AFTER = 5_000
"""After so many steps, the search estimates the number of states."""
_SAMPLED_AT = 3_000
"""Once it has found so many states, it tests whether they are far too many."""
_PAST_THE_LIMIT = 4_000
"""At least so many states are followed there."""
_STEPS_PAST_THE_LIMIT, _MOST_PAST_THE_LIMIT = 100, 20_000
"""And for so many steps, unless that takes so many states."""
_MOST_ENDLESS = 20
"""States there with a loop that does not end. Each takes a while to tell."""
_REPEATED = 300
_MOST_OTHER_STARTS = 8


@dataclass(frozen=True)
class Limits:
    states: int
    outcomes: int
    memory: int
    """In bytes."""
    steps: float = math.inf
    """Of the environment, in all attempts together."""
    step_seconds: float = math.inf


def enumerated(
    subject: Subject, limits: Limits, keep: Sequence[str], ignore: Sequence[str], progress: Report
) -> tuple[Table, bool]:
    """The table, not yet checked against real episodes, and whether wrappers end episodes of their own."""
    chance = Chance(int(min(_MOST_RUNS_A_STEP, limits.steps)))
    lessons = Lessons(subject.limit, subject.limit)
    try:
        while True:
            with suppress(Reopen, Restart), quietly(), _collecting_seldom():
                with opened(subject, lessons, chance, ignore) as sandbox:
                    table = _table(sandbox, keep, limits, progress)
                return table, sandbox.simulator.wrappers_end_episodes
    finally:
        Interruption.pending.clear()


def _table(sandbox: Sandbox, keep: Sequence[str], limits: Limits, progress: Report) -> Table:
    while True:
        with suppress(Restart), (stepper := Stepper(sandbox, keep)).learning():
            resets = Resets(stepper, min(limits.outcomes, limits.steps))
            while len(resets.others) <= _MOST_OTHER_STARTS:
                search = _Search(stepper, resets, limits)
                try:
                    search.run(progress)
                except _OtherStarts:
                    continue
                except TooLarge:
                    if len(resets.others) < 2:
                        raise
                    break
                return search.merged_table()
            raise resets.refusal()


class _OtherStarts(Exception):
    """A later episode can begin in states that the search has not begun from."""


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Python would keep searching the growing table for garbage."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class _Search:
    def __init__(self, stepper: Stepper, resets: Resets, limits: Limits) -> None:
        self.stepper, self.resets, self.limits = stepper, resets, limits
        self.sample: Sample | None = None
        self.numbers: dict[tuple[State | None, Look], int] = {}
        self.states: list[tuple[State | None, Look]] = []
        """Where an episode has ended, only the look counts."""
        self.endings: dict[State, None] = {}
        self.first, self.next_state, self.ended = array("q", [0]), array("i"), array("b")
        self.probability, self.columns = array("d"), array("d")
        self.actions = len(stepper.simulator.actions)
        self.first_far, self.expected, self.endless = math.inf, 0, 0
        self.memory, self.began = _memory(), (time.process_time(), stepper.chance.runs)

    def run(self, progress: Report) -> None:
        self.starts = [
            {self._number(*start): probability for start, probability in starts.items()}
            for starts in (self.resets.first, *self.resets.others)
        ]
        done = 0
        for _ in range(self.stepper.lessons.limit):
            if done == len(self.states):
                break
            done = self._expand(done, len(self.states), progress)
        self._check_resets()
        self._go_past_the_time_limit(done, progress)
        self._keep_to_limits(len(self.states))
        self._check_repeats()

    def _go_past_the_time_limit(self, done: int, progress: Report) -> None:
        """A learner bootstraps there. If the states go on without end, the table stops further on."""
        found, layers = len(self.states), [done]
        while layers[-1] < len(self.states) and not self._is_far_enough(found, len(layers) - 1):
            layers.append(self._expand(layers[-1], len(self.states), progress, is_past=True))
        if any(state is not None for state, _ in self.states[layers[-1] :]):
            self.first_far = layers[(len(layers) - 1) // 2]
        self.first.extend([len(self.ended)] * (len(self.states) * self.actions + 1 - len(self.first)))

    def _is_far_enough(self, found: int, steps: int) -> bool:
        """So many steps past the time limit, with `found` states within it."""
        past = len(self.states) - found
        is_costly = past >= min(_MOST_PAST_THE_LIMIT, (self.limits.states - found) // 4)
        return past >= max(found // 2, _PAST_THE_LIMIT) and (steps >= _STEPS_PAST_THE_LIMIT or is_costly)

    def _number(self, state: State | None, look: Look) -> int:
        number = self.numbers.setdefault((state, look), len(self.states))
        if number == len(self.states):
            self.states.append((state, look))
            most, is_cheap = self.limits.states, self.limits.steps < math.inf
            if number == _SAMPLED_AT and not is_cheap and is_vast(self.stepper, most):
                self._refuse(f"far more than {most:,} states, by a sample")
        return number

    def _expand(self, begin: int, end: int, progress: Report, is_past: bool = False) -> int:
        for number in range(begin, end):
            rows = self._rows(*self.states[number], is_past)
            for action in range(self.actions):
                self._add(rows.get(action, {}))
                self.first.append(len(self.ended))
            if number in (4, 256):  # what hides its state, or keeps it for good, is best refused at once
                self._check_repeats()
                self._check_resets()
            if number % 16 == 0:
                self._keep_to_limits(number + 1)
            if number % 64 == 0 and self.limits.steps == math.inf:
                progress(number, self._expected(number))
        return end

    def _rows(self, state: State | None, look: Look, is_past: bool) -> dict[int, Outcomes]:
        """By action. Past the time limit, the code may be unable to go on, and then nor can a learner."""
        if state is None:
            return {}
        try:
            return {
                action: self.stepper.outcomes(state, action)
                for action in self.stepper.simulator.allowed(look)
            }
        except (Raised, Endless) as error:
            self.endless += isinstance(error, Endless)
            if not is_past or self.endless > _MOST_ENDLESS:
                raise
            return {}

    def _expected(self, done: int) -> int:
        """How many states there seem to be."""
        if self.stepper.chance.runs - self.began[1] > _ESTIMATED_AFTER and done % 256 == 0:
            self.sample = self.sample or Sample(self.stepper)
            self.expected = round(len(self.states) / self.sample.share_in(self.numbers))
        return max(self.expected, len(self.states))

    def _add(self, outcomes: dict[Any, float]) -> None:
        for (state, look, columns, ended), probability in outcomes.items():
            if ended != RUNNING:
                self.endings[state] = None
            self.next_state.append(self._number(state if ended == RUNNING else None, look))
            self.probability.append(probability)
            self.ended.append(ended)
            self.columns.extend(columns)

    def _keep_to_limits(self, done: int) -> None:
        limits, found, runs = self.limits, len(self.states), self.stepper.chance.runs
        steps = runs - self.began[1]
        if found > limits.states:
            self._refuse(f"over {limits.states:,} states")
        foreseen = len(self.ended) / done * found if done > 256 else 0
        if len(self.ended) > limits.outcomes or foreseen > 2 * limits.outcomes:
            self._refuse(f"over {limits.outcomes:,} outcomes of its steps")
        if runs + (found - done) * self.actions / 2 > limits.steps:
            self._refuse(f"too many states to enumerate in {limits.steps:,} steps")
        if steps > 100 and time.process_time() - self.began[0] > steps * limits.step_seconds:
            raise NoTable("its steps are too slow")
        if done % 256 == 1 and _memory() - self.memory > limits.memory:
            self._refuse(f"states that take over {limits.memory / 1e9:g} GB")

    def _refuse(self, what: str) -> NoReturn:
        cause = most_varied(self.stepper, [state for state, _ in self.states[-20_000:] if state is not None])
        raise TooLarge(
            f"it has {what}. {cause}. If one has no effect on later steps, name it in env.ignore_state; "
            "or raise env.max_states"
        )

    def _check_resets(self) -> None:
        """The time limit can end an episode in any state."""
        running = [state for state, _ in self.states if state is not None]
        if self.resets.find_others([*self.endings, *self.stepper.last_states, *running]):
            raise _OtherStarts

    def _check_repeats(self) -> None:
        """A step must give what it gave before. That is no part of the proof, but tests what it assumes."""
        rows = [row for row in range(len(self.first) - 1) if self.first[row] < self.first[row + 1]]
        if not all(map(self._repeats, _spread(rows, min(_REPEATED, len(rows) // 10 + 10)))):
            raise NoTable(
                "the same step from the same state gives another result later. It has randomness that "
                "cannot be followed, or state outside Python, such as in a file"
            )

    def _repeats(self, row: int) -> bool:
        state, action = self.states[row // self.actions][0], row % self.actions
        again = [
            (self.numbers.get((reached if ended == RUNNING else None, look)), *columns)
            for reached, look, columns, ended in self.stepper.outcomes(state or (), action)
        ]
        width = len(again[0]) - 1
        return again == [
            (self.next_state[outcome], *self.columns[outcome * width : (outcome + 1) * width])
            for outcome in range(self.first[row], self.first[row + 1])
        ]

    def merged_table(self) -> Table:
        table = self._table()
        if self.resets.others:
            classes = classes_of(table, is_hurried=False)
            first, *others = shares = [defaultdict[int, float](float) for _ in self.starts]
            for own, starts in zip(shares, self.starts, strict=True):
                for number, probability in starts.items():
                    own[classes[number]] += probability
            if not all(are_alike(first, other) for other in others):
                raise self.resets.refusal()
        return merged(table, is_hurried=not self.resets.others)

    def _table(self) -> Table:
        stepper, count = self.stepper, len(self.states)
        observations, masks, potentials = zip(*(look for _, look in self.states), strict=True)
        flags = b"".join(mask or b"\1" * len(masks[0]) for mask in masks)
        start = np.zeros(count)
        np.add.at(start, list(self.starts[0]), list(self.starts[0].values()))
        columns = np.array(self.columns).reshape(len(self.ended), -1)
        seen = np.frombuffer(b"".join(observations)).reshape(count, -1).copy()
        if not (np.isfinite(columns).all() and np.isfinite(seen).all()):
            raise NoTable("it can give a reward or an observation that is NaN or infinite")
        for name in (*stepper.freezer.keep, *stepper.freezer.ignore):
            is_unwatched = Place(name, False) in stepper.sandbox.constants.unwatched
            if name not in stepper.freezer.fields and not is_unwatched:
                options = ", ".join(filter(stepper.sandbox.is_users, stepper.freezer.fields))
                raise NoTable(f"it has no attribute `{name}` that changes. Those that do are: {options}")
        hidden, codes = hidden_values(stepper, self.states)
        return Table(
            actions=stepper.simulator.actions,
            observations=seen,
            masks=np.frombuffer(flags, bool).reshape(count, -1).copy(),
            potentials=np.array(potentials).reshape(count, -1),
            start=start,
            first=np.array(self.first),
            probability=np.array(self.probability),
            next_state=np.array(self.next_state),
            ended=np.array(self.ended),
            columns=columns,
            limit=stepper.lessons.limit,
            left_out=stepper.left_out(),
            hidden=hidden,
            hidden_codes=codes,
            is_far=np.arange(count) >= self.first_far,
        )


def _spread(items: Sequence[Any], count: int) -> list[Any]:
    return list(itertools.islice(items, 0, None, len(items) // count + 1))


def _memory() -> int:
    return psutil.Process().memory_info().rss
