"""All the outcomes of a step from any state, and the proof that what is left out has no part in them."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

from rewardlab.envs.problem import RUNNING, TERMINATED
from rewardlab.mdp.enumeration.chance import TooManyDraws
from rewardlab.mdp.enumeration.freezing import Field, Freezer
from rewardlab.mdp.enumeration.sandbox import Sandbox, place_of, raised
from rewardlab.mdp.enumeration.simulator import Look
from rewardlab.mdp.enumeration.unknown import NUMBERS, Deadline, Doubts, Needed, Source, is_unknown
from rewardlab.mdp.table import NoTable

State = tuple[Any, ...]
"""The frozen slots."""
Outcomes = dict[Any, float]
"""The probability of each (state, look, columns, ended)."""


class Restart(BaseException):
    """`Lessons` has grown, and what was enumerated without that is void."""


@dataclass
class Lessons:
    """What earlier attempts have shown. The first leaves every attribute out."""

    limit: int
    timer: str = ""
    """The clock that set the limit, if that is below the subject's."""
    needed: set[str] = field(default_factory=set)
    no_clocks: set[str] = field(default_factory=set)
    """Those that seemed to count steps."""
    total: str | None = None
    """The attribute whose last value is the score."""


class Stepper:
    def __init__(
        self, sandbox: Sandbox, doubts: Doubts, lessons: Lessons, keep: Sequence[str], ignore: Sequence[str]
    ) -> None:
        self.sandbox, self.subject, self.simulator = sandbox, sandbox.subject, sandbox.simulator
        self.doubts, self.chance, self.lessons = doubts, doubts.chance, lessons
        self.freezer = Freezer(doubts, sandbox.constants, lessons.needed, keep, ignore)
        self.fields = list(map(self.freezer.field, sandbox.names))

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Raises `Restart` with each lesson."""
        lessons = self.lessons
        try:
            self.doubts.begin_again(lessons.limit)
            self.sandbox.begin_again()
            self.simulator.gain = self._gain
            self._find_clocks()
            total = self.freezer.fields.get(lessons.total or "")
            self.total = None if total and total.is_kept else total
            yield
        except Needed as needed:
            if (name := needed.source.name) not in self.freezer.fields:
                raise NoTable(
                    f"it needs the result of the random draw `{name}`{place_of(needed)}, whose values cannot "
                    "all be tried"
                ) from None
            lessons.needed.add(name)
            lessons.limit = self.subject.limit
            raise Restart from None
        except Deadline as deadline:
            lessons.limit, lessons.timer = deadline.steps, deadline.clock.name
            raise Restart from None
        except TooManyDraws as error:
            ways = f"can fall in over {self.chance.most_runs:,} ways"
            raise NoTable(f"the random draws of one reset or step {ways}{place_of(error)}") from None

    def _find_clocks(self) -> None:
        """Any number or list that a first step changes may count steps, until another step says otherwise."""
        self.clocks: list[Field] = []
        for attempt in range(4):
            look = self.chance.any_result(partial(self._guarded, self.simulator.reset, None))
            self.blank = self._frozen(keeps_values=True)
            """The state from which `reset` is enumerated."""
            first = {own: _count(own.value) for own in self.freezer.fields.values() if own.is_left_out}
            allowed = self.simulator.allowed(look)
            step = partial(self._guarded, self.simulator.step, allowed[attempt % len(allowed)])
            ended = self.chance.any_result(step)[-1]
            self._frozen(keeps_values=True)
            if ended == RUNNING:
                break
        for own, count in first.items():
            change = _count(own.value) - count
            if change and math.isfinite(change) and own.source.name not in self.lessons.no_clocks:
                own.source.clock = count, change
                self.clocks.append(own)

    def _frozen(self, keeps_values: bool = False) -> State:
        sandbox = self.sandbox
        values = sandbox.take()
        if not sandbox.watch.holds():
            sandbox.check_constants()
        if keeps_values:
            sandbox.put(values)
        return self.freezer.freeze(values, self.fields)

    def _guarded(self, function: Callable[[Any], Any], argument: Any) -> Any:
        doubts = self.doubts
        doubts.decisions, doubts.latest = 0, None
        doubts.calls.clear()
        try:
            result = function(argument)
        except Exception as error:  # the user's code may raise anything
            self.sandbox.check_constants()
            sources = (own.source for own in self.freezer.fields.values() if own.is_left_out)
            refused = next((source for source in sources if source.kind.__name__ in str(error)), None)
            if blamed := doubts.needed or refused or doubts.latest:
                raise Needed(blamed) from None
            if "Uniform" in str(error) or "Unknown<" in str(error):
                raise NoTable(f"it computes with a random real number{place_of(error)}") from None
            raise raised(error) from None
        if doubts.needed:
            raise Needed(doubts.needed)
        return result

    def _reset(self, state: State) -> tuple[State, Look]:
        self.sandbox.put(self.freezer.thaw(state))
        self.doubts.has_clocks = False
        look = self._guarded(self.simulator.reset, None)
        self.doubts.has_clocks = True
        if self.total:
            self._frozen(keeps_values=True)
            if type(first := self.total.value) not in NUMBERS:
                raise Needed(self.total.source)
            self.simulator.owe_score(float(first))
        state = self._frozen()
        for own in self.clocks.copy():
            is_cleared = self.doubts.calls.get(own.source) == ["clear"]
            if (0 if is_cleared else _count(own.value)) != own.source.clock[0]:  # type: ignore[index]
                self._is_no_clock(own.source)
        return state, look

    def _step(self, state: State, action: int) -> Any:
        self.sandbox.put(self.freezer.thaw(state))
        if self.total:
            self.simulator.last = self.total.unknown
        reading = self._guarded(self.simulator.step, action)
        if self.doubts.is_last_step:
            return reading[0][0], *reading[1:]
        last, self.simulator.last = self.simulator.last, None if self.total else self.simulator.last
        state = self._frozen()
        if self.total and (is_unknown(gap := last - self.total.value) or gap):
            raise Needed(self.total.source)
        if self.clocks and reading[-1] == RUNNING:
            for own in self.clocks.copy():
                if not (is_unknown(own.value) and own.value.is_one_tick_after(own.source)):
                    self._is_no_clock(own.source)
        return state, *reading

    def _gain(self, value: Any, earlier: Any) -> Any:
        """A running total may be the score, and still be no part of the state."""
        if is_unknown(value) and self.lessons.total is None:
            self.lessons.total = value.source.name
            raise Restart
        return value - earlier

    def _is_no_clock(self, source: Source) -> None:
        self.lessons.no_clocks.add(source.name)
        self.clocks = [own for own in self.clocks if own.source is not source]
        source.clock = None
        if source in self.doubts.clocks_read or self.lessons.limit != self.subject.limit:
            self.lessons.limit = self.subject.limit
            raise Restart

    def starts(self) -> Outcomes:
        """The probability of each (state, look)."""
        return self._certain(partial(self._reset, self.blank))

    def outcomes(self, state: State, action: int) -> Outcomes:
        step = partial(self._step, state, action)
        outcomes = self._certain(step)
        if self.doubts.clocks_read or self.lessons.limit < self.subject.limit:
            self._check_last_step(step, outcomes)
        return outcomes

    def _certain(self, code: Callable[[], Any]) -> Outcomes:
        """Its outcomes, which must be the same however it decides on what is left out."""
        doubts = self.doubts
        outcomes = self.chance.outcomes(code)
        if not doubts.consulted:
            return outcomes

        def matter(sources: set[Source], limit: int = doubts.limit) -> bool:
            doubts.varied, doubts.limit = sources, limit
            try:
                return not _alike(outcomes, self.chance.outcomes(code))
            finally:
                doubts.varied, doubts.limit = set(), self.lessons.limit

        varied: set[Source] = set()
        while varied != doubts.consulted.keys():  # another branch may consult others
            if matter(varied := set(doubts.consulted)):
                blamed = next((each for each in list(doubts.consulted) if matter({each})), None)
                if blamed and blamed.clock and not matter({blamed}, 2):
                    limits = range(3, doubts.limit + 1)
                    raise Deadline(blamed, 2 + bisect_left(limits, True, key=partial(matter, {blamed})))
                raise Needed(blamed or next(iter(doubts.consulted)))
        doubts.consulted.clear()
        return outcomes

    def _check_last_step(self, step: Callable[[], Any], outcomes: Outcomes) -> None:
        """A clock is no part of the state if all that it does is to truncate the episode."""
        doubts, must_end = self.doubts, self.lessons.limit < self.subject.limit
        doubts.is_last_step = True
        last = self.chance.outcomes(step)
        doubts.is_last_step = False
        doubts.consulted.clear()
        before, after = defaultdict[Any, float](float), defaultdict[Any, float](float)
        for (_, look, columns, ended), probability in outcomes.items():
            before[look[0], columns, ended == TERMINATED] += probability
        for (observation, columns, ended), probability in last.items():
            after[observation, columns, ended == TERMINATED] += probability
        if not _alike(before, after) or (must_end and any(ended == RUNNING for *_, ended in last)):
            # Gymnasium's wrappers read their clocks after the environment has read its own.
            first_read = next(iter(doubts.clocks_read), None)
            raise Needed(self.freezer.field(self.lessons.timer).source if must_end else first_read)  # type: ignore[arg-type]

    def any_start(self, state: State, generator: Random | None = None) -> Any:
        """After a reset from that state."""
        return self.chance.any_result(partial(self._reset, state), generator)

    def any_outcome(self, state: State, action: int, generator: Random) -> Any:
        return self.chance.any_result(partial(self._step, state, action), generator)

    def left_out(self) -> list[str]:
        """The user's attributes."""
        return [
            name
            for name, own in self.freezer.fields.items()
            if own.is_left_out and self.sandbox.is_users(name)
        ]


def _count(value: Any) -> float:
    """A number, or a list's length; otherwise NaN."""
    if type(value) in NUMBERS:
        return float(value)
    return len(value) if type(value) is list else math.nan


def _alike(one: dict[Any, Any], other: dict[Any, Any]) -> bool:
    return one.keys() == other.keys() and all(abs(one[key] - other[key]) < 1e-12 for key in one)
