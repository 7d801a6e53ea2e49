"""The forms in which callers pass images.

A sample is one item of the caller's list: a path, encoded bytes, an array or a PIL image, alone or `Masked`.
"""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from ..runtime import as_array, gpu_of, split_into_batches


@dataclass(frozen=True, eq=False)
class Masked:
    """An image with the mask of its object, or a list of images with their masks.

    They travel as one sample because scikit-learn's pipelines and cross-validation drop a separate argument.

    Parameters
    ----------
    image : path, bytes, binary file, array or PIL image
        The image. In place of a list of samples, it may also be a list or a 4-D array of images.
    mask : path, bytes, binary file, (H, W) array or PIL image
        Where the object is, or one mask for each image. Booleans, or 0 and 1, are taken as they are. Any other
        array is read as its image file would be: labels all count, a soft edge counts from one half, and white
        around a darker part is background.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)
    >>> mask = np.zeros((40, 40), bool)
    >>> mask[10:30, 5:25] = True
    >>> masked = fhdgpu.FHD().transform([fhdgpu.Masked(image, mask)])
    >>> cropped = fhdgpu.FHD(object="whole").transform([image[10:30, 5:25]])
    >>> np.array_equal(masked, cropped)
    True
    """

    image: Any
    mask: Any


@dataclass(frozen=True, eq=False)
class FolderMasked(Masked):
    """An image with a mask file from a folder, whose masks may be known to be dark on white or not."""

    is_dark: bool | None


@dataclass(frozen=True)
class Deferred:
    """A file that is not on a path, such as an archive's member. `read` returns its `size` bytes."""

    read: Callable[[], bytes]
    size: int = 0


@dataclass(frozen=True, eq=False)
class ArrayBatch:
    """Images of one size in an (n, H, W, channels) array, with their (n, H, W) masks or None."""

    images: Any
    masks: Any


