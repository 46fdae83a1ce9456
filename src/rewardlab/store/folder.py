"""A run's or sweep's folder: who may write to it, and what it holds."""

import platform
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from importlib import metadata
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import filelock

from rewardlab.core.digests import ASSIGNED
from rewardlab.core.errors import InputError
from rewardlab.designs.design import Direction
from rewardlab.store.cells import StoredCell
from rewardlab.store.comparing import is_score
from rewardlab.store.files import read_json, write_atomically, write_csv, write_json, write_yaml
from rewardlab.store.job_files import JobFiles, job_numbers
from rewardlab.store.plans import OF_CELLS, Plan, StoredPlan
from rewardlab.store.records import Diagnosis, JobRecord, Results, Search, SeedResult, Trial
from rewardlab.store.table_uses import VOID, Void

MANIFEST, SEARCH, DIAGNOSES = "run.json", "search.json", "diagnoses.json"
COMPARED = "compared.json"
_FIGURES = (
    *("curves", "terms", "heatmap", "history", "parameters", "differences", "distribution"),
    *("ranges", "map"),
)
_DERIVED = (
    *(SEARCH, DIAGNOSES, "results.csv", "curves.csv", "trials.csv", "comparisons.csv"),
    *("report.html", "table.md", "table.tex"),
    *(f"{name}.{kind}" for name in _FIGURES for kind in ("png", "svg", "pdf")),
)
_WRITTEN = (
    *("jobs", "config.yaml", "command.txt", COMPARED, VOID, "study.db", "episodes.gif"),
    *("audit.csv", "ranges.csv", "map.csv", "exploit.csv", "exploit.gif", "bonus.yaml"),
    *_DERIVED,
)
_PACKAGES = (
    *("rewardlab", "torch", "numpy", "numba", "gymnasium"),
    *("hydra-core", "optuna", "ray", "scipy", "wandb"),
)


def new_folder() -> Path:
    return Path("outputs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}")


def read_manifest(folder: Path) -> tuple[dict[str, Any], StoredPlan | None]:
    """The header and the plan; neither, for a new folder."""
    if not (folder / MANIFEST).exists():
        return {}, None
    manifest = read_json(folder / MANIFEST)
    return manifest["header"], StoredPlan.from_json(manifest["plan"])


class Aim(NamedTuple):
    """As in `Results`."""

    objective: str | None
    direction: Direction | None
    score_direction: Direction | None


def stored_aim(folder: Path) -> Aim:
    return _aim(*read_manifest(folder))


def _aim(header: Mapping[str, Any], plan: StoredPlan | None) -> Aim:
    """Release 0.2.0 gave a direction only to the objective, which is mostly the score."""
    ranking = plan.facts.get("hydra.sweeper", header) if plan else {}
    objective, direction = ranking.get("objective"), ranking.get("direction")
    is_cost = plan and direction == "minimize" and is_score(objective or "score", plan.cells[0].config)
    return Aim(objective, direction, "minimize" if is_cost else header.get("score_direction"))


@contextmanager
def claim(folder: Path, plan: Plan, **header: Any) -> Iterator[Results]:
    """Hold the folder, and add the plan to what it has. Yields its header."""
    with _locked(folder):
        earlier, stored = read_manifest(folder)
        if not stored:
            _refuse_clashes(folder)
        joined = plan.without_outputs(plan.joined(stored, folder))
        header = _continued(earlier, header) if stored else _new_header() | header
        header["kind"] = joined.kind
        if joined.kind in OF_CELLS:
            header |= {"axes": joined.axes, "planned": len(joined.cells)}
        write_json(folder / MANIFEST, {"header": header, "plan": joined.to_json()})
        write_yaml(folder / "config.yaml", joined.cells[0].config)
        write_atomically(folder / "command.txt", header["command"] + "\n")
        try:
            yield Results(**header)
        finally:
            _forget_assigned(folder, plan)


@contextmanager
def claim_for_comparing(folder: Path, runs: Sequence[Path | str]) -> Iterator[None]:
    """Hold the folder for the report of a comparison, which may replace that of another."""
    if (folder / MANIFEST).exists():
        raise InputError(f"out={folder} holds a run, whose tables would be overwritten. Choose another out=.")
    with _locked(folder):
        if (folder / COMPARED).exists():
            read_json(folder / COMPARED)  # refuses a file of the user's
        else:
            _refuse_clashes(folder)
        write_json(folder / COMPARED, {"runs": list(map(str, runs))})
        yield


def _refuse_clashes(folder: Path) -> None:
    if clashes := [name for name in _WRITTEN if (folder / name).exists()]:
        raise InputError(f"{folder} has a {clashes[0]} that would be overwritten. Choose another out=.")


def delete_reports(folder: Path) -> None:
    """All that a run or sweep derives from its records."""
    for name in _DERIVED:
        (folder / name).unlink(missing_ok=True)


def update_header(folder: Path, **fields: Any) -> None:
    """Of a claimed folder."""
    manifest = read_json(folder / MANIFEST)
    write_json(folder / MANIFEST, manifest | {"header": manifest["header"] | fields})


