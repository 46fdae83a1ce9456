"""The cells of several folders as one set of results, so that they can be compared."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from rewardlab.core.errors import InputError
from rewardlab.core.readings import Input
from rewardlab.designs.design import Direction
from rewardlab.store.cells import StoredCell
from rewardlab.store.folder import load_results, read_manifest
from rewardlab.store.origins import FolderCell, aligned
from rewardlab.store.records import JobRecord, Results


def merged(
    folders: Sequence[Path],
    baseline: Any,
    direction: Direction | None,
    inputs_of: Callable[[Path], dict[str, Input]],
) -> Results:
    """Their cells get one more key, `run`. Of a search, these are its checks on unseen seeds."""
    if len(folders) < 2:
        raise InputError("runs needs two folders or more, as in 'runs=[outputs/monday,outputs/friday]'.")
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("runs names the same folder twice.")
    has_own_names = len({folder.resolve().name for folder in folders}) == len(folders)
    names = [folder.resolve().name if has_own_names else str(folder) for folder in folders]
    runs = [replace(_trained(folder), inputs=inputs_of(folder)) for folder in folders]
    of_score = direction or _score_direction(runs, names)
    runs = [run.directed(of_score) for run in runs]
    axes = list(dict.fromkeys(axis for run in runs if not run.search for axis in run.axes))
    cells = [
        FolderCell(name, run, record, cell)
        for name, folder, run in zip(names, folders, runs, strict=True)
        for record, cell in _with_stored_cells(folder, run)
    ]
    has_search = any(run.search for run in runs)
    records, origins = list[JobRecord](), {}
    for number, (each, (record, origin)) in enumerate(zip(cells, aligned(cells), strict=True)):
        search = each.run.search
        check = {"config": search.name_of(record.number) if search else ""} if has_search else {}
        swept = {"run": each.name, **check, **replace(each.cell, config=record.config).values_on(axes)}
        records.append(replace(record, number=number, role="cell", swept=swept))
        origins[number] = origin
    for name, folder in zip(names, folders, strict=True):
        if isinstance(baseline, str) and Path(baseline).expanduser().resolve() == folder.resolve():
            baseline = {"run": name}
    objective, direction = _ranking(runs, names)
    return Results(
        kind="compare",
        id="+".join(run.id for run in runs),
        command="",
        experiment=None,
        axes=list(records[0].swept),
        planned=len(records) + sum(run.planned - len(run.records) for run in runs if not run.search),
        created=f"{datetime.now():%Y-%m-%d %H:%M}",
        versions=_versions(runs),
        objective=objective,
        direction=direction,
        score_direction=of_score,
        baseline=baseline,
        changes=list(dict.fromkeys(change for run in runs for change in run.changes)),
        records=records,
        origins=origins,
    )


def _trained(folder: Path) -> Results:
    if not read_manifest(folder)[0]:
        raise InputError(f"runs names {folder}, which is not the folder of a run or sweep.")
    results = load_results(folder)
    results.records = [record for record in results.records if record.role != "trial"]
    if not results.records:
        lacking = "checks on unseen seeds yet" if results.kind == "search" else "training results"
        raise InputError(f"runs names {folder}, which holds no {lacking}.")
    return results


def _with_stored_cells(folder: Path, results: Results) -> list[tuple[JobRecord, StoredCell]]:
    """A search's plan has only its untuned config, whose code its checks share."""
    _, plan = read_manifest(folder)
    assert plan
    stored = {cell.number: cell for cell in plan.cells}
    pairs = []
    for record in results.records:
        cell = stored[0 if results.search else record.number]
        pairs.append((record, replace(cell, swept=record.swept, config=record.config)))
    return pairs


def _score_direction(runs: Sequence[Results], names: Sequence[str]) -> Direction | None:
    """A folder that names none goes along, if it has the same score."""

    def scores(run: Results) -> set[str]:
        return {repr(record.config.get("score") or "return") for record in run.records}

    named = dict(zip(names, runs, strict=True))
    lowering = next((name for name, run in named.items() if run.score_direction == "minimize"), None)
    if lowering is None:
        return None
    for name, run in named.items():
        goes_along = run.score_direction is None and scores(run) <= scores(named[lowering])
        if run.score_direction != "minimize" and not goes_along:
            raise InputError(
                f"These runs cannot be ranked together: {lowering} is to minimize its score, and {name} to "
                "maximize it. Give direction= to rank them all one way."
            )
    return "minimize"


def _ranking(runs: Sequence[Results], names: Sequence[str]) -> tuple[str | None, Any]:
    """The objective and the direction that the folders name. One that names neither goes along."""
    chosen = {}
    for name, run in zip(names, runs, strict=True):
        objective = (run.search or run).objective
        if objective not in (None, "score"):
            chosen[objective, (run.search or run).direction] = name
    if len(chosen) > 1:
        aims = (f"{name} is to {way} {objective}" for (objective, way), name in chosen.items())
        raise InputError(f"These runs cannot be ranked together: {', and '.join(aims)}.")
    return next(iter(chosen), (None, runs[0].score_direction or "maximize"))


def _versions(runs: Sequence[Results]) -> dict[str, str]:
    """An extra that only some of the runs had installed is no difference between them."""
    packages = dict.fromkeys(package for run in runs for package in run.versions)
    return {
        package: " / ".join(dict.fromkeys(run.versions[package] for run in runs if package in run.versions))
        for package in packages
    }
