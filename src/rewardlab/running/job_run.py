"""Taking one job's seeds through a worker: checkpoints, interruptions, failures and the record."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from rewardlab.agents.base import Arrays
from rewardlab.core.errors import InputError
from rewardlab.core.secrets import hide_in_message
from rewardlab.envs.problem import Problem
from rewardlab.running import training
from rewardlab.running.evaluation import evaluate_again, job_references
from rewardlab.running.problems import Problems
from rewardlab.running.training import RUNGS
from rewardlab.running.workers import CallFailed, Worker, WorkerDied
from rewardlab.store.cells import GROWING, config_difference
from rewardlab.store.checkpoints import read_checkpoint, write_checkpoint
from rewardlab.store.files import write_atomically
from rewardlab.store.job import Job
from rewardlab.store.job_files import JobFiles
from rewardlab.store.policies import SavedPolicy, load_policy
from rewardlab.store.records import JobRecord, Observer, SeedResult, Status

LEG_SECONDS = 0.5
"""How long a worker trains before it reports back."""
TELL_SECONDS = 0.5
"""The least time between two reports of a group's curves. A job that is over sooner makes none."""

Judge = Callable[[int, list[float]], bool]
"""Given a step and each seed's estimate of the objective, says whether to prune."""


class Snapshot(NamedTuple):
    """A job in training."""

    record: JobRecord
    """All its seeds as they stand."""
    group: list[SeedResult]
    """Those that have just moved on."""


@dataclass
class PlannedJob:
    number: int
    swept: dict[str, Any]
    job: Job
    role: Literal["cell", "trial", "check"] = "cell"
    objective: str = "score"
    """What a judge is told of."""

    def with_seeds(self, seeds: int) -> "PlannedJob":
        """The same job with so many seeds. `Driver.run_jobs` trains only those that the folder lacks."""
        return replace(self, job=self.job.replace(seeds=seeds))

    def record(self, results: Iterable[SeedResult]) -> JobRecord:
        job = self.job
        return JobRecord(self.number, self.role, self.swept, job.labels(), job.to_config(), list(results))


@dataclass
class Context:
    """What the jobs of one command share."""

    folder: Path
    problems: Problems
    checkpoint_seconds: float
    advanced: Callable[[int], None]
    """Told of the steps done, summed over seeds."""
    progressed: Callable[[Snapshot], None]
    """Told when a group's curves have grown."""
    observer: Observer | None = None
    stop: threading.Event = field(default_factory=threading.Event)


