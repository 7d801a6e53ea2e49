"""Fitting a homography that lays a template over an image, by Lucas-Kanade steps. It has no twin on a GPU.

A template's pixels are grouped into small square *cells*. Each cell has its own gain and its own offset in each
channel, so shading and colored light do not move the fit, and a cell that correlates badly loses its weight.
Points on the template's outline are drawn to the nearest edge of either polarity, since the background is unknown.

Template coordinates are in units of the square root of the object's area, from its centroid.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from . import simd
from .alignment import solve
from .jit import inline, inner, jit

#: The variance of a pixel, summed over the channels, that is as likely noise as detail.
CELL_NOISE = 20.0

_VARIANCE, _COVARIANCE = range(2)  # the columns of the scratch table of cells
_N_PARAMETERS = 8  # two shifts, growth, turn, two of stretch, and two of perspective
_EDGE_NOISE = 40.0  # the squared step of color between neighboring pixels that is as likely noise as an edge
_EDGE_REACH = 3  # pixels to each side of the outline
_EDGE_WEIGHT = 0.25  # of an outline point, against a cell
_LEAST_GAIN, _MOST_GAIN = 0.25, 3.0
_SETTLED = 0.04  # pixels
_LONGEST_STEP = 1.5  # pixels


class CellField(IntEnum):
    """The columns of `Template.cells`.

    X and Y are the center. The pairs are sums over the cell's pixels and channels of products of the centered
    values (V) and their slopes (X and Y). WEIGHT, from 0 to 1, is how far the contrast stands out from noise.
    """

    X, Y, VV, XX, XY, YY, XV, YV, WEIGHT = range(9)


class Template(NamedTuple):
    """An object at one resolution."""

    side: float  # pixels in one unit
    points: np.ndarray  # (points, 2) float32 x and y, cell by cell
    values: np.ndarray  # (points, 3, 4) float32 color and its two slopes, each without its cell's mean
    starts: np.ndarray  # (cells + 1,) int64: where each cell's points begin
    cells: np.ndarray  # (cells, len(CellField)) float64
    outline: np.ndarray  # (outline points, 4) float64 x, y and the outward normal


class Likeness(NamedTuple):
    """How an image compares with a template that lies over it."""

    detail: float  # the mean correlation of the cells, weighted by their contrast in the template
    landmarks: (
        float  # how many cells correlate closely and have edges in two directions, as chance seldom gives
    )
    clutter: float  # the share of the object that is flat in the template and has contrast in the image
    outline: float  # the share of the outline that has an edge along it
    seen: float  # the share of the object that lies on opaque pixels of the image


def fit_homography(
    image: np.ndarray, template: Template, homography: np.ndarray, steps: int, stiffness: float
) -> Likeness:
    """Improve a homography from the template into a uint8 RGBA image in place, and compare the two under it.

    `stiffness` is how strongly stretch and perspective are pulled toward none.
    """
    system = np.empty((_N_PARAMETERS + 2, _N_PARAMETERS + 1))
    moments = np.empty((len(template.cells), 2))
    profile = np.empty(2 * _EDGE_REACH + 1)
    return Likeness(*_fit(image, *template, homography, steps, stiffness, system, moments, profile))


@inline
def _project(homography: np.ndarray, x: float, y: float) -> tuple[float, float]:
    depth = 1 / max(homography[2, 0] * x + homography[2, 1] * y + homography[2, 2], 1e-3)
    return (
        (homography[0, 0] * x + homography[0, 1] * y + homography[0, 2]) * depth,
        (homography[1, 0] * x + homography[1, 1] * y + homography[1, 2]) * depth,
    )


@inline
def _is_inside(image: np.ndarray, x: float, y: float) -> bool:
    return (x >= -0.5) & (x <= image.shape[1] - 0.5) & (y >= -0.5) & (y <= image.shape[0] - 0.5)


@inline
def _pixel(image: np.ndarray, index: int) -> object:
    return simd.cast(simd.load(image, index, 4), np.float32)


@inline
def _sample(image: np.ndarray, x: float, y: float) -> object:
    """Return the bilinear RGBA value. The image, of at least 2 × 2 pixels, repeats its edges."""
    x = min(x, image.shape[1] - 1.001) if x > 0 else 0.0
    y = min(y, image.shape[0] - 1.001) if y > 0 else 0.0
    column = int(x)
    row = int(y)
    pitch = 4 * image.shape[1]
    first = row * pitch + 4 * column
    above = _pixel(image, first)
    above += (_pixel(image, first + 4) - above) * (x - column)
    below = _pixel(image, first + pitch)
    below += (_pixel(image, first + pitch + 4) - below) * (x - column)
    return above + (below - above) * (y - row)


@inline
def _color_total(vector: object) -> float:
    return np.float64(simd.total(simd.where(simd.arange(4) < 3, vector, 0.0)))


@inline
def _opacity(vector: object) -> float:
    return np.float64(simd.total(simd.where(simd.arange(4) == 3, vector, 0.0)))


@inner
def _add_constraint(
    system: np.ndarray,
    place: tuple[float, float],
    tensor: tuple[float, float, float],
    pull: tuple[float, float],
) -> None:
    """Add to the normal equations that the point at `place` should move by u, where tensor · u = pull."""
    x, y = place
    xx, xy, yy = tensor
    along_x = (1.0, 0.0, x, -y, x, y, -x * x, -x * y)
    along_y = (0.0, 1.0, y, x, -y, x, -x * y, -y * y)
    # The two rows below the equations are scratch.
    for i in range(_N_PARAMETERS):
        system[_N_PARAMETERS, i] = along_x[i]
        system[_N_PARAMETERS + 1, i] = along_y[i]
    width = _N_PARAMETERS + 1
    motions_x = simd.load(system, _N_PARAMETERS * width, 8)
    motions_y = simd.load(system, (_N_PARAMETERS + 1) * width, 8)
    weighted_x = motions_x * xx + motions_y * xy
    weighted_y = motions_x * xy + motions_y * yy
    for i in range(_N_PARAMETERS):
        row = simd.load(system, i * width, 8) + weighted_x * along_x[i] + weighted_y * along_y[i]
        simd.store(system, i * width, row)
        system[i, _N_PARAMETERS] += pull[0] * along_x[i] + pull[1] * along_y[i]


@inner
def _compare_cells(
    image: np.ndarray,
    side: float,
    points: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    homography: np.ndarray,
    system: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Add each cell's constraint, and note its moments. A cell that is not seen gets a negative variance."""
    for cell in range(len(cells)):
        own = cells[cell]
        count = starts[cell + 1] - starts[cell]
        x, y = _project(homography, own[CellField.X], own[CellField.Y])
        # Subtracting a color of the cell keeps the squares small enough for float32.
        middle = _sample(image, x, y)
        if not _is_inside(image, x, y) or _opacity(middle) < 128:
            moments[cell, _VARIANCE] = -1.0
            continue
        sums = squares = with_values = with_x = with_y = simd.zeros(np.float32, 4)
        for point in range(starts[cell], starts[cell + 1]):
            x, y = _project(homography, points[np.uintp(point), 0], points[np.uintp(point), 1])
            color = _sample(image, x, y) - middle
            sums += color
            squares += color * color
            with_values += color * simd.load(values, 12 * point, 4)
            with_x += color * simd.load(values, 12 * point + 4, 4)
            with_y += color * simd.load(values, 12 * point + 8, 4)
        variance = max(_color_total(squares - sums * sums / count), 0.0)
        covariance = _color_total(with_values)
        moments[cell, _VARIANCE] = variance
        moments[cell, _COVARIANCE] = covariance

        noise = 0.25 * CELL_NOISE * count
        gain = math.sqrt((variance + noise) / (own[CellField.VV] + noise))
        correlation = covariance / (gain * (own[CellField.VV] + noise))
        trust = (0.05 + max(correlation, 0.0) ** 2) * own[CellField.WEIGHT]
        weight = 2 * trust / (own[CellField.XX] + own[CellField.YY] + noise)
        pull_x = (own[CellField.XV] - _color_total(with_x) / gain) * weight / side
        pull_y = (own[CellField.YV] - _color_total(with_y) / gain) * weight / side
        tensor = (own[CellField.XX] * weight, own[CellField.XY] * weight, own[CellField.YY] * weight)
        _add_constraint(system, (own[CellField.X], own[CellField.Y]), tensor, (pull_x, pull_y))


