"""Wall time and peak memory of commands that run side by side."""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import psutil


@dataclass
class Measured:
    began: float
    seconds: float
    megabytes: float
    """The peak of the resident memory of all the processes together, sampled twice a second."""
    outputs: list[str]


def measure(commands: list[list[str]], environment: dict[str, str] | None = None, code: int = 0) -> Measured:
    with ExitStack() as stack:
        files = [[stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2)] for _ in commands]
        began, peak = time.time(), 0
        processes = [
            subprocess.Popen(command, stdout=out, stderr=err, env=os.environ | (environment or {}))
            for command, (out, err) in zip(commands, files, strict=True)
        ]
        for process in processes:
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(
                        peak, sum(child.memory_info().rss for child in psutil.Process().children(True))
                    )
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
        seconds, outputs = time.time() - began, []
        for process, (out, err) in zip(processes, files, strict=True):
            out.seek(0)
            err.seek(0)
            if process.returncode != code:
                raise RuntimeError(f"{process.args} ended with {process.returncode}:\n{err.read()[-3000:]}")
            outputs.append(out.read())
    return Measured(began, seconds, peak / 1e6, outputs)
