"""Which view, in which placement, best explains a part of a scene. It runs on the host."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import offsets_of
from ..backends.host import TURNS, refine_poses, sweep_turns
from .placement import Placement
from .views import COARSE, FINE, RADII, View, blurred

# A group may lack a part of its object, or hold some background. So frames are tried around it: shifts of
# the center in units of the root of its area, and sizes.
_RING = np.exp(2j * np.pi * np.arange(6) / 6)
_FRAMES = np.array(
    [(0, 1), (0, 0.9), (0, 1.12), *((0.08 * at, 1) for at in _RING), *((0.12j * at, 1.14) for at in _RING)]
    + [(0.24 * at, 1.3) for at in _RING]
)
# Differences of color, as lengths in RGB, that halve a point's agreement under each blur.
_COARSE_TOLERANCE, _FINE_TOLERANCE = 16, 10
_STARTS = 14


@dataclass(frozen=True)
class Fit:
    view: int
    placement: Placement
    agreement: float  # from 0 to 1: about the share of the view that the scene shows, in color and in detail


class Aligner:
    """A scene, ready for views to be laid over it."""

    def __init__(self, pixels: np.ndarray, usual_side: float, scales: tuple[float, float]) -> None:
        floats = pixels.astype(np.float32)
        self._coarse, self._fine = blurred(floats, COARSE * usual_side), blurred(floats, FINE * usual_side)
        self._scales = scales

    def sweep(
        self, views: Mapping[int, View], center: complex, area: float, around: bool = True
    ) -> list[tuple[int, Placement]]:
        """The most likely placements of these views on a region with that centroid and area."""
        shifts, sizes = _FRAMES[: None if around else 1].T * math.sqrt(area)
        centers, ids, known = center + shifts, list(views), views.values()
        costs, turns = sweep_turns(
            self._coarse,
            np.column_stack([centers.real, centers.imag, sizes.real]),
            RADII,
            np.concatenate([view.spokes for view in known]),
            offsets_of([len(view.spokes) for view in known]),
        )
        scales = sizes.real[:, None] / np.sqrt([view.area for view in known])
        costs[(scales < 0.9 * self._scales[0]) | (scales > 1.1 * self._scales[1])] = np.inf
        frames, least = costs.argmin(axis=0), costs.min(axis=0)
        starts = []
        for i in np.argsort(least, kind="stable")[:_STARTS].tolist():
            mirrored, turn = divmod(int(turns[frames[i], i]), TURNS)
            if least[i] < np.inf:
                pose = -turn * 360 / TURNS, scales[frames[i], i], bool(mirrored)
                starts.append((ids[i], Placement(centers[frames[i]], *pose)))
        return starts

    def refine(self, views: Mapping[int, View], starts: Sequence[tuple[int, Placement]]) -> Fit | None:
        """The best that any start leads to, at a scale within the limits."""
        if not starts:
            return None
        ids = np.array([id for id, _ in starts])
        poses = np.array([(at.center, at.factor, -1 if at.mirrored else 1) for _, at in starts], complex)
        for scene, name, tolerance, steps, kept in (
            (self._coarse, "coarse", _COARSE_TOLERANCE, 3, 5),
            (self._coarse, "coarse", _COARSE_TOLERANCE, 7, 3),
            (self._fine, "fine", _FINE_TOLERANCE, 8, 1),
        ):
            points = np.array([getattr(views[id], name) for id in ids.tolist()])
            agreements = np.sqrt(refine_poses(scene, points, poses, tolerance, steps).prod(axis=1))
            scales = np.abs(poses[:, 1])
            agreements *= (scales >= self._scales[0]) & (scales <= self._scales[1])
            best = np.argsort(-agreements, kind="stable")[:kept]
            ids, poses, agreement = ids[best], poses[best], float(agreements[best[0]])
        center, factor, sign = poses[0].tolist()
        return Fit(int(ids[0]), Placement.of(center, factor, sign.real < 0), agreement) if agreement else None
