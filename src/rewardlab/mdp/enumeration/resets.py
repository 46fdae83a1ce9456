"""Every episode must begin alike, however the one before it ended."""

from collections.abc import Iterable

from rewardlab.mdp.enumeration.simulator import Look
from rewardlab.mdp.enumeration.stepper import State, Stepper
from rewardlab.mdp.table import NoTable


def check_resets(stepper: Stepper, earlier: Iterable[State]) -> None:
    """With the same draws, a reset from each of these states must give the same start."""
    expected, expected_look = stepper.any_start(stepper.blank)
    for state, look in map(stepper.any_start, earlier):
        if look == expected_look and (state == expected or _step_alike(stepper, state, expected, look)):
            continue
        slots = zip(stepper.sandbox.names, state, expected, strict=True)
        names = " and ".join(f"`{name}`" for name, one, other in slots if one != other)
        raise NoTable(
            f"it carries {names or 'something'} from one episode into the next. Set it in reset or, if it "
            "has no effect, name it in env.ignore_state"
        )


def _step_alike(stepper: Stepper, state: State, other: State, look: Look) -> bool:
    """Whether they differ only in flags and the like that the first step overwrites."""
    actions = stepper.simulator.allowed(look)
    return all(stepper.outcomes(state, action) == stepper.outcomes(other, action) for action in actions)
