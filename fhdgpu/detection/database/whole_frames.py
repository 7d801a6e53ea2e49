"""Giving a second reading to views whose plain "background" may be the object's own color.

A white carton that is cropped to its edges looks just like its print on a white background, so background removal
leaves only the print. One image cannot settle which it is. Such a view is therefore learned twice, as its cut-out and
as its whole frame, and the scene decides between them.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import cv2

from ...descriptors import Compass, loader_for
from ...images import ImageList
from ..imaging.cutouts import Cutout
from .catalog import View, describe_views, views_in

# Of 1,440 views of COIL and 370 shop images of single articles, about 1 in 400 is as scattered as either of these.
_MIN_PRINT_COMPONENTS = 3
_MAX_PRINT_SOLIDITY = 0.5


def may_be_print(cutout: Cutout) -> bool:
    """Return whether a cut-out is scattered like lettering: in many pieces, or in two with much room between them."""
    mask = cutout.pixels[..., 3].copy()
    n_components = cv2.connectedComponents(mask)[0] - 1
    if n_components < 2:
        return False
    hull_area = cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask)))
    return n_components >= _MIN_PRINT_COMPONENTS or cutout.size**2 < _MAX_PRINT_SOLIDITY * hull_area


def with_whole_frames(
    views: Iterable[View], compass: Compass, images_at: Callable[[list[int]], ImageList]
) -> Iterator[View]:
    """Yield the views, and then the whole frames of those whose cut-outs may be only print.

    `images_at` maps views' positions to their images. Nothing is added unless `compass` finds objects automatically.
    """
    doubtful = []
    for view in views:
        if compass.object == "auto" and view.had_background and may_be_print(view.cutout):
            doubtful.append(view.position)
        yield view
    if doubtful:
        loader = loader_for(compass, object="whole")
        for batch in loader.batches(images_at(doubtful), partial(describe_views, compass)):
            yield from (view._replace(is_whole_frame=True) for view in views_in(batch, doubtful))
