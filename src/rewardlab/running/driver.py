"""Keeping every worker busy, while the main thread shows progress and listens for Ctrl-C."""

import queue
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from rewardlab.core.notes import note
from rewardlab.running.job_run import Context, JobRun, PlannedJob
from rewardlab.running.workers import STOP_SIGNALS, Worker
from rewardlab.store.folder import job_folder
from rewardlab.store.records import JobRecord, Observer

Task = Callable[[Worker], JobRecord | None]
_MOST_FAILURES_SHOWN = 3


class Driver:
    def __init__(
        self,
        folder: Path,
        workers: list[Worker],
        checkpoint_seconds: float,
        on_record: Callable[[JobRecord], None],
        observer: Observer | None,
    ) -> None:
        self.workers, self.on_record, self.failures = workers, on_record, 0
        console = Console(stderr=True)
        clocks = TimeElapsedColumn(), TimeRemainingColumn()
        columns = "{task.description}", BarColumn(), TaskProgressColumn(), *clocks
        hidden = not console.is_terminal
        self.bar = Progress(*columns, console=console, transient=True, disable=hidden, refresh_per_second=4)
        self.task = self.bar.add_task("")
        self.context = Context(folder, checkpoint_seconds, partial(self.bar.advance, self.task), observer)

    def run_jobs(self, jobs: Sequence[PlannedJob], title: str) -> list[JobRecord]:
        """Train whatever of the jobs is not yet on disk. Returns the records of those begun."""
        runs: list[JobRun] = []

        def tasks() -> Iterator[Task]:
            for planned in jobs:
                runs.append(run := JobRun(planned, self.context))
                for groups in [[group] for group in run.waiting] or [[]]:
                    yield partial(run.train, groups=groups)

        records = self.run(tasks(), title, sum(planned.job.budget * planned.job.seeds for planned in jobs))
        for run in runs:
            if run.started and run.waiting:
                records.append(run.record())
                self.on_record(records[-1])
        return sorted(records, key=lambda record: record.number)

    def run(self, tasks: Iterable[Task], title: str, steps: int) -> list[JobRecord]:
        """Each worker takes the next task when it is free, until there is none or the user interrupts."""
        remaining, lock, stop = iter(tasks), threading.Lock(), self.context.stop
        news: queue.SimpleQueue[JobRecord | BaseException | signal.Signals | None] = queue.SimpleQueue()

        def work(worker: Worker) -> None:
            try:
                while not stop.is_set():
                    with lock:
                        task = next(remaining, None)
                    if task is None:
                        break
                    if record := task(worker):
                        news.put(record)
            except BaseException as error:
                stop.set()
                news.put(error)
            news.put(None)

        self.bar.reset(self.task, total=steps, description=title)
        records, errors, busy = [], [], len(self.workers)
        with self.bar, _stopping_on_signal(stop, news.put):
            for worker in self.workers:
                threading.Thread(target=work, args=(worker,), daemon=True).start()
            while busy:
                try:
                    item = news.get(timeout=0.2)  # on Windows, an endless wait would not hear Ctrl-C
                except queue.Empty:
                    continue
                if item is None:
                    busy -= 1
                elif isinstance(item, signal.Signals):
                    note(
                        f"Stopping: waiting for {busy} worker(s) to return from the environment, save a "
                        "checkpoint and score it. Press Ctrl-C to quit now and keep the previous checkpoint."
                    )
                elif isinstance(item, BaseException):
                    errors.append(item)
                else:
                    records.append(item)
                    self._announce(item)
        if errors:
            raise errors[0]
        return records

    def _announce(self, record: JobRecord) -> None:
        if failed := [seed for seed in record.seeds if seed.error]:
            self.failures += 1
            if self.failures <= _MOST_FAILURES_SHOWN:
                log = job_folder(self.context.folder, record.number) / "error.log"
                note(f"Job {record.number}: {len(failed)} of {len(record.seeds)} seeds failed. See {log}")
        self.on_record(record)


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
