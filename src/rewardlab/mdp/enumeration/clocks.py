"""Attributes that count the steps of an episode. One that only truncates it is the time limit, and no state.

A clock is a whole number that every reset sets to one value, and that every step changes by one amount. So
its value in each step is known, and a comparison with it is decided for all steps at once.
"""

import operator
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rewardlab.mdp.enumeration.freezing import Field
from rewardlab.mdp.enumeration.interruptions import Restart
from rewardlab.mdp.enumeration.lessons import Lessons
from rewardlab.mdp.enumeration.opaque import Affine, Comparison


class Clocks:
    def __init__(self, lessons: Lessons) -> None:
        self.lessons, self.all = lessons, list[Clock]()
        self.is_last_step = False
        """Clocks show the episode's last step, and otherwise any before it."""
        self.read: dict[Clock, None] = {}
        """Since it was last cleared."""

    def add(self, field: Field, first: int, change: int) -> None:
        self.all.append(clock := Clock(self, field, first, change))
        field.source.clock = clock

    def check_reset(self, left_out: Mapping[Field, Any]) -> None:
        for clock in self.all.copy():
            count = left_out.get(clock.field)
            if not (type(count) is int and count == clock.first and clock.field.is_alone):
                self._drop(clock)

    def check_step(self, left_out: Mapping[Field, Any]) -> None:
        for clock in self.all.copy():
            count: Any = left_out.get(clock.field)
            is_own = issubclass(type(count), Affine) and count.source is clock.field.source and count.is_int
            if not (is_own and (count.scale, count.offset) == (1, clock.change) and clock.field.is_alone):
                self._drop(clock)

    def _drop(self, clock: "Clock") -> None:
        self.lessons.no_clocks.add(clock.field.name)
        self.all.remove(clock)
        clock.field.source.clock = None
        if clock.was_read or self.lessons.timer == clock.field.name:
            self.lessons.forget_timer()
            raise Restart


@dataclass(eq=False)
class Clock:
    clocks: Clocks
    field: Field
    first: int
    change: int
    was_read: bool = False

    def compare(self, number: Affine, holds: Comparison, other: Any) -> Any:
        """If the answer changes before the last step, the step in which it does becomes the last."""
        clocks, lessons = self.clocks, self.clocks.lessons
        clocks.read[self], self.was_read = None, True

        def at(step: int) -> Any:
            return number.scale * (self.first + self.change * step) + number.offset

        if clocks.is_last_step:
            return holds(at(lessons.limit - 1), other)
        answer, steps = holds(at(0), other), range(1, lessons.limit - 1)
        if holds in (operator.eq, operator.ne):  # it can change once the number has reached the other
            is_past = operator.ge if at(1) > at(0) else operator.le
            steps = steps[bisect_left(steps, True, key=lambda step: bool(is_past(at(step), other))) :][:1]
        if steps and holds(at(steps[-1]), other) != answer:
            place = bisect_left(steps, True, key=lambda step: bool(holds(at(step), other) != answer))
            lessons.limit, lessons.timer = steps[place] + 1, self.field.name
            raise Restart
        return answer
