"""Counting pixels and pairs of pixels for Compass, by object or by region. There is no twin on a GPU.

`count_layout.py` describes a row of counts. Each pixel adds to 6 of its bins, and each of its four
pairs to 10. An image with several regions is counted in just that way. An image that is one region is first counted by
exact position, which takes 9 additions a pixel, and each position is split between its bins once at the end.
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime import Batch
from ...runtime.cpu import simd
from ...runtime.cpu.jit import inline, inner, jit
from .count_layout import (
    BIN_STEPS,
    COOCCURRENCE_LEVELS,
    EDGE_BINS,
    EDGE_KNEE,
    EDGE_START,
    HUE_BINS,
    HUE_PAIR_START,
    HUE_START,
    INTENSITY_BINS,
    LUMINANCE_PAIR_START,
    MAX_EDGE_POSITION,
    MAX_SATURATION,
    N_COUNTS,
    PAIR_OFFSETS,
    SATURATION_BINS,
    SATURATION_START,
)

_LANES = 8
_N_PARTNERS = len(PAIR_OFFSETS)
#: A partner is at most this many rows or columns away.
_REACH = 2
#: The number of positions along one axis of a co-occurrence matrix.
_LEVEL_POSITIONS = COOCCURRENCE_LEVELS * BIN_STEPS
#: The luminance of a pixel outside the object. It differs from every real one by over 255.
_NO_LUMINANCE = 511
#: Int32 sums by position hold at least this many pixels.
_MAX_PENDING_PIXELS = (2**31 - 1) // (_N_PARTNERS * MAX_SATURATION * BIN_STEPS)


def _level_weight_table() -> np.ndarray:
    """Return the (positions + 1, levels) int32 weights with which each position counts for each level.

    The last level's neighbor is the first, as hues need. The extra row, of zeros, is for pixels outside the object.
    """
    positions = np.arange(_LEVEL_POSITIONS)
    levels, fractions = np.divmod(positions, BIN_STEPS)
    weights = np.zeros((_LEVEL_POSITIONS + 1, COOCCURRENCE_LEVELS), np.int32)
    weights[positions, levels] = BIN_STEPS - fractions
    weights[positions, (levels + 1) % COOCCURRENCE_LEVELS] = fractions
    return weights


_LEVEL_WEIGHTS = _level_weight_table()
_LEVELS = np.arange(COOCCURRENCE_LEVELS)
_HIGHER_LEVEL = np.maximum.outer(_LEVELS, _LEVELS)
#: The index of the cell (i, j) of a symmetric matrix within its lower triangle.
_TRIANGLE_CELLS = (_HIGHER_LEVEL * (_HIGHER_LEVEL + 1) // 2 + np.minimum.outer(_LEVELS, _LEVELS)).astype(
    np.uint8
)
_CONTRASTS = np.arange(256)
#: The edge position of each difference in luminance. The curve saturates.
_EDGE_POSITIONS = np.minimum(
    _CONTRASTS * (MAX_EDGE_POSITION + EDGE_KNEE) // (_CONTRASTS + EDGE_KNEE), MAX_EDGE_POSITION - 1
).astype(np.uint8)


class _PixelValues(NamedTuple):
    """The uint16 values that are counted, for each pixel of one image.

    Rows are `width + _REACH` long and `_REACH` more rows follow, so that every partner has an entry. That padding
    is outside the object.
    """

    intensity: np.ndarray  # a position in the histogram, as are the next two
    hue: np.ndarray
    saturation: np.ndarray
    luminance: np.ndarray  # from 0 to 255, or `_NO_LUMINANCE` outside the object
    luminance_level: np.ndarray  # a position in the co-occurrence matrix, or `_LEVEL_POSITIONS` outside
    hue_level: np.ndarray  # the same for hue


class _PositionSums(NamedTuple):
    """Int32 sums by exact position, not yet split between bins."""

    intensities: np.ndarray  # (positions,) pixels
    hues: np.ndarray  # (positions,) their saturations
    saturations: np.ndarray  # (positions,) pixels
    contrasts: np.ndarray  # (partners, 512) pairs, by difference in luminance
    luminance_pairs: np.ndarray  # (a pixel's position, levels) the weights of its partners' levels
    hue_pairs: np.ndarray  # the same, times the lesser saturation of each pair


def _allocate_values(shapes: np.ndarray) -> _PixelValues:
    """Return uninitialized planes with room for an image of any of these (images, 2) heights and widths."""
    plane_size = int((shapes + _REACH).prod(axis=1).max()) + _LANES
    return _PixelValues(*np.empty((len(_PixelValues._fields), plane_size), np.uint16))


def count_regions(pixels: np.ndarray, regions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the (rows, `N_COUNTS`) int64 counts of an (H, W, 4) RGBA image, separately for its regions.

    `regions` is the (H, W) int32 label map, and `rows` is (regions, regions) int32. A pair of pixels in the regions
    a and b is counted in the row `rows[a, b]`, and a pixel of the region a in `rows[a, a]`.
    """
    counts = np.zeros((rows.max() + 1, N_COUNTS), np.int64)
    values = _allocate_values(np.array([regions.shape]))
    _count_by_region(pixels.view(np.int32).reshape(-1), regions, rows, values, counts)
    return counts


