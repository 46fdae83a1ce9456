"""Which of a folder's jobs rest on an environment's table, and which tables are void there."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from rewardlab.envs.settings import Gym
from rewardlab.store.comparing import env_class
from rewardlab.store.files import read_json, write_json
from rewardlab.store.job_files import JobFiles, job_folder, job_numbers
from rewardlab.store.records import JobRecord

TABLE, VOID = "table.json", "void.json"
"""In a job's folder, and in a run's."""
_UNKNOWN: dict[str, Any] = {"states": 0, "best_score": 0.0}
"""In place of an audit that was refused. No table of today is taken for its table."""


def environments_of(env: Mapping[str, Any]) -> list[str]:
    """Keys for the environments of training and of evaluation, from a saved config.

    They leave out the design and the time limit: a fault in one table of an environment is likely in all.
    """
    shared = [env[name] for name in ("id", "reset_options", "wrappers", "keep_state", "ignore_state")]
    kwargs = env["kwargs"], env["kwargs"] | env["eval_kwargs"]
    texts = (json.dumps([shared, each], sort_keys=True) for each in kwargs)
    return sorted({hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts})


@dataclass(frozen=True)
class TableUse:
    """The table that a job's files rest on."""

    environments: list[str]
    states: int
    highest_score: float
    """With `states`, it tells tables apart however their states are numbered."""
    is_trained_on: bool
    """If not, it gave only the audit and the exact scores."""
    is_held: bool = True
    """Whether the job's policies were held against it. Release 0.2.0 did not do that."""

    def is_of_same_table(self, other: "TableUse") -> bool:
        is_close = math.isclose(self.highest_score, other.highest_score, rel_tol=1e-7, abs_tol=1e-9)
        return self.states == other.states and is_close

    def save(self, folder: Path, number: int) -> None:
        write_json(job_folder(folder, number) / TABLE, asdict(self))


def table_use(folder: Path, number: int) -> TableUse | None:
    if (path := job_folder(folder, number) / TABLE).exists():
        return TableUse(**read_json(path))
    record = JobFiles(folder, number).as_it_stands()
    return _as_told_by(record) if record and issubclass(env_class(record.config), Gym) else None


def _as_told_by(record: JobRecord) -> TableUse | None:
    """For a job of release 0.2.0, whose curves could hold exact scores even without training on the table."""
    if not (record.audit or record.metric("exact_score")):
        return None
    env, audit = record.config["env"], record.audit or _UNKNOWN
    is_trained_on = env["train_on_table"] or any(seed.progress for seed in record.seeds)
    return TableUse(environments_of(env), audit["states"], audit["best_score"], is_trained_on, is_held=False)


def add_use(folder: Path, number: int, use: TableUse) -> None:
    """What has trained on a table once stays so."""
    if earlier := table_use(folder, number):
        use = replace(use, is_trained_on=use.is_trained_on or earlier.is_trained_on)
    if use != earlier:
        use.save(folder, number)


def table_uses(folder: Path) -> dict[int, TableUse]:
    return {number: use for number in job_numbers(folder) if (use := table_use(folder, number))}


@dataclass
class Void:
    """Is saved before anything is dropped and again afterwards, so that a kill leaves nothing half done."""

    reasons: dict[str, str] = field(default_factory=dict)
    """By the keys of the environments that have no table in this folder."""
    is_cleared: bool = True
    """Whether all that rested on their tables is gone."""
    owed: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By job number: the `swept`, `config` and finished `seeds` of a cell that is to be trained again."""

    @classmethod
    def of(cls, folder: Path) -> "Void":
        return cls(**read_json(folder / VOID)) if (folder / VOID).exists() else cls()

    def save(self, folder: Path) -> None:
        write_json(folder / VOID, asdict(self))

    def uncleared(self, folder: Path) -> dict[int, TableUse]:
        """The jobs that still rest on a void table."""
        uses = {} if self.is_cleared else table_uses(folder)
        return {number: use for number, use in uses.items() if self.reasons.keys() & use.environments}
