"""Workers: places that run a function and keep their memory between calls."""

import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import cloudpickle
import threadpoolctl

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
DEAF_TO_CTRL_C: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
"""For `subprocess.Popen`, on POSIX and on Windows: Ctrl-C is the driver's to handle."""


class CallFailed(Exception):
    """The function raised. The arguments are the error in a line, and its traceback."""


class WorkerDied(Exception):
    """The worker's process ended. The next call starts another."""


class Worker(ABC):
    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        value, failure = pickle.loads(self._exchange(cloudpickle.dumps((function, arguments))))
        if failure:
            raise CallFailed(*failure)
        return value

    @abstractmethod
    def _exchange(self, request: bytes) -> bytes:
        """Have `answer` called on the request."""


Launcher = Callable[[int], AbstractContextManager[list[Worker]]]
"""Provides workers, at most as many as asked for."""


def answer(request: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(request)
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        return pickle.dumps((None, (f"{type(error).__name__}: {error}", traceback.format_exc())))


class _ThisProcess(Worker):
    def _exchange(self, request: bytes) -> bytes:
        return answer(request)


class _Subprocess(Worker):
    """The standard pools do not fit: they cannot send a call to one worker, break when any worker
    dies, outlive a killed parent, and import the user's script again."""

    def __init__(self) -> None:
        self.closed = False
        self.process = self._start()

    def _start(self) -> Any:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", "from rewardlab.experiments.workers import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
            **DEAF_TO_CTRL_C,
        )

    def _exchange(self, request: bytes) -> bytes:
        if self.process.returncode is not None and not self.closed:
            self.process = self._start()
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            self.stop()
            raise WorkerDied(f"the worker process died (exit code {self.process.returncode})") from None

    def stop(self) -> None:
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.process.stdout.close()


def serve() -> None:
    """A subprocess's life. It ends as soon as its driver does, even in the middle of a call."""
    gc.set_threshold(100_000)  # collecting among libraries as they load would take a fifth of the start
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    source, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an environment prints must not mix with the answers

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(source))
        sys.stdout.flush()
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            pickle.dump(answer(requests.get()), answers)
            answers.flush()
    os._exit(0)


def local_processes(count: int = -1) -> Launcher:
    """-1 is a process for each core, and -2 leaves one core free."""

    @contextmanager
    def launch(most: int) -> Iterator[list[Worker]]:
        import joblib  # its count respects containers' and schedulers' limits

        wanted = count if count > 0 else max(joblib.cpu_count() + 1 + count, 1)
        workers = [_Subprocess() for _ in range(min(most, wanted))]
        try:
            yield list(workers)
        finally:
            for worker in workers:
                worker.closed = True
                worker.stop()

    return launch


@contextmanager
def this_process(most: int) -> Iterator[list[Worker]]:
    """The launcher for debugging: breakpoints in an environment or agent work."""
    with threadpoolctl.threadpool_limits(1):
        yield [_ThisProcess()]
