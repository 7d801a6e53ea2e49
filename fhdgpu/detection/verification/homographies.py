"""Fitting the homographies that map templates onto images, by Lucas-Kanade steps on a batch of poses at once.

Each cell of a template has its own gain and its own offset in each channel, so shading and colored light do not move
the fit, and a cell that correlates badly loses its weight. Points on the template's contour are drawn to the nearest
edge of either polarity, since the background is unknown. OpenCV's `findTransformECC` has neither.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from ..imaging.pyramid import interpolate
from ..imaging.renderings import Rendering
from ..imaging.templates import CELL_NOISE, GENERATORS, RGB, Cells, Contour

Part = TypeVar("Part", Cells, Contour)
_Sampler = Callable[[np.ndarray], np.ndarray]  # from (poses, ..., 2) points to (poses, ..., 4) values

_EDGE_NOISE = 40.0  # the squared step of color between neighboring pixels that is as likely noise as an edge
_CONTOUR_POINT_WEIGHT = 0.25  # against a cell's
_GAIN_RANGE = (0.25, 3.0)  # what a change of light can explain
_CONVERGED_STEP = 0.04  # pixels
_MAX_STEP = 1.5  # pixels
_DAMPING = (0.05, 0.05, 0.02, 0.02)  # of the shifts, growth and rotation
_LEVERS = np.array([1, 1, *[0.5] * 6])  # All parameters but the shifts act through about half a unit.
# The image is sampled this many pixels outward from each contour point, and an edge may lie between inner samples.
_PROFILE = np.arange(-3.5, 4, dtype=np.float32)
_EDGE_OFFSETS = _PROFILE[1:-2] + 0.5


class TemplateMatch(NamedTuple):
    """How an image compares with a template under a homography."""

    detail: float  # the mean correlation of the cells, weighted by their contrast in the template
    visible: float  # the fraction of the cells that lie on opaque pixels of the image
    contour: float  # the fraction of the visible contour that has an edge along it


class _Observation(NamedTuple):
    """What images show under their templates' cells, as (poses, cells) arrays."""

    is_visible: np.ndarray
    variances: np.ndarray  # summed over the pixels and channels
    products: np.ndarray  # (poses, cells, 3): with each row of `Cells.basis`


def fit_homographies(
    images: Sequence[np.ndarray],
    templates: Sequence[Rendering],
    homographies: np.ndarray,
    size: int,
    n_steps: int,
    stiffness: float,
) -> list[TemplateMatch]:
    """Refine in place (poses, 3, 3) homographies from templates into images, and compare the two under the results.

    The images are uint8 RGBA, and what lies beyond them is like their outermost pixels. `size` is the templates'
    pixels in one unit of object coordinates. `stiffness` is how strongly stretch and shear are held at their starting
    values, and perspective at zero. Each pose stops when it has converged.
    """
    if not images:
        return []
    cells = _stack([template.cells for template in templates])
    contour = _stack([template.contour for template in templates])
    n_poses = len(images)
    motions = np.hstack([cells.motions.reshape(n_poses, -1, len(GENERATORS)), contour.motions])
    sample = _sampler(images, homographies)
    rest = _distortions(homographies) * (1, 1, 0, 0)
    springs = np.diag([*_DAMPING, *[stiffness] * 4])
    is_moving = np.ones(n_poses, bool)
    for steps_left in range(n_steps, -1, -1):
        seen = _observe(cells, sample(cells.points))
        qualities, offsets, is_visible = _find_edges(contour, sample)
        if not steps_left or not is_moving.any():
            break

        # Each constraint asks one point to move along one direction by its pull over its weight, in pixels.
        cell_weights, cell_pulls = _cell_constraints(cells, seen)
        # A Cauchy weight keeps a far edge, which may belong to something else, from pulling hard.
        edge_weights = _CONTOUR_POINT_WEIGHT * qualities / (1 + 0.7 * offsets**2)
        weights = np.hstack([cell_weights.reshape(n_poses, -1), edge_weights])
        pulls = np.hstack([cell_pulls.reshape(n_poses, -1), edge_weights * offsets]) / size
        normal_matrices = (motions * weights[..., None]).transpose(0, 2, 1) @ motions + springs
        targets = (pulls[:, None] @ motions)[:, 0]
        targets[:, len(_DAMPING) :] -= stiffness * (_distortions(homographies) - rest)
        changes = np.linalg.solve(normal_matrices, targets[..., None])[..., 0]

        # Cells that correlate badly pull less than they should, so a step is stretched, up to the longest allowed.
        lengths = size * np.linalg.norm(changes * _LEVERS, axis=1)
        changes *= (is_moving * np.minimum(1.3, _MAX_STEP / np.maximum(lengths, 1e-9)))[:, None]
        homographies += homographies @ (changes @ GENERATORS.reshape(-1, 9)).reshape(-1, 3, 3)
        homographies /= homographies[:, 2:, 2:]
        is_moving &= lengths > _CONVERGED_STEP

    # This is a soft count, in which a point counts less if its edge is faint, oblique or far.
    on_edges = (qualities * np.exp(-0.6 * offsets**2)).sum(axis=1) / np.maximum(is_visible.sum(axis=1), 1)
    rows = np.column_stack([*_summarize_cells(cells, seen), on_edges])
    return [TemplateMatch(*row) for row in rows.tolist()]


