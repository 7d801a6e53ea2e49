"""What callers hand to a descriptor: paths, arrays and PIL images, alone or with masks."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from ..backends import as_array, cut, gpu_of
from .files import ImageError, open_image, read_mask, to_mask, to_pixels
from .pictures import Stack
from .pixels import as_mask, as_rgb

_GROUP_BYTES = 1 << 22


@dataclass(frozen=True, eq=False)
class Masked:
    """An image with the mask of its object.

    They travel as one sample because pipelines and cross-validation drop a separate argument.

    Parameters
    ----------
    image : path, array or PIL image
    mask : path, (H, W) array or PIL image
        In an array, booleans and integers are inside where non-zero, and floats from one half.
    """

    image: Any
    mask: Any


@dataclass(frozen=True)
class Deferred:
    """A file that is not on a path, such as an archive's member. `read` gives its bytes."""

    read: Callable[[], bytes]


def _is_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | Deferred)


def _opened(item: Any) -> Any:
    return io.BytesIO(item.read()) if isinstance(item, Deferred) else item


def first_array(samples: Any) -> Any:
    """The sample that says what kind of array to return, and where."""
    first = samples[0] if isinstance(samples, Sequence) and len(samples) else samples
    return first.image if isinstance(first, Masked) else first


def list_samples(images: Any, channel_axis: int, budget: int) -> list[Any]:
    """One item for each sample; a 4-D batch is cut into slices of about `budget` pixels."""
    if channel_axis not in (-1, 1, 3):
        raise ValueError(f"channel_axis must be -1, or 1 for channels first, not {channel_axis!r}.")
    batch, masks = (images.image, images.mask) if isinstance(images, Masked) else (images, None)
    if _is_file(batch) or isinstance(batch, Image.Image | bytes) or not hasattr(batch, "__iter__"):
        raise ValueError(
            "images must be a list; for one image pass `[image]`, for a folder use `fhdgpu.extract`."
        )
    if getattr(batch, "ndim", 1) == 1:
        return list(batch if masks is None else map(Masked, batch, masks))
    if batch.ndim != 4:
        raise ValueError(
            f"images is an array of shape {tuple(batch.shape)}, which could be one picture or many. "
            "Pass `[image]` for one, or `list(images)` or a 4-D array for many; from a table, pass one column."
        )
    batch = as_array(batch)
    batch = batch.transpose(0, 2, 3, 1) if channel_axis == 1 else batch
    masks = None if masks is None else as_mask(as_array(masks), batch.shape[:3], "the batch's mask")
    pieces = cut([batch.shape[1] * batch.shape[2]] * len(batch), budget)
    return [_Slice(batch[piece], None if masks is None else masks[piece]) for piece in pieces]


@dataclass(frozen=True)
class _Slice:
    images: Any
    masks: Any


def count_pictures(sample: Any) -> int:
    return len(sample.images) if isinstance(sample, _Slice) else 1


def on_gpu(sample: Any) -> bool:
    parts = vars(sample).values() if isinstance(sample, Masked | _Slice) else [sample]
    return any(gpu_of(part) is not None for part in parts)


def portable(sample: Any) -> Any:
    """A sample in plain types that another process can take, if it is all in files; else None."""
    if isinstance(sample, str):
        return str(sample)
    if isinstance(sample, Masked):
        image, mask = portable(sample.image), portable(sample.mask)
        return Masked(image, mask) if image and mask else None
    if isinstance(sample, Deferred):
        return Deferred(io.BytesIO(sample.read()).getvalue)
    return os.fspath(sample) if isinstance(sample, os.PathLike) else None


def group_samples(samples: list[Any], most: int) -> Iterator[list[Any]]:
    """Runs of `most` samples; shorter where files are large, since a run is decoded ahead as a whole."""
    group, size = [], 0
    for sample in samples:
        group.append(sample)
        if isinstance(image := sample.image if isinstance(sample, Masked) else sample, str | os.PathLike):
            with suppress(OSError, ValueError):
                size += os.stat(image).st_size  # noqa: PTH116
        if len(group) == most or size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def name_of(sample: Any, position: int) -> str:
    image = first_array(sample) if isinstance(sample, Masked) else sample
    return f"images[{position}]" + (f" ({os.fspath(image)})" if isinstance(image, str | os.PathLike) else "")


def load(sample: Any, channel_axis: int = -1, max_side: int | None = None, most: int = 8) -> Stack:
    """Decode one sample.

    With `max_side`, a large JPEG is decoded up to `most` times smaller: as far as its mask shows that
    the object keeps that size or, without a mask, as far as the picture keeps twice that.
    """
    if isinstance(sample, _Slice):
        return Stack(*as_rgb(sample.images, "it"), sample.masks)
    image, mask = (sample.image, sample.mask) if isinstance(sample, Masked) else (sample, None)
    if mask is not None:
        mask = _load_mask(mask)
    if _is_file(image):
        with open_image(_opened(image)) as opened:
            full = opened.size
            reduction = _reduce(opened, mask, max_side, most)
            turned = reduction > 1 and opened.getexif().get(0x0112, 1) in (5, 6, 7, 8)
            pixels = to_pixels(opened)
        if reduction > 1 and mask is not None:
            mask = as_mask(mask, full if turned else full[::-1], "its mask")
            mask = np.asarray(Image.fromarray(mask).convert("L").reduce(reduction)) > 0
        return replace(_stack(pixels, mask), reduction=reduction)
    if isinstance(image, Image.Image):
        return _stack(to_pixels(image), mask)
    pixels = as_array(image)
    if pixels.ndim not in (2, 3):
        raise ValueError(
            f"it must be a path, a PIL image, or an (H, W) or (H, W, channels) array, not shape {pixels.shape}."
        )
    if pixels.ndim == 3 and channel_axis == 1:
        pixels = pixels.transpose(1, 2, 0)
    return _stack(pixels if pixels.ndim == 3 else pixels[..., None], mask)


def _load_mask(mask: Any) -> Any:
    if not _is_file(mask):
        return to_mask(mask) if isinstance(mask, Image.Image) else as_array(mask)
    try:
        return read_mask(_opened(mask))
    except ImageError as error:
        raise ImageError(f"its mask: {error.reason}") from error


def _stack(pixels: Any, mask: Any) -> Stack:
    rgb, alpha = as_rgb(pixels[None], "it")
    return Stack(rgb, alpha, None if mask is None else as_mask(mask, pixels.shape[:2], "its mask")[None])


def _reduce(image: Image.Image, mask: Any, max_side: int | None, most: int) -> int:
    if max_side is None or image.format not in ("JPEG", "MPO") or max(image.size) < 2 * max_side:
        return 1
    if mask is None:
        extent = max(image.size) // 2
    elif isinstance(mask, np.ndarray) and mask.dtype == bool and mask.ndim == 2 and mask.any():
        extent = max(int(np.ptp(np.flatnonzero(mask.any(axis=axis)))) + 1 for axis in (0, 1))
    else:
        return 1
    reduction = 1 << max(min(extent // max_side, most, *image.size).bit_length() - 1, 0)
    image.draft(None, (image.width // reduction, image.height // reduction))
    return reduction


def is_picture(file: Any) -> bool:
    """Whether a path or `Deferred` starts like a picture."""
    try:
        with open_image(_opened(file)):
            return True
    except (OSError, ImageError):
        return False
