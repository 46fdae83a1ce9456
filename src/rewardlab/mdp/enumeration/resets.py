"""Every episode must begin alike, however the one before it ended."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from rewardlab.mdp.enumeration.opaque import Needed
from rewardlab.mdp.enumeration.stepper import Outcomes, Saver, State, Stepper, are_alike
from rewardlab.mdp.table import NoTable, TooLarge

_FEW = 4
"""So many resets are tried in any case, since they usually show what is carried over."""


class Resets:
    """A reset is run with opaque values too, so one run stands for all states that it cannot tell apart."""

    def __init__(self, stepper: Stepper, most_runs: float) -> None:
        self.stepper, self.most_runs, runs = stepper, most_runs, stepper.chance.runs
        self.first = stepper.starts(stepper.whole, stepper.made)
        """The starts of a new copy's first episode."""
        self.others: list[Outcomes] = []
        """Those of later episodes, where they differ by more than a first step wipes out."""
        self._runs_of_one = stepper.chance.runs - runs
        self._futures: dict[Any, Any] = {}
        self._begin_again()

    def _begin_again(self) -> None:
        lessons, sandbox = self.stepper.lessons, self.stepper.sandbox
        self._saver = Saver(sandbox, None if "reset" in lessons.keeps_all else lessons.read_in_reset)
        self._tried: set[State] = set()
        sandbox.freezers[1:] = [self._saver.freezer]

    def find_others(self, earlier: list[State]) -> bool:
        """Whether a reset from any of these states adds to `others`."""
        lessons, count = self.stepper.lessons, len(self.others)
        while True:
            try:
                self._try(earlier)
                return len(self.others) > count
            except Needed as needed:
                if (
                    needed.source.needed is not lessons.read_in_reset
                    or needed.source.name in needed.source.needed
                ):
                    raise
                lessons.read_in_reset.add(needed.source.name)
                self._begin_again()

    def _try(self, earlier: Iterable[State]) -> None:
        stepper, saver = self.stepper, self._saver
        distinct = dict.fromkeys(saver.freeze(stepper.saver.thaw(state)) for state in earlier)
        for number, state in enumerate(own for own in distinct if own not in self._tried):
            if number == _FEW and len(distinct) * self._runs_of_one > self.most_runs:
                raise TooLarge(
                    f"its reset goes on from {self._read() or 'the last episode'}, and would have to be "
                    f"tried from {len(distinct):,} states. Give each attribute a new value there"
                )
            starts = stepper.starts(saver, state)
            self._tried.add(state)
            if any(are_alike(starts, known) for known in (self.first, *self.others)):
                continue
            if not are_alike(self._by_future(starts), self._by_future(self.first)):
                self.others.append(starts)
                return

    def _by_future(self, starts: Outcomes) -> Outcomes:
        stepper, futures = self.stepper, defaultdict[Any, float](float)
        for (state, look), probability in starts.items():
            if (state, look) not in self._futures:
                steps = (stepper.outcomes(state, action) for action in stepper.simulator.allowed(look))
                self._futures[state, look] = look, *(frozenset(outcomes.items()) for outcomes in steps)
            futures[self._futures[state, look]] += probability
        return futures

    def _read(self) -> str:
        return " and ".join(f"`{name}`" for name in sorted(self.stepper.lessons.read_in_reset))

    def refusal(self) -> NoTable:
        """For when the others do not come to the same."""
        firsts = list(map(set, zip(*(state for state, _ in self.first), strict=True)))
        names = dict.fromkeys(
            f"`{name}`"
            for starts in self.others
            for state, _ in starts
            for name, value, known in zip(self.stepper.sandbox.names, state, firsts, strict=True)
            if value not in known
        )
        carried = " and ".join(names) or self._read() or "something"
        return NoTable(
            f"it carries {carried} from one episode into the next. Set it in reset or, if it has no effect, "
            "name it in env.ignore_state"
        )
