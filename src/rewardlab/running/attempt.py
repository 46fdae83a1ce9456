"""Groups of a job's seeds in one worker, from their checkpoints to their results and policies."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rewardlab.core.errors import InputError, TableRefuted, TermsNeedPython
from rewardlab.core.notes import note
from rewardlab.envs.problem import Problem
from rewardlab.mdp.dynamics import TabledProblem
from rewardlab.running import training
from rewardlab.running.planned import Context, PlannedJob
from rewardlab.running.training import RUNGS
from rewardlab.running.workers import Worker, WorkerDied
from rewardlab.store.cells import GROWING, config_difference
from rewardlab.store.checkpoints import delete_checkpoint, read_checkpoint, write_checkpoint
from rewardlab.store.job_files import JobFiles
from rewardlab.store.policies import SavedPolicy
from rewardlab.store.records import SeedResult, Status

SLICE_SECONDS = 0.5
"""How long a worker trains before it reports back."""
PROGRESS_SECONDS = 0.5
"""The least time between two reports of a group's curves. A job that is over sooner makes none."""

ShouldPrune = Callable[[int, list[float]], bool]
"""Is given a step and each seed's estimate of the objective."""


@dataclass
class Attempt:
    """The groups train in step with each other. If the worker dies, another attempt can take them up."""

    planned: PlannedJob
    files: JobFiles
    context: Context
    worker: Worker
    groups: list[list[int]]
    should_prune: ShouldPrune | None
    on_steps: Callable[[list[int], int], None]
    """Told how far a group has come."""
    on_progress: Callable[[list[SeedResult]], None]
    """Told when a group's curves have grown."""

    def __post_init__(self) -> None:
        self.job, self._config = self.planned.job, self.planned.job.to_config()
        self._keyed = {uuid.uuid4().hex: group for group in self.groups}
        """By the keys under which the worker holds them."""
        self._blocks: dict[str, set[str]] = {key: set() for key in self._keyed}
        """The sealed blocks of each group's checkpoint."""

    def run(self, problem: Problem, traces: list[str]) -> list[SeedResult]:
        """`traces` gains the tracebacks of errors in scoring."""
        try:
            return self._run(problem, traces)
        except TermsNeedPython as cause:
            seeds = f"seeds {[seed for group in self.groups for seed in group]} of job {self.planned.number}"
            note(f"{cause}. So {seeds} train again, with the design in Python.")
        for key, group in self._keyed.items():
            delete_checkpoint(self.files.checkpoint_file(group))
            self._blocks[key] = set()
        return self._run(replace(problem, compiles_terms=False), traces)

    def _run(self, problem: Problem, traces: list[str]) -> list[SeedResult]:
        has_pruner = self.should_prune is not None
        try:
            for key, group in self._keyed.items():
                saved = self._saved(key, problem)
                self.worker.call(training.begin, key, self.job, problem, group, saved, has_pruner)
            return self._results(self._advance(), problem, traces)
        finally:
            with suppress(WorkerDied):
                self.worker.call(training.end, list(self._keyed))

    def _results(self, status: Status, problem: Problem, traces: list[str]) -> list[SeedResult]:
        results = []
        try:
            for key in self._keyed:
                results += self._finish(key, status)
                traces += self._ask(key, "log")
        except TableRefuted:
            if isinstance(problem, TabledProblem) and not problem.is_for_training:
                self._checkpoint()  # what the real environment taught still stands
            raise
        return results

    def _ask(self, key: str, method: str, *arguments: Any) -> Any:
        """Call a method of the group's `Training`."""
        return self.worker.call(training.ask, key, method, *arguments)

    def _advance(self) -> Status:
        context, budget = self.context, self.job.budget
        saved_at = reported_at = time.monotonic()
        for rung in sorted(set(training.even_steps(budget, RUNGS if self.should_prune else 1))):
            for key, group in self._keyed.items():
                steps = 0
                while steps < rung:
                    stopping = context.stop.is_set()
                    if stopping or time.monotonic() - saved_at > context.checkpoint_seconds:
                        self._checkpoint()
                        saved_at = time.monotonic()
                    if stopping:
                        return "partial"
                    steps = self._ask(key, "advance", rung, SLICE_SECONDS)
                    self.on_steps(group, steps)
                    if steps < budget and time.monotonic() - reported_at >= PROGRESS_SECONDS:
                        reported_at = time.monotonic()
                        if results := self._ask(key, "so_far_if_new"):
                            self.on_progress(results)
            if self.should_prune and rung < budget and self.should_prune(rung, self._estimates()):
                for group in self.groups:
                    self.on_steps(group, budget)
                return "pruned"
        return "finished"

    def _estimates(self) -> list[float]:
        return [value for key in self._keyed for value in self._ask(key, "estimates", self.planned.objective)]

    def _finish(self, key: str, status: Status) -> list[SeedResult]:
        """Score a group, and save its policies."""
        outcomes, is_partial = self._ask(key, "outcomes", status), status == "partial"
        for (result, arrays), records in zip(outcomes, self._ask(key, "records"), strict=True):
            # A finished seed is trained again if it shares its checkpoint with a failed one.
            if arrays is not None and not self.files.is_settled(result.seed):
                path = self.files.policy_file(result.seed)
                SavedPolicy(path, arrays, self._config, result.seed, result.steps, is_partial, records).save()
        return [result for result, _ in outcomes]

    def _checkpoint(self) -> None:
        for key, group in self._keyed.items():
            arrays, header = self._ask(key, "checkpoint", self._blocks[key])
            header |= {"job": self._config, "seeds": group}
            write_checkpoint(self.files.checkpoint_file(group), arrays, header)
            self._blocks[key] = set(header["blocks"])

    def _saved(self, key: str, problem: Problem) -> training.Checkpoint | None:
        group = self._keyed[key]
        if not (path := self.files.checkpoint_file(group)).exists():
            return None
        advice = "Delete it to train these seeds from the start."
        try:
            arrays, header = read_checkpoint(path)
        except InputError as error:
            raise InputError(f"{error} {advice}") from None
        if header.get("seeds") != group or config_difference(header["job"], self.job, GROWING):
            raise InputError(f"{path} belongs to another job. {advice}")
        record = self.files.as_it_stands()
        if not training.can_resume(problem, (arrays, header), is_reviewed=bool(record and record.audit)):
            delete_checkpoint(path)
            return None
        self._blocks[key] = set(header.get("blocks", ()))
        return arrays, header
