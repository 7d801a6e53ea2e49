"""Fitting the homography that maps a template onto an image, by Lucas-Kanade steps. It has no twin on a GPU.

A template's pixels are grouped into small square *cells*. Each cell has its own gain and its own offset in each
channel, so shading and colored light do not move the fit, and a cell that correlates badly loses its weight.
Points on the template's contour are drawn to the nearest edge of either polarity, since the background is unknown.

Template coordinates start at the object's centroid, and their unit is the square root of its area.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from . import simd
from .alignment import solve_in_place
from .jit import inline, inner, jit

#: The variance of a pixel, summed over the channels, that is as likely noise as detail.
CELL_NOISE = 20.0

# The parameters of a small change of the homography, in template coordinates.
_SHIFT_X, _SHIFT_Y, _GROWTH, _ROTATION, _STRETCH, _SHEAR, _TILT_X, _TILT_Y, _N_PARAMETERS = range(9)
# The columns of the table of moments: a cell's variance in the image, and its covariance with the template.
_VARIANCE, _COVARIANCE = range(2)

_EDGE_NOISE = 40.0  # the squared step of color between neighboring pixels that is as likely noise as an edge
_EDGE_SEARCH_RADIUS = 3  # pixels to each side of the contour
_CONTOUR_POINT_WEIGHT = 0.25  # against a cell's
_MIN_GAIN = 0.25
_MAX_GAIN = 3.0
_CONVERGED_STEP = 0.04  # pixels
_MAX_STEP = 1.5  # pixels


class CellField(IntEnum):
    """The columns of `CellTemplate.cells`.

    X and Y are the cell's center. The two-letter fields are sums, over the cell's pixels and channels, of products of
    the centered color values (V) and their slopes (X and Y). WEIGHT, from 0 to 1, is how far the cell's contrast stands
    out from noise.
    """

    X, Y, VV, XX, XY, YY, XV, YV, WEIGHT = range(9)


class CellTemplate(NamedTuple):
    """An object at one resolution, with its pixels grouped into cells."""

    size: float  # pixels in one unit of template coordinates
    points: np.ndarray  # (points, 2) float32 x and y, cell after cell
    values: np.ndarray  # (points, 3, 4) float32 color, x slope and y slope, each without its cell's mean
    starts: np.ndarray  # (cells + 1,) int64: where each cell's points begin
    cells: np.ndarray  # (cells, len(CellField)) float64
    contour: np.ndarray  # (contour points, 4) float64 x, y and the outward unit normal


class TemplateMatch(NamedTuple):
    """How an image compares with a template under a homography."""

    detail: float  # the mean correlation of the cells, weighted by their contrast in the template
    corners: float  # a soft count of the cells that correlate closely and have edges in two directions
    contour: float  # the fraction of the contour that has an edge along it
    visible: float  # the fraction of the cells that lie on opaque pixels of the image


def fit_homography(
    image: np.ndarray, template: CellTemplate, homography: np.ndarray, n_steps: int, stiffness: float
) -> TemplateMatch:
    """Refine in place a homography from a template into a uint8 RGBA image, and compare the two under the result.

    `stiffness` is how strongly stretch and shear are held at their starting values, and perspective at zero.
    """
    system = np.empty((_N_PARAMETERS + 2, _N_PARAMETERS + 1))
    moments = np.empty((len(template.cells), 2))
    profile = np.empty(2 * _EDGE_SEARCH_RADIUS + 1)
    return TemplateMatch(*_fit(image, template, homography, n_steps, stiffness, system, moments, profile))


@inline
def _project(homography: np.ndarray, x: float, y: float) -> tuple[float, float]:
    """Return the x and y to which a homography maps a point. Points behind the camera land far away."""
    inverse_depth = 1 / max(homography[2, 0] * x + homography[2, 1] * y + homography[2, 2], 1e-3)
    return (
        (homography[0, 0] * x + homography[0, 1] * y + homography[0, 2]) * inverse_depth,
        (homography[1, 0] * x + homography[1, 1] * y + homography[1, 2]) * inverse_depth,
    )


@inline
def _is_inside(image: np.ndarray, x: float, y: float) -> bool:
    """Return whether a point lies on one of the image's pixels, whose centers have integer coordinates."""
    return (x >= -0.5) & (x <= image.shape[1] - 0.5) & (y >= -0.5) & (y <= image.shape[0] - 0.5)


@inline
def _load_pixel(image: np.ndarray, index: int) -> object:
    """Return the four bytes of the flattened image from `index` on, as a float32 vector."""
    return simd.cast(simd.load(image, index, 4), np.float32)


