"""What the W&B runs of jobs and sweeps hold, as plain data. docs/wandb.md lists the names."""

import json
import statistics
from dataclasses import asdict
from typing import Any

import numpy as np

from rewardlab.store.records import JobRecord, Results


def of_job(record: JobRecord, results: Results) -> dict[str, Any]:
    # `env` and `agent` are labels, so the nested config and dotted keys, which W&B nests, go beside them.
    swept = {key.replace(".", "/"): value for key, value in record.swept.items()}
    cell = ",".join(f"{key}={value}" for key, value in record.swept.items())
    errors = [f"seed {seed.seed}: {seed.error}" for seed in record.seeds if seed.error]
    return {
        "id": f"{results.id}-{record.number}",
        "name": f"{record.number} {cell or record.labels['env']}"[:128],
        "group": results.id,
        "job_type": record.role,
        "config": swept | record.labels | _origin(results) | {"job": record.config},
        "history": _mean_curve(record),
        "tables": {"seeds": _table(record.rows())},
        "summary": _summary(record) | ({"error": errors[0]} if errors else {}),
        "exit_code": int(any(seed.status == "failed" for seed in record.seeds)),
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


def _mean_curve(record: JobRecord) -> list[dict[str, float]]:
    """At the points of each curve that goes furthest, the mean of the seeds whose curves span each."""
    points: dict[float, dict[str, float]] = {}
    for name in dict.fromkeys(name for seed in record.seeds for name in (*seed.curve, *seed.progress)):
        if name != "steps" and (series := record.series(name)):
            steps = max((steps for steps, _ in series), key=lambda steps: (steps[-1], len(steps)))
            for step, mean in zip(
                steps, np.nanmean(record.curves_at(name, steps), axis=0).tolist(), strict=True
            ):
                points.setdefault(step, {"steps": step})[f"train/{name}"] = mean
    return [points[step] for step in sorted(points)]


def _table(rows: list[dict[str, Any]]) -> dict[str, list]:
    """W&B wants one type in a column, so a column that is not all numbers becomes text."""
    columns = {key: [row.get(key) for row in rows] for key in dict.fromkeys(k for row in rows for k in row)}
    for key, cells in columns.items():
        if any(isinstance(cell, bool) or not isinstance(cell, int | float | None) for cell in cells):
            columns[key] = [cell if isinstance(cell, str | None) else json.dumps(cell) for cell in cells]
    return {"columns": list(columns), "data": [list(row) for row in zip(*columns.values(), strict=True)]}
