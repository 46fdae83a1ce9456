"""Workers: places that run a function and keep their memory between calls."""

import gc
import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any, NoReturn

import cloudpickle
import threadpoolctl

from rewardlab.core.errors import InputError, TableRefuted, TermsNeedPython

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
DEAF_TO_CTRL_C: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
"""For `subprocess.Popen`, on POSIX and on Windows: Ctrl-C is the driver's to handle."""
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class CallFailed(Exception):
    """The function raised. The arguments are the error in a line, and its traceback."""


class WorkerDied(Exception):
    """The worker's process ended. The next call starts another."""


class Worker(ABC):
    _closed = False

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._check_open()
        try:
            reply = self._exchange(cloudpickle.dumps((function, arguments)))
        finally:
            self._check_open()
        value, failure = pickle.loads(reply)
        if isinstance(failure, Exception):
            raise failure
        if failure:
            raise CallFailed(*failure)
        return value

    def close(self) -> None:
        """End the worker, without waiting for a call in progress."""
        self._closed = True

    def _check_open(self) -> None:
        """A call that the user gave up on is no failure of its job, and must leave no record."""
        if self._closed:
            raise KeyboardInterrupt

    @abstractmethod
    def _exchange(self, request: bytes) -> bytes:
        """Have `answer` called on the request."""


Launcher = Callable[[int], AbstractContextManager[list[Worker]]]
"""Provides workers, at most as many as asked for."""


@contextmanager
def closing_all(workers: list[Worker]) -> Iterator[list[Worker]]:
    with ExitStack() as stack:
        yield [stack.enter_context(closing(worker)) for worker in workers]


def refuse_prompts() -> None:
    """In a worker's own process, where nobody could answer a debugger or `input()`."""
    sys.stdin = _NoTerminal(io.FileIO(os.devnull))
    if os.environ.get("PYTHONBREAKPOINT") != "0":
        sys.breakpointhook = _refuse_prompt


def _refuse_prompt(*arguments: Any, **options: Any) -> NoReturn:
    raise RuntimeError(
        "breakpoint() and input() need a terminal, and a worker has none. "
        "Use hydra/launcher=basic, or launcher=this_process in Python."
    )


class _NoTerminal(io.TextIOWrapper):
    read = readline = _refuse_prompt


def answer(request: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(request)
        return pickle.dumps((function(*arguments), None))
    except (TableRefuted, TermsNeedPython) as mendable:
        return pickle.dumps((None, mendable))
    except Exception as error:
        return pickle.dumps((None, (f"{type(error).__name__}: {error}", traceback.format_exc())))


class _ThisProcess(Worker):
    def _exchange(self, request: bytes) -> bytes:
        return answer(request)


class _Subprocess(Worker):
    """The standard pools do not fit: they cannot send a call to one worker, break when any worker
    dies, outlive a killed parent, and import the user's script again."""

    def __init__(self) -> None:
        self.process, self.busy = self._start(), False

    def _start(self) -> Any:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", "from rewardlab.running.workers import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)},
            **DEAF_TO_CTRL_C,
        )

    def _exchange(self, request: bytes) -> bytes:
        if self.process.returncode is not None:
            self.process = self._start()
        self.busy = True
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            self._stop()
            raise WorkerDied(f"the worker process died (exit code {self.process.returncode})") from None
        finally:
            self.busy = False

    def close(self) -> None:
        super().close()
        if self.busy:
            self._kill()  # the calling thread closes the pipes
        else:
            self._stop()

    def _kill(self) -> None:
        """With whatever an environment started, such as a simulator."""
        import psutil

        children = []
        with suppress(psutil.Error):
            children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        self.process.wait()

    def _stop(self) -> None:
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self._kill()
        self.process.stdout.close()


def serve() -> None:
    """A subprocess's life. It ends as soon as its driver does, even in the middle of a call."""
    leave_signals_to_the_driver()
    gc.set_threshold(100_000)  # collecting among libraries as they load would take a fifth of the start
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    source, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an environment prints must not mix with the answers
    refuse_prompts()
    # Nor may it read the requests. On Windows, loading NumPy hangs while a thread reads descriptor 0.
    os.dup2(sys.stdin.fileno(), 0)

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


def leave_signals_to_the_driver() -> None:
    """Schedulers signal every process of a job, and the driver still needs a checkpoint from this one.

    Processes that an environment starts stay free to end: they would inherit SIG_IGN or a mask.
    """

    def handle_with(handler: Any) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, handler)

    handle_with(lambda number, frame: None)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.register_at_fork(after_in_child=lambda: handle_with(signal.SIG_DFL))


def local_processes(count: int = -1) -> Launcher:
    """The default launcher: worker processes on this machine. One that dies is replaced.

    Args:
        count: The most processes to start. -1 is one for each core, and -2 leaves one core free.

    Returns:
        A `launcher` for `run`, `sweep` or `tune`.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=1000, episodes=1)
        >>> rl.run(job, launcher=rl.local_processes(1), wandb={"mode": "disabled"}).complete
        True
    """
    if count == 0:
        raise InputError(
            "0 is not allowed as n_jobs, the number of workers. Give 1 or more, or -1 for all cores."
        )

    def launch(most: int) -> AbstractContextManager[list[Worker]]:
        import joblib  # its count respects containers' and schedulers' limits

        wanted = count if count > 0 else max(joblib.cpu_count() + 1 + count, 1)
        return closing_all([_Subprocess() for _ in range(min(most, wanted))])

    return launch


def one_thread() -> AbstractContextManager[Any]:
    """For this process's matrix products, which are too small to share between cores."""
    import scipy.linalg  # noqa: F401 - the audit's solver uses its BLAS, which must be loaded to be limited

    return threadpoolctl.threadpool_limits(1)


@contextmanager
def this_process(most: int) -> Iterator[list[Worker]]:
    """The launcher for debugging: breakpoints in an environment or agent work. Pass it without calling it.

    Args:
        most: How many workers the run could use. It gets one all the same.

    Yields:
        That worker, which is the calling process.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=1000, episodes=1)
        >>> rl.run(job, launcher=rl.this_process, wandb={"mode": "disabled"}).complete
        True
    """
    with one_thread(), closing(_ThisProcess()) as worker:
        yield [worker]
