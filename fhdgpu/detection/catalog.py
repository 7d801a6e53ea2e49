"""What one pass over the views' images computes: all that the detector needs of them apart from their pixels."""

from collections.abc import Container, Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ..backends import Backend, map_threads, to_host
from ..descriptors import Compass, describe_objects
from ..images import LoadedBatch, Objects
from .cutouts import Cutout, cutouts_of
from .keypoints import KeypointIndex, Keypoints, view_keypoints
from .pyramid import is_gray

#: What `describe_and_cut_out` makes of a batch.
Described = tuple[np.ndarray, list[Cutout]]

_THUMBNAIL_SIDE = 10
# Keypoints survive a turn of the object by 15° or more, so an object's further views add only time.
_KEYPOINT_VIEWS_PER_OBJECT, _KEYPOINT_VIEWS = 18, 1000


class Catalog(NamedTuple):
    """A row for each view that has a label and could be read. A view's id is its row."""

    positions: np.ndarray  # among all that were given to `fit`
    vectors: np.ndarray  # of Compass
    pixel_sides: np.ndarray  # of each cut-out's pixels, in the view's image
    sizes: np.ndarray  # the square root of the object's area, in the view's image
    thumbnails: np.ndarray  # (views, values) float32 of length 1, whose products tell which views look alike
    are_gray: np.ndarray
    keypoints: KeypointIndex


def describe_and_cut_out(compass: Compass, backend: Backend, objects: Objects) -> Described:
    return to_host(describe_objects(compass, backend, objects)), cutouts_of(backend, objects)


def make_catalog(
    batches: Iterable[LoadedBatch[Described]],
    positions: np.ndarray,
    classes: np.ndarray,
    kept: Container[int],
    n_jobs: int | None,
) -> tuple[Catalog, dict[int, Cutout]] | None:
    """Return the catalog and some cut-outs by id, or None if no view was read.

    The batches count the labelled views, which have these `positions` and `classes`. `kept` has those among them
    whose cut-outs are wanted.
    """
    with_keypoints = _keypoint_views(classes)
    numbers: list[int] = []
    vectors = []
    measures = []
    keypoints: dict[int, Keypoints] = {}
    cutouts = {}
    for batch in batches:
        if not len(batch.positions):
            continue
        vectors.append(batch.objects[0])
        indexed = {}
        for number, cutout in zip(batch.positions.tolist(), batch.objects[1], strict=True):
            if number in kept:
                cutouts[len(numbers)] = cutout
            if with_keypoints[number]:
                indexed[len(numbers)] = cutout
            numbers.append(number)
            side = cutout.pixel_side
            measures.append((side, side * cutout.size, _thumbnail(cutout), is_gray(cutout.pixels)))
        keypoints |= zip(indexed, map_threads(view_keypoints, indexed.values(), n_jobs), strict=True)
    if not numbers:
        return None
    pixel_sides, sizes, thumbnails, are_gray = map(np.array, zip(*measures, strict=True))
    index = KeypointIndex.of(keypoints)
    catalog = Catalog(
        positions[numbers], np.concatenate(vectors), pixel_sides, sizes, thumbnails, are_gray, index
    )
    return catalog, cutouts


def _keypoint_views(classes: np.ndarray) -> np.ndarray:
    """Return which views get keypoints: all of a small library, and an even sample of each object in a large one."""
    counts = np.bincount(classes)
    most = max(_KEYPOINT_VIEWS_PER_OBJECT, _KEYPOINT_VIEWS // len(counts))
    ranks = np.empty(len(classes), np.int64)
    ranks[np.argsort(classes, kind="stable")] = np.arange(len(classes)) - np.repeat(
        counts.cumsum() - counts, counts
    )
    return ranks * most % counts[classes] < most


def _thumbnail(cutout: Cutout) -> np.ndarray:
    """Return the cut-out's shape and the layout of its luminance, whatever its colors."""
    small = cv2.resize(cutout.pixels, (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    luminance, opacity = small[..., :3].mean(axis=2), small[..., 3]
    layout = luminance - opacity * (luminance.sum() / (opacity.sum() + 1))
    layout /= layout.std() + 5
    proportion = 10 * np.log(cutout.pixels.shape[0] / cutout.pixels.shape[1], dtype=np.float32)
    values = np.concatenate([layout.ravel(), opacity.ravel() / 128, [proportion]], dtype=np.float32)
    return values / (np.linalg.norm(values) + np.float32(1e-6))
