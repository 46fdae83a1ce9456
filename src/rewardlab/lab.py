"""Runs, grids and searches from start to report. The command line and Python users both come here."""

import itertools
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardlab.errors import InputError
from rewardlab.experiments.folder import claim, load_results, locked, write_tables
from rewardlab.experiments.job import Job
from rewardlab.experiments.notes import note
from rewardlab.experiments.options import Options
from rewardlab.experiments.records import Results
from rewardlab.experiments.tracking import Tracker
from rewardlab.experiments.tuning import Tuning
from rewardlab.settings import Settings, as_plain

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

    from rewardlab.experiments.driver import Driver
    from rewardlab.experiments.search import Describe
    from rewardlab.experiments.space import MakeJob

MAX_CELLS = 10_000
Jobs = Sequence[tuple[dict[str, Any], Job]]
"""Each cell's swept values and job."""


def run(job: Job, **options: Any) -> Results:
    """Train and evaluate one job. The keyword arguments are those of `Options`."""
    return run_grid([({}, job)], None, Options(**options))


def sweep(job: Job, axes: Mapping[str, Sequence[Any]], **options: Any) -> Results:
    """Every combination of the axes, such as {"agent.lr": [1e-3, 1e-2], "env.reward": [...]}."""
    for key, values in axes.items():
        if isinstance(values, str) or not isinstance(values, Collection):
            raise InputError(f"The axis {key} needs a list of values, not {values!r}.")
        if len({repr(label(value)) for value in values}) < len({repr(value) for value in values}):
            raise InputError(f"Values of the axis {key} share a label. Give each its own, with name=.")
    jobs = [({key: label(value) for key, value in point.items()}, job.changed(point)) for point in grid(axes)]
    return run_grid(jobs, Tuning(), Options(**options))


def tune(
    job: Job, space: Mapping[str, "BaseDistribution"], tuning: Tuning | None = None, **options: Any
) -> Results:
    """Search `space`, from dotted keys to Optuna distributions, and check the best on unseen seeds."""
    return run_search(job.changed, space, tuning or Tuning(), Options(**options))


def report(out: Path | str) -> Results:
    """Write a folder's tables, plots and report again, from its records."""
    folder = Path(out).expanduser()
    load_results(folder)
    with locked(folder):
        return _publish(folder, html=True)


