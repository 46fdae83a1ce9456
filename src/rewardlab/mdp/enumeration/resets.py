"""Every episode must begin alike, however the one before it ended."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from rewardlab.mdp.enumeration.opaque import Needed
from rewardlab.mdp.enumeration.stepper import Outcomes, Saver, State, Stepper, are_alike
from rewardlab.mdp.table import NoTable


class Resets:
    """A reset is run with opaque values too, so one run stands for all states that it cannot tell apart."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper = stepper
        self.first = stepper.starts(stepper.whole, stepper.made)
        """The starts of a new copy's first episode."""
        self.others: list[Outcomes] = []
        """Those of later episodes, where they differ by more than a first step wipes out."""
        self._futures: dict[Any, Any] = {}

    def find_others(self, earlier: list[State]) -> bool:
        """Whether a reset from any of these states adds to `others`."""
        lessons, count = self.stepper.lessons, len(self.others)
        while True:
            try:
                self._try(
                    earlier, Saver(self.stepper.sandbox, None if lessons.keeps_all else lessons.read_in_reset)
                )
                return len(self.others) > count
            except Needed as needed:
                if needed.source.needed is not lessons.read_in_reset:
                    raise
                lessons.read_in_reset.add(needed.source.name)

    def _try(self, earlier: Iterable[State], saver: Saver) -> None:
        stepper = self.stepper
        stepper.sandbox.freezers[1:] = [saver.freezer]
        for state in dict.fromkeys(saver.freeze(stepper.saver.thaw(state)) for state in earlier):
            starts = stepper.starts(saver, state)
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
        carried = names or [f"`{name}`" for name in sorted(self.stepper.lessons.read_in_reset)]
        return NoTable(
            f"it carries {' and '.join(carried) or 'something'} from one episode into the next. Set it in "
            "reset or, if it has no effect, name it in env.ignore_state"
        )
