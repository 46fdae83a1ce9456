"""What the driver gives a job to run with, and what it hears back."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rewardlab.running.problems import Problems
from rewardlab.store.job import Job
from rewardlab.store.records import JobRecord, Observer, SeedResult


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
    """What a pruner is told of."""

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
