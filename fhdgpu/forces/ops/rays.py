"""These loops find quadrature weights for integrals along rays through a grid of multilinearly interpolated values.

A ray starts at the origin, and is walked cell by cell as in Amanatides and Woo's voxel traversal. Within a cell, each
corner's weight in the interpolated value is a polynomial in the distance t, and its product with t^(−r) is integrated
to full precision. Axes are mirrored so that a ray never runs backward: corner c of a cell is one step further along
the ray on each axis whose bit is set in c.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.cpu.jit import inline, jit
from ...runtime.cpu.stack import local_zeros

_MAX_AXES = 3
_SERIES_TERMS = 160  # enough for an exponent of ±32 in the second cell, where the series is slowest
_NEGLIGIBLE = 1e-16  # A series stops at a term that is this small beside its sum.
_OUTSIDE = -1  # stands for a corner that is not in the grid
# Entry k is the integral of sᵏ over [−1, 1] for an even k.
_TWICE_RECIPROCALS = 2 / np.arange(1, _SERIES_TERMS + _MAX_AXES + 2)


class RayWeights(NamedTuple):
    """This record lists, for each ray, the grid points that it passes and their weights. Padding has zero weights."""

    positions: np.ndarray  # (rays, entries) int64, in the flattened grid
    weights: np.ndarray  # (exponents, rays, entries) float64
    edges: np.ndarray  # (rays, cells + 1): the distances at which the ray changes cell


class _Grid(NamedTuple):
    """This record says which integer points have values, and where each is in the flattened array."""

    low: np.ndarray  # (axes,) int64: the coordinates of the first point
    high: np.ndarray  # (axes,) int64: those of the last. Beyond both, values are zero.
    strides: np.ndarray  # (axes,) int64


def ray_weights(
    velocities: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    strides: np.ndarray,
    exponents: np.ndarray,
    by_cell: bool,
) -> RayWeights:
    """Return the weights of ∫ C(t · velocity) · t^(−r) dt over t > 0, for each ray and each exponent r.

    C is given at the integer points from `low` to `high`. A point has one entry for each ray or, `by_cell`, one for
    each cell that it is a corner of, in the order of cells and then corners. Where the integral over the first cell
    diverges for a point, that cell adds nothing to the point's weight.
    """
    n_rays, n_axes = velocities.shape
    n_corners = 1 << n_axes
    grid = _Grid(low, high, strides)
    spans, n_cells = _clip_rays(velocities, grid)
    n_entries = n_cells * n_corners if by_cell else (n_cells + 1) * n_corners // 2
    table = RayWeights(
        np.zeros((n_rays, n_entries), np.int64),
        np.zeros((len(exponents), n_rays, n_entries)),
        np.zeros((n_rays, n_cells + 1 if by_cell else 0)),
    )
    terms = np.arange(1, _SERIES_TERMS)
    binomials = np.ones((len(exponents), _SERIES_TERMS))
    np.cumprod((1 - exponents[:, None] - terms) / terms, axis=1, out=binomials[:, 1:])
    _walk_rays(velocities, spans, grid, exponents, binomials, by_cell, table)
    return table


def _clip_rays(velocities: np.ndarray, grid: _Grid) -> tuple[np.ndarray, int]:
    """Return the (2, rays) distances between which each ray meets non-zero values, by the slab method, or zeros.

    Return also an upper bound on the number of cells that any ray crosses between them.
    """
    by_axis = np.ascontiguousarray(velocities.T)
    # A ray that stands still on an axis gets infinities there, or NaN if it runs along the slab's edge and misses it.
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = np.array([grid.low - 1, grid.high + 1])[..., None] / by_axis
        start = crossings.min(axis=0).max(axis=0, initial=0)
        stop = crossings.max(axis=0).min(axis=0)
    spans = np.where(start < stop, [start, stop], 0)
    first_cells, last_cells = np.floor(spans[:, None] * np.abs(by_axis))
    # One more cell for each axis allows for rounding.
    return spans, 1 + int((last_cells - first_cells + 1).sum(axis=0).max())


@inline
def _position(corner: int, velocity: np.ndarray, grid: _Grid, cell: np.ndarray) -> int:
    """Return where a corner of the cell is in the flattened grid, or _OUTSIDE.

    `cell` holds the coordinates of corner 0, mirrored on the axes where `velocity` is negative. Bit i of `corner`
    adds one step on axis i.
    """
    position = 0
    for axis in range(len(cell)):
        mirrored = cell[axis] + (corner >> axis & 1)
        coordinate = -mirrored if velocity[axis] < 0 else mirrored
        if coordinate < grid.low[axis] or coordinate > grid.high[axis]:
            return _OUTSIDE
        position += (coordinate - grid.low[axis]) * grid.strides[axis]
    return position


@jit
def _walk_rays(
    velocities: np.ndarray,
    spans: np.ndarray,
    grid: _Grid,
    exponents: np.ndarray,
    binomials: np.ndarray,  # (exponents, `_SERIES_TERMS`): the coefficients of the series of (1 + x)^(−r)
    by_cell: bool,
    table: RayWeights,
) -> None:
    """Fill `table`, which starts as zeros, by walking each ray through the cells of its span.

    Each cell gives its corners an entry, and adds its integrals to their weights. Unless `by_cell`, a corner that two
    consecutive cells share has one entry for both. An *entry* is a column of `table`: a grid point, and its weight in
    the integral of the interpolated grid times t^(−r) along the ray. `spans` has the distances t between which each ray
    meets the grid. Axes are mirrored so that the ray runs forward, and bit i of a corner's number is a step on axis i.
    """
    n_axes = velocities.shape[1]
    speeds = local_zeros((_MAX_AXES,), np.float64)  # grid steps for each unit of distance; never negative
    exits = local_zeros((_MAX_AXES,), np.float64)  # where the ray leaves the cell along each axis
    cell = local_zeros((_MAX_AXES,), np.int64)[:n_axes]  # the mirrored coordinates of corner 0
    entries = local_zeros((8,), np.int64)[: 1 << n_axes]  # each corner's column, or `_OUTSIDE`
    walk = speeds, cell, entries
    for ray in range(len(velocities)):
        velocity = velocities[ray]
        distance = spans[0, ray]
        stop = spans[1, ray]
        if distance >= stop:
            continue
        for axis in range(len(cell)):
            speeds[axis] = abs(velocity[axis])
            cell[axis] = int(distance * speeds[axis])
            exits[axis] = (cell[axis] + 1) / speeds[axis]
        n_entries = 0
        n_cells = 0
        crossed = 0  # the bit of the axis along which the ray entered this cell
        while distance < stop:
            # The near corners were far corners of the previous cell, and keep their entries.
            for corner in range(len(entries)):
                if crossed and not by_cell and not corner & crossed:
                    entries[corner] = entries[corner | crossed]
                    continue
                position = _position(corner, velocity, grid, cell)
                entries[corner] = _OUTSIDE if position == _OUTSIDE else n_entries
                table.positions[ray, n_entries] = max(position, 0)
                n_entries += 1

            # Integrate up to where the ray first leaves the cell, and step into the next cell along that axis.
            leaving = 0
            for axis in range(1, len(cell)):
                if exits[axis] < exits[leaving]:
                    leaving = axis
            end = max(distance, min(exits[leaving], stop))
            if end > distance:
                for force in range(len(exponents)):
                    _add_cell(
                        distance, end, exponents[force], binomials[force], walk, table.weights[force, ray]
                    )
            if by_cell:
                table.edges[ray, n_cells] = distance
            n_cells += 1
            distance = end
            cell[leaving] += 1
            exits[leaving] = (cell[leaving] + 1) / speeds[leaving]
            crossed = 1 << leaving
        for edge in range(n_cells, table.edges.shape[1]):
            table.edges[ray, edge] = stop


@inline
def _series_moments(ratio: float, binomials: np.ndarray) -> tuple[float, float, float, float]:
    """Return ∫ sᵏ (1 + ratio · s)^(−r) ds over [−1, 1] for k from 0 to 3, by the binomial series.

    Only terms of one parity count in each, so next to nothing cancels. The ratio is at most 1/3.
    """
    zeroth = first = second = third = 0.0
    power = 1.0
    for j in range(0, _SERIES_TERMS, 2):
        even = binomials[j] * power
        odd = binomials[j + 1] * power * ratio
        if abs(even) < _NEGLIGIBLE * zeroth:
            break
        zeroth += even * _TWICE_RECIPROCALS[j]
        first += odd * _TWICE_RECIPROCALS[j + 2]
        second += even * _TWICE_RECIPROCALS[j + 2]
        third += odd * _TWICE_RECIPROCALS[j + 4]
        power *= ratio * ratio
    return zeroth, first, second, third


@inline
def _origin_moment(degree: int, exponent: float) -> float:
    """Return ∫ s^(degree − r) ds over [0, 1], or 0 if that diverges."""
    return 1 / (degree + 1 - exponent) if degree + 1 > exponent else 0.0


@inline
def _add_cell(
    start: float, stop: float, exponent: float, binomials: np.ndarray, walk: tuple, weights: np.ndarray
) -> None:
    """Add to `weights` the integral of each corner's interpolation weight times t^(−exponent), from `start` to `stop`.

    The distance is written as t = center + reach · s. The *moments* are the integrals of sᵏ times the force, for k from
    0 to 3. In the first cell s runs over [0, 1] and they have a closed form; elsewhere it runs over [−1, 1].
    """
    if start == 0:
        center = 0.0
        reach = stop
        scale = stop ** (1 - exponent)
        moments = (
            _origin_moment(0, exponent),
            _origin_moment(1, exponent),
            _origin_moment(2, exponent),
            _origin_moment(3, exponent),
        )
    else:
        center = (start + stop) / 2
        reach = (stop - start) / 2
        scale = reach * center**-exponent if exponent else reach
        moments = _series_moments(reach / center, binomials)

    # A corner's interpolation weight is a product of one linear factor, level + slope · s, for each axis. Taking the
    # factors into the moments one axis at a time lets the corners share the work. Bit i is 1 for the far side of axis
    # i.
    speeds, cell, entries = walk
    level_0 = center * speeds[0] - cell[0]
    slope_0 = reach * speeds[0]
    level_1 = center * speeds[1] - cell[1]
    slope_1 = reach * speeds[1]
    for bit_0 in range(2):
        after_0 = _times_factor(moments, level_0, slope_0, bit_0)
        for bit_1 in range(2):
            after_1 = _times_factor(after_0, level_1, slope_1, bit_1)
            for bit_2 in range(len(cell) - 1):
                weight = after_1[0]
                if len(cell) == _MAX_AXES:
                    weight = _times_factor(after_1, center * speeds[2] - cell[2], reach * speeds[2], bit_2)[0]
                entry = entries[bit_0 + 2 * bit_1 + 4 * bit_2]
                # From the origin, a corner that is far on k axes has a weight that grows as tᵏ.
                diverges = start == 0 and bit_0 + bit_1 + bit_2 + 1 <= exponent
                if entry != _OUTSIDE and not diverges:
                    weights[np.uintp(entry)] += scale * max(weight, 0.0)


@inline
def _times_factor(
    moments: tuple[float, float, float, float], level: float, slope: float, is_far: int
) -> tuple[float, float, float, float]:
    """Return the moments of an integrand once it is multiplied by a linear factor. The highest moment is lost.

    The factor is level + slope · s for a far corner, and one minus that for a near corner.
    """
    if not is_far:
        level = 1 - level
        slope = -slope
    return (
        level * moments[0] + slope * moments[1],
        level * moments[1] + slope * moments[2],
        level * moments[2] + slope * moments[3],
        0.0,
    )
