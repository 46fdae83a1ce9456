"""Taking one job's seeds through a worker: checkpoints, interruptions, failures and the record."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from rewardlab.core.errors import InputError
from rewardlab.core.secrets import hide_in_message
from rewardlab.envs.problem import Problem
from rewardlab.running import training
from rewardlab.running.evaluation import job_references
from rewardlab.running.workers import CallFailed, Worker, WorkerDied
from rewardlab.store.files import read_arrays, read_json, write_arrays, write_atomically, write_json
from rewardlab.store.folder import job_folder, load_record, save_record
from rewardlab.store.job import Job
from rewardlab.store.plans import config_difference
from rewardlab.store.records import JobRecord, Observer, SeedResult, Status

LEG_SECONDS = 0.5
"""How long a worker trains before it reports back."""
RUNGS = 10
"""A trial may be pruned after each such part of its steps."""
_SETTLED = ("finished", "pruned")

Judge = Callable[[int, list[float]], bool]
"""Given a step and each seed's estimate of the objective, says whether to prune."""


@dataclass
class PlannedJob:
    number: int
    swept: dict[str, Any]
    job: Job
    problem: Problem | None
    """None where the job is finished, or where getting it killed a worker."""
    role: Literal["cell", "trial", "check"] = "cell"
    objective: str = "score"
    """What a judge is told of."""

    def record(self, results: Callable[[int], SeedResult]) -> JobRecord:
        """Its record, given the result of each seed."""
        job = self.job
        seeds = [results(seed) for seed in range(job.seed, job.seed + job.seeds)]
        return JobRecord(self.number, self.role, self.swept, job.labels(), job.to_config(), seeds)


@dataclass
class Context:
    """What the jobs of one command share."""

    folder: Path
    checkpoint_seconds: float
    advanced: Callable[[int], None]
    """Told of the steps done, summed over seeds."""
    observer: Observer | None = None
    stop: threading.Event = field(default_factory=threading.Event)


