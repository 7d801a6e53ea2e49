"""Vectors for query files, made exactly as a store's rows were."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distances import checked_rows
from ..images import ImageError
from ..inputs import Entry, File, Inputs, is_archive, parse_stored_name, relative
from ..inputs.paths import absolute
from ..layers import Layout
from ..store import Store, StoredImages, find_outdated_rows
from .describing import describe, ranges_of
from .importing import read_vectors

_NOT_STORED = "it is not in this imported store, whose queries are its own images or vectors in a .npy file"


@dataclass(frozen=True)
class DescribedQueries:
    """The query files that could be described, and the others with their causes."""

    entries: list[Entry]
    #: Their paths, as the caller spelled them.
    names: list[str]
    #: (queries, width) floats.
    vectors: np.ndarray
    #: The id of the row that has each query's path, or -1 for a file from outside the store.
    ids: np.ndarray
    #: Each query's `ObjectFlag` bits.
    flags: np.ndarray
    #: The name of each other file, with the cause.
    skipped: list[tuple[str, str]]


def mention_outdated_rows(store: Store) -> None:
    """Log how many of a store's rows are outdated, if any are."""
    if n_outdated := len(store._outdated_ids):
        logging.getLogger("fhdgpu").info(
            "%s has %s outdated rows. `extract` describes their images again.", store.path, f"{n_outdated:,}"
        )


def describe_queries(
    store: Store,
    inputs: Inputs,
    object: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    **run: Any,
) -> DescribedQueries:
    """Return the vectors of query files. A file that is in the store, unchanged, reuses its row.

    So does any file with the content of an outdated row. No row is reused if the inputs' masks or `object` ask for
    another object than the row's. `run` holds the descriptor's `device` and `n_jobs`. If no query can be
    described, the first one's ImageError is raised.
    """
    if store.is_imported:
        if inputs.masks or object:
            raise ValueError(
                f"`masks` and `object` do not apply to {store.path}, whose vectors were imported."
            )
        return _look_up_queries(store, inputs)
    inputs.reads_coco = store.settings["method"] == Layout.name
    entries = list(inputs.entries(store.root))
    if not entries:
        raise ValueError("There are no images among the queries.")
    mention_outdated_rows(store)
    stored_images = StoredImages(store, store.root)
    ids = np.full(len(entries), -1)
    reused = {}  # By position, the id of the row whose vector a query takes.
    for position, entry in enumerate(entries):
        row_id = store.find(entry.path)
        if row_id is not None:
            ids[position] = row_id
        if row_id is not None and inputs.masks is None and object is None:
            record = store._record(row_id)
            entries[position] = stored_images.with_mask(entry, record)
            if stored_images.is_unchanged(entries[position], record):
                reused[position] = row_id
    if len(reused) < len(entries) and object in (None, store.settings["object"]):
        samples = (
            None if at in reused or entry.problem else entry.sample() for at, entry in enumerate(entries)
        )
        reused |= find_outdated_rows(store, samples)
    vectors = np.zeros((len(entries), store.metric.width or 0), np.float32)
    flags = np.zeros(len(entries), np.uint8)
    flags[list(reused)] = store._row_flags()[list(reused.values())]
    for position, row_id in reused.items():
        vectors[position] = store.vector(row_id)

    # Describe the others.
    to_describe = [position for position in range(len(entries)) if position not in reused]
    usable = np.ones(len(entries), bool)
    skipped = []
    if to_describe:
        queries = [entries[position] for position in to_describe]
        descriptor = store.descriptor(object=object, **run)
        descriptor._value_ranges = ranges_of(queries, descriptor.n_jobs) | descriptor._value_ranges
        positions = np.array(to_describe)
        done = 0
        for batch in describe(descriptor, queries):
            done += len(batch)
            if progress is not None:
                progress(done, len(to_describe))
            for failure in batch.failures:
                usable[positions[failure.position]] = False
                skipped.append((inputs.name_of(queries[failure.position]), failure.cause))
            if len(batch.positions):
                described = positions[batch.positions]
                vectors[described] = batch.objects.vectors
                flags[described] = batch.objects.flags
                descriptor._check_masks(
                    batch.positions, batch.objects.sources, lambda at: queries[at].file.path
                )
    if not usable.any():
        name, cause = skipped[0]
        raise ImageError(cause, name)
    entries = [entries[position] for position in np.flatnonzero(usable)]
    names = list(map(inputs.name_of, entries))
    return DescribedQueries(entries, names, vectors[usable], ids[usable], flags[usable], skipped)


def _look_up_queries(store: Store, inputs: Inputs) -> DescribedQueries:
    """Return the queries of an imported store: its own images, and the rows of `.npy` files, named FILE:ROW."""
    images = StoredImages(store, store.root)
    found = []  # Each query's entry, name, vector and id.
    skipped = []
    for given in inputs.spellings.values():
        if given.lower().endswith(".npy") and _id_of_name(store, given) is None:
            rows = checked_rows(np.atleast_2d(read_vectors(given)), given, store.metric)
            for number, row in enumerate(rows):
                name = f"{given}:{number}"
                found.append((Entry(name, File("", problem="it is a vector")), name, row, -1))
            continue
        for name in _names_below(store, given):
            if (id := _id_of_name(store, name)) is None:
                skipped.append((name, _NOT_STORED))
            else:
                found.append((images.entry(store.paths[id]), name, store.vector(id), id))
    if not found:
        raise ImageError(*skipped[0][::-1]) if skipped else ValueError("There are no queries.")
    entries, names, vectors, ids = map(list, zip(*found, strict=True))
    flags = np.zeros(len(ids), np.uint8)
    return DescribedQueries(entries, names, np.array(vectors), np.array(ids), flags, skipped)


def _stored_spellings(store: Store, name: str) -> Iterator[str]:
    """Yield the stored paths that a query may mean. If no file has its name, it may be a stored path itself."""
    yield relative(os.path.abspath(name), store.root)
    yield relative(absolute(name), store.root)
    if not os.path.lexists(name):
        yield parse_stored_name(name)


def _id_of_name(store: Store, name: str) -> int | None:
    """Return the id of the row that a query names, or None."""
    return next((id for id in map(store.find, _stored_spellings(store, name)) if id is not None), None)


def _names_below(store: Store, given: str) -> list[str]:
    """Return the images in a folder or archive: its files or, if it is absent, the stored ones. A file is alone."""
    if os.path.isdir(given) or (is_archive(given) and os.path.exists(given)):
        inputs = Inputs(given)
        return list(map(inputs.name_of, inputs.entries()))
    if _id_of_name(store, given) is None:
        for folder in _stored_spellings(store, given):
            below = [path.removeprefix(folder) for path in store.paths if path.startswith(f"{folder}/")]
            if below:
                return [given.rstrip("/") + path for path in below]
    return [given]
