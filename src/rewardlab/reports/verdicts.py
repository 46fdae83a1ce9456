"""Better, worse or undecided: each cell against its baseline, and whether any is shown to be best."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from rewardlab.reports.baselines import paired
from rewardlab.reports.comparison import Cell, Comparison, comparison_of
from rewardlab.reports.differences import Scores, difference, fewest_seeds, seeds_needed
from rewardlab.reports.sequential import round_levels
from rewardlab.reports.statistics import SIGNIFICANCE, Estimate
from rewardlab.reports.text import counted
from rewardlab.store.records import Results

COLUMNS = ("difference", "low", "high", "seeds", "result", "seeds_needed", "baseline", "job")
"""Of comparisons.csv, after the cells' keys."""
Result = Literal["better", "worse", "undecided"]


@dataclass
class Verdict:
    cell: Cell
    other: Cell
    scores: Scores
    """The cell's that it rests on. Likewise the other's."""
    other_scores: Scores
    difference: Estimate | None
    """The cell's mean less the other's; None if either has no finished seed."""
    result: Result
    level: float
    """The chance of a false verdict that this one is allowed."""

    @property
    def seeds_needed(self) -> int | None:
        is_open = self.result == "undecided"
        return seeds_needed(self.scores, self.other_scores, self.level) if is_open else None

    def row(self) -> dict[str, Any]:
        """Of comparisons.csv."""
        record, estimate = self.cell.record, self.difference
        keys = {
            key: record.swept[key] if key in record.swept and key not in record.labels else text
            for key, text in self.cell.keys.items()
        }
        low, high = (estimate and estimate.interval) or (None, None)
        figures = (estimate and estimate.value, low, high, len(self.scores), self.result, self.seeds_needed)
        return keys | dict(zip(COLUMNS, (*figures, self.other.name, record.number), strict=True))


@dataclass
class Leader:
    """The cell with the best mean among some that were scored alike."""

    cell: Cell
    unbeaten: Cell | None
    """The next cell that it is not shown to beat."""
    is_best: bool


def judge(cell: Cell, other: Cell, level: float, maximise: bool) -> Verdict:
    """Under seeds=auto, the first round that decides is the verdict, whatever seeds came later."""
    verdict = Verdict(cell, other, (), (), None, "undecided", level)
    for ours, theirs, nominal in _looks(cell, other, level):
        if ours and theirs:
            found = difference(ours, theirs, nominal)
            result: Result = "better" if (found.sign > 0) == maximise else "worse"
            verdict = Verdict(
                cell, other, ours, theirs, found.estimate, result if found.sign else "undecided", level
            )
            if found.sign:
                break
    return verdict


def _looks(cell: Cell, other: Cell, level: float) -> Iterator[tuple[Scores, Scores, float]]:
    """Both cells' scores at each time that they may be tested, with the level to test at."""
    rounds = cell.rounds or other.rounds
    if rounds is None:
        yield cell.finished_scores, other.finished_scores, level
        return
    for size, nominal in round_levels(rounds, level).items():
        ours, theirs = cell.first_scores(size), other.first_scores(size)
        if ours is None or theirs is None:
            return
        yield ours, theirs, nominal


class Verdicts:
    """Of a comparison. If its cells score alike, the chance of any is `SIGNIFICANCE` at most."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.pairs = paired(comparison) if comparison.is_judged else []
        self.level = SIGNIFICANCE / max(len(self.pairs) + comparison.missing, 1)

    @cached_property
    def against_baseline(self) -> list[Verdict]:
        return [judge(cell, baseline, self.level, self.comparison.maximise) for cell, baseline in self.pairs]

    @cached_property
    def leaders(self) -> list[Leader]:
        groups = self.comparison.scored_alike if self.comparison.is_judged else []
        return [self._leader(cells) for cells in groups if sum(bool(cell.scores) for cell in cells) > 1]

    def _leader(self, cells: list[Cell]) -> Leader:
        first, *others = self.comparison.ranked(cells)
        level, maximise = min(self.level, SIGNIFICANCE / len(others)), self.comparison.maximise
        unbeaten = next(
            (each for each in others if judge(first, each, level, maximise).result != "better"), None
        )
        is_whole = not self.comparison.missing and first.record.status == "finished"
        return Leader(first, unbeaten, unbeaten is None and is_whole)


def too_few_seeds(key: str, seeds: int, comparisons: int) -> str:
    """A sentence, if so many seeds a cell can give no verdict."""
    fewest = fewest_seeds(SIGNIFICANCE / comparisons) if comparisons > 0 else 0
    if seeds >= fewest:
        return ""
    return (
        f"{key}={seeds} can give no verdict: with {counted(comparisons, 'comparison')}, that takes {fewest} "
        "or more. You can raise it later with the same out=."
    )


def comparisons(results: Results) -> list[dict[str, Any]]:
    """Judge each cell against its baseline.

    Args:
        results: Of a grid, a search or `compare`.

    Returns:
        The rows of comparisons.csv: a cell's keys, its `result` (better, worse or undecided), the
        `difference` of the means with its interval from `low` to `high`, `seeds`, `seeds_needed`,
        `baseline` and `job`.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
        >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
        >>> (row,) = rl.comparisons(rl.sweep(job, {"agent.alpha": [0.1, 0.5]}, **quiet))
        >>> row["agent.alpha"], row["baseline"], row["result"]
        (0.5, 'agent.alpha=0.1', 'undecided')
    """
    return [verdict.row() for verdict in Verdicts(comparison_of(results)).against_baseline]