def _forget_assigned(folder: Path, plan: Plan) -> None:
    """A class attribute or a global that training has changed is the code's own, such as a counter."""
    if any(ASSIGNED in name for cell in plan.cells for name in cell.digests):
        header, stored = read_manifest(folder)
        assert stored
        kept = plan.without_outputs(stored, lambda name: ASSIGNED in name)
        write_json(folder / MANIFEST, {"header": header, "plan": kept.to_json()})


def ask_for_seeds(folder: Path, numbers: Collection[int], seeds: int) -> None:
    """Have the plan of a claimed folder ask for so many seeds of these cells. Until then they are partial."""
    header, plan = read_manifest(folder)
    assert plan
    for cell in plan.cells:
        if cell.number in numbers:
            cell.config["seeds"] = seeds
    write_json(folder / MANIFEST, {"header": header, "plan": plan.to_json()})


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # Ray and torch are extras
            versions[name] = metadata.version(name)
    return versions


def _new_header() -> dict[str, Any]:
    created = f"{datetime.now():%Y-%m-%d %H:%M}"
    return {"id": secrets.token_hex(4), "created": created, "versions": _versions(), "inputs": {}}


def _continued(earlier: Mapping[str, Any], header: Mapping[str, Any]) -> dict[str, Any]:
    changes = dict.fromkeys([*earlier.get("changes", []), *header.get("changes", [])])
    commands = dict.fromkeys([*earlier.get("earlier_commands", []), earlier["command"]])
    others = [command for command in commands if command not in ("", header["command"])]
    return {**earlier, **header, "changes": list(changes), "earlier_commands": others}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The operating system frees the lock when its holder dies."""
    if folder.is_file():
        raise InputError(f"out={folder} is a file, and must be a folder.")
    folder.mkdir(parents=True, exist_ok=True)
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


def publishing(folder: Path) -> filelock.BaseFileLock:
    """Held while tables and plots are written, which a report may do while a run goes on."""
    _require_manifest(folder)
    return filelock.FileLock(folder / ".report.lock")


def _require_manifest(folder: Path) -> None:
    if not (folder / MANIFEST).exists():
        raise InputError(f"out={folder} is not the folder of a run or sweep: it has no {MANIFEST}.")


def load_results(folder: Path | str) -> Results:
    """Read a folder, without writing to it. A run may still be adding to it.

    Args:
        folder: The `out` of a run, grid or search.

    Returns:
        All that it holds so far.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
        >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
        >>> _ = rl.run(job, out="loaded", **quiet)
        >>> [(row["seed"], row["status"]) for row in rl.load_results("loaded").rows()]
        [(0, 'finished'), (1, 'finished')]
    """
    folder = Path(folder).expanduser()
    _require_manifest(folder)
    header, plan = read_manifest(folder)
    results, numbers = Results(**header), job_numbers(folder)
    if not (void := Void.of(folder)).is_cleared:
        numbers = [] if results.kind == "search" else sorted({*numbers} - {*void.uncleared(folder)})
    records = {number: record for number in numbers if (record := JobFiles(folder, number).as_it_stands())}
    if plan and results.kind in OF_CELLS:
        shown = {
            cell.number: _shown(records[cell.number], cell) for cell in plan.cells if cell.number in records
        }
        results.records = [record for record in shown.values() if record]
        results.planned = sum(cell.is_asked or bool(shown.get(cell.number)) for cell in plan.cells)
    else:
        results.records = list(records.values())
    if results.kind == "search" and (folder / SEARCH).exists() and void.is_cleared:
        results.search = _search(folder, results.records)
        results.planned = results.search.wanted
    if results.kind == "grid" and (folder / DIAGNOSES).exists():
        results.diagnoses = [Diagnosis(**each) for each in read_json(folder / DIAGNOSES)["diagnoses"]]
    return results.directed(_aim(header, plan).score_direction)


def _shown(record: JobRecord, cell: StoredCell) -> JobRecord | None:
    """A seed is partial while the last command wants more of it. Other unfinished work is left aside."""
    first = cell.config["seed"]
    asked = range(first, first + cell.config["seeds"] if cell.is_asked else first)
    results = {seed: SeedResult(seed, "partial") for seed in asked}
    for result in record.seeds:
        had, wanted = (
            count or cell.default_episodes or 0 for count in (result.episodes, cell.config["episodes"])
        )
        if result.seed in asked and result.is_finished and had < wanted:
            results[result.seed] = replace(result, status="partial")
        elif result.seed in asked or result.status != "partial":
            results[result.seed] = result
    if not asked and not any(result.is_finished for result in results.values()):
        return None
    return record.with_results(results.values()).as_cell(cell.swept)


def _search(folder: Path, records: list[JobRecord]) -> Search:
    """Trials that have ended since search.json was written are known by their records."""
    fields = read_json(folder / SEARCH)
    trials = {trial["number"]: Trial(**trial) for trial in fields.pop("trials")}
    states = {"finished": "COMPLETE", "pruned": "PRUNED", "failed": "FAIL", "partial": "RUNNING"}
    for record in records:
        if record.role == "trial" and (
            record.number not in trials or trials[record.number].state == "RUNNING"
        ):
            scores = record.metric(fields["objective"]) if record.status == "finished" else []
            value = fmean(scores) if scores else None
            trials[record.number] = Trial(record.number, states[record.status], value, record.swept)
    return Search(**fields, trials=[trials[number] for number in sorted(trials)])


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
