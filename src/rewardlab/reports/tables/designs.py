"""What a design's reward is made of, and whether it is to blame."""

import math
from statistics import fmean

from rewardlab.mdp.findings import Audit
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.naming import key_columns, remarks
from rewardlab.reports.tables.table import Table, columns_of
from rewardlab.reports.text import decimals, rounded
from rewardlab.store.records import Diagnosis, JobRecord, Results

_FINDINGS = {
    "reward": "the reward",
    "discount": "the discount",
    "learner": "the learner",
    "unknown": "no evidence",
}


def shares(sums: dict[str, float]) -> dict[str, float]:
    """Of the sum of the terms' sizes, so that a cost counts as much as a gain."""
    total = sum(map(abs, sums.values()))
    return {name: abs(own) / total if total else 0.0 for name, own in sums.items()}


def term_names(record: JobRecord) -> list[str]:
    names = (name for seed in record.seeds for name in (*seed.metrics, *seed.curve))
    return list(dict.fromkeys(name for name in names if name.startswith("term.")))


def term_table(comparison: Comparison) -> Table | None:
    cells, rows = [], []
    for cell in comparison.cells:
        sums = {name: fmean(own) for name in term_names(cell.record) if (own := cell.record.metric(name))}
        for name, share in shares(sums).items():
            cells.append(cell)
            total = rounded(sums[name], decimals(sums.values()))
            rows.append({"term": name.removeprefix("term."), "per episode": total, "share": f"{share:.0%}"})
    note = (
        "Weighted, for the mean evaluation episode. In a share, a cost counts as much as a gain. env is the "
        "environment's own reward, after any wrappers."
    )
    return (
        Table("Terms of the reward", key_columns(cells), columns_of(rows, words=["term"]), [note])
        if rows
        else None
    )


def fits_the_audit(finding: str, record: JobRecord) -> bool:
    """A diagnosis compares two sets of trained policies. An exact audit compares all, and overrules it."""
    if finding == "unknown" or "finding" not in (record.audit or ()):
        return True
    audit = Audit(**record.audit or {})
    if finding == "discount":
        return audit.finding != "sound" or not math.isclose(audit.plain_score, audit.best_score)
    if finding == "learner":
        return audit.finding == "sound" and not audit.lookalikes
    return audit.finding != "sound"


def diagnosis_table(results: Results, comparison: Comparison) -> Table | None:
    cells = {cell.record.number: cell for cell in comparison.cells}
    found = [
        (cells[each.job], cells[each.rival], each)
        for each in results.diagnoses
        if fits_the_audit(each.finding, cells[each.job].record)
    ]
    if not found:
        return None
    rows = [
        {
            "against": rival.name,
            "score": " vs ".join(rounded(own.mean or 0, comparison.places) for own in (cell, rival)),
            "its reward pays its own policies": _lead(*each.returns),
            "at fault": _FINDINGS[each.finding],
        }
        for cell, rival, each in found
    ]
    notes = remarks(
        comparison,
        ((cell, _sentence(each, rival)) for cell, rival, each in found if each.finding != "unknown"),
    )
    notes.append(
        "Score: the cell's, then the better cell's. Both cells' policies then play new episodes under the "
        "cell's reward, without its potentials, to see which it pays more."
    )
    figures = columns_of(rows, words=["against", "at fault"])
    return Table("Reward or learner?", key_columns([cell for cell, _, _ in found]), figures, notes)


def _lead(own: float, rival: float) -> str:
    """Only the difference, since the main table has the cell's own pay, from other episodes."""
    gap = rounded(abs(own - rival), decimals([own, rival]))
    return f"{gap} {'more' if own > rival else 'less'}" if float(gap) else "the same"


def _sentence(diagnosis: Diagnosis, rival: Cell) -> str:
    if diagnosis.finding == "learner":
        return f"the learner is at fault. Its reward prefers the policies of {rival.name}."
    if diagnosis.finding == "discount":
        return "the discount is at fault. Its reward prefers the better policies, but not at its γ."
    payer = (
        "the environment's own reward, as this cell sets it,"
        if diagnosis.term == "env"
        else f"the term {diagnosis.term}"
    )
    files = " and ".join(f"jobs/{diagnosis.job}/{name}" for name in diagnosis.exploit)
    return f"the reward is at fault: {payer} pays more for the worse policies. An episode is in {files}."
