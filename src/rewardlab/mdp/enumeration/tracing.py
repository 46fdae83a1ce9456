"""Following the user's code as it runs: which functions, which errors they catch, and their loops."""

import gc
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, Protocol

from rewardlab.mdp.enumeration.chance import Chance, Looped, Turn
from rewardlab.mdp.enumeration.interruptions import Endless, Interruption
from rewardlab.mdp.enumeration.objects import is_library
from rewardlab.mdp.enumeration.reading import CodeFacts

_MOST_TURNS = 200_000


class Listener(Protocol):
    def admit(self, code: CodeType, variables: dict[str, Any]) -> CodeFacts:
        """Before code of the user's runs for the first time."""

    def check_error(self, error: BaseException) -> None:
        """Before the user's code can catch it."""

    def keep_all(self) -> None:
        """Before each call of code that could examine an opaque value unnoticed."""

    def within_reach(self, variables: dict[str, Any]) -> list[Any]:
        """All that code with these local variables could change."""

    def moment(self, variables: dict[str, Any], objects: list[Any]) -> Hashable | None:
        """These and the environment's attributes as they are now, or None if they cannot be saved."""


@dataclass
class _Loop:
    way: Hashable
    """To its first turn. That fixes all that its callers hold, except what it can change."""
    objects: list[Any]
    """Those that it could change then. It may let go of one that a caller still holds."""
    draws: int
    """Before its last turn."""
    turns: int = 0


class Tracer:
    def __init__(self, listener: Listener, chance: Chance) -> None:
        self.listener, self.chance = listener, chance
        self._followed: dict[int, CodeFacts | None] = {}
        """By the id of all code that has run, its reading if that is worth following."""
        self._alive: list[CodeType] = []
        self._libraries: set[str] = set()
        """The modules of libraries whose functions have run."""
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
        if frame.f_globals.get("__name__") in self._libraries:  # `f_code` and `id` each call the audit hooks
            return None
        try:
            reading = self._followed[id(frame.f_code)]
        except KeyError:
            reading = self._meet(frame)
        return reading and self._follower(frame, reading)

    def _meet(self, frame: FrameType) -> CodeFacts | None:
        code, reading = frame.f_code, None
        if code.co_name == "<module>" or not is_library(frame.f_globals.get("__name__")):
            reading = self.listener.admit(code, frame.f_globals)
        else:
            self._libraries.add(frame.f_globals["__name__"])
        self._alive.append(code)
        self._followed[id(code)] = reading if reading and reading.is_worth_following else None
        return self._followed[id(code)]

    def _follower(self, frame: FrameType, reading: CodeFacts) -> Any:
        """The trace function of one call."""
        if reading.sees_stand_ins:
            self.listener.keep_all()
        frame.f_trace_lines = bool(reading.loops)
        begun: dict[int, _Loop] = {}
        """The running loops, by where their turns begin."""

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

    def _turn(self, frame: FrameType, begun: dict[int, _Loop], unread: set[str]) -> None:
        if Interruption.pending:
            raise Interruption.pending[0]
        head, chance = frame.f_lasti, self.chance
        if head not in begun:
            self._loops_begun += 1
            way = tuple(chance.choices), self._loops_begun
            begun[head] = _Loop(
                way, self.listener.within_reach(_variables(frame, unread)), len(chance.choices)
            )
        loop = begun[head]
        has_drawn, loop.draws = len(chance.choices) > loop.draws, len(chance.choices)
        loop.turns += 1
        if loop.turns > _MOST_TURNS:
            raise Endless
        if not (has_drawn and chance.may_loop):
            return
        if moment := self.listener.moment(_variables(frame, unread), loop.objects):
            raise Looped(Turn((loop.way, moment)))


def _variables(frame: FrameType, unread: set[str]) -> dict[str, Any]:
    return {name: value for name, value in frame.f_locals.items() if name not in unread}