@inline
def _interpolate(image: np.ndarray, x: float, y: float) -> object:
    """Return the bilinear RGBA value at a point, as a vector. The image, of at least 2 × 2, repeats its edges."""
    x = min(x, image.shape[1] - 1.001) if x > 0 else 0.0
    y = min(y, image.shape[0] - 1.001) if y > 0 else 0.0
    column = int(x)
    row = int(y)
    row_stride = 4 * image.shape[1]
    top_left = row * row_stride + 4 * column
    above = _load_pixel(image, top_left)
    above += (_load_pixel(image, top_left + 4) - above) * (x - column)
    below = _load_pixel(image, top_left + row_stride)
    below += (_load_pixel(image, top_left + row_stride + 4) - below) * (x - column)
    return above + (below - above) * (y - row)


@inline
def _sum_rgb(vector: object) -> float:
    """Return the sum of an RGBA vector's first three lanes."""
    return np.float64(simd.total(simd.where(simd.arange(4) < 3, vector, 0.0)))


@inline
def _alpha(vector: object) -> float:
    """Return an RGBA vector's last lane."""
    return np.float64(simd.total(simd.where(simd.arange(4) == 3, vector, 0.0)))


@inner
def _add_constraint(
    system: np.ndarray,
    point: tuple[float, float],
    tensor: tuple[float, float, float],
    pull: tuple[float, float],
) -> None:
    """Add to the normal equations that a template point should move by the vector u for which tensor · u = pull.

    `tensor` is the xx, xy and yy of a symmetric matrix. The last two rows of `system` are scratch.
    """
    x, y = point
    xx, xy, yy = tensor
    # These are the Jacobian's two rows: how far each parameter moves the point along x and along y.
    along_x = (1.0, 0.0, x, -y, x, y, -x * x, -x * y)
    along_y = (0.0, 1.0, y, x, -y, x, -x * y, -y * y)
    for i in range(_N_PARAMETERS):
        system[_N_PARAMETERS, i] = along_x[i]
        system[_N_PARAMETERS + 1, i] = along_y[i]
    row_stride = _N_PARAMETERS + 1
    jacobian_x = simd.load(system, _N_PARAMETERS * row_stride, 8)
    jacobian_y = simd.load(system, (_N_PARAMETERS + 1) * row_stride, 8)

    # The matrix gains Jᵀ · tensor · J, and the right side gains Jᵀ · pull.
    weighted_x = jacobian_x * xx + jacobian_y * xy
    weighted_y = jacobian_x * xy + jacobian_y * yy
    for i in range(_N_PARAMETERS):
        row = simd.load(system, i * row_stride, 8) + weighted_x * along_x[i] + weighted_y * along_y[i]
        simd.store(system, i * row_stride, row)
        system[i, _N_PARAMETERS] += pull[0] * along_x[i] + pull[1] * along_y[i]


