"""The process in which W&B runs: python writer_process.py [MARKER], with WANDB_MODE set.

In a process of its own, W&B sees neither the driver's command line nor its console, cannot hold it
up, and leaves the user's own W&B runs alone.

Each line of input is a run from `runs`, as JSON. One without an exit code stays open. The next with its
key adds to it if it `goes_on`, and is otherwise a new version, with an id of its own. An empty line asks it
to finish them and exit. If the input ends, the driver has died or given up, and it exits at once. Each run
adds a line to the marker file when it is opened, and when it is finished. Its only output is the reason
for a failure.

With no marker it only looks for a key, and exits with 0 if there is one. Either way it starts in the
user's working folder, where W&B finds the project's settings.
"""

import contextlib
import json
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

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


UNFINISHED = "unfinished"
"""In place of the digest of a run that is open."""


class Receipt(NamedTuple):
    """A line of the marker file."""

    key: str
    digest: str
    id: str


def receipts(marker: Path) -> list[Receipt]:
    """Up to release 0.2.0 a line had no id, since that was the start of the key."""
    found = []
    for line in marker.read_text(errors="replace").splitlines() if marker.exists() else []:
        key, _, rest = line.partition(" ")
        digest, _, run_id = rest.partition(" ")
        found.append(Receipt(key, digest, run_id or key.partition("@")[0]))
    return found


@dataclass
class Version:
    """An open W&B run."""

    live: Any
    path: str
    history: list[dict[str, float]]


def path_of(run: dict[str, Any], run_id: str) -> str:
    return "/".join(filter(None, (run["entity"], run["project"], run_id)))


def is_gone(path: str) -> bool:
    """Only if the server says so."""
    import wandb

    try:
        wandb.Api().run(path)
    except Exception as error:  # it wraps its own errors in several kinds
        return "Could not find run" in str(error)
    return False


def tag_as_superseded(path: str) -> None:
    import wandb

    with contextlib.suppress(Exception):  # it may have been deleted, and the new version matters more
        run: Any = wandb.Api().run(path)
        run.tags = sorted({*run.tags, "superseded"})
        run.update()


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
        self.open_versions: dict[str, Version] = {}
        self.ids: dict[str, list[str]] = defaultdict(list)
        """Of each run's versions, by its key."""
        for key, run_id in dict.fromkeys((receipt.key, receipt.id) for receipt in receipts(marker)):
            self.ids[key].append(run_id)
        self.has_deleted_runs = False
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
        is_last, history = "exit_code" in run, run["history"]
        version = self.open_versions.pop(run["key"], None)
        if version and not run["goes_on"]:
            self.break_off(version)
            version = None
        elif version and is_last and self.was_deleted(version):
            history, version = version.history + history, None
        version = version or self.open(run)
        version.history += history
        for point in history:
            version.live.log(point)
        if is_last:
            self.complete(version, run)
        else:
            self.open_versions[run["key"]] = version

    def open(self, run: dict[str, Any]) -> Version:
        """Under an id that no run has had. W&B refuses a deleted one's, and mixes the rows of any other's."""
        with self.starting:
            import wandb

            wandb.setup(wandb.Settings(**PRIVATE_AND_QUIET, init_timeout=INIT_TIMEOUT))
            os.chdir(self.home)  # or W&B would add the user's config-defaults.yaml to each run
        ids = self.ids[run["key"]]
        if ids and self.mode == "online":
            tag_as_superseded(path_of(run, ids[-1]))
        ids.append(f"{run['id']}-{secrets.token_hex(4)}")
        self.acknowledge(Receipt(run["key"], UNFINISHED, ids[-1]))
        if self.mode == "offline":
            for name in (run["id"], f"{run['id']}-*"):
                for earlier_version in self.home.glob(f"offline-run-????????_??????-{name}"):
                    shutil.rmtree(earlier_version)
        identity = {key: run[key] for key in ("name", "group", "job_type", "project", "entity")}
        config = run["config"] | {"command": run["command"], "version": len(ids)}
        live = wandb.init(id=ids[-1], **identity, config=config, reinit="create_new")
        live.define_metric("train/*", step_metric="steps")
        live.define_metric("live/*", step_metric="live/steps")
        return Version(live, path_of(run, live.id), [])

    def complete(self, version: Version, run: dict[str, Any]) -> None:
        import wandb

        live = version.live
        if run["goes_on"]:
            live.config.update(run["config"], allow_val_change=True)
        live.log({name: wandb.Table(**table) for name, table in run["tables"].items()})
        live.summary.update(run["summary"])
        live.finish(run["exit_code"])
        self.acknowledge(Receipt(run["key"], run["digest"], self.ids[run["key"]][-1]))

    def break_off(self, version: Version) -> None:
        if not self.was_deleted(version):
            version.live.finish(1)

    def was_deleted(self, version: Version) -> bool:
        """While it was open. Finishing it would then never return."""
        if self.mode == "online" and is_gone(version.path):
            self.has_deleted_runs = True
            return True
        return False

    def acknowledge(self, receipt: Receipt) -> None:
        with self.marker.open("a") as marker:
            marker.write(" ".join(receipt) + "\n")

    def finish(self) -> NoReturn:
        for lane in self.lanes:
            lane.shutdown()
        try:
            import wandb

            for version in self.open_versions.values():  # their jobs never ended
                self.break_off(version)
            if not self.has_deleted_runs:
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
    isolate()
    if len(sys.argv) > 1:
        Writer(Path(sys.argv[1])).serve()
    sys.exit(not has_key())
