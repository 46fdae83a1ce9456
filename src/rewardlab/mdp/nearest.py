"""The sound weights that are nearest to the user's, with a margin."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.regions import Box, Region, deepest, regions

MOST_REGIONS = 400
"""For each free weight. The search outwards from the user's weights ends after so many."""
REACHES = (2, 200)
"""How far it looks, first and then at most, in units of the size of the user's weights."""
_SAMPLES, _DESCENTS, _MOST_DESCENT = 300, 3, 60
_CLEARANCES = (0.5, 0.2, 0.05)
"""Of the margin. Any one weight can move by at least the last, and leave the reward sound."""


class Nearest(NamedTuple):
    weights: np.ndarray | None
    is_proven: bool
    """Whether every region that is nearer has been looked at."""


class Mender:
    def __init__(self, auditor: Auditor, weights: np.ndarray, free: Sequence[int], margin: float) -> None:
        """`margin` is a share of the free weights' size: the user's or the nearest, whichever is less."""
        self.auditor, self.weights, self.free, self.margin = auditor, weights, list(free), margin
        sizes = auditor.model.part_sizes.max((0, 1))
        self.size = float(np.linalg.norm(weights[self.free]))
        self.par = (
            float(abs(self._without_free()) @ sizes / (sizes[self.free].max() or 1)) or self.size or 1.0
        )
        """The size at which the free terms pay as much as the rest, if there is any."""
        self.unit = max(self.size, self.par)

    def is_sound(self, weights: np.ndarray) -> bool:
        return self.auditor.learners(weights).finding == "sound"

    def nearest(self) -> Nearest:
        """Zero is the last resort."""
        found, off = self._walk_outwards(), self._without_free()
        return found._replace(weights=off) if found.weights is None and self.is_sound(off) else found

    def _walk_outwards(self) -> Nearest:
        most = MOST_REGIONS * len(self.free)
        for reach in REACHES:
            box = Box.around(self.auditor, self.weights, self.free, reach * self.unit)
            for number, region in enumerate(regions(box)):
                if number == most:
                    return Nearest(self._from_afar(box), False)
                if reach != REACHES[-1] and np.linalg.norm(region.nearest) > 1:
                    break  # nearer points lie outside the box
                if (weights := self._inside(region)) is not None:
                    return Nearest(weights, True)
        return Nearest(None, True)

    def _from_afar(self, box: Box) -> np.ndarray | None:
        """Start at sound points, and come as near as sound regions lead."""
        starts = sorted(self._sound_points(box), key=np.linalg.norm)[:_DESCENTS]
        walks = (regions(box, start, lambda region: region.learners.finding == "sound") for start in starts)
        found = [region for walk in walks for region in islice(walk, _MOST_DESCENT)]
        found.sort(key=lambda region: np.linalg.norm(region.nearest))
        return next((weights for weights in map(self._inside, found) if weights is not None), None)

    def _sound_points(self, box: Box) -> Iterator[np.ndarray]:
        """Among random points, and multiples of the weights that come closest to paying the score."""
        model, random = self.auditor.model, np.random.default_rng(0)
        points = list(random.uniform(-1, 1, (_SAMPLES, len(self.free))) * random.random((_SAMPLES, 1)))
        known = model.evaluation.allowed & (model.counterparts >= 0)[:, None]
        rewards = box.rewards.reshape(*model.parts.shape[:2], -1)[model.counterparts][known]
        scores = self.auditor.scores[known]
        for factor in self.unit * np.geomspace(0.01, 1, 7) / (abs(scores).max() or 1):
            points.append(box.zero + np.linalg.lstsq(rewards[:, :-1], factor * scores - rewards[:, -1])[0])
        return (point for point in points if abs(point).max() < 1 and self.is_sound(box.weights(point)))

    def _inside(self, region: Region) -> np.ndarray | None:
        """Round weights within the margin of its nearest point, if they and those around are sound."""
        if region.learners.finding != "sound":
            return None
        box, edge = region.box, region.box.weights(region.nearest)
        size = float(np.linalg.norm(edge[self.free]))
        if size < 1e-6 * self.par and self.is_sound(off := self._without_free()):
            return off
        sizes = [each for each in (size, self.size) if each > 1e-6 * self.par]
        margin = self.margin * min(sizes, default=self.unit)
        radius = 0.9 * margin / box.axes.max()
        near = box.walls.copy()
        near[:, -1] = -near[:, :-1] @ region.nearest - radius / math.sqrt(len(self.free))
        deep = deepest(np.vstack([near, region.faces]))
        ways = [
            region.nearest,
            *(point - region.nearest for point in (deep, region.centre) if point is not None),
        ]
        points = [region.nearest + way * radius / np.linalg.norm(way) for way in ways if way.any()]
        candidates = [
            self._rounded(box.weights(point), margin) for point in (*points, deep) if point is not None
        ]
        candidates = list(filter(self.is_sound, candidates))
        units = np.eye(len(edge))[self.free]
        for clearance in _CLEARANCES:
            for weights in candidates:
                if all(self.is_sound(weights + clearance * margin * unit) for unit in (*units, *-units)):
                    return weights
        return None

    def _without_free(self) -> np.ndarray:
        weights = self.weights.copy()
        weights[self.free] = 0
        return weights

    def _rounded(self, weights: np.ndarray, margin: float) -> np.ndarray:
        """By less than a tenth of the margin in all. A weight that hardly moves stays as it is."""
        error = 0.1 * margin / math.sqrt(len(self.free))
        places = math.ceil(-math.log10(2 * error))
        return np.where(abs(weights - self.weights) < error, self.weights, weights.round(places) + 0.0)

    def sound_range(self, weights: np.ndarray, place: int) -> tuple[float, float]:
        """How far one of these sound weights can move alone; ±∞ if well past the user's own value."""
        reach = max(2 * abs(weights[place] - self.weights[place]), 2 * abs(weights[place]), 1e-3 * self.par)
        box, ends = Box.around(self.auditor, weights, [place], reach), [-math.inf, math.inf]
        for region in regions(box, leads_on=lambda region: region.learners.finding == "sound"):
            if region.learners.finding != "sound":
                ends[bool(region.centre > 0)] = box.weights(region.nearest)[place]  # type: ignore[operator]
        return ends[0], ends[1]
