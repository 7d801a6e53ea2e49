"""Counting pixels and pairs of pixels by region, and adding regions up into groups."""

import numpy as np

from ..data import Batch
from ..region_counts import (
    BIN_STEPS,
    COOCCURRENCE_LEVELS,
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
    SATURATION_START,
)
from .jit import inline, inner, jit

# Where two levels meet in a triangle. The level past the last takes no weight.
_HIGH, _LOW = (
    np.maximum.outer(*[np.arange(COOCCURRENCE_LEVELS + 1)] * 2),
    np.minimum.outer(*[np.arange(COOCCURRENCE_LEVELS + 1)] * 2),
)
_CELL = np.where(_HIGH < COOCCURRENCE_LEVELS, _HIGH * (_HIGH + 1) // 2 + _LOW, 0).astype(np.uint8)
_EDGE = (
    (np.arange(256) * (MAX_EDGE_POSITION + 24) // (np.arange(256) + 24))
    .clip(0, MAX_EDGE_POSITION - 1)
    .astype(np.uint8)
)


def count_regions(objects: Batch, regions: np.ndarray, rows: np.ndarray, n_rows: int) -> np.ndarray:
    tallies = np.zeros((len(objects), n_rows, N_COUNTS), np.int64)
    codes = np.empty((int(np.diff(objects.offsets).max()), 4), np.uint16)
    _tally(objects.values, objects.offsets, objects.shapes, regions, rows, codes, tallies)
    return tallies


@inline
def _share(tally: np.ndarray, at: int, position: int, next_bin: int, weight: int) -> None:
    part = position & 15
    tally[np.uintp(at + (position >> 4))] += (BIN_STEPS - part) * weight
    tally[np.uintp(at + next_bin)] += part * weight


@inline
def _share_pair(tally: np.ndarray, at: int, a: int, b: int, wrap: int, weight: int) -> None:
    i, j, u, v = np.uintp(a >> 4), np.uintp(b >> 4), (a & 15) * weight, b & 15
    i1, j1, rest = np.uintp((a >> 4) + 1 & wrap), np.uintp((b >> 4) + 1 & wrap), BIN_STEPS * weight - u
    tally[np.uintp(at + _CELL[i, j])] += rest * (BIN_STEPS - v)
    tally[np.uintp(at + _CELL[i, j1])] += rest * v
    tally[np.uintp(at + _CELL[i1, j])] += u * (BIN_STEPS - v)
    tally[np.uintp(at + _CELL[i1, j1])] += u * v


@inner
def _tally_pixels(
    pixels: np.ndarray, regions: np.ndarray, rows: np.ndarray, codes: np.ndarray, tallies: np.ndarray
) -> None:
    """Also writes each pixel's luminance, its place among the levels of luminance and hue, and saturation."""
    for p in range(len(pixels)):
        if not pixels[p, 3]:
            continue
        red, green, blue = (
            int(np.int64(pixels[p, 0])),
            int(np.int64(pixels[p, 1])),
            int(np.int64(pixels[p, 2])),
        )
        high = max(red, green, blue)
        chroma = high - min(red, green, blue)
        if high == red:
            sixths = green - blue + (6 * chroma if green < blue else 0)
        else:
            sixths = 2 * chroma + blue - red if high == green else 4 * chroma + red - green
        hue = np.int64(np.uint32(sixths * HUE_BINS * BIN_STEPS) // np.uint32(max(6 * chroma, 1)))
        saturation = np.int64(np.uint32(chroma * MAX_SATURATION * 9) // np.uint32(8 * high + 256))
        luminance = (77 * red + 150 * green + 29 * blue + 128) >> 8
        intensity = (red + green + blue) * (INTENSITY_BINS - 1) * BIN_STEPS // 766
        tally = tallies[rows[regions[p], regions[p]]]
        _share(tally, 0, intensity, (intensity >> 4) + 1, 1)
        _share(tally, HUE_START, hue, ((hue >> 4) + 1) % HUE_BINS, saturation)
        _share(tally, SATURATION_START, saturation, (saturation >> 4) + 1, 1)
        codes[p, 0], codes[p, 1] = luminance, luminance * (COOCCURRENCE_LEVELS - 1) * BIN_STEPS >> 8
        codes[p, 2], codes[p, 3] = hue * COOCCURRENCE_LEVELS // HUE_BINS, saturation


@jit
def _tally(
    all_pixels: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, all_regions: np.ndarray,
    rows: np.ndarray, codes: np.ndarray, all_tallies: np.ndarray,
) -> None:  # fmt: skip
    for image in range(len(shapes)):
        pixels, regions = all_pixels[offsets[image] : offsets[image + 1]], all_regions[offsets[image] :]
        height, width, tallies = shapes[image, 0], shapes[image, 1], all_tallies[image]
        _tally_pixels(pixels, regions, rows, codes, tallies)
        for y in range(height):
            for down, across in PAIR_OFFSETS:
                for x in range(max(-across, 0), width - max(across, 0) if y + down < height else 0):
                    p, q = np.uintp(y * width + x), np.uintp((y + down) * width + x + across)
                    if not (pixels[p, 3] and pixels[q, 3]):
                        continue
                    tally = tallies[np.uintp(rows[np.uintp(regions[p]), np.uintp(regions[q])])]
                    edge = np.int64(_EDGE[np.uintp(abs(np.int64(codes[p, 0]) - np.int64(codes[q, 0])))])
                    _share(tally, EDGE_START, edge, (edge >> 4) + 1, 1)
                    _share_pair(
                        tally, LUMINANCE_PAIR_START, np.int64(codes[p, 1]), np.int64(codes[q, 1]), 15, 1
                    )
                    weight = np.int64(min(codes[p, 3], codes[q, 3]))
                    _share_pair(
                        tally, HUE_PAIR_START, np.int64(codes[p, 2]), np.int64(codes[q, 2]), 7, weight
                    )


def sum_region_groups(
    tallies: np.ndarray, starts: np.ndarray, partners: np.ndarray, members: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    sums = np.zeros((len(ends) - 1, tallies.shape[1]), np.float32)
    _add_up(tallies, starts, partners, members, ends, np.full(len(starts), -1), sums)
    return sums


@jit
def _add_up(
    tallies: np.ndarray, starts: np.ndarray, partners: np.ndarray, members: np.ndarray, ends: np.ndarray,
    group_of: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    for group in range(len(sums)):
        own, total = members[ends[group] : ends[group + 1]], sums[group]
        for region in own:
            group_of[region] = group
        for region in own:
            for row in range(starts[region], starts[region + 1]):
                if group_of[partners[row]] == group:
                    tally = tallies[row]
                    for column in range(len(total)):
                        total[column] += tally[column]
