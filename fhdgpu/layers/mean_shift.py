"""Mean-shift segmentation into regions."""

from typing import Any

import numpy as np

from ..backends import FIXED, Backend, Batch, convert_like, on_gpu_of_arguments, use_device
from ..images import cut_out_objects, load_argument, pack, template_of
from ..parameters import check_range

SECONDS_PER_PIXEL = 5e-7


def check_mean_shift(spatial_radius: float, range_radius: float, min_size: int) -> None:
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
    """For each pixel, the first pixel of its region, counted within its image; −1 outside.

    EDISON gives each piece of one filtered color its first pixel's color, so its regions depend on which
    way up the picture is. With the piece's mean color instead, they do not.
    """
    ball = round(range_radius * FIXED)
    modes = backend.mean_shift_filter(objects, round(spatial_radius * FIXED), ball)
    return backend.merge_regions(modes, ball, int(min_size), as_edison)


def number_regions(backend: Backend, regions: Any) -> Any:
    """One image's regions numbered 0, 1, ... in reading order; −1 outside."""
    xp, firsts = backend.xp, regions.reshape(-1)
    numbers = xp.cumsum(firsts == xp.arange(len(firsts)), dtype=np.int32) - 1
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
    """Segment a picture into regions of one color, as Comaniciu and Meer's EDISON does.

    Parameters
    ----------
    image : path, array, PIL image or Masked
        Pixels that are transparent, or outside the mask, take no part.
    spatial_radius : float
        The window's radius in pixels.
    range_radius : float
        Its radius in L*u*v*.
    min_size : int
        A region with fewer pixels joins the neighbor that is closest in color.
    device : "auto", "cpu", "cuda" or "cuda:N"

    Returns
    -------
    (H, W) int32
        Regions numbered from 1 in reading order, and 0 for pixels that took no part, as `kind="labels"` takes them.

    Examples
    --------
    >>> image = np.zeros((20, 20, 3), np.uint8)
    >>> image[:, 10:] = 200
    >>> mean_shift(image)[0, 8:12]
    array([1, 1, 2, 2], dtype=int32)
    """
    check_mean_shift(spatial_radius, range_radius, min_size)
    model = template_of(image)
    stack = load_argument(image, "image")
    with use_device(device, model, stack.n_pixels * SECONDS_PER_PIXEL) as backend:
        objects = cut_out_objects(backend, pack(backend, [stack]), "whole", None)
        regions = find_regions(
            backend, objects.pixels, spatial_radius, range_radius, min_size, as_edison=True
        )
        labels = backend.xp.zeros(stack.rgb.shape[1:3], np.int32)
        (top, left), (height, width) = objects.boxes[0, :2].tolist(), regions.shapes[0].tolist()
        labels[top : top + height, left : left + width] = number_regions(backend, regions[0]) + 1
        return convert_like(labels, model)


def mean_colors(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(labels, channels) uint8, on the host."""
    flat = labels.ravel().astype(np.intp)
    sums = np.column_stack([np.bincount(flat, channel) for channel in pixels.reshape(len(flat), -1).T])
    return np.rint(sums / np.maximum(np.bincount(flat), 1)[:, None]).astype(np.uint8)
