"""Weights & Biases: its settings, and the tracker that hands runs to a writer process."""

import contextlib
import hashlib
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from rewardlab.errors import InputError
from rewardlab.experiments import wandb_runs, wandb_writer
from rewardlab.experiments.records import JobRecord, Results
from rewardlab.experiments.workers import DEAF_TO_CTRL_C
from rewardlab.settings import Settings

PATIENCE = 30.0
"""Seconds that `close` waits for the writer to finish one more run."""


class Wandb(Settings):
    section: ClassVar[str] = "wandb."

    mode: Literal["offline", "online", "disabled"] = "offline"
    project: Annotated[str, Field(pattern=r"^[^/\\#?%:]{1,128}$")] = "rewardlab"
    entity: str | None = None

    def check(self) -> None:
        """Refuse `online` without a key. Never prompts, and sends nothing."""
        if self.mode != "online":
            return
        from wandb.errors import Error
        from wandb.sdk import wandb_setup
        from wandb.sdk.lib import wbauth

        try:
            host = wandb_setup.singleton().settings.base_url
            key = wbauth.authenticate_session(host=host, source="", prompt=False, update_session=False)
        except (Error, ValueError) as error:
            raise InputError(f"wandb.mode=online cannot log in: {error}") from None
        if key is None:
            raise InputError(
                "wandb.mode=online needs a key. Run `wandb login`, set WANDB_API_KEY, "
                "or use wandb.mode=offline."
            )


class Tracker:
    """Logs each job as a W&B run, in the background. A failure costs one warning and ends the logging.

    What was not logged is logged when the folder is resumed.
    """

    def __init__(self, settings: Wandb, folder: Path, results: Results, warn: Callable[[str], None]) -> None:
        self._settings, self._results, self._warn = settings, results, warn
        self._folder = folder.absolute()
        self._marker = self._folder / "wandb" / f"logged-{settings.mode}.txt"
        self._active = settings.mode != "disabled"
        self._writer: subprocess.Popen[bytes] | None = None
        self._logged: dict[str, str] | None = None

    def log_job(self, record: JobRecord) -> None:
        self._log(lambda: wandb_runs.of_job(record, self._results))

    def log_sweep(self, results: Results) -> None:
        """The final tables, in a run outside the jobs' group."""
        self._log(lambda: wandb_runs.of_sweep(results))

    def close(self) -> None:
        """Wait for the runs that are still being written, for as long as they make progress."""
        self._active = False
        if self._writer is None:
            return
        try:
            self._send("")
            self._wait(self._writer)
        except OSError as error:
            self._give_up(error)
        finally:
            self._stop()

    def _log(self, describe: Callable[[], dict[str, Any]]) -> None:
        if not self._active:
            return
        try:
            run = describe()
            run.update(project=self._settings.project, entity=self._settings.entity)
            digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()[:16]
            if self._logged is None:
                self._logged = self._read_marker()
            if self._logged.get(run["id"]) != digest:
                self._send(json.dumps(run | {"digest": digest, "command": self._results.command}))
                self._logged[run["id"]] = digest
        except Exception as error:  # nothing that goes wrong here is worth a result
            self._give_up(error)

    def _read_marker(self) -> dict[str, str]:
        """From the id of each logged run to the digest of what it last held."""
        lines = self._marker.read_text(errors="replace").splitlines() if self._marker.exists() else []
        return {run_id: digest for run_id, _, digest in (line.partition(" ") for line in lines)}

    def _send(self, line: str) -> None:
        if self._writer is None:
            self._marker.parent.mkdir(parents=True, exist_ok=True)
            self._marker.touch()
            self._writer = subprocess.Popen(
                [sys.executable, "-P", wandb_writer.__file__, self._settings.mode, self._marker.name],
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                **DEAF_TO_CTRL_C,
            )
        assert self._writer.stdin
        self._writer.stdin.write(f"{line}\n".encode())
        self._writer.stdin.flush()

    def _wait(self, writer: subprocess.Popen[bytes]) -> None:
        while writer.poll() is None:
            progress = self._marker.stat().st_size
            try:
                writer.wait(PATIENCE)
            except subprocess.TimeoutExpired:
                if self._marker.stat().st_size == progress:
                    raise TimeoutError(f"no answer in {PATIENCE:g} s") from None
        if writer.returncode:
            raise ChildProcessError(f"its process ended with code {writer.returncode}")

    def _give_up(self, error: Exception) -> None:
        self._active = False
        reason = self._stop() or str(error)
        self._warn(
            f"W&B logging stopped: {reason.rstrip('.')}. The results on disk are not affected, and the same "
            "command on the same folder logs the missing runs."
        )

    def _stop(self) -> str:
        """End the writer. Returns its complaint, if it has one."""
        writer, self._writer = self._writer, None
        if writer is None:
            return ""
        assert writer.stdin and writer.stdout
        with contextlib.suppress(OSError):
            writer.stdin.close()
        try:
            writer.wait(5)
        except subprocess.TimeoutExpired:
            writer.kill()
            writer.wait()
        with writer.stdout:
            return writer.stdout.read().decode(errors="replace")
