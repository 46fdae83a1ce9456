"""The ways in which enumeration breaks off a reset or a step of the user's code."""

import traceback
from typing import Any, ClassVar

from rewardlab.mdp.enumeration.objects import is_library


class Interruption(BaseException):
    """The user's code or NumPy may swallow it, so it is also noted, and raised again when the run is over."""

    pending: ClassVar[list["Interruption"]] = []

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.pending.append(self)


class Refusal(Interruption):
    """The code does what cannot be followed. The message says what, and gains the place."""


class Endless(Refusal):
    def __init__(self) -> None:
        super().__init__("one of its loops does not come to an end")


class Restart(Interruption):
    """`Lessons` has grown, and what was enumerated without that is void."""


class Reopen(Interruption):
    """The same, and this copy of the environment is spoilt too."""


def place_of(error: BaseException) -> str:
    """The innermost line of the user's, in brackets."""
    frames = traceback.walk_tb(error.__traceback__)
    theirs = [(frame, line) for frame, line in frames if not is_library(frame.f_globals.get("__name__"))]
    if not theirs:
        return ""
    (place,) = traceback.StackSummary.extract(iter(theirs[-1:]))
    return f" (in {place.name}, line {place.lineno}: `{place.line}`)"
