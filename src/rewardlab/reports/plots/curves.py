"""The score, the reward and the episode length over training."""

import numpy as np
from matplotlib.ticker import EngFormatter

from rewardlab.reports.comparison import Comparison
from rewardlab.reports.picture import Picture
from rewardlab.reports.plots.drawing import COLOURS, WIDTH, canvas, label, picture, selection, short_names
from rewardlab.store.records import JobRecord, SeedResult

_POINTS = 150


def curves_picture(comparison: Comparison) -> Picture:
    cells = comparison.shown(len(COLOURS))
    drawn = selection(len(cells), comparison)
    keys, entries = short_names(cells)
    titles = _titles(comparison, [seed for cell in cells for seed in cell.record.seeds])
    names, is_wrapped = list(titles), any(cell.record.series("env_steps") for cell in cells)
    width = WIDTH if len(names) > 1 else 6
    columns = max(1, min(6, 14 * width // (max(map(len, entries), default=0) + 10)))
    with canvas(3.3 + 0.2 * -(-len(cells) // columns), width) as figure:
        widths = [2 if name == "episode_length" else 3 for name in names]
        (panels,) = figure.subplots(1, len(names), width_ratios=widths, squeeze=False)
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
            title = f"{keys}.{drawn}" if drawn else keys
            legend = figure.legend(
                lines.values(), ["cell"] * len(lines), loc="outside lower center", ncols=columns, title=title
            )
            # Set afterwards, since a legend may skip a label that starts with an underscore.
            for text, index in zip(legend.get_texts(), lines, strict=True):
                text.set_text(entries[index])
        else:
            figure.suptitle("No training episode has ended")
        caption = (
            "The median and the middle half of the seeds. Training episodes include exploration, so they may "
            f"score below an evaluation.{drawn}"
        )
        return picture("Learning curves", caption, figure)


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
        titles["return_with_bonus"] = "reward paid in training"
    lengths = {length for seed in seeds for length in seed.curve.get("episode_length", ())}
    return titles | ({"episode_length": "episode length"} if len(lengths) > 1 else {})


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
