"""An environment that can be put in any state, and that tells all the outcomes of a step from there."""

import math
import traceback
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

import gymnasium

from rewardlab.envs.gym.randomness import layers, module_states
from rewardlab.envs.gym.tap import Tap
from rewardlab.envs.problem import RUNNING, TERMINATED
from rewardlab.mdp.enumeration.attributes import Watch, is_record, reachable
from rewardlab.mdp.enumeration.chance import Chance, TooManyDraws
from rewardlab.mdp.enumeration.freezing import Absent, Field, Freezer
from rewardlab.mdp.enumeration.gauge import Gauge, Look, Subject
from rewardlab.mdp.enumeration.patching import StandIns
from rewardlab.mdp.enumeration.unknown import NUMBERS, Deadline, Doubts, Needed, Source, Unknown
from rewardlab.mdp.table import NoTable

State = tuple[Any, ...]
"""The frozen attributes."""
Outcomes = dict[Any, float]
"""The probability of each (state, look, columns, ended)."""
_LAST = "rewardlab's last score"


class Restart(BaseException):
    """`Lessons` has grown, and what was enumerated without that is void."""


@dataclass
class Lessons:
    """What earlier attempts have shown. The first takes every attribute to be constant."""

    limit: int
    timer: str = ""
    """The clock that set the limit, if that is below the subject's."""
    changing: set[str] = field(default_factory=set)
    needed: set[str] = field(default_factory=set)
    no_clocks: set[str] = field(default_factory=set)
    """Those that seemed to count steps."""
    total: str | None = None
    """The attribute whose last value is the score."""


