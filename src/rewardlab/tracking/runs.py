"""What the W&B runs of jobs and sweeps hold, as plain data. docs/wandb.md lists the names."""

import json
import math
import statistics
from dataclasses import asdict
from typing import Any

import numpy as np

from rewardlab.running.planned import Snapshot
from rewardlab.store.records import JobRecord, Results, SeedResult


def of_job(record: JobRecord, results: Results) -> dict[str, Any]:
    errors = [f"seed {seed.seed}: {seed.error}" for seed in record.seeds if seed.error]
    return _identity(record, results) | {
        "history": _mean_curves(record),
        "tables": {"seeds": _table(record.rows())},
        "summary": _summary(record) | ({"error": errors[0]} if errors else {}),
        "exit_code": int(any(seed.status == "failed" for seed in record.seeds)),
    }


class LiveRun:
    """A job's run while the job trains. W&B takes no point back, so each is sent once it is final."""

    def __init__(self) -> None:
        self.sent: dict[tuple[str, float], float] = {}
        """By name and steps."""
        self.reached: dict[int, int] = {}
        """Each seed's steps."""

    def leads_to(self, record: JobRecord, has_ended: bool) -> bool:
        """Whether what was sent still holds. It does not if the job has been trained again."""
        if any(seed.steps < self.reached.get(seed.seed, 0) for seed in record.seeds):
            return False
        history = _mean_curves(record, only_final=not has_ended)
        now = {(name, point["steps"]): value for point in history for name, value in point.items()}
        return all(key in now and math.isclose(now[key], value) for key, value in self.sent.items())

    def update(self, snapshot: Snapshot, results: Results) -> dict[str, Any]:
        record, group = snapshot
        self.reached = {seed.seed: seed.steps for seed in record.seeds}
        history = self.unsent(_mean_curves(record, only_final=True))
        latest = _latest(group) | {"live/steps": sum(seed.steps for seed in record.seeds)}
        return _identity(record, results) | {"history": [*history, latest]}

    def unsent(self, history: list[dict[str, float]]) -> list[dict[str, float]]:
        points = []
        for point in history:
            steps = point["steps"]
            new = {name: value for name, value in point.items() if (name, steps) not in self.sent}
            if new.keys() - {"steps"}:
                self.sent |= {(name, steps): value for name, value in new.items()}
                points.append({"steps": steps} | new)
        return points


def _identity(record: JobRecord, results: Results) -> dict[str, Any]:
    # `env` and `agent` are labels, so the nested config and dotted keys, which W&B nests, go beside them.
    swept = {key.replace(".", "/"): value for key, value in record.swept.items()}
    cell = ",".join(f"{key}={value}" for key, value in record.swept.items())
    return {
        "id": f"{results.id}-{record.number}",
        "name": f"{record.number} {cell or record.labels['env']}"[:128],
        "group": results.id,
        "job_type": record.role,
        "config": swept | record.labels | _origin(results) | {"job": record.config},
    }


def of_sweep(results: Results) -> dict[str, Any]:
    jobs = [{"job": r.number, "role": r.role} | r.swept | r.labels | _summary(r) for r in results.records]
    tables = {"jobs": _table(jobs), "results": _table(results.rows())}
    if results.search:
        trials = [asdict(trial) for trial in results.search.trials]
        tables["trials"] = _table([{k: t[k] for k in t if k != "params"} | t["params"] for t in trials])
    return {
        "id": f"{results.id}-sweep",
        "name": f"{results.kind} {results.id}",
        "group": None,
        "job_type": "sweep",
        "config": _origin(results) | {"axes": results.axes},
        "history": [],
        "tables": tables,
        "summary": {"jobs_planned": results.planned, "jobs_recorded": len(results.records)},
        "exit_code": 0,
    }


def _origin(results: Results) -> dict[str, Any]:
    return {"sweep_id": results.id, "experiment": results.experiment, "versions": results.versions}


def _summary(record: JobRecord) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "status": record.status,
        "seconds": record.seconds,
        "seeds_evaluated": sum(bool(seed.metrics) for seed in record.seeds),
    }
    for name in dict.fromkeys(name for seed in record.seeds for name in seed.metrics):
        values = record.metric(name)
        summary[f"eval/{name}"] = statistics.fmean(values)
        if len(values) > 1:
            summary[f"eval_sd/{name}"] = float(np.std(values, ddof=1))
    return summary | {f"reference/{name}": value for name, value in record.reference.items()}


def _curve_names(seeds: list[SeedResult]) -> list[str]:
    return list(dict.fromkeys(name for seed in seeds for name in seed.curve_names()))


def _mean_curves(record: JobRecord, only_final: bool = False) -> list[dict[str, float]]:
    """At each point of any seed, the mean of the seeds whose curves span it.

    It is final once every seed that is still to train has passed it.
    """
    training = [seed for seed in record.seeds if only_final and not seed.is_settled]
    if not all(seed.steps for seed in training):
        return []
    points: dict[float, dict[str, float]] = {}
    for name in _curve_names(record.seeds):
        passed = min((max(seed.series(name)[0], default=0) for seed in training), default=math.inf)
        if steps := sorted({step for own, _ in record.series(name) for step in own if step <= passed}):
            means = np.nanmean(record.curves_at(name, steps), axis=0).tolist()
            for step, mean in zip(steps, means, strict=True):
                points.setdefault(step, {"steps": step})[f"train/{name}"] = mean
    return [points[step] for step in sorted(points)]


def _latest(seeds: list[SeedResult]) -> dict[str, float]:
    """The mean of the last points of their curves."""
    latest = {}
    for name in _curve_names(seeds):
        if ends := [values[-1] for _, values in (seed.series(name) for seed in seeds) if values]:
            latest[f"live/{name}"] = statistics.fmean(ends)
    return latest


def _table(rows: list[dict[str, Any]]) -> dict[str, list]:
    """W&B wants one type in a column, so a column that is not all numbers becomes text."""
    columns = {key: [row.get(key) for row in rows] for key in dict.fromkeys(k for row in rows for k in row)}
    for key, cells in columns.items():
        if any(isinstance(cell, bool) or not isinstance(cell, int | float | None) for cell in cells):
            columns[key] = [cell if isinstance(cell, str | None) else json.dumps(cell) for cell in cells]
    return {"columns": list(columns), "data": [list(row) for row in zip(*columns.values(), strict=True)]}