@dataclass(frozen=True)
class ImageList:
    """A checked list of images, which is what the loader takes.

    Attributes
    ----------
    samples : iterable of samples, or ArrayBatch
        An iterable is consumed once, in order. An exception in it stands for an image that is known to fail.
    count : int
        The number of images.
    template : array or None
        Results are the same kind of array as this, on its device.
    """

    samples: Iterable[Any] | ArrayBatch
    count: int
    template: Any = None

    @classmethod
    def of(cls, images: Any, channel_axis: int = -1) -> "ImageList":
        """Check the `images` argument of a public function, and return it as an `ImageList`."""
        if isinstance(images, ImageList):
            return images
        if channel_axis not in (-1, 1, 3):
            raise ValueError(f"channel_axis must be -1, or 1 for channels first, not {channel_axis!r}.")
        masks = None
        if isinstance(images, Masked):
            images, masks = images.image, images.mask
        if getattr(images, "ndim", None) == 4:
            if not isinstance(masks, list | tuple):
                return cls(_array_batch(images, masks, channel_axis), len(images), images)
            images = list(images)  # The masks may be files, which are decoded one by one.
        samples = _as_list(images, "images")
        if masks is not None:
            samples = _with_masks(samples, masks)
        samples = [with_files_read(sample) for sample in samples]
        return cls(samples, len(samples), template_of(samples[0]) if samples else None)

    def numbered(self, max_pixels: int) -> Iterator[tuple[int, Any]]:
        """Yield each sample with its position. An array batch comes in slices of about `max_pixels`."""
        if not isinstance(self.samples, ArrayBatch):
            yield from enumerate(self.samples)
            return
        images, masks = self.samples.images, self.samples.masks
        for span in split_into_batches([images.shape[1] * images.shape[2]] * len(images), max_pixels):
            yield span.start, ArrayBatch(images[span], None if masks is None else masks[span])

    def thinned(self, count: int) -> "ImageList":
        """Return at least `count` evenly spaced images, or all if there are fewer."""
        return self.take(list(range(0, self.count, max(self.count // count, 1))))

    def take(self, positions: list[int]) -> "ImageList":
        """Return the images at these positions."""
        if isinstance(self.samples, ArrayBatch):
            masks = self.samples.masks
            batch = ArrayBatch(self.samples.images[positions], None if masks is None else masks[positions])
            return ImageList(batch, len(positions), self.template)
        samples = list(self.samples)
        return ImageList([samples[position] for position in positions], len(positions), self.template)

    def name_of(self, position: int) -> str:
        """Name an image for an error message, with its path if it has one."""
        image = template_of(self.samples[position]) if isinstance(self.samples, Sequence) else None
        path = f" ({os.fspath(image)})" if isinstance(image, str | os.PathLike) else ""
        return f"images[{position}]{path}"


def _array_batch(images: Any, masks: Any, channel_axis: int) -> ArrayBatch:
    """Return a 4-D array of images, with its channels moved last, and its masks or None as an `ArrayBatch`."""
    if not np.ma.isMaskedArray(images):
        images = as_array(images)
    if channel_axis == 1:
        images = images.transpose(0, 2, 3, 1)
    if masks is None:
        return ArrayBatch(images, None)
    masks = as_array(np.ma.filled(masks, 0) if np.ma.isMaskedArray(masks) else masks)
    _check_mask_count(len(images), len(masks) if masks.ndim > 2 else 1)
    return ArrayBatch(images, masks if masks.ndim > 2 else masks[None])


def _as_list(items: Any, name: str) -> list[Any]:
    """Return the items of a list, an iterator, or a table's only column."""
    is_one_image = is_file(items) or isinstance(items, Image.Image) or hasattr(items, "read")
    if is_one_image or not isinstance(items, Iterable):
        raise ValueError(
            f"{name} must be a list; for one image pass `[image]`, for a folder use `fhdgpu.extract`."
        )
    shape = tuple(getattr(items, "shape", (0,)))
    if len(shape) == 1:
        return list(items)
    holds_samples = isinstance(items, np.ndarray) and items.dtype.kind in "OU"
    if len(shape) == 2 and (hasattr(items, "columns") or holds_samples):
        if shape[1] != 1:
            raise ValueError(f"{name} is a table of {shape[1]} columns. Pass the one that holds the {name}.")
        return list(np.asarray(items)[:, 0])
    raise ValueError(
        f"{name} is an array of shape {shape}, which could be one image or many. "
        "Pass `[image]` for one, or `list(images)` or a 4-D array for many."
    )


def _with_masks(images: list[Any], masks: Any) -> list[Masked]:
    """Pair each image with its mask from a list or a stack of masks."""
    is_stack = getattr(masks, "ndim", 0) > 2
    masks = list(masks) if is_stack else _as_list(masks, "masks")
    _check_mask_count(len(images), len(masks))
    return [Masked(image, mask) for image, mask in zip(images, masks, strict=True)]


def _check_mask_count(n_images: int, n_masks: int) -> None:
    """Raise a ValueError unless there is one mask for each image."""
    if n_images != n_masks:
        raise ValueError(f"`Masked` needs one mask for each image, but has {n_masks} for {n_images}.")


def with_files_read(sample: Any) -> Any:
    """Replace open files by their bytes, since a sample may be decoded twice and on any thread."""
    if isinstance(sample, Masked):
        return replace(sample, image=with_files_read(sample.image), mask=with_files_read(sample.mask))
    if not hasattr(sample, "read") or isinstance(sample, Deferred | Image.Image | os.PathLike):
        return sample
    if isinstance(sample, io.TextIOBase):
        raise ValueError("An image file must be opened in binary mode, as in `open(path, 'rb')`.")
    with suppress(AttributeError, OSError):  # A stream, such as an HTTP response, cannot be rewound.
        sample.seek(0)
    return sample.read()


def is_file(item: Any) -> bool:
    """Return whether an image or a mask is given in encoded form."""
    return isinstance(item, str | os.PathLike | Deferred | bytes | bytearray | memoryview)


def template_of(sample: Any) -> Any:
    """Return a sample's image, which decides what kind of array is returned, and on which device."""
    return sample.image if isinstance(sample, Masked) else sample


def file_size(sample: Any) -> int:
    """Return the size in bytes of a sample's image file, or 0 if it has none or that cannot be found."""
    image = template_of(sample)
    if isinstance(image, str | os.PathLike):
        with suppress(OSError, ValueError):
            return os.stat(image).st_size  # noqa: PTH116 (pathlib is too slow for a million files)
    if isinstance(image, Deferred):
        return image.size
    return len(image) if isinstance(image, bytes) else 0


def on_gpu(sample: Any) -> bool:
    """Return whether any array of a sample is on a GPU."""
    if isinstance(sample, str):  # This is by far the most frequent case in large jobs.
        return False
    parts = vars(sample).values() if isinstance(sample, Masked | ArrayBatch) else [sample]
    return any(gpu_of(part) is not None for part in parts)


def portable(sample: Any) -> Any:
    """Return a sample as paths or bytes that can be sent to another process, or None if it holds an array."""
    if isinstance(sample, Masked):
        image, mask = portable(sample.image), portable(sample.mask)
        return replace(sample, image=image, mask=mask) if image and mask else None
    if isinstance(sample, Deferred):
        return sample.read()
    if isinstance(sample, str | os.PathLike):
        return os.fsdecode(sample)
    return sample if isinstance(sample, bytes) else None
