"""Finding the view and the similarity transform whose raw colors best match a group of regions.

One FFT along rings of samples tries all rotations, and robust Gauss-Newton steps refine the best. Verification's fit
cannot stand in for these: it ignores brightness and color, and so loses partly hidden objects that have little detail.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..imaging.transforms import Pose, similarity
from ..proposals.proposal import Proposal
from .samples import (
    COARSE_BLUR,
    FINE_BLUR,
    NEIGHBORS,
    RINGS,
    ROTATIONS,
    SLOPE_NOISE,
    SampledView,
    Samples,
    blur,
    colors_and_slopes,
    ring_spectra,
    values_at,
)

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
# Mirroring the scene's rings has the effect of mirroring every view.
_BOTH_RINGS = np.stack([RINGS, -RINGS.conj()], axis=1)[:, :, None]  # (rotations, 2, 1, rings)

_MAX_GAIN = 1.15
_DAMPING = np.diag([1.0, 1, 1000, 1000])  # It is larger for growth and rotation, which move points further.
_STEP_STRETCH = 1.4  # Robust weights shorten a Gauss-Newton step, and this makes up for it.
_MAX_STEP = 6  # pixels
_CONVERGED_STEP = 0.1  # pixels
# About how many pixels a point moves for a unit of shift, and of growth or rotation.
_LEVERS = np.array([1, 40])
_ONES = np.ones(3, np.float32)


class _RefinementRound(NamedTuple):
    """One round of Gauss-Newton refinement, after which only the best poses go on."""

    is_fine: bool  # whether it uses the fine blur
    tolerance: float  # the distance in RGB that halves a point's agreement
    n_steps: int
    n_kept: int
    min_agreement: float  # If no pose has more, the alignment is given up.


_ROUNDS = (
    _RefinementRound(is_fine=False, tolerance=16, n_steps=3, n_kept=5, min_agreement=0.2),
    _RefinementRound(is_fine=False, tolerance=16, n_steps=7, n_kept=3, min_agreement=0.25),
    _RefinementRound(is_fine=True, tolerance=10, n_steps=8, n_kept=1, min_agreement=0),
)


class ViewAligner:
    """Aligns views with one RGBA scene, at scales within `scale_range`."""

    def __init__(self, pixels: np.ndarray, typical_size: float, scale_range: tuple[float, float]) -> None:
        floats = pixels[..., :3].astype(np.float32)
        self._coarse = blur(floats, COARSE_BLUR * typical_size)
        self._fine = blur(floats, FINE_BLUR * typical_size)
        self._min_scale, self._max_scale = scale_range

    def align(
        self, views: Mapping[int, SampledView], center: complex, area: float, search_around: bool = True
    ) -> Proposal | None:
        """Return the best view and pose for an object of about this centroid and area, if any has an allowed scale.

        The support is the agreement of raw colors: about the fraction of the view that the scene shows, in color and
        in detail. Unless `search_around`, refinement starts only from exactly this centroid and area.
        """
        ids, poses, are_mirrored = self._rough_poses(views, center, area, search_around)
        if not len(ids):
            return None
        for is_fine, tolerance, n_steps, n_kept, min_agreement in _ROUNDS:
            scene = self._fine if is_fine else self._coarse
            by_view = [views[id].fine if is_fine else views[id].coarse for id in ids.tolist()]
            samples = Samples(*map(np.array, zip(*by_view, strict=True)))
            samples.points.real[are_mirrored] *= -1
            samples.slopes[are_mirrored, 0] *= -1
            gains = _gauss_newton(scene, samples, poses, tolerance, n_steps)
            scales = np.abs(poses[:, 1])
            agreements = _agreements(scene, samples, poses, gains, tolerance)
            agreements *= (scales >= self._min_scale) & (scales <= self._max_scale)
            if agreements.max() <= min_agreement:
                return None
            best = np.argsort(-agreements, kind="stable")[:n_kept]
            ids, poses, are_mirrored = ids[best], poses[best], are_mirrored[best]
        center, factor = poses[0].tolist()
        view = int(ids[0])
        pose = Pose(similarity(center, factor * math.sqrt(views[view].area), bool(are_mirrored[0])))
        return Proposal(view, pose, float(agreements.max()))

    def _rough_poses(
        self, views: Mapping[int, SampledView], center: complex, area: float, search_around: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Correlate rings of colors in every rotation, and return the best few views.

        The results are their ids, their best poses as `_gauss_newton` takes them, and whether those are mirrored.
        """
        guesses = _GUESSES if search_around else _GUESSES[:1]
        shifts, sizes = guesses.T * math.sqrt(area)
        centers = center + shifts
        scene_rings = ring_spectra(values_at(self._coarse, centers[:, None] + sizes[:, None] * _BOTH_RINGS))
        view_rings = np.stack([view.rings for view in views.values()], axis=1).conj()
        products = scene_rings.reshape(len(ROTATIONS), 2 * len(guesses), -1) @ view_rings.transpose(0, 2, 1)
        correlations = fft.ifft(products, axis=0).real.reshape(-1, len(guesses), len(views))
        scales = sizes.real[:, None] / np.sqrt([view.area for view in views.values()])  # (guesses, views)
        is_allowed = (scales >= 0.9 * self._min_scale) & (scales <= 1.1 * self._max_scale)
        by_guess = correlations.max(axis=0) * is_allowed
        by_view = by_guess.max(axis=0)

        best = np.argsort(-by_view, kind="stable")[:_N_STARTS]
        best = best[by_view[best] > 0]
        guess = by_guess[:, best].argmax(axis=0)
        rotations, are_mirrored = np.divmod(correlations[:, guess, best].argmax(axis=0), 2)
        factors = scales[guess, best] * ROTATIONS[np.where(are_mirrored, -rotations, rotations)]
        poses = np.column_stack([centers[guess], factors]).astype(np.complex64)
        return np.array(list(views))[best], poses, are_mirrored.astype(bool)


