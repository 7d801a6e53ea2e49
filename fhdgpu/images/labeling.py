"""`find_objects`: the separate objects of one image, numbered in reading order."""

from numbers import Real
from typing import Any

import numpy as np

from ..backends import convert_like, on_gpu_of_arguments, to_host, use_device
from .decoding import load_argument
from .objects import check_object_settings, mask_objects
from .samples import template_of
from .stacks import pack

_SECONDS_PER_PIXEL = 4e-9  # on one core


@on_gpu_of_arguments
def find_objects(
    image: Any, object: str = "auto", *, min_area: float | None = None, device: str = "auto"
) -> Any:
    """Find the objects in an image, as every descriptor does before it describes them.

    The objects are the 8-connected pieces of the mask, of the opaque part, or of what is left without a plain
    background and its soft shadows. An image with none of these is one object. Objects that touch are one.

    Parameters
    ----------
    image : path, array, PIL image or `Masked`
    object : "auto", "central", "largest" or "whole"
        Which pieces to keep when a background is removed: all but specks, the one nearest the middle, or the
        largest. "whole" removes no background.
    min_area : float, optional
        Leave out the pieces with fewer pixels. With it, "auto" keeps a piece however much larger the others are.
        Without it, a speck is a piece 50 times smaller than the largest.
    device : "auto", "cpu", "cuda" or "cuda:N"

    Returns
    -------
    (H, W) int32
        0 for the background, and a label from 1 for each object. Labels are in reading order: row by row, and from
        left to right in each row. Objects share a row if the middle of one is level with some part of the other.

    Examples
    --------
    >>> tray = np.full((40, 60, 3), 255, np.uint8)
    >>> tray[8:16, 10:20] = tray[6:18, 40:50] = tray[26:34, 25:35] = (200, 60, 30)
    >>> labels = find_objects(tray)
    >>> labels[[0, 12, 12, 30], [0, 15, 45, 30]]
    array([0, 1, 2, 3], dtype=int32)
    """
    from scipy import (
        ndimage,
    )  # Importing it takes longer than a search, so commands that do not need it skip it.

    check_object_settings(object, None)
    if min_area is not None and not (isinstance(min_area, Real) and float(min_area) >= 0):
        raise ValueError(f"`min_area` must be a number of pixels, 0 or more, not {min_area!r}.")
    template = template_of(image)
    stack = load_argument(image, "image")
    with use_device(device, template, stack.n_pixels * _SECONDS_PER_PIXEL) as backend:
        pictures = pack(backend, [stack])
        mask_objects(backend, pictures, object, with_specks=min_area is not None)
        labels, count = ndimage.label(to_host(pictures.masks[0]), np.ones((3, 3)), output=np.int32)
    if count > 1 or (count and min_area):
        boxes = np.array(
            [(rows.start, rows.stop, x.start + x.stop) for rows, x in ndimage.find_objects(labels)]
        )
        numbers = np.zeros(count + 1, np.int32)
        kept = np.flatnonzero(np.bincount(labels.ravel())[1:] >= min_area) if min_area else np.arange(count)
        numbers[1 + kept[_reading_order(*boxes[kept].T)]] = np.arange(1, len(kept) + 1)
        labels = numbers[labels]
    return convert_like(labels, template)


def _reading_order(tops: np.ndarray, bottoms: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the indices that sort boxes into rows, and each row by `columns`.

    The box that ends highest starts a row, so that a tall object beside a tray does not join all rows into one.
    """
    middles = (tops + bottoms) / 2
    by_top = np.argsort(tops)
    by_middle = np.argsort(middles)
    # Each box would take into its row a prefix of both orders, less the boxes that have a row already.
    n_by_top = np.searchsorted(tops[by_top], middles)
    n_by_middle = np.searchsorted(middles[by_middle], bottoms)
    rows = np.full(len(tops), -1)
    done_by_top = done_by_middle = 0
    for row, first in enumerate(np.argsort(bottoms, kind="stable").tolist()):
        if rows[first] >= 0:
            continue
        members = np.concatenate(
            [by_top[done_by_top : n_by_top[first]], by_middle[done_by_middle : n_by_middle[first]]]
        )
        rows[members[rows[members] < 0]] = row
        done_by_top = max(done_by_top, n_by_top[first])
        done_by_middle = n_by_middle[first]
    return np.lexsort((tops, columns, rows))
