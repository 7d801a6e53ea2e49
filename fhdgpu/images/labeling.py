"""`find_objects`: the separate objects of one image, numbered in reading order."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime import convert_like, on_gpu_of_arguments, to_host, use_device
from .decoding import load_argument
from .objects import check_object_settings, mask_objects
from .samples import template_of
from .stacks import pack

if TYPE_CHECKING:
    from .ops.find_objects.mask_components import Runs


@on_gpu_of_arguments
def find_objects(
    image: Any, object: str = "auto", *, min_area: float | None = None, device: str = "auto"
) -> Any:
    """Find the objects in an image, as every descriptor does before it describes them.

    The objects are the 8-connected components of the mask, of the opaque part, or of what is left without a plain
    background and its soft shadows. An image with none of these is one object. Objects that touch are one.

    Parameters
    ----------
    image : path, array, PIL image or Masked
        The image.
    object : "auto", "central", "largest" or "whole"
        Which components to keep when a background is removed: all but specks and any scale bar, ruler, caption or
        label along an edge; the one nearest the middle; or the largest. "whole" removes no background.
    min_area : float, optional
        Leave out the components with fewer pixels. With it, "auto" keeps every other one, however much larger the
        rest are and wherever it lies. Without it, a speck is a component 50 times smaller than the largest.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to remove the background.

    Returns
    -------
    int32 array of shape (H, W)
        A label map with 0 for the background, and a number from 1 for each object. Numbers are in reading order: row
        by row, and from left to right in each row. Objects share a row if the middle of one is level with some part
        of the other.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> tray = np.full((40, 60, 3), 255, np.uint8)
    >>> tray[8:16, 10:20] = tray[6:18, 40:50] = tray[26:34, 25:35] = (200, 60, 30)
    >>> label_map = fhdgpu.find_objects(tray)
    >>> label_map[[0, 12, 12, 30], [0, 15, 45, 30]]
    array([0, 1, 2, 3], dtype=int32)
    """
    # This imports Numba, which takes longer than `fhdgpu --help` may.
    from .ops.find_objects.mask_components import connected_runs

    check_object_settings(object, None)
    if min_area is not None and not (isinstance(min_area, Real) and float(min_area) >= 0):
        raise ValueError(f"`min_area` must be a number of pixels, 0 or more, not {min_area!r}.")
    template_array = template_of(image)
    stack = load_argument(image, "image")
    with use_device(device, template_array) as backend:
        images = pack(backend, [stack])
        mask_objects(backend, images, object, with_specks=min_area is not None)
        mask = to_host(images.masks[0])
    runs = connected_runs(mask)
    label_map = np.zeros(mask.shape, np.int32)
    # The runs cover the mask's pixels in their own order.
    label_map[mask.view(bool)] = _number_runs(runs, min_area or 0).repeat(runs.stops - runs.starts)
    return convert_like(label_map, template_array)


def _number_runs(runs: "Runs", min_area: float) -> np.ndarray:
    """Return the int32 number of each run's component, from 1 in reading order, or 0 if it is under `min_area`."""
    n_runs = len(runs.roots)
    roots = np.flatnonzero((runs.roots == np.arange(n_runs)) & (runs.scores >= min_area))
    # A root is its component's first run, so it has the top row. It gathers the other sides of the bounding box.
    last_rows = runs.rows.copy()
    lefts = runs.starts.copy()
    rights = runs.stops.copy()
    np.maximum.at(last_rows, runs.roots, runs.rows)
    np.minimum.at(lefts, runs.roots, runs.starts)
    np.maximum.at(rights, runs.roots, runs.stops)
    order = _reading_order(runs.rows[roots], last_rows[roots] + 1, lefts[roots] + rights[roots])
    numbers = np.zeros(n_runs, np.int32)
    numbers[roots[order]] = np.arange(1, len(roots) + 1)
    return numbers[runs.roots]


def _reading_order(tops: np.ndarray, bottoms: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the indices that sort bounding boxes into rows, and each row by `columns`.

    Of the boxes that have no row yet, the one that ends highest leads the next row, so that a tall object beside a
    tray does not join all rows into one. A box joins that row if its top is above the leader's middle, or its middle
    is above the leader's bottom.
    """
    if len(tops) < 2:
        return np.arange(len(tops))
    middles = (tops + bottoms) / 2
    by_top = np.argsort(tops)
    by_middle = np.argsort(middles)
    # Each box would take into its row a prefix of both orders, less the boxes that have a row already.
    n_by_top = np.searchsorted(tops[by_top], middles)
    n_by_middle = np.searchsorted(middles[by_middle], bottoms)
    rows = np.full(len(tops), -1)
    n_taken_by_top = 0
    n_taken_by_middle = 0
    for row, leader in enumerate(np.argsort(bottoms, kind="stable").tolist()):
        if rows[leader] >= 0:
            continue
        from_tops = by_top[n_taken_by_top : n_by_top[leader]]
        from_middles = by_middle[n_taken_by_middle : n_by_middle[leader]]
        members = np.concatenate([from_tops, from_middles])
        rows[members[rows[members] < 0]] = row
        n_taken_by_top = max(n_taken_by_top, n_by_top[leader])
        n_taken_by_middle = n_by_middle[leader]
    return np.lexsort((tops, columns, rows))
