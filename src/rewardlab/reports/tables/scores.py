"""The main table, with each cell's seeds and their statistics, and the table of who beats whom."""

import math
from collections import Counter
from statistics import fmean, median_low

from rewardlab.reports import statistics
from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.naming import key_columns, optimum_name
from rewardlab.reports.statistics import MIN_SEEDS
from rewardlab.reports.tables.scoring import scoring_notes
from rewardlab.reports.tables.table import Column, Table, columns_of
from rewardlab.reports.text import capitalised, decimals, exact, rounded
from rewardlab.reports.verdicts import Verdicts
from rewardlab.reports.view import MAX_LISTED

MAX_COMPARED = 12
_TOO_FEW = f"Too few seeds for an interval of the mean: it needs {MIN_SEEDS} or more a cell."


def score_table(verdicts: Verdicts, own_columns: dict[str, list[str]], own_notes: list[str]) -> Table:
    """With the environments' own columns, which have an entry for each cell, and their notes."""
    comparison = verdicts.comparison
    cells = comparison.cells
    seeds = Column("seeds' results", [_seed_results(cell, comparison) for cell in cells], numeric=False)
    rewards = _rewards(comparison)
    best = {id(leader.cell) for leader in verdicts.leaders if leader.is_best}
    figures = [
        Column("seeds", _unless_alike("seeds", [len(cell.record.seeds) for cell in cells], comparison)),
        seeds,
        *(Column(header, entries, numeric=False) for header, entries in own_columns.items()),
        Column(f"policy reached {optimum_name(cells)}", [_success(cell) for cell in cells]),
        *columns_of(_averages(cell, comparison.places) for cell in cells),
        Column("reward paid", rewards),
        Column(f"steps to {_target(cells)}", [_steps_to_target(cell) for cell in cells]),
        Column("steps", _unless_alike("steps", [cell.record.config["steps"] for cell in cells], comparison)),
        Column("unfinished seeds", [unfinished(cell) for cell in cells], numeric=False),
        Column("shown to be", ["best" if id(cell) in best else "" for cell in cells]),
    ]
    order = "" if comparison.maximise else ", where lower is better"
    title = f"{capitalised(comparison.score_name)} in evaluation{order}"
    notes = [_legend(comparison), *_caveats(comparison, any(rewards)), *scoring_notes(comparison), *own_notes]
    return Table(title, key_columns(cells), figures, notes)


def pairwise_table(comparison: Comparison) -> Table | None:
    """Each of the leading cells against each other one; None if no two can be compared."""
    if comparison.unranked:
        return None
    cells = [cell for cell in comparison.leading(MAX_COMPARED) if cell.scores]
    figures = [
        Column(f"#{rank}", [chance_text(row, column, comparison) for row in cells])
        for rank, column in enumerate(cells, 1)
    ]
    ranks = Column("rank", [f"#{rank}" for rank in range(1, len(cells) + 1)], numeric=False)
    notes = [
        "The probability that a seed of the row's cell scores better than a seed of the column's. "
        "A tie counts half, so 50% means no difference. Cells are ranked by their mean."
    ]
    if len(comparison.cells) > MAX_COMPARED:
        total = len(comparison.cells)
        notes.append(f"Only the {len(cells)} of {total:,} with the {comparison.top} means are compared.")
    table = Table("Probability that one cell beats another", [ranks, *key_columns(cells)], figures, notes)
    return table if table.figures else None


def chance_text(cell: Cell, other: Cell, comparison: Comparison) -> str:
    if cell is other or cell.problem != other.problem:
        return ""
    higher, lower = (cell, other) if comparison.maximise else (other, cell)
    chance = statistics.chance_to_beat(higher.scores, lower.scores)
    return "" if chance is None else f"{chance:.0%}"


def unfinished(cell: Cell) -> str:
    counts = Counter(seed.status for seed in cell.record.seeds if seed.status != "finished")
    return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))


