"""In a sweep over agents and designs: do the designs rank alike under each agent?"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.statistics import SIGNIFICANCE
from rewardlab.reports.tables.table import Column, Table
from rewardlab.reports.text import rounded
from rewardlab.reports.verdicts import judge

MAX_DESIGNS, MAX_AGENTS = 24, 12
_CellsByAgent = dict[str, dict[str, Cell]]
"""By agent, then by design."""


@dataclass
class Agreement:
    sentence: str
    table: Table | None = None


def agreements(comparison: Comparison) -> list[Agreement]:
    """One for each group of cells that were scored alike. A design is whatever else is swept."""
    if "agent" not in comparison.axes or not comparison.is_judged:
        return []
    grids = [grid for cells in comparison.scored_alike if (grid := _grid(cells, comparison.axes))]
    return [_agreement(grid, comparison, SIGNIFICANCE / len(grids)) for grid in grids]


def _grid(cells: list[Cell], axes: list[str]) -> _CellsByAgent | None:
    """Of the designs that every agent has results for, if there are two of each."""
    of_agent = [axis for axis in axes if axis.split(".")[0] == "agent"]
    of_design = [axis for axis in axes if axis not in of_agent]
    grid: _CellsByAgent = defaultdict(dict)
    for cell in cells:
        if cell.scores:
            agent, design = (", ".join(f"{k}={cell.keys[k]}" for k in keys) for keys in (of_agent, of_design))
            grid[agent][design] = cell
    designs = [name for name in next(iter(grid.values()), {}) if all(name in own for own in grid.values())]
    if min(len(grid), len(designs)) < 2:
        return None
    return {agent: {name: own[name] for name in designs} for agent, own in grid.items()}


def _agreement(grid: _CellsByAgent, comparison: Comparison, level: float) -> Agreement:
    designs = list(next(iter(grid.values())))
    if len(designs) > MAX_DESIGNS or len(grid) > MAX_AGENTS:
        return Agreement(f"Rankings are compared for up to {MAX_DESIGNS} designs and {MAX_AGENTS} agents.")
    ranks = {agent: _ranks(list(own.values()), comparison) for agent, own in grid.items()}
    figures = [
        Column(
            agent,
            [
                f"#{rank} {rounded(cell.mean or 0, comparison.places)}"
                for rank, cell in zip(ranks[agent], own.values(), strict=True)
            ],
        )
        for agent, own in grid.items()
    ]
    is_same_order = len(set(ranks.values())) == 1
    note = "The rank and mean of each design. Every pair is tested under each agent, at 5% for all together."
    table = Table("The designs under each agent", [Column("design", designs, numeric=False)], figures, [note])
    return Agreement(_sentence(grid, designs, is_same_order, comparison, level), table)


def _ranks(cells: list[Cell], comparison: Comparison) -> tuple[int, ...]:
    """Equal means share a rank."""
    means = [cell.mean for cell in comparison.ranked(cells)]
    return tuple(means.index(cell.mean) + 1 for cell in cells)


def _sentence(
    grid: _CellsByAgent, designs: list[str], is_same_order: bool, comparison: Comparison, level: float
) -> str:
    pairs, is_settled = list(combinations(designs, 2)), True
    level /= len(pairs) * len(grid)
    for first, second in pairs:
        under = {
            judge(own[first], own[second], level, comparison.maximise).result: agent
            for agent, own in reversed(grid.items())
        }
        if "better" in under and "worse" in under:
            return (
                f"The designs rank differently under the agents: {first} beats {second} under "
                f"{under['better']}, and loses to it under {under['worse']}."
            )
        is_settled &= "undecided" not in under
    if is_settled:
        return "The designs rank alike under each agent."
    order = "the same order" if is_same_order else "different orders"
    return (
        f"Whether the designs rank alike under each agent is undecided: their means are in {order}, but "
        "not every pair is told apart under every agent."
    )
