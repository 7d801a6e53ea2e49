"""Extending the background over its shadows and halos, as far as the object's edge.

A flood would pour through any gap in that edge and take a gray object for a shadow. So only bare background is
flooded. A shadow is reached by straight rays from there, and needs two; a gap seldom lets two cross.
"""

from typing import Any, NamedTuple

import numpy as np

from ..backgrounds import (
    DARK_LEVEL,
    DARKEST_FRACTION,
    GRAIN_INSET,
    LIGHTEST_FRACTION,
    MIN_EDGE_CURVATURE,
    MIN_TOLERANCE,
    RING_SAMPLES,
    RINGING_FRACTION,
    RINGING_REACH,
    SMALL_SIDE,
    STRONG_CONTRAST,
    TRIM_FRACTION,
    TRIM_STEPS,
    TRIM_TINT_FRACTION,
    ModelField,
)
from . import simd
from .background_models import ALL_AROUND, Ring, ranked, ring_position
from .background_planes import Planes, background_lightness, measure_neighborhoods
from .backgrounds import BackgroundVerdict, sample_plane
from .jit import inline, inner
from .mask_components import Runs, keep_reaching_border
from .planes import (
    LANES,
    PlaneShape,
    extend,
    from_left,
    from_right,
    in_row,
    load,
    load_wide,
    row_start,
    shift_down,
)


class BitPlanes(NamedTuple):
    """The bit planes of an image, without its frame."""

    outside: np.ndarray  # the background so far
    shaded: np.ndarray  # has a color that the background could have in shadow or glare
    passable: np.ndarray  # is shaded, and not on an edge
    beyond: np.ndarray  # is further from the background than the tolerance
    ray: np.ndarray  # is reached by the rays of one direction
    once: np.ndarray  # is reached from at least one direction
    twice: np.ndarray


class _Thresholds(NamedTuple):
    spacing: int  # of the three pixels that give a curvature
    edge: int  # the most curvature that grain explains
    tint: int  # the most tint that a shadow has
    darkest: int
    lightest: int
    darkest_halo: int


