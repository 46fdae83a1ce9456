"""Runs, grids and searches from start to report. The command line and Python users both come here."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from rewardlab.auto_seeds import check_comparable, rounds_for, train_in_rounds
from rewardlab.core.errors import InputError, TableRefuted
from rewardlab.core.notes import note
from rewardlab.core.readings import readings_kept
from rewardlab.diagnosing import Diagnoser
from rewardlab.reports.baselines import as_saved, check_baseline
from rewardlab.reports.comparison import comparison_of
from rewardlab.reports.verdicts import Verdicts, too_few_seeds
from rewardlab.reports.writing import publish
from rewardlab.running.driver import Driver
from rewardlab.running.planned import PlannedJob
from rewardlab.running.problems import Problems, in_worker, refuse_idle
from rewardlab.running.training import check_objective
from rewardlab.running.voiding import Voiding
from rewardlab.running.watching import InputWatch
from rewardlab.running.workers import Worker
from rewardlab.store.comparing import task_key
from rewardlab.store.first_release import material
from rewardlab.store.folder import DIAGNOSES, MANIFEST, claim, load_results, read_manifest, update_header
from rewardlab.store.job import FIRST_ROUND, Job
from rewardlab.store.job_files import JobFiles, job_numbers
from rewardlab.store.plans import Plan, StoredPlan
from rewardlab.store.records import JobRecord, Results
from rewardlab.sweeps.aims import aim_of, directed, redirect_records
from rewardlab.sweeps.first_folders import Checked, changes_in_grid, changes_in_search
from rewardlab.sweeps.grids import Jobs, refuse_seed
from rewardlab.sweeps.options import RunOptions
from rewardlab.sweeps.tuning import Tuning
from rewardlab.tracking.tracker import Tracker


@readings_kept()
def run_grid(jobs: Jobs, tuning: Tuning | None, options: RunOptions) -> Results:
    """Without `tuning`, a single run."""
    folder, problems = options.out, Problems()
    earlier, stored = read_manifest(folder)
    as_begun = options.as_begun(jobs[0][0])
    aim = aim_of([job for _, job in jobs], tuning, folder)
    asked = [directed(as_begun(job), aim) for _, job in jobs]
    tuning = tuning and tuning.replace(objective=aim.objective or "score", direction=aim.direction)
    rounds = rounds_for(asked, options.max_seeds, Results(**earlier).rounds if earlier else None)
    most = rounds and rounds.most
    first = [job.replace(seeds=FIRST_ROUND) for job in asked] if most else asked
    plan = Plan("grid" if tuning else "run", first, swept=[swept for swept, _ in jobs])
    joined = plan.joined(stored, folder)
    by_number = {cell.number: job for cell, job in zip(plan.cells, plan.jobs, strict=True)}
    facts = aim._asdict() | {"baseline": as_saved(options.baseline), "rounds": rounds and asdict(rounds)}
    if options.baseline is not None:
        check_baseline(comparison_of(_as_planned(plan, joined, folder, facts)))
    last_asked = {cell.number for cell in stored.cells if cell.is_asked} if stored else set()
    begun = set(job_numbers(folder))
    is_due = [
        number not in begun or JobFiles(folder, number).lacks(job.replace(seeds=most) if most else job)
        for number, job in by_number.items()
    ]
    with options.workers(sum(len(job.seed_groups()) for job in plan.jobs)) as workers:
        watch = InputWatch(folder, workers)
        worker = watch.workers[0]
        checked = [
            (job, problems.of(job, worker) if due else None)
            for job, due in zip(plan.jobs, is_due, strict=True)
        ]
        _check(worker, checked, options, aim.objective)
        if any(is_due):
            watch.check_unrecorded(by_number)
        if _is_of_format_1(folder):
            facts["changes"] = changes_in_grid(folder, plan, checked, worker, is_auto=bool(most))
        seeds = max(len(job.seed_numbers) for job in first)
        too_few = too_few_seeds("seeds", seeds, len(joined.cells) - 1) if any(is_due) and not most else ""
        if most or too_few:
            planned = _as_planned(plan, joined, folder, facts)
            facts["replays"] = planned.replays = _replays(folder, planned, by_number, worker)
            if most:
                check_comparable(comparison_of(planned))
            too_few = too_few and too_few_seeds("seeds", seeds, len(Verdicts(comparison_of(planned)).pairs))

        note_once = cache(note)  # training begins again if a table is voided

        def train(header: Results, driver: Driver) -> None:
            cells = [PlannedJob(cell.number, cell.swept, by_number[cell.number]) for cell in plan.cells]
            if too_few:
                note_once(too_few)
            is_changed = redirect_records(driver, aim, by_number) or any(is_due)
            if header.kind == "grid" and (is_changed or by_number.keys() - last_asked):
                (folder / DIAGNOSES).unlink(missing_ok=True)
            train_cells = partial(train_in_rounds, rounds=rounds) if rounds and most else _train_all
            if tuning is None:
                train_cells(cells, driver)
                _keep_replays(header, by_number, driver, is_changed)
                return
            from rewardlab.sweeps.study import open_study, show_grid, value_of

            open_study(folder, header, tuning)  # refuses a bad storage before anything trains
            records = train_cells(cells, driver)
            _keep_replays(header, by_number, driver, is_changed)
            for record in records:
                if record.status == "finished":
                    value_of(record, tuning.objective)  # refuses an objective that is no result
            show_grid(folder, load_results(folder), tuning)
            if not (folder / DIAGNOSES).exists() and not driver.context.stop.is_set():
                Diagnoser(replace(header, records=records), by_number, problems, driver).run()

        return _conduct(train, watch, problems, options, plan, checked, None, **facts)


def _train_all(cells: Sequence[PlannedJob], driver: Driver) -> list[JobRecord]:
    return driver.run_jobs(cells, "Training")


def _as_planned(plan: Plan, joined: StoredPlan, folder: Path, facts: Mapping[str, Any]) -> Results:
    """The folder's cells as they will be named, before any more of them is trained."""
    blank = Results("grid", "", "", None, [], 0, "", {})
    held = load_results(folder) if (folder / MANIFEST).exists() else blank
    records = {record.number: record for record in held.records}
    for cell, job in zip(plan.cells, plan.jobs, strict=True):
        seeds = records[cell.number].seeds if cell.number in records else []
        records[cell.number] = PlannedJob(cell.number, cell.swept, job).record(seeds)
    shown = [records[cell.number].as_cell(cell.swept) for cell in joined.cells if cell.number in records]
    return replace(held, kind="grid", axes=joined.axes, planned=len(shown), records=shown, **facts)