def _stack(parts: Sequence[Part]) -> Part:
    """Return several templates' cells or contours with a first axis for the poses. Zeros pad the shorter ones."""
    length = max(1, *(len(part.points) for part in parts))

    def padded(fields: Sequence[np.ndarray]) -> np.ndarray:
        stacked = np.zeros((len(fields), length, *fields[0].shape[1:]), np.float32)
        for row, field in zip(stacked, fields, strict=True):
            row[: len(field)] = field
        return stacked

    return type(parts[0])(*map(padded, zip(*parts, strict=True)))


def _sampler(images: Sequence[np.ndarray], homographies: np.ndarray) -> _Sampler:
    """Return a function that gives each image's RGBA values where its homography, by then, maps its points."""
    # Many poses share an image, and one call for all of them is much faster than one for each.
    identities = np.array([id(image) for image in images])
    groups = [np.flatnonzero(identities == identity) for identity in np.unique(identities)]

    def sample(points: np.ndarray) -> np.ndarray:
        rows = points.reshape(len(points), 1, -1, 2)
        positions = np.concatenate(list(map(cv2.perspectiveTransform, rows, homographies)))
        values = np.empty((*positions.shape[:2], 4), np.uint8)
        for group in groups:
            values[group] = interpolate(images[group[0]], positions[group])
        return values.reshape(*points.shape[:-1], 4)

    return sample


def _observe(cells: Cells, samples: np.ndarray) -> _Observation:
    """Reduce the (poses, cells, pixels, 4) RGBA samples under the cells to their sums."""
    n_poses, n_cells, n_pixels, _ = samples.shape
    colors = (samples * cells.masks).reshape(n_poses, n_cells, -1)
    sums = colors @ np.tile(np.eye(4, dtype=np.float32), (n_pixels, 1))
    squares = np.einsum("pci,pci->pc", colors, colors)
    return _Observation(
        is_visible=(samples[..., 3] @ np.ones(n_pixels, np.float32) >= 128 * n_pixels) & (cells.areas > 0),
        variances=np.maximum(squares - sums**2 @ RGB / np.maximum(cells.areas, 1), 0),
        products=(cells.basis @ colors[..., None])[..., 0],
    )


def _cell_constraints(cells: Cells, seen: _Observation) -> tuple[np.ndarray, np.ndarray]:
    """Return the (poses, cells, 2) weights and pulls of each cell's Lucas-Kanade constraints along its two axes."""
    # The cell's gain equalizes the two contrasts. Its weight grows with the correlation that remains, and is
    # divided by its gradient energy so that strong edges count no more than faint ones.
    noise = 0.25 * CELL_NOISE * np.maximum(cells.areas, 1)
    expected = cells.products[..., 0] + noise
    products = seen.products * np.sqrt(expected / (seen.variances + noise))[..., None]
    trust = (0.05 + np.maximum(products[..., 0] / expected, 0) ** 2) * cells.weights * seen.is_visible
    weights = (2 * trust / (cells.energies[..., 0] + cells.energies[..., 1] + noise))[..., None]
    return weights * cells.energies, weights * (cells.products - products)[..., 1:]