def _gauss_newton(
    scene: np.ndarray, samples: Samples, poses: np.ndarray, tolerance: float, n_steps: int
) -> np.ndarray:
    """Refine poses in place by robust steps, and return the (views, 1, 1) gains on the views' brightness.

    `samples` has a first axis for the views. A pose is a complex center and factor, and puts the point z on the scene
    at center + factor · z.
    """
    n_views = len(poses)
    centers, factors = poses[:, :1], poses[:, 1:]
    changes = samples.changes().reshape(n_views, 4, -1)
    brightness = samples.colors @ _ONES
    gains = np.ones((n_views, 1, 1), np.float32)
    for _ in range(n_steps):
        observed = values_at(scene, centers + factors * samples.points)
        errors = gains * samples.colors - observed
        # This is the Geman-McClure weight, under which a point that is hidden hardly counts.
        weights = 1 / (1 + errors**2 @ _ONES / (2 * tolerance) ** 2) ** 2
        ratios = (weights * (observed @ _ONES)).sum(axis=1) / ((weights * brightness).sum(axis=1) + 1e-9)
        gains[:, 0, 0] = ratios.clip(1 / _MAX_GAIN, _MAX_GAIN)

        weighted = changes * weights.repeat(3, axis=1)[:, None]
        normal_matrices = weighted @ changes.transpose(0, 2, 1) + _DAMPING
        solutions = np.linalg.solve(normal_matrices, weighted @ errors.reshape(n_views, -1, 1))
        # A step is the shift, and the factor's change.
        steps = _STEP_STRETCH * solutions.reshape(n_views, 4).view(complex)
        lengths = np.abs(steps) @ _LEVERS
        steps *= _MAX_STEP / np.maximum(lengths, _MAX_STEP)[:, None]
        poses += factors * steps
        if lengths.max() < _CONVERGED_STEP:
            break
    return gains


def _agreements(
    scene: np.ndarray, samples: Samples, poses: np.ndarray, gains: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return, for the arguments and results of `_gauss_newton`, the geometric mean of two agreements from 0 to 1.

    One is that of the colors, in which an error of `tolerance` in a flat area scores one half. The other is that of
    the gradients.
    """
    centers, factors = poses.T[..., None, None]
    # The neighbors lie along the view's axes, so their differences compare with the view's slopes.
    colors, slopes = colors_and_slopes(
        values_at(scene, centers + factors * (samples.points[:, None] + NEIGHBORS))
    )
    expected_slopes = gains[..., None] * samples.slopes
    squared_slopes = (expected_slopes**2 @ _ONES).sum(axis=1)
    slope_errors = ((slopes - expected_slopes) ** 2 @ _ONES).sum(axis=1)
    color_errors = (colors - gains * samples.colors) ** 2 @ _ONES
    # On an edge, a misalignment of one pixel changes the color by the slope, so that much more is tolerated.
    color = (1 / (1 + color_errors / (tolerance**2 + squared_slopes))).mean(axis=1)
    # A point's gradient counts as far as it stands out from noise, and no further.
    weights = squared_slopes / (squared_slopes + SLOPE_NOISE)
    detail = (weights * np.maximum(1 - slope_errors / (squared_slopes + 0.5), 0)).sum(axis=1)
    return np.sqrt(color * detail / (weights.sum(axis=1) + 0.01))
