"""Return and episode length over training."""

import numpy as np
from matplotlib.ticker import EngFormatter

from rewardlab.reports.comparison import Comparison
from rewardlab.reports.plots.drawing import COLOURS, Picture, canvas, label, png, selection
from rewardlab.store.records import JobRecord

_POINTS = 150
_TITLES = {
    "return": "training return, without bonus",
    "return_with_bonus": "training return, as rewarded",
    "episode_length": "episode length",
}


def curves_picture(comparison: Comparison) -> Picture:
    cells = comparison.shown(len(COLOURS))
    drawn = selection(len(cells), comparison)
    columns = max(1, min(4, 130 // (max((len(label(cell.name)) for cell in cells), default=0) + 10)))
    curves = (seed.curve for cell in cells for seed in cell.record.seeds)
    has_bonus = any(curve.get("return_with_bonus") not in (None, curve.get("return")) for curve in curves)
    names = [name for name in _TITLES if has_bonus or name != "return_with_bonus"]
    with canvas(3.3 + 0.2 * -(-len(cells) // columns)) as figure:
        panels = figure.subplots(1, len(names), width_ratios=[3] * (len(names) - 1) + [2])
        lines = {}
        for axes, name in zip(panels, names, strict=True):
            for index, cell in enumerate(cells):
                steps, (low, median, high) = quartiles(cell.record, name)
                if len(steps):
                    colour, marker = COLOURS[index], "o" if len(steps) == 1 else ""
                    axes.fill_between(steps, low, high, color=colour, alpha=0.16, linewidth=0)
                    (lines[index],) = axes.plot(steps, median, color=colour, linewidth=1.4, marker=marker)
            axes.set(xlabel="environment steps", ylabel=_TITLES[name], xlim=(0, None))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.locator_params(nbins=4)
        if lines:
            title = f"Median and middle half of the seeds.{drawn}"
            legend = figure.legend(
                lines.values(), ["cell"] * len(lines), loc="outside lower center", ncols=columns, title=title
            )
            # Set afterwards, since a legend may skip a label that starts with an underscore.
            for text, index in zip(legend.get_texts(), lines, strict=True):
                text.set_text(label(cells[index].name))
        else:
            figure.suptitle("No training episode has ended")
        caption = f"Training episodes, exploration included, so they may score below the evaluation.{drawn}"
        return Picture("Learning curves", caption, png(figure))


def quartiles(record: JobRecord, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Steps [points], and the quartiles [3, points] over the seeds whose curves cover each step."""
    curves = [seed.curve for seed in record.seeds if seed.curve.get(name)]
    if not curves:
        return np.empty(0), np.empty((3, 0))
    first, last = min(curve["steps"][0] for curve in curves), max(curve["steps"][-1] for curve in curves)
    steps = np.linspace(first, last, min(_POINTS, max(len(curve["steps"]) for curve in curves)))
    values = record.curves_at(name, steps)
    covered = ~np.isnan(values).all(axis=0)
    return steps[covered], np.nanquantile(values[:, covered], [0.25, 0.5, 0.75], axis=0)
