"""A search's history, and each parameter against the score."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from rewardlab.reports.picture import Picture
from rewardlab.reports.plots.drawing import COLOURS, canvas, label, picture
from rewardlab.reports.text import setting
from rewardlab.store.records import Search, Trial

_MAX_PARAMETERS = 12
_MAX_CHOICES = 12


def history_picture(search: Search) -> Picture:
    with canvas(3.4) as figure:
        axes = figure.subplots()
        _plot_trials(axes, search.trials, [trial.number for trial in search.trials])
        scored = sorted((trial.number, trial.value) for trial in search.trials if _is_scored(trial))
        if scored:
            numbers, values = np.array(scored).T
            best = (np.maximum if search.direction == "maximize" else np.minimum).accumulate(values)
            axes.step(numbers, best, where="post", color=COLOURS[1], label="best so far", zorder=1.5)
        axes.set(xlabel="trial", ylabel=label(search.objective))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if axes.lines:
            figure.legend(loc="outside lower center", ncols=4)
        caption = "Each trial's tuning score. Pruned and failed trials have none, and are marked on the axis."
        return picture("History of the search", caption, figure)


def parameters_picture(search: Search) -> Picture:
    names = list(dict.fromkeys(name for trial in search.trials for name in trial.params))
    shown = names[:_MAX_PARAMETERS]
    columns = 2 if len(shown) == 4 else min(max(len(shown), 1), 3)
    rows = max(-(-len(shown) // columns), 1)
    with canvas(0.3 + 2.6 * rows) as figure:
        for index, name in enumerate(shown):
            axes = figure.add_subplot(rows, columns, index + 1)
            _plot_parameter(axes, search, name)
            axes.set(xlabel=label(name, 36), ylabel="" if index % columns else label(search.objective))
        if shown:
            figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        caption = "Each parameter against the tuning score. The other parameters vary from dot to dot too."
        if len(shown) < len(names):
            caption += f" Only the first {len(shown)} of {len(names)} parameters are drawn."
        return picture("Parameters", caption, figure)


def _plot_parameter(axes: Axes, search: Search, name: str) -> None:
    trials = [trial for trial in search.trials if name in trial.params]
    values = [trial.params[name] for trial in trials]
    if all(type(value) in (int, float) for value in values):
        if name in search.log_scaled:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            narrow = max(values) < 20 * min(values)
            minor = FuncFormatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
            axes.xaxis.set_minor_formatter(minor if narrow else NullFormatter())
        _plot_trials(axes, trials, values)
        return
    choices = {choice: place for place, choice in enumerate(sorted(set(map(setting, values))))}
    _plot_trials(axes, trials, [choices[setting(value)] for value in values])
    named = list(choices)[:: -(-len(choices) // _MAX_CHOICES)]
    names = [label(choice, 16) for choice in named]
    axes.set_xticks([choices[choice] for choice in named], names, rotation=90 * (sum(map(len, names)) > 30))
    axes.set_xlim(-0.5, len(choices) - 0.5)


def _plot_trials(axes: Axes, trials: list[Trial], places: list[float]) -> None:
    placed = list(zip(places, trials, strict=True))
    if scored := [(place, trial.value) for place, trial in placed if _is_scored(trial)]:
        axes.plot(*np.array(scored).T, "o", color=COLOURS[0], markersize=4, alpha=0.7, label="complete")
    for state, name, marker, colour in (
        ("PRUNED", "pruned", "|", "#888888"),
        ("FAIL", "failed", "x", COLOURS[3]),
    ):
        if ended := [place for place, trial in placed if trial.state == state]:
            on_axis = axes.get_xaxis_transform()
            axes.plot(ended, [0.025] * len(ended), marker, color=colour, transform=on_axis, label=name)
    axes.margins(y=0.1)


def _is_scored(trial: Trial) -> bool:
    return trial.state == "COMPLETE" and trial.value is not None
