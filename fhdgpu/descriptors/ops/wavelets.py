"""Statistics of the undecimated ("à trous") cubic B-spline wavelet transform of objects, for Compass.

An object is resized, and becomes four float32 planes: three opponent colors, each multiplied by the coverage, and the
coverage itself. Each octave blurs all four with the kernel (1, 4, 6, 4, 1) / 16, whose taps are twice as far apart as
the last octave's. A blurred color is divided by the blurred coverage, so the outside does not darken the object's
rim. The *detail* is what one blur takes away from a color. There is no twin on a GPU.
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime import Batch
from ...runtime.cpu import simd
from ...runtime.cpu.jit import inline, inner, jit

N_OCTAVES = 4

_LANES = 8
_N_COLORS = 3
_COVERAGE = 3  # the index of that plane
#: The planes are padded with this many zeros on all sides, which is how far the last octave's kernel reaches.
_PADDING = 2 << (N_OCTAVES - 1)
_KERNEL = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
#: Row c has the weight of the channel c of RGBA in luminance, red against green, yellow against blue, and coverage.
_OPPONENTS = np.array(
    [[0.3, 0.5, 0.25, 0], [0.59, -0.5, 0.25, 0], [0.11, 0, -0.5, 0], [0, 0, 0, 1 / 255]], np.float32
)


class _Layout(NamedTuple):
    """The size of a resized object within its padded, flat planes."""

    height: int
    width: int
    pitch: int  # from one row to the next


class _Taps(NamedTuple):
    """For each pixel along one axis of a resized image: the run of old pixels that it averages."""

    firsts: np.ndarray  # (new pixels,) int64
    counts: np.ndarray  # (new pixels,) int64
    weights: np.ndarray  # (new pixels, most taps) float32

    @classmethod
    def allocate(cls, sizes: np.ndarray, new_sizes: np.ndarray) -> "_Taps":
        """Return uninitialized taps with room for any of these changes of size."""
        length = int(new_sizes.max())
        max_taps = int((sizes // new_sizes).max()) + 2
        firsts, counts = np.empty((2, length), np.int64)
        return cls(firsts, counts, np.empty((length, max_taps), np.float32))


class _Scratch(NamedTuple):
    """The arrays that one object at a time is transformed in."""

    row_taps: _Taps
    column_taps: _Taps
    blended_row: np.ndarray  # float32 RGBA of one new row, at the old width
    planes: np.ndarray  # (4, padded pixels) float32: the colors and the coverage, blurred so far
    half_blurred: np.ndarray  # one plane, blurred along its rows only
    colors: np.ndarray  # (3, padded pixels): the last octave's colors, divided by its coverage
    weights: np.ndarray  # (padded pixels,): how much each pixel counts in the means


def wavelet_statistics(objects: Batch, new_shapes: np.ndarray) -> np.ndarray:
    """Return (objects, `N_OCTAVES`, 4) float64 statistics of the details of RGBA objects, resized to `new_shapes`.

    They are the mean absolute detail of each opponent color, and the mean square of luminance's positive details.
    """
    plane_size = int((new_shapes + 2 * _PADDING + _LANES).prod(axis=1).max())
    planes = np.empty((9, plane_size), np.float32)
    scratch = _Scratch(
        row_taps=_Taps.allocate(objects.shapes[:, 0], new_shapes[:, 0]),
        column_taps=_Taps.allocate(objects.shapes[:, 1], new_shapes[:, 1]),
        blended_row=np.empty(4 * int(objects.shapes[:, 1].max()), np.float32),
        planes=planes[:4],
        half_blurred=planes[4],
        colors=planes[5:8],
        weights=planes[8],
    )
    statistics = np.empty((len(objects), N_OCTAVES, 4))
    _transform(objects.values.reshape(-1), objects.offsets, objects.shapes, new_shapes, scratch, statistics)
    return statistics


@inner
def _list_area_taps(size: int, new_size: int, taps: _Taps) -> None:
    """List the taps that shrink an axis: each old pixel counts as far as it lies under the new one.

    The *taps* of a new pixel are the consecutive old pixels that it averages, with weights that add up to 1.
    """
    for i in range(new_size):
        # Edges are in 1 / new_size of an old pixel, so that they are integers.
        edge = i * size
        last_edge = edge + size
        first = edge // new_size
        taps.firsts[i] = first
        taps.counts[i] = (last_edge - 1) // new_size - first + 1
        for tap in range(taps.counts[i]):
            next_edge = min((first + tap + 1) * new_size, last_edge)
            taps.weights[i, tap] = (next_edge - edge) / size
            edge = next_edge


@inner
def _list_growing_taps(size: int, new_size: int, taps: _Taps) -> None:
    """List the one or two taps with which OpenCV's `INTER_AREA` resizes an axis of an image that grows.

    This is area averaging too, but where an old and a new edge coincide, rounding may pick the old pixel before it.
    Stored vectors depend on that choice, so the floating-point steps are OpenCV's.

    A *tap* is an old pixel with its weight in a new one. The *overhang* is how far a new pixel reaches past the end
    of its first old one, in new pixels.
    """
    growth = new_size / size
    step = 1 / growth
    for i in range(new_size):
        first = min(int(i * step), size - 1)
        overhang = np.float32((i + 1) - (first + 1) * growth)
        second_weight = overhang - np.floor(overhang) if overhang > 0 and first + 1 < size else 0.0
        taps.firsts[i] = first
        taps.counts[i] = 2 if second_weight else 1
        taps.weights[i, 0] = 1 - second_weight
        taps.weights[i, 1] = second_weight


@inline
def _row_start(layout: _Layout, y: int) -> int:
    """Return the index in a padded plane of a row's first pixel."""
    return (y + _PADDING) * layout.pitch + _PADDING


