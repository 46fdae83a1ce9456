"""What a command may do to a folder of release 0.1.0: finish it, and add only what would train as it did."""

from collections.abc import Sequence
from pathlib import Path

from rewardlab.core.errors import InputError
from rewardlab.envs.problem import Problem
from rewardlab.running.problems import in_worker
from rewardlab.running.workers import Worker
from rewardlab.store.first_release import NORMALISED, UNPRUNED, changes_since, material
from rewardlab.store.folder import load_results, read_manifest
from rewardlab.store.job import Job
from rewardlab.store.job_files import JobFiles
from rewardlab.store.plans import Plan
from rewardlab.store.records import Results
from rewardlab.sweeps.tuning import Tuning

Checked = Sequence[tuple[Job, Problem | None]]
"""Jobs with their problems; None where there is nothing to do."""


def changes_in_grid(folder: Path, plan: Plan, checked: Checked, worker: Worker, is_auto: bool) -> list[str]:
    """How the work that is left differs from what the folder holds. Refuses new work that differs much."""
    _, stored = read_manifest(folder)
    assert stored
    found: list[str] = []
    configs = {cell.number: cell.config for cell in stored.cells}
    agents = {cell.config["agent"]["_target_"] for cell in stored.cells}
    for cell, (job, problem) in zip(plan.cells, checked, strict=True):
        if problem is None:
            continue
        changes, files = in_worker(worker, changes_since, job, problem) or [], JobFiles(folder, cell.number)
        if cell.config["agent"]["_target_"] not in agents:
            changes = [text for text in changes if text != NORMALISED]
        config = configs.get(cell.number, {"seed": 0, "seeds": 0})
        planned = {*range(config["seed"], config["seed"] + config["seeds"]), *files.results}
        if is_auto or not planned.issuperset(job.seed_numbers):
            _refuse_adding(folder, changes)
        elif not files.to_train(job):  # more episodes
            changes = [text for text in changes if text != NORMALISED]
            _refuse_adding(folder, changes)
        found += changes
    return found


def changes_in_search(folder: Path, tuning: Tuning, checked: Checked, worker: Worker) -> list[str]:
    """Likewise."""
    results = load_results(folder)
    if results.complete and _has_all(results, tuning):
        return []
    changes = [
        text
        for job, problem in checked
        if problem
        for text in in_worker(worker, changes_since, job, problem) or ()
    ]
    if results.complete or tuning.n_trials > results.planned:
        _refuse_adding(folder, changes)
    return [*changes, UNPRUNED]


def _has_all(results: Results, tuning: Tuning) -> bool:
    assert results.search
    checks = [record for record in results.records if record.role == "check"]
    complete = {repr(trial.params) for trial in results.search.trials if trial.state == "COMPLETE"}
    checked = [trial for trial in results.search.checked.values() if isinstance(trial, int)]
    return (
        results.planned >= tuning.n_trials
        and len(checked) >= min(tuning.check_best, len(complete))
        and all(len(check.seeds) >= tuning.check_seeds for check in checks)
    )


def _refuse_adding(folder: Path, changes: Sequence[str]) -> None:
    if reasons := material(dict.fromkeys(changes)):
        raise InputError(
            f"{folder} was begun by release 0.1.0, and what this command adds could not be compared with "
            f"what it holds: today, {'; '.join(reasons)}. Run the command with a new out=, which trains all "
            "its cells alike. task=compare shows the two folders side by side."
        )
