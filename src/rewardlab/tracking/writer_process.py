"""The process in which W&B runs: python writer_process.py [MARKER], with WANDB_MODE set.

In a process of its own, W&B sees neither the driver's command line nor its console, cannot hold it
up, and leaves the user's own W&B runs alone.

Each line of input is a run from `runs`, as JSON. One without an exit code stays open, and the next with
its id adds to it. An empty line asks it to finish them and exit. If the input ends, the driver has died
or given up, and it exits at once. Each run that is left open or finished adds a line to the marker
file. Its only output is the reason for a failure.

With no marker it only looks for a key, and exits with 0 if there is one. Either way it starts in the
user's working folder, where W&B finds the project's settings.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import psutil

COMMAND = (sys.executable, "-P", __file__)

ONLINE_LANES = 8
"""Runs uploaded at a time, since an online run spends its time waiting for the server."""

PRIVATE_AND_QUIET: dict[str, Any] = {
    "console": "off",
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "host": "",
    "program": "rewardlab",
    "symlink": False,
    "use_dot_wandb": False,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}
INIT_TIMEOUT = 24 * 3600
"""W&B may retry for as long as training lasts. It is the driver that gives up, at its end."""

FOREIGN = ("SERVICE", "SWEEP_ID", "LAUNCH", "RESUME", "RUN_GROUP", "CONFIG_PATHS", "SWEEP_PARAM_PATH")
"""The WANDB_ variables that would tie our runs to some other run of the user's."""


def isolate() -> None:
    for name in FOREIGN:
        os.environ.pop(f"WANDB_{name}", None)
    os.environ.update(WANDB_ERROR_REPORTING="false", WANDB_SILENT="true")


def complaint_about(error: BaseException) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__


def has_key() -> bool:
    import wandb

    try:
        return wandb.login(prompt=False, verify=False)
    except (wandb.Error, ValueError) as error:
        sys.stdout.buffer.write(complaint_about(error).encode())
        return False


class Writer:
    def __init__(self, marker: Path) -> None:
        self.mode, self.marker, self.home = os.environ["WANDB_MODE"], marker, marker.parent
        self.lanes = [ThreadPoolExecutor(1) for _ in range(ONLINE_LANES if self.mode == "online" else 1)]
        self.starting, self.exiting = threading.Lock(), threading.Lock()
        self.open_runs: dict[str, Any] = {}
        # Only this copy of the output reaches the driver; W&B and its children write to nowhere.
        self.complaints = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self.scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="wandb")
        os.environ.update(
            TMPDIR=self.scratch,
            WANDB_DIR=str(self.home.parent),
            WANDB_DATA_DIR=str(self.home / "data"),
            WANDB_CACHE_DIR=str(self.home / "cache"),
        )

    def serve(self) -> NoReturn:
        """Never stops reading, so that the driver never waits to write."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # sent to a whole job, it is the driver's to handle
        source = os.fdopen(os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, imports hang while a thread reads it
        try:
            for line in source:
                if line.strip():
                    run = json.loads(line)
                    # One run's versions share a lane, and so keep their order.
                    self.lanes[hash(run["id"]) % len(self.lanes)].submit(self.write_or_exit, run)
                else:
                    threading.Thread(target=self.finish).start()
        finally:
            self.exit(1)

    def write_or_exit(self, run: dict[str, Any]) -> None:
        try:
            self.write(run)
        except BaseException as error:
            self.exit(1, complaint_about(error))

    def write(self, run: dict[str, Any]) -> None:
        is_last, config = "exit_code" in run, run["config"] | {"command": run["command"]}
        if run["id"] not in self.open_runs:
            if not is_last:
                self.acknowledge(run)  # an earlier version is about to go
            self.open_runs[run["id"]] = self.open(run, config)
        elif is_last:
            self.open_runs[run["id"]].config.update(config, allow_val_change=True)
        live = self.open_runs[run["id"]]
        for point in run["history"]:
            live.log(point)
        if is_last:
            import wandb

            live.log({name: wandb.Table(**table) for name, table in run["tables"].items()})
            live.summary.update(run["summary"])
            self.open_runs.pop(run["id"]).finish(run["exit_code"])
            self.acknowledge(run)

    def open(self, run: dict[str, Any], config: dict[str, Any]) -> Any:
        if self.mode == "offline":
            for earlier_version in self.home.glob(f"offline-run-*-{run['id']}"):
                shutil.rmtree(earlier_version)
        with self.starting:
            import wandb

            wandb.setup(wandb.Settings(**PRIVATE_AND_QUIET, init_timeout=INIT_TIMEOUT))
            os.chdir(self.home)  # or W&B would add the user's config-defaults.yaml to each run
        identity = {key: run[key] for key in ("id", "name", "group", "job_type", "project", "entity")}
        live = wandb.init(**identity, config=config, reinit="create_new")
        live.define_metric("train/*", step_metric="steps")
        live.define_metric("live/*", step_metric="live/steps")
        return live

    def acknowledge(self, run: dict[str, Any]) -> None:
        with self.marker.open("a") as marker:
            marker.write(f"{run['receipt']}\n")

    def finish(self) -> NoReturn:
        for lane in self.lanes:
            lane.shutdown()
        try:
            import wandb

            wandb.teardown(exit_code=1)  # of any run whose job never ended
        finally:
            self.exit(0)

    def exit(self, code: int, complaint: str = "") -> NoReturn:
        self.exiting.acquire()
        try:
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
                    child.wait(1)
            shutil.rmtree(self.scratch, ignore_errors=True)
            os.write(self.complaints, complaint.encode())
        finally:
            os._exit(code)


if __name__ == "__main__":
    isolate()
    if len(sys.argv) > 1:
        Writer(Path(sys.argv[1])).serve()
    sys.exit(not has_key())