def _find_edges(contour: Contour, sample: _Sampler) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the image's edge nearest to each contour point. `sample` gives the images' RGBA values at points.

    Return three (poses, points) arrays: the edge's quality from 0 to 1, its distance outward in pixels, and whether the
    point is visible.
    """
    across = contour.points[:, None] + _PROFILE[:, None, None] * contour.normals[:, None]
    colors = sample(across).swapaxes(0, 1)
    # The sample just inside the contour decides, and the points at the origin are padding.
    is_visible = (colors[len(_PROFILE) // 2 - 1, ..., 3] >= 128) & contour.points.any(axis=2)
    profile = np.sqrt(_squared_distances(colors[1:], colors[:-1]))
    # The best edge is a local maximum that is strong and near the middle.
    is_peak = (profile[1:-1] >= profile[:-2]) & (profile[1:-1] > profile[2:]) & is_visible
    best = (is_peak * profile[1:-1] / (1 + 0.5 * _EDGE_OFFSETS[:, None, None] ** 2)).argmax(axis=0)
    at_best = best * best.size + np.arange(best.size).reshape(best.shape)
    before, peak, after = (profile[i:].take(at_best) for i in range(3))
    # A parabola through the peak gives the edge's distance from the point to a fraction of a pixel.
    has_edge = is_peak.take(at_best)
    curvatures = np.maximum(2 * peak - before - after, 1e-6)
    offsets = _EDGE_OFFSETS[best] + has_edge * (after - before) / 2 / curvatures

    # An edge that follows the contour changes color across it, and hardly along it.
    edges = contour.points + offsets[..., None] * contour.normals
    half_tangents = contour.normals @ np.array([[0, 0.5], [-0.5, 0]], np.float32)
    ends = sample(np.stack([edges + half_tangents, edges - half_tangents], axis=1))
    along = _squared_distances(ends[:, 0], ends[:, 1])
    return has_edge * peak**2 / (peak**2 + 6 * along + _EDGE_NOISE), offsets, is_visible


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the squared distances in RGB between two arrays of RGBA values."""
    return np.subtract(first, second, dtype=np.float32, order="C") ** 2 @ RGB


def _distortions(homographies: np.ndarray) -> np.ndarray:
    """Return the (poses, 4) stretch, shear and two tilts of homographies at the origin. A similarity has none.

    *Stretch* compares the lengths of the Jacobian's two columns, and *shear* measures how far they are from
    perpendicular.
    """
    jacobians = homographies[:, :2, :2] - homographies[:, :2, 2:] * homographies[:, 2:, :2]
    xx, xy, _, yy = (jacobians.transpose(0, 2, 1) @ jacobians).reshape(-1, 4).T
    return np.column_stack([(xx - yy) / (2 * (xx + yy)), xy / (xx + yy), homographies[:, 2, :2]])


def _summarize_cells(cells: Cells, seen: _Observation) -> tuple[np.ndarray, np.ndarray]:
    """Return each pose's `detail` and `visible`, as `TemplateMatch` defines them."""
    own_variances = cells.products[..., 0]
    covariances = seen.products[..., 0]
    weights = cells.weights * seen.is_visible
    # The common gain is a geometric mean over the cells, which count by their contrast and squared correlation.
    trust = weights * np.maximum(covariances, 0) ** 2 / (seen.variances * own_variances + 1)
    log_ratios = np.log((seen.variances + 1) / (own_variances + 1))
    mean_log_ratios = (trust * log_ratios).sum(axis=1) / (trust.sum(axis=1) + 1e-9)
    gains = np.exp(mean_log_ratios / 2).clip(*_GAIN_RANGE)[:, None]

    # As in SSIM, this similarity is 1 only if the cell correlates perfectly and has the expected contrast.
    noise = CELL_NOISE * np.maximum(cells.areas, 1)
    similarities = 2 * gains * covariances / (gains**2 * own_variances + seen.variances + 0.05 * noise)
    n_cells = np.count_nonzero(cells.areas, axis=1)
    return (
        (weights * similarities).sum(axis=1) / (weights.sum(axis=1) + 1e-9),
        1 - (n_cells - seen.is_visible.sum(axis=1)) / np.maximum(n_cells, 1),
    )
