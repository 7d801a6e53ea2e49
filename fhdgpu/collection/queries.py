"""Vectors for query files, made exactly as a store's rows were."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..images import Source
from ..inputs import Entry, Inputs
from ..store import Store, StoredImages, StoreError
from .migration import mention_older_outlines
from .results import describe


@dataclass(frozen=True)
class DescribedQueries:
    """The query files that could be described, and the others with their causes."""

    entries: list[Entry]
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
    """Describe query files. One that is in the store, unchanged, reuses its row.

    Masks among the inputs, or `object`, ask for another object than the row's. `run` is `device` and `n_jobs`.
    """
    entries = list(inputs.entries(store.root))
    if not entries:
        raise ValueError("There are no pictures among the queries.")
    pictures = StoredImages(store)
    vectors = np.zeros((len(entries), store.metric.width or 0), np.float32)
    ids = np.full(len(entries), -1)
    flags = np.zeros(len(entries), np.uint8)
    stored_flags = store.row_flags()
    to_describe = []
    for position, entry in enumerate(entries):
        id = pictures.id_of(entry.path)
        if id is not None:
            ids[position] = id
        if id is not None and inputs.masks is None and object is None:
            record = store.record(id)
            entries[position] = pictures.with_mask(entry, record)
            if pictures.is_unchanged(entries[position], record):
                vectors[position] = store.vector(id)
                flags[position] = stored_flags[id]
                continue
        to_describe.append(position)

    usable = np.ones(len(entries), bool)
    skipped = []
    if to_describe:
        mention_older_outlines(store)
        descriptor = store.descriptor(**run).set_params(**({} if object is None else {"object": object}))
        positions = np.array(to_describe)
        done = 0
        for batch in describe(descriptor, [entries[position] for position in to_describe]):
            done += len(batch.positions) + len(batch.failures)
            if progress is not None:
                progress(done, len(to_describe))
            for failure in batch.failures:
                usable[positions[failure.position]] = False
                skipped.append((entries[positions[failure.position]], failure.cause))
            if len(batch.positions):
                own = positions[batch.positions]
                vectors[own] = batch.objects.vectors
                flags[own] = batch.objects.flags
                unmasked = own[batch.objects.sources > Source.ALPHA]
                if store.manifest.requires_masks and object is None and len(unmasked):
                    raise StoreError(
                        f"{store.path} was made with masks, and {entries[unmasked[0]].file.path} has none. "
                        "Give `masks`, or say how to find its object with `object`: auto, central, largest or whole."
                    )
    return DescribedQueries(
        [entries[at] for at in np.flatnonzero(usable)], vectors[usable], ids[usable], flags[usable], skipped
    )
