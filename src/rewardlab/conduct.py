"""Runs, grids and searches from start to report. The command line and Python users both come here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rewardlab.core.notes import note
from rewardlab.core.settings import FILE
from rewardlab.diagnosing import Diagnoser
from rewardlab.envs.problem import Problem
from rewardlab.reports.writing import publish
from rewardlab.running.driver import Driver
from rewardlab.running.job_run import PlannedJob
from rewardlab.running.problems import Problems, in_worker, refuse_idle
from rewardlab.running.training import check_objective
from rewardlab.running.workers import Worker
from rewardlab.store.files import read_json
from rewardlab.store.folder import DIAGNOSES, MANIFEST, claim, finished_jobs, job_numbers, load_results
from rewardlab.store.job import Job
from rewardlab.store.migrations import changes_since_1
from rewardlab.store.plans import Plan
from rewardlab.store.records import Results
from rewardlab.sweeps.grids import Jobs, refuse_seed
from rewardlab.sweeps.options import RunOptions
from rewardlab.sweeps.tuning import Tuning
from rewardlab.tracking.tracker import Tracker

Checked = Sequence[tuple[Job, Problem | None]]


def run_grid(jobs: Jobs, tuning: Tuning | None, options: RunOptions) -> Results:
    """Without `tuning`, a single run."""
    axes = {key: list(dict.fromkeys(swept[key] for swept, _ in jobs)) for key in jobs[0][0]}
    plan = Plan("grid" if tuning else "run", [job for _, job in jobs], {"sweep": axes})
    with options.workers(sum(len(job.seed_groups()) for _, job in jobs)) as workers:
        problems, done = Problems(), finished_jobs(options.out)
        cells = [
            PlannedJob(number, swept, job, None if number in done else problems.of(job, workers[0]))
            for number, (swept, job) in enumerate(jobs)
        ]
        checked = [(cell.job, cell.problem) for cell in cells]
        chosen = tuning.objective if tuning and "objective" in tuning.model_fields_set else None
        _check(workers[0], checked, options, chosen)

        def train(header: Results, driver: Driver) -> None:
            if tuning is None:
                driver.run_jobs(cells, "Training")
                return
            from rewardlab.sweeps.study import add_grid, open_study

            study = open_study(options.out, header, tuning)
            records = driver.run_jobs(cells, "Training")
            add_grid(study, records, axes, tuning.objective)
            is_due = len(done) < len(cells) or not (options.out / DIAGNOSES).exists()
            if is_due and not driver.context.stop.is_set():
                Diagnoser(replace(header, records=records), plan.jobs, problems, driver).run()

        ranking = {"objective": chosen, "direction": tuning.direction} if tuning else {}
        return _conduct(train, workers, options, plan, checked, planned=len(jobs), **ranking)


def run_search(
    make_job: Any, space: Mapping[str, Any], tuning: Tuning, options: RunOptions, describe: Any = None
) -> Results:
    """The arguments are those of `SearchRun`, which loads Optuna."""
    from rewardlab.sweeps.search import SearchRun
    from rewardlab.sweeps.space import refuse_incomparable

    refuse_seed(space)
    if "objective" not in tuning.model_fields_set and _is_of_format_1(options.out):
        tuning = tuning.replace(objective="return_mean")  # the default when it was begun
    with options.workers(max(tuning.n_trials, tuning.check_seeds)) as workers:
        search = SearchRun(make_job, space, tuning, describe, workers[0])
        _check(workers[0], search.extremes, options, tuning.objective)
        if not (options.out / MANIFEST).exists():
            refuse_incomparable([job for job, _ in search.extremes], tuning.objective)
        facts = {"sweep": {key: repr(kind) for key, kind in space.items()}, "trials": tuning.n_trials}
        plan = Plan("search", [search.base], facts, tuning)
        if any(name.startswith(FILE) for name in plan.digests):
            Problems().of(search.base, workers[0])  # shows the plan which of those files are outputs
        return _conduct(search.run, workers, options, plan, search.extremes, planned=tuning.n_trials)


def _is_of_format_1(folder: Path) -> bool:
    return (folder / MANIFEST).exists() and read_json(folder / MANIFEST)["header"].get("first_format") == 1


def _check(worker: Worker, checked: Checked, options: RunOptions, objective: str | None) -> None:
    refuse_idle(options.given, checked)
    for job, problem in {job.env.name: (job, problem) for job, problem in checked}.values():
        if problem and objective not in (None, "score", "return_mean"):
            in_worker(worker, check_objective, job, problem, objective)


def _conduct(
    train: Callable[[Results, Driver], None],
    workers: list[Worker],
    options: RunOptions,
    plan: Plan,
    checked: Checked,
    **facts: Any,
) -> Results:
    """Hold the folder and W&B around `train`, and publish what it leaves on disk."""
    folder, to_train = options.out, [(job, problem) for job, problem in checked if problem]
    facts |= {"command": options.command, "experiment": options.experiment, "axes": list(plan.facts["sweep"])}
    if _is_of_format_1(folder):
        earlier = load_results(folder)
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
        results = publish(folder, html=False)
        for record in results.records:
            tracker.log_job(record)
        if results.kind != "run" and results.complete:
            tracker.log_sweep(results)
    return results
