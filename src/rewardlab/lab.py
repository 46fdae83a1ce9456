"""The Python interface."""

from collections.abc import Collection, Mapping
from typing import Any

from rewardlab.conduct import run_grid, run_search
from rewardlab.core.errors import InputError
from rewardlab.core.snapshots import files_frozen
from rewardlab.store.job import Job
from rewardlab.store.records import Results
from rewardlab.sweeps.grids import grid, label_of
from rewardlab.sweeps.options import RunOptions
from rewardlab.sweeps.tuning import Tuning


def run(job: Job, **options: Any) -> Results:
    """Train and evaluate one job. The keyword arguments are those of `RunOptions`."""
    return run_grid([({}, job)], None, RunOptions(**options))


@files_frozen()
def sweep(job: Job, axes: Mapping[str, Any], **options: Any) -> Results:
    """Every combination of the axes, such as {"agent.lr": [1e-3, 1e-2], "bonus": [0, closer]}.

    The axis "design" maps names to changes, as in {"plain": {}, "hinted": {"bonus": closer}}.
    """
    designs: Any = axes.get("design") if isinstance(axes.get("design"), Mapping) else {}
    for key, values in axes.items():
        if isinstance(values, str) or not isinstance(values, Collection):
            raise InputError(f"The axis {key} needs a list of values, not {values!r}.")
    jobs = [
        (
            {key: label_of(value) for key, value in point.items()},
            job.changed({**designs.get(point.get("design"), {}), **point}),
        )
        for point in grid(axes)
    ]
    return run_grid(jobs, Tuning(), RunOptions(**options))


@files_frozen()
def tune(job: Job, space: Mapping[str, Any], tuning: Tuning | None = None, **options: Any) -> Results:
    """Search `space`, from dotted keys to Optuna distributions, and check the best on unseen seeds."""
    return run_search(job.changed, space, tuning or Tuning(), RunOptions(**options))
