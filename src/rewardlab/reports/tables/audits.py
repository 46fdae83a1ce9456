"""The exact audit of finite environments, alone and beside the results of training."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from rewardlab.mdp.findings import Audit
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.naming import key_columns, remarks
from rewardlab.reports.tables.table import Column, Table, columns_of
from rewardlab.reports.text import decimals, rounded

_LOSSES = {f"lost to {cause}": f"shortfall.{cause}" for cause in ("discount", "reward", "learner")}
_MOST_PLACES = 15
_SHORT = {"tied": "learner_score_low", "unsound": "learner_score_high"}
"""The score that falls short of the plain one, by finding."""
_WORDS = ("finding", "exploit")
_LEGEND = (
    "All figures are scores. Best possible: of any policy. Perfect: of a perfect learner that is paid the "
    "score itself, or this reward."
)


def audit_table(keys: list[Column], audits: Sequence[Mapping[str, Any]], title: str = "Exact audit") -> Table:
    """From the columns of audit.csv or ranges.csv."""
    places = _places(audits)
    rows = [_scores(audit, places) | {"exploit": audit.get("exploit") or ""} for audit in audits]
    return Table(title, keys, columns_of(rows, _WORDS), [_LEGEND])


def shortfall_table(comparison: Comparison) -> Table | None:
    """What the trained policies lack of the best score, and why."""
    cells = [cell for cell in comparison.cells if "finding" in (cell.record.audit or ())]
    audits: list[Any] = [cell.record.audit for cell in cells]
    if not cells:
        return None
    places, rows = _places(audits), []
    for cell, audit in zip(cells, audits, strict=True):
        results = cell.record.rows()
        means = {"trained, exact": "exact_score"} | _LOSSES
        rows.append(
            _scores(audit, places) | {name: _mean(results, key, places) for name, key in means.items()}
        )
    notes = remarks(comparison, _findings(cells))
    notes.append(
        f"{_LEGEND} Trained, exact: the policies' mean over all possible episodes, and not just those of the "
        "evaluation. The three losses sum to what it lacks of the best possible."
    )
    if any(row[loss].startswith("-") for row in rows for loss in _LOSSES):
        notes.append("A negative loss is a gain, as when a policy fails to exploit an unsound reward.")
    return Table("Exact audit of the reward", key_columns(cells), columns_of(rows, _WORDS), notes)


def _findings(cells: list[Cell]) -> Iterable[tuple[Cell, str]]:
    for cell in cells:
        audit = Audit(**cell.record.audit or {})
        if audit.finding != "sound":
            yield cell, f"{audit.verdict()}. {audit.blame()} task=audit shows how, and task=repair mends it."
        if audit.lookalikes:
            yield cell, f"a perfect learner sees more than an agent can. {audit.lookalikes}"


def _places(audits: Sequence[Mapping[str, Any]]) -> int:
    """For four digits, or as many as tell each score that falls short from the plain one."""
    least = decimals(audit["best_score"] or audit["learner_score_low"] for audit in audits)
    pairs = [
        (audit["plain_score"], audit[_SHORT[audit["finding"]]])
        for audit in audits
        if audit["finding"] in _SHORT
    ]
    enough = (
        places
        for places in range(least, _MOST_PLACES)
        if all(rounded(plain, places) != rounded(short, places) for plain, short in pairs)
    )
    return next(enough, _MOST_PLACES)


def _scores(audit: Mapping[str, Any], places: int) -> dict[str, str]:
    names = ("best_score", "plain_score", "learner_score_low", "learner_score_high")
    best, plain, low, high = (rounded(audit[name], places) for name in names)
    learner = low if low == high else f"{low} to {high}"
    return {
        "finding": audit["finding"],
        "best possible": best,
        "perfect on the score": plain,
        "perfect on this reward": learner,
    }


def _mean(rows: list[dict[str, Any]], key: str, places: int) -> str:
    values = [row[key] for row in rows if key in row]
    return rounded(fmean(values), places) if values else ""
