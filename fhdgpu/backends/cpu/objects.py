"""Telling an object from its background."""

from typing import Any

import numpy as np

from ..data import Batch, Finding, Keep
from .jit import inline, inner, jit, readonly
from .union_find import find, join

_SPECK = 50  # a piece this many times smaller than the largest is dropped


def background_distances(pixels: Batch, models: np.ndarray) -> Batch:
    distances = np.zeros(pixels.n_pixels, np.uint8)
    columns = np.empty((6, int(pixels.shapes[:, 1].max())), np.int32)
    _distances(readonly(pixels.values).ravel(), pixels.offsets, pixels.shapes, models, columns, distances)
    return pixels.holding(distances)


@inline
def _coordinate(position: int, size: int) -> int:
    """From −64 at the first pixel to 64 at the last."""
    return (position * 128 + (size - 1) // 2) // max(size - 1, 1) - 64


@inline
def _outside_of(value: int, plane: int, bowl: int) -> Any:
    """How far `value` is above the shades between the model without and with its vignette."""
    return np.int32(value - min(max(np.int32(value), min(plane, bowl)), max(plane, bowl)))


@inline
def _shade(column_part: int, row_part: int) -> Any:
    return np.int32(np.int32(column_part + row_part) >> np.int32(16))


@inner
def _row_by_shade(rgb: np.ndarray, columns: np.ndarray, row: tuple[int, ...], out: np.ndarray) -> None:
    for x in range(len(out)):
        red = _outside_of(rgb[3 * x], _shade(columns[0, x], row[0]), _shade(columns[3, x], row[3]))
        green = _outside_of(rgb[3 * x + 1], _shade(columns[1, x], row[1]), _shade(columns[4, x], row[4]))
        blue = _outside_of(rgb[3 * x + 2], _shade(columns[2, x], row[2]), _shade(columns[5, x], row[5]))
        # The span from zero: a tint, with one channel up and another down, counts both ways.
        high, low = max(max(red, green), max(blue, np.int32(0))), min(min(red, green), min(blue, np.int32(0)))
        out[x] = min(np.int32(high - low), np.int32(255))


@inner
def _row_by_hue(rgb: np.ndarray, columns: np.ndarray, row: tuple[int, ...], out: np.ndarray) -> None:
    """In float32, which divides a whole vector at once. All numbers are integers below 2²³, so it is exact."""
    real = np.float32
    for x in range(len(out)):
        red, green, blue = (
            real(rgb[3 * x]) * real(256),
            real(rgb[3 * x + 1]) * real(256),
            real(rgb[3 * x + 2]) * real(256),
        )
        r, g, b = (
            real(_shade(columns[0, x], row[0])),
            real(_shade(columns[1, x], row[1])),
            real(_shade(columns[2, x], row[2])),
        )
        light = min(max(np.floor((red + green + blue) / max(r + g + b, real(1))), real(100)), real(440))
        off = max(abs(red - r * light), abs(green - g * light), abs(blue - b * light))
        out[x] = np.int32(min(off / min(light, real(256)), real(255)))


@inline
def _terms(model: np.ndarray, channel: int, slope: int, position: int, constant: int) -> tuple[Any, Any]:
    plane = constant * (model[channel] * 4096 + 32768) + model[slope + channel] * position * 64
    return np.int32(plane), np.int32(plane + model[9 + channel] * (position * position - constant * 5472))


@jit
def _distances(
    rgb: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, models: np.ndarray,
    columns: np.ndarray, distances: np.ndarray,
) -> None:  # fmt: skip
    for image in range(len(shapes)):
        model, inset = models[image], models[image, 12]
        height, width = shapes[image, 0] - 2 * inset, shapes[image, 1] - 2 * inset
        for x in range(width):
            for c in range(3):
                columns[c, x], columns[3 + c, x] = _terms(model, c, 3, _coordinate(x, width), 0)
        for y in range(height):
            v = _coordinate(y, height)
            r, g, b = _terms(model, 0, 6, v, 1), _terms(model, 1, 6, v, 1), _terms(model, 2, 6, v, 1)
            row = (r[0], g[0], b[0], r[1], g[1], b[1])
            start = offsets[image] + (y + inset) * shapes[image, 1] + inset
            if model[13]:
                _row_by_hue(rgb[3 * start :], columns, row, distances[start : start + width])
            else:
                _row_by_shade(rgb[3 * start :], columns, row, distances[start : start + width])


def select_objects(
    distances: Batch, findings: np.ndarray, tolerances: np.ndarray, keep: Keep, masks: Batch
) -> None:
    heights, widths = distances.shapes.T
    most = int((heights * (widths // 2 + 1)).max())
    _select(
        distances.values, distances.offsets, distances.shapes, findings, tolerances, int(keep), masks.values,
        np.empty((most, 3), np.int32), np.empty(most, np.int32), np.empty(most, np.int64),
    )  # fmt: skip


@inner
def _connect_runs(
    mask: np.ndarray, height: int, width: int, value: int, reach: int, runs: np.ndarray, parents: np.ndarray
) -> int:
    """List the runs of `value` as (row, start, stop), and join those that touch (at corners if `reach`)."""
    count = above = 0
    for y in range(height):
        row, first, x = mask[y * width : (y + 1) * width], count, 0
        while x < width:
            while x < width and row[np.uintp(x)] != value:
                x += 1
            start = x
            while x < width and row[np.uintp(x)] == value:
                x += 1
            if x == start:
                break
            runs[count, 0], runs[count, 1], runs[count, 2], parents[count] = y, start, x, count
            while above < first and runs[above, 2] + reach <= start:
                above += 1
            other = above
            while other < first and runs[other, 1] < x + reach:
                join(parents, other, count)
                other += 1
            count += 1
        above = first
    return count


@inline
def _paint(mask: np.ndarray, width: int, run: np.ndarray, value: int) -> None:
    pixels = mask[run[0] * width + run[1] : run[0] * width + run[2]]
    for x in range(len(pixels)):
        pixels[x] = value


@inline
def _centrality(position: int, size: int) -> int:
    closeness = (4096 - _coordinate(position, size) ** 2) >> 7
    return (closeness * closeness * closeness * closeness >> 6) + 1


@jit
def _select(
    distances: np.ndarray, offsets: np.ndarray, shapes: np.ndarray, findings: np.ndarray,
    tolerances: np.ndarray, keep: int, masks: np.ndarray,
    runs: np.ndarray, parents: np.ndarray, scores: np.ndarray,
) -> None:  # fmt: skip
    for image in range(len(shapes)):
        finding, height, width = findings[image], shapes[image, 0], shapes[image, 1]
        if finding == Finding.GIVEN:
            continue
        mask, distance = masks[offsets[image] : offsets[image + 1]], distances[offsets[image] :]
        tolerance = -1 if finding == Finding.WHOLE else tolerances[image]
        for pixel in range(len(mask)):
            mask[pixel] = distance[pixel] > tolerance
        if finding == Finding.SURROUNDED:
            count = _connect_runs(mask, height, width, np.int64(0), np.int64(0), runs, parents)
            for run in range(count):
                y, scores[run] = runs[run, 0], 0
                if y == 0 or y == height - 1 or runs[run, 1] == 0 or runs[run, 2] == width:
                    scores[find(parents, run)] = 1
            for run in range(count):
                if not scores[find(parents, run)]:
                    _paint(mask, width, runs[run], np.int64(1))
        count = _connect_runs(mask, height, width, np.int64(1), np.int64(1), runs, parents)
        for run in range(count):
            score, scores[run] = np.int64(runs[run, 2] - runs[run, 1]), 0
            if keep == Keep.CENTRAL:
                score = np.int64(0)
                for x in range(np.int64(runs[run, 1]), runs[run, 2]):
                    score += _centrality(x, width) * _centrality(np.int64(runs[run, 0]), height)
            scores[find(parents, run)] += score
        best = 0
        for run in range(count):
            best = run if scores[run] > scores[best] else best
        for run in range(count):
            root = find(parents, run)
            if root != best and (keep != Keep.ALL or scores[root] * _SPECK < scores[best]):
                _paint(mask, width, runs[run], np.int64(0))
