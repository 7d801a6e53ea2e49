"""Answering a query with an outdated row that was made from the same content.

Today's code may find another object in that file, and the query would then miss its own row.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..descriptors import Descriptor, from_settings, to_settings
from ..images import file_digests, file_size
from .image_files import StoredImages
from .records import digests_of
from .rows import Rows


def find_outdated_rows(store: Rows, samples: Iterable[Any]) -> dict[int, int]:
    """Return, by position, the id of an outdated row for each sample that has the same image file and mask file."""
    ids = store._outdated_ids
    if not len(ids):
        return {}
    positions: dict[Any, list[int]] = defaultdict(list)  # by the digests of an image and its mask
    sizes = set()
    for position, sample in enumerate(samples):
        if digests := file_digests(sample):
            positions[digests].append(position)
            sizes.add(file_size(sample))
    # A row without a digest has the size 0. Its file is read instead, if that is still the row's image.
    candidates = ids[np.isin(store._numbers("size", np.int64)[ids], [0, *sizes])] if sizes else ids[:0]
    images = StoredImages(store)
    found = {}
    for id, slot, record in store._records(candidates):
        digests = record.digests
        if not record.has_digest:
            entry = images.entry_of(record)
            digests = digests_of(entry) if entry.file.size in sizes else None
            if digests not in positions or not images.is_image_of(entry, record, slot):
                continue
        found.update(dict.fromkeys(positions.pop(digests, ()), id))
    return found


class OutdatedVectors:
    """Gives a store's descriptor the vectors of the samples that have outdated rows."""

    def __init__(self, store: Rows) -> None:
        self._store = store

    def __call__(self, descriptor: Descriptor, samples: Sequence[Any]) -> dict[int, np.ndarray]:
        """Return those vectors by position, or none if the descriptor's settings are no longer the store's."""
        if to_settings(descriptor) != to_settings(from_settings(self._store.settings)):
            return {}
        ids = find_outdated_rows(self._store, samples)
        return {position: self._store.vector(id) for position, id in ids.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled descriptor must outlive the store's shards, so this object comes back as None.
        return type(None), ()
