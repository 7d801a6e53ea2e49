"""Force histograms and enclosure of polygons, along evenly spaced lines.

Each line is treated exactly, from the points where it enters and leaves each polygon. The lines of a direction
span the strip that matters, wherever it is and however wide, so results do not depend on the coordinates' unit.
"""

import math
from typing import NamedTuple

import numpy as np

from ..relations import CONTACT_FRACTION, LINE_PHASE, POLYGON_LINES, Bins, Enclosure, Polygons
from .jit import inline, inner, jit
from .laws import hybrid_potential


class _View(NamedTuple):
    """Scratch arrays for one polygon, seen along one direction."""

    along: np.ndarray  # (vertices,) each vertex's position along the lines
    across: np.ndarray  # (vertices,) and across them
    next_lines: np.ndarray  # (vertices,) the first line past each vertex
    counts: np.ndarray  # (lines,) how many crossings each line has
    crossings: np.ndarray  # (slots, lines) where a line crosses an edge; slot i holds its i-th, in any order
    signs: np.ndarray  # (slots, lines) 1 where it leaves, −1 where it enters, and 0 in an unused slot


def _new_view(polygons: Polygons, numbers: np.ndarray) -> _View:
    most = int((polygons.starts[numbers + 1] - polygons.starts[numbers]).max(initial=0))
    return _View(
        along=np.empty(most),
        across=np.empty(most),
        next_lines=np.empty(most, np.int64),
        counts=np.empty(POLYGON_LINES, np.int64),
        crossings=np.empty((most, POLYGON_LINES)),
        signs=np.empty((most, POLYGON_LINES)),
    )


