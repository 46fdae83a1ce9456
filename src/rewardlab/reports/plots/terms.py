"""Each term's share of the reward over training."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.ticker import EngFormatter, PercentFormatter

from rewardlab.reports.comparison import Comparison
from rewardlab.reports.picture import Picture
from rewardlab.reports.plots.drawing import COLOURS, canvas, label, picture
from rewardlab.reports.tables.designs import shares, term_names

_MOST_CELLS, _COLUMNS, _IN_A_ROW = 12, 3, 4


def terms_picture(comparison: Comparison) -> Picture | None:
    paid = [cell for cell in comparison.cells if cell.record.series("term.env")]
    if not (cells := paid[:_MOST_CELLS]):
        return None
    names = list(dict.fromkeys(name for cell in cells for name in term_names(cell.record)))
    columns = min(len(cells), _COLUMNS)
    rows = -(-len(cells) // columns)
    with canvas(0.3 + 2.5 * rows + 0.25 * -(-len(names) // _IN_A_ROW)) as figure:
        areas = dict[str, Artist]()
        for index, cell in enumerate(cells, 1):
            axes, own = figure.add_subplot(rows, columns, index), term_names(cell.record)
            steps = max((steps for steps, _ in cell.record.series("term.env")), key=len)
            means = np.array([np.nanmean(cell.record.curves_at(name, steps), axis=0) for name in own])
            stacked = np.array(
                [list(shares(dict(zip(own, point, strict=True))).values()) for point in means.T]
            )
            colours = [COLOURS[names.index(name) % len(COLOURS)] for name in own]
            areas |= zip(own, axes.stackplot(steps, stacked.T, colors=colours, alpha=0.8), strict=True)
            axes.set(title=label(cell.name, 40), xlabel="steps", xlim=(0, None), ylim=(0, 1))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        entries = [f" {label(name.removeprefix('term.'), 24)}" for name in areas]
        figure.legend(areas.values(), entries, loc="outside lower center", ncols=_IN_A_ROW)
        caption = "Each term's size, as a share of all their sizes, in the mean training episode."
        caption += (
            f" Only the first {len(cells)} of {len(paid):,} are drawn." if len(paid) > len(cells) else ""
        )
        return picture("Terms over training", caption, figure)
