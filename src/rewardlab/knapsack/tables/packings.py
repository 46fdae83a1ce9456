"""Knapsack results beside the exact optimum and the simple baselines."""

from statistics import fmean

from rewardlab.knapsack.instance import gap_percent
from rewardlab.reports import statistics
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.naming import key_columns, remarks
from rewardlab.reports.tables.table import Table, columns_of
from rewardlab.reports.text import exact, percent, rounded
from rewardlab.store.records import SeedResult

_HEURISTIC = "Heuristic: best ratio first, which takes items by value per weight."


def packing_table(comparison: Comparison) -> Table | None:
    """For the user's own instances."""
    found = [(cell, seed) for cell in comparison.cells if _is_own(cell) and (seed := _best_seed(cell))]
    if not found:
        return None
    notes = remarks(comparison, ((cell, _packing(seed)) for cell, seed in found))
    notes.append(
        "Best met: in any episode of training or evaluation, so a policy may not repeat it. Mean gaps are "
        "over the seeds: of each one's best met, and of its policy's most frequent value in evaluation."
    )
    notes.append(f"{_HEURISTIC} Random search: the best that it met, with as many seeds and steps.")
    if any(cell.optimum is None for cell, _ in found):
        notes.append("≤: no optimum was proven, so it and the gaps are upper bounds.")
    figures = columns_of(_packing_row(cell, seed) for cell, seed in found)
    return Table("Best packing met", key_columns([cell for cell, _ in found]), figures, notes)


def gap_table(comparison: Comparison) -> Table | None:
    """For random instances."""
    cells = [cell for cell in comparison.cells if cell.record.metric("optimum_mean")]
    if not cells:
        return None
    rows = [_gap_row(cell) for cell in cells]
    notes = [f"Means over the seeds. {_HEURISTIC} It packs the same instances as the policy."]
    if any(cell.record.metric("multistart_gap_percent") for cell in cells):
        notes.append("Multistart: the best of one rollout from each first item.")
    return Table("Gap to the optimum on unseen instances", key_columns(cells), columns_of(rows), notes)


def _is_own(cell: Cell) -> bool:
    env = cell.record.config["env"]
    return bool(env.get("file") or env.get("items"))


def _best_seed(cell: Cell) -> SeedResult | None:
    seeds = [seed for seed in cell.record.seeds if "value_best" in seed.metrics]
    return max(seeds, key=lambda seed: seed.metrics["value_best"], default=None)


def _packing(seed: SeedResult) -> str:
    items = ", ".join(name if count == 1 else f"{count} × {name}" for name, count in seed.details["packing"])
    return f"packed for {exact(seed.metrics['value_best'])}: {items or 'nothing'}"


def _packing_row(cell: Cell, best: SeedResult) -> dict[str, str]:
    reference = cell.record.reference
    bound = "≤ " if cell.optimum is None else ""
    optimum = reference["optimum_bound" if bound else "optimum"]
    policy_gap = fmean(gap_percent(value, optimum) for value in cell.record.metric("value_mode"))
    gaps, random = cell.record.metric("gap_percent"), cell.record.metric("random_search_best")
    return {
        "optimum": bound + exact(optimum),
        "best met": exact(best.metrics["value_best"]),
        "its gap": bound + percent(min(gaps)) if gaps else "",
        "mean gap, best met": bound + percent(fmean(gaps)) if len(gaps) > 1 else "",
        "mean gap, policy": bound + percent(policy_gap),
        "heuristic": exact(reference["best_ratio_first"]),
        "random search": exact(max(random)) if random else "",
    }


def _gap_row(cell: Cell) -> dict[str, str]:
    metric = cell.record.metric
    row = {"mean optimum": rounded(fmean(metric("optimum_mean")), 3)}
    for header, baseline, name in (
        ("policy's gap, %", "heuristic's gap, %", "gap_percent"),
        ("policy's multistart gap, %", "heuristic's multistart gap, %", "multistart_gap_percent"),
    ):
        if gaps := metric(name):
            row[header] = statistics.mean(gaps, cell.level).text(3)
            row[baseline] = rounded(fmean(metric(f"best_ratio_first_{name}")), 3)
    return row
