"""Decoding one sample into pixels."""

import io
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import IO, Any

import numpy as np
from PIL import Image

from ..runtime import as_array, to_host
from .conversion import orientation_of, to_pixels
from .digests import NO_DIGEST, digest_of
from .errors import ImageError
from .files import open_image, read_mask
from .levels import ValueRanges, using_ranges
from .mask_images import to_mask
from .pixels import as_mask, as_rgb
from .samples import ArrayBatch, Deferred, FolderMasked, Masked, is_file, with_files_read
from .stacks import ImageStack

#: JPEG can be decoded at a half, a quarter or an eighth of its size.
MAX_REDUCTION = 8
# A file up to this size is read in one call. A larger one may be a stack of which only one page is needed.
_READ_AT_ONCE_BYTES = 1 << 25
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)


def load(
    sample: Any,
    channel_axis: int = -1,
    max_side: int | None = None,
    max_reduction: int = MAX_REDUCTION,
    with_digests: bool = False,
    value_ranges: ValueRanges | None = None,
    read_labels: Callable[[Any], ImageStack] | None = None,
) -> ImageStack:
    """Decode one sample.

    With `max_side`, a large JPEG is decoded up to `max_reduction` times smaller: as far as its mask shows
    that the object keeps that size or, without a mask, as far as the image keeps twice that size.
    With `with_digests`, the result has the digests of the files that were decoded.
    A deep image whose series is not in `value_ranges` gets a range of its own.
    With `read_labels`, the sample is a label map, and that function decodes its open file or its array.
    """
    if isinstance(sample, Exception):
        raise sample
    if read_labels and isinstance(sample, ArrayBatch | Masked):
        raise ValueError("label maps must come as a list of files or (H, W) arrays, without masks")
    if isinstance(sample, ArrayBatch):
        return _stack_of_arrays(sample.images, sample.masks)
    sample = with_files_read(sample)
    image, mask = (sample.image, sample.mask) if isinstance(sample, Masked) else (sample, None)
    mask_digest = NO_DIGEST
    if is_file(mask):
        is_dark = sample.is_dark if isinstance(sample, FolderMasked) else None
        mask, mask_digest = _read_mask_file(mask, is_dark, with_digests)
    elif mask is not None:
        mask = _mask_array(mask)
    with using_ranges(value_ranges or {}):
        if not is_file(image):
            return (
                read_labels(image) if read_labels else _stack_of_one(_image_array(image, channel_axis), mask)
            )
        with open_binary(image) as file:
            image_digest = digest_of(file) if with_digests else NO_DIGEST
            stack = read_labels(file) if read_labels else _decode_file(file, mask, max_side, max_reduction)
    if not with_digests:
        return stack
    # The digests are (images, 2, bytes): the image file's, then the mask file's.
    return replace(stack, digests=np.frombuffer(image_digest + mask_digest, np.uint8).reshape(1, 2, -1))


def load_argument(sample: Any, name: str) -> ImageStack:
    """Decode the single image that a public function takes as its argument `name`, which errors mention."""
    try:
        return load(sample)
    except ImageError as error:
        is_path = isinstance(sample, str | os.PathLike)
        raise ImageError(error.reason, f"{name} ({os.fspath(sample)})" if is_path else name) from error
    except ValueError as error:
        raise ImageError(str(error), name) from error


def open_binary(source: Any) -> IO[bytes]:
    """Open a path, a `Deferred` or bytes for reading. A failure to read is an OSError, not a damaged image."""
    if isinstance(source, Deferred):
        content = source.read()
    elif isinstance(source, str | os.PathLike):
        with ExitStack() as opened:
            file = opened.enter_context(open(source, "rb", buffering=0))  # noqa: PTH123
            if os.fstat(file.fileno()).st_size > _READ_AT_ONCE_BYTES:
                opened.pop_all()
                return io.BufferedReader(file)
            content = file.readall()
    else:
        content = source
    if not len(content):
        raise ImageError("the file is empty")
    return io.BytesIO(content)


def file_digests(sample: Any) -> tuple[bytes, bytes] | None:
    """Return the digests of a sample's image file and mask file, or None if either is no file or cannot be read."""
    parts = (sample.image, sample.mask) if isinstance(sample, Masked) else (sample, None)
    if not is_file(parts[0]) or not (parts[1] is None or is_file(parts[1])):
        return None
    try:
        with open_binary(parts[0]) as image:
            if parts[1] is None:
                return digest_of(image), NO_DIGEST
            with open_binary(parts[1]) as mask:
                return digest_of(image), digest_of(mask)
    except (OSError, ImageError):
        return None


