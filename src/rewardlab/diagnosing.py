"""Reward or learner? A worse cell is judged by how its own reward ranks a better cell's policies."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from itertools import islice, takewhile
from statistics import fmean
from typing import Any, Literal

from rewardlab.core.errors import InputError
from rewardlab.core.notes import note
from rewardlab.core.secrets import hide_in_message
from rewardlab.envs.problem import Problem
from rewardlab.reports.comparison import Cell, comparison_of
from rewardlab.reports.statistics import SIGNIFICANCE, exceeds
from rewardlab.reports.tables.designs import fits_the_audit
from rewardlab.reports.verdicts import judge
from rewardlab.running import cross_scoring
from rewardlab.running.driver import Driver
from rewardlab.running.problems import Problems
from rewardlab.running.workers import CallFailed, Worker, WorkerDied
from rewardlab.store.files import write_atomically, write_csv, write_json
from rewardlab.store.folder import DIAGNOSES
from rewardlab.store.job import Job
from rewardlab.store.job_files import job_folder
from rewardlab.store.policies import load_policy
from rewardlab.store.records import Diagnosis, Results

MOST_CELLS, MOST_RIVALS = 24, 3
"""So many of the worst cells are diagnosed, each against up to so many of the best."""
Sample = list[dict[str, float]]
"""What `under_reward` gives for each seed."""


class Diagnoser:
    """For a grid that has been trained. Cells with an audit of their environment's own need no diagnosis."""

    def __init__(self, results: Results, jobs: Mapping[int, Job], problems: Problems, driver: Driver) -> None:
        self.jobs, self.problems, self.driver = jobs, problems, driver
        self.folder, self.stop = driver.context.folder, driver.context.stop
        comparison = comparison_of(results)
        self.sign = 1 if comparison.maximise else -1
        by_score = comparison.metric == comparison.view.metric and all(
            job.reward_design.sign == self.sign for job in jobs.values()
        )
        finished = [cell for cell in comparison.cells if cell.record.status == "finished" and by_score]
        self.ranked = comparison.ranked(finished)
        self.level = SIGNIFICANCE / max(len(finished) - 1, 1)  # any other cell could be the rival
        self.found: list[Diagnosis] = []

    def run(self) -> None:
        worst = [
            cell
            for cell in reversed(self.ranked)
            if not (cell.record.audit and self._job(cell).env.has_own_audit())
        ][:MOST_CELLS]
        tasks = [partial(self._try, cell, rivals) for cell in worst if (rivals := self._rivals(cell))]
        if not tasks:
            return
        self.driver.run(tasks, "Reward or learner?", len(tasks))
        if not self.stop.is_set():
            found = sorted(self.found, key=lambda diagnosis: diagnosis.job)
            write_json(self.folder / DIAGNOSES, {"diagnoses": list(map(asdict, found))})

    def _job(self, cell: Cell) -> Job:
        return self.jobs[cell.record.number]

    def _policy(self, cell: Cell, seed: int) -> dict[str, Any]:
        return load_policy(job_folder(self.folder, cell.record.number), seed).arrays

    def _rivals(self, cell: Cell) -> list[Cell]:
        """The best cells with another design, if they score better beyond chance."""
        design = self._job(cell).env.identity()
        alike = (other for other in self.ranked if other.problem == cell.problem)
        better = takewhile(lambda other: other is not cell, alike)
        others = (other for other in better if self._job(other).env.identity() != design)
        return [other for other in islice(others, MOST_RIVALS) if self._beats(other, cell)]

    def _beats(self, other: Cell, cell: Cell) -> bool:
        if cell.rounds:  # their scores chose when their seeds stopped
            return judge(other, cell, self.level, maximise=self.sign > 0).result == "better"
        ahead, behind = (other, cell) if self.sign > 0 else (cell, other)
        return exceeds(ahead.scores, behind.scores, self.level)

    def _try(self, cell: Cell, rivals: list[Cell], worker: Worker) -> None:
        """Keep the first diagnosis that finds something, or else the first."""
        tried = []
        try:
            for diagnosis in self._diagnoses(cell, rivals, worker):
                tried.append(diagnosis)
                if diagnosis.finding != "unknown":
                    break
        except (CallFailed, WorkerDied, InputError) as failure:
            note(hide_in_message(f"The reward of {cell.name} could not be judged: {failure.args[0]}"))
        self.found += sorted(tried, key=lambda diagnosis: diagnosis.finding == "unknown")[:1]
        self.driver.context.advanced(1)

    def _diagnoses(self, cell: Cell, rivals: list[Cell], worker: Worker) -> Iterator[Diagnosis]:
        """Against each rival whose policies can act in the cell's environment."""
        job, own = self._job(cell), Sample()
        problem = self.problems.required(job, worker)

        def sample(owner: Cell) -> Sample:
            score = partial(worker.call, cross_scoring.under_reward, job, problem, self._job(owner))
            return [score(self._policy(owner, seed.seed), seed.seed) for seed in owner.record.seeds]

        for rival in rivals:
            if self.stop.is_set():
                return
            if _spaces(problem) != _spaces(self.problems.required(self._job(rival), worker)):
                continue
            own, better = own or sample(cell), sample(rival)
            means = {name: (fmean(s[name] for s in own), fmean(s[name] for s in better)) for name in own[0]}
            pairs = means["score"], means["reward"], means["discounted"]
            finding = judged(own, better, self.level, self.sign)
            if not fits_the_audit(finding, cell.record):
                continue
            diagnosis = Diagnosis(cell.record.number, rival.record.number, finding, *pairs)
            if diagnosis.finding == "reward":
                gains = {
                    name: ours - theirs for name, (ours, theirs) in means.items() if name.startswith("term.")
                }
                diagnosis.term = max(gains, key=gains.__getitem__, default="env").removeprefix("term.")
                best_paid = max(range(len(own)), key=lambda position: own[position]["discounted"])
                diagnosis.exploit = self._exploit(cell, cell.record.seeds[best_paid].seed, problem, worker)
            yield diagnosis

    def _exploit(self, cell: Cell, seed: int, problem: Problem, worker: Worker) -> list[str]:
        episode = self._job(cell), problem, self._policy(cell, seed), seed
        folder = job_folder(self.folder, cell.record.number)
        write_csv(folder / "exploit.csv", worker.call(cross_scoring.exploit, *episode))
        if gif := worker.call(cross_scoring.exploit_gif, *episode):
            write_atomically(folder / "exploit.gif", gif)
        return ["exploit.csv", *(["exploit.gif"] if gif else [])]


def judged(
    own: Sample, better: Sample, level: float, sign: int = 1
) -> Literal["reward", "discount", "learner", "unknown"]:
    """A learner follows the discounted return. A faulty reward misleads undiscounted too."""

    def leads(ahead: Sample, behind: Sample, name: str) -> bool:
        return exceeds([seed[name] for seed in ahead], [seed[name] for seed in behind], level)

    higher, lower = (better, own) if sign > 0 else (own, better)
    if not leads(higher, lower, "score"):
        return "unknown"
    if leads(better, own, "discounted"):
        return "learner"
    if leads(own, better, "discounted"):
        if leads(own, better, "reward"):
            return "reward"
        if leads(better, own, "reward"):
            return "discount"
    return "unknown"


def _spaces(problem: Problem) -> tuple[Any, ...]:
    return (
        [replace(dimension, seen=None) for dimension in problem.observations],
        problem.actions,
        problem.masked,
    )