@inner
def _compare_cells(
    image: np.ndarray, template: CellTemplate, homography: np.ndarray, system: np.ndarray, moments: np.ndarray
) -> None:
    """Add each cell's Lucas-Kanade constraint to `system`, and write its variance and covariance into `moments`.

    A *cell* is a small square of the template's pixels, with its own gain and color offset. Its row of `cells` holds
    sums of products of its centered values (V) and their slopes (X and Y). `values` has 12 floats for each pixel: the
    color and its two slopes, in four lanes each. `size` is the pixels in one unit of template coordinates. The
    variance is the image's under the cell, and the covariance is with the template; both are sums over pixels and
    channels.

    A cell whose center is outside the image, or on transparent pixels, gets a variance of −1 and no constraint.
    """
    size, points, values, starts, cells, _ = template
    for i in range(len(cells)):
        cell = cells[i]
        n_points = starts[i + 1] - starts[i]
        x, y = _project(homography, cell[CellField.X], cell[CellField.Y])
        central_color = _interpolate(image, x, y)
        if not _is_inside(image, x, y) or _alpha(central_color) < 128:
            moments[i, _VARIANCE] = -1.0
            continue

        # Sum the image's colors, their squares, and their products with the template's values and slopes.
        sums = squares = with_values = with_x_slopes = with_y_slopes = simd.zeros(np.float32, 4)
        for point in range(starts[i], starts[i + 1]):
            x, y = _project(homography, points[np.uintp(point), 0], points[np.uintp(point), 1])
            color = (
                _interpolate(image, x, y) - central_color
            )  # This keeps the squares small enough for float32.
            sums += color
            squares += color * color
            with_values += color * simd.load(values, 12 * point, 4)
            with_x_slopes += color * simd.load(values, 12 * point + 4, 4)
            with_y_slopes += color * simd.load(values, 12 * point + 8, 4)
        variance = max(_sum_rgb(squares - sums * sums / n_points), 0.0)
        covariance = _sum_rgb(with_values)
        moments[i, _VARIANCE] = variance
        moments[i, _COVARIANCE] = covariance

        # The cell's gain equalizes the two contrasts. Its weight grows with the correlation that remains, and is
        # divided by its gradient energy so that strong edges count no more than faint ones.
        noise = 0.25 * CELL_NOISE * n_points
        gain = math.sqrt((variance + noise) / (cell[CellField.VV] + noise))
        correlation = covariance / (gain * (cell[CellField.VV] + noise))
        trust = (0.05 + max(correlation, 0.0) ** 2) * cell[CellField.WEIGHT]
        weight = 2 * trust / (cell[CellField.XX] + cell[CellField.YY] + noise)
        pull_x = (cell[CellField.XV] - _sum_rgb(with_x_slopes) / gain) * weight / size
        pull_y = (cell[CellField.YV] - _sum_rgb(with_y_slopes) / gain) * weight / size
        tensor = (cell[CellField.XX] * weight, cell[CellField.XY] * weight, cell[CellField.YY] * weight)
        _add_constraint(system, (cell[CellField.X], cell[CellField.Y]), tensor, (pull_x, pull_y))


@inline
def _find_edge(
    image: np.ndarray, x: float, y: float, step_x: float, step_y: float, profile: np.ndarray
) -> int:
    """Write into `profile` the color steps along a line through (x, y), and return the index of the best edge.

    The line advances by (step_x, step_y). The best edge is a local maximum that is strong and near the middle. The
    result is 0 if there is none.
    """
    start = _EDGE_SEARCH_RADIUS + 0.5
    previous = _interpolate(image, x - start * step_x, y - start * step_y)
    for i in range(len(profile)):
        distance = i - _EDGE_SEARCH_RADIUS + 0.5
        color = _interpolate(image, x + distance * step_x, y + distance * step_y)
        profile[i] = math.sqrt(_sum_rgb((color - previous) * (color - previous)))
        previous = color

    peak = 0
    best_strength = 0.0
    for i in range(1, len(profile) - 1):
        strength = profile[i] / (1 + 0.5 * (i - _EDGE_SEARCH_RADIUS) ** 2)
        if strength > best_strength and profile[i] >= profile[i - 1] and profile[i] > profile[i + 1]:
            peak = i
            best_strength = strength
    return peak


@inner
def _compare_contour(
    image: np.ndarray, template: CellTemplate, homography: np.ndarray, system: np.ndarray, profile: np.ndarray
) -> float:
    """Add to `system` a constraint that draws each contour point along its normal to the image's nearest edge.

    A point is x, y and the outward unit normal, in template coordinates, whose unit is `template.size` pixels.
    `system` holds the normal equations for a change of the homography, and `profile` is scratch.

    Return the fraction of the points inside the image that lie on an edge. It is a soft count, in which a point counts
    less if its edge is faint, oblique or far.
    """
    size = template.size
    n_on_edges = 0.0
    n_inside = 0
    for point in template.contour:
        point_x, point_y, normal_x, normal_y = point[0], point[1], point[2], point[3]
        x, y = _project(homography, point_x, point_y)
        if not _is_inside(image, x, y):
            continue
        n_inside += 1
        outer_x, outer_y = _project(homography, point_x + normal_x / size, point_y + normal_y / size)
        step_x = outer_x - x
        step_y = outer_y - y
        peak = _find_edge(image, x, y, step_x, step_y, profile)
        if not peak:
            continue
        # A parabola through the peak gives the edge's distance from the point to a fraction of a pixel.
        curvature = profile[peak - 1] + profile[peak + 1] - 2 * profile[peak]
        offset = peak - _EDGE_SEARCH_RADIUS + 0.5 * (profile[peak - 1] - profile[peak + 1]) / curvature
        edge_x = x + offset * step_x
        edge_y = y + offset * step_y

        # An edge that follows the contour changes color across it, and hardly along it.
        ahead_x, ahead_y = _project(homography, point_x - normal_y / size, point_y + normal_x / size)
        tangent_x = (ahead_x - x) / 2
        tangent_y = (ahead_y - y) / 2
        along = _interpolate(image, edge_x + tangent_x, edge_y + tangent_y)
        along -= _interpolate(image, edge_x - tangent_x, edge_y - tangent_y)
        across = profile[peak] ** 2
        quality = across / (across + 6 * _sum_rgb(along * along) + _EDGE_NOISE)
        n_on_edges += quality * math.exp(-0.6 * offset**2)

        # A Cauchy weight keeps a far edge, which may belong to something else, from pulling hard.
        weight = _CONTOUR_POINT_WEIGHT * quality / (1 + 0.7 * offset**2)
        tensor = (weight * normal_x**2, weight * normal_x * normal_y, weight * normal_y**2)
        pull = weight * offset / size
        _add_constraint(system, (point_x, point_y), tensor, (pull * normal_x, pull * normal_y))
    return n_on_edges / max(n_inside, 1)


