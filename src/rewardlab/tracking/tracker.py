"""Weights & Biases: the tracker that hands runs to a writer process."""

import contextlib
import hashlib
import json
import subprocess
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from rewardlab.core.notes import note
from rewardlab.running.planned import Snapshot
from rewardlab.running.workers import DEAF_TO_CTRL_C
from rewardlab.store.records import JobRecord, Results
from rewardlab.tracking import runs, writer_process
from rewardlab.tracking.settings import Wandb

PATIENCE = 90.0
"""Seconds that `close` waits for the writer to finish one more run: as long as `wandb.init` would."""


class Tracker(contextlib.AbstractContextManager["Tracker"]):
    """Logs each job as a W&B run, in the background. A failure costs one warning and ends the logging.

    What was not logged is logged when the folder is resumed.
    """

    def __init__(self, settings: Wandb, folder: Path, results: Results, warn: Callable[[str], None]) -> None:
        self._destination, self._results, self._warn = settings.destination(), results, warn
        self._folder, self._working_folder = folder.absolute(), Path.cwd()
        self._marker = self._folder / "wandb" / f"logged-{self._destination.mode}.txt"
        self._active = self._destination.mode != "disabled"
        self._place = {"project": self._destination.project, "entity": self._destination.entity}
        self._live: dict[int, runs.LiveRun] = {}
        self._writer: subprocess.Popen[bytes] | None = None

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind is KeyboardInterrupt:  # the user will not wait
            self._stop()
        self.close()

    def log_progress(self, snapshot: Snapshot) -> None:
        """Open the job's run if need be, and add to its curves. `log_job` finishes it."""
        if self._active:
            with self._giving_up_on_error():
                earlier = self._take_live(snapshot.record, has_ended=False)
                live = self._live[snapshot.record.number] = earlier or runs.LiveRun()
                run = live.update(snapshot, self._results)
                self._send_run(run, writer_process.UNFINISHED, goes_on=earlier is not None)

    def log_job(self, record: JobRecord) -> None:
        if self._active:
            with self._giving_up_on_error():
                self._finish(runs.of_job(record, self._results), self._take_live(record, has_ended=True))

    def log_sweep(self, results: Results) -> None:
        """The final tables, in a run outside the jobs' group."""
        if self._active:
            with self._giving_up_on_error():
                self._finish(runs.of_sweep(results), None)

    def close(self) -> None:
        """Wait for the runs that are still being written, for as long as they make progress."""
        self._active = False
        if self._writer is None:
            return
        try:
            self._send("")
            if self._destination.mode == "online":
                note("Waiting for W&B to take the last runs. After Ctrl-C, the same command logs the rest.")
            self._wait(self._writer)
        except OSError as error:
            self._give_up(error)
        finally:
            self._stop()

    @contextlib.contextmanager
    def _giving_up_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # nothing that goes wrong here is worth a result
            self._give_up(error)

    def _take_live(self, record: JobRecord, has_ended: bool) -> runs.LiveRun | None:
        """The job's open run, unless the record is another version of the job."""
        live = self._live.pop(record.number, None)
        return live if live and live.leads_to(record, has_ended) else None

    def _finish(self, run: dict[str, Any], live: runs.LiveRun | None) -> None:
        """Send a whole run, unless it was last logged just so."""
        key, digest = self._key(run), _digest(run | self._place)
        if self._logged.get(key) != digest:
            history = live.unsent(run["history"]) if live else run["history"]
            self._send_run(run | {"history": history}, digest, goes_on=live is not None)

    def _key(self, run: dict[str, Any]) -> str:
        """The same for all versions of a run. Offline, each replaces the last."""
        to = self._destination
        return run["id"] + (
            f"@{_digest([to.base_url, to.entity, to.project])}" if to.mode == "online" else ""
        )

    def _send_run(self, run: dict[str, Any], digest: str, goes_on: bool) -> None:
        self._logged[key := self._key(run)] = digest
        extras = {"key": key, "digest": digest, "goes_on": goes_on, "command": self._results.command}
        self._send(json.dumps(run | self._place | extras))

    @cached_property
    def _logged(self) -> dict[str, str]:
        """From the key of each logged run to the digest of what it last held."""
        return {receipt.key: receipt.digest for receipt in writer_process.receipts(self._marker)}

    def _send(self, line: str) -> None:
        if self._writer is None:
            self._marker.parent.mkdir(parents=True, exist_ok=True)
            self._marker.touch()
            self._writer = subprocess.Popen(
                [*writer_process.COMMAND, self._marker],
                cwd=self._working_folder,
                env=self._destination.environment(),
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


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
