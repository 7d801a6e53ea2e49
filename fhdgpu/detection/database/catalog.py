"""The catalog: all that one pass over the views' images computes for the detector, apart from their pixels."""

from collections.abc import Container, Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ...descriptors import Compass, describe_objects
from ...images import LoadedBatch, Objects, Source
from ...runtime import Backend, map_threads, to_host
from ..imaging.cutouts import Cutout, cutouts_of
from ..imaging.pyramid import is_gray
from ..proposals.keypoints import KeypointIndex, Keypoints, view_keypoints

_THUMBNAIL_SIDE = 10
# Keypoints survive a change of viewpoint of 15° or more, so an object's further views add only time. Views get
# keypoints up to the first number for each object, or up to the second in all if that allows more.
_KEYPOINT_VIEWS_PER_OBJECT = 18
_KEYPOINT_VIEWS = 1000


class DescribedViews(NamedTuple):
    """The Compass vectors and the cut-outs of one batch of views, in host memory."""

    vectors: np.ndarray
    cutouts: list[Cutout]
    had_background: np.ndarray  # whether each object was found by removing a plain background
    is_whole_frame: bool = False  # whether these are second readings, with the whole image as the object

    def take(self, rows: np.ndarray) -> "DescribedViews":
        """Return the batch with only these rows."""
        cutouts = [self.cutouts[row] for row in rows]
        return DescribedViews(self.vectors[rows], cutouts, self.had_background[rows], self.is_whole_frame)


class LabelledViews(NamedTuple):
    """The views that have a class label. Their images are loaded in this order."""

    positions: np.ndarray  # among all the views that were given to `fit`
    classes: np.ndarray  # each one's class, as a number from 0


class Catalog(NamedTuple):
    """A table with a row for each view that has a class label and could be read. A view's id is its row.

    A view whose cut-out may be only its print has a second row, in which the whole frame is the object.
    """

    positions: np.ndarray  # among all the views that were given to `fit`
    vectors: np.ndarray  # of Compass
    pixel_sides: np.ndarray  # the side of one pixel of the cut-out, in the view's image
    sizes: np.ndarray  # the square root of the object's area, in the view's image
    thumbnails: (
        np.ndarray
    )  # (views, values) float32 unit vectors, whose dot products tell which views look alike
    are_gray: np.ndarray
    are_whole_frames: np.ndarray  # which rows are such second rows
    keypoints: KeypointIndex


def describe_views(compass: Compass, backend: Backend, objects: Objects) -> DescribedViews:
    """Return the vectors and cut-outs of a batch of objects. With `compass` bound, a `Loader` takes this."""
    vectors = to_host(describe_objects(compass, backend, objects))
    return DescribedViews(vectors, cutouts_of(backend, objects), objects.sources == Source.BACKGROUND)


def make_catalog(
    batches: Iterable[LoadedBatch[DescribedViews]],
    labelled: LabelledViews,
    retained: Container[int],
    n_jobs: int | None,
) -> tuple[Catalog, dict[int, Cutout]] | None:
    """Return the catalog of the loaded views and some of their cut-outs by id, or None if no view could be read.

    The batches' positions are indices into `labelled`. `retained` holds the indices whose cut-outs are returned.
    """
    gets_keypoints = _choose_keypoint_views(labelled.classes)
    positions: list[int] = []
    vectors = []
    properties = []
    are_whole_frames = []
    keypoints: dict[int, Keypoints] = {}
    cutouts = {}
    for batch in batches:
        if not len(batch.positions):
            continue
        vectors.append(batch.objects.vectors)
        to_index = {}
        for index, cutout in zip(batch.positions.tolist(), batch.objects.cutouts, strict=True):
            id = len(positions)
            positions.append(labelled.positions[index])
            size = cutout.pixel_side * cutout.size
            properties.append((cutout.pixel_side, size, _thumbnail(cutout), is_gray(cutout.pixels)))
            are_whole_frames.append(batch.objects.is_whole_frame)
            if index in retained:
                cutouts[id] = cutout
            if gets_keypoints[index]:
                to_index[id] = cutout
        keypoints |= zip(to_index, map_threads(view_keypoints, to_index.values(), n_jobs), strict=True)
    if not positions:
        return None
    pixel_sides, sizes, thumbnails, are_gray = map(np.array, zip(*properties, strict=True))
    catalog = Catalog(
        positions=np.array(positions),
        vectors=np.concatenate(vectors),
        pixel_sides=pixel_sides,
        sizes=sizes,
        thumbnails=thumbnails,
        are_gray=are_gray,
        are_whole_frames=np.array(are_whole_frames),
        keypoints=KeypointIndex.of(keypoints),
    )
    return catalog, cutouts


def _choose_keypoint_views(classes: np.ndarray) -> np.ndarray:
    """Return which views get keypoints: all if there are few, and otherwise an even sample of each object's."""
    class_sizes = np.bincount(classes)
    quota = max(_KEYPOINT_VIEWS_PER_OBJECT, _KEYPOINT_VIEWS // len(class_sizes))
    class_starts = class_sizes.cumsum() - class_sizes
    ranks = np.empty(len(classes), np.int64)  # each view's number within its class
    ranks[np.argsort(classes, kind="stable")] = np.arange(len(classes)) - np.repeat(class_starts, class_sizes)
    # Stepping by `quota` wraps around the class's size `quota` times, at even intervals.
    return ranks * quota % class_sizes[classes] < quota


def _thumbnail(cutout: Cutout) -> np.ndarray:
    """Return a unit vector of a cut-out's luminance layout, silhouette and aspect ratio, which ignores its colors."""
    shape = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    small = cv2.resize(cutout.pixels, shape, interpolation=cv2.INTER_AREA).astype(np.float32)
    luminance = small[..., :3].mean(axis=2)
    alpha = small[..., 3]
    layout = luminance - alpha * (luminance.sum() / (alpha.sum() + 1))  # without the object's mean
    layout /= layout.std() + 5
    height, width = cutout.pixels.shape[:2]
    aspect = 10 * np.log(height / width, dtype=np.float32)
    values = np.concatenate([layout.ravel(), alpha.ravel() / 128, [aspect]], dtype=np.float32)
    return values / (np.linalg.norm(values) + np.float32(1e-6))