def _replays(folder: Path, results: Results, jobs: Mapping[int, Job], worker: Worker) -> dict[str, str]:
    if not results.needs_replays:
        return {}
    from rewardlab.running.replaying import replays_of, trained_jobs_of

    unplayed = {task_key(job.to_config()) for job in jobs.values()}
    earlier = {key: first for key, first in results.replays.items() if key not in unplayed}
    return earlier | replays_of(trained_jobs_of(folder, results, jobs), worker)


def _keep_replays(header: Results, jobs: Mapping[int, Job], driver: Driver, is_changed: bool) -> None:
    """With the policies as they now are."""
    if not any(job.score for job in jobs.values()):
        return
    folder = driver.context.folder
    results = load_results(folder)
    if results.lacks_replays or (is_changed and results.needs_replays):
        header.replays = _replays(folder, results, jobs, driver.workers[0])
        update_header(folder, replays=header.replays)


@readings_kept()
def run_search(
    make_job: Callable[[Mapping[str, Any]], Job],
    space: Mapping[str, Any],
    tuning: Tuning,
    options: RunOptions,
    describe: Callable[[Mapping[str, Any]], str] | None = None,
) -> Results:
    """The arguments are those of `SearchRun`, which loads Optuna."""
    from rewardlab.sweeps.search import SearchRun
    from rewardlab.sweeps.space import refuse_incomparable, required_params

    refuse_seed(space)
    if options.baseline is not None or options.max_seeds:
        raise InputError("baseline and max_seeds are for grids. A search compares with its untuned config.")
    if "direction" in space:
        raise InputError("direction holds for a whole search, and cannot be searched over.")
    folder, as_begun = options.out, options.as_begun(space)
    aim = aim_of([make_job(required_params(make_job, space))], tuning, folder)
    tuning = tuning.replace(objective=aim.objective or "score", direction=aim.direction)

    def job_of(params: Mapping[str, Any]) -> Job:
        return directed(as_begun(make_job(params)), aim)

    with options.workers(max(tuning.n_trials, tuning.check_seeds)) as workers:
        watch = InputWatch(folder, workers)
        worker = watch.workers[0]
        search = SearchRun(job_of, space, tuning, describe, worker)
        _check(worker, search.extremes, options, tuning.objective)
        watch.check_unrecorded({})
        if not (folder / MANIFEST).exists():
            refuse_incomparable([job for job, _ in search.extremes], tuning.objective, worker)
        facts = {"axes": list(space), "planned": tuning.n_trials, "score_direction": aim.score_direction}
        if _is_of_format_1(folder):
            search.plan.joined(read_manifest(folder)[1], folder)  # refuses another experiment
            facts["changes"] = changes_in_search(folder, tuning, search.extremes, worker)

        note_once = cache(note)

        def train(header: Results, driver: Driver) -> None:
            search.prepare(header, driver)
            if too_few := too_few_seeds("hydra.sweeper.check_seeds", tuning.check_seeds, search.checks - 1):
                note_once(too_few)
            redirect_records(driver, aim, {})
            search.run()
            _keep_replays(header, search.checked_jobs, driver, is_changed=True)

        return _conduct(train, watch, search.problems, options, search.plan, search.extremes, job_of, **facts)


