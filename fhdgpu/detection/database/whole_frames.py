"""Giving a second reading to views whose plain "background" may be the object's own color.

A white carton that is cropped to its edges looks just like its print on a white background, so background removal
leaves only the print. One image cannot settle which it is. Such a view is therefore learned twice, as its cut-out and
as its whole frame, and the scene decides between them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from ...descriptors import Compass, loader_for
from ...images import ImageList, LoadedBatch
from ..imaging.cutouts import Cutout
from .catalog import DescribedViews, describe_views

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
    batches: Iterable[LoadedBatch[DescribedViews]],
    compass: Compass,
    images_at: Callable[[np.ndarray], ImageList],
) -> Iterator[LoadedBatch[DescribedViews]]:
    """Yield the batches, and then the whole frames of the views among them whose cut-outs may be only print.

    `images_at` maps positions, as the batches give them, to those views' images. Nothing is added unless `compass`
    finds objects automatically.
    """
    doubtful = []
    for batch in batches:
        if compass.object == "auto" and len(batch.positions):
            rows = np.flatnonzero(batch.objects.had_background)
            doubtful += [batch.positions[row] for row in rows if may_be_print(batch.objects.cutouts[row])]
        yield batch
    if not doubtful:
        return
    positions = np.array(doubtful)
    loader = loader_for(compass, object="whole")
    for batch in loader.batches(images_at(positions), partial(describe_views, compass)):
        if len(batch.positions):
            views = batch.objects._replace(is_whole_frame=True)
            yield replace(batch, objects=views, positions=positions[batch.positions], failures=[])
