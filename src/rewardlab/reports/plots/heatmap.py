"""The grid's mean scores as a heat map."""

import numpy as np
from matplotlib.colors import Normalize

from rewardlab.reports.comparison import Cell, Comparison
from rewardlab.reports.naming import optimum_name
from rewardlab.reports.picture import Picture
from rewardlab.reports.plots.drawing import WIDTH, canvas, label, picture
from rewardlab.reports.text import NOTHING, rounded

_MAX_SIDE = 40
_MAX_ANNOTATED = 12


def heatmap_picture(comparison: Comparison) -> Picture:
    """The last swept key runs across, and all the others down."""
    down, across = comparison.axes[:-1], comparison.axes[-1:]
    places = {(_place(cell, down), _place(cell, across)): cell for cell in comparison.cells}
    rows = list(dict.fromkeys(row for row, _ in places))[:_MAX_SIDE] or [()]
    columns = list(dict.fromkeys(column for _, column in places))[:_MAX_SIDE] or [()]
    cells = [[places.get((row, column)) for column in columns] for row in rows]
    means = np.array([[cell.mean if cell else None for cell in row] for row in cells], dtype=float)
    annotated = max(len(rows), len(columns)) <= _MAX_ANNOTATED

    row_names, column_names = ([label(", ".join(name), 30) for name in names] for names in (rows, columns))
    crowded = sum(len(name) + 2 for name in column_names) > 14 * min(len(columns), 5)
    height = 1.1 + crowded + len(rows) * (0.6 if annotated else 0.17)
    width = min(WIDTH, 2.4 + 1.3 * len(columns) + 0.07 * max(map(len, row_names)))
    with canvas(max(height, 1.9), width) as figure:
        axes = figure.subplots()
        colours = "viridis" if comparison.maximise else "viridis_r"
        image = axes.imshow(means, colours, _scale(comparison), aspect="auto", interpolation="nearest")
        figure.colorbar(image, aspect=6 * height).set_label(label(f"mean {comparison.score_name}"), wrap=True)
        axes.set_xticks(range(len(columns)), column_names, rotation=90 * crowded)
        axes.set_yticks(range(len(rows)), row_names)
        axes.set(xlabel=label(", ".join(across)), ylabel=label(", ".join(down)), facecolor="#eeeeee")
        axes.grid(False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        shades = np.asarray(image.norm(means))
        shades = shades if comparison.maximise else 1 - shades
        for y, x in np.ndindex(means.shape) if annotated else ():
            colour = "white" if shades[y, x] < 0.6 else "black"
            axes.text(x, y, _annotation(cells[y][x], comparison), ha="center", va="center", color=colour)
        drawn = sum(cell is not None for row in cells for cell in row)
        return picture(
            "The grid", _caption(comparison, annotated, bool(np.isnan(means).any()), drawn), figure
        )


def _caption(comparison: Comparison, annotated: bool, has_gaps: bool, drawn: int) -> str:
    caption = "The mean over each cell's seeds. Brighter is better."
    if annotated and any(cell.successes is not None for cell in comparison.cells):
        caption += f" Below it, how many of their policies reached {optimum_name(comparison.cells)}."
    if has_gaps:
        caption += " Grey cells have no result."
    if drawn < len(comparison.cells):
        caption += f" Only the first {drawn:,} of {len(comparison.cells):,} cells are drawn."
    return caption


def _scale(comparison: Comparison) -> Normalize:
    """Spans most seeds as well as the means, so that a difference within the noise looks small."""
    means = [cell.mean for cell in comparison.cells if cell.mean is not None]
    if not means:
        return Normalize(0, 1)
    low, high = np.quantile([score for cell in comparison.cells for score in cell.scores], [0.05, 0.95])
    return Normalize(min(low, *means), max(high, *means))


def _place(cell: Cell, keys: list[str]) -> tuple[str, ...]:
    return tuple(cell.keys[key] for key in keys)


def _annotation(cell: Cell | None, comparison: Comparison) -> str:
    if cell is None or cell.mean is None:
        return NOTHING
    lines = [rounded(cell.mean, comparison.places)]
    if cell.successes is not None:
        lines.append(f"{cell.successes}/{len(cell.scores)}")
    if cell.record.status != "finished":
        lines[-1] += " (partial)" if cell.record.status == "partial" else " (failures)"
    return "\n".join(lines)
