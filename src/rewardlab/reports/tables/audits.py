"""The exact audit of finite environments, alone and beside the results of training."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from rewardlab.mdp.findings import Audit
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.naming import key_columns, remarks
from rewardlab.reports.tables.table import Column, Table, columns_of
from rewardlab.reports.text import decimals, rounded

_LOSSES = {
    "lost to discount": "shortfall.discount",
    "lost to reward": "shortfall.reward",
    "lost to hidden state": "shortfall.hidden",
    "lost to learner": "shortfall.learner",
}
_MOST_PLACES = 15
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
    means = {"trained, exact": "exact_score"} | _LOSSES
    if all(audit.get("observed_learner_score") is None for audit in audits):
        del means["lost to hidden state"]
    for cell, audit in zip(cells, audits, strict=True):
        results = cell.record.rows()
        rows.append(
            _scores(audit, places) | {name: _mean(results, key, places) for name, key in means.items()}
        )
    notes = remarks(comparison, _findings(cells))
    notes.append(
        f"{_LEGEND} Trained, exact: the policies' mean over all possible episodes, and not just those of the "
        "evaluation. The losses sum to what it lacks of the best possible."
    )
    if any(row.get(loss, "").startswith("-") for row in rows for loss in _LOSSES):
        notes.append("A negative loss is a gain, as when a policy fails to exploit an unsound reward.")
    return Table("Exact audit of the reward", key_columns(cells), columns_of(rows, _WORDS), notes)


def _findings(cells: list[Cell]) -> Iterable[tuple[Cell, str]]:
    for cell in cells:
        audit = Audit(**cell.record.audit or {})
        if audit.finding != "sound":
            has_weights = cell.record.config["env"]["bonus"].get("terms")
            advice = "task=audit shows how" + (", and task=repair mends it" if has_weights else "")
            yield cell, f"{audit.verdict()}. {audit.blame()} {advice}."
        if remark := audit.hidden_state or audit.lookalikes:
            yield cell, f"a perfect learner sees more than an agent can. {remark}"


def _places(audits: Sequence[Mapping[str, Any]]) -> int:
    """For four digits, or as many as tell each score that falls short from the plain one."""
    least = decimals(audit["best_score"] or audit["learner_score_low"] for audit in audits)
    pairs = [(audit["plain_score"], audit[end]) for audit in audits for end in _short_ends(audit)]
    enough = (
        places
        for places in range(least, _MOST_PLACES)
        if all(rounded(plain, places) != rounded(short, places) for plain, short in pairs)
    )
    return next(enough, _MOST_PLACES)


def _short_ends(audit: Mapping[str, Any]) -> list[str]:
    """Of the perfect learners' range of scores, those that may fall short of the plain score."""
    ends = ("learner_score_low", "learner_score_high") if audit["finding"] != "sound" else ()
    return [end for end in ends if not math.isclose(audit[end], audit["plain_score"], rel_tol=1e-12)]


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
