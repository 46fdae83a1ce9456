"""Before code of the user's first runs: what it can reach is watched, or the code is refused."""

import re
import sys
from collections.abc import Sequence
from types import CodeType
from typing import Any

from rewardlab.mdp.enumeration.constants import Constants, Place
from rewardlab.mdp.enumeration.interruptions import Refusal, Reopen
from rewardlab.mdp.enumeration.lessons import Lessons
from rewardlab.mdp.enumeration.objects import is_bookkeeping, is_library
from rewardlab.mdp.enumeration.reading import BY_NAME, CodeFacts, read


class Admission:
    def __init__(self, constants: Constants, lessons: Lessons, ignore: Sequence[str]) -> None:
        self.constants, self.lessons, self.ignore = constants, lessons, ignore
        self.named: set[str] = set()
        """The names in the code that has run."""
        self.in_slots: dict[int, Any] = {}
        """By id, the objects that the constructor left in changing attributes."""
        self._followed: set[tuple[int, str]] = set()
        """The variables that are watched, each with the id of its module's."""
        self._passes_guards = False

    def admit(self, code: CodeType, variables: dict[str, Any]) -> CodeFacts:
        module = variables.get("__name__")
        if code.co_name == "<module>" and module not in self.lessons.imports and module in sys.modules:
            self.lessons.imports.add(module)
            raise Reopen  # it would keep our stand-ins
        reading = read(code, variables)
        if code.co_name == "<module>" or is_library(module):
            return reading
        if new := reading.imports - sys.modules.keys() - self.lessons.imports:
            self.lessons.imports |= new
            raise Reopen
        if reading.unfollowed:
            raise Refusal(f"it uses `{reading.unfollowed}`, which cannot be followed")
        if not any(own is code for own, _ in self.lessons.code):
            self.lessons.code.append((code, variables))
        self.watch_variables(reading, variables)
        self._passes_guards |= reading.passes_guards
        if self._passes_guards:
            self.compare_all()
        self._refuse_unwatched()
        return reading

    def _refuse_unwatched(self) -> None:
        """An object that shows nothing of itself, once code names any step of the way to it."""
        for place, value in self.constants.unwatched.items():
            way = re.findall(r"\w+", place.name)
            is_named = self.named.intersection(way[-1:] if place.is_shared else way)
            if is_named and place.name not in self.ignore:
                advice = ". If it has no effect on later steps, name it in env.ignore_state"
                raise Refusal(
                    f"`{place.name}` holds a {type(value).__name__}, which cannot be watched"
                    f"{'' if place.is_shared else advice}"
                )

    def watch_variables(self, reading: CodeFacts, variables: dict[str, Any]) -> None:
        """Those that the code names: among its own, and in any of the user's modules that it can reach."""
        constants, self.named = self.constants, self.named | reading.names
        if reading.sets_globals:
            module = variables.get("__name__", "")
            constants.add_names(Place(module, True), variables)
        for name in reading.imports & sys.modules.keys():
            self.share(name, sys.modules[name])
        self._watch_named(variables, reading.names)
        for module in constants.modules:  # the list grows meanwhile
            self._watch_named(vars(module), set(vars(module)) if self.named & BY_NAME else self.named)

    def _watch_named(self, variables: dict[str, Any], names: set[str]) -> None:
        for name in sorted(names & variables.keys()):
            if (id(variables), name) not in self._followed and not is_bookkeeping(name, variables[name]):
                self._followed.add((id(variables), name))
                self.share(f"{variables.get('__name__')}.{name}", self.constants.replaced(variables, name))

    def share(self, name: str, value: Any) -> None:
        found = self.constants.add(Place(name, True), value, self.constants.layers)
        if any(id(own) in self.in_slots for own in found):
            raise Reopen  # states hold copies of it

    def compare_all(self) -> None:
        if self.constants.has_shortcuts:
            self.lessons.compares_all = True
            raise Reopen