class Stepper:
    def __init__(
        self, subject: Subject, lessons: Lessons, chance: Chance, keep: Sequence[str], ignore: Sequence[str]
    ) -> None:
        self.subject, self.lessons, self.chance = subject, lessons, chance
        self.keep, self.ignore = keep, ignore
        self.doubts = Doubts(chance, lessons.limit)
        self.gauge = Gauge(subject if subject.shows_time_limit else subject.without_time_limit())

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Raises `Restart` with each lesson."""
        try:
            stand_ins = StandIns(self.doubts)
            holders = self._lasting_objects(stand_ins)
            self.code = [*map(type, holders.values()), *self.subject.design.functions()]
            generators = module_states()
            with stand_ins.installed(self.code):
                self._find_slots(holders)
                yield
                self._check_constants()
            for name, state in module_states().items():
                if generators.get(name, state) != state:
                    raise NoTable(f"it draws from {name}'s own generator in a way that cannot be followed")
        except Needed as needed:
            self._learn(needed.source, needed)
        except TooManyDraws as error:
            raise NoTable(
                f"the random draws of one reset or step can fall in over {self.chance.most_runs:,} ways"
                f"{_place(error)}"
            ) from None
        except Deadline as deadline:
            self.lessons.limit, self.lessons.timer = deadline.steps, deadline.clock.name
            raise Restart from None
        finally:
            self.gauge.close()

    def _learn(self, source: Source, needed: Needed) -> None:
        if source.name not in self.freezer.fields:
            raise NoTable(
                f"it needs the exact result of the random draw `{source.name}`{_place(needed)}. A real "
                "number can only be compared, or made a whole one"
            ) from None
        self.lessons.needed.add(source.name)
        self.lessons.limit = self.subject.limit
        raise Restart from None

    def _lasting_objects(self, stand_ins: StandIns) -> dict[str, Any]:
        """By name, those that outlive a reset. Their generators are replaced."""
        roots: dict[str, Any] = {}
        for _, layer in reversed(list(layers(self.gauge.copy.env))):
            name = "" if not roots else type(layer).__name__
            roots[name + "_" * sum(own.rstrip("_") == name for own in roots)] = layer
        self.gauge.reset(0)
        earlier = reachable(roots)
        self.gauge.reset(1)
        found = reachable(roots).values()
        holders = {
            name: value
            for name, value in found
            if id(value) in earlier and is_record(value) and hasattr(value, "__dict__")
        }
        for _, value in found:
            if isinstance(inside := getattr(value, "__dict__", value), dict | list):
                stand_ins.replace_in(inside)
        self.own_names = {name for name, layer in roots.items() if type(layer) in _OUR_LAYERS}
        self.stand_ins = {id(each): each for each in (stand_ins.numpy, stand_ins.python)}
        return holders | {name: layer for name, layer in roots.items() if type(layer) is Tap}

    def _find_slots(self, holders: dict[str, Any]) -> None:
        gauge, slots = self.gauge, {}
        for name in sorted(self.lessons.changing):
            holder, _, attribute = name.rpartition(".")
            if holder in holders:
                slots[name] = vars(holders[holder]), attribute
        if gauge.is_metered:
            slots["the previous observation"] = vars(gauge.meter), "observation"
            slots |= {_LAST: (vars(gauge), "last"), "rewardlab's debt": (vars(gauge), "owed")}
        if self.subject.shows_time_limit:
            slots["rewardlab's step count"] = vars(gauge.copy.tap), "steps"
        self.slots = list(slots.values())
        values = self._take()
        watched = {name: holder for name, holder in holders.items() if type(holder) is not Tap}
        self.watch = Watch(watched, slots)
        constants = self.watch.constants | self.stand_ins | {id(each): each for each in holders.values()}
        self.freezer = Freezer(self.doubts, constants, self.lessons.needed, self.keep, self.ignore)
        self.fields = list(map(self.freezer.field, slots))
        self._put(values)
        self._find_clocks()
        self.total = self.freezer.fields.get(self.lessons.total or "")
        if self.total and self.total.is_kept:
            self.total = None
        gauge.gain = self._gain  # type: ignore[method-assign]

    def _find_clocks(self) -> None:
        """Any number or list that a first step changes may count steps, until another step says otherwise."""
        self.clocks: list[Field] = []
        for attempt in range(4):
            look = self.chance.any_result(partial(self._guarded, self.gauge.reset, None))
            self.blank = self._frozen(keeps_values=True)
            """The state from which `reset` is enumerated."""
            first = {own: _count(own.value) for own in self.freezer.fields.values() if own.is_left_out}
            allowed = self.gauge.allowed(look)
            step = partial(self._guarded, self.gauge.step, allowed[attempt % len(allowed)])
            ended = self.chance.any_result(step)[-1]
            self._frozen(keeps_values=True)
            if ended == RUNNING:
                break
        for own, count in first.items():
            change = _count(own.value) - count
            if change and math.isfinite(change) and own.source.name not in self.lessons.no_clocks:
                own.source.clock = count, change
                self.clocks.append(own)

    def _take(self) -> list[Any]:
        values = []
        for attributes, name in self.slots:
            values.append(attributes.get(name, Absent.ATTRIBUTE))
            attributes[name] = None
        return values

    def _put(self, values: Sequence[Any]) -> None:
        for (attributes, name), value in zip(self.slots, values, strict=True):
            attributes[name] = value
            if value is Absent.ATTRIBUTE:
                del attributes[name]

    def _frozen(self, keeps_values: bool = False) -> State:
        values = self._take()
        if keeps_values or not self.watch.holds():
            self._check_constants()
        if keeps_values:
            self._put(values)
        return self.freezer.freeze(values, self.fields)

    def _check_constants(self) -> None:
        self._put([None] * len(self.slots))
        if changed := self.watch.changed():
            if changed <= self.lessons.changing:
                raise NoTable(f"its attribute `{min(changed)}` cannot be saved and restored")
            self.lessons.changing |= changed
            raise Restart

    def _guarded(self, function: Callable[[Any], Any], argument: Any) -> Any:
        doubts = self.doubts
        doubts.decisions, doubts.latest = 0, None
        doubts.calls.clear()
        try:
            result = function(argument)
        except Exception as error:  # the user's code may raise anything
            self._check_constants()
            if blamed := doubts.needed or doubts.latest:
                raise Needed(blamed) from None
            if "Unknown" in str(error) and (left_out := self.left_out()):  # code in C refused it
                raise Needed(self.freezer.fields[left_out[0]].source) from None
            if "Uniform" in str(error):
                raise NoTable(f"it computes with a random real number{_place(error)}") from None
            raise NoTable(f"it raises {type(error).__name__}: {error}{_place(error)}".rstrip(".")) from None
        if doubts.needed:
            raise Needed(doubts.needed)
        return result

    def _reset(self, state: State) -> tuple[State, Look]:
        self._put(self.freezer.thaw(state))
        self.doubts.has_clocks = False
        look = self._guarded(self.gauge.reset, None)
        self.doubts.has_clocks = True
        state = self._frozen()
        for own in self.clocks.copy():
            is_cleared = self.doubts.calls.get(own.source) == ["clear"]
            if (0 if is_cleared else _count(own.value)) != own.source.clock[0]:  # type: ignore[index]
                self._is_no_clock(own.source)
        if self.total and _count(self.total.value) != 0:
            raise Needed(self.total.source)
        return state, look

    def _step(self, state: State, action: int) -> Any:
        self._put(self.freezer.thaw(state))
        if self.total:
            self.gauge.last = self.total.unknown
        reading = self._guarded(self.gauge.step, action)
        if self.doubts.is_last_step:
            return reading[0][0], *reading[1:]
        last, self.gauge.last = self.gauge.last, None if self.total else self.gauge.last
        state = self._frozen()
        if self.total and (type(gap := last - self.total.value) is Unknown or gap):
            raise Needed(self.total.source)
        if self.clocks and reading[-1] == RUNNING:
            for own in self.clocks.copy():
                if not (type(own.value) is Unknown and own.value.is_one_tick_after(own.source)):
                    self._is_no_clock(own.source)
        return state, *reading

    def _gain(self, value: Any, earlier: Any) -> Any:
        """A running total may be the score, and still be no part of the state."""
        if type(value) is Unknown and self.lessons.total is None:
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
        return [name for name, own in self.freezer.fields.items() if own.is_left_out]

    def is_users(self, name: str) -> bool:
        """Whether an attribute is worth naming."""
        is_ours = name.startswith(("rewardlab's", "the previous observation"))
        return not is_ours and name.partition(".")[0] not in self.own_names


_OUR_LAYERS = (gymnasium.wrappers.TimeLimit, gymnasium.wrappers.OrderEnforcing, Tap)


def _count(value: Any) -> float:
    """A number, or a list's length; otherwise NaN."""
    if type(value) in NUMBERS:
        return float(value)
    return len(value) if type(value) is list else math.nan


def _alike(one: dict[Any, Any], other: dict[Any, Any]) -> bool:
    return one.keys() == other.keys() and all(abs(one[key] - other[key]) < 1e-12 for key in one)


def _place(error: BaseException) -> str:
    """The innermost line of the user's."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not any(part in frame.filename for part in _NOT_THEIRS)]
    return f" (in {theirs[-1].name}, line {theirs[-1].lineno}: `{theirs[-1].line}`)" if theirs else ""


_NOT_THEIRS = (__file__.rpartition("mdp")[0], "numpy", "random.py", "contextlib.py")