class JobRun:
    """A job on its way to a record. Its groups of seeds may train in different workers at once."""

    def __init__(self, planned: PlannedJob, context: Context) -> None:
        self.planned, self.context, self.path = planned, context, job_folder(context.folder, planned.number)
        self.old = old = load_record(context.folder, planned.number)
        self.results = {seed.seed: seed for seed in old.seeds} if old else {}
        self.seconds = old.seconds if old else 0.0
        self.reference = (old.reference, old.audit) if old else None
        for part in self.path.glob("work/seeds-*[0-9].json"):
            self.results |= {seed["seed"]: SeedResult(**seed) for seed in read_json(part)["seeds"]}
        self.waiting = [group for group in planned.job.seed_groups() if not self._finished(group)]
        """The groups that have yet to come back from a worker."""
        self.started = False
        self._lock = threading.Lock()
        self._log: list[str] = []
        self._shown: dict[int, int] = {}
        context.advanced(planned.job.budget * (planned.job.seeds - sum(map(len, self.waiting))))

    def _finished(self, group: list[int]) -> bool:
        return all(seed in self.results and self.results[seed].status in _SETTLED for seed in group)

    def train(self, worker: Worker, groups: list[list[int]], judge: Judge | None = None) -> JobRecord | None:
        """Train some waiting groups in step with each other. Returns the record if they were the last."""
        if not groups and self.old and self.old.status in _SETTLED:
            return self.old
        with self._lock:
            if self.context.observer and not self.started:
                self.context.observer.started(self.planned.number, self.planned.job.to_config())
            self.started, began, traces = True, time.monotonic(), list[str]()
        try:
            try:
                results = self._attempt(worker, groups, judge, traces)
            except WorkerDied:
                results = self._attempt(worker, groups, judge, traces)
        except (CallFailed, WorkerDied) as failure:
            error, *traces = failure.args
            results = [SeedResult(seed, "failed", error=error) for group in groups for seed in group]
        for result in results:
            result.error = result.error and hide_in_message(result.error)
        with self._lock:
            if errors := [f"seed {result.seed}: {result.error}\n" for result in results if result.error]:
                self._log = list(dict.fromkeys([*self._log, *errors, *map(hide_in_message, traces)]))
                write_atomically(self.path / "error.log", "".join(self._log))
            self.seconds += time.monotonic() - began
            self.results |= {result.seed: result for result in results}
            self.waiting = [group for group in self.waiting if group not in groups]
            if not self.waiting:
                return self.record()
            if groups and all(map(self._finished, groups)):
                part = self._work_file(groups[0]).with_suffix(".json")
                write_json(part, {"seeds": [asdict(result) for result in results]})
                self._work_file(groups[0]).unlink(missing_ok=True)
        return None

    def record(self) -> JobRecord:
        """Save the job as it stands."""
        record = self.planned.record(lambda seed: self.results.get(seed) or SeedResult(seed, "partial"))
        record.reference, record.audit = self.reference or ({}, None)
        record.seconds = self.seconds
        save_record(self.context.folder, record)
        if record.status == "finished":
            (self.path / "error.log").unlink(missing_ok=True)
        if self.context.observer:
            self.context.observer.ended(record)
        return record

    def _attempt(
        self, worker: Worker, groups: list[list[int]], judge: Judge | None, traces: list[str]
    ) -> list[SeedResult]:
        job, keys = self.planned.job, {uuid.uuid4().hex: group for group in groups}
        self.reference = self.reference or worker.call(job_references, job)
        if not groups:
            return []
        if (problem := self.planned.problem) is None:
            raise WorkerDied("the worker process died in the environment's trial episodes")
        if problem.exclusive and (judge or len(groups) > 1):
            return [result for group in groups for result in self._attempt(worker, [group], None, traces)]
        try:
            for key, group in keys.items():
                worker.call(training.begin, key, job, problem, group, self._saved(group))
            status, config, results = self._advance(worker, keys, judge), job.to_config(), []
            for key in keys:
                for result, policy in worker.call(training.ask, key, "outcomes", status):
                    results.append(result)
                    if policy is not None:
                        header = {"job": config, "seed": result.seed, "steps": result.steps, "status": status}
                        write_arrays(self.path / f"seed-{result.seed}.safetensors", policy, header)
                traces += worker.call(training.ask, key, "log")
            return results
        finally:
            with suppress(WorkerDied):
                worker.call(training.end, list(keys))

    def _advance(self, worker: Worker, keys: dict[str, list[int]], judge: Judge | None) -> Status:
        context, budget, saved_at = self.context, self.planned.job.budget, time.monotonic()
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
            if judge and rung < budget:
                asked = (worker.call(training.ask, key, "estimates", self.planned.objective) for key in keys)
                if judge(rung, [estimate for estimates in asked for estimate in estimates]):
                    for group in keys.values():
                        self._show(group, budget)
                    return "pruned"
        return "finished"

    def _show(self, group: list[int], steps: int) -> None:
        done = min(steps, self.planned.job.budget) * len(group)
        self.context.advanced(done - self._shown.get(group[0], 0))
        self._shown[group[0]] = done

    def _work_file(self, group: list[int]) -> Path:
        return self.path / "work" / f"seeds-{group[0]}-{group[-1]}.safetensors"

    def _checkpoint(self, worker: Worker, keys: dict[str, list[int]]) -> None:
        for key, group in keys.items():
            arrays, header = worker.call(training.ask, key, "checkpoint")
            header |= {"job": self.planned.job.to_config(), "seeds": group}
            write_arrays(self._work_file(group), arrays, header)

    def _saved(self, group: list[int]) -> training.Checkpoint | None:
        path = self._work_file(group)
        if not path.exists():
            return None
        advice = "Delete it to train these seeds from the start."
        try:
            arrays, header = read_arrays(path)
        except InputError as error:
            raise InputError(f"{error} {advice}") from None
        if header.get("seeds") != group or config_difference(header["job"], self.planned.job):
            raise InputError(f"{path} belongs to another job. {advice}")
        return arrays, header
