"""Force histograms and enclosure of polygons, along evenly spaced lines. CPU only.

Each line is treated exactly, from the points where it enters and leaves each polygon. The lines of a direction
span the strip that matters, wherever it is and however wide, so results do not depend on the coordinates' unit.
"""

import math
from typing import NamedTuple

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, inner, jit

from . import CONTACT_FRACTION, POLYGON_LINES, Bins, Enclosure, Polygons
from .line_segments import crossing_forces, sum_segments

# A line lies this far across its strip: just off the middle, so that it never runs along an edge at a round number.
_LINE_PHASE = 0.5 + 1e-6
# The columns of `Polygons.extents`.
_CENTER_X, _CENTER_Y, _HALF_WIDTH, _HALF_HEIGHT = range(4)
# A direction is *crowded* if its lines have more crossings than this. Summing over all pairs of them would take
# quadratic time, so they are sorted and summed in groups.
_MAX_SLOTS = 256
# `_integrate_pairs` leaves this in the bins of a crowded direction.
_CROWDED = -1.0


class _Projection(NamedTuple):
    """Scratch arrays that describe one polygon as the lines of one direction cross it."""

    along: np.ndarray  # (vertices,) each vertex's position along the lines
    across: np.ndarray  # (vertices,) and across them; `_list_crossings` rescales it to line numbers
    next_lines: np.ndarray  # (vertices,) the first line past each vertex
    counts: np.ndarray  # (lines,) how many crossings each line has
    crossings: np.ndarray  # (slots, lines) where a line crosses an edge; slot i holds its i-th, in any order
    signs: np.ndarray  # (slots, lines) 1 where it leaves, −1 where it enters, and 0 in an unused slot


def _allocate_projection(polygons: Polygons, indices: np.ndarray) -> _Projection:
    """Return scratch arrays with room for any of the polygons at these indices."""
    n_vertices = int((polygons.starts[indices + 1] - polygons.starts[indices]).max(initial=0))
    return _Projection(
        along=np.empty(n_vertices),
        across=np.empty(n_vertices),
        next_lines=np.empty(n_vertices, np.int64),
        counts=np.empty(POLYGON_LINES, np.int64),
        crossings=np.empty((n_vertices, POLYGON_LINES)),
        signs=np.empty((n_vertices, POLYGON_LINES)),
    )