@inner
def _blend_rows(rgba: np.ndarray, weights: np.ndarray, blended: np.ndarray) -> None:
    """Set `blended` to the weighted sum of the first rows of `rgba`, which are as long as `blended`."""
    for i in range(len(blended)):
        blended[i] = 0
    for tap in range(len(weights)):
        row = rgba[tap * len(blended) :]
        weight = weights[tap]
        for i in range(len(blended)):
            blended[i] += weight * np.float32(row[i])


@inner
def _write_opponents(blended: np.ndarray, taps: _Taps, width: int, planes: np.ndarray, start: int) -> None:
    """Resize a row of float RGBA to `width` pixels, and write their opponent colors to the planes from `start` on."""
    for x in range(width):
        rgba = simd.zeros(np.float32, 4)
        for tap in range(taps.counts[x]):
            rgba += simd.load(blended, 4 * (taps.firsts[x] + tap), 4) * taps.weights[x, tap]
        opponents = simd.zeros(np.float32, 4)
        for channel in range(4):
            opponents += simd.load(_OPPONENTS, 4 * channel, 4) * simd.lane(rgba, channel)
        for plane in range(4):
            planes[plane, np.uintp(start + x)] = simd.lane(opponents, plane)


@inner
def _clear(plane: np.ndarray, layout: _Layout) -> None:
    """Set the part of a plane that this object uses, with its padding, to zero."""
    for i in range((layout.height + 2 * _PADDING) * layout.pitch):
        plane[i] = 0


@inline
def _keep_in_row(values: Any, layout: _Layout, x: int) -> Any:
    """Return a vector of the pixels from column x on, with zeros past the row's end."""
    return simd.where(simd.arange(_LANES) < layout.width - x, values, 0)


@inner
def _blur(source: np.ndarray, layout: _Layout, tap_stride: int, target: np.ndarray) -> None:
    """Filter a plane with the B-spline kernel, whose taps are `tap_stride` indices apart. The padding stays zero."""
    for y in range(layout.height):
        for x in range(0, layout.width, _LANES):
            at = _row_start(layout, y) + x
            total = simd.zeros(np.float32, _LANES)
            for tap in range(len(_KERNEL)):
                total += simd.load(source, at + (tap - 2) * tap_stride, _LANES) * _KERNEL[tap]
            simd.store(target, at, _keep_in_row(total, layout, x))


@inner
def _weigh_by_depth(coverage: np.ndarray, layout: _Layout, weights: np.ndarray) -> float:
    """Set each pixel's weight to the eighth power of the mean coverage of its 3 × 3 pixels, and return their sum.

    That all but ignores the object's rim, which is mixed with the background in any real image.
    """
    total = simd.zeros(np.float32, _LANES)
    for y in range(layout.height):
        for x in range(0, layout.width, _LANES):
            at = _row_start(layout, y) + x
            weight = simd.zeros(np.float32, _LANES)
            for down in range(-1, 2):
                for right in range(-1, 2):
                    weight += simd.load(coverage, at + down * layout.pitch + right, _LANES)
            weight = _keep_in_row(weight * (1 / 9), layout, x)
            for _ in range(3):
                weight *= weight
            simd.store(weights, at, weight)
            total += weight
    return simd.total(total)


