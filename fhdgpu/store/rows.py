"""Reading the rows of a store's shards, by id, by slot or by path."""

import itertools
import os
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..images import OBJECT_REVISION
from ..runtime import offsets_of
from . import columns
from .manifest import IMPORTED, Manifest, Shard
from .records import FileRecord, Slot
from .shards import live_rows, read_shard
from .verification import damaged_shard_error

_MAX_SINGLE_LOOKUPS = 20  # After this many lookups, building a table of all paths is quicker.


class Rows:
    """The part of a `Store` that needs only the store's own folder, and none of the images."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest
        batches = {shard.file: read_shard(path, shard) for shard in manifest.all_shards}
        for shard in manifest.all_shards:
            n_rows = batches[shard.file].num_rows
            if n_rows != shard.rows:
                raise damaged_shard_error(
                    path, shard.file, f"has {n_rows} rows, but the manifest says {shard.rows}"
                )
        self._batches = batches
        self._lookups = itertools.count()
        # Records are mostly asked for shard by shard, so a small cache is enough.
        self._records_of = lru_cache(maxsize=2)(lambda file: columns.records_of(batches[file]))

    def __len__(self) -> int:
        return sum(shard.n_live for shard in self.manifest.shards)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path.absolute(), self.manifest)

    @property
    def settings(self) -> dict[str, Any]:
        """The descriptor's settings, which are all that decided the vectors."""
        return dict(self.manifest.settings)

    @property
    def is_imported(self) -> bool:
        """Whether another program computed the vectors, so that new images cannot be described like them."""
        return self.manifest.settings["method"] == IMPORTED

    @property
    def has_masks(self) -> bool:
        """Whether any image was ever given with a mask."""
        return self.manifest.masks is not None

    def _without_deleted(self, shard: Shard, values: np.ndarray) -> np.ndarray:
        """Return a shard's column without its deleted rows. It is a copy only if there are any."""
        return values[live_rows(shard)] if shard.deleted else values

    def _texts(self, shard: Shard, name: str) -> list[str]:
        """Return a shard's column of text without its deleted rows."""
        texts = columns.texts_of(self._batches[shard.file], name)
        return list(itertools.compress(texts, live_rows(shard))) if shard.deleted else texts

    @cached_property
    def paths(self) -> list[str]:
        """Each row's image, relative to `root`."""
        return [path for shard in self.manifest.shards for path in self._texts(shard, "path")]

    @cached_property
    def _ids(self) -> dict[str, int]:
        """The id of each row, by its path."""
        return {path: id for id, path in enumerate(self.paths)}

    @cached_property
    def _first_ids(self) -> np.ndarray:
        """The id of each shard's first row, followed by the number of rows."""
        return offsets_of([shard.n_live for shard in self.manifest.shards])

    def _slot_of(self, id: int) -> Slot:
        """Return the shard and the row in it that an id stands for.

        Ids count only the rows that are not deleted, across all shards. The row in the shard counts deleted ones too.
        """
        index = int(self._first_ids.searchsorted(id, "right")) - 1
        shard = self.manifest.shards[index]
        row = int(id - self._first_ids[index])
        if shard.deleted:
            row = int(np.flatnonzero(live_rows(shard))[row])
        return Slot(shard.file, row)

    def _record(self, id: int) -> FileRecord:
        """Return what is known of one row's file, without reading the other rows."""
        file, row = self._slot_of(id)
        return columns.records_of(self._batches[file].slice(row, 1))[0]

    def _records(self, ids: np.ndarray) -> Iterator[tuple[int, Slot, FileRecord]]:
        """Yield the id, the slot and the record of each of many rows, whose ids ascend."""
        bounds = itertools.pairwise(ids.searchsorted(self._first_ids))
        for shard, first, (start, stop) in zip(self.manifest.shards, self._first_ids, bounds, strict=False):
            rows = np.flatnonzero(live_rows(shard))[ids[start:stop] - first]
            for id, row in zip(ids[start:stop].tolist(), rows.tolist(), strict=True):
                yield id, Slot(shard.file, row), self._records_of(shard.file)[row]

    def _record_at(self, slot: Slot) -> FileRecord:
        """Return what is known of the file behind a slot, which is a shard's name and a row in it.

        The whole shard's records are decoded and cached, so this is the quicker way to go through a shard.
        """
        return self._records_of(slot.shard)[slot.row]

    def path_of(self, id: int) -> str:
        """Return `paths[id]`, without reading the other paths.

        Parameters
        ----------
        id : int
            The row's number.

        Returns
        -------
        str
            The row's image, relative to `root`.
        """
        file, row = self._slot_of(id)
        return os.fsdecode(self._batches[file]["path"][row].as_py())

    def vector(self, id: int) -> np.ndarray:
        """Return one row's vector, without reading the others.

        Parameters
        ----------
        id : int
            The row's number.

        Returns
        -------
        (width,) ndarray
            A read-only view of the file.
        """
        return self._vector_at(self._slot_of(id))

    def _vector_at(self, slot: Slot) -> np.ndarray:
        """Return the vector in a slot, as a read-only view of the file."""
        return columns.vectors_of(self._batches[slot.shard])[slot.row]

    def find(self, path: str) -> int | None:
        """Look up an image's row by its path.

        Parameters
        ----------
        path : str
            The path relative to `root`, with forward slashes.

        Returns
        -------
        int or None
            The row's id, or None if no row has that path.
        """
        if next(self._lookups) >= _MAX_SINGLE_LOOKUPS:
            return self._ids.get(path)
        wanted = os.fsencode(path)
        for shard, first in zip(self.manifest.shards, self._first_ids.tolist(), strict=False):
            # Searching the raw bytes first spares decoding the paths of nearly every shard.
            # Buffer 2 of an Arrow binary column holds all its values, end to end.
            if wanted in self._batches[shard.file]["path"].buffers()[2].to_pybytes():
                paths = self._texts(shard, "path")
                if path in paths:
                    return first + paths.index(path)
        return None

    def _numbers(self, name: str, dtype: type) -> np.ndarray:
        """Return a column that has one number for each row of the store."""
        parts = [
            self._without_deleted(shard, columns.numbers_of(self._batches[shard.file][name]))
            for shard in self.manifest.shards
        ]
        return np.concatenate([np.empty(0, dtype), *parts])

    def _row_sources(self) -> np.ndarray:
        """Return how each row's object was found, as `Source` codes."""
        return self._numbers("source", np.uint8)

    def _row_flags(self) -> np.ndarray:
        """Return each row's `ObjectFlag` bits, or `UNKNOWN_FLAGS`."""
        return self._numbers("flags", np.uint8)

    @cached_property
    def _outdated_ids(self) -> np.ndarray:
        """The ids of the rows whose objects were found by another revision of the code than today's."""
        return np.flatnonzero(self._numbers("object_revision", np.int64) != OBJECT_REVISION)