def is_image(source: Any) -> bool:
    """Return whether a path or a `Deferred` starts like an image."""
    try:
        with open_image(open_binary(source) if isinstance(source, Deferred) else source):
            return True
    except (OSError, ImageError):
        return False


def _read_mask_file(source: Any, is_dark: bool | None, with_digest: bool) -> tuple[np.ndarray, bytes]:
    """Return the (H, W) boolean mask in a file, and the file's digest or `NO_DIGEST`."""
    try:
        with open_binary(source) as file:
            digest = digest_of(file) if with_digest else NO_DIGEST
            return read_mask(file, is_dark), digest
    except ImageError as error:
        raise type(error)(f"its mask: {error.reason}") from error


def _mask_array(mask: Any) -> Any:
    """Return a mask that is given as a PIL image or an array as a plain array. Masked values become 0."""
    if isinstance(mask, Image.Image):
        return to_mask(mask)
    return as_array(np.ma.filled(mask, 0) if np.ma.isMaskedArray(mask) else mask)


def _image_array(image: Any, channel_axis: int) -> Any:
    """Return a PIL image or an array as an (H, W, channels) array."""
    if isinstance(image, Image.Image):
        return to_pixels(image)
    pixels = image if np.ma.isMaskedArray(image) else as_array(image)
    if pixels.ndim == 2:
        return pixels[..., None]
    if pixels.ndim != 3:
        found = f"shape {pixels.shape}" if pixels.ndim else type(image).__name__
        raise ValueError(
            "it must be a path, bytes, a binary file, a PIL image, or an (H, W) or (H, W, channels) array, "
            f"not {found}."
        )
    return pixels.transpose(1, 2, 0) if channel_axis == 1 else pixels


def _stack_of_one(pixels: Any, mask: Any) -> ImageStack:
    """Convert one (H, W, channels) image and its mask, or None, to a stack."""
    masks = None if mask is None else as_mask(mask, pixels.shape[:2], "its mask")[None]
    return _stack_of_arrays(pixels[None], masks)


def _stack_of_arrays(images: Any, masks: Any) -> ImageStack:
    """Convert (n, H, W, channels) images. The masked pixels of a NumPy masked array are outside the object."""
    if masks is not None:
        masks = as_mask(masks, images.shape[:3], "its mask")
    if np.ma.isMaskedArray(images):
        valid = ~np.ma.getmaskarray(images).any(axis=-1)
        images = images.filled(0)
        if not valid.all():
            masks = valid if masks is None else masks & valid
    rgb, alpha = as_rgb(images, "it")
    return ImageStack(rgb, alpha, masks)


def _decode_file(file: IO[bytes], mask: Any, max_side: int | None, max_reduction: int) -> ImageStack:
    """Decode an image file, at a reduced size if it is a large JPEG, and shrink its mask to match."""
    with open_image(file) as image:
        reduction = 1
        if max_side and image.format in ("JPEG", "MPO") and max(image.size) >= 2 * max_side:
            if mask is not None:
                # The mask is given upright, so its sides are swapped from the file's if EXIF rotates by 90°.
                is_sideways = orientation_of(image) in _SIDEWAYS_ORIENTATIONS
                mask = to_host(as_mask(mask, image.size if is_sideways else image.size[::-1], "its mask"))
            reduction = _request_reduction(image, mask, max_side, max_reduction)
        pixels = to_pixels(image)
    if reduction == 1:
        return _stack_of_one(pixels, mask)
    if mask is not None:
        mask = np.asarray(Image.fromarray(mask).convert("L").reduce(reduction)) > 0
    return replace(_stack_of_one(pixels, mask), reduction=reduction)


def _request_reduction(image: Image.Image, mask: Any, max_side: int, max_reduction: int) -> int:
    """Ask the JPEG decoder for a smaller image where the object can spare it, and return the factor.

    The factor is a power of two up to `max_reduction`, and leaves the object's longer side at least `max_side`
    pixels. Without a mask, the object is assumed to span half of the image's longer side. 1 means full size.
    """
    if mask is None:
        extent = max(image.size) // 2
    elif mask.any():
        extent = max(int(np.ptp(np.flatnonzero(mask.any(axis=axis)))) + 1 for axis in (0, 1))
    else:
        return 1
    allowed = min(extent // max_side, max_reduction, *image.size)
    reduction = 1 << max(allowed.bit_length() - 1, 0)  # The greatest power of two that is allowed.
    image.draft(None, (image.width // reduction, image.height // reduction))
    return reduction
