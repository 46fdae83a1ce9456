"""The knapsack in reports."""

from collections import Counter

from rewardlab.knapsack.tables import published
from rewardlab.knapsack.tables.causes import audit_table
from rewardlab.knapsack.tables.packings import gap_table, packing_table
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.tables.table import Table
from rewardlab.reports.text import exact
from rewardlab.reports.view import MAX_LISTED, View
from rewardlab.store.records import Results

_TALLY_WIDTH = 32
_OF_BEST_MET = ("value_best", "gap_percent")


class KnapsackView(View):
    metric, metric_name = "value_mode", "most frequent value"

    def seed_results(self, cell: Cell) -> str:
        scores = cell.scores
        if len(scores) <= MAX_LISTED:
            return published.listed_runs(
                list(zip(scores, cell.record.metric("value_mode_count"), strict=True))
            )
        tally = [f"{exact(value)}×{count}" for value, count in sorted(Counter(scores).items(), reverse=True)]
        if len(whole := " ".join(tally)) <= _TALLY_WIDTH:
            return whole
        fitting = max((_TALLY_WIDTH - len("+00 lower")) // (len(max(tally, key=len)) + 1), 1)
        kept = sorted(set(scores), reverse=True)[:fitting]
        return " ".join([*tally[:fitting], f"+{sum(s < kept[-1] for s in scores)} lower"])

    def legend(self, seeds: int) -> str:
        listed = "In parentheses: how many of a seed's episodes had that value."
        return listed if seeds <= MAX_LISTED else "Results are value×seeds."

    def columns(self, results: Results, cells: list[Cell]) -> tuple[dict[str, list[str]], list[str]]:
        is_study = results.experiment in published.EXPERIMENTS
        columns, notes = published.beside_published(cells) if is_study else ({}, [])
        if results.objective in _OF_BEST_MET and any(cell.record.metric("value_best") for cell in cells):
            notes.append(f"{results.objective} is of the best packing that a seed met, in training too.")
        return columns, notes

    def tables(self, comparison: Comparison) -> list[Table | None]:
        return [packing_table(comparison), gap_table(comparison), audit_table(comparison)]

    def commands(self, results: Results) -> list[tuple[str, str]]:
        return published.reproducing_commands(results)
