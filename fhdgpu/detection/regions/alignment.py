"""Finding the view and the similarity transform whose raw colors best match a group of regions, on the host."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...backends import offsets_of
from ...backends.host import N_POLAR_ANGLES, match_rotations, refine_similarities
from ..imaging.drawing import SimilarityPose, angle_of
from .samples import COARSE_BLUR, FINE_BLUR, RING_RADII, SampledView, blur

# A group may lack a part of its object, or hold some background. So these guesses of the object's center and size
# are tried. Each is a shift x + iy from the group's centroid and a size, in units of the group's own size.
_HEXAGON = np.exp(2j * np.pi * np.arange(6) / 6)
_GUESSES = np.array(
    [
        (0, 1),
        (0, 0.9),
        (0, 1.12),
        *((0.08 * direction, 1) for direction in _HEXAGON),
        *((0.12j * direction, 1.14) for direction in _HEXAGON),
        *((0.24 * direction, 1.3) for direction in _HEXAGON),
    ]
)
_N_STARTS = 14  # views that go on from the search over rotations to refinement


class _RefinementRound(NamedTuple):
    """One round of Gauss-Newton refinement, after which only the best poses go on."""

    is_fine: bool  # whether it uses the fine blur
    tolerance: float  # the distance in RGB that halves a point's agreement
    n_steps: int
    n_kept: int


_ROUNDS = (
    _RefinementRound(is_fine=False, tolerance=16, n_steps=3, n_kept=5),
    _RefinementRound(is_fine=False, tolerance=16, n_steps=7, n_kept=3),
    _RefinementRound(is_fine=True, tolerance=10, n_steps=8, n_kept=1),
)


class AlignedView(NamedTuple):
    """A view in a pose in which its raw colors were compared with a scene's."""

    view: int
    pose: SimilarityPose
    agreement: (
        float  # from 0 to 1: about the fraction of the view that the scene shows, in color and in detail
    )


class ViewAligner:
    """Aligns views with one RGBA scene, at scales within `scale_range`."""

    def __init__(self, pixels: np.ndarray, typical_size: float, scale_range: tuple[float, float]) -> None:
        floats = pixels.astype(np.float32)
        self._coarse = blur(floats, COARSE_BLUR * typical_size)
        self._fine = blur(floats, FINE_BLUR * typical_size)
        self._min_scale, self._max_scale = scale_range

    def align(
        self, views: Mapping[int, SampledView], center: complex, area: float, search_around: bool = True
    ) -> AlignedView | None:
        """Return the best view and pose for an object of about this centroid and area, if any has an allowed scale.

        Unless `search_around`, refinement starts only from exactly this centroid and area.
        """
        return self.refine(views, self._rough_poses(views, center, area, search_around))

    def _rough_poses(
        self, views: Mapping[int, SampledView], center: complex, area: float, search_around: bool
    ) -> list[tuple[int, SimilarityPose]]:
        """Compare polar samples in every rotation, and return the best few views' ids, each with its best pose."""
        guesses = _GUESSES if search_around else _GUESSES[:1]
        shifts, sizes = guesses.T * math.sqrt(area)
        centers = center + shifts
        costs, rotations = match_rotations(
            self._coarse,
            np.column_stack([centers.real, centers.imag, sizes.real]),
            RING_RADII,
            np.concatenate([view.polar_samples for view in views.values()]),
            offsets_of([len(view.polar_samples) for view in views.values()]),
        )
        scales = sizes.real[:, None] / np.sqrt([view.area for view in views.values()])  # (guesses, views)
        costs[(scales < 0.9 * self._min_scale) | (scales > 1.1 * self._max_scale)] = np.inf
        best_guesses = costs.argmin(axis=0)
        best_costs = costs.min(axis=0)

        ids = list(views)
        poses = []
        for i in np.argsort(best_costs, kind="stable")[:_N_STARTS].tolist():
            if best_costs[i] < np.inf:
                guess = best_guesses[i]
                mirrored, rotation = divmod(int(rotations[guess, i]), N_POLAR_ANGLES)
                angle = -rotation * 360 / N_POLAR_ANGLES
                poses.append(
                    (ids[i], SimilarityPose(centers[guess], angle, scales[guess, i], bool(mirrored)))
                )
        return poses

    def refine(
        self, views: Mapping[int, SampledView], starts: Sequence[tuple[int, SimilarityPose]]
    ) -> AlignedView | None:
        """Refine pairs of a view's id and a pose, and return the best result that has an allowed scale, if any."""
        if not starts:
            return None
        ids = np.array([id for id, _ in starts])
        poses = np.array(
            [(pose.center, pose.factor, -1 if pose.mirrored else 1) for _, pose in starts], complex
        )
        for is_fine, tolerance, n_steps, n_kept in _ROUNDS:
            scene = self._fine if is_fine else self._coarse
            points = [views[id].fine_points if is_fine else views[id].coarse_points for id in ids.tolist()]
            color_and_detail = refine_similarities(scene, np.array(points), poses, tolerance, n_steps)
            agreements = np.sqrt(color_and_detail.prod(axis=1))
            scales = np.abs(poses[:, 1])
            agreements *= (scales >= self._min_scale) & (scales <= self._max_scale)
            best = np.argsort(-agreements, kind="stable")[:n_kept]
            ids = ids[best]
            poses = poses[best]
        agreement = float(agreements.max())
        if not agreement:
            return None
        center, factor, x_sign = poses[0].tolist()
        pose = SimilarityPose(center, angle_of(factor), abs(factor), mirrored=x_sign.real < 0)
        return AlignedView(int(ids[0]), pose, agreement)
