"""Where a reward is sound: along one weight, or on the map of two."""

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from rewardlab.mdp.ranges import SoundRanges
from rewardlab.reports.picture import Picture
from rewardlab.reports.plots.drawing import canvas, label, picture

_COLOURS = {"sound": "#a8dcc8", "tied": "#f7dfa0", "unsound": "#f2b8a0"}


def weights_picture(ranges: SoundRanges) -> Picture:
    keys, is_map = list(ranges.intervals), len(ranges.intervals) == 2
    with canvas(6.5 if is_map else 3.8, 7.5) as figure:
        axes = figure.subplots()
        (_map if is_map else _stretches)(axes, ranges)
        axes.set(xlim=ranges.intervals[keys[0]], xlabel=label(keys[0]))
        axes.set_ylabel(label(keys[1]) if is_map else "score")
        axes.grid(False)
        found = {patch.columns["finding"] for patch in ranges.patches}
        areas = [Patch(color=colour, label=name) for name, colour in _COLOURS.items() if name in found]
        figure.legend(
            handles=[*areas, *axes.get_legend_handles_labels()[0]], loc="outside upper center", ncols=6
        )
        return picture("Where the reward is sound", ranges.sentence(), figure)


def _stretches(axes: Axes, ranges: SoundRanges) -> None:
    rows = ranges.rows()
    for finding, colour in _COLOURS.items():
        for low, high in ranges.stretches(finding):
            axes.axvspan(low, high, color=colour, linewidth=0)
    edges = [rows[0]["low"], *(row["high"] for row in rows)]
    ends = ("low", "high") if ranges.direction == "maximize" else ("high", "low")
    worst, luckiest = ([row[f"learner_score_{end}"] for row in rows] for end in ends)
    axes.stairs(worst, edges, baseline=None, color="#222222", linewidth=1.5, label="perfect learner")
    if worst != luckiest:
        axes.stairs(luckiest, edges, baseline=None, color="#222222", linewidth=0.7, label="luckiest tie")
    axes.axhline(rows[0]["plain_score"], color="#0072b2", linestyle="--", linewidth=1, label="paid the score")
    if edges[0] <= ranges.own[0] <= edges[-1]:
        axes.axvline(ranges.own[0], color="#666666", linestyle=":", label="your weight")


def _map(axes: Axes, ranges: SoundRanges) -> None:
    colours = [_COLOURS[patch.columns["finding"]] for patch in ranges.patches]
    outlines = [patch.corners for patch in ranges.patches]
    axes.add_collection(PolyCollection(outlines, facecolors=colours, edgecolors="white", linewidths=0.3))
    axes.set_ylim(list(ranges.intervals.values())[1])
    if all(
        low <= own <= high for own, (low, high) in zip(ranges.own, ranges.intervals.values(), strict=True)
    ):
        axes.plot(*ranges.own, "x", color="#222222", label="your weights", clip_on=False)