def grid(axes: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    _refuse_seed(axes)
    points = list(itertools.islice(itertools.product(*axes.values()), MAX_CELLS + 1))
    if not 0 < len(points) <= MAX_CELLS:
        raise InputError(
            f"A grid needs from 1 to {MAX_CELLS:,} cells. For more, search with interval(low,high)."
        )
    distinct = {repr(point): dict(zip(axes, point, strict=True)) for point in points}
    return list(distinct.values())


def label(value: Any) -> Any:
    """A swept value as it stands in results."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Settings):
        return getattr(value, "name", str(value))
    return (
        value
        if isinstance(value, str | int | float | None)
        else json.dumps(value, default=as_plain).strip('"')
    )


def run_grid(jobs: Jobs, tuning: Tuning | None, options: Options) -> Results:
    """Without `tuning`, a single run."""
    from rewardlab.experiments.cells import Cell

    cells = [Cell(number, swept, job, job.checked_problem()) for number, (swept, job) in enumerate(jobs)]
    if tuning:
        from rewardlab.experiments.space import check_objective

        for job in {job.env.name: job for _, job in jobs}.values():
            check_objective(job, tuning.objective)
    axes = {key: list(dict.fromkeys(swept[key] for swept, _ in jobs)) for key in jobs[0][0]}
    plan = {"kind": "grid" if tuning else "run", "sweep": axes, **plan_of([job for _, job in jobs])}
    tasks = sum(len(job.seed_groups()) for _, job in jobs)

    def train(header: Results, driver: "Driver") -> None:
        if tuning is None:
            driver.run_cells(cells, "Training")
            return
        from rewardlab.experiments.study import add_grid, open_study

        study = open_study(options.out, header, tuning)
        add_grid(study, driver.run_cells(cells, "Training"), axes, tuning.objective)

    return _conduct(train, options, plan, [job for _, job in jobs], len(jobs), tasks)


def run_search(
    make_job: "MakeJob",
    space: Mapping[str, "BaseDistribution"],
    tuning: Tuning,
    options: Options,
    describe: "Describe | None" = None,
) -> Results:
    from rewardlab.experiments.sampling import make_sampler
    from rewardlab.experiments.search import SearchRun
    from rewardlab.experiments.space import check_objective, check_space, required_params
    from rewardlab.experiments.study import open_study, quiet_optuna, storage_errors

    _refuse_seed(space)
    quiet_optuna()
    make_sampler(tuning, tuning.sampler_seed)  # refuses bad options before the folder is taken
    required = required_params(make_job, space)
    base = make_job(required)
    check_space(make_job, space, required)
    check_objective(base, tuning.objective)
    searched = {key: repr(distribution) for key, distribution in space.items()}
    plan = {"kind": "search", "sweep": searched, "trials": tuning.n_trials, **plan_of([base])}
    plan["hydra.sweeper"] = tuning.plan()

    def train(header: Results, driver: "Driver") -> None:
        study = open_study(options.out, header, tuning)
        with storage_errors(study.where):
            SearchRun(study, driver, make_job, space, tuning, required).run(describe)

    return _conduct(train, options, plan, [base], tuning.n_trials, max(tuning.n_trials, tuning.check_seeds))


def plan_of(jobs: Sequence[Job]) -> dict[str, Any]:
    """All that decides the results, so that a folder is only ever resumed by the same experiment."""
    return {
        "config": jobs[0].to_config(),
        "jobs": {str(number): job.to_config() for number, job in enumerate(jobs) if number},
        "environment's data or code": list(dict.fromkeys(job.env.fingerprint() for job in jobs)),
        "agent's code": list(dict.fromkeys(job.agent.fingerprint() for job in jobs)),
    }


def _refuse_seed(keys: Mapping[str, Any]) -> None:
    if "seed" in keys:
        raise InputError("seed cannot be swept: every cell trains the same seeds. Use seeds=N for N of them.")


def _conduct(
    train: Callable[[Results, "Driver"], None],
    options: Options,
    plan: dict[str, Any],
    jobs: Sequence[Job],
    planned: int,
    most_workers: int,
) -> Results:
    """Hold the folder, the workers and W&B around `train`, and publish what it leaves on disk."""
    from rewardlab.experiments.driver import Driver
    from rewardlab.experiments.workers import local_processes

    options.wandb.check()
    folder = options.out
    facts = {"kind": plan["kind"], "command": options.command, "experiment": options.experiment}
    with (
        claim(folder, plan, **facts, axes=list(plan["sweep"]), planned=planned) as header,
        closing(Tracker(options.wandb, folder, header, note)) as tracker,
    ):
        for text in dict.fromkeys(text for job in jobs for text in job.env.notes()):
            note(text)
        if any(key.startswith("env.kwargs") for key in header.axes) and not getattr(
            jobs[0].env, "eval_kwargs", 0
        ):
            note("Each job is scored on its own env.kwargs. To score all on one reward, set env.eval_kwargs.")
        if earlier := len(list(folder.glob("jobs/*/record.json"))):
            note(f"Resuming {folder}, with {earlier} job(s) on disk. What is finished is not trained again.")
        with (options.launcher or local_processes())(most_workers) as workers:
            train(header, Driver(folder, workers, options.checkpoint_seconds, tracker.log_job))
        results = _publish(folder, html=False)
        for record in results.records:
            tracker.log_job(record)
        if results.kind != "run" and results.complete:
            tracker.log_sweep(results)
    return results


def _publish(folder: Path, html: bool) -> Results:
    from rewardlab.reports.writing import write_reports

    results = load_results(folder)
    if results.records:
        write_tables(folder, results)
        write_reports(results, folder, html=html)
    return results
