"""From views to a fitted detector's memory and estimates, which a store keeps for the next time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..backends import use_device
from ..descriptors import Compass, loader_for
from ..descriptors.compass import COUNTED_FEATURES
from ..images import ImageList, LoadedBatch
from ..inputs import Entry, images_of
from ..store import Store, StoredImages, stamp_of
from ..store.array_files import read_arrays
from ..store.kept import keep, kept_file
from .catalog import Catalog, Described, describe_and_cut_out, make_catalog
from .estimation import Estimates, estimate
from .forest import Rules
from .keypoints import KeypointIndex
from .library import ViewFiles, report_left_out
from .memory import Memory, classes_of, sample_of

_FOLDER = "detectors"
_KIND = "fhdgpu detector"
_PACKAGES = ("detection", "descriptors", "images", "backends")
_MOST_HELD = 2000  # views from files whose cut-outs stay in memory; of more, only the estimates' sample does

Scales = tuple[float, float] | None


class Learned(NamedTuple):
    memory: Memory
    estimates: Estimates


def learn_images(compass: Compass, images: ImageList, labels: Sequence[Any], scales: Scales) -> Learned:
    """Learn from images of any kind, and hold their cut-outs. An image that cannot be used is an error."""
    positions, classes = _labelled(compass, labels)
    numbers = np.full(len(labels), -1)
    numbers[positions] = np.arange(len(positions))

    def labelled_only(batch: LoadedBatch[Described]) -> LoadedBatch[Described]:
        vectors, cutouts = batch.objects
        rows = np.flatnonzero(numbers[batch.positions] >= 0)
        return LoadedBatch((vectors[rows], [cutouts[row] for row in rows]), numbers[batch.positions[rows]])

    batches = loader_for(compass).batches_or_raise(images, partial(describe_and_cut_out, compass))
    made = make_catalog(
        map(labelled_only, batches), positions, classes, range(len(positions)), compass.n_jobs
    )
    assert made is not None
    catalog, cutouts = made
    memory = Memory(compass, catalog, labels, cutouts)
    memory.library.prepare()
    return _estimated(memory, scales)


def learn_files(
    compass: Compass, entries: Sequence[Entry], root: str, labels: Sequence[Any], scales: Scales
) -> Learned:
    """Learn from the files below `root`. Those that cannot be used are reported and left out."""
    positions, classes = _labelled(compass, labels)
    labelled = [entries[position] for position in positions.tolist()]
    failures: list[tuple[str, str]] = []

    def noting_failures(batches: Iterable[LoadedBatch[Described]]) -> Iterator[LoadedBatch[Described]]:
        for batch in batches:
            failures.extend((labelled[failure.position].path, failure.cause) for failure in batch.failures)
            yield batch

    batches = loader_for(compass).batches(images_of(labelled), partial(describe_and_cut_out, compass))
    held = range(len(labelled)) if len(labelled) <= _MOST_HELD else set(sample_of(classes))
    made = make_catalog(noting_failures(batches), positions, classes, held, compass.n_jobs)
    if made is None:
        path, cause = failures[0]
        raise ValueError(
            f"Detection needs the views' images, but none can be read from {root}. {path}: {cause}"
        )
    for path, cause in failures:
        report_left_out(path, cause)
    catalog, cutouts = made
    return _estimated(Memory(compass, catalog, labels, cutouts, _files(compass, entries, catalog)), scales)


def learn_store(compass: Compass, store: Store, labels: Sequence[Any], scales: Scales) -> Learned:
    """Learn from the files behind a store's rows, unless the store has kept the result."""
    positions, classes = _labelled(compass, labels)
    entries = list(map(StoredImages(store).entry, store.paths))
    stamps = [stamp_of(entries[position], store.root) for position in positions.tolist()]
    settings = [compass.settings() | {"features": compass._groups}, scales, cv2.__version__]
    data = np.stack([positions, classes, stamps]).astype("<i8").tobytes()
    file = kept_file(store, _FOLDER, _PACKAGES, settings, data)
    if kept := _load(file):
        catalog, estimates = kept
        memory = Memory(compass, catalog, labels, {}, _files(compass, entries, catalog))
        memory.choose(estimates.features)
        return Learned(memory, estimates)
    learned = learn_files(compass, entries, store.root, labels, scales)
    # A view that could not be read is tried, and reported, again next time.
    if len(learned.memory) == len(positions):
        _save(file, learned.memory.catalog, learned.estimates)
    return learned


def _labelled(compass: Compass, labels: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Check what there is to learn, and return the positions and classes of the views that have a label."""
    if not set(compass._groups) & set(COUNTED_FEATURES):
        raise ValueError(f"To group regions, the features must include one of {', '.join(COUNTED_FEATURES)}.")
    positions = np.flatnonzero([label is not None for label in labels])
    if not len(positions):
        raise ValueError("There are no views to learn from.")
    return positions, classes_of([labels[position] for position in positions.tolist()])


def _files(compass: Compass, entries: Sequence[Entry], catalog: Catalog) -> ViewFiles:
    loader = replace(loader_for(compass), device="cpu")
    return ViewFiles([entries[position] for position in catalog.positions.tolist()], loader)


def _estimated(memory: Memory, scales: Scales) -> Learned:
    with use_device(memory.compass.device, None, 1.0) as backend:
        return Learned(memory, estimate(backend, memory, scales))


def _save(file: Path, catalog: Catalog, estimates: Estimates) -> None:
    header = asdict(estimates)
    arrays = {**catalog._asdict(), **catalog.keypoints._asdict(), "accuracy": header.pop("accuracy")}
    del arrays["keypoints"]
    keep(file, _KIND, header, arrays)


def _load(file: Path) -> tuple[Catalog, Estimates] | None:
    """Return what `_save` wrote, or None if the file is missing or damaged."""
    try:
        header, arrays = read_arrays(file, _KIND)
        index = KeypointIndex(*(arrays.pop(field) for field in KeypointIndex._fields))
        estimates = Estimates(
            arrays.pop("accuracy"),
            tuple(header["scales"]),
            tuple(header["features"]),
            Rules(**header["rules"]),
            header["most_distance"],
        )
        return Catalog(**arrays, keypoints=index), estimates
    except (OSError, ValueError, KeyError):
        return None
