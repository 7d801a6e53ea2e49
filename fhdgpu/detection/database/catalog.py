"""The catalog: all that one pass over the views' images computes for the detector, apart from their pixels."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...descriptors import Compass, loader_for
from ...images import LoadedBatch, Loader, Objects, Source
from ...runtime import Backend, map_threads
from ..imaging.cutouts import MAX_VIEW_SIDE, Cutout, cutouts_of, describe_cutouts
from ..imaging.pyramid import is_gray
from ..imaging.renderings import even_indices
from ..proposals.keypoints import KeypointIndex, Keypoints, view_keypoints

_THUMBNAIL_SIDE = 10
# Keypoints survive a change of viewpoint of 15° or more, so an object's further views add only time. Views get
# keypoints up to the first number for each object, or up to the second in all if that allows more.
_KEYPOINT_VIEWS_PER_OBJECT = 18
_KEYPOINT_VIEWS = 1000
# A keypoint is strong above this contrast, which is twice what OpenCV asks by default.
_STRONG_CONTRAST = 0.027


class View(NamedTuple):
    """One view as it was loaded, in host memory."""

    position: int  # among all the views that were given to `fit`
    vector: np.ndarray  # of Compass
    pixel_side: float  # the side of one pixel that Compass described, in the view's image
    cutout: Cutout
    had_background: bool  # whether its object was found by removing a plain background
    is_whole_frame: bool = False  # whether this is a second reading, with the whole image as the object


class Catalog(NamedTuple):
    """A table with a row for each view that has a class label and could be read. A view's id is its row.

    A view whose cut-out may be only its print has a second row, in which the whole frame is the object.
    """

    positions: np.ndarray  # among all the views that were given to `fit`
    vectors: np.ndarray  # of Compass
    pixel_sides: np.ndarray  # as in `View`
    sizes: np.ndarray  # the square root of the object's area, in the view's image
    thumbnails: np.ndarray  # float32 unit vectors, whose dot products tell which views look alike
    are_gray: np.ndarray
    n_strong_keypoints: np.ndarray  # 0 for the views that get no keypoints
    are_whole_frames: np.ndarray  # which rows are such second rows
    keypoints: KeypointIndex


def view_loader(compass: Compass, **changes: Any) -> Loader:
    """Return the loader that finds the views' objects as `compass` says, but keeps more of their detail."""
    return loader_for(compass, max_side=MAX_VIEW_SIDE, **changes)


def describe_views(compass: Compass, backend: Backend, objects: Objects) -> list[tuple[Any, ...]]:
    """Return the fields of each object's `View` after its position. With `compass` bound, a `Loader` takes this."""
    fields = describe_cutout_views(compass, cutouts_of(backend, objects))
    return [(*own, source == Source.BACKGROUND) for own, source in zip(fields, objects.sources, strict=True)]


def describe_cutout_views(compass: Compass, cutouts: list[Cutout]) -> list[tuple[np.ndarray, float, Cutout]]:
    """Return the `vector`, `pixel_side` and `cutout` of each cut-out's `View`."""
    described = [cutout.within(compass.max_side) for cutout in cutouts]
    vectors = describe_cutouts(compass, [cutout.pixels for cutout in described])
    return list(zip(vectors, (cutout.pixel_side for cutout in described), cutouts, strict=True))


def views_in(batch: LoadedBatch[list[tuple[Any, ...]]], positions: Sequence[int]) -> Iterator[View]:
    """Yield the views of a batch from `describe_views`. `positions` has those of all images that were loaded."""
    for row, index in enumerate(batch.positions):
        yield View(positions[index], *batch.objects[row])


def make_catalog(
    views: Iterable[View], with_keypoints: Container[int], max_cutouts: float, n_jobs: int | None
) -> tuple[Catalog, dict[int, Cutout]]:
    """Return the catalog of one or more views, and the first `max_cutouts` of their cut-outs by id.

    `with_keypoints` holds the positions of the views that get keypoints.
    """

    def measure(view: View) -> tuple[View, tuple[Any, ...], Keypoints | None]:
        cutout = view.cutout
        size = cutout.pixel_side * cutout.size
        appearance = view.pixel_side, size, _thumbnail(cutout), is_gray(cutout.pixels)
        keypoints = view_keypoints(cutout) if view.position in with_keypoints else None
        n_strong = 0 if keypoints is None else np.count_nonzero(keypoints.contrasts > _STRONG_CONTRAST)
        # These are in the order of `Catalog`.
        return view, (view.position, view.vector, *appearance, n_strong, view.is_whole_frame), keypoints

    rows = []
    keypoints = {}
    cutouts = {}
    for id, (view, row, own_keypoints) in enumerate(map_threads(measure, views, n_jobs)):
        rows.append(row)
        if own_keypoints is not None:
            keypoints[id] = own_keypoints
        if id < max_cutouts:
            cutouts[id] = view.cutout
    columns = map(np.array, zip(*rows, strict=True))
    return Catalog._make([*columns, KeypointIndex.of(keypoints)]), cutouts


def choose_keypoint_views(positions: np.ndarray, classes: np.ndarray) -> set[int]:
    """Return the positions of the views that get keypoints, which are an even sample of each object's."""
    by_class = np.split(positions[np.argsort(classes, kind="stable")], np.bincount(classes).cumsum()[:-1])
    quota = max(_KEYPOINT_VIEWS_PER_OBJECT, _KEYPOINT_VIEWS // len(by_class))
    return {position for own in by_class for position in own[even_indices(len(own), quota)].tolist()}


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
