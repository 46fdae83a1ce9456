"""Runs, grids and searches from start to report. The command line and Python users both come here."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from rewardlab.auto_seeds import check_comparable, rounds_for, train_in_rounds
from rewardlab.core.errors import InputError, TableRefuted
from rewardlab.core.notes import note
from rewardlab.diagnosing import Diagnoser
from rewardlab.envs.problem import Problem
from rewardlab.reports.baselines import as_saved, check_baseline
from rewardlab.reports.comparison import Comparison, comparison_of
from rewardlab.reports.differences import fewest_seeds
from rewardlab.reports.statistics import SIGNIFICANCE
from rewardlab.reports.text import counted
from rewardlab.reports.verdicts import Verdicts
from rewardlab.reports.writing import publish
from rewardlab.running.driver import Driver
from rewardlab.running.evaluation import job_references
from rewardlab.running.planned import PlannedJob
from rewardlab.running.problems import Problems, in_worker, refuse_idle
from rewardlab.running.training import check_objective
from rewardlab.running.voiding import Voiding
from rewardlab.running.workers import Worker
from rewardlab.store.folder import DIAGNOSES, MANIFEST, Aim, claim, load_results, read_manifest
from rewardlab.store.job import FIRST_ROUND, Job
from rewardlab.store.job_files import JobFiles, job_numbers
from rewardlab.store.migrations import changes_since_1
from rewardlab.store.plans import Plan, StoredPlan
from rewardlab.store.records import JobRecord, Results
from rewardlab.sweeps.aims import aim_of
from rewardlab.sweeps.grids import Jobs, refuse_seed
from rewardlab.sweeps.options import RunOptions
from rewardlab.sweeps.tuning import Tuning
from rewardlab.tracking.tracker import Tracker

Checked = Sequence[tuple[Job, Problem | None]]


def run_grid(jobs: Jobs, tuning: Tuning | None, options: RunOptions) -> Results:
    """Without `tuning`, a single run."""
    folder, problems = options.out, Problems()
    earlier, stored = read_manifest(folder)
    as_begun = options.as_begun(jobs[0][0])
    aim = aim_of([job for _, job in jobs], tuning, folder)
    asked = [_directed(as_begun(job), aim) for _, job in jobs]
    tuning = tuning and tuning.replace(objective=aim.objective or "score", direction=aim.direction)
    rounds = rounds_for(asked, options.max_seeds, Results(**earlier).rounds if earlier else None)
    most = rounds and rounds.most
    first = [job.replace(seeds=FIRST_ROUND) for job in asked] if most else asked
    plan = Plan("grid" if tuning else "run", first, swept=[swept for swept, _ in jobs])
    joined = plan.joined(stored, folder)
    ranking = aim._asdict() | {"baseline": as_saved(options.baseline), "rounds": rounds and asdict(rounds)}
    seeds, too_few = max(len(job.seed_numbers) for job in first), ""
    may_be_too_few = not most and len(joined.cells) > 1 and seeds < _seeds_for(len(joined.cells) - 1)
    if most or options.baseline is not None or may_be_too_few:
        planned = _as_planned(plan, joined, folder, ranking)
        check_baseline(planned)
        if most:
            check_comparable(planned)
        elif (pairs := len(Verdicts(planned).pairs)) and seeds < _seeds_for(pairs):
            too_few = _too_few("seeds", seeds, pairs)
    last_asked = {cell.number for cell in stored.cells if cell.is_asked} if stored else set()
    begun = set(job_numbers(folder))
    is_due = [
        cell.number not in begun
        or JobFiles(folder, cell.number).lacks(job.replace(seeds=most) if most else job)
        for cell, job in zip(plan.cells, plan.jobs, strict=True)
    ]
    with options.workers(sum(len(job.seed_groups()) for job in plan.jobs)) as workers:
        checked = [
            (job, problems.of(job, workers[0]) if due else None)
            for job, due in zip(plan.jobs, is_due, strict=True)
        ]
        _check(workers[0], checked, options, aim.objective)

        def train(header: Results, driver: Driver) -> None:
            numbered = zip(plan.cells, plan.jobs, strict=True)
            cells = [PlannedJob(cell.number, cell.swept, job) for cell, job in numbered]
            if too_few and any(is_due):
                note(too_few)
            is_turned = _turn(driver, aim, {cell.number: cell.job for cell in cells})
            if header.kind == "grid" and (
                is_turned or any(is_due) or {cell.number for cell in cells} - last_asked
            ):
                (folder / DIAGNOSES).unlink(missing_ok=True)
            train_cells = partial(train_in_rounds, rounds=rounds) if rounds and most else _train_all
            if tuning is None:
                train_cells(cells, driver)
                return
            from rewardlab.sweeps.study import open_study, show_grid, value_of

            open_study(folder, header, tuning)  # refuses a bad storage before anything trains
            records = train_cells(cells, driver)
            for record in records:
                if record.status == "finished":
                    value_of(record, tuning.objective)  # refuses an objective that is no result
            show_grid(folder, load_results(folder), tuning)
            if not (folder / DIAGNOSES).exists() and not driver.context.stop.is_set():
                by_number = {cell.number: cell.job for cell in cells}
                Diagnoser(replace(header, records=records), by_number, problems, driver).run()

        return _conduct(train, workers, problems, options, plan, checked, None, **ranking)


def _directed(job: Job, aim: Aim) -> Job:
    return job.model_copy(update={"direction": aim.score_direction})


def _turn(driver: Driver, aim: Aim, jobs: Mapping[int, Job]) -> bool:
    """Bring records that were made for the other direction up to date. Returns whether there were any."""
    context, worker, is_turned = driver.context, driver.workers[0], False
    for number in job_numbers(context.folder) if aim.score_direction else ():
        files = JobFiles(context.folder, number)
        if (record := files.as_it_stands()) and (
            turned := record.directed(aim.score_direction)
        ) is not record:
            if record.audit and (job := jobs.get(number)):
                _, turned.audit = worker.call(job_references, job, context.problems.of(job, worker))
            files.save(turned)
            is_turned = True
    return is_turned


def _seeds_for(comparisons: int) -> int:
    return fewest_seeds(SIGNIFICANCE / comparisons)


def _too_few(key: str, seeds: int, comparisons: int) -> str:
    return (
        f"{key}={seeds} can give no verdict: with {counted(comparisons, 'comparison')}, that takes "
        f"{_seeds_for(comparisons)} or more. You can raise it later with the same out=."
    )


def _train_all(cells: Sequence[PlannedJob], driver: Driver) -> list[JobRecord]:
    return driver.run_jobs(cells, "Training")


def _as_planned(plan: Plan, joined: StoredPlan, folder: Path, ranking: Mapping[str, Any]) -> Comparison:
    """The folder's cells as they will be named, before any more of them is trained."""
    held = load_results(folder).records if (folder / MANIFEST).exists() else []
    records = {record.number: record for record in held}
    for cell, job in zip(plan.cells, plan.jobs, strict=True):
        records[cell.number] = PlannedJob(cell.number, cell.swept, job).record([])
    shown = [records[cell.number].as_cell(cell.swept) for cell in joined.cells if cell.number in records]
    unsaved = Results("grid", "", "", None, joined.axes, len(shown), "", {}, records=shown, **ranking)
    return comparison_of(unsaved)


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
    aim = aim_of([make_job(required_params(make_job, space))], tuning, options.out)
    tuning = tuning.replace(objective=aim.objective or "score", direction=aim.direction)
    with options.workers(max(tuning.n_trials, tuning.check_seeds)) as workers:
        as_begun = options.as_begun(space)
        search = SearchRun(
            lambda params: _directed(as_begun(make_job(params)), aim), space, tuning, describe, workers[0]
        )
        _check(workers[0], search.extremes, options, tuning.objective)
        if not (options.out / MANIFEST).exists():
            refuse_incomparable([job for job, _ in search.extremes], tuning.objective)

        def train(header: Results, driver: Driver) -> None:
            search.prepare(header, driver)
            if (pairs := search.checks - 1) and tuning.check_seeds < _seeds_for(pairs):
                note(_too_few("hydra.sweeper.check_seeds", tuning.check_seeds, pairs))
            _turn(driver, aim, {})
            search.run()

        facts = {"axes": list(space), "planned": tuning.n_trials, "score_direction": aim.score_direction}
        plan, checked = search.plan, search.extremes
        return _conduct(train, workers, search.problems, options, plan, checked, search.make_job, **facts)


def _is_of_format_1(folder: Path) -> bool:
    header, _ = read_manifest(folder)
    return header.get("first_format") == 1


def _is_over(search: Results, tuning: Tuning) -> bool:
    """Whether a stored search has all that is asked for."""
    checks = [record for record in search.records if record.role == "check"]
    is_checked = all(len(check.seeds) >= tuning.check_seeds for check in checks)
    return search.complete and search.planned >= tuning.n_trials and is_checked


def _check(worker: Worker, checked: Checked, options: RunOptions, objective: str | None) -> None:
    refuse_idle(options.given, checked)
    for job, problem in {job.env.name: (job, problem) for job, problem in checked}.values():
        if problem and objective not in (None, "score", "return_mean"):
            in_worker(worker, check_objective, job, problem, objective)


def _conduct(
    train: Callable[[Results, Driver], None],
    workers: list[Worker],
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
    if _is_of_format_1(folder):
        changes = (changes_since_1(job, problem, plan.kind == "search") for job, problem in to_train)
        is_over = plan.tuning and _is_over(load_results(folder), plan.tuning)
        facts["changes"] = [] if is_over else [text for texts in changes for text in texts]
    with claim(folder, plan, **facts) as header:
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
