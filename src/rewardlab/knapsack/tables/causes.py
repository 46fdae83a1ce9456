"""The audit's table: what a perfect learner reaches, and whose fault each miss is."""

from collections import Counter
from statistics import fmean

from rewardlab.knapsack.exact.verdict import Audit
from rewardlab.reports.comparison import Cell, Comparison, is_same
from rewardlab.reports.naming import key_columns, remarks
from rewardlab.reports.tables.table import Table, columns_of
from rewardlab.reports.text import decimals, exact, rounded

_MISSES = "seeds that miss, by cause"


def audit_table(comparison: Comparison) -> Table | None:
    audited = [
        (cell, Audit(**cell.record.audit or {}))
        for cell in comparison.cells
        if "path" in (cell.record.audit or ())
    ]
    if not audited:
        return None
    rows = [_row(cell, audit) for cell, audit in audited]
    notes = remarks(comparison, ((cell, f"{audit.verdict()}.") for cell, audit in audited))
    notes.append(
        "A value is that of a packing, and the reward paid is an episode's, with any bonus and shaping. "
        "Regret: the perfect learner's reward less the seeds' mean. A seed can have some and yet not miss."
    )
    if any("both" in row[_MISSES] for row in rows):
        notes.append("Both: a perfect learner would miss too, and the seed fell short even of that.")
    if len(audited) < len(comparison.cells):
        notes.append(f"Only {len(audited):,} of the {len(comparison.cells):,} cells have an audit.")
    keys = key_columns([cell for cell, _ in audited])
    return Table("Exact audit of the reward", keys, columns_of(rows, words=[_MISSES]), notes)


def _row(cell: Cell, audit: Audit) -> dict[str, str]:
    returns, places = cell.record.metric("return_with_bonus"), decimals([audit.best_return])
    values = cell.record.metric("value_mode")
    causes = Counter(_cause(value, audit) for value in values if not _reaches(value, audit.optimum))
    misses = ", ".join(f"{cause} {count}" for cause, count in causes.most_common())
    return {
        "perfect learner's value": exact(audit.best_path_value),
        "reward paid": exact(round(audit.best_return, 6) + 0.0),
        "regret": rounded(audit.best_return - fmean(returns), places) if returns else "",
        _MISSES: misses or ("none" if values else ""),
    }


def _reaches(value: float, target: float) -> bool:
    return value >= target or is_same(value, target)


def _cause(value: float, audit: Audit) -> str:
    if audit.reaches_optimum:
        return "learner"
    if not _reaches(value, audit.best_path_value):
        return "both"
    # Where no path leads to the optimum, no reward could have helped.
    return "range or length" if audit.bonus_needed is None else "reward"
