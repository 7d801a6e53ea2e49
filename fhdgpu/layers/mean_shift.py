"""Mean-shift segmentation into regions."""

from typing import Any

import numpy as np

from ..images import cut_out_objects, load_argument, pack, template_of
from ..parameters import check_range
from ..runtime import Array, Backend, Batch, convert_like, on_gpu_of_arguments, use_device
from .ops.color_tables import FIXED
from .ops.mean_shift import mean_shift_filter
from .ops.merge_regions import merge_regions


def check_mean_shift(spatial_radius: float, range_radius: float, min_size: int) -> None:
    """Raise ValueError if a setting of mean shift is out of range."""
    check_range("spatial_radius", spatial_radius, 1, 64)
    check_range("range_radius", range_radius, 0.1, 100)
    check_range("min_size", min_size, 0, 2**31 - 1, whole=True)


def find_regions(
    backend: Backend,
    objects: Batch,
    spatial_radius: float,
    range_radius: float,
    min_size: int,
    *,
    as_edison: bool,
) -> Batch:
    """Segment RGBA objects, and return the index within its image of the first pixel of each pixel's region.

    Pixels outside get −1. EDISON gives each connected component of one filtered color its first pixel's color, so its
    regions depend on which way up the image is. Unless `as_edison` is true the component's mean is taken, and they
    do not.
    """
    fixed_range_radius = round(range_radius * FIXED)
    modes = mean_shift_filter(backend, objects, round(spatial_radius * FIXED), fixed_range_radius)
    return merge_regions(backend, modes, fixed_range_radius, int(min_size), as_edison)


def number_regions(backend: Backend, regions: Array) -> Array:
    """Renumber one image's regions from `find_regions` as 0, 1, ... in reading order. Pixels outside keep −1."""
    xp = backend.xp
    first_pixels = regions.reshape(-1)
    starts_region = first_pixels == xp.arange(len(first_pixels))
    numbers = xp.cumsum(starts_region, dtype=np.int32) - 1
    return xp.where(regions < 0, regions, numbers[regions])


@on_gpu_of_arguments
def mean_shift(
    image: Any,
    *,
    spatial_radius: float = 8,
    range_radius: float = 4,
    min_size: int = 100,
    device: str = "auto",
) -> Any:
    """Segment an image into regions of one color by mean shift, as Comaniciu and Meer's EDISON does.

    Parameters
    ----------
    image : path, array, PIL image or Masked
        The image. Pixels that are transparent, or outside the mask, take no part.
    spatial_radius : float
        The window's radius in pixels, from 1 to 64.
    range_radius : float
        The window's radius in the CIELUV color space, from 0.1 to 100.
    min_size : int
        A region with fewer pixels joins the neighbor that is closest in color.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to compute.

    Returns
    -------
    int32 array of shape (H, W)
        A label map, as `kind="labels"` takes it. Regions are numbered from 1 in reading order, and pixels that took
        no part are 0.

    References
    ----------
    D. Comaniciu and P. Meer, "Mean shift: A robust approach toward feature space analysis", IEEE Transactions on
    Pattern Analysis and Machine Intelligence 24(5), 2002.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.zeros((20, 20, 3), np.uint8)
    >>> image[:, 10:] = 200
    >>> fhdgpu.mean_shift(image)[0, 8:12]
    array([1, 1, 2, 2], dtype=int32)
    """
    check_mean_shift(spatial_radius, range_radius, min_size)
    template_array = template_of(image)
    stack = load_argument(image, "image")
    with use_device(device, template_array) as backend:
        objects = cut_out_objects(backend, pack(backend, [stack]), "whole", None)
        regions = find_regions(
            backend, objects.pixels, spatial_radius, range_radius, min_size, as_edison=True
        )
        # The regions cover only the bounding box of the pixels that took part.
        top, left = objects.boxes[0, :2].tolist()
        height, width = regions.shapes[0].tolist()
        label_map = backend.xp.zeros(stack.rgb.shape[1:3], np.int32)
        label_map[top : top + height, left : left + width] = number_regions(backend, regions[0]) + 1
        return convert_like(label_map, template_array)


def mean_colors(label_map: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return the (labels, channels) uint8 mean of the pixels that have each label from 0 up. It runs on the host."""
    labels = label_map.ravel().astype(np.intp)
    sums = np.column_stack([np.bincount(labels, channel) for channel in pixels.reshape(len(labels), -1).T])
    return np.rint(sums / np.maximum(np.bincount(labels), 1)[:, None]).astype(np.uint8)
