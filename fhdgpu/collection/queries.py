"""Vectors for query files, made exactly as a store's rows were."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..images import Source
from ..inputs import Entry, Inputs
from ..store import Store, StoredImages, StoreError
from .describing import describe
from .migration import mention_format_1_objects


@dataclass(frozen=True)
class DescribedQueries:
    """The query files that could be described, and the others with their causes."""

    entries: list[Entry]
    #: (queries, width) float32.
    vectors: np.ndarray
    #: The id of the row that has each query's path, or -1 for a file from outside the store.
    ids: np.ndarray
    #: Each query's `ObjectFlag` bits.
    flags: np.ndarray
    skipped: list[tuple[Entry, str]]


def describe_queries(
    store: Store,
    inputs: Inputs,
    object: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    **run: Any,
) -> DescribedQueries:
    """Return the vectors of query files. A file that is in the store, unchanged, reuses its row.

    No row is reused if the inputs have masks or `object` is given, since those ask for another object than the
    row's. `run` holds the descriptor's `device` and `n_jobs`.
    """
    entries = list(inputs.entries(store.root))
    if not entries:
        raise ValueError("There are no images among the queries.")
    stored_images = StoredImages(store)
    vectors = np.zeros((len(entries), store.metric.width or 0), np.float32)
    ids = np.full(len(entries), -1)
    flags = np.zeros(len(entries), np.uint8)
    stored_flags = store._row_flags()
    # Reuse the rows of queries that are in the store.
    to_describe = []
    for position, entry in enumerate(entries):
        row_id = stored_images.id_of(entry.path)
        if row_id is not None:
            ids[position] = row_id
        if row_id is not None and inputs.masks is None and object is None:
            record = store._record(row_id)
            entries[position] = stored_images.with_mask(entry, record)
            if stored_images.is_unchanged(entries[position], record):
                vectors[position] = store.vector(row_id)
                flags[position] = stored_flags[row_id]
                continue
        to_describe.append(position)

    # Describe the others.
    usable = np.ones(len(entries), bool)
    skipped = []
    if to_describe:
        mention_format_1_objects(store)
        descriptor = store.descriptor(**run)
        if object is not None:
            descriptor.set_params(object=object)
        positions = np.array(to_describe)
        done = 0
        for batch in describe(descriptor, [entries[position] for position in to_describe]):
            done += len(batch)
            if progress is not None:
                progress(done, len(to_describe))
            for failure in batch.failures:
                usable[positions[failure.position]] = False
                skipped.append((entries[positions[failure.position]], failure.cause))
            if len(batch.positions):
                described = positions[batch.positions]
                vectors[described] = batch.objects.vectors
                flags[described] = batch.objects.flags
                # The sources after `MASK` and `ALPHA` are those of images that came with neither.
                unmasked = described[batch.objects.sources > Source.ALPHA]
                if store.manifest.requires_masks and object is None and len(unmasked):
                    raise _missing_mask_error(store, entries[unmasked[0]])
    return DescribedQueries(
        [entries[position] for position in np.flatnonzero(usable)],
        vectors[usable],
        ids[usable],
        flags[usable],
        skipped,
    )


def _missing_mask_error(store: Store, query: Entry) -> StoreError:
    """Return the error for a query without a mask in a store whose rows all had one."""
    return StoreError(
        f"{store.path} was made with masks, and {query.file.path} has none. "
        "Give `masks`, or say how to find its object with `object`: auto, central, largest or whole."
    )