def polygon_forces(polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> np.ndarray:
    histograms = np.zeros((len(pairs), len(bins.exponents), len(bins.directions)))
    views = _new_view(polygons, pairs[:, 0]), _new_view(polygons, pairs[:, 1])
    _polygon_forces(polygons, pairs, bins, caps, *views, np.empty((2, POLYGON_LINES)), histograms)
    return histograms


def polygon_enclosure(polygons: Polygons, pairs: np.ndarray, directions: np.ndarray) -> np.ndarray:
    shares = np.zeros((len(pairs), len(directions), len(Enclosure)))
    _polygon_enclosure(
        polygons,
        pairs,
        directions,
        _new_view(polygons, pairs[:, 0]),
        _new_view(polygons, pairs[:, 1]),
        shares,
    )
    return shares


@inner
def _project(
    polygons: Polygons, number: int, origin: int, cosine: float, sine: float, view: _View
) -> tuple[float, float]:
    """Turn a polygon about the center of the polygon `origin`. Return its least and greatest position across."""
    vertices = polygons.vertices[polygons.starts[number] : polygons.starts[number + 1]]
    shift_x = polygons.extents[number, 0] - polygons.extents[origin, 0]
    shift_y = polygons.extents[number, 1] - polygons.extents[origin, 1]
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
def _cross(polygons: Polygons, number: int, low: float, spacing: float, view: _View) -> int:
    """List where the lines cross a projected polygon. Return the number of slots in use."""
    successors = polygons.successors[polygons.starts[number] : polygons.starts[number + 1]]
    along, across, next_lines, counts, crossings, signs = view
    density = 1 / spacing
    for i in range(len(successors)):
        across[i] = (across[i] - low) * density - LINE_PHASE
        next_lines[i] = np.int64(np.ceil(min(max(across[i], 0.0), POLYGON_LINES)))
    for line in range(POLYGON_LINES):
        counts[line] = 0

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
            if slot == n_slots:
                for other in range(POLYGON_LINES):
                    crossings[np.uintp(slot), other] = 0
                    signs[np.uintp(slot), other] = 0
                n_slots += 1
            crossings[np.uintp(slot), line] = start_along + (signed_line - start_across) * slope
            signs[np.uintp(slot), line] = sign
            counts[line] = slot + 1
    return n_slots


@inline
def _potential(t: float, r: float, cap: float) -> float:
    """Return the force's second antiderivative at a positive distance."""
    if cap > 0:
        return hybrid_potential(t, cap)
    if r == 1:
        return t * math.log(t) - t
    if r == 2:
        return -math.log(t)
    return t ** (2 - r) / ((1 - r) * (2 - r))


@inner
def _constant_forces(a: _View, a_slots: int, b: _View, b_slots: int, sums: np.ndarray) -> tuple[float, float]:
    """Return the lines' total force ahead and behind at r = 0. The loop over the lines is vectorized."""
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
def _other_forces(a: _View, b: _View, r: float, cap: float, contact: float) -> tuple[float, float]:
    """Return the lines' total force ahead and behind. Crossings within `contact` of each other coincide."""
    ahead = 0.0
    behind = 0.0
    for line in range(POLYGON_LINES):
        for i in range(a.counts[line]):
            for j in range(b.counts[line]):
                apart = a.crossings[i, line] - b.crossings[j, line]
                sign = -a.signs[i, line] * b.signs[j, line]
                if abs(apart) > contact:
                    term = sign * _potential(abs(apart), r, cap)
                    is_ahead = apart > 0
                else:
                    term = math.inf if r >= 2 and cap == 0 and sign > 0 else 0.0
                    is_ahead = a.signs[i, line] < 0
                if is_ahead:
                    ahead += term
                else:
                    behind += term
    return ahead, behind


@jit
def _polygon_forces(
    polygons: Polygons,
    pairs: np.ndarray,
    bins: Bins,
    caps: np.ndarray,
    a_view: _View,
    b_view: _View,
    sums: np.ndarray,
    histograms: np.ndarray,
) -> None:
    n_families = len(bins.directions) // 2
    for number in range(len(pairs)):
        a = pairs[number, 0]
        b = pairs[number, 1]
        offset_x = polygons.extents[a, 0] - polygons.extents[b, 0]
        offset_y = polygons.extents[a, 1] - polygons.extents[b, 1]
        reach_x = polygons.extents[a, 2] + polygons.extents[b, 2]
        reach_y = polygons.extents[a, 3] + polygons.extents[b, 3]
        contact = CONTACT_FRACTION * (reach_x + reach_y)
        for family in range(n_families):
            cosine = bins.directions[family, 0]
            sine = bins.directions[family, 1]
            if abs(offset_y * cosine - offset_x * sine) >= reach_x * abs(sine) + reach_y * abs(cosine):
                continue  # No line crosses both bounding boxes.
            a_low, a_high = _project(polygons, a, a, cosine, sine, a_view)
            b_low, b_high = _project(polygons, b, a, cosine, sine, b_view)
            low = max(a_low, b_low)
            width = min(a_high, b_high) - low
            if width <= contact:
                continue
            spacing = width / POLYGON_LINES
            a_slots = _cross(polygons, a, low, spacing, a_view)
            b_slots = _cross(polygons, b, low, spacing, b_view)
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
def _polygon_enclosure(
    polygons: Polygons,
    pairs: np.ndarray,
    directions: np.ndarray,
    a_view: _View,
    b_view: _View,
    shares: np.ndarray,
) -> None:
    for number in range(len(pairs)):
        a = pairs[number, 0]
        b = pairs[number, 1]
        for family in range(len(directions)):
            cosine = directions[family, 0]
            sine = directions[family, 1]
            low, high = _project(polygons, a, a, cosine, sine, a_view)
            _project(polygons, b, a, cosine, sine, b_view)
            _cross(polygons, a, low, (high - low) / POLYGON_LINES, a_view)
            _cross(polygons, b, low, (high - low) / POLYGON_LINES, b_view)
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
            if total > 0:
                shares[number, family, Enclosure.ENCLOSED.value] = enclosed / total
                shares[number, family, Enclosure.MET.value] = met / total