@inner
def _compare_outline(
    image: np.ndarray,
    side: float,
    outline: np.ndarray,
    homography: np.ndarray,
    system: np.ndarray,
    profile: np.ndarray,
) -> float:
    """Add each outline point's constraint, and return the share of those in the image that lie on an edge."""
    on_edges = 0.0
    n_inside = 0
    for point in outline:
        normal_x = point[2]
        normal_y = point[3]
        x, y = _project(homography, point[0], point[1])
        if not _is_inside(image, x, y):
            continue
        n_inside += 1
        out_x, out_y = _project(homography, point[0] + normal_x / side, point[1] + normal_y / side)
        out_x -= x
        out_y -= y
        previous = _sample(image, x - (_EDGE_REACH + 0.5) * out_x, y - (_EDGE_REACH + 0.5) * out_y)
        for i in range(len(profile)):
            reach = i - _EDGE_REACH + 0.5
            color = _sample(image, x + reach * out_x, y + reach * out_y)
            profile[i] = math.sqrt(_color_total((color - previous) * (color - previous)))
            previous = color

        peak = 0
        best = 0.0
        for i in range(1, len(profile) - 1):
            merit = profile[i] / (1 + 0.5 * (i - _EDGE_REACH) ** 2)
            if merit > best and profile[i] >= profile[i - 1] and profile[i] > profile[i + 1]:
                peak = i
                best = merit
        if not peak:
            continue
        curvature = profile[peak - 1] + profile[peak + 1] - 2 * profile[peak]
        offset = peak - _EDGE_REACH + 0.5 * (profile[peak - 1] - profile[peak + 1]) / curvature

        edge_x = x + offset * out_x
        edge_y = y + offset * out_y
        along_x, along_y = _project(homography, point[0] - normal_y / side, point[1] + normal_x / side)
        along_x = (along_x - x) / 2
        along_y = (along_y - y) / 2
        change = _sample(image, edge_x + along_x, edge_y + along_y)
        change -= _sample(image, edge_x - along_x, edge_y - along_y)
        across = profile[peak] ** 2
        quality = across / (across + 6 * _color_total(change * change) + _EDGE_NOISE)
        on_edges += quality * math.exp(-0.6 * offset**2)

        weight = _EDGE_WEIGHT * quality / (1 + 0.7 * offset**2)
        tensor = (weight * normal_x**2, weight * normal_x * normal_y, weight * normal_y**2)
        pull = weight * offset / side
        _add_constraint(system, (point[0], point[1]), tensor, (pull * normal_x, pull * normal_y))
    return on_edges / max(n_inside, 1)


