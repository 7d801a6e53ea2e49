"""Deciding whether one file makes another needless: whether the other can be made from it again.

A file is *reproduced* from a source by resizing the source to the file's size and compressing it as the file is. A
plain copy can be reproduced from its original, and the original cannot be reproduced from the copy. A file that was
blurred, sharpened or changed in any other way is reproduced badly in both directions.

A small tile chooses the filter and rules most pairs out. Only the whole image, at its full size, proves a copy.
"""

import bisect
import functools
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from .alignment import resize, turn
from .decoded import DecodedImage
from .differences import Tolerance, local_contrast, measure_differences
from .quantization import lattice_agreement, luma_steps

# The error of reproducing a copy is at most this fraction of the error of reproducing its source from it.
# Without resizing there is no filter to guess, and a looser fit would also hold for a source with added noise.
_MAX_ERROR_RATIO = 0.5
_MAX_UNRESIZED_ERROR_RATIO = 0.1
# The mean error in no window may exceed this many gray levels plus this multiple of its median in detailed areas.
# Both were set so that no other subtitle passes, even where it is too small to read.
_WINDOW = (5, 5)
_MAX_LOCAL_ERROR = 6
_MAX_LOCAL_ERROR_RATIO = 1.25
# From this `lattice_agreement` on, a supposed source bears the traces of its supposed copy's compression.
_MIN_AGREEMENT = 0.1
# Two JPEG steps within this ratio agree by chance, since their small multiples lie close together.
_SIMILAR_STEPS = 0.6
_N_FILTERS_COMPRESSED = 4
_WEBP_QUALITIES = range(100)
# A tile has this side and starts at a multiple of it, so that JPEG compresses it as it does within the whole image.
_TILE_SIDE = 48
_WHOLE = np.s_[:, :]
# A tile's errors are only a sample, so it passes with a higher ratio of them than the whole image.
_MAX_TILE_ERROR_RATIO = 0.8
# Pillow rounds a tile's position, so even the right filter may leave this error.
_EXACT_TILE_ERROR = 0.3

Tile = tuple[slice, slice]  # rows and columns
Filter = Callable[[np.ndarray, tuple[int, int], Tile], np.ndarray]


def _resize_with_pillow(resample: int, pixels: np.ndarray, size: tuple[int, int], tile: Tile) -> np.ndarray:
    """Return a tile of an image at another size. Unlike OpenCV, Pillow widens its filters when it reduces."""
    image = Image.fromarray(pixels)
    if resample in (Image.Resampling.NEAREST, Image.Resampling.BOX):
        # These have hard edges, so the rounded position of a tile would pick other pixels.
        return np.asarray(image.resize(size, resample))[tile]
    (top, bottom, _), (left, right, _) = tile[0].indices(size[1]), tile[1].indices(size[0])
    width, height = image.size
    box = left * width / size[0], top * height / size[1], right * width / size[0], bottom * height / size[1]
    return np.asarray(image.resize((right - left, bottom - top), resample, box))


def _resize_with_opencv(method: int, pixels: np.ndarray, size: tuple[int, int], tile: Tile) -> np.ndarray:
    """Return a tile of an image at another size."""
    return cv2.resize(pixels, size, interpolation=method)[tile]


_OPENCV_METHODS = cv2.INTER_NEAREST, cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4
# Other programs' filters are close to one of these.
_FILTERS: list[Filter] = [
    *(functools.partial(_resize_with_pillow, resample) for resample in Image.Resampling),
    *(functools.partial(_resize_with_opencv, method) for method in _OPENCV_METHODS),
]


class _Attempt(NamedTuple):
    """This record holds one attempt to make a tile of a file from another file."""

    error: float  # the root mean square difference from the file, in gray levels
    scale: Filter
    resized: np.ndarray
    rgb: np.ndarray  # after compression too


class _Reproduction:
    """A reproduction makes `copy` from `source` as well as possible, but only as far as it is asked to."""

    def __init__(self, copy: DecodedImage, source: DecodedImage, pose: np.ndarray) -> None:
        """`pose` is the turn from the copy to the source."""
        self.copy = copy
        self.source = source
        self._gray = np.ascontiguousarray(turn(source.gray, pose))
        self._rgb = np.ascontiguousarray(turn(source.rgb, pose))
        self.is_resized = self._gray.shape != copy.gray.shape

    @functools.cached_property
    def sample(self) -> _Attempt:
        """Return the best attempt on the copy's most detailed tile."""
        # WebP predicts each block from those before it, so no tile can be compressed alone.
        if self.copy.encoding.get("format") == "WEBP":
            return self._best_attempt(_WHOLE, 0)
        return self._best_attempt(_most_detailed_tile(self.copy.gray), _EXACT_TILE_ERROR)

    @functools.cached_property
    def whole(self) -> _Attempt:
        """Return the attempt on the whole image with the filter that the tile has chosen."""
        sample = self.sample
        whole = sample if sample.rgb.shape == self.copy.rgb.shape else self._attempt(sample.scale, _WHOLE)
        # Several filters may be exact on one tile. To miss the right one could make a source seem to be the copy.
        is_misled = self.is_resized and whole.error > 0 and sample.error <= _EXACT_TILE_ERROR
        return self._best_attempt(_WHOLE, 0) if is_misled else whole

    def _best_attempt(self, tile: Tile, exact_error: float) -> _Attempt:
        """Try the likeliest filters on one tile, until one leaves no more than `exact_error`."""
        if not self.is_resized:
            return self._attempt(lambda pixels, size, tile: pixels[tile], tile)
        gray = self.copy.gray[tile]
        filters = sorted(_FILTERS, key=lambda scale: cv2.norm(scale(self._gray, self.copy.size, tile), gray))
        attempts = []
        # Compression smooths too, so the filter that fits best before it need not be the one that was used.
        for scale in filters[:_N_FILTERS_COMPRESSED]:
            attempts.append(self._attempt(scale, tile))
            if attempts[-1].error <= exact_error:
                break
        return min(attempts, key=lambda attempt: attempt.error)

    def _attempt(self, scale: Filter, tile: Tile) -> _Attempt:
        """Resize and compress one tile."""
        resized = scale(self._rgb, self.copy.size, tile)
        rgb = _compress_like(resized, self.copy)
        # JPEG mixes the colors of a tile's rim with those beyond it.
        inside = _WHOLE if rgb.shape == self.copy.rgb.shape else np.s_[1:-1, 1:-1]
        error = cv2.norm(rgb[inside], self.copy.rgb[tile][inside]) / rgb[inside].size ** 0.5
        return _Attempt(error, scale, resized, rgb)


