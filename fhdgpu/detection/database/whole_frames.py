"""Giving a second reading to views whose plain "background" may be the object's own color.

A white carton that is cropped to its edges looks just like its print on a white background, so background removal
leaves only the print. One image cannot settle which it is. Such a view is therefore learned twice, as its cut-out and
as its whole frame, and the scene decides between them.
"""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np

from ...descriptors import Compass
from ...images import ImageList
from ..imaging.cutouts import Cutout, cutouts_of
from .catalog import View, describe_cutout_views, view_loader

# The fraction of a frame's edges that lie beyond its cut-out's box if print was left out.
_MIN_STRAY_EDGES = 0.05


def with_whole_frames(
    views: Iterable[View], compass: Compass, images_at: Callable[[list[int]], ImageList]
) -> Iterator[View]:
    """Yield the views, and then the whole frames of those whose cut-outs are in pieces or have left print behind.

    `images_at` maps views' positions to their images. Nothing is added unless `compass` finds objects automatically.
    """
    with_background = []
    for view in views:
        if compass.object == "auto" and view.had_background:
            n_pieces = cv2.connectedComponents(view.cutout.pixels[..., 3].copy())[0] - 1
            with_background.append((view.position, view.cutout.box, n_pieces))
        yield view
    if not with_background:
        return
    images = images_at([position for position, _, _ in with_background])
    for batch in view_loader(compass, object="whole", device="cpu").batches(images, cutouts_of):
        for row, index in enumerate(batch.positions):
            position, box, n_pieces = with_background[index]
            frame = batch.objects[row]
            if n_pieces > 1 or _has_print_beyond(frame, box):
                [fields] = describe_cutout_views(compass, [frame])
                yield View(position, *fields, had_background=False, is_whole_frame=True)


def _has_print_beyond(frame: Cutout, box: tuple[int, int, int, int]) -> bool:
    """Return whether a view's whole frame has many strong edges beyond a box, given as a cut-out's is."""
    edges = cv2.Canny(cv2.cvtColor(frame.pixels, cv2.COLOR_RGBA2GRAY), 100, 200)
    top, left, height, width = np.rint(np.divide(box, frame.pixel_side)).astype(int)
    within = edges[max(top - 2, 0) : top + height + 2, max(left - 2, 0) : left + width + 2]
    return bool(np.count_nonzero(within) < (1 - _MIN_STRAY_EDGES) * np.count_nonzero(edges))