@inner
def _step(homography: np.ndarray, system: np.ndarray, side: float, stiffness: float) -> float:
    """Solve the normal equations and move the homography. Return about how many pixels the template moved."""
    # The derivatives of the image position at the template's center tell how far it is stretched already.
    x_by_x = homography[0, 0] - homography[0, 2] * homography[2, 0]
    x_by_y = homography[0, 1] - homography[0, 2] * homography[2, 1]
    y_by_x = homography[1, 0] - homography[1, 2] * homography[2, 0]
    y_by_y = homography[1, 1] - homography[1, 2] * homography[2, 1]
    width = x_by_x**2 + y_by_x**2
    height = x_by_y**2 + y_by_y**2
    distortions = (
        (width - height) / (2 * (width + height)),
        (x_by_x * x_by_y + y_by_x * y_by_y) / (width + height),
        homography[2, 0],
        homography[2, 1],
    )
    for i in range(4):
        system[i, i] += 0.05 if i < 2 else 0.02
        system[4 + i, 4 + i] += stiffness
        system[4 + i, _N_PARAMETERS] -= stiffness * distortions[i]
    solve(system[:_N_PARAMETERS])

    change = system[:_N_PARAMETERS, _N_PARAMETERS]
    length = change[0] ** 2 + change[1] ** 2
    for i in range(2, _N_PARAMETERS):
        length += 0.25 * change[i] ** 2
    length = side * math.sqrt(length)
    # Cells that correlate badly pull less than they should, so a step is stretched.
    factor = min(1.3, _LONGEST_STEP / max(length, 1e-9))
    for row in range(3):
        by_x = homography[row, 0]
        by_y = homography[row, 1]
        shift = homography[row, 2]
        homography[row, 0] += factor * (
            by_x * (change[2] + change[4]) + by_y * (change[5] + change[3]) + shift * change[6]
        )
        homography[row, 1] += factor * (
            by_x * (change[5] - change[3]) + by_y * (change[2] - change[4]) + shift * change[7]
        )
        homography[row, 2] += factor * (by_x * change[0] + by_y * change[1])
    norm = 1 / homography[2, 2]
    for row in range(3):
        for column in range(3):
            homography[row, column] *= norm
    return length


