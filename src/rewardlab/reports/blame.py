"""The audit's table: what a perfect learner reaches, and whose fault each miss is."""

from collections import Counter
from statistics import fmean

from rewardlab.reports.cells import Cell, Grid, key_columns, reaches
from rewardlab.reports.table import Table, columns_of
from rewardlab.reports.text import decimals, exact, rounded


def audit_table(grid: Grid) -> Table | None:
    audited = [(cell, cell.record.audit) for cell in grid.cells if cell.record.audit]
    if not audited:
        return None
    from rewardlab.exact.verdict import Audit

    rows, verdicts = [], []
    for cell, fields in audited:
        audit = Audit(**fields)
        returns = cell.record.metric("return_with_bonus")
        regret = rounded(audit.best_return - fmean(returns), decimals([audit.best_return])) if returns else ""
        rows.append(
            {
                "perfect learner": exact(audit.best_path_value),
                "best return": exact(audit.best_return),
                "regret": regret,
                "misses due to": _misses(cell, audit.optimum, audit.best_path_value),
            }
        )
        verdicts.append((cell, audit.verdict()))
    notes = [*grid.remarks(verdicts), "Regret: the best return less the seeds' mean return, bonus included."]
    if any("both" in row["misses due to"] for row in rows):
        notes.append(
            "Both: a perfect learner would miss the optimum too, and the seed fell short even of that."
        )
    if len(audited) < len(grid.cells):
        notes.append(f"Only {len(audited):,} of the {len(grid.cells):,} cells have an audit.")
    keys = key_columns([cell for cell, _ in audited])
    return Table("Exact audit of the reward", keys, columns_of(rows, words=["misses due to"]), notes)


def _misses(cell: Cell, optimum: float, perfect: float) -> str:
    values = cell.record.metric("value_mode")
    causes = Counter(
        "learner" if reaches(perfect, optimum) else "reward" if reaches(value, perfect) else "both"
        for value in values
        if not reaches(value, optimum)
    )
    found = [f"{cause} {causes[cause]}" for cause in ("reward", "learner", "both") if cause in causes]
    return ", ".join(found) or ("no misses" if values else "")
