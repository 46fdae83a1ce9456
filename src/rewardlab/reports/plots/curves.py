"""The score, the reward and the episode length over training."""

import numpy as np
from matplotlib.ticker import EngFormatter

from rewardlab.reports.comparison import Comparison
from rewardlab.reports.plots.drawing import COLOURS, Picture, canvas, label, png, selection
from rewardlab.store.records import JobRecord, SeedResult

_POINTS = 150


def curves_picture(comparison: Comparison) -> Picture:
    cells = comparison.shown(len(COLOURS))
    drawn = selection(len(cells), comparison)
    columns = max(1, min(4, 130 // (max((len(label(cell.name)) for cell in cells), default=0) + 10)))
    titles = _titles(comparison, [seed for cell in cells for seed in cell.record.seeds])
    names, is_wrapped = list(titles), any(cell.record.series("env_steps") for cell in cells)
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
            axes.set(
                xlabel="agent steps" if is_wrapped else "environment steps",
                ylabel=label(titles[name]),
                xlim=(0, None),
            )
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
        caption = f"Training episodes include exploration, so they may score below an evaluation.{drawn}"
        return Picture("Learning curves", caption, png(figure))


def _titles(comparison: Comparison, seeds: list[SeedResult]) -> dict[str, str]:
    """The curves to draw, each under what it truly shows."""
    name = (
        comparison.score_name
        if comparison.metric == "score" and all(view.metric == "score" for view in comparison.views)
        else "score"
    )
    is_estimated, titles = any(seed.progress for seed in seeds), {}
    if is_estimated or any(seed.curve.get("score") for seed in seeds):
        titles["score"] = f"{name} in {'short evaluations' if is_estimated else 'training'}"
    if not titles or any(
        seed.curve.get("return_with_bonus") not in (None, seed.series("score")[1]) for seed in seeds
    ):
        titles["return_with_bonus"] = "reward in training, as the agent is paid"
    return titles | {"episode_length": "episode length"}


def quartiles(record: JobRecord, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Steps [points], and the quartiles [3, points] over the seeds whose curves cover each step."""
    curves = [steps for steps, _ in record.series(name)]
    if not curves:
        return np.empty(0), np.empty((3, 0))
    first, last = min(curve[0] for curve in curves), max(curve[-1] for curve in curves)
    steps = np.linspace(first, last, min(_POINTS, max(map(len, curves))))
    values = record.curves_at(name, steps)
    covered = ~np.isnan(values).all(axis=0)
    return steps[covered], np.nanquantile(values[:, covered], [0.25, 0.5, 0.75], axis=0)
