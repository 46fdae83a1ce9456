"""Each cell's difference from its baseline, with its interval."""

from rewardlab.reports.picture import Picture
from rewardlab.reports.plots.drawing import COLOURS, canvas, label, name_rows, picture
from rewardlab.reports.verdicts import Verdicts

_MAX_CELLS = 24
_MARKS = {"better": (COLOURS[2], "^"), "worse": (COLOURS[3], "v"), "undecided": ("#666666", "o")}


def differences_picture(verdicts: Verdicts) -> Picture | None:
    comparison = verdicts.comparison
    found = [(each, each.difference) for each in verdicts.against_baseline if each.difference]
    if not any(estimate.interval for _, estimate in found):
        return None
    shown = found[:_MAX_CELLS]
    baseline, *others = {verdict.other.name for verdict, _ in shown}
    with canvas(1.3 + 0.3 * len(shown), 6.5) as figure:
        axes, marks = figure.subplots(), {}
        axes.axvline(0, color="black", linewidth=0.8)
        for y, (verdict, estimate) in enumerate(shown):
            colour, marker = _MARKS[verdict.result]
            if estimate.interval:
                axes.plot(estimate.interval, [y, y], color=colour, linewidth=1.6)
            (marks[verdict.result],) = axes.plot(estimate.value, y, marker, color=colour)
        name_rows(axes, [verdict.cell for verdict, _ in shown])
        against = "the baseline's" if others else f"that of {label(baseline, 40)}"
        axes.set_xlabel(f"{label(comparison.score_name)}, less {against}")
        figure.legend(marks.values(), marks.keys(), loc="outside lower center", ncols=len(marks))
        caption = "The difference of the means. The 95% intervals allow for the number of comparisons, "
        caption += "but not for failures too rare to be among the seeds."
        if len(shown) < len(found):
            caption += f" Only the first {len(shown)} of {len(found):,} are drawn."
        return picture("Differences from the baseline", caption, figure)
