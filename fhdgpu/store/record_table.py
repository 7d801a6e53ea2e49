"""Looking up a store's records by path, in about 40 bytes of memory a record."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import xxhash

from ..runtime import offsets_of
from . import columns
from .manifest import Shard
from .records import Slot
from .rows import Rows
from .shards import live_rows

#: What `RecordTable.find` returns for a path that has no record.
NO_RECORD = -1
# A path is represented by its 128-bit hash, as a file's content is.
_PATH_HASH = np.dtype("S16")


class RecordTable:
    """The records of a store, numbered in order: first its rows, then its skipped files.

    Deleted records keep a number but are not found.

    Attributes
    ----------
    n_rows : int
        The number of records that are rows, and so the number of the first skipped file.
    stamps : (records,) int64
        Each record's stamp.
    is_live : (records,) bool
        Whether each record is not deleted.
    """

    def __init__(self, store: Rows) -> None:
        self._batches = store._batches
        self._shards = shards = store.manifest.all_shards
        self.n_rows = sum(shard.rows for shard in store.manifest.shards)
        self._first_numbers = offsets_of([shard.rows for shard in shards])
        n_records = int(self._first_numbers[-1])
        self.stamps = np.empty(n_records, np.int64)
        self.is_live = np.empty(n_records, bool)
        hashes = np.empty(n_records, _PATH_HASH)
        for shard, span in self._spans():
            batch = self._batches[shard.file]
            self.stamps[span] = columns.numbers_of(batch["stamp"])
            self.is_live[span] = live_rows(shard)
            hashes[span] = _hash_paths(batch["path"].to_pylist())
        # Deleted records get a hash of zeros, so that looking up their paths does not find them.
        hashes[~self.is_live] = b""
        self._numbers_by_hash = np.argsort(hashes)
        hashes.sort()
        self._sorted_hashes = hashes

    def _spans(self) -> Iterator[tuple[Shard, slice]]:
        """Yield each shard with the range of its records' numbers."""
        for shard, first in zip(self._shards, self._first_numbers.tolist(), strict=False):
            yield shard, slice(first, first + shard.rows)

    def find(self, paths: Sequence[str]) -> np.ndarray:
        """Return the number of the record with each relative path, or `NO_RECORD`."""
        if not len(self._sorted_hashes):
            return np.full(len(paths), NO_RECORD)
        hashes = _hash_paths(list(map(os.fsencode, paths)))
        ranks = np.minimum(self._sorted_hashes.searchsorted(hashes), len(self._sorted_hashes) - 1)
        return np.where(self._sorted_hashes[ranks] == hashes, self._numbers_by_hash[ranks], NO_RECORD)

    def slot_of(self, number: int) -> Slot:
        """Return the shard and row of the record with this number."""
        index = int(self._first_numbers.searchsorted(number, "right")) - 1
        return Slot(self._shards[index].file, int(number - self._first_numbers[index]))

    def select(self, is_wanted: np.ndarray) -> Iterator[tuple[Slot, str]]:
        """Yield, in order, the slot and path of each record for which the (records,) mask is true."""
        for shard, span in self._spans():
            rows = np.flatnonzero(is_wanted[span]).tolist()
            if rows:
                paths = columns.texts_of(self._batches[shard.file], "path")
                yield from ((Slot(shard.file, row), paths[row]) for row in rows)


def _hash_paths(paths: list[bytes]) -> np.ndarray:
    """Return the XXH3-128 hash of each encoded path."""
    return np.frombuffer(b"".join(map(xxhash.xxh3_128_digest, paths)), _PATH_HASH)
