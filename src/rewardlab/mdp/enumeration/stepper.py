"""All the outcomes of a reset or a step, from any state."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from random import Random
from typing import Any

import numpy as np

from rewardlab.envs.problem import RUNNING, TERMINATED
from rewardlab.mdp.enumeration.clocks import Clocks
from rewardlab.mdp.enumeration.freezing import Field, Freezer
from rewardlab.mdp.enumeration.interruptions import Refusal, Restart, place_of
from rewardlab.mdp.enumeration.left_out import length_name
from rewardlab.mdp.enumeration.opaque import Affine, Needed, Number, is_opaque
from rewardlab.mdp.enumeration.sandbox import Sandbox
from rewardlab.mdp.enumeration.simulator import Look
from rewardlab.mdp.enumeration.warm_up import counters
from rewardlab.mdp.table import NoTable

State = tuple[Any, ...]
"""The frozen slots."""
Outcomes = dict[Any, float]
"""The probability of each (state, look, columns, ended), or of each start: (state, look)."""


class Saver:
    """A freezer for the sandbox's slots."""

    def __init__(self, sandbox: Sandbox, needed: set[str] | None, keep: Sequence[str] = ()) -> None:
        self.freezer = Freezer(sandbox.constants, sandbox.orders, needed, keep, sandbox.ignore)
        self.fields = list(map(self.freezer.field, sandbox.names))
        self.orders = sandbox.orders

    def freeze(self, values: Sequence[Any]) -> State:
        return self.freezer.freeze(values, self.fields)

    def thaw(self, state: State) -> list[Any]:
        self.orders.made = 0
        return self.freezer.thaw(state)