def count_objects(objects: Batch) -> np.ndarray:
    """Return the (objects, `N_COUNTS`) int64 counts of RGBA objects, each of which is one region."""
    counts = np.zeros((len(objects), N_COUNTS), np.int64)
    values = _allocate_values(objects.shapes)
    words = objects.values.view(np.int32).reshape(-1)
    sums = _PositionSums(
        intensities=np.zeros(INTENSITY_BINS * BIN_STEPS, np.int32),
        hues=np.zeros(HUE_BINS * BIN_STEPS, np.int32),
        saturations=np.zeros(SATURATION_BINS * BIN_STEPS, np.int32),
        contrasts=np.zeros((_N_PARTNERS, _NO_LUMINANCE + 1), np.int32),
        luminance_pairs=np.zeros((_LEVEL_POSITIONS, COOCCURRENCE_LEVELS), np.int32),
        hue_pairs=np.zeros((_LEVEL_POSITIONS, COOCCURRENCE_LEVELS), np.int32),
    )
    pair_values = np.empty((_N_PARTNERS, min(len(values.hue), _MAX_PENDING_PIXELS)), np.int32)
    _count_whole_images(words, objects.offsets, objects.shapes, values, pair_values, sums, counts)
    return counts


@inner
def _measure_row(words: np.ndarray, width: int, values: _PixelValues, first: int) -> None:
    """Fill in `width + _REACH` entries of `values` from the index `first` on, for a row of pixels.

    `words` holds one RGBA pixel in each int32, and may end before the row does. The rest is outside the object.
    The last vector spills into the next row, so rows must be measured in order.
    """
    for x in range(0, width + _REACH, _LANES):
        rgba = simd.load_first(words, x, _LANES, len(words) - x)
        is_inside = (rgba >> 24) != 0
        red = rgba & 255
        green = (rgba >> 8) & 255
        blue = (rgba >> 16) & 255
        brightest = simd.maximum(simd.maximum(red, green), blue)
        chroma = brightest - simd.minimum(simd.minimum(red, green), blue)

        # The hue of HSV, in units of 1 / chroma of a sixth of the circle.
        near_red = simd.where(green < blue, green - blue + chroma * 6, green - blue)
        near_green = chroma * 2 + blue - red
        near_blue = chroma * 4 + red - green
        sixths = simd.where(brightest == red, near_red, simd.where(brightest == green, near_green, near_blue))
        hue = simd.quotients(sixths * (HUE_BINS * BIN_STEPS), simd.maximum(chroma * 6, 1))
        # The saturation of HSV, lowered in dark pixels, whose chroma is mostly noise.
        saturation = simd.quotients(chroma * (9 * MAX_SATURATION), brightest * 8 + 256)
        intensity = simd.quotients((red + green + blue) * ((INTENSITY_BINS - 1) * BIN_STEPS), 3 * 255 + 1)
        luminance = (red * 77 + green * 150 + blue * 29 + 128) >> 8
        luminance_level = (luminance * ((COOCCURRENCE_LEVELS - 1) * BIN_STEPS)) >> 8
        hue_level = simd.quotients(hue, HUE_BINS // COOCCURRENCE_LEVELS)

        at = first + x
        luminance = simd.where(is_inside, luminance, _NO_LUMINANCE)
        luminance_level = simd.where(is_inside, luminance_level, _LEVEL_POSITIONS)
        hue_level = simd.where(is_inside, hue_level, _LEVEL_POSITIONS)
        simd.store(values.intensity, at, simd.cast(intensity, np.uint16))
        simd.store(values.hue, at, simd.cast(hue, np.uint16))
        simd.store(values.saturation, at, simd.cast(saturation, np.uint16))
        simd.store(values.luminance, at, simd.cast(luminance, np.uint16))
        simd.store(values.luminance_level, at, simd.cast(luminance_level, np.uint16))
        simd.store(values.hue_level, at, simd.cast(hue_level, np.uint16))


@inner
def _measure_rows(words: np.ndarray, n_rows: int, width: int, values: _PixelValues) -> None:
    """Fill in `values` for the first `n_rows` of the int32 RGBA `words`, and for the rows that hold their partners."""
    for y in range(n_rows + _REACH):
        # Below the image this slice is empty.
        _measure_row(words[y * width : (y + 1) * width], width, values, y * (width + _REACH))


@inline
def _add_to_histogram(counts: np.ndarray, start: int, n_bins: int, position: int, weight: int) -> None:
    """Split a weight between the two bins around a position, in the histogram that begins at `counts[start]`.

    The position is in sixteenths of a bin, and the two parts add up to 16 times the weight.
    """
    lower_bin = position >> 4
    # Only hues reach the last bin, and wrap around.
    upper_bin = lower_bin + 1 if lower_bin + 1 < n_bins else 0
    fraction = position & 15
    counts[np.uintp(start + lower_bin)] += (BIN_STEPS - fraction) * weight
    counts[np.uintp(start + upper_bin)] += fraction * weight


@inline
def _add_to_matrix(counts: np.ndarray, start: int, position: int, other_level: int, weight: int) -> None:
    """Split a weight between the two rows around a position, in one column of a co-occurrence matrix.

    The position is in sixteenths of a row, and rows and columns wrap around, as hues do. The matrix is symmetric, and
    only its lower triangle is stored, from `counts[start]` on.
    """
    level = position >> 4
    fraction = position & 15
    column = np.uintp(other_level & (COOCCURRENCE_LEVELS - 1))
    lower_cell = _TRIANGLE_CELLS[np.uintp(level), column]
    upper_cell = _TRIANGLE_CELLS[np.uintp((level + 1) & (COOCCURRENCE_LEVELS - 1)), column]
    counts[np.uintp(start + lower_cell)] += (BIN_STEPS - fraction) * weight
    counts[np.uintp(start + upper_cell)] += fraction * weight


@inline
def _add_pair(counts: np.ndarray, start: int, positions: np.ndarray, p: int, q: int, weight: int) -> None:
    """Split a weight between the four cells of a co-occurrence matrix around the positions of the pixels p and q.

    Positions are in sixteenths of a row or column, and the matrix begins at `counts[start]`.
    """
    own = np.int64(positions[p])
    other = np.int64(positions[q])
    _add_to_matrix(counts, start, own, other >> 4, weight * (BIN_STEPS - (other & 15)))
    _add_to_matrix(counts, start, own, (other >> 4) + 1, weight * (other & 15))


@jit
def _count_by_region(
    words: np.ndarray, regions: np.ndarray, rows: np.ndarray, values: _PixelValues, counts: np.ndarray
) -> None:
    """Add each pixel and each pair of pixels to the row of `counts` that `rows` gives for its regions.

    `words` has an int32 for each RGBA pixel, and `regions` its region. Pixels count in histograms of intensity, hue
    and saturation. Each forms a pair with those at `PAIR_OFFSETS` from it, which counts in a histogram of differences
    in luminance, and in co-occurrence matrices of luminance and of hue. `values` is scratch with padded rows, in
    which `_NO_LUMINANCE` marks the pixels outside the object.
    """
    height, width = regions.shape
    pitch = width + _REACH
    _measure_rows(words, height, width, values)
    for y in range(height):
        for x in range(width):
            p = np.uintp(y * pitch + x)
            if values.luminance[p] == _NO_LUMINANCE:
                continue
            region = np.uintp(regions[y, x])
            row = counts[np.uintp(rows[region, region])]
            saturation = np.int64(values.saturation[p])
            # The last argument is the weight: hues count by their saturation, and all else once.
            _add_to_histogram(row, 0, INTENSITY_BINS, np.int64(values.intensity[p]), 1)
            _add_to_histogram(row, HUE_START, HUE_BINS, np.int64(values.hue[p]), saturation)
            _add_to_histogram(row, SATURATION_START, SATURATION_BINS, saturation, 1)
            for down, right in PAIR_OFFSETS:
                q = np.uintp((y + down) * pitch + x + right)
                if values.luminance[q] == _NO_LUMINANCE:
                    continue
                other_region = np.uintp(regions[np.uintp(y + down), np.uintp(x + right)])
                row = counts[np.uintp(rows[region, other_region])]
                contrast = abs(np.int64(values.luminance[p]) - np.int64(values.luminance[q]))
                edge = np.int64(_EDGE_POSITIONS[np.uintp(contrast)])
                hue_weight = min(saturation, np.int64(values.saturation[q]))
                _add_to_histogram(row, EDGE_START, EDGE_BINS, edge, 1)
                _add_pair(row, LUMINANCE_PAIR_START, values.luminance_level, p, q, 1)
                _add_pair(row, HUE_PAIR_START, values.hue_level, p, q, hue_weight)


@inline
def _level_weights(position: int) -> Any:
    """Return a vector with the weight of each level of a co-occurrence matrix for one position."""
    return simd.load(_LEVEL_WEIGHTS, position * COOCCURRENCE_LEVELS, COOCCURRENCE_LEVELS)


@inline
def _add_to_row(sums: np.ndarray, position: int, weights: Any) -> None:
    """Add a vector to one row of the (positions, levels) `sums`."""
    at = position * COOCCURRENCE_LEVELS
    simd.store(sums, at, simd.load(sums, at, COOCCURRENCE_LEVELS) + weights)


# Each of the next four loops adds the first `n_pixels` of its planes, and their pairs, to one kind of sum. They are
# separate because one loop for all runs out of registers. A partner outside the object needs no test: its levels have
# no weight, and its contrast is never read.


@inline
def _partner_planes(plane: np.ndarray, pitch: int) -> tuple[np.ndarray, ...]:
    """Return four views of a padded plane, in each of which a pixel's index gives one of its partners.

    A pixel's *partners* are those at `PAIR_OFFSETS` from it. `pitch` is the length of the flat plane's rows.
    """
    first, second, third, fourth = PAIR_OFFSETS
    return (
        plane[first[0] * pitch + first[1] :],
        plane[second[0] * pitch + second[1] :],
        plane[third[0] * pitch + third[1] :],
        plane[fourth[0] * pitch + fourth[1] :],
    )


@inner
def _sum_pixels(values: _PixelValues, n_pixels: int, sums: _PositionSums) -> None:
    """Add each pixel of the object to the sums by intensity, by hue and by saturation."""
    for p in range(n_pixels):
        if values.luminance[p] != _NO_LUMINANCE:
            saturation = values.saturation[p]
            sums.intensities[values.intensity[p]] += 1
            sums.hues[values.hue[p]] += saturation
            sums.saturations[saturation] += 1


@inner
def _sum_contrasts(
    luminance: np.ndarray, pitch: int, n_pixels: int, contrasts: np.ndarray, sums: np.ndarray
) -> None:
    """Count the pairs by their difference in luminance. `contrasts` is (partners, pixels) int32 scratch."""
    partners = _partner_planes(luminance, pitch)
    for partner in range(_N_PARTNERS):
        others = partners[partner]
        for p in range(n_pixels):
            contrasts[partner, p] = max(luminance[p], others[p]) - min(luminance[p], others[p])
    for p in range(n_pixels):
        if luminance[p] != _NO_LUMINANCE:
            # Each partner has its own row of sums, so that equal contrasts do not wait on each other.
            for partner in range(_N_PARTNERS):
                sums[partner, np.uint32(contrasts[partner, p])] += 1


@inner
def _sum_luminance_pairs(levels: np.ndarray, pitch: int, n_pixels: int, sums: np.ndarray) -> None:
    """Add the level weights of each pixel's partners to the row of `sums` for the pixel's own position.

    `levels` is a flat plane, with rows of `pitch`, of positions along a co-occurrence matrix's axis in sixteenths of
    a level, or `_LEVEL_POSITIONS` outside the object. A pixel's *partners* are the four that it forms pairs with.
    Each one's position is split between the two levels around it, which are columns of `sums`.
    """
    first, second, third, fourth = _partner_planes(levels, pitch)
    for p in range(n_pixels):
        if levels[p] != _LEVEL_POSITIONS:
            weights = _level_weights(first[p]) + _level_weights(second[p])
            weights += _level_weights(third[p]) + _level_weights(fourth[p])
            _add_to_row(sums, levels[p], weights)


@inner
def _sum_hue_pairs(
    levels: np.ndarray, saturation: np.ndarray, pitch: int, n_pixels: int, gains: np.ndarray, sums: np.ndarray
) -> None:
    """Add the hues of each pixel's partners to the row of `sums` for its own hue, weighted by the lesser saturation.

    `levels` is a flat plane, with rows of `pitch`, of positions along a co-occurrence matrix's axis in sixteenths of
    a level, or `_LEVEL_POSITIONS` outside the object. A pixel's *partners* are the four that it forms pairs with.
    Each one's position is split between the two levels around it, which are columns of `sums`. `gains` is (partners,
    pixels) int32 scratch for the saturations.
    """
    partner_saturations = _partner_planes(saturation, pitch)
    for partner in range(_N_PARTNERS):
        others = partner_saturations[partner]
        for p in range(n_pixels):
            gains[partner, p] = min(saturation[p], others[p])
    first, second, third, fourth = _partner_planes(levels, pitch)
    for p in range(n_pixels):
        if levels[p] != _LEVEL_POSITIONS:
            weights = _level_weights(first[p]) * gains[0, p] + _level_weights(second[p]) * gains[1, p]
            weights += _level_weights(third[p]) * gains[2, p] + _level_weights(fourth[p]) * gains[3, p]
            _add_to_row(sums, levels[p], weights)


@inner
def _drain_histogram(sums: np.ndarray, counts: np.ndarray) -> None:
    """Split the sums by position between the bins of the histogram at the start of `counts`, and zero them."""
    for position in range(len(sums)):
        _add_to_histogram(counts, 0, len(sums) // BIN_STEPS, position, np.int64(sums[position]))
        sums[position] = 0


@inner
def _drain_matrix(sums: np.ndarray, counts: np.ndarray) -> None:
    """Split the (positions, levels) sums between the cells of the matrix at the start of `counts`, and zero them."""
    for position in range(_LEVEL_POSITIONS):
        for level in range(COOCCURRENCE_LEVELS):
            _add_to_matrix(counts, 0, position, level, np.int64(sums[position, level]))
            sums[position, level] = 0


@inner
def _drain_contrasts(sums: np.ndarray, counts: np.ndarray) -> None:
    """Split the (partners, 512) sums by contrast between the bins of edge strength, and zero them."""
    for contrast in range(_NO_LUMINANCE + 1):
        n_pairs = 0
        for partner in range(_N_PARTNERS):
            n_pairs += sums[partner, contrast]
            sums[partner, contrast] = 0
        if contrast < len(_EDGE_POSITIONS):
            _add_to_histogram(counts, EDGE_START, EDGE_BINS, np.int64(_EDGE_POSITIONS[contrast]), n_pairs)


@jit
def _count_whole_images(
    words: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    values: _PixelValues,
    pair_values: np.ndarray,
    sums: _PositionSums,
    counts: np.ndarray,
) -> None:
    """Count each image as one region, into `counts[image]`.

    `words` has an int32 for each RGBA pixel. Pixels, and their pairs with four nearby *partners*, are first summed by
    exact value. *Draining* then splits each sum between the bins around that value.

    `values` and the (partners, pixels) `pair_values` are scratch. `sums` starts and ends as zeros.
    """
    for image in range(len(shapes)):
        height, width = shapes[image, 0], shapes[image, 1]
        pitch = width + _REACH
        row = counts[image]
        # A large image is counted in bands of rows, so that the int32 sums cannot overflow.
        band_height = _MAX_PENDING_PIXELS // pitch
        for top in range(0, height, band_height):
            n_rows = min(band_height, height - top)
            n_pixels = n_rows * pitch
            _measure_rows(words[offsets[image] + top * width : offsets[image + 1]], n_rows, width, values)
            _sum_pixels(values, n_pixels, sums)
            _sum_contrasts(values.luminance, pitch, n_pixels, pair_values, sums.contrasts)
            _sum_luminance_pairs(values.luminance_level, pitch, n_pixels, sums.luminance_pairs)
            _sum_hue_pairs(values.hue_level, values.saturation, pitch, n_pixels, pair_values, sums.hue_pairs)
            _drain_histogram(sums.intensities, row)
            _drain_histogram(sums.hues, row[HUE_START:])
            _drain_histogram(sums.saturations, row[SATURATION_START:])
            _drain_contrasts(sums.contrasts, row)
            _drain_matrix(sums.luminance_pairs, row[LUMINANCE_PAIR_START:])
            _drain_matrix(sums.hue_pairs, row[HUE_PAIR_START:])
