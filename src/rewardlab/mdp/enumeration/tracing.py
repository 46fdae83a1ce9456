"""Following the user's code as it runs: which functions, which errors they catch, and their loops."""

import gc
import sys
from collections.abc import Callable, Hashable
from types import CodeType, FrameType
from typing import Any, Protocol

from rewardlab.mdp.enumeration.chance import Chance, Looped, Turn
from rewardlab.mdp.enumeration.interruptions import Interruption
from rewardlab.mdp.enumeration.objects import is_library
from rewardlab.mdp.enumeration.reading import Reading


class Listener(Protocol):
    def admit(self, code: CodeType, variables: dict[str, Any]) -> Reading:
        """Before code of the user's runs for the first time."""

    def check_error(self, error: BaseException) -> None:
        """Before the user's code can catch it."""

    def keep_all(self) -> None:
        """Before each call of code that could examine an opaque value unnoticed."""

    def moment(self, variables: dict[str, Any]) -> Hashable | None:
        """These local variables and all else that can change, or None if they cannot be saved."""


class Tracer:
    def __init__(self, listener: Listener, chance: Chance) -> None:
        self.listener, self.chance = listener, chance
        self._followed: dict[int, Reading | None] = {}
        """By the id of all code that has run, its reading if that is worth following."""
        self._alive: list[CodeType] = []
        self._loops_begun = 0

    def run(self, function: Callable[[], Any]) -> Any:
        """Raises the first `Interruption` even if the function swallowed it, and in place of its errors."""
        pending, earlier, self._loops_begun = Interruption.pending, sys.gettrace(), 0
        pending.clear()
        collects = gc.isenabled()
        gc.disable()  # it would run other code in the middle of the user's
        sys.settrace(self._on_call)
        try:
            return function()
        finally:
            sys.settrace(earlier)
            if collects:
                gc.enable()
            if pending:
                raise pending[0]

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        try:
            reading = self._followed[id(frame.f_code)]
        except KeyError:
            reading = self._meet(frame)
        return reading and self._follower(frame, reading)

    def _meet(self, frame: FrameType) -> Reading | None:
        code, reading = frame.f_code, None
        if code.co_name == "<module>" or not is_library(frame.f_globals.get("__name__")):
            reading = self.listener.admit(code, frame.f_globals)
        self._alive.append(code)
        self._followed[id(code)] = reading if reading and reading.is_worth_following else None
        return self._followed[id(code)]

    def _follower(self, frame: FrameType, reading: Reading) -> Any:
        """The trace function of one call."""
        if reading.sees_stand_ins:
            self.listener.keep_all()
        frame.f_trace_lines = bool(reading.loops)
        begun: dict[int, tuple[Hashable, int]] = {}
        """For each running loop, the way to its first turn, and how many draws came before its last."""

        def follow(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "exception":
                self.listener.check_error(argument[1])
            elif event == "line":
                for head in [head for head in begun if head > frame.f_lasti]:
                    del begun[head]
                if frame.f_lasti in reading.loops:
                    self._turn(frame, begun, reading.loops[frame.f_lasti])
            return follow

        return follow

    def _turn(self, frame: FrameType, begun: dict[int, tuple[Hashable, int]], unread: set[str]) -> None:
        """All that the callers hold is fixed by the way to the loop, and stays as it is while that runs."""
        if Interruption.pending:
            raise Interruption.pending[0]
        head, chance = frame.f_lasti, self.chance
        if head not in begun:
            self._loops_begun += 1
            begun[head] = (tuple(chance.choices), self._loops_begun), len(chance.choices)
        way, draws = begun[head]
        begun[head] = way, len(chance.choices)
        if len(chance.choices) > draws and chance.may_loop:
            variables = {name: value for name, value in frame.f_locals.items() if name not in unread}
            if (moment := self.listener.moment(variables)) is not None:
                raise Looped(Turn((way, moment)))
