"""Runs, grids and searches from start to report. The command line and Python users both come here."""

import itertools
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.plain import as_plain
from rewardlab.core.secrets import hidden, is_secret
from rewardlab.core.settings import FILE, Settings
from rewardlab.core.snapshots import files_frozen
from rewardlab.running.problems import Problems, in_worker, refuse_idle
from rewardlab.store.folder import (
    MANIFEST,
    claim,
    finished_jobs,
    job_numbers,
    load_results,
    locked,
    write_tables,
)
from rewardlab.store.job import Job
from rewardlab.store.migrations import changes_since_1
from rewardlab.store.plans import Plan
from rewardlab.store.records import Results
from rewardlab.sweeps.options import RunOptions
from rewardlab.sweeps.tuning import Tuning
from rewardlab.tracking.tracker import Tracker

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

    from rewardlab.envs.problem import Problem
    from rewardlab.running.driver import Driver
    from rewardlab.running.workers import Worker
    from rewardlab.sweeps.search import Describe
    from rewardlab.sweeps.space import MakeJob

MAX_CELLS = 10_000
Jobs = Sequence[tuple[dict[str, Any], Job]]
"""Each cell's swept values and job."""


def run(job: Job, **options: Any) -> Results:
    """Train and evaluate one job. The keyword arguments are those of `RunOptions`."""
    return run_grid([({}, job)], None, RunOptions(**options))


@files_frozen()
def sweep(job: Job, axes: Mapping[str, Sequence[Any]], **options: Any) -> Results:
    """Every combination of the axes, such as {"agent.lr": [1e-3, 1e-2], "env.reward": [...]}."""
    for key, values in axes.items():
        if isinstance(values, str) or not isinstance(values, Collection):
            raise InputError(f"The axis {key} needs a list of values, not {values!r}.")
    jobs = [({key: label(value) for key, value in point.items()}, job.changed(point)) for point in grid(axes)]
    return run_grid(jobs, Tuning(), RunOptions(**options))


@files_frozen()
def tune(
    job: Job, space: Mapping[str, "BaseDistribution"], tuning: Tuning | None = None, **options: Any
) -> Results:
    """Search `space`, from dotted keys to Optuna distributions, and check the best on unseen seeds."""
    return run_search(job.changed, space, tuning or Tuning(), RunOptions(**options))


def report(out: Path | str) -> Results:
    """Write a folder's tables, plots and report again, from its records."""
    folder = Path(out).expanduser()
    load_results(folder)
    with locked(folder):
        return _publish(folder, html=True)


