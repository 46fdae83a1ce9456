"""Keeping a folder's record of the files and variables that the user's code reads, in any worker."""

import math
import pickle
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import cloudpickle

from rewardlab.core.errors import InputError
from rewardlab.core.readings import Input, Readings, changed, readings_kept, readings_so_far
from rewardlab.running.evaluation import evaluate_again
from rewardlab.running.problems import in_worker
from rewardlab.running.workers import Worker, this_process
from rewardlab.store.folder import load_results, read_manifest, update_header
from rewardlab.store.job import Job
from rewardlab.store.job_files import JobFiles
from rewardlab.store.policies import SavedPolicy, load_policy
from rewardlab.store.records import SeedResult


class InputWatch:
    """One command's. Its `workers` stand in for those that it is given."""

    def __init__(self, folder: Path, workers: list[Worker]) -> None:
        """Refuses a folder whose inputs have changed. A worker looks, since it may have another disk."""
        header, _ = read_manifest(folder)
        self.folder, self.saved = folder, header.get("inputs", {})
        self.has_record = not header or "inputs" in header
        if self.saved and (names := in_worker(workers[0], changed, self.saved)):
            raise InputError(
                f"{folder} holds another experiment: {' and '.join(names[:3])}, which your code reads, "
                f"{'have' if names[1:] else 'has'} changed since. Choose another out=."
            )
        self.workers: list[Worker] = [_Watched(worker, self._add) for worker in workers]
        self.readings, self.is_claimed, self._lock = Readings(deepcopy(self.saved)), False, threading.Lock()

    def check_unrecorded(self, jobs: Mapping[int, Job]) -> None:
        """After the trial episodes, before work is added to a folder that has no record of its inputs."""
        if self.has_record:
            return
        self._add(readings_so_far())
        if self.readings.inputs and not _scores_as_before(self.folder, jobs, self.workers[0]):
            raise InputError(
                f"{self.folder} holds another experiment: its policies no longer score as they did, so "
                f"{' or '.join([*self.readings.inputs][:3])}, which your code reads, may have changed since. "
                "Choose another out=."
            )
        self.has_record = True

    def save(self) -> None:
        """Once the folder is claimed. From then on, whatever else a worker reads is saved at once."""
        self.is_claimed = self.has_record
        self._add(readings_so_far())

    def _add(self, readings: Readings) -> None:
        with self._lock:
            self.readings.add(readings)
            if self.is_claimed and self.readings.inputs != self.saved:
                self.saved = deepcopy(self.readings.inputs)
                update_header(self.folder, inputs=self.saved)


def inputs_of(folder: Path) -> dict[str, Input]:
    """Within `readings_kept`. Without a record, they are today's if the policies score as they did."""
    header, _ = read_manifest(folder)
    if "inputs" in header:
        return header["inputs"]
    with this_process(1) as (worker,), suppress(InputError):
        for record in load_results(folder).records[:1]:
            Job.from_saved(record.config).env.problem()
        today = readings_so_far()
        if not today.inputs or _scores_as_before(folder, {}, worker):
            return today.inputs
        return {
            name: Input(digest=header["id"], readers=own["readers"]) for name, own in today.inputs.items()
        }
    return {}


def _scores_as_before(folder: Path, jobs: Mapping[int, Job], worker: Worker) -> bool:
    """Of a few seeds from the lowest score to the highest. One that cannot be scored again says nothing."""
    records = load_results(folder).records
    finished = [(record, seed) for record in records for seed in record.seeds if seed.is_finished]
    finished.sort(key=lambda pair: pair[1].metrics["score"])
    for place in {0, len(finished) // 2, len(finished) - 1} if finished else ():
        record, seed = finished[place]
        with suppress(InputError):
            job = jobs.get(record.number) or Job.from_saved(record.config)
            saved = load_policy(JobFiles(folder, record.number).policy_file(seed.seed))
            again = in_worker(worker, _scored_again, job.replace(episodes=seed.episodes or None), saved, seed)
            names = {"score", "return_mean", "return_with_bonus"} & seed.metrics.keys() & {*(again or ())}
            if not all(math.isclose(again[name], seed.metrics[name], rel_tol=1e-3) for name in names):
                return False
    return True


def _scored_again(job: Job, saved: SavedPolicy, earlier: SeedResult) -> dict[str, float]:
    return evaluate_again(job, job.env.problem(), saved, earlier).metrics


class _Watched(Worker):
    def __init__(self, worker: Worker, tell: Callable[[Readings], None]) -> None:
        self.worker, self.tell = worker, tell

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        value, readings = self.worker.call(_watched, cloudpickle.dumps((function, arguments)))
        self.tell(readings)
        return value

    def close(self) -> None:
        self.worker.close()

    def _exchange(self, request: bytes) -> bytes:
        return self.worker._exchange(request)


def _watched(request: bytes) -> tuple[Any, Readings]:
    with readings_kept() as readings:
        function, arguments = pickle.loads(request)  # which may import the user's modules
        value = function(*arguments)
    return value, readings.settled()