def vote_on_source(first: DecodedImage, second: DecodedImage, pose: np.ndarray) -> int:
    """Vote for the image that shows all that the other does, at least as well.

    `pose` is the turn from the first image to the second, which is not the smaller one.
    """
    backward = _Reproduction(first, second, pose)
    forward = _Reproduction(second, first, np.linalg.inv(pose))
    is_first_a_copy = _is_plain_copy(backward, forward)
    # Compression does not give exactly the same pixels by chance, so enlarging need not be tried.
    if is_first_a_copy and first.jpeg_step and backward.is_resized and backward.whole.error == 0:
        return -1
    is_second_a_copy = _is_plain_copy(forward, backward)
    if is_first_a_copy and is_second_a_copy:
        # Only enlarging and finer compression can be undone exactly.
        return 1 if first.gray.size < second.gray.size or first.jpeg_step >= second.jpeg_step else -1
    return is_second_a_copy - is_first_a_copy


def _is_plain_copy(reproduction: _Reproduction, reverse: _Reproduction) -> bool:
    """Return whether a file holds nothing but what its reproduction does, compared at its full size."""
    copy = reproduction.copy
    source = reproduction.source
    is_resized = reproduction.is_resized
    # Only 8-bit colors are reproduced. Transparency has been compared, but only as closely as resizing keeps it.
    has_own_alpha = copy.alpha is not None and (source.alpha is None or copy.gray.size == source.gray.size)
    if copy.hidden.is_deep or has_own_alpha or not copy.extras <= source.extras:
        return False
    tile_error = reproduction.sample.error
    if tile_error > _EXACT_TILE_ERROR and tile_error > _MAX_TILE_ERROR_RATIO * reverse.sample.error:
        return False
    error, _, resized, rgb = reproduction.whole
    # A source that bears the traces of its supposed copy's compression was itself made from that.
    if "qtables" in copy.encoding and (is_resized or source.jpeg_step < _SIMILAR_STEPS * copy.jpeg_step):
        gray = cv2.cvtColor(resized, cv2.COLOR_RGB2GRAY)
        if lattice_agreement(gray, copy.gray, luma_steps(copy.encoding)) > _MIN_AGREEMENT:
            return False
    if error == 0:
        return True
    if error > (_MAX_ERROR_RATIO if is_resized else _MAX_UNRESIZED_ERROR_RATIO) * reverse.whole.error:
        return False
    # Without compression nothing moves a flat area, whose level may be a class number.
    if not copy.jpeg_step and (copy.rgb != rgb)[local_contrast(copy.rgb) == 0].any():
        return False
    # The more exactly most of the image is reproduced, the fainter is a word or mark that stands out.
    errors = np.max(cv2.split(cv2.blur(cv2.absdiff(copy.rgb, rgb), _WINDOW)), axis=0)
    contrast = local_contrast(copy.gray)
    usual_error = np.median(errors[contrast >= contrast.mean()])
    if errors.max() > _MAX_LOCAL_ERROR + _MAX_LOCAL_ERROR_RATIO * usual_error:
        return False
    tolerance = Tolerance(0, is_resized, is_freely_fitted=False, is_retoned=False)
    differences = measure_differences(copy.rgb, rgb, np.ones_like(copy.gray), tolerance)
    return differences is not None and not (differences.is_noisy or differences.changed.any())


def _most_detailed_tile(gray: np.ndarray) -> Tile:
    """Return the tile with the most fine detail, where filters differ most."""
    rows, columns = (max(side // _TILE_SIDE, 1) for side in gray.shape)
    detail = cv2.convertScaleAbs(cv2.Laplacian(gray[: rows * _TILE_SIDE, : columns * _TILE_SIDE], cv2.CV_16S))
    top, left = _TILE_SIDE * np.array(divmod(resize(detail, (columns, rows)).argmax(), columns))
    return np.s_[top : top + _TILE_SIDE, left : left + _TILE_SIDE]


def _compress_like(rgb: np.ndarray, target: DecodedImage) -> np.ndarray:
    """Return an image after the target's compression, or as it is if that is lossless or unknown."""

    def encode(**options: Any) -> np.ndarray:
        file = io.BytesIO()
        Image.fromarray(rgb).save(file, **target.encoding, **options)
        return np.asarray(file.getbuffer())

    if not target.encoding:
        return rgb
    options = {}
    if target.encoding["format"] == "WEBP":
        # A WebP file does not state its quality, so the one that gives its size is taken.
        options["quality"] = bisect.bisect_left(
            _WEBP_QUALITIES, target.n_bytes, key=lambda quality: len(encode(quality=quality))
        )
    return cv2.cvtColor(np.asarray(cv2.imdecode(encode(**options), cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)