def grid(axes: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    _refuse_seed(axes)
    for key, values in axes.items():
        check_axis(key, values)
    points = list(itertools.islice(itertools.product(*axes.values()), MAX_CELLS + 1))
    if not 0 < len(points) <= MAX_CELLS:
        raise InputError(
            f"A grid needs from 1 to {MAX_CELLS:,} cells. For more, search with interval(low,high)."
        )
    distinct = {repr(point): dict(zip(axes, point, strict=True)) for point in points}
    return list(distinct.values())


def check_axis(key: str, values: Collection[Any]) -> None:
    """Results name a cell by its values' labels, which must tell cells apart and give nothing away."""
    if any(is_secret(key, value) for value in values):
        raise InputError(f"{key} is named like a secret, which is never saved, so it cannot be swept.")
    if len({repr(label(value)) for value in values}) < len({repr(value) for value in values}):
        raise InputError(f"Values of the axis {key} share a label. Give each its own, with name=.")


def label(value: Any) -> Any:
    """A swept value as it stands in results."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Settings):
        return getattr(value, "name", str(value))
    value = hidden(value)
    return (
        value
        if isinstance(value, str | int | float | None)
        else json.dumps(value, default=as_plain).strip('"')
    )


def run_grid(jobs: Jobs, tuning: Tuning | None, options: RunOptions) -> Results:
    """Without `tuning`, a single run."""
    from rewardlab.running.job_run import PlannedJob

    axes = {key: list(dict.fromkeys(swept[key] for swept, _ in jobs)) for key in jobs[0][0]}
    plan = Plan("grid" if tuning else "run", [job for _, job in jobs], {"sweep": axes})
    with _workers(options, sum(len(job.seed_groups()) for _, job in jobs)) as workers:
        problems, done = Problems(), finished_jobs(options.out)
        cells = [
            PlannedJob(number, swept, job, None if number in done else problems.of(job, workers[0]))
            for number, (swept, job) in enumerate(jobs)
        ]
        checked, ranking = [(cell.job, cell.problem) for cell in cells], {}
        refuse_idle(options.given, checked)
        if tuning:
            from rewardlab.sweeps.study import add_grid, open_study

            _check_objective(workers[0], checked, tuning.objective)
            chosen = "objective" in tuning.model_fields_set
            ranking = {"objective": tuning.objective if chosen else None, "direction": tuning.direction}

        def train(header: Results, driver: "Driver") -> None:
            if tuning is None:
                driver.run_jobs(cells, "Training")
            else:
                study = open_study(options.out, header, tuning)
                add_grid(study, driver.run_jobs(cells, "Training"), axes, tuning.objective)

        return _conduct(train, workers, options, plan, checked, planned=len(jobs), **ranking)


def run_search(
    make_job: "MakeJob",
    space: Mapping[str, "BaseDistribution"],
    tuning: Tuning,
    options: RunOptions,
    describe: "Describe | None" = None,
) -> Results:
    from rewardlab.sweeps.sampling import make_sampler
    from rewardlab.sweeps.search import SearchRun
    from rewardlab.sweeps.space import (
        check_space,
        ends,
        refuse_incomparable,
        required_params,
    )
    from rewardlab.sweeps.study import open_study, quiet_optuna, storage_errors

    _refuse_seed(space)
    quiet_optuna()
    make_sampler(tuning, tuning.sampler_seed)  # refuses bad options before the folder is taken
    facts = {"sweep": {key: repr(kind) for key, kind in space.items()}, "trials": tuning.n_trials}
    with _workers(options, max(tuning.n_trials, tuning.check_seeds)) as workers:
        problems = Problems()
        required = required_params(lambda params: problems.of(make_job(params), workers[0]), space)
        jobs = [make_job(required | end) for end in [{}, *ends(space)]]
        check_space(make_job, space, required)
        checked = [(job, problems.of(job, workers[0])) for job in jobs]
        refuse_idle(options.given, checked)
        _check_objective(workers[0], checked, tuning.objective)
        if not (options.out / MANIFEST).exists():
            refuse_incomparable(jobs, tuning.objective)

        def train(header: Results, driver: "Driver") -> None:
            study = open_study(options.out, header, tuning)
            with storage_errors(study.where):
                search = SearchRun(study, driver, problems, make_job, space, tuning, required)
                search.run(describe, is_old=header.first_format == 1)

        plan = Plan("search", jobs[:1], facts, tuning)
        if any(name.startswith(FILE) for name in plan.digests):
            Problems().of(jobs[0], workers[0])  # shows the plan which of those files are outputs
        return _conduct(train, workers, options, plan, checked, planned=tuning.n_trials)


def _refuse_seed(keys: Mapping[str, Any]) -> None:
    if "seed" in keys:
        raise InputError("seed cannot be swept: every cell trains the same seeds. Use seeds=N for N of them.")


def _check_objective(
    worker: "Worker", checked: Sequence[tuple[Job, "Problem | None"]], objective: str
) -> None:
    from rewardlab.sweeps.space import check_objective

    for job, problem in {job.env.name: (job, problem) for job, problem in checked}.values():
        if problem and objective != "return_mean":
            in_worker(worker, check_objective, job, problem, objective)


def _workers(options: RunOptions, most: int) -> AbstractContextManager[list["Worker"]]:
    from rewardlab.running.workers import local_processes

    options.wandb.check()
    return (options.launcher or local_processes())(most)


def _conduct(
    train: Callable[[Results, "Driver"], None],
    workers: list["Worker"],
    options: RunOptions,
    plan: Plan,
    checked: Sequence[tuple[Job, "Problem | None"]],
    **facts: Any,
) -> Results:
    """Hold the folder and W&B around `train`, and publish what it leaves on disk."""
    from rewardlab.running.driver import Driver

    folder, to_train = options.out, [(job, problem) for job, problem in checked if problem]
    facts |= {"command": options.command, "experiment": options.experiment, "axes": list(plan.facts["sweep"])}
    if (folder / MANIFEST).exists() and (earlier := load_results(folder)).first_format == 1:
        is_over = earlier.complete and (earlier.search or all(r.status != "failed" for r in earlier.records))
        changes = (changes_since_1(job, problem, plan.kind == "search") for job, problem in to_train)
        facts["changes"] = [] if is_over else [text for texts in changes for text in texts]
    with (
        claim(folder, plan, **facts) as header,
        Tracker(options.wandb, folder, header, note) as tracker,
    ):
        for text in dict.fromkeys(
            text for job, problem in to_train for text in (*job.env.notes(), *problem.notes)
        ):
            note(text)
        if begun := len(job_numbers(folder)):
            note(f"Resuming {folder}, with {begun} job(s) on disk. What is finished is not trained again.")
        if facts.get("changes"):
            note(f"An earlier release began this folder. From here on, {'; '.join(header.changes)}.")
        train(header, Driver(folder, workers, options.checkpoint_seconds, tracker.log_job, options.observer))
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