@inner
def _measure_grain(planes: Planes, grid: PlaneShape, tolerance: int, spacing: int, ring: Ring) -> int:
    """Return the curvature that nine tenths of the background's samples stay within."""
    inset = min(GRAIN_INSET, (min(grid.height, grid.width) - 1) // 2)
    count = 0
    for i in range(RING_SAMPLES):
        y, x = ring_position(grid.height, grid.width, inset, i)
        at = row_start(grid, y) + x
        doubled = 2 * np.int64(planes.smooth[at])
        across = np.int64(planes.smooth[at - spacing]) + planes.smooth[at + spacing]
        down = np.int64(planes.smooth[row_start(grid, y - spacing) + x])
        down += planes.smooth[row_start(grid, y + spacing) + x]
        ring.values[i] = max(abs(across - doubled), abs(down - doubled))
        ring.chosen[i] = planes.distance[at] <= 2 * tolerance and planes.contrast[at] <= 2 * STRONG_CONTRAST
        count += ring.chosen[i]
    return min(ranked(ring.values, 9 * count // 10, ring.chosen), 2 * tolerance)


@inner
def _choose_thresholds(
    planes: Planes, grid: PlaneShape, model: np.ndarray, tolerance: int, ring: Ring
) -> _Thresholds:
    spacing = 3 if min(grid.height, grid.width) > SMALL_SIDE else 2
    if model[ModelField.BY_HUE]:
        # The distance ignores shadows already, and a cloth's folds are edges.
        return _Thresholds(spacing, 2 * 255, tolerance, 0, 255, 0)
    level = background_lightness(model)
    grain = _measure_grain(planes, grid, tolerance, spacing, ring)
    edge = max(7 * grain // 4 + 1, MIN_TOLERANCE if level < DARK_LEVEL else MIN_EDGE_CURVATURE)
    tints = sample_plane(planes.tint, grid, np.int64(0), ring.values)
    tint = max(5 * ranked(tints, np.int64(RING_SAMPLES // 2), ALL_AROUND) // 2 + 2, MIN_TOLERANCE)
    darkest = level * DARKEST_FRACTION >> 8
    lightest = min(level * LIGHTEST_FRACTION >> 8, 255)
    darkest_halo = level + 1 if level < DARK_LEVEL else 0
    return _Thresholds(spacing, edge, min(tint, tolerance), darkest, lightest, darkest_halo)


@inline
def _share(vector: Any, share: int) -> Any:
    return simd.cast((simd.cast(vector, np.int16) * share) >> 8, np.uint8)


@inline
def _gap(a: Any, b: Any) -> Any:
    return simd.maximum(a, b) - simd.minimum(a, b)


@inline
def _is_flat(planes: Planes, grid: PlaneShape, thresholds: _Thresholds, y: int, x: int) -> int:
    """Return the bits of the pixels whose curvature is explained by grain, or by the ringing of an edge nearby."""
    smooth = planes.smooth
    spacing = thresholds.spacing
    at = row_start(grid, y) + x
    doubled = load_wide(smooth, at) * 2
    across = load_wide(smooth, at - spacing) + load_wide(smooth, at + spacing)
    down = load_wide(smooth, row_start(grid, y - spacing) + x) + load_wide(
        smooth, row_start(grid, y + spacing) + x
    )
    curvature = simd.maximum(_gap(across, doubled), _gap(down, doubled))
    above = row_start(grid, y - RINGING_REACH) + x
    below = row_start(grid, y + RINGING_REACH) + x
    nearby = simd.maximum(
        simd.maximum(
            load(planes.contrast, above - RINGING_REACH), load(planes.contrast, above + RINGING_REACH)
        ),
        simd.maximum(
            load(planes.contrast, below - RINGING_REACH), load(planes.contrast, below + RINGING_REACH)
        ),
    )
    return simd.bits(curvature <= ((simd.cast(nearby, np.int16) * RINGING_FRACTION) >> 8) + thresholds.edge)


@inner
def _classify(
    planes: Planes, grid: PlaneShape, verdict: BackgroundVerdict, thresholds: _Thresholds, bits: BitPlanes
) -> None:
    """Fill in `shaded` and `passable`, and set `outside` to the bare background."""
    for y in range(grid.height):
        for word in range(grid.words):
            at = row_start(grid, y) + word * LANES
            lightness = load(planes.lightness, at)
            within = ~bits.beyond[y, word] & in_row(grid, word)
            lit = ~simd.bits(lightness < thresholds.darkest) & simd.bits(lightness <= thresholds.lightest)
            shaded = simd.bits(load(planes.tint, at) <= thresholds.tint) & (lit | within) & in_row(grid, word)
            passable = shaded & _is_flat(planes, grid, thresholds, y, word * LANES)
            bare = passable & simd.bits(load(planes.distance, at) <= verdict.bare)
            # Beside a strong edge nothing is flat, and yet the flood must get through narrow gaps.
            beside_edge = within & simd.bits(load(planes.contrast, at) > STRONG_CONTRAST)
            bits.shaded[y, word] = shaded
            bits.passable[y, word] = passable
            bits.outside[y, word] = bare | beside_edge


@inline
def _vote(bits: BitPlanes, y: int, word: int, reached: int) -> None:
    bits.twice[y, word] |= bits.once[y, word] & reached
    bits.once[y, word] |= reached


@inner
def _cast_across_rows(bits: BitPlanes, grid: PlaneShape, down: int, right: int) -> None:
    """Cast the rays that move by `down` (1 or −1) rows and `right` (1, 0 or −1) columns at each step."""
    for step in range(grid.height):
        y = step if down > 0 else grid.height - 1 - step
        for word in range(grid.words):
            if step == 0:
                arriving = 0
            elif right > 0:
                arriving = from_left(bits.ray, y - down, word)
            elif right < 0:
                arriving = from_right(bits.ray, grid, y - down, word)
            else:
                arriving = bits.ray[y - down, word]
            bits.ray[y, word] = bits.outside[y, word] | (arriving & bits.passable[y, word])
            _vote(bits, y, word, bits.ray[y, word])


@inner
def _cast_along_rows(bits: BitPlanes, grid: PlaneShape) -> None:
    """Cast the rays to the right and to the left. Within a word, their reach doubles six times."""
    for y in range(grid.height):
        reached = 0
        for word in range(grid.words):
            passable = bits.passable[y, word]
            reached = bits.outside[y, word] | (shift_down(reached, 63) & passable)
            for doubling in range(6):
                reached |= passable & (reached << (1 << doubling))
                passable &= passable << (1 << doubling)
            _vote(bits, y, word, reached)
        reached = 0
        for word in range(grid.words - 1, -1, -1):
            passable = bits.passable[y, word]
            reached = bits.outside[y, word] | (reached << 63 & passable)
            for doubling in range(6):
                reached |= passable & shift_down(reached, 1 << doubling)
                passable &= shift_down(passable, 1 << doubling)
            _vote(bits, y, word, reached)


@inner
def _add_shadows(bits: BitPlanes, grid: PlaneShape) -> None:
    """Add to `outside` the pixels that rays reach from at least two of eight directions."""
    for y in range(grid.height):
        for word in range(grid.words):
            bits.once[y, word] = bits.twice[y, word] = 0
    _cast_along_rows(bits, grid)
    for down in (1, -1):
        for right in range(-1, 2):
            _cast_across_rows(bits, grid, down, right)
    for y in range(grid.height):
        for word in range(grid.words):
            bits.outside[y, word] = bits.twice[y, word]


@inner
def _advance(
    planes: Planes, grid: PlaneShape, trimmable: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """Advance the background by one pixel. `levels` is its lightness, and 0 where it has not arrived."""
    extend(levels, grid)
    for y in range(grid.height):
        for word in range(grid.words):
            x = word * LANES
            at = row_start(grid, y) + x
            own = load(levels, at)
            across = simd.maximum(load(levels, at - 1), load(levels, at + 1))
            down = simd.maximum(
                load(levels, row_start(grid, y - 1) + x), load(levels, row_start(grid, y + 1) + x)
            )
            offered = simd.maximum(across, down)
            is_alike = _gap(load(planes.lightness, at), offered) <= _share(
                load(planes.contrast, at), TRIM_FRACTION
            )
            joins = simd.bits(own == 0) & simd.bits(is_alike) & trimmable[y, word]
            simd.store(out, at, simd.where(simd.from_bits(joins), offered, own))


@inner
def _trim_edges(planes: Planes, grid: PlaneShape, thresholds: _Thresholds, bits: BitPlanes) -> None:
    """Add to `outside` the background's side of each edge. This overwrites `smooth`."""
    levels = planes.smooth
    others = planes.spare
    trimmable = bits.ray
    for y in range(grid.height):
        for word in range(grid.words):
            at = row_start(grid, y) + word * LANES
            is_outside = simd.from_bits(bits.outside[y, word])
            simd.store(levels, at, simd.where(is_outside, simd.maximum(load(levels, at), 1), 0))
            bleeding = simd.maximum(_share(load(planes.most_tint, at), TRIM_TINT_FRACTION), thresholds.tint)
            is_black = simd.bits(load(planes.lightness, at) < thresholds.darkest_halo) & bits.beyond[y, word]
            trimmable[y, word] = simd.bits(load(planes.tint, at) <= bleeding) & ~is_black
    for _ in range(TRIM_STEPS):
        _advance(planes, grid, trimmable, levels, others)
        levels, others = others, levels
    for y in range(grid.height):
        for word in range(grid.words):
            reached = load(levels, row_start(grid, y) + word * LANES) > 0
            bits.outside[y, word] = simd.bits(reached) & in_row(grid, word)


@inner
def extend_background(
    planes: Planes,
    grid: PlaneShape,
    model: np.ndarray,
    verdict: BackgroundVerdict,
    bits: BitPlanes,
    ring: Ring,
    runs: Runs,
) -> None:
    """Set `bits.outside` to the background with its shadows and halos. `bits.beyond` must be filled in."""
    measure_neighborhoods(planes, grid)
    thresholds = _choose_thresholds(planes, grid, model, verdict.tolerance, ring)
    _classify(planes, grid, verdict, thresholds, bits)
    keep_reaching_border(bits.outside, grid, runs)
    _add_shadows(bits, grid)
    _trim_edges(planes, grid, thresholds, bits)
