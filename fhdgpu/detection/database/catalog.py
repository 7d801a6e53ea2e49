"""The catalog: all that one pass over the views' images computes for the detector, apart from their pixels."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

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


class View(NamedTuple):
    """One view as it was loaded, in host memory."""

    position: int  # among all the views that were given to `fit`
    vector: np.ndarray  # of Compass
    cutout: Cutout
    had_background: bool  # whether its object was found by removing a plain background
    is_whole_frame: bool = False  # whether this is a second reading, with the whole image as the object


class Catalog(NamedTuple):
    """A table with a row for each view that has a class label and could be read. A view's id is its row.

    A view whose cut-out may be only its print has a second row, in which the whole frame is the object.
    """

    positions: np.ndarray  # among all the views that were given to `fit`
    vectors: np.ndarray  # of Compass
    pixel_sides: np.ndarray  # the side of one pixel of the cut-out, in the view's image
    sizes: np.ndarray  # the square root of the object's area, in the view's image
    thumbnails: np.ndarray  # float32 unit vectors, whose dot products tell which views look alike
    are_gray: np.ndarray
    are_whole_frames: np.ndarray  # which rows are such second rows
    keypoints: KeypointIndex


def describe_views(compass: Compass, backend: Backend, objects: Objects) -> list[tuple[Any, ...]]:
    """Return each object's vector, cut-out and `had_background`. With `compass` bound, a `Loader` takes this."""
    vectors = to_host(describe_objects(compass, backend, objects))
    return list(zip(vectors, cutouts_of(backend, objects), objects.sources == Source.BACKGROUND, strict=True))


def views_in(batch: LoadedBatch[list[tuple[Any, ...]]], positions: Sequence[int]) -> Iterator[View]:
    """Yield the views of a batch from `describe_views`. `positions` has those of all images that were loaded."""
    for row, index in enumerate(batch.positions):
        yield View(positions[index], *batch.objects[row])


def make_catalog(
    views: Iterable[View], with_keypoints: Container[int], retained: Container[int], n_jobs: int | None
) -> tuple[Catalog, dict[int, Cutout]]:
    """Return the catalog of one or more views, and some of their cut-outs by id.

    `with_keypoints` holds the positions of the views that get keypoints, and `retained` of those whose cut-outs are
    returned.
    """

    def measure(view: View) -> tuple[View, tuple[Any, ...], Keypoints | None]:
        cutout = view.cutout
        size = cutout.pixel_side * cutout.size
        appearance = cutout.pixel_side, size, _thumbnail(cutout), is_gray(cutout.pixels)
        row = view.position, view.vector, *appearance, view.is_whole_frame  # in the order of `Catalog`
        return view, row, view_keypoints(cutout) if view.position in with_keypoints else None

    rows = []
    keypoints = {}
    cutouts = {}
    for id, (view, row, own_keypoints) in enumerate(map_threads(measure, views, n_jobs)):
        rows.append(row)
        if own_keypoints is not None:
            keypoints[id] = own_keypoints
        if view.position in retained:
            cutouts[id] = view.cutout
    columns = map(np.array, zip(*rows, strict=True))
    return Catalog._make([*columns, KeypointIndex.of(keypoints)]), cutouts


def choose_keypoint_views(classes: np.ndarray) -> np.ndarray:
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
