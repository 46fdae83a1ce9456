"""Keeping every worker busy, while the main thread shows progress and listens for Ctrl-C."""

import queue
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from rewardlab.core.errors import TableRefuted
from rewardlab.core.notes import note
from rewardlab.running.job_run import JobRun
from rewardlab.running.planned import Context, PlannedJob, Snapshot
from rewardlab.running.problems import Problems
from rewardlab.running.voiding import refute
from rewardlab.running.workers import STOP_SIGNALS, Worker
from rewardlab.store.job_files import job_folder
from rewardlab.store.records import JobRecord, Observer, SeedResult

Task = Callable[[Worker], JobRecord | None]
_MOST_FAILURES_SHOWN = 3


class Log(Protocol):
    """Is told of results in the main thread."""

    def log_progress(self, snapshot: Snapshot) -> None: ...

    def log_job(self, record: JobRecord) -> None: ...


class Driver:
    def __init__(
        self,
        folder: Path,
        workers: list[Worker],
        problems: Problems,
        checkpoint_seconds: float,
        log: Log,
        observer: Observer | None,
    ) -> None:
        self.workers, self.log, self.failures = workers, log, 0
        self.is_interrupted = False
        self.events: queue.SimpleQueue[JobRecord | Snapshot | BaseException | signal.Signals | None]
        self.events = queue.SimpleQueue()
        console = Console(stderr=True)
        clocks = TimeElapsedColumn(), TimeRemainingColumn()
        columns = "{task.description}", BarColumn(), TaskProgressColumn(), *clocks, "{task.fields[score]}"
        hidden = not console.is_terminal
        self.bar = Progress(*columns, console=console, transient=True, disable=hidden, refresh_per_second=4)
        self.task = self.bar.add_task("", score="")
        advanced = partial(self.bar.advance, self.task)
        self.context = Context(folder, problems, checkpoint_seconds, advanced, self.events.put, observer)

    def run_jobs(self, jobs: Sequence[PlannedJob], title: str) -> list[JobRecord]:
        """Do whatever of the jobs is not yet on disk. Returns the records of those begun, in the jobs' order.

        Call it again with `job.with_seeds(n)` to add seeds. A record has all the seeds that the folder
        holds of its job, which after an earlier command may be more than are asked for.
        """
        runs: list[JobRun] = []

        def tasks() -> Iterator[Task]:
            for planned in jobs:
                runs.append(run := JobRun(planned, self.context))
                for groups in [[group] for group in run.waiting] or [[]]:
                    yield partial(run.train, groups=groups)

        records = self.run(
            tasks(), title, sum(planned.job.budget * len(planned.job.seed_numbers) for planned in jobs)
        )
        for run in runs:
            if run.started and run.waiting:
                records.append(run.record())
                self.log.log_job(records[-1])
        places = {planned.number: place for place, planned in enumerate(jobs)}
        return sorted(records, key=lambda record: places[record.number])

    def run(self, tasks: Iterable[Task], title: str, steps: int) -> list[JobRecord]:
        """Each worker takes the next task when it is free, until there is none or the user interrupts."""
        remaining, lock, stop, events = iter(tasks), threading.Lock(), self.context.stop, self.events

        def work(worker: Worker) -> None:
            try:
                while not stop.is_set():
                    with lock:
                        task = next(remaining, None)
                    if task is None:
                        break
                    if record := task(worker):
                        events.put(record)
            except BaseException as error:
                stop.set()
                events.put(error)
            events.put(None)

        self.bar.reset(self.task, total=steps, description=title, score="")
        records, errors, busy = [], [], len(self.workers)
        refutations: list[TableRefuted] = []
        with self.bar, _stopping_on_signal(stop, events.put):
            for worker in self.workers:
                threading.Thread(target=work, args=(worker,), daemon=True).start()
            while busy:
                try:
                    item = events.get(timeout=0.2)  # on Windows, an endless wait would not hear Ctrl-C
                except queue.Empty:
                    continue
                if item is None:
                    busy -= 1
                elif isinstance(item, signal.Signals):
                    self.is_interrupted = True
                    note(
                        f"Stopping: waiting for {busy} worker(s) to return from the environment, save a "
                        "checkpoint and score it. Press Ctrl-C to quit now and keep the previous checkpoint."
                    )
                elif isinstance(item, TableRefuted):
                    refute(self.context.folder, item)  # at once: the others may take long to stop
                    refutations.append(item)
                elif isinstance(item, BaseException):
                    errors.append(item)
                elif isinstance(item, Snapshot):
                    self._show_score(item.record.number, item.group)
                    self.log.log_progress(item)
                else:
                    records.append(item)
                    self._announce(item)
        if errors or refutations:
            raise (errors or refutations)[0]
        return records

    def _announce(self, record: JobRecord) -> None:
        if failed := [seed for seed in record.seeds if seed.error]:
            self.failures += 1
            if self.failures <= _MOST_FAILURES_SHOWN:
                log = job_folder(self.context.folder, record.number) / "error.log"
                note(f"Job {record.number}: {len(failed)} of {len(record.seeds)} seeds failed. See {log}")
        self._show_score(record.number, record.seeds)
        self.log.log_job(record)

    def _show_score(self, number: int, results: Sequence[SeedResult]) -> None:
        if scores := [score for result in results if (score := result.latest_score()) is not None]:
            self.bar.update(self.task, score=f"job {number}: score {fmean(scores):,.5g}")


@contextmanager
def _stopping_on_signal(stop: threading.Event, tell: Callable[[signal.Signals], None]) -> Iterator[None]:
    """The first Ctrl-C, or a request to terminate, sets `stop` and is told. The second Ctrl-C interrupts."""

    def handle(number: int, frame: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()
        tell(signal.Signals(number))

    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    except BaseException:
        stop.set()
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