@inner
def _stretch_and_shear(homography: np.ndarray) -> tuple[float, float]:
    """Return how far a homography's Jacobian at the template's center is from a similarity, in two parameters.

    *Stretch* compares the lengths of the Jacobian's two columns, and *shear* measures how far they are from
    perpendicular. Both are 0 for a similarity. The center is the origin, and `homography[2, 2]` must be 1.
    """
    x_by_x = homography[0, 0] - homography[0, 2] * homography[2, 0]
    x_by_y = homography[0, 1] - homography[0, 2] * homography[2, 1]
    y_by_x = homography[1, 0] - homography[1, 2] * homography[2, 0]
    y_by_y = homography[1, 1] - homography[1, 2] * homography[2, 1]
    squared_width = x_by_x**2 + y_by_x**2
    squared_height = x_by_y**2 + y_by_y**2
    stretch = (squared_width - squared_height) / (2 * (squared_width + squared_height))
    shear = (x_by_x * x_by_y + y_by_x * y_by_y) / (squared_width + squared_height)
    return stretch, shear


@inner
def _add_priors(
    system: np.ndarray, homography: np.ndarray, start: tuple[float, float], stiffness: float
) -> None:
    """Damp the similarity parameters of the normal equations, and add springs of this stiffness on the other four.

    The parameters are two shifts, growth and rotation, and then stretch, shear and two tilts. `system` has the right
    side in its last column. Stretch and shear are pulled toward their values at the `start`, and the tilts, which are
    the perspective, toward zero.
    """
    stretch, shear = _stretch_and_shear(homography)
    distortions = (stretch - start[0], shear - start[1], homography[2, 0], homography[2, 1])
    for i in range(_STRETCH):
        system[i, i] += 0.05 if i < _GROWTH else 0.02
    for i in range(_STRETCH, _N_PARAMETERS):
        system[i, i] += stiffness
        system[i, _N_PARAMETERS] -= stiffness * distortions[i - _STRETCH]


@inner
def _apply_step(homography: np.ndarray, change: np.ndarray, size: float) -> float:
    """Compose the homography in place with a small `change` of the parameters, and return its length in pixels.

    The homography is multiplied on the right by I + [[growth + stretch, shear − rotation, shift x], [shear +
    rotation, growth − stretch, shift y], [tilt x, tilt y, 0]], and scaled to a last entry of 1. `size` is the pixels
    in one unit of template coordinates. The length is that of `change` as given.
    """
    # All parameters but the shifts act through a lever, which is about half a unit.
    squared_length = change[_SHIFT_X] ** 2 + change[_SHIFT_Y] ** 2
    for i in range(_GROWTH, _N_PARAMETERS):
        squared_length += 0.25 * change[i] ** 2
    length = size * math.sqrt(squared_length)
    # Cells that correlate badly pull less than they should, so a step is stretched, up to the longest allowed.
    factor = min(1.3, _MAX_STEP / max(length, 1e-9))

    for row in range(3):
        by_x = homography[row, 0]
        by_y = homography[row, 1]
        constant = homography[row, 2]
        homography[row, 0] += factor * (
            by_x * (change[_GROWTH] + change[_STRETCH])
            + by_y * (change[_SHEAR] + change[_ROTATION])
            + constant * change[_TILT_X]
        )
        homography[row, 1] += factor * (
            by_x * (change[_SHEAR] - change[_ROTATION])
            + by_y * (change[_GROWTH] - change[_STRETCH])
            + constant * change[_TILT_Y]
        )
        homography[row, 2] += factor * (by_x * change[_SHIFT_X] + by_y * change[_SHIFT_Y])
    normalization = 1 / homography[2, 2]
    for row in range(3):
        for column in range(3):
            homography[row, column] *= normalization
    return length


