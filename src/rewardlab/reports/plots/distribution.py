"""Every seed's score, cell by cell."""

import numpy as np

from rewardlab.reports import statistics
from rewardlab.reports.comparison import Comparison
from rewardlab.reports.picture import Picture
from rewardlab.reports.plots.drawing import COLOURS, canvas, label, name_rows, picture, selection
from rewardlab.reports.text import exact

_MAX_CELLS = 24


def distribution_picture(comparison: Comparison) -> Picture:
    cells = comparison.shown(_MAX_CELLS)
    caption = (
        "A dot for each seed. The black mark is the mean, with its 95% interval where the seeds suffice."
    )
    with canvas(1.1 + 0.36 * len(cells)) as figure:
        axes = figure.subplots()
        for y, cell in enumerate(cells):
            if not cell.scores:
                continue
            count = len(cell.scores)
            spread = np.linspace(-0.3, 0.3, count + 2)[1:-1]
            colour = COLOURS[y if len(cells) <= len(COLOURS) else 0]
            size = 5 if count <= 50 else 2
            axes.plot(
                cell.scores, y + spread, "o", color=colour, alpha=0.6, markersize=size, markeredgewidth=0
            )
            mean = statistics.mean(cell.scores, cell.level)
            axes.plot(mean.value, y, "|", color="black", markersize=13, markeredgewidth=1.5)
            if mean.interval:
                axes.plot(mean.interval, [y, y], color="black", linewidth=1.2)
        optimum, *others = {cell.optimum for cell in cells}
        if comparison.metric == cells[0].view.metric and optimum is not None and not others:
            axes.axvline(optimum, color="#666666", linestyle="--", linewidth=0.9, zorder=1)
            caption += f" The dashed line is the optimum, {exact(optimum)}."
        name_rows(axes, cells)
        axes.set_xlabel(label(f"{comparison.score_name} in evaluation"))
        return picture("Distribution of results", caption + selection(len(cells), comparison), figure)