def _is_of_format_1(folder: Path) -> bool:
    header, _ = read_manifest(folder)
    return header.get("first_format") == 1


def _check(worker: Worker, checked: Checked, options: RunOptions, objective: str | None) -> None:
    refuse_idle(options.given, checked)
    for job, problem in {job.env.name: (job, problem) for job, problem in checked}.values():
        if problem and objective not in (None, "score", "return_mean"):
            in_worker(worker, check_objective, job, problem, objective)


def _conduct(
    train: Callable[[Results, Driver], None],
    watch: InputWatch,
    problems: Problems,
    options: RunOptions,
    plan: Plan,
    checked: Checked,
    make_trial: Callable[[Mapping[str, Any]], Job] | None,
    **facts: Any,
) -> Results:
    """Hold the folder and W&B around `train`, and publish what it leaves on disk."""
    folder, to_train = options.out, [(job, problem) for job, problem in checked if problem]
    facts |= {"command": options.command, "experiment": options.experiment}
    if material(facts.get("changes", ())) and not material(read_manifest(folder)[0].get("changes", ())):
        facts["first_jobs"] = job_numbers(folder)
    with claim(folder, plan, **facts) as header:
        watch.save()
        workers = watch.workers
        asked = {cell.number: job for cell, job in zip(plan.cells, plan.jobs, strict=True)}
        delete_study = partial(_delete_study, folder, header, plan)
        voiding = Voiding(folder, problems, workers[0], asked, make_trial, delete_study)
        voiding.review(will_train=bool(to_train))
        for text in dict.fromkeys(text for job, _ in to_train for text in _notes(job, problems, workers[0])):
            note(text)
        if begun := len(job_numbers(folder)):
            note(
                f"Resuming {folder}, with {begun} job(s) on disk. What is finished is not trained again, "
                "and stays in the tables."
            )
        if facts.get("changes"):
            note(f"An earlier release began this folder. From here on, {'; '.join(header.changes)}.")
        return _train_and_publish(train, header, workers, voiding, options)


def _notes(job: Job, problems: Problems, worker: Worker) -> tuple[str, ...]:
    problem = problems.required(job, worker)
    return *job.env.notes(), *problem.notes, *job.agent.hints(problem)


def _train_and_publish(
    train: Callable[[Results, Driver], None],
    header: Results,
    workers: list[Worker],
    voiding: Voiding,
    options: RunOptions,
) -> Results:
    """Each time that a table is refuted, the command resumes without it."""
    folder, problems, is_interrupted = options.out, voiding.problems, False
    while True:
        with Tracker(options.wandb, folder, header, note) as tracker:
            driver = Driver(folder, workers, problems, options.checkpoint_seconds, tracker, options.observer)
            if is_interrupted:
                driver.context.stop.set()
            with suppress(TableRefuted):
                _train_owed(voiding, header, driver)
                train(header, driver)
                return _publish(folder, tracker)
            is_interrupted |= driver.is_interrupted
            voiding.clear()


def _train_owed(voiding: Voiding, header: Results, driver: Driver) -> None:
    for planned in voiding.owed(has_rounds=bool(header.rounds and header.rounds.most)):
        driver.run_jobs([planned], "Training again")
    if not driver.context.stop.is_set():
        voiding.forget_owed()


def _publish(folder: Path, tracker: Tracker) -> Results:
    results = publish(folder, html=False)
    for record in results.records:
        tracker.log_job(record)
    if results.kind != "run" and results.complete:
        tracker.log_sweep(results)
    return results


def _delete_study(folder: Path, header: Results, plan: Plan) -> None:
    from rewardlab.sweeps.study import delete_study

    delete_study(folder, header, plan.tuning)
