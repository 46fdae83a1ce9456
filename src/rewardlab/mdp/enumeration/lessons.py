"""What earlier attempts at an enumeration have shown.

The first attempt takes every attribute to be constant, and leaves out each that proves to change. Any run
that contradicts such a guess adds a lesson, and voids the attempt. So the last attempt has met none.
"""

from dataclasses import dataclass, field
from types import CodeType
from typing import Any


@dataclass
class Lessons:
    longest: int
    """The subject's time limit."""
    limit: int
    """The steps of an episode."""
    timer: str = ""
    """The clock that set the limit, if that is below the subject's."""
    changing: set[str] = field(default_factory=set)
    needed: set[str] = field(default_factory=set)
    """The changing attributes whose values a step uses."""
    places: dict[str, str] = field(default_factory=dict)
    """Where in the code each of those was first needed."""
    read_in_reset: set[str] = field(default_factory=set)
    """Those whose earlier values a reset uses, or lets stand."""
    keeps_all: set[str] = field(default_factory=set)
    """`step` and `reset`, if its code could tell an opaque value from a real one without our notice."""
    no_clocks: set[str] = field(default_factory=set)
    """Those that only seemed to count steps."""
    total: str | None = None
    """The attribute whose last value is the score."""
    code: list[tuple[CodeType, dict[str, Any]]] = field(default_factory=list)
    """The user's that has run, with its global variables."""
    imports: set[str] = field(default_factory=set)
    """The modules that it has imported in the middle of a step."""
    compares_all: bool = False
    """Whether large constants must go without a guard or a lock, and be compared whole after each step."""
    earlier: dict[int, Any] = field(default_factory=dict)
    """By id, the objects of the last copy. A new copy that has one of them shares it with all others."""

    def forget_timer(self) -> None:
        self.limit, self.timer = self.longest, ""
