"""The Python interface."""

from collections.abc import Collection, Mapping
from typing import Any

from rewardlab.conduct import run_grid, run_search
from rewardlab.core.errors import InputError
from rewardlab.core.snapshots import files_frozen
from rewardlab.store.job import Job
from rewardlab.store.records import Results
from rewardlab.sweeps.grids import as_designs, grid, label_of
from rewardlab.sweeps.options import RunOptions
from rewardlab.sweeps.tuning import Tuning


def run(job: Job, **options: Any) -> Results:
    """Train and evaluate one job's seeds, and write their folder.

    Args:
        job: The environment, the agent and the seeds.
        **options: How it runs, which changes no result. `out` is the folder, by default a new one under
            outputs/; if it has results, only what is missing is done. `launcher` is `local_processes(n)`,
            `ray_cluster(...)` or `this_process`, by default a process for each core. `wandb` holds W&B's
            `mode`, `project` and `entity`. `checkpoint_seconds` is the time between checkpoints.

    Returns:
        The folder's results, with one record. After Ctrl-C they are not `complete`, and the same call on
        the same `out` resumes. A seed that fails raises nothing: it has the status "failed" and an `error`.

    Raises:
        InputError: If the job cannot run, or `out` holds another job.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=1000, episodes=1)
        >>> results = rl.run(job, out="run", wandb={"mode": "disabled"})
        >>> [(row["seed"], row["status"]) for row in results.rows()]
        [(0, 'finished'), (1, 'finished')]
    """
    return run_grid([({}, job)], None, RunOptions(**options))


@files_frozen()
def sweep(job: Job, axes: Mapping[str, Any], **options: Any) -> Results:
    """Train every combination of the axes on the same seeds, and compare each cell with a baseline.

    Args:
        job: What the cells have in common. With `seeds="auto"`, undecided cells get more seeds in rounds.
        axes: Dotted keys with their values, such as {"agent.lr": [1e-3, 1e-2], "bonus": [0, closer]}.
            The axis "design" maps names to changes, as in {"plain": {}, "hinted": {"bonus": closer}}.
        **options: Those of `run`, and two more. `baseline` is a swept value, a cell's name, or keys with
            their values; by default the first cell. `max_seeds` is the most that `seeds="auto"` gives a
            cell; by default 20.

    Returns:
        The folder's results, with a record for each cell. `comparisons` gives their verdicts.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=1000, episodes=1)
        >>> results = rl.sweep(job, {"agent.alpha": [0.1, 0.5]}, wandb={"mode": "disabled"})
        >>> [record.swept for record in results.records]
        [{'agent.alpha': 0.1}, {'agent.alpha': 0.5}]
    """
    designs: Any = axes.get("design") if isinstance(axes.get("design"), Mapping) else {}
    for key, values in axes.items():
        if isinstance(values, str) or not isinstance(values, Collection):
            raise InputError(f"The axis {key} needs a list of values, not {values!r}.")
        if isinstance(values, Mapping) and key != "design":
            raise InputError(f"The axis {key} needs a list of values. To name them, write {as_designs(key)}.")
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
    """Search a space with Optuna, and check the best trials against the untuned job on unseen seeds.

    Args:
        job: The untuned job. Each trial trains all its seeds.
        space: Dotted keys with their Optuna distributions.
        tuning: The number of trials, the sampler, the pruner and the check; by default `Tuning()`.
        **options: Those of `run`.

    Returns:
        The folder's results, with a record for each trial and then for each check. `search.winner` is the
        number of the best check, which may be that of the untuned job.

    Example:
        >>> from optuna.distributions import FloatDistribution
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=1000, episodes=1)
        >>> space = {"agent.alpha": FloatDistribution(0, 1)}
        >>> tuning = rl.Tuning(n_trials=2, check_best=1, check_seeds=2)
        >>> results = rl.tune(job, space, tuning, wandb={"mode": "disabled"})
        >>> [record.role for record in results.records]
        ['trial', 'trial', 'check', 'check']
    """
    return run_search(job.changed, space, tuning or Tuning(), RunOptions(**options))
