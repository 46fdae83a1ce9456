"""A run's or sweep's folder: who may write to it, and what it holds."""

import platform
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import yaml

from rewardlab.core.errors import InputError
from rewardlab.store.files import read_json, write_atomically, write_csv, write_json
from rewardlab.store.plans import Plan
from rewardlab.store.records import Diagnosis, JobRecord, Results, Search, Trial

MANIFEST, DIAGNOSES = "run.json", "diagnoses.json"
_WRITTEN = (
    *("jobs", "config.yaml", "command.txt", "search.json", DIAGNOSES, "study.db", "episodes.gif"),
    *("results.csv", "curves.csv", "trials.csv", "audit.csv"),
    *(
        "report.html",
        "table.md",
        "table.tex",
        "curves.png",
        "terms.png",
        "heatmap.png",
        "history.png",
        "parameters.png",
    ),
)
_PACKAGES: tuple[str, ...] = ("rewardlab", "torch", "numpy", "numba", "gymnasium")
_PACKAGES += ("hydra-core", "optuna", "ray", "scipy", "wandb")


def new_folder() -> Path:
    return Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}")


@contextmanager
def claim(folder: Path, plan: Plan, **header: Any) -> Iterator[Results]:
    """Hold the folder for one plan. Yields its header, which is the old one if the plan is resumed."""
    if folder.is_file():
        raise InputError(f"out={folder} is a file, and must be a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if (folder / MANIFEST).exists():
            stored = read_json(folder / MANIFEST)
            if difference := plan.difference(stored["plan"]):
                raise InputError(f"{folder} holds another experiment: {difference}. Choose another out=.")
            changes = [*stored["header"].get("changes", []), *header.get("changes", [])]
            ranking = {key: header[key] for key in ("objective", "direction") if key in header}
            header = stored["header"] | ranking | {"changes": list(dict.fromkeys(changes))}
        elif clashes := [name for name in _WRITTEN if (folder / name).exists()]:
            raise InputError(f"{folder} has a {clashes[0]} that would be overwritten. Choose another out=.")
        else:
            versions = {"python": platform.python_version()} | {
                name: metadata.version(name) for name in _PACKAGES
            }
            header |= {
                "kind": plan.kind,
                "id": secrets.token_hex(4),
                "created": f"{datetime.now():%Y-%m-%d %H:%M}",
                "versions": versions,
            }
        saved, results = plan.to_json(), Results(**header)
        write_json(folder / MANIFEST, {"header": header, "plan": saved})
        write_yaml(folder / "config.yaml", saved["config"])
        write_atomically(folder / "command.txt", results.command + "\n")
        yield results


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system frees the lock when its holder dies."""
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{folder} is in use by a run that is still going. Wait, or choose another out=."
        ) from None
    try:
        yield
    finally:
        lock.release()


def write_yaml(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, yaml.safe_dump(dict(content), sort_keys=False, allow_unicode=True))


def job_folder(folder: Path, number: int) -> Path:
    return folder / "jobs" / str(number)


def job_numbers(folder: Path) -> list[int]:
    """Whatever else people leave there, such as `0 copy`, is not a job."""
    return sorted(
        int(path.name) for path in folder.glob("jobs/*") if re.fullmatch(r"0|[1-9][0-9]*", path.name)
    )


def save_record(folder: Path, record: JobRecord) -> None:
    job = job_folder(folder, record.number)
    write_yaml(job / "config.yaml", record.config)
    write_json(job / "record.json", asdict(record))
    if all(seed.status in ("finished", "pruned") for seed in record.seeds):
        shutil.rmtree(job / "work", ignore_errors=True)


def load_record(folder: Path, number: int) -> JobRecord | None:
    path = job_folder(folder, number) / "record.json"
    return JobRecord.from_json(read_json(path)) if path.exists() else None


def finished_jobs(folder: Path) -> set[int]:
    records = (load_record(folder, number) for number in job_numbers(folder) if (folder / MANIFEST).exists())
    return {record.number for record in records if record and record.status == "finished"}


def load_results(folder: Path | str) -> Results:
    """Everything in a run's or sweep's folder."""
    folder = Path(folder).expanduser()
    if not (folder / MANIFEST).exists():
        raise InputError(f"out={folder} is not the folder of a run or sweep: it has no {MANIFEST}.")
    results = Results(**read_json(folder / MANIFEST)["header"])
    results.records = [record for number in job_numbers(folder) if (record := load_record(folder, number))]
    if results.kind == "search" and (folder / "search.json").exists():
        search = read_json(folder / "search.json")
        trials = [Trial(**trial) for trial in search.pop("trials")]
        results.search = Search(**search, trials=trials)
    if results.kind == "grid" and (folder / DIAGNOSES).exists():
        results.diagnoses = [Diagnosis(**each) for each in read_json(folder / DIAGNOSES)["diagnoses"]]
    return results


def write_tables(folder: Path, results: Results) -> None:
    """The CSV files, from the records."""
    rows = results.rows()
    names = [key for row in rows for key in list(row)[: list(row).index("seed")]]
    write_csv(
        folder / "results.csv", rows, first=["env", "agent", *names, "seed", "steps", "score", "return_mean"]
    )
    points = (
        {"job": record.number, **record.swept, "seed": seed.seed, **point}
        for record in results.records
        for seed in record.seeds
        for point in seed.points()
    )
    write_csv(folder / "curves.csv", points, first=["job", *results.axes, "seed", "steps", "score"])
    if results.search:
        trials = (
            {"number": t.number, "state": t.state, "value": t.value, **t.params}
            for t in results.search.trials
        )
        write_csv(folder / "trials.csv", trials, first=["number", "state", "value"])