@inner
def _summarize_cells(
    starts: np.ndarray, cells: np.ndarray, moments: np.ndarray
) -> tuple[float, float, float, float]:
    """Return the `detail`, `landmarks`, `clutter` and `seen` of a `Likeness`."""
    logarithms = 0.0
    weights = 1e-9
    for cell in range(len(cells)):
        variance = moments[cell, _VARIANCE]
        if variance > 0 and moments[cell, _COVARIANCE] > 0:
            squared_correlation = moments[cell, _COVARIANCE] ** 2 / (variance * cells[cell, CellField.VV] + 1)
            weight = cells[cell, CellField.WEIGHT] * squared_correlation
            logarithms += weight * math.log((variance + 1) / (cells[cell, CellField.VV] + 1))
            weights += weight
    gain = min(max(math.exp(logarithms / weights / 2), _LEAST_GAIN), _MOST_GAIN)

    detail = 0.0
    landmarks = 0.0
    clutter = 0.0
    possible = 1e-9
    n_seen = 0
    for cell in range(len(cells)):
        variance = moments[cell, _VARIANCE]
        if variance < 0:
            continue
        n_seen += 1
        noise = CELL_NOISE * (starts[cell + 1] - starts[cell])
        expected = gain**2 * cells[cell, CellField.VV]
        weight = cells[cell, CellField.WEIGHT]
        likeness = 2 * gain * moments[cell, _COVARIANCE] / (expected + variance + 0.05 * noise)
        detail += weight * likeness
        xx, xy, yy = cells[cell, CellField.XX], cells[cell, CellField.XY], cells[cell, CellField.YY]
        roundness = 4 * (xx * yy - xy * xy) / (xx + yy + 0.25 * noise) ** 2
        landmarks += weight * roundness * max(likeness, 0.0) ** 4
        possible += weight
        excess = max(variance - 2 * expected, 0.0)
        clutter += excess / (excess + expected + 5 * noise)
    return detail / possible, landmarks, clutter / max(n_seen, 1), n_seen / len(cells) if len(cells) else 1.0


@jit
def _fit(
    image: np.ndarray,
    side: float,
    points: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    outline: np.ndarray,
    homography: np.ndarray,
    steps: int,
    stiffness: float,
    system: np.ndarray,
    moments: np.ndarray,
    profile: np.ndarray,
) -> tuple[float, float, float, float, float]:
    while True:
        for row in range(_N_PARAMETERS):
            for column in range(_N_PARAMETERS + 1):
                system[row, column] = 0.0
        _compare_cells(image, side, points, values, starts, cells, homography, system, moments)
        on_edges = _compare_outline(image, side, outline, homography, system, profile)
        if steps <= 0:
            detail, landmarks, clutter, seen = _summarize_cells(starts, cells, moments)
            return detail, landmarks, clutter, on_edges, seen
        steps = steps - 1 if _step(homography, system, side, stiffness) > _SETTLED else 0