@inner
def _common_gain(cells: np.ndarray, moments: np.ndarray) -> float:
    """Return the ratio of the image's contrast to the template's, as a geometric mean over the cells that correlate.

    A cell's summed squares about its mean are `moments[i, _VARIANCE]` in the image and `CellField.VV` in the template,
    so its gain is the root of their ratio. Cells count by their contrast and their squared correlation. Adding 1 keeps
    flat cells from dividing by zero. The result is clamped to the gains that a change of light can explain.
    """
    log_sum = 0.0
    weights = 1e-9
    for i in range(len(cells)):
        variance = moments[i, _VARIANCE]
        if variance > 0 and moments[i, _COVARIANCE] > 0:
            squared_correlation = moments[i, _COVARIANCE] ** 2 / (variance * cells[i, CellField.VV] + 1)
            weight = cells[i, CellField.WEIGHT] * squared_correlation
            log_sum += weight * math.log((variance + 1) / (cells[i, CellField.VV] + 1))
            weights += weight
    return min(max(math.exp(log_sum / weights / 2), _MIN_GAIN), _MAX_GAIN)


@inner
def _summarize_cells(template: CellTemplate, moments: np.ndarray) -> tuple[float, float, float]:
    """Return the `detail`, `corners` and `visible` of a `TemplateMatch`, from the moments of the cells.

    A *cell* is a small square of the template's pixels. `moments` has the image's variance under each, or −1 if it is
    not visible, and its covariance with the template, whose own variance is `CellField.VV`. `detail` is the mean
    similarity of the visible cells, weighted by contrast. `corners` is a soft count of those that match closely and
    have edges in two directions. `visible` is their fraction of all cells.
    """
    cells = template.cells
    gain = _common_gain(cells, moments)
    detail = 0.0
    corners = 0.0
    weights = 1e-9
    n_visible = 0
    for i in range(len(cells)):
        cell = cells[i]
        variance = moments[i, _VARIANCE]
        if variance < 0:
            continue
        n_visible += 1
        # As in SSIM, this similarity is 1 only if the cell correlates perfectly and has the expected contrast.
        noise = CELL_NOISE * (template.starts[i + 1] - template.starts[i])
        expected_variance = gain**2 * cell[CellField.VV]
        similarity = 2 * gain * moments[i, _COVARIANCE] / (expected_variance + variance + 0.05 * noise)
        weight = cell[CellField.WEIGHT]
        detail += weight * similarity
        weights += weight
        # Förstner's roundness is 1 where gradients point in all directions, and 0 on a straight edge.
        xx, xy, yy = cell[CellField.XX], cell[CellField.XY], cell[CellField.YY]
        roundness = 4 * (xx * yy - xy * xy) / (xx + yy + 0.25 * noise) ** 2
        corners += weight * roundness * max(similarity, 0.0) ** 4
    visible = n_visible / len(cells) if len(cells) else 1.0
    return detail / weights, corners, visible


@jit
def _fit(
    image: np.ndarray,
    template: CellTemplate,
    homography: np.ndarray,
    n_steps: int,
    stiffness: float,
    system: np.ndarray,
    moments: np.ndarray,
    profile: np.ndarray,
) -> tuple[float, float, float, float]:
    """Refine a homography from a template into an image in place, by up to `n_steps` Lucas-Kanade steps.

    Each step is drawn by the template's *cells*, which are small squares of its pixels, and by its contour.
    `stiffness` holds back stretch, shear and perspective. A last pass only measures, and gives the fields of a
    `TemplateMatch`. `system`, `moments` and `profile` are scratch.
    """
    start = _stretch_and_shear(homography)
    steps_left = n_steps
    while True:
        for row in range(_N_PARAMETERS):
            for column in range(_N_PARAMETERS + 1):
                system[row, column] = 0.0
        _compare_cells(image, template, homography, system, moments)
        contour = _compare_contour(image, template, homography, system, profile)
        if steps_left <= 0:
            detail, corners, visible = _summarize_cells(template, moments)
            return detail, corners, contour, visible
        _add_priors(system, homography, start, stiffness)
        solve_in_place(system[:_N_PARAMETERS])
        length = _apply_step(homography, system[:_N_PARAMETERS, _N_PARAMETERS], template.size)
        steps_left = steps_left - 1 if length > _CONVERGED_STEP else 0
