"""Measuring each pixel against the background's model, and against its neighbors."""

from typing import Any, NamedTuple

import numpy as np

from ..backgrounds import CONTRAST_RADIUS, RING_RADIUS_SQUARED, ModelField
from . import simd
from .jit import inline, inner
from .planes import LANES, PlaneShape, extend, load, load_wide, row_start


class Planes(NamedTuple):
    """The byte planes of an image, without its frame."""

    distance: np.ndarray  # how far the color is from the background's
    lightness: np.ndarray
    tint: np.ndarray  # how far the color is from the background's at the same lightness
    smooth: np.ndarray  # lightness under a 3 × 3 binomial filter
    contrast: np.ndarray  # the range of lightness nearby
    most_tint: np.ndarray  # the greatest tint nearby
    spare: np.ndarray


@inline
def coordinate(position: int, size: int) -> int:
    """Map a position to the model's range: from −64 at the first pixel to 64 at the last."""
    return (position * 128 + (size - 1) // 2) // max(size - 1, 1) - 64


@inline
def background_lightness(model: np.ndarray) -> int:
    mean = model[ModelField.MEAN.value :]
    return max((mean[0] + 2 * mean[1] + mean[2] + 32) >> 6, 1)


@inline
def _outside_of(value: int, plane: int, bowl: int) -> Any:
    """Return how far `value` is above the shades between the model without and with its vignette."""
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
        # This is the span from zero: a tint, with one channel up and another down, counts both ways.
        high = max(max(red, green), max(blue, np.int32(0)))
        low = min(min(red, green), min(blue, np.int32(0)))
        out[x] = min(np.int32(high - low), np.int32(255))


@inner
def _row_by_hue(rgb: np.ndarray, columns: np.ndarray, row: tuple[int, ...], out: np.ndarray) -> None:
    """Work in float32, which divides a whole vector at once. All numbers are integers below 2²³, so it is exact."""
    real = np.float32
    for x in range(len(out)):
        red = real(rgb[3 * x]) * real(256)
        green = real(rgb[3 * x + 1]) * real(256)
        blue = real(rgb[3 * x + 2]) * real(256)
        r = real(_shade(columns[0, x], row[0]))
        g = real(_shade(columns[1, x], row[1]))
        b = real(_shade(columns[2, x], row[2]))
        light = min(max(np.floor((red + green + blue) / max(r + g + b, real(1))), real(100)), real(440))
        off = max(abs(red - r * light), abs(green - g * light), abs(blue - b * light))
        out[x] = np.int32(min(off / min(light, real(256)), real(255)))


@inline
def _off_gray(value: int, lightness: int, ratio: int) -> Any:
    return np.int16(value - (np.uint16(lightness * ratio) >> np.uint16(7)))


@inner
def _row_of_tints(rgb: np.ndarray, ratios: tuple[Any, ...], lightness: np.ndarray, tint: np.ndarray) -> None:
    for x in range(len(tint)):
        level = np.uint16(rgb[3 * x] + 2 * rgb[3 * x + 1] + rgb[3 * x + 2] + 2) >> np.uint16(2)
        red = _off_gray(rgb[3 * x], level, ratios[0])
        green = _off_gray(rgb[3 * x + 1], level, ratios[1])
        blue = _off_gray(rgb[3 * x + 2], level, ratios[2])
        lightness[x] = level
        tint[x] = min(np.int16(max(red, green, blue) - min(red, green, blue)), np.int16(255))


@inline
def _ratio(model: np.ndarray, channel: int) -> Any:
    """Return a channel's share of the background's lightness, in 128ths."""
    return np.uint16(min(max(8 * model[ModelField.MEAN + channel], 0) // background_lightness(model), 255))


@inline
def _terms(model: np.ndarray, channel: int, slope: int, position: int, constant: int) -> tuple[Any, Any]:
    """Return a row's or column's part of the shade, without and with the vignette. Rows carry the constants."""
    plane = (
        constant * (model[ModelField.MEAN + channel] * 4096 + 32768) + model[slope + channel] * position * 64
    )
    bowl = model[ModelField.VIGNETTE + channel] * (position * position - constant * RING_RADIUS_SQUARED)
    return np.int32(plane), np.int32(plane + bowl)


@inner
def measure_colors(
    rgb: np.ndarray, model: np.ndarray, grid: PlaneShape, columns: np.ndarray, planes: Planes
) -> None:
    """Fill in distance, lightness and tint from the image's flat colors. `columns` is (6, width) int32 scratch."""
    frame = model[ModelField.FRAME_WIDTH]
    by_hue = model[ModelField.BY_HUE]
    ratios = _ratio(model, 0), _ratio(model, 1), _ratio(model, 2)
    for x in range(grid.width):
        u = coordinate(x, grid.width)
        for channel in range(3):
            columns[channel, x], columns[3 + channel, x] = _terms(
                model, channel, ModelField.SLOPE_X.value, u, 0
            )
    for y in range(grid.height):
        v = coordinate(y, grid.height)
        red = _terms(model, 0, ModelField.SLOPE_Y.value, v, 1)
        green = _terms(model, 1, ModelField.SLOPE_Y.value, v, 1)
        blue = _terms(model, 2, ModelField.SLOPE_Y.value, v, 1)
        row = (red[0], green[0], blue[0], red[1], green[1], blue[1])
        colors = rgb[3 * ((y + frame) * (grid.width + 2 * frame) + frame) :]
        start = row_start(grid, y)
        stop = start + grid.width
        if by_hue:
            _row_by_hue(colors, columns, row, planes.distance[start:stop])
        else:
            _row_by_shade(colors, columns, row, planes.distance[start:stop])
        _row_of_tints(colors, ratios, planes.lightness[start:stop], planes.tint[start:stop])
        for at in range(start, stop, LANES):
            distance = load(planes.distance, at)
            simd.store(planes.tint, at, distance if by_hue else simd.minimum(load(planes.tint, at), distance))


@inline
def _binomial(plane: np.ndarray, at: int) -> Any:
    return load_wide(plane, at - 1) + load_wide(plane, at) * 2 + load_wide(plane, at + 1)


@inner
def _smooth(plane: np.ndarray, grid: PlaneShape, out: np.ndarray) -> None:
    for x in range(0, grid.width, LANES):
        above = own = _binomial(plane, row_start(grid, 0) + x)
        for y in range(grid.height):
            below = _binomial(plane, row_start(grid, y + 1) + x)
            simd.store(out, row_start(grid, y) + x, simd.cast((above + own * 2 + below + 8) >> 4, np.uint8))
            above = own
            own = below


@inner
def _extremes_across(planes: Planes, grid: PlaneShape) -> None:
    """Put the extremes along the row in `spare` (least lightness), `smooth` (most) and `contrast` (most tint)."""
    for y in range(grid.height):
        start = row_start(grid, y)
        for at in range(start, start + grid.width, LANES):
            least = most = load(planes.lightness, at)
            most_tint = load(planes.tint, at)
            for shift in range(-CONTRAST_RADIUS, CONTRAST_RADIUS + 1):
                least = simd.minimum(least, load(planes.lightness, at + shift))
                most = simd.maximum(most, load(planes.lightness, at + shift))
                most_tint = simd.maximum(most_tint, load(planes.tint, at + shift))
            simd.store(planes.spare, at, least)
            simd.store(planes.smooth, at, most)
            simd.store(planes.contrast, at, most_tint)


@inline
def _greatest_down(plane: np.ndarray, grid: PlaneShape, y: int, x: int) -> Any:
    most = load(plane, row_start(grid, y) + x)
    for shift in range(-CONTRAST_RADIUS, CONTRAST_RADIUS + 1):
        most = simd.maximum(most, load(plane, row_start(grid, y + shift) + x))
    return most


@inner
def measure_neighborhoods(planes: Planes, grid: PlaneShape) -> None:
    """Fill in smooth, contrast and most_tint. Pixels outside the image repeat the nearest one."""
    extend(planes.lightness, grid)
    extend(planes.tint, grid)
    _extremes_across(planes, grid)
    for y in range(grid.height):
        for x in range(0, grid.width, LANES):
            simd.store(planes.most_tint, row_start(grid, y) + x, _greatest_down(planes.contrast, grid, y, x))
    for y in range(grid.height):
        for x in range(0, grid.width, LANES):
            least = load(planes.spare, row_start(grid, y) + x)
            for shift in range(-CONTRAST_RADIUS, CONTRAST_RADIUS + 1):
                least = simd.minimum(least, load(planes.spare, row_start(grid, y + shift) + x))
            most = _greatest_down(planes.smooth, grid, y, x)
            simd.store(planes.contrast, row_start(grid, y) + x, most - least)
    _smooth(planes.lightness, grid, planes.smooth)
    extend(planes.smooth, grid)
    extend(planes.contrast, grid)
