"""Measuring each pixel against the background's model, and against its neighbors. Twin of background_planes.cu.

Numba widens integers to 64 bits at every operation. The casts in the loops over pixels undo that, so that LLVM
fits more pixels into a vector.
"""

from typing import Any, NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner

from . import CONTRAST_RADIUS, GLARE_LIGHT, RING_RADIUS_SQUARED, SHADOW_LIGHT, ModelField
from .planes import LANES, PlaneShape, fill_margins, load, load_wide, row_start

# The model's color is the sum of a term for the column and a term for the row, in 1/65536 of a level. There are six
# of each: red, green and blue without the vignette, and from this index on the same with it.
_VIGNETTED = 3


class BytePlanes(NamedTuple):
    """The byte planes of an image, without its frame."""

    distance: np.ndarray  # how far the color is from the background's
    lightness: np.ndarray
    tint: np.ndarray  # how far the color is from the background's at the same lightness
    smooth: np.ndarray  # lightness under a 3 × 3 binomial filter
    contrast: np.ndarray  # the range of lightness nearby
    max_tint: np.ndarray  # the greatest tint nearby
    spare: np.ndarray  # scratch


@inline
def model_coordinate(position: int, size: int) -> int:
    """Map a row or column to the model's coordinate: from −64 at the first pixel to 64 at the last."""
    return (position * 128 + (size - 1) // 2) // max(size - 1, 1) - 64


@inline
def background_lightness(model: np.ndarray) -> int:
    """Return the lightness (R + 2G + B) / 4 of the model's mean color, in levels, but at least 1."""
    mean = ModelField.MEAN.value
    # The mean is in 16ths of a level, so this is a rounded division by 4 · 16.
    return max((model[mean] + 2 * model[mean + 1] + model[mean + 2] + 32) >> 6, 1)


@inline
def _model_level(column_term: int, row_term: int) -> Any:
    """Return the model's level in one channel, from its terms for the pixel's column and row.

    The *model* is the background's fitted color. The terms are in 1/65536 of a level.
    """
    return np.int32(np.int32(column_term + row_term) >> np.int32(16))


@inline
def _excess(level: int, column_terms: np.ndarray, row_terms: tuple[int, ...], channel: int, x: int) -> Any:
    """Return how far a level is above (or below) the range between the model without and with its vignette.

    The vignette was fitted at the border alone, so further inside anything between the two is plausible.

    The *model* is the background's fitted color, and its *vignette* the part that is quadratic in the radius. Its
    level is a term for the column x plus one for the row. Both hold three channels without the vignette, then three
    with it.
    """
    plain = _model_level(column_terms[channel, x], row_terms[channel])
    vignetted = _model_level(column_terms[_VIGNETTED + channel, x], row_terms[_VIGNETTED + channel])
    nearest = min(max(np.int32(level), min(plain, vignetted)), max(plain, vignetted))
    return np.int32(level - nearest)


@inner
def _distances_by_color(
    rgb: np.ndarray, column_terms: np.ndarray, row_terms: tuple[int, ...], distance: np.ndarray
) -> None:
    """Write the distances of one row of flat RGB from the model of a gray or nearly gray background.

    The *model* is the background's fitted color, given as terms for each column and for this row. `_excess` is one
    channel's signed difference from it, in levels.
    """
    for x in range(len(distance)):
        red = _excess(rgb[3 * x], column_terms, row_terms, np.int64(0), x)
        green = _excess(rgb[3 * x + 1], column_terms, row_terms, np.int64(1), x)
        blue = _excess(rgb[3 * x + 2], column_terms, row_terms, np.int64(2), x)
        # The distance is the span of these and zero, so a tint with one channel up and another down counts twice.
        highest = max(max(red, green), max(blue, np.int32(0)))
        lowest = min(min(red, green), min(blue, np.int32(0)))
        distance[x] = min(np.int32(highest - lowest), np.int32(255))


@inner
def _distances_by_hue(
    rgb: np.ndarray, column_terms: np.ndarray, row_terms: tuple[int, ...], distance: np.ndarray
) -> None:
    """Write the distances of one row of flat RGB from a colored background, under the light that suits each pixel.

    The background's fitted color, the *model*, is given as terms for each column and for this row. It is scaled to the
    pixel's brightness, and the distance is the greatest difference left in any channel, in levels.

    It works in float32, which divides a whole vector at once. All numbers are integers below 2²³, so that is exact.
    """
    for x in range(len(distance)):
        red = np.float32(rgb[3 * x]) * np.float32(256)
        green = np.float32(rgb[3 * x + 1]) * np.float32(256)
        blue = np.float32(rgb[3 * x + 2]) * np.float32(256)
        model_red = np.float32(_model_level(column_terms[0, x], row_terms[0]))
        model_green = np.float32(_model_level(column_terms[1, x], row_terms[1]))
        model_blue = np.float32(_model_level(column_terms[2, x], row_terms[2]))
        # The light, in 256ths, makes the model as bright as the pixel, within the range of shadows and glare.
        light = np.floor((red + green + blue) / max(model_red + model_green + model_blue, np.float32(1)))
        light = min(max(light, np.float32(SHADOW_LIGHT)), np.float32(GLARE_LIGHT))
        error = max(
            abs(red - model_red * light), abs(green - model_green * light), abs(blue - model_blue * light)
        )
        # Errors in a shadow are scaled up to full light.
        distance[x] = np.int32(min(error / min(light, np.float32(256)), np.float32(255)))


@inline
def _channel_tint(level: int, lightness: int, ratio: int) -> Any:
    """Return how far a channel's level is above that of the background's color at this lightness.

    `ratio` is the background's level in this channel over its lightness, in 128ths.
    """
    return np.int16(level - (np.uint16(lightness * ratio) >> np.uint16(7)))


@inner
def _lightness_and_tints(
    rgb: np.ndarray, ratios: tuple[Any, ...], lightness: np.ndarray, tint: np.ndarray
) -> None:
    """Write the lightness, (R + 2G + B) / 4, and the tint of one row of flat RGB.

    *Tint* is the range of the three channels' differences from the background's color at the pixel's lightness, so a
    shadow has little. `ratios` has each channel of the background over its lightness, in 128ths.
    """
    for x in range(len(tint)):
        level = np.uint16(rgb[3 * x] + 2 * rgb[3 * x + 1] + rgb[3 * x + 2] + 2) >> np.uint16(2)
        red = _channel_tint(rgb[3 * x], level, ratios[0])
        green = _channel_tint(rgb[3 * x + 1], level, ratios[1])
        blue = _channel_tint(rgb[3 * x + 2], level, ratios[2])
        lightness[x] = level
        tint[x] = min(np.int16(max(red, green, blue) - min(red, green, blue)), np.int16(255))


@inline
def _channel_ratio(mean: int, lightness: int) -> Any:
    """Return one channel of the model's mean (in 16ths) over the background's lightness, in 128ths."""
    return np.uint16(min(max(8 * mean, 0) // lightness, 255))


@inner
def _fill_column_terms(model: np.ndarray, width: int, column_terms: np.ndarray) -> None:
    """Write the model's six terms for each column to the (6, width) int32 `column_terms`.

    They are the part of the background's fitted color that depends on the column: red, green and blue without the
    vignette, then with it. They are in 1/65536 of a level, while `model` is in 16ths and u spans −64 to 64.
    """
    for x in range(width):
        u = model_coordinate(x, width)
        for channel in range(3):
            plain = model[ModelField.SLOPE_X.value + channel] * u * 64
            column_terms[channel, x] = plain
            column_terms[_VIGNETTED + channel, x] = plain + model[ModelField.VIGNETTE.value + channel] * u * u


@inline
def _channel_row_terms(model: np.ndarray, channel: int, v: int) -> tuple[Any, Any]:
    """Return one channel's term for the row at v, without and with the vignette. It includes the model's constants.

    The term is the part of the background's fitted color that does not depend on the column. It is in 1/65536 of a
    level, while `model` is in 16ths and v spans −64 to 64.
    """
    half_level = 32768  # so that `_model_level` rounds to the nearest
    plain = model[ModelField.MEAN.value + channel] * 4096 + half_level
    plain += model[ModelField.SLOPE_Y.value + channel] * v * 64
    vignette = model[ModelField.VIGNETTE.value + channel] * (v * v - RING_RADIUS_SQUARED)
    return np.int32(plain), np.int32(plain + vignette)


@inline
def _rgb_row_start(shape: PlaneShape, frame: int, y: int) -> int:
    """Return the index in an image's flat RGB at which the row y inside its frame starts."""
    return 3 * ((y + frame) * (shape.width + 2 * frame) + frame)


@inner
def measure_distances(
    rgb: np.ndarray, model: np.ndarray, shape: PlaneShape, column_terms: np.ndarray, distance: np.ndarray
) -> None:
    """Fill in the byte plane `distance` with how far each pixel's color is from the background's, in levels.

    `model` is the background's fitted color, indexed by `ModelField`. The flat `rgb` includes the *frame*, a band
    around the image that the plane and `shape` leave out. On a colored background (`BY_HUE`), differences in
    brightness that shadow or glare explains are ignored. `column_terms` is (6, width) int32 scratch.
    """
    _fill_column_terms(model, shape.width, column_terms)
    for y in range(shape.height):
        v = model_coordinate(y, shape.height)
        red, vignetted_red = _channel_row_terms(model, np.int64(0), v)
        green, vignetted_green = _channel_row_terms(model, np.int64(1), v)
        blue, vignetted_blue = _channel_row_terms(model, np.int64(2), v)
        row_terms = (red, green, blue, vignetted_red, vignetted_green, vignetted_blue)
        row = rgb[_rgb_row_start(shape, model[ModelField.FRAME_WIDTH.value], y) :]
        start = row_start(shape, y)
        if model[ModelField.BY_HUE.value]:
            _distances_by_hue(row, column_terms, row_terms, distance[start : start + shape.width])
        else:
            _distances_by_color(row, column_terms, row_terms, distance[start : start + shape.width])


@inner
def measure_tints(rgb: np.ndarray, model: np.ndarray, shape: PlaneShape, planes: BytePlanes) -> None:
    """Fill in the planes of lightness and tint from an image's flat RGB. That of distances must be filled in.

    A pixel's *distance* is how far its color is from the background's, which `model` gives. Its *tint* is how far it
    is from that color at its own lightness, so a shadow has little.
    """
    by_hue = model[ModelField.BY_HUE.value]
    mean = ModelField.MEAN.value
    lightness = background_lightness(model)
    ratios = (
        _channel_ratio(model[mean], lightness),
        _channel_ratio(model[mean + 1], lightness),
        _channel_ratio(model[mean + 2], lightness),
    )
    for y in range(shape.height):
        row = rgb[_rgb_row_start(shape, model[ModelField.FRAME_WIDTH.value], y) :]
        start = row_start(shape, y)
        stop = start + shape.width
        _lightness_and_tints(row, ratios, planes.lightness[start:stop], planes.tint[start:stop])
        # A tint is never more than the distance. By hue, the distance ignores lightness, and so is the tint.
        for at in range(start, stop, LANES):
            distance = load(planes.distance, at)
            simd.store(planes.tint, at, distance if by_hue else simd.minimum(load(planes.tint, at), distance))


@inline
def _smooth_along_row(plane: np.ndarray, at: int) -> Any:
    """Return 64 pixels of a byte plane under the horizontal filter (1, 2, 1), as int16."""
    return load_wide(plane, at - 1) + load_wide(plane, at) * 2 + load_wide(plane, at + 1)


@inner
def _smooth(plane: np.ndarray, shape: PlaneShape, smooth: np.ndarray) -> None:
    """Write a byte plane under the 3 × 3 binomial filter to `smooth`. The plane's margins must be filled."""
    for x in range(0, shape.width, LANES):
        own = _smooth_along_row(plane, row_start(shape, np.int64(0)) + x)
        above = own
        for y in range(shape.height):
            below = _smooth_along_row(plane, row_start(shape, y + 1) + x)
            mean = (above + own * 2 + below + 8) >> 4
            simd.store(smooth, row_start(shape, y) + x, simd.cast(mean, np.uint8))
            above = own
            own = below


@inner
def _local_extremes(
    plane: np.ndarray, shape: PlaneShape, gives_range: bool, scratch: tuple[Any, Any], result: np.ndarray
) -> None:
    """Write the maximum of a byte plane within `CONTRAST_RADIUS`, less the minimum if `gives_range`, to `result`.

    The window is square, so it is filtered along rows and then along columns. `scratch` is two more planes.
    """
    row_minima, row_maxima = scratch
    for y in range(shape.height):
        start = row_start(shape, y)
        for at in range(start, start + shape.width, LANES):
            least = load(plane, at)
            greatest = least
            for shift in range(-CONTRAST_RADIUS, CONTRAST_RADIUS + 1):
                least = simd.minimum(least, load(plane, at + shift))
                greatest = simd.maximum(greatest, load(plane, at + shift))
            simd.store(row_maxima, at, greatest)
            if gives_range:
                simd.store(row_minima, at, least)
    for y in range(shape.height):
        for x in range(0, shape.width, LANES):
            at = row_start(shape, y) + x
            greatest = load(row_maxima, at)
            for shift in range(-CONTRAST_RADIUS, CONTRAST_RADIUS + 1):
                greatest = simd.maximum(greatest, load(row_maxima, row_start(shape, y + shift) + x))
            if gives_range:
                least = load(row_minima, at)
                for shift in range(-CONTRAST_RADIUS, CONTRAST_RADIUS + 1):
                    least = simd.minimum(least, load(row_minima, row_start(shape, y + shift) + x))
                greatest -= least
            simd.store(result, at, greatest)


@inner
def measure_neighborhoods(planes: BytePlanes, shape: PlaneShape) -> None:
    """Fill in the planes `smooth`, `contrast` and `max_tint`. Pixels outside the image repeat the nearest one.

    They are the lightness under a 3 × 3 binomial filter, and the range of lightness and the greatest tint within
    `CONTRAST_RADIUS`.
    """
    fill_margins(planes.lightness, shape)
    fill_margins(planes.tint, shape)
    scratch = (planes.spare, planes.smooth)
    _local_extremes(planes.tint, shape, gives_range=np.bool_(False), scratch=scratch, result=planes.max_tint)
    _local_extremes(
        planes.lightness, shape, gives_range=np.bool_(True), scratch=scratch, result=planes.contrast
    )
    _smooth(planes.lightness, shape, planes.smooth)
    fill_margins(planes.smooth, shape)
    fill_margins(planes.contrast, shape)