class Stepper:
    def __init__(self, sandbox: Sandbox, keep: Sequence[str]) -> None:
        self.sandbox, self.subject, self.simulator = sandbox, sandbox.subject, sandbox.simulator
        self.chance, self.lessons = sandbox.chance, sandbox.lessons
        self.whole = Saver(sandbox, None)
        self.saver = Saver(sandbox, None if "step" in self.lessons.keeps_all else self.lessons.needed, keep)
        self.freezer, self.clocks = self.saver.freezer, Clocks(self.lessons)
        self.total: Field | None = None
        self.last_states: dict[State, None] = {}
        """Those in which an episode ends at the time limit, where its clocks have their say."""

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Raises `Restart` with each lesson."""
        try:
            self._begin()
            yield
        except Needed as needed:
            source = needed.source
            if source.needed is None:
                raise NoTable(
                    f"it needs the result of the random draw `{source.name}`{place_of(needed)}, whose values "
                    "cannot all be tried"
                ) from None
            if source.name in source.needed:
                raise NoTable(
                    f"it keeps a value of `{source.name}` out of our reach{place_of(needed)}"
                ) from None
            source.needed.add(source.name)
            self.lessons.places.setdefault(source.name, place_of(needed))
            self.lessons.forget_timer()
            raise Restart from None
        except Refusal as refusal:
            raise NoTable(f"{refusal}{place_of(refusal)}") from None

    def _begin(self) -> None:
        self.sandbox.freezers, self.sandbox.opaque_in = [self.freezer], None
        self.made = self.whole.freeze(self.sandbox.first_values)
        """The state that the constructor leaves."""
        self.simulator.gain = lambda value, earlier: value - earlier
        self.counters = counters(self.sandbox, self.whole.thaw(self.made))
        self.simulator.gain = self._gain
        for name, (first, change) in self.counters.items():
            if type(first) is type(change) is int and name not in self.lessons.no_clocks:
                self.clocks.add(self.freezer.field(name), first, change)
        if self.lessons.total and not (total := self.freezer.field(self.lessons.total)).is_kept:
            self.total = total

    def _reset(self, saver: Saver, state: State) -> tuple[State, Look]:
        self.sandbox.opaque_in = None if saver is self.whole else "reset"
        look, values = self.sandbox.run(saver.thaw(state), self.sandbox.reset)
        start = self.saver.freeze(values)
        if self.total:
            if type(first := self._value_of(self.total)) not in (int, float, np.int64, np.float64):
                self._need(self.total)
            self.sandbox.put(values)
            self.simulator.owe_score(float(first) - (self.simulator.meter.shown or 0))
            start = self.saver.freeze(self.sandbox.take())
        self.clocks.check_reset(self.freezer.left_out)
        return start, look

    def _step(self, state: State, action: int) -> Any:
        self.sandbox.opaque_in = "step"
        step = self._step_with_total if self.total else self.simulator.step
        reading, values = self.sandbox.run(self.saver.thaw(state), partial(step, action))
        state = self.saver.freeze(values)
        if reading[-1] == RUNNING:
            self.clocks.check_step(self.freezer.left_out)
            if self.total and self._change_in(self._value_of(self.total)) != self._change_in(self._scored):
                self._need(self.total)
        return state, *reading

    def _step_with_total(self, action: int) -> Any:
        """The last score is the total before the step, as long as each step shows the total after it."""
        assert self.total
        self.simulator.meter.shown = before = self.total.source.make(Affine, False)
        reading = self.simulator.step(action)
        self._scored, self.simulator.meter.shown = self.simulator.meter.shown, None
        if self._scored is before:
            self._need(self.total)
        return reading

    def _gain(self, value: Any, earlier: Any) -> Any:
        """A running total may be the score, and still be no part of the state."""
        if self.total and is_opaque(earlier):
            return self._change_in(value) - self._change_in(earlier)
        is_left_out = issubclass(type(value), Affine) and value.source.needed is self.lessons.needed
        if is_left_out and self.lessons.total is None:
            self.lessons.total = value.source.name
            raise Restart
        return value - earlier

    def _change_in(self, value: Any) -> float:
        """Of the total, since the step began."""
        assert self.total
        if not (issubclass(type(value), Affine) and value.source is self.total.source and value.scale == 1):
            self._need(self.total)
        return value.offset

    def _value_of(self, field: Field) -> Any:
        return self.freezer.left_out.get(field) if field.is_alone else None

    def _need(self, field: Field) -> None:
        field.source.make(Number).need()

    def starts(self, saver: Saver, state: State) -> Outcomes:
        """After a reset from that state, which that saver froze."""
        return self._in_any_order(partial(self._reset, saver, state))

    def outcomes(self, state: State, action: int) -> Outcomes:
        step = partial(self._step, state, action)
        self.clocks.read.clear()
        outcomes = self._in_any_order(step)
        if self.clocks.read or self.lessons.timer:
            self._check_last_step(step, outcomes)
        return outcomes

    def _in_any_order(self, code: Callable[[], Any]) -> Outcomes:
        return self.sandbox.orders.whichever(partial(self.chance.outcomes, code), are_alike)

    def _check_last_step(self, step: Callable[[], Any], outcomes: Outcomes) -> None:
        """A clock is no part of the state if all that it does is to truncate the episode."""
        self.clocks.is_last_step = True
        try:
            last = self._in_any_order(step)
        finally:
            self.clocks.is_last_step = False
        self.last_states |= dict.fromkeys(state for state, *_ in last)
        if self.lessons.timer and any(ended == RUNNING for *_, ended in last):
            self._need(self.freezer.field(self.lessons.timer))
        if not are_alike(_as_seen(outcomes), _as_seen(last)):
            # Gymnasium's wrappers read their clocks after the environment has read its own.
            self._need(next(iter(self.clocks.read)).field)

    def any_start(self, generator: Random) -> Any:
        self.sandbox.orders.forget()
        return self.chance.any_result(partial(self._reset, self.whole, self.made), generator)

    def any_outcome(self, state: State, action: int, generator: Random) -> Any:
        self.sandbox.orders.forget()
        return self.chance.any_result(partial(self._step, state, action), generator)

    def left_out(self) -> list[str]:
        """The user's attributes."""
        fields = self.freezer.fields
        names = {name for name, own in fields.items() if own.is_left_out and self.sandbox.is_users(name)}
        lengths = {name: length_name(name) for name in fields if length_name(name) in fields}
        measured = {name for name, length in lengths.items() if fields[length].is_kept}
        return sorted(names - measured - set(lengths.values()))


def _as_seen(outcomes: Outcomes) -> Outcomes:
    """By an agent, in an episode's last step."""
    seen = defaultdict[Any, float](float)
    for (_, (observation, _, potentials), columns, ended), probability in outcomes.items():
        seen[observation, potentials, columns, ended == TERMINATED] += probability
    return seen


def are_alike(one: Outcomes, other: Outcomes) -> bool:
    return one.keys() == other.keys() and all(
        abs(own - other[key]) <= 1e-12 * own for key, own in one.items()
    )
