"""For which values of one weight, or of two, a reward is sound."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple, get_args

import numpy as np

from rewardlab.core.errors import InputError
from rewardlab.designs.design import Design, Direction
from rewardlab.mdp.aliasing import described
from rewardlab.mdp.audit import columns_of
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.findings import Finding
from rewardlab.mdp.model import weights_of
from rewardlab.mdp.regions import Box, Region, regions

MOST_REGIONS = 5_000
_DIGITS = 12
Interval = tuple[float, float]


class Patch(NamedTuple):
    """Weights with the same best policies."""

    corners: np.ndarray
    """[corners, weights], in order around it. A stretch of one weight has its two ends."""
    columns: dict[str, Any]
    """The audit's, inside it."""

    @property
    def size(self) -> float:
        """Its length or its area."""
        if self.corners.shape[1] == 1:
            return float(np.ptp(self.corners))
        x, y = (self.corners - self.corners[0]).T
        return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


@dataclass(frozen=True)
class SoundRanges:
    """What `sound_ranges` returns: the intervals, cut wherever the best policy changes.

    Attributes:
        intervals: Those that were asked for, by config key.
        own: The bonus's values of those weights.
        patches: The stretches of one weight in order, or the regions of two.
        hidden_state: Sentences on what a perfect learner sees and an agent does not, if that matters.
        direction: Of the score.

    Example:
        >>> bonus = rl.Bonus(terms={"alive": lambda step: 1})
        >>> lake = rl.Gym(id="FrozenLake-v1", kwargs={"is_slippery": False}, bonus=bonus)
        >>> found = rl.sound_ranges(lake, {"bonus.terms.alive.weight": (0, 1)})
        >>> [row["finding"] for row in found.rows()], round(found.points[0], 6)
        (['sound', 'unsound'], 0.010101)
    """

    intervals: dict[str, Interval]
    own: tuple[float, ...]
    patches: list[Patch]
    hidden_state: str | None = None
    direction: Direction = "maximize"

    @property
    def points(self) -> list[float]:
        """Of one weight: where the best policy changes."""
        return [float(patch.corners[0, 0]) for patch in self._in_a_row()[1:]]

    def stretches(self, finding: str = "sound") -> list[Interval]:
        """Of one weight: the ranges with that finding."""
        if finding not in get_args(Finding):
            raise InputError(f"A finding is one of {', '.join(get_args(Finding))}, and not {finding!r}.")
        runs = groupby(self._in_a_row(), key=lambda patch: patch.columns["finding"])
        patches = (list(run) for own, run in runs if own == finding)
        return [(float(run[0].corners[0, 0]), float(run[-1].corners[1, 0])) for run in patches]

    def rows(self) -> list[dict[str, Any]]:
        """Of ranges.csv or, for two weights, of map.csv."""
        remark = {"hidden_state": self.hidden_state} if self.hidden_state else {}
        if len(self.intervals) == 1:
            return [{"low": low, "high": high, **own, **remark} for ((low,), (high,)), own in self.patches]
        return [
            {"corners": " ".join(f"{x:.12g},{y:.12g}" for x, y in corners), **own, **remark}
            for corners, own in self.patches
        ]

    def sentence(self) -> str:
        """As `task=audit` prints it."""
        found = self._sentence_on_the_map() if len(self.intervals) == 2 else self._sentence_on_the_line()
        return f"{found} {self.hidden_state}" if self.hidden_state else found

    def _sentence_on_the_line(self) -> str:
        ((key, whole),), changes = self.intervals.items(), len(self.patches) - 1
        sound = self.stretches()
        where = " and ".join(f"from {low:.7g} to {high:.7g}" for low, high in sound or [whole])
        extent = "for no" if not sound else "for every" if sound == [whole] else "for"
        points = f"changes at {changes:,} point{'s' * (changes > 1)}" if changes else "is the same throughout"
        return f"The reward is sound {extent} {key} {where}. The best policy {points}."

    def _sentence_on_the_map(self) -> str:
        sound = [patch.size for patch in self.patches if patch.columns["finding"] == "sound"]
        count, whole = len(self.patches), math.prod(high - low for low, high in self.intervals.values())
        share = f"{sum(sound) / whole:.1%}"
        if 0 < len(sound) < count:
            share = {"0.0%": "under 0.1%", "100.0%": "over 99.9%"}.get(share, share)
        parts = f"{count:,} regions with best policies of their own" if count > 1 else "one best policy"
        keys = " and ".join(self.intervals)
        return f"The reward is sound on {share} of the map of {keys}, which has {parts}."

    def _in_a_row(self) -> list[Patch]:
        if len(self.intervals) != 1:
            raise InputError("Points and stretches are those of one weight. For a map of two, read rows().")
        return self.patches


def ranges_of(auditor: Auditor, design: Design, intervals: Mapping[str, Interval]) -> SoundRanges:
    keys, own = _places(design), weights_of(design)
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
        patches = _joined(patches, low[0], high[0])
    anywhere = middle + axes @ np.sqrt([0.2, 0.3][: len(intervals)])  # where no two terms cancel by chance
    aliasing = described(auditor, anywhere, (region.learners.actions for region in found))
    return SoundRanges(dict(intervals), tuple(values), patches, aliasing.hidden_state, design.direction)


def samples_of(ranges: SoundRanges, design: Design, most: int) -> Iterator[np.ndarray]:
    """All the weights, in the middle of each of the `most` largest patches of each finding."""
    places, largest = _places(design), sorted(ranges.patches, key=lambda patch: -patch.size)
    for finding in get_args(Finding):
        for patch in [patch for patch in largest if patch.columns["finding"] == finding][:most]:
            weights = weights_of(design)
            for key, middle in zip(ranges.intervals, patch.corners.mean(0), strict=True):
                if key in places:
                    weights[places[key]] = middle
            yield weights


def _places(design: Design) -> dict[str, int]:
    """By config key, in `weights_of(design)`."""
    keys = ["bonus.env_weight", *(f"bonus.terms.{name}.weight" for name in design.paid)]
    return {key: place for place, key in enumerate(keys)}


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


def _joined(stretches: list[Patch], low: float, high: float) -> list[Patch]:
    """In order, and each beginning exactly where the one before it ends."""
    stretches = sorted(stretches, key=lambda patch: patch.corners.sum())
    places = _DIGITS - min(math.floor(math.log10(high - low)), 0)
    points = [low, *(round(patch.corners[1, 0], places) + 0.0 for patch in stretches[:-1]), high]
    return [
        Patch(np.array([[begin], [end]]), patch.columns)
        for patch, begin, end in zip(stretches, points, points[1:], strict=False)
        if begin < end
    ]
