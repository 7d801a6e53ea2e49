"""Vectors for query files, made exactly as a store's rows were."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..images import Source
from ..search import Index
from ..store import Store, StoreError
from .entries import Entry, Inputs
from .results import Results, describe
from .stored import StoredPictures

_LOOK_UP_ONE_BY_ONE = 20  # queries; for more, a table of all paths is quicker


@dataclass(frozen=True)
class Queries:
    entries: list[Entry]
    vectors: np.ndarray
    skipped: list[tuple[Entry, str]]


def describe_queries(
    store: Store, index: Index, inputs: Inputs, object: str | None = None, **run: Any
) -> Queries:
    """A file that is in the store, unchanged, reuses its row, unless masks or `object` ask for another object."""
    entries = list(inputs.entries(store.root))
    if not entries:
        raise ValueError("There are no pictures among the queries.")
    pictures, vectors = StoredPictures(store), {}
    if inputs.masks is None and object is None:
        records = store.records() if len(entries) > _LOOK_UP_ONE_BY_ONE else None
        for i, entry in enumerate(entries):
            if record := store.find(entry.path) if records is None else records.get(entry.path):
                entries[i] = pictures.with_mask(entry)
                # Without its mask, the row is all there is to go by.
                if entries[i].stamp == record[1] or (entries[i].problem and not entry.problem):
                    vectors[entry.path] = index.vectors(record[0])[0]
    rest = [entry for entry in entries if entry.path not in vectors]
    results = Results()
    if rest:
        descriptor = store.descriptor(**run).set_params(**({} if object is None else {"object": object}))
        results = Results.joined(describe(descriptor, rest))
    for entry, vector, source in zip(
        results.described, _rows(results.vectors), _rows(results.sources), strict=True
    ):
        if store.has_masks and object is None and source > Source.ALPHA:
            raise StoreError(
                f"{store.path} was made with masks, and {entry.file.path} has none. Give --masks, "
                "or say how to find its object with --object auto, central, largest or whole."
            )
        vectors[entry.path] = vector
    found = [entry for entry in entries if entry.path in vectors]
    matrix = np.array([vectors[entry.path] for entry in found], np.float32).reshape(len(found), index.width)
    return Queries(found, matrix, [(entry, cause) for entry, _, cause in results.skipped])


def _rows(arrays: Iterable[np.ndarray]) -> Iterator[Any]:
    return (row for array in arrays for row in array)