@inner
def _sum_details(
    plane: np.ndarray, coverage: np.ndarray, weights: np.ndarray, layout: _Layout, color: np.ndarray
) -> tuple[float, float]:
    """Replace `color` by `plane / coverage`. The detail is the old color less the new one.

    Returns the weighted sums of the absolute details, and of the squares of the positive details.
    """
    absolute_sum = simd.zeros(np.float32, _LANES)
    square_sum = simd.zeros(np.float32, _LANES)
    for y in range(layout.height):
        start = _row_start(layout, y)
        for at in range(start, start + layout.width, _LANES):
            blurred = simd.load(plane, at, _LANES) / simd.maximum(simd.load(coverage, at, _LANES), 1e-6)
            detail = simd.load(color, at, _LANES) - blurred
            simd.store(color, at, blurred)
            weight = simd.load(weights, at, _LANES)
            positive = simd.maximum(detail, 0)
            absolute_sum += simd.absolute(detail) * weight
            square_sum += positive * positive * weight
    return simd.total(absolute_sum), simd.total(square_sum)


@inner
def _resize(rgba: np.ndarray, height: int, width: int, layout: _Layout, scratch: _Scratch) -> None:
    """Resize a flat RGBA object into `scratch.planes`, as OpenCV's `INTER_AREA` does."""
    rows = scratch.row_taps
    if layout.height > height or layout.width > width:
        _list_growing_taps(height, layout.height, rows)
        _list_growing_taps(width, layout.width, scratch.column_taps)
    else:
        _list_area_taps(height, layout.height, rows)
        _list_area_taps(width, layout.width, scratch.column_taps)
    blended = scratch.blended_row[: 4 * width]
    for plane in range(4):
        _clear(scratch.planes[plane], layout)
    for y in range(layout.height):
        _blend_rows(rgba[4 * width * rows.firsts[y] :], rows.weights[y][: rows.counts[y]], blended)
        _write_opponents(blended, scratch.column_taps, layout.width, scratch.planes, _row_start(layout, y))


@jit
def _transform(
    rgba: np.ndarray,
    offsets: np.ndarray,
    shapes: np.ndarray,
    new_shapes: np.ndarray,
    scratch: _Scratch,
    statistics: np.ndarray,
) -> None:
    """Resize each flat RGBA object, blur it octave by octave, and fill in its `statistics`.

    Each *octave* blurs twice as widely as the last, and its *detail* is what that takes away from a color. Colors are
    stored times the *coverage*, the fraction of a pixel that the object fills, and divided by the blurred coverage.
    `statistics` is (objects, octaves, 4): the mean absolute detail of each of three opponent colors, and the mean
    square of luminance's positive details.
    """
    planes = scratch.planes
    coverage = planes[_COVERAGE]
    for image in range(len(shapes)):
        new_height, new_width = new_shapes[image, 0], new_shapes[image, 1]
        layout = _Layout(new_height, new_width, new_width + 2 * _PADDING)
        _resize(rgba[4 * offsets[image] :], shapes[image, 0], shapes[image, 1], layout, scratch)
        _clear(scratch.half_blurred, layout)
        total_weight = max(_weigh_by_depth(coverage, layout, scratch.weights), 1e-30)
        for color in range(_N_COLORS):
            # This call only sets the colors before the first blur; its sums mean nothing.
            _sum_details(planes[color], coverage, scratch.weights, layout, scratch.colors[color])
        for octave in range(N_OCTAVES):
            for plane in range(4):
                _blur(planes[plane], layout, 1 << octave, scratch.half_blurred)
                _blur(scratch.half_blurred, layout, layout.pitch << octave, planes[plane])
            for color in range(_N_COLORS):
                absolute_sum, square_sum = _sum_details(
                    planes[color], coverage, scratch.weights, layout, scratch.colors[color]
                )
                statistics[image, octave, color] = absolute_sum / total_weight
                if color == 0:
                    statistics[image, octave, _N_COLORS] = square_sum / total_weight
