"""For which values of one weight, or of two, a reward is sound."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple, get_args

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.designs.design import Design
from rewardlab.mdp.audit import columns_of
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.findings import Finding
from rewardlab.mdp.model import weights_of
from rewardlab.mdp.regions import Box, Region, regions

MOST_REGIONS = 5_000
Interval = tuple[float, float]


class Patch(NamedTuple):
    """Weights with the same best policies."""

    corners: np.ndarray
    """[corners, weights], in order around it. A stretch of one weight has its two ends."""
    columns: dict[str, Any]
    """The audit's, inside it."""


@dataclass(frozen=True)
class SoundRanges:
    intervals: dict[str, Interval]
    """By config key."""
    own: tuple[float, ...]
    """The design's own values of those weights."""
    patches: list[Patch]

    @property
    def points(self) -> list[float]:
        """Of one weight: where the best policy changes."""
        return [float(patch.corners[0, 0]) for patch in self.patches[1:]]

    def stretches(self, finding: str = "sound") -> list[Interval]:
        """Of one weight: the ranges with that finding."""
        if finding not in get_args(Finding):
            raise InputError(f"A finding is one of {', '.join(get_args(Finding))}, and not {finding!r}.")
        runs = groupby(self.patches, key=lambda patch: patch.columns["finding"])
        patches = (list(run) for own, run in runs if own == finding)
        return [(float(run[0].corners[0, 0]), float(run[-1].corners[1, 0])) for run in patches]

    def rows(self) -> list[dict[str, Any]]:
        """Of ranges.csv or, for two weights, of map.csv."""
        if len(self.intervals) == 1:
            return [{"low": low, "high": high, **own} for ((low,), (high,)), own in self.patches]
        return [
            {"corners": " ".join(f"{x:.12g},{y:.12g}" for x, y in corners), **own}
            for corners, own in self.patches
        ]

    def sentence(self) -> str:
        if len(self.intervals) == 2:
            area = sum(_area(corners) for corners, own in self.patches if own["finding"] == "sound")
            share = area / math.prod(high - low for low, high in self.intervals.values())
            return (
                f"The reward is sound on {share:.1%} of the map of {' and '.join(self.intervals)}, which has "
                f"{len(self.patches):,} regions with best policies of their own."
            )
        ((key, whole),), changes = self.intervals.items(), len(self.patches) - 1
        sound = self.stretches()
        where = " and ".join(f"from {low:.7g} to {high:.7g}" for low, high in sound or [whole])
        extent = "for no" if not sound else "for every" if sound == [whole] else "for"
        points = f"changes at {changes:,} point{'s' * (changes > 1)}" if changes else "is the same throughout"
        return f"The reward is sound {extent} {key} {where}. The best policy {points}."


def ranges_of(auditor: Auditor, design: Design, intervals: Mapping[str, Interval]) -> SoundRanges:
    keys = {"bonus.env_weight": 0} | {
        f"bonus.terms.{name}.weight": k for k, name in enumerate(design.paid, 1)
    }
    own = weights_of(design)
    middle, axes = own.copy(), np.zeros((len(own), len(intervals)))
    values = []
    for axis, (key, (low, high)) in enumerate(intervals.items()):
        if key in keys:
            middle[keys[key]], axes[keys[key], axis] = (low + high) / 2, (high - low) / 2
            values.append(float(own[keys[key]]))
        else:  # a potential's weight changes nothing
            values.append(design.bonus.terms[key.split(".")[2]].weight)
    found = list(islice(regions(Box(auditor, middle, axes)), MOST_REGIONS + 1))
    if len(found) > MOST_REGIONS:
        raise InputError(f"The best policy changes over {MOST_REGIONS:,} times there. Narrow the intervals.")
    low, high = np.array(list(intervals.values()), float).T
    patches = [
        Patch(low + (_outline(region) + 1) / 2 * (high - low), columns_of(auditor, region.learners))
        for region in found
    ]
    if len(intervals) == 1:
        patches = _joined(patches, low[0], high[0], digits=7 if auditor.solver.is_undiscounted else 12)
    return SoundRanges(dict(intervals), tuple(values), patches)


def check_intervals(design: Design, intervals: Mapping[str, Interval]) -> None:
    keys = ["bonus.env_weight", *(f"bonus.terms.{name}.weight" for name in design.bonus.terms)]
    for key, (low, high) in intervals.items():
        if key not in keys:
            raise InputError(
                f"An audit takes an interval only for a weight of the reward, and {key} is none. The weights "
                f"are: {', '.join(keys)}. For anything else, list the values."
            )
        if not -math.inf < low < high < math.inf:
            raise InputError(f"{key} needs an interval from a lower number to a higher, not {low} to {high}.")
    if len(intervals) not in (1, 2):
        raise InputError(f"An audit takes the intervals of one weight or of two, not of {len(intervals)}.")


def _outline(region: Region) -> np.ndarray:
    corners = region.corners
    if corners.shape[1] == 1:
        return corners
    x, y = (corners - region.centre).T
    return corners[np.arctan2(y, x).argsort()]


def _joined(stretches: list[Patch], low: float, high: float, digits: int) -> list[Patch]:
    """In order, and each beginning exactly where the one before it ends."""
    stretches = sorted(stretches, key=lambda patch: patch.corners.sum())
    places = digits - min(math.floor(math.log10(high - low)), 0)
    points = [low, *(round(patch.corners[1, 0], places) + 0.0 for patch in stretches[:-1]), high]
    return [
        Patch(np.array([[begin], [end]]), patch.columns)
        for patch, begin, end in zip(stretches, points, points[1:], strict=False)
        if begin < end
    ]


def _area(corners: np.ndarray) -> float:
    x, y = (corners - corners[0]).T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)
