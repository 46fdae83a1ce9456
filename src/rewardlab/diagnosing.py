"""Reward or learner? A worse cell is judged by how its own reward ranks a better cell's policies."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from statistics import fmean
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_message
from rewardlab.envs.problem import Problem
from rewardlab.reports.comparison import Cell, comparison_of
from rewardlab.reports.statistics import SIGNIFICANCE, exceeds
from rewardlab.running import cross_scoring
from rewardlab.running.driver import Driver
from rewardlab.running.problems import Problems
from rewardlab.running.workers import CallFailed, Worker, WorkerDied
from rewardlab.store.files import write_atomically, write_csv, write_json
from rewardlab.store.folder import DIAGNOSES, job_folder
from rewardlab.store.job import Job
from rewardlab.store.policies import load_policy
from rewardlab.store.records import Diagnosis, Results

MOST_CELLS = 24
"""Of those that score worse, the worst so many are diagnosed."""
Sample = list[dict[str, float]]
"""What `under_reward` gives for each seed."""


def diagnose(results: Results, jobs: Sequence[Job], problems: Problems, driver: Driver) -> None:
    """Write a finished grid's diagnoses. Cells with an exact audit need none."""
    comparison, pairs = comparison_of(results), []
    cells = [cell for cell in comparison.cells if cell.record.status == "finished"]
    if comparison.metric != comparison.view.metric or not comparison.maximise:
        return
    level = SIGNIFICANCE / max(len(cells) - 1, 1)  # the rival is the best of the other cells
    ranked, rewards = (
        comparison.ranked(cells),
        {cell.record.number: jobs[cell.record.number].env.identity() for cell in cells},
    )
    for cell in [cell for cell in ranked[::-1] if not cell.record.audit][:MOST_CELLS]:
        rivals = (
            other
            for other in ranked
            if other.problem == cell.problem and rewards[other.record.number] != rewards[cell.record.number]
        )
        if (rival := next(rivals, None)) and exceeds(rival.scores, cell.scores, level):
            pairs.append((cell, rival))
    diagnoses: list[Diagnosis] = []

    def task(cell: Cell, rival: Cell, worker: Worker) -> None:
        try:
            diagnoses.extend(filter(None, [_diagnosis(cell, rival, jobs, problems, driver, worker, level)]))
        except (CallFailed, WorkerDied, InputError) as failure:
            note(
                hide_in_message(
                    f"{rival.name} could not be tried under the reward of {cell.name}: {failure.args[0]}"
                )
            )

    if pairs:
        driver.run((partial(task, *pair) for pair in pairs), "Reward or learner?", len(pairs))
        if not driver.context.stop.is_set():
            found = [
                asdict(diagnosis) for diagnosis in sorted(diagnoses, key=lambda diagnosis: diagnosis.job)
            ]
            write_json(driver.context.folder / DIAGNOSES, {"diagnoses": found})


def _diagnosis(
    cell: Cell,
    rival: Cell,
    jobs: Sequence[Job],
    problems: Problems,
    driver: Driver,
    worker: Worker,
    level: float,
) -> Diagnosis | None:
    """None if the rival's policies cannot act in the cell's environment."""
    job, author, folder = jobs[cell.record.number], jobs[rival.record.number], driver.context.folder
    problem, theirs = problems.of(job, worker), problems.of(author, worker)
    if problem is None or theirs is None or _spaces(problem) != _spaces(theirs):
        return None

    def policy(owner: Cell, seed: int) -> dict[str, Any]:
        return load_policy(job_folder(folder, owner.record.number), seed).arrays

    def sample(owner: Cell, trainer: Job) -> Sample:
        seeds = (seed.seed for seed in owner.record.seeds if not driver.context.stop.is_set())
        return [
            worker.call(cross_scoring.under_reward, job, problem, trainer, policy(owner, seed), seed)
            for seed in seeds
        ]

    own, better = sample(cell, job), sample(rival, author)
    driver.context.advanced(1)
    if driver.context.stop.is_set():
        return None

    def means(name: str) -> tuple[float, float]:
        return fmean(seed[name] for seed in own), fmean(seed[name] for seed in better)

    finding = judged(own, better, level)
    diagnosis = Diagnosis(
        cell.record.number, rival.record.number, finding, means("score"), means("reward"), means("discounted")
    )
    if finding == "reward":
        terms = {name: means(name) for name in own[0] if name.startswith("term.")}
        diagnosis.term = max(
            terms, key=lambda name: terms[name][0] - terms[name][1], default="term.env"
        ).removeprefix("term.")
        seed = max(zip(own, cell.record.seeds, strict=True), key=lambda pair: pair[0]["discounted"])[1].seed
        rows, gif = worker.call(cross_scoring.exploit, job, problem, policy(cell, seed), seed)
        diagnosis.exploit = ["exploit.csv", *(["exploit.gif"] if gif else [])]
        write_csv(job_folder(folder, cell.record.number) / "exploit.csv", rows)
        if gif:
            write_atomically(job_folder(folder, cell.record.number) / "exploit.gif", gif)
    return diagnosis


def judged(own: Sample, better: Sample, level: float) -> Any:
    """A learner follows the discounted return. A faulty reward misleads undiscounted too."""

    def leads(ahead: Sample, behind: Sample, name: str) -> bool:
        return exceeds([seed[name] for seed in ahead], [seed[name] for seed in behind], level)

    if not leads(better, own, "score"):
        return "unknown"
    if leads(better, own, "discounted"):
        return "learner"
    if leads(own, better, "discounted"):
        return (
            "reward"
            if leads(own, better, "reward")
            else "discount"
            if leads(better, own, "reward")
            else "unknown"
        )
    return "unknown"


def _spaces(problem: Problem) -> Any:
    return (
        [replace(dimension, seen=None) for dimension in problem.observations],
        problem.actions,
        problem.masked,
    )
