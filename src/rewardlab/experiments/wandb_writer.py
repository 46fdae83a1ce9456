"""The process in which W&B runs: python wandb_writer.py MODE MARKER, in the results' folder.

In a process of its own, W&B sees neither the driver's command line nor its console, cannot hold it
up, and leaves the user's own W&B runs alone.

Each line of input is a run from `wandb_runs`, as JSON. An empty line asks it to finish them and exit.
If the input ends, the driver has died or given up, and it exits at once. Each finished run adds a
line to the marker file. Its only output is the reason for a failure.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import psutil

ONLINE_LANES = 8
"""Runs uploaded at a time, since an online run spends its time waiting for the server."""

PRIVATE_AND_QUIET: dict[str, Any] = {
    "console": "off",
    "silent": True,
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "host": "",
    "program": "rewardlab",
    "symlink": False,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}
IMPATIENT: dict[str, Any] = {
    "init_timeout": 15,
    "finish_timeout": 25,
    "finish_timeout_raises": True,
    "x_graphql_retry_max": 2,
    "x_graphql_retry_wait_min_seconds": 0.5,
}
FOREIGN = ("SERVICE", "SWEEP_ID", "LAUNCH", "RESUME", "RUN_GROUP", "CONFIG_PATHS", "SWEEP_PARAM_PATH")
"""The WANDB_ variables that would tie our runs to some other run of the user's."""


class Writer:
    def __init__(self, mode: str, marker: str) -> None:
        self.mode, self.home = mode, Path.cwd() / "wandb"
        self.marker = self.home / marker
        self.lanes = [ThreadPoolExecutor(1) for _ in range(ONLINE_LANES if mode == "online" else 1)]
        self.starting, self.exiting = threading.Lock(), threading.Lock()
        # Only this copy of the output reaches the driver; W&B and its children write to nowhere.
        self.complaints = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self.scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="wandb")
        for name in FOREIGN:
            os.environ.pop(f"WANDB_{name}", None)
        os.environ.update(
            TMPDIR=self.scratch,
            WANDB_MODE=mode,
            WANDB_ERROR_REPORTING="false",
            WANDB_DIR=str(self.home.parent),
            WANDB_DATA_DIR=str(self.home / "data"),
            WANDB_CACHE_DIR=str(self.home / "cache"),
        )

    def serve(self) -> NoReturn:
        """Never stops reading, so that the driver never waits to write."""
        try:
            for line in sys.stdin:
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
            self.exit(1, " ".join(str(error).split())[:300] or type(error).__name__)

    def write(self, run: dict[str, Any]) -> None:
        if self.mode == "offline":
            for earlier_version in self.home.glob(f"offline-run-*-{run['id']}"):
                shutil.rmtree(earlier_version)
        with self.starting:
            import wandb

            wandb.setup(wandb.Settings(**PRIVATE_AND_QUIET, **IMPATIENT))
        identity = {key: run[key] for key in ("id", "name", "group", "job_type", "project", "entity")}
        config = run["config"] | {"command": run["command"]}
        live = wandb.init(**identity, config=config, reinit="create_new")
        live.define_metric("train/*", step_metric="steps")
        for point in run["history"]:
            live.log(point)
        live.log({name: wandb.Table(**table) for name, table in run["tables"].items()})
        live.summary.update(run["summary"])
        live.finish(run["exit_code"])
        with self.marker.open("a") as marker:
            marker.write(f"{run['id']} {run['digest']}\n")

    def finish(self) -> NoReturn:
        for lane in self.lanes:
            lane.shutdown()
        try:
            import wandb

            wandb.teardown()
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
    Writer(*sys.argv[1:]).serve()
