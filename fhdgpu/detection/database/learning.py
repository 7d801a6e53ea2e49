"""Building the database and its estimates from images, files or a store. A store keeps the result for next time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...descriptors import Compass
from ...descriptors.compass import COUNTED_FEATURES
from ...images import ImageList
from ...inputs import Entry, images_of
from ...store import Store, StoredImages, stamp_of
from ...store.array_files import read_arrays
from ...store.kept import keep, kept_file
from ..proposals.keypoints import KeypointIndex
from ..regions.forest import GroupingRules
from .catalog import Catalog, View, choose_keypoint_views, describe_views, make_catalog, view_loader, views_in
from .estimation import Estimates, estimate
from .view_cache import warn_left_out
from .view_database import ViewDatabase, number_classes
from .whole_frames import with_whole_frames

_STORE_FOLDER = "detectors"
_FILE_KIND = "fhdgpu detector"
# A change to the sources of these packages makes a saved detector stale.
_SOURCE_PACKAGES = ("detection", "descriptors", "layers", "forces", "images", "runtime")
# This many views from files keep their cut-outs in memory. The others are read again when they are needed.
_MAX_RETAINED_VIEWS = 2000

#: The least and greatest scale of objects against their views, or None if they are to be estimated.
ScaleRange = tuple[float, float] | None


class LearnedViews(NamedTuple):
    """All that a fitted detector knows."""

    database: ViewDatabase
    estimates: Estimates


def learn_images(
    compass: Compass, images: ImageList, labels: Sequence[Any], scales: ScaleRange
) -> LearnedViews:
    """Learn from images of any kind, and keep their cut-outs in memory. An unusable image raises an error."""
    batches = view_loader(compass).batches_or_raise(images, partial(describe_views, compass))
    loaded = (view for batch in batches for view in views_in(batch, range(images.count)))
    labelled = (view for view in loaded if labels[view.position] is not None)
    return _learn(compass, with_whole_frames(labelled, compass, images.take), labels, scales, ())


def learn_files(
    compass: Compass, entries: Sequence[Entry], root: str, labels: Sequence[Any], scales: ScaleRange
) -> LearnedViews:
    """Learn from files below the folder `root`. Unusable files are logged and left out, unless all are unusable."""
    positions, _ = _labelled_views(compass, labels)

    def images_at(chosen: list[int]) -> ImageList:
        return images_of([entries[position] for position in chosen])

    def readable_views(chosen: list[int]) -> Iterator[View]:
        failures = []
        for batch in view_loader(compass).batches(images_at(chosen), partial(describe_views, compass)):
            failures += [(entries[chosen[one.position]].path, one.cause) for one in batch.failures]
            yield from views_in(batch, chosen)
        if len(failures) == len(chosen):
            path, cause = failures[0]
            raise ValueError(
                f"Detection needs the views' images, but none can be read from {root}. {path}: {cause}"
            )
        for path, cause in failures:
            warn_left_out(path, cause)

    views = with_whole_frames(readable_views(positions.tolist()), compass, images_at)
    return _learn(compass, views, labels, scales, entries)


def _learn(
    compass: Compass,
    views: Iterator[View],
    labels: Sequence[Any],
    scales: ScaleRange,
    entries: Sequence[Entry],
) -> LearnedViews:
    """Learn from loaded views. `entries` lists the files from which they can be read again, if there are any."""
    with_keypoints = choose_keypoint_views(*_labelled_views(compass, labels))
    max_cutouts = _MAX_RETAINED_VIEWS if entries else math.inf
    catalog, cutouts = make_catalog(views, with_keypoints, max_cutouts, compass.n_jobs)
    database = ViewDatabase(compass, catalog, labels, cutouts, entries)
    return LearnedViews(database, estimate(database, scales))


def learn_store(compass: Compass, store: Store, labels: Sequence[Any], scales: ScaleRange) -> LearnedViews:
    """Learn from the files behind a store's rows and save the result in the store, or load it if it is there."""
    positions, classes = _labelled_views(compass, labels)
    entries = list(map(StoredImages(store).entry, store.paths))
    # The file's name is a digest of all that decides its contents, so a stale file is never found.
    stamps = [stamp_of(entries[position], store.root) for position in positions.tolist()]
    settings = [compass.settings() | {"features": compass._groups}, scales, cv2.__version__]
    view_data = np.stack([positions, classes, stamps]).astype("<i8").tobytes()
    file = kept_file(store, _STORE_FOLDER, _SOURCE_PACKAGES, settings, view_data)

    saved = _load(file)
    if saved is not None:
        catalog, estimates = saved
        database = ViewDatabase(compass, catalog, labels, {}, entries)
        database.use_features(estimates.features)
        return LearnedViews(database, estimates)
    learned = learn_files(compass, entries, store.root, labels, scales)
    # If a view could not be read, nothing is saved, so that the view is tried and reported again next time.
    if np.isin(positions, learned.database.catalog.positions).all():
        _save(file, learned.database.catalog, learned.estimates)
    return learned


def _labelled_views(compass: Compass, labels: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the views whose label is not None, and their classes as numbers from 0.

    Raise ValueError if there are none, or if the features cannot serve.
    """
    if not set(compass._groups) & set(COUNTED_FEATURES):
        raise ValueError(f"To group regions, the features must include one of {', '.join(COUNTED_FEATURES)}.")
    positions = np.flatnonzero([label is not None for label in labels])
    if not len(positions):
        raise ValueError("There are no views to learn from.")
    return positions, number_classes([labels[position] for position in positions.tolist()])


def _save(file: Path, catalog: Catalog, estimates: Estimates) -> None:
    """Write a catalog and its estimates into one file of a store."""
    header = asdict(estimates)
    arrays = catalog._asdict()
    arrays |= zip(KeypointIndex._fields, arrays.pop("keypoints"), strict=True)
    arrays["accuracy"] = header.pop("accuracy")
    keep(file, _FILE_KIND, header, arrays)


def _load(file: Path) -> tuple[Catalog, Estimates] | None:
    """Return the catalog and estimates that `_save` wrote, or None if the file is missing or damaged."""
    try:
        header, arrays = read_arrays(file, _FILE_KIND)
        keypoints = KeypointIndex(*(arrays.pop(name) for name in KeypointIndex._fields))
        estimates = Estimates(
            accuracy=arrays.pop("accuracy"),
            scales=tuple(header["scales"]),
            features=tuple(header["features"]),
            rules=GroupingRules(**header["rules"]),
            most_distance=header["most_distance"],
        )
        return Catalog(**arrays, keypoints=keypoints), estimates
    except (OSError, ValueError, KeyError):
        return None
