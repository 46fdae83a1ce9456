"""The space of some weights, cut into the regions that share their best policies.

A policy's values are linear in the weights, so it is best within a convex polytope, whose faces are the
weights at which some other action catches up. Stepping across each face finds the next one.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import scipy  # its parts load when they are first used

from rewardlab.mdp.auditor import Auditor, Learners

_STEPS = (1e-7, 1e-5, 1e-3)
"""Across a face, as shares of the weights there. A thinner region is passed over."""
_THINNEST, _SHORTEST = 1e-9, 1e-14
"""In half widths of the box: a region in several dimensions, and in one."""


@dataclass(frozen=True, eq=False)
class Box:
    """Its points run from −1 to 1 in each dimension."""

    auditor: Auditor
    middle: np.ndarray
    """All the weights, at the point 0."""
    axes: np.ndarray
    """[all the weights, dimensions]: how they change from there to the point 1."""

    @classmethod
    def around(cls, auditor: Auditor, middle: np.ndarray, free: Sequence[int], reach: float) -> "Box":
        return cls(auditor, middle, np.eye(len(middle))[:, free] * reach)

    def weights(self, point: np.ndarray) -> np.ndarray:
        return self.middle + self.axes @ point

    @cached_property
    def zero(self) -> np.ndarray:
        """The point, inside or not, at which its free weights are 0. Near it, small changes matter most."""
        return -np.linalg.pinv(self.axes) @ self.middle

    @cached_property
    def rewards(self) -> np.ndarray:
        """[rows, dimensions + 1]: the change along each axis, then the reward at `zero`."""
        parts, fixed = self.auditor.model.parts, np.where(self.axes.any(1), 0, self.middle)
        return parts.reshape(-1, parts.shape[-1]) @ np.column_stack([self.axes, fixed])

    @cached_property
    def walls(self) -> np.ndarray:
        units = np.eye(self.axes.shape[1])
        return np.column_stack([np.vstack([units, -units]), np.full(2 * len(units), -1.0)])


class Region:
    def __init__(self, box: Box, actions: np.ndarray) -> None:
        """`actions` are the best ones somewhere in it."""
        self.box = box
        gains, errors = box.auditor.solver.advantages(actions.argmax(1), box.rewards)
        gains = np.where(abs(gains) > errors, gains, 0)[box.auditor.model.training.allowed.ravel()]
        gains[:, -1] -= gains[:, :-1] @ box.zero
        lengths = np.linalg.norm(gains[:, :-1], axis=1)
        can_catch_up = (lengths > 0) & (abs(gains[:, :-1]).sum(1) + gains[:, -1] > 0)
        faces = gains[can_catch_up] / lengths[can_catch_up, None]
        distinct = np.unique(faces.round(10 if faces.shape[1] > 2 else 15), axis=0, return_index=True)[1]
        self.faces = np.vstack([box.walls, faces[distinct]])
        """[faces, dimensions + 1]: its points have `faces @ (*point, 1) <= 0`. Most are redundant."""

    @cached_property
    def centre(self) -> np.ndarray | None:
        """Of the largest ball in it; None if it is flat."""
        return deepest(self.faces)

    @cached_property
    def nearest(self) -> np.ndarray:
        """Its point nearest to the box's middle, by Lawson and Hanson's least-distance programming."""
        target = np.eye(self.faces.shape[1])[-1]
        signed = self.faces.T * np.where(target, 1, -1)[:, None]
        residual = signed @ scipy.optimize.nnls(signed, target, maxiter=30 * len(self.faces))[0] - target
        return -residual[:-1] / min(residual[-1], -1e-300)

    @cached_property
    def learners(self) -> Learners:
        assert self.centre is not None
        return self.box.auditor.learners(self.box.weights(self.centre))

    @cached_property
    def _corners(self) -> tuple[np.ndarray, list[list[int]]]:
        """With the faces that meet in each."""
        if self.faces.shape[1] == 2:
            ends = _ends(self.faces)
            return -self.faces[ends, 1:] / self.faces[ends, :1], [[end] for end in ends]
        hull = scipy.spatial.HalfspaceIntersection(self.faces, self.centre, qhull_options="Qx Q12")
        return hull.intersections, hull.dual_facets

    @property
    def corners(self) -> np.ndarray:
        return self._corners[0]

    def exits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The middle and the outward direction of each face that is not the box's."""
        corners, meeting = self._corners
        of_face: dict[int, list[int]] = {}
        for corner, faces in enumerate(meeting):
            for face in faces:
                of_face.setdefault(face, []).append(corner)
        for face, own in of_face.items():
            if face >= len(self.box.walls):
                yield corners[own].mean(0), self.faces[face, :-1]


def _ends(faces: np.ndarray) -> list[int]:
    """In one dimension, the tightest lower and upper bound."""
    return [int(np.where(side * faces[:, 0] > 0, faces[:, 1], -np.inf).argmax()) for side in (-1, 1)]


def deepest(faces: np.ndarray) -> np.ndarray | None:
    """The Chebyshev centre of a bounded polytope; None if it has no inside."""
    if faces.shape[1] == 2:
        below, above = faces[_ends(faces), 1]
        return np.array([(below - above) / 2]) if -above - below > _SHORTEST else None
    radius = np.eye(faces.shape[1])[-1]
    bounds = np.column_stack([faces[:, :-1], np.ones(len(faces))])
    centre = scipy.optimize.linprog(-radius, bounds, -faces[:, -1], bounds=(None, None)).x
    is_inside = centre is not None and (faces @ np.append(centre[:-1], 1)).max() < -_THINNEST
    return centre[:-1] if is_inside else None


def regions(
    box: Box, start: np.ndarray | None = None, leads_on: Callable[[Region], bool] = lambda region: True
) -> Iterator[Region]:
    """Those that can be reached from a point, by default the middle. The nearest to the middle come first."""
    known: dict[bytes, Region] = {}
    waiting: list[tuple[float, int, Region]] = []
    order = count()

    def cross(point: np.ndarray, direction: np.ndarray, origin: Region | None) -> None:
        size = np.clip(np.linalg.norm(point - box.zero), 1e-6 if len(point) == 1 else 0.1, 1)
        for step in _STEPS:
            if abs(beyond := point + step * size * direction).max() > 1:
                return
            actions = box.auditor.choices(box.weights(beyond)).best
            if (key := np.packbits(actions).tobytes()) not in known:
                known[key] = region = Region(box, actions)
                if region.centre is not None:
                    heapq.heappush(waiting, (float(np.linalg.norm(region.nearest)), next(order), region))
            if known[key] is not origin and known[key].centre is not None:
                return

    askew = np.sqrt(np.arange(2, 2 + box.axes.shape[1]) + np.pi) / 4  # along no face, as the start may be
    cross(0 * askew if start is None else start, askew, None)
    while waiting:
        *_, region = heapq.heappop(waiting)
        yield region
        if leads_on(region):
            for point, direction in region.exits():
                cross(point, direction, region)
