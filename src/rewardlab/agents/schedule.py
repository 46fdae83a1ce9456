"""Values that change over a run."""

from rewardlab.core.compiling import inlined


@inlined
def between(start: float, end: float, progress: float) -> float:
    """A straight line from `start` to `end` as the run's progress goes from 0 to 1."""
    return start + (end - start) * progress