def _seed_results(cell: Cell, comparison: Comparison) -> str:
    if (own := comparison.view.seed_results(cell)) is not None:
        return own
    scores = [rounded(score, comparison.places) for score in cell.scores]
    return (
        "  ".join(scores)
        if len(scores) <= MAX_LISTED
        else f"{min(scores, key=float)} to {max(scores, key=float)}"
    )


def _success(cell: Cell) -> str:
    if (successes := cell.successes) is None:
        return ""
    seeds = len(cell.record.metric(cell.view.metric))
    low, high = statistics.wilson_interval(successes, seeds, cell.level)
    return f"{successes}/{seeds} [{low:.0%}, {high:.0%}]"


def _averages(cell: Cell, places: int) -> dict[str, str]:
    if not cell.scores:
        return {}
    middle = statistics.interquartile_mean(cell.scores, cell.level)
    mean = statistics.mean(cell.scores, cell.level)
    return {"mean": mean.text(places), "IQM": middle.text(places) if middle else ""}


def _rewards(comparison: Comparison) -> list[str]:
    """What the policies were paid, where a design makes that another number than the score."""
    envs = [cell.record.config["env"] for cell in comparison.cells]
    is_designed = any(env.get("wrappers") or (env.get("bonus") or {}).get("terms") for env in envs)
    paid = [cell.record.metric("return_with_bonus") if is_designed else [] for cell in comparison.cells]
    return [rounded(fmean(own), decimals([fmean(own)])) if own else "" for own in paid]


def _target(cells: list[Cell]) -> str:
    target, *others = {cell.record.config.get("target") for cell in cells}
    return "target" if others or target is None else exact(target)


def _steps_to_target(cell: Cell) -> str:
    """The median, in which a seed that never got there counts as the slowest."""
    if cell.record.config.get("target") is None or not cell.scores:
        return ""
    steps, seeds = cell.record.metric("steps_to_target"), len(cell.scores)
    middle = median_low([*steps, *[math.inf] * (seeds - len(steps))])
    return f"{'not reached' if middle == math.inf else f'{middle:,.0f}'} ({len(steps)}/{seeds})"


def _unless_alike(key: str, counts: list[int], comparison: Comparison) -> list[str]:
    """Cells may get unequal budgets without that being swept, and the comparison must not hide it."""
    is_shown = len(set(counts)) > 1 and key not in comparison.axes
    return [f"{count:,}" if is_shown else "" for count in counts]


def _legend(comparison: Comparison) -> str:
    sizes = [len(cell.scores) for cell in comparison.cells if cell.scores]
    sentences = list(dict.fromkeys(filter(None, map(comparison.view.legend, sorted(sizes)))))
    has_averages = any(size >= MIN_SEEDS for size in sizes)
    counted_by = next((cell.view for cell in comparison.cells if cell.successes is not None), None)
    if counted_by:
        name = comparison.score_name if counted_by.metric == comparison.metric else counted_by.metric_name
        sentences.append(f"Policy reached: the seeds whose {name} in evaluation is the optimum.")
    if has_averages or counted_by:
        sentences.append("Brackets are 95% intervals.")
    if has_averages:
        sentences.append("IQM: interquartile mean.")
    return " ".join(sentences)


def interval_notes(cells: list[Cell]) -> list[str]:
    """Why some means have no interval."""
    notes = [_TOO_FEW] if any(0 < len(cell.scores) < MIN_SEEDS for cell in cells) else []
    if any(len(cell.scores) >= MIN_SEEDS and statistics.all_agree(cell.scores) for cell in cells):
        notes.append(
            "≤ differ: all the seeds agree, and up to that share of further seeds could still differ."
        )
    return notes


def _caveats(comparison: Comparison, has_rewards: bool) -> list[str]:
    caveats = interval_notes(comparison.cells)
    if any(cell.scores and cell.record.status == "failed" for cell in comparison.cells):
        caveats.append("The statistics leave out the failed seeds.")
    if has_rewards:
        caveats.append("Reward paid: what the design pays for the same episodes. It never counts as score.")
    if any(map(_steps_to_target, comparison.cells)):
        caveats.append(
            "Steps to a score: the median seed's first evaluation there, and how many seeds got there."
        )
    return [*caveats, comparison.unranked]