class JobRun:
    """A job on its way to a record. Its groups of seeds may be in different workers at once.

    It does only what the folder lacks, and the record keeps the seeds that the folder has besides.
    """

    def __init__(self, planned: PlannedJob, context: Context) -> None:
        self.context, self.files = context, JobFiles(context.folder, planned.number)
        self.planned = replace(planned, job=self.files.fitted(planned.job))
        self.job, self.results, old = self.planned.job, self.files.results, self.files.record
        self.seconds = old.seconds if old else 0.0
        self.reference = (old.reference, old.audit) if old else None
        self._to_train = self.files.to_train(self.job, context.problems.known(self.job))
        self.waiting = self._to_train + self.files.to_score(self.job)
        """The groups that have yet to come back from a worker."""
        self.started = False
        self._lock = threading.Lock()
        self._log: list[str] = []
        self._shown: dict[int, int] = {}
        self._blocks: dict[int, set[str]] = {}
        """The sealed blocks of each group's checkpoint, by its first seed."""
        context.advanced(self.job.budget * (len(self.job.seed_numbers) - sum(map(len, self.waiting))))

    def train(self, worker: Worker, groups: list[list[int]], judge: Judge | None = None) -> JobRecord | None:
        """Take on some waiting groups, in step with each other. Returns the record if they were the last."""
        old = self.files.record
        if not groups and old and old.seeds == self._kept():
            self.files.tidy()
            return old.with_results(old.seeds).as_cell(self.planned.swept)
        with self._lock:
            if self.context.observer and not self.started:
                self.context.observer.started(self.planned.number, self.job.to_config())
            self.started, began, traces = True, time.monotonic(), list[str]()
        to_train = [group for group in groups if group in self._to_train]
        results = self._trained(worker, to_train, judge, traces)
        for group in groups:
            results += [] if group in to_train else self._scored(worker, group)
        for result in results:
            result.error = result.error and hide_in_message(result.error)
        with self._lock:
            if errors := [f"seed {result.seed}: {result.error}\n" for result in results if result.error]:
                self._log = list(dict.fromkeys([*self._log, *errors, *map(hide_in_message, traces)]))
                write_atomically(self.files.path / "error.log", "".join(self._log))
            self.seconds += time.monotonic() - began
            self.waiting = [group for group in self.waiting if group not in groups]
            if self.waiting:
                self._keep(results)
                return None
            self._update(results)
            return self.record()

    def record(self) -> JobRecord:
        """Save the job as it stands."""
        record = self._heading().with_results(self._kept())
        self.files.save(record)
        if self.context.observer:
            self.context.observer.ended(record)
        return record

    def _kept(self) -> list[SeedResult]:
        """The seeds that are asked for, and any others that have ended."""
        asked = self.job.seed_numbers
        results = {seed: self.results.get(seed) or SeedResult(seed, "partial") for seed in asked}
        results |= {seed: result for seed, result in self.results.items() if result.status != "partial"}
        return [results[seed] for seed in sorted(results)]

    def _heading(self) -> JobRecord:
        """The record without its seeds."""
        reference, audit = self.reference or ({}, None)
        return replace(self._blank, reference=reference, audit=audit, seconds=self.seconds)

    @cached_property
    def _blank(self) -> JobRecord:
        return self.planned.record([])

    def _update(self, results: list[SeedResult]) -> None:
        """A finished seed gives way only to a longer evaluation of itself. The caller holds the lock."""
        for result in results:
            if not self.files.is_settled(result.seed) or result.reach() > self.results[result.seed].reach():
                self.results[result.seed] = result

    def _keep(self, results: list[SeedResult]) -> None:
        """One group's, while the job goes on."""
        self._update(results)
        self.files.save_part(self._heading().with_results(self.results[result.seed] for result in results))

    def _tell(self, results: list[SeedResult]) -> None:
        with self._lock:
            self._keep(results)
            self.context.progressed(Snapshot(self._heading().with_results(self._kept()), results))

    def _problem(self, worker: Worker) -> Problem:
        if (problem := self.context.problems.of(self.job, worker)) is None:
            raise WorkerDied("the worker process died in the environment's trial episodes")
        return problem

    def _scored(self, worker: Worker, group: list[int]) -> list[SeedResult]:
        """Finished seeds, on more episodes. If that fails, their earlier results stand."""
        results = [self.results[seed] for seed in group]
        for position, earlier in enumerate(results):
            if self.context.stop.is_set():
                break
            try:
                saved = load_policy(self.files.policy_file(earlier.seed))
                result = worker.call(evaluate_again, self.job, self._problem(worker), saved, earlier)
                if result.error:
                    raise CallFailed(result.error)
            except (CallFailed, WorkerDied, InputError) as failure:
                raise InputError(
                    f"Seed {earlier.seed} of job {self.planned.number} keeps its earlier result, since it "
                    f"cannot be scored on more episodes: {hide_in_message(failure.args[0])}"
                ) from None
            replace(saved, config=saved.config | {"episodes": self.job.episodes}).save()
            results[position] = result
        self._show(group, self.job.budget)
        return results

    def _trained(
        self, worker: Worker, groups: list[list[int]], judge: Judge | None, traces: list[str]
    ) -> list[SeedResult]:
        try:
            try:
                return self._attempt(worker, groups, judge, traces)
            except WorkerDied:
                return self._attempt(worker, groups, judge, traces)
        except (CallFailed, WorkerDied) as failure:
            error, traces[:] = failure.args[0], failure.args[1:]
            return [SeedResult(seed, "failed", error=error) for group in groups for seed in group]

    def _attempt(
        self, worker: Worker, groups: list[list[int]], judge: Judge | None, traces: list[str]
    ) -> list[SeedResult]:
        job, keys = self.job, {uuid.uuid4().hex: group for group in groups}
        if self.reference is None:
            self.reference = worker.call(job_references, job, self.context.problems.of(job, worker))
        if not groups:
            return []
        problem = self._problem(worker)
        do_not_fit = len(groups) > 1 and not job.fits(problem, sum(map(len, groups)))
        if do_not_fit or (problem.exclusive and (judge or len(groups) > 1)):
            return [result for group in groups for result in self._attempt(worker, [group], None, traces)]
        try:
            for key, group in keys.items():
                worker.call(training.begin, key, job, problem, group, self._saved(group), judge is not None)
            status, results = self._advance(worker, keys, judge), []
            for key in keys:
                outcomes = worker.call(training.ask, key, "outcomes", status)
                records = worker.call(training.ask, key, "records")
                for (result, policy), own in zip(outcomes, records, strict=True):
                    # A finished seed is trained again if it shares its checkpoint with a failed one.
                    if policy is not None and not self.files.is_settled(result.seed):
                        self._save_policy(result, policy, own, status)
                    results.append(result)
                traces += worker.call(training.ask, key, "log")
            return results
        finally:
            with suppress(WorkerDied):
                worker.call(training.end, list(keys))

    def _save_policy(self, result: SeedResult, arrays: Arrays, records: np.ndarray, status: Status) -> None:
        path, config = self.files.policy_file(result.seed), self._blank.config
        SavedPolicy(path, arrays, config, result.seed, result.steps, status == "partial", records).save()

    def _advance(self, worker: Worker, keys: dict[str, list[int]], judge: Judge | None) -> Status:
        context, budget = self.context, self.job.budget
        saved_at = told_at = time.monotonic()
        for rung in sorted({-(-budget * k // RUNGS) for k in range(1, RUNGS + 1)}) if judge else [budget]:
            for key, group in keys.items():
                steps = 0
                while steps < rung:
                    if context.stop.is_set() or time.monotonic() - saved_at > context.checkpoint_seconds:
                        stopping = context.stop.is_set()
                        self._checkpoint(worker, keys)
                        saved_at = time.monotonic()
                        if stopping:
                            return "partial"
                    steps = worker.call(training.ask, key, "advance", rung, LEG_SECONDS)
                    self._show(group, steps)
                    if steps < budget and time.monotonic() - told_at >= TELL_SECONDS:
                        told_at = time.monotonic()
                        if results := worker.call(training.ask, key, "news"):
                            self._tell(results)
            if judge and rung < budget:
                asked = (worker.call(training.ask, key, "estimates", self.planned.objective) for key in keys)
                if judge(rung, [estimate for estimates in asked for estimate in estimates]):
                    for group in keys.values():
                        self._show(group, budget)
                    return "pruned"
        return "finished"

    def _show(self, group: list[int], steps: int) -> None:
        done = min(steps, self.job.budget) * len(group)
        self.context.advanced(done - self._shown.get(group[0], 0))
        self._shown[group[0]] = done

    def _checkpoint(self, worker: Worker, keys: dict[str, list[int]]) -> None:
        for key, group in keys.items():
            arrays, header = worker.call(training.ask, key, "checkpoint", self._blocks[group[0]])
            header |= {"job": self._blank.config, "seeds": group}
            write_checkpoint(self.files.checkpoint_file(group), arrays, header)
            self._blocks[group[0]] = set(header["blocks"])

    def _saved(self, group: list[int]) -> training.Checkpoint | None:
        path, self._blocks[group[0]] = self.files.checkpoint_file(group), set()
        if not path.exists():
            return None
        advice = "Delete it to train these seeds from the start."
        try:
            arrays, header = read_checkpoint(path)
        except InputError as error:
            raise InputError(f"{error} {advice}") from None
        if header.get("seeds") != group or config_difference(header["job"], self.job, GROWING):
            raise InputError(f"{path} belongs to another job. {advice}")
        self._blocks[group[0]] = set(header.get("blocks", ()))
        return arrays, header