def polygon_forces(polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> np.ndarray:
    """Return the (pairs, forces, directions) histograms of the polygons at the (pairs, 2) indices.

    `caps` has the distance within which each pair's hybrid force is constant. Where overlap makes a force infinite,
    the result has no meaning.
    """
    histograms = np.zeros((len(pairs), len(bins.exponents), len(bins.directions)))
    views = _allocate_projection(polygons, pairs[:, 0]), _allocate_projection(polygons, pairs[:, 1])
    _integrate_pairs(polygons, pairs, bins, caps, views, np.empty((2, POLYGON_LINES)), histograms)
    n_families = len(bins.directions) // 2
    for number, family in np.argwhere(histograms[:, 0] == _CROWDED):
        a, b = pairs[number]
        lines = _sorted_lines(polygons, a, b, bins.directions[family], views)
        for force, r in enumerate(bins.exponents):
            ahead, behind, _ = sum_segments(*lines, r, caps[number] if bins.hybrid[force] else 0.0)
            histograms[number, force, family::n_families] = ahead, behind
    return histograms


def estimate_common_area(polygons: Polygons, a: int, b: int, directions: np.ndarray) -> float:
    """Return the area that two polygons share, as the mean over lines in each unit direction.

    Each is filled by the even-odd rule, so it need not be valid.
    """
    views = _allocate_projection(polygons, np.array([a])), _allocate_projection(polygons, np.array([b]))
    each_lines = (_sorted_lines(polygons, a, b, direction, views) for direction in directions)
    return np.mean([sum_segments(*lines, 0.0, 0.0)[2] for lines in each_lines])


def _sorted_lines(
    polygons: Polygons, a: int, b: int, direction: np.ndarray, views: tuple[_Projection, _Projection]
) -> tuple:
    """Return the first arguments of `sum_segments` for two polygons and one direction. `views` are scratch."""
    a_slots, b_slots, spacing, contact = _cross_pair(polygons, a, b, *direction, views)
    crossings = np.full((2, POLYGON_LINES, max(a_slots, b_slots)), np.inf)
    for rows, view, n_slots in zip(crossings, views, (a_slots, b_slots), strict=True):
        np.copyto(rows[:, :n_slots], view.crossings[:n_slots].T, where=view.signs[:n_slots].T != 0)
    crossings.sort()
    return crossings, np.empty((2, crossings.shape[2] // 2 + 1, 2)), spacing, contact


def polygon_enclosure(polygons: Polygons, pairs: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the (pairs, directions, `Enclosure`) fractions of each argument, along lines in each unit direction."""
    fractions = np.zeros((len(pairs), len(directions), len(Enclosure)))
    a_view = _allocate_projection(polygons, pairs[:, 0])
    b_view = _allocate_projection(polygons, pairs[:, 1])
    _enclose_pairs(polygons, pairs, directions, a_view, b_view, fractions)
    return fractions


@inline
def _center_offset(polygons: Polygons, index: int, origin: int) -> tuple[float, float]:
    """Return the x and y of the center of one polygon's bounding box, relative to that of the polygon `origin`."""
    own, other = polygons.extents[index], polygons.extents[origin]
    return own[_CENTER_X] - other[_CENTER_X], own[_CENTER_Y] - other[_CENTER_Y]


@inner
def _project(
    polygons: Polygons, index: int, origin: int, cosine: float, sine: float, view: _Projection
) -> tuple[float, float]:
    """Write the positions of a polygon's vertices along and across a direction to `view`.

    They are measured from the center of the polygon `origin`. Return the least and the greatest position across.
    """
    vertices = polygons.vertices[polygons.starts[index] : polygons.starts[index + 1]]
    shift_x, shift_y = _center_offset(polygons, index, origin)
    along = view.along
    across = view.across
    low = math.inf
    high = -math.inf
    for i in range(len(vertices)):
        x = vertices[i, 0] + shift_x
        y = vertices[i, 1] + shift_y
        position = y * cosine - x * sine
        along[i] = x * cosine + y * sine
        across[i] = position
        low = min(low, position)
        high = max(high, position)
    return low, high


@inner
def _list_crossings(polygons: Polygons, index: int, low: float, spacing: float, view: _Projection) -> int:
    """Write to `view` where each line crosses the edges of the polygon that `_project` has put there.

    Line i lies at `low + (i + _LINE_PHASE) * spacing` across. Return the most crossings that any line has.
    """
    successors = polygons.successors[polygons.starts[index] : polygons.starts[index + 1]]
    along, across, next_lines, counts, crossings, signs = view

    # Measure positions across in lines, and find the first line past each vertex.
    lines_per_unit = 1 / spacing
    for i in range(len(successors)):
        across[i] = (across[i] - low) * lines_per_unit - _LINE_PHASE
        next_lines[i] = np.int64(np.ceil(min(max(across[i], 0.0), POLYGON_LINES)))
    for line in range(POLYGON_LINES):
        counts[line] = 0

    # The edge from vertex i to vertex j crosses the lines between their two `next_lines`.
    n_slots = 0
    for i in range(len(successors)):
        j = np.uintp(successors[i])
        if next_lines[i] == next_lines[j]:
            continue
        sign = 1.0 if next_lines[j] > next_lines[i] else -1.0
        slope = (along[j] - along[i]) / (across[j] - across[i])
        start_along = along[i]
        start_across = across[i]
        for signed_line in range(min(next_lines[i], next_lines[j]), max(next_lines[i], next_lines[j])):
            line = np.uintp(signed_line)
            slot = counts[line]
            if slot == n_slots:  # A slot is cleared for all lines when the first line needs it.
                for other in range(POLYGON_LINES):
                    crossings[np.uintp(slot), other] = 0
                    signs[np.uintp(slot), other] = 0
                n_slots += 1
            crossings[np.uintp(slot), line] = start_along + (signed_line - start_across) * slope
            signs[np.uintp(slot), line] = sign
            counts[line] = slot + 1
    return n_slots


@jit
def _cross_pair(
    polygons: Polygons, a: int, b: int, cosine: float, sine: float, views: tuple[_Projection, _Projection]
) -> tuple[int, int, float, float]:
    """Spread the lines of a direction over the band that crosses two polygons, and list their crossings in `views`.

    Return the most crossings that a line has with each polygon, the lines' spacing, and the distance within which
    two points are in contact. Without such a band, the first three are 0.
    """
    offset_x, offset_y = _center_offset(polygons, a, b)
    reach_x = polygons.extents[a, _HALF_WIDTH] + polygons.extents[b, _HALF_WIDTH]
    reach_y = polygons.extents[a, _HALF_HEIGHT] + polygons.extents[b, _HALF_HEIGHT]
    contact = CONTACT_FRACTION * (reach_x + reach_y)
    if abs(offset_y * cosine - offset_x * sine) >= reach_x * abs(sine) + reach_y * abs(cosine):
        return 0, 0, 0.0, contact  # No line crosses both bounding boxes.
    a_view, b_view = views
    a_low, a_high = _project(polygons, a, a, cosine, sine, a_view)
    b_low, b_high = _project(polygons, b, a, cosine, sine, b_view)
    low = max(a_low, b_low)
    width = min(a_high, b_high) - low
    if width <= contact:
        return 0, 0, 0.0, contact
    spacing = width / POLYGON_LINES
    a_slots = _list_crossings(polygons, a, low, spacing, a_view)
    b_slots = _list_crossings(polygons, b, low, spacing, b_view)
    return a_slots, b_slots, spacing, contact


@inner
def _constant_forces(
    a: _Projection, a_slots: int, b: _Projection, b_slots: int, sums: np.ndarray
) -> tuple[float, float]:
    """Return the constant force summed over all lines, for `a` ahead of `b` and for `a` behind it.

    `a` and `b` say where `POLYGON_LINES` parallel lines cross two polygons. `crossings[i, line]` is the position
    along a line of its i-th crossing, and `signs[i, line]` is 1 where it leaves the polygon and −1 where it enters.
    Each i is a *slot*, and the polygons use `a_slots` and `b_slots` of them. A line with fewer crossings has the sign
    0 in the rest. *Ahead* means at a greater position. `sums` is (2, lines) scratch.

    On one line, the force is the double integral of 1 over the pairs of a point of `a` and a point of `b` that lie in
    the given order. Integrating twice leaves only terms at the crossings: −sign · sign · distance² / 2 for each pair
    of crossings in that order. The loop over the lines is innermost, so that it is vectorized.
    """
    ahead = sums[0]
    behind = sums[1]
    for line in range(POLYGON_LINES):
        ahead[line] = 0
        behind[line] = 0
    for i in range(a_slots):
        a_crossings = a.crossings[i]
        a_signs = a.signs[i]
        for j in range(b_slots):
            b_crossings = b.crossings[j]
            b_signs = b.signs[j]
            for line in range(len(ahead)):
                apart = a_crossings[line] - b_crossings[line]
                term = a_signs[line] * b_signs[line] * apart * apart
                ahead[line] -= term if apart > 0 else 0.0
                behind[line] -= 0.0 if apart > 0 else term
    total_ahead = 0.0
    total_behind = 0.0
    for line in range(POLYGON_LINES):
        total_ahead += ahead[line]
        total_behind += behind[line]
    return 0.5 * total_ahead, 0.5 * total_behind


@inner
def _other_forces(
    a: _Projection, b: _Projection, r: float, cap: float, contact: float
) -> tuple[float, float]:
    """Return the force summed over all lines, for `a` ahead of `b` and for `a` behind it."""
    ahead = 0.0
    behind = 0.0
    for line in range(POLYGON_LINES):
        for i in range(a.counts[line]):
            for j in range(b.counts[line]):
                apart = a.crossings[i, line] - b.crossings[j, line]
                terms = crossing_forces(apart, a.signs[i, line], b.signs[j, line], r, cap, contact)
                ahead += terms[0]
                behind += terms[1]
    return ahead, behind


@jit
def _integrate_pairs(
    polygons: Polygons,
    pairs: np.ndarray,
    bins: Bins,
    caps: np.ndarray,
    views: tuple[_Projection, _Projection],
    sums: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Fill the `histograms` of `polygon_forces`, which start as zeros. `views` and `sums` are scratch."""
    a_view, b_view = views
    n_families = len(bins.directions) // 2
    for number in range(len(pairs)):
        a = pairs[number, 0]
        b = pairs[number, 1]
        for family in range(n_families):
            cosine = bins.directions[family, 0]
            sine = bins.directions[family, 1]
            a_slots, b_slots, spacing, contact = _cross_pair(polygons, a, b, cosine, sine, views)
            if spacing == 0:
                continue
            if a_slots + b_slots > _MAX_SLOTS:
                histograms[number, 0, family] = _CROWDED
                continue

            # Each line stands for a band as wide as the spacing. Rounding may leave a sum just below zero.
            for force in range(len(bins.exponents)):
                r = bins.exponents[force]
                if r == 0:
                    ahead, behind = _constant_forces(a_view, a_slots, b_view, b_slots, sums)
                else:
                    cap = caps[number] if bins.hybrid[force] else 0.0
                    ahead, behind = _other_forces(a_view, b_view, r, cap, contact)
                histograms[number, force, family] = max(ahead, 0.0) * spacing
                histograms[number, force, family + n_families] = max(behind, 0.0) * spacing


@jit
def _enclose_pairs(
    polygons: Polygons,
    pairs: np.ndarray,
    directions: np.ndarray,
    a_view: _Projection,
    b_view: _Projection,
    fractions: np.ndarray,
) -> None:
    """Fill the `fractions` of `polygon_enclosure`, which start as zeros. The lines span the whole argument.

    `ENCLOSED` is the fraction of the argument's area between the referent's first and last point on its line, and
    `MET` the fraction whose line meets the referent at all.
    """
    for number in range(len(pairs)):
        a = pairs[number, 0]
        b = pairs[number, 1]
        for family in range(len(directions)):
            cosine = directions[family, 0]
            sine = directions[family, 1]
            low, high = _project(polygons, a, a, cosine, sine, a_view)
            _project(polygons, b, a, cosine, sine, b_view)
            _list_crossings(polygons, a, low, (high - low) / POLYGON_LINES, a_view)
            _list_crossings(polygons, b, low, (high - low) / POLYGON_LINES, b_view)

            # The length of a line within the argument is the sum of its exits less the sum of its entries. Clipping
            # them to the referent's first and last crossing gives the length that is enclosed.
            total = 0.0
            enclosed = 0.0
            met = 0.0
            for line in range(POLYGON_LINES):
                first = math.inf
                last = -math.inf
                for j in range(b_view.counts[line]):
                    first = min(first, b_view.crossings[j, line])
                    last = max(last, b_view.crossings[j, line])
                for i in range(a_view.counts[line]):
                    crossing = a_view.crossings[i, line]
                    sign = a_view.signs[i, line]
                    total += sign * crossing
                    if first <= last:
                        met += sign * crossing
                        enclosed += sign * min(max(crossing, first), last)
            if total != 0:  # It is negative for a mirrored polygon.
                fractions[number, family, Enclosure.ENCLOSED.value] = enclosed / total
                fractions[number, family, Enclosure.MET.value] = met / total
