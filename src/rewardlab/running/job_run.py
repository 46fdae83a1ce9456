"""From what a job's folder lacks to its record, through workers that may fail."""

import threading
import time
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from rewardlab.core.errors import InputError
from rewardlab.core.secrets import hide_in_message
from rewardlab.envs.problem import Problem
from rewardlab.mdp.dynamics import TabledProblem
from rewardlab.running.attempt import Attempt, ShouldPrune
from rewardlab.running.evaluation import evaluate_again, job_references
from rewardlab.running.planned import Context, PlannedJob, Snapshot
from rewardlab.running.workers import CallFailed, Worker, WorkerDied
from rewardlab.store.files import write_atomically
from rewardlab.store.job_files import JobFiles
from rewardlab.store.policies import load_policy
from rewardlab.store.records import JobRecord, SeedResult
from rewardlab.store.table_uses import add_use

AnyProblem = TypeVar("AnyProblem", bound=Problem | None)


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
        self._counted: dict[int, int] = {}
        """The steps that each group has added to the progress bar, by its first seed."""
        context.advanced(self.job.budget * (len(self.job.seed_numbers) - sum(map(len, self.waiting))))

    def train(
        self, worker: Worker, groups: list[list[int]], should_prune: ShouldPrune | None = None
    ) -> JobRecord | None:
        """Take on some waiting groups, in step with each other. Returns the record if they were the last."""
        old = self.files.record
        if not groups and old and old.seeds == self._kept():
            self.files.tidy()
            return old.with_results(old.seeds).as_cell(self.planned.swept)
        with self._lock:
            if self.context.observer and not self.started:
                self.context.observer.started(self.planned.number, self.job.to_config())
            self.started = True
        began, traces = time.monotonic(), list[str]()
        to_train = [group for group in groups if group in self._to_train]
        results = self._trained(worker, to_train, should_prune, traces)
        for group in groups:
            if group not in to_train:
                results += self._scored(worker, group)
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

    def _report(self, results: list[SeedResult]) -> None:
        with self._lock:
            self._keep(results)
            self.context.progressed(Snapshot(self._heading().with_results(self._kept()), results))

    def _scored(self, worker: Worker, group: list[int]) -> list[SeedResult]:
        """Finished seeds, on more episodes. If that fails, their earlier results stand."""
        results = [self.results[seed] for seed in group]
        for position, earlier in enumerate(results):
            if self.context.stop.is_set():
                break
            try:
                saved = load_policy(self.files.policy_file(earlier.seed))
                problem = self._noted(self.context.problems.required(self.job, worker))
                result = worker.call(evaluate_again, self.job, problem, saved, earlier)
                if result.error:
                    raise CallFailed(result.error)
            except (CallFailed, WorkerDied, InputError) as failure:
                raise InputError(
                    f"Seed {earlier.seed} of job {self.planned.number} keeps its earlier result, since it "
                    f"cannot be scored on more episodes: {hide_in_message(failure.args[0])}"
                ) from None
            replace(saved, config=saved.config | {"episodes": self.job.episodes}).save()
            results[position] = result
        self._count_steps(group, self.job.budget)
        return results

    def _trained(
        self, worker: Worker, groups: list[list[int]], should_prune: ShouldPrune | None, traces: list[str]
    ) -> list[SeedResult]:
        """A worker that dies gets a second attempt."""
        try:
            try:
                return self._attempt(worker, groups, should_prune, traces)
            except WorkerDied:
                return self._attempt(worker, groups, should_prune, traces)
        except (CallFailed, WorkerDied) as failure:
            error, traces[:] = failure.args[0], failure.args[1:]
            return [SeedResult(seed, "failed", error=error) for group in groups for seed in group]

    def _attempt(
        self, worker: Worker, groups: list[list[int]], should_prune: ShouldPrune | None, traces: list[str]
    ) -> list[SeedResult]:
        job, context = self.job, self.context
        if self.reference is None:
            self.reference = worker.call(job_references, job, self._noted(context.problems.of(job, worker)))
        if not groups:
            return []
        problem = self._noted(context.problems.required(job, worker))
        do_not_fit = len(groups) > 1 and not job.fits(problem, sum(map(len, groups)))
        if do_not_fit or (problem.exclusive and (should_prune or len(groups) > 1)):
            return [result for group in groups for result in self._attempt(worker, [group], None, traces)]
        attempt = Attempt(
            self.planned, self.files, context, worker, groups, should_prune, self._count_steps, self._report
        )
        return attempt.run(problem, traces)

    def _noted(self, problem: AnyProblem) -> AnyProblem:
        """The folder learns of a table before any file rests on it."""
        if isinstance(problem, TabledProblem):
            with self._lock:
                add_use(self.context.folder, self.planned.number, problem.use)
        return problem

    def _count_steps(self, group: list[int], steps: int) -> None:
        done = min(steps, self.job.budget) * len(group)
        self.context.advanced(done - self._counted.get(group[0], 0))
        self._counted[group[0]] = done
