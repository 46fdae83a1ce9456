"""Values that change over a run."""

from rewardlab.core.compiling import inlined


@inlined
def between(start: float, end: float, progress: float) -> float:
    """A straight line from `start` to `end` as the run's progress goes from 0 to 1."""
    return start + (end - start) * progress


def annealed(start: float, end: float | None, progress: float) -> float:
    """Constant without an end."""
    return start if end is None else between(start, end, progress)
