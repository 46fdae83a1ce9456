"""Keeping a folder's record of the files and variables that the user's code reads, in any worker."""

import pickle
import threading
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import cloudpickle

from rewardlab.core.errors import InputError
from rewardlab.core.readings import Readings, changed, readings_kept, readings_so_far
from rewardlab.running.problems import in_worker
from rewardlab.running.workers import Worker
from rewardlab.store.folder import read_manifest, update_header


class InputWatch:
    """One command's. Its `workers` stand in for those that it is given."""

    def __init__(self, folder: Path, workers: list[Worker]) -> None:
        """Refuses a folder whose inputs have changed. A worker looks, since it may have another disk."""
        self.folder, self.saved = folder, read_manifest(folder)[0].get("inputs", {})
        if self.saved and (names := in_worker(workers[0], changed, self.saved)):
            raise InputError(
                f"{folder} holds another experiment: {' and '.join(names[:3])}, which your code reads, "
                f"{'have' if names[1:] else 'has'} changed since. Choose another out=."
            )
        self.workers: list[Worker] = [_Watched(worker, self._add) for worker in workers]
        self.readings, self.is_claimed, self._lock = Readings(deepcopy(self.saved)), False, threading.Lock()

    def save(self) -> None:
        """Once the folder is claimed. From then on, whatever else a worker reads is saved at once."""
        self.is_claimed = True
        self._add(readings_so_far())

    def _add(self, readings: Readings) -> None:
        with self._lock:
            self.readings.add(readings)
            if self.is_claimed and self.readings.inputs != self.saved:
                self.saved = deepcopy(self.readings.inputs)
                update_header(self.folder, inputs=self.saved)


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
