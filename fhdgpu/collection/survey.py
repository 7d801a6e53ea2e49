"""Comparing the files that a run has listed with a store's records, by path and stamp, without reading any file."""

import array
import itertools
from collections.abc import Iterator

import numpy as np

from ..inputs import (
    Entry,
    EntryList,
    Inputs,
    Presence,
    PresenceCheck,
    has_members,
    is_archive,
    is_inside,
    resolve,
)
from ..store import (
    NO_RECORD,
    UNKNOWN_MASK,
    FileRecord,
    RecordTable,
    Slot,
    Store,
    StoredImages,
    skip_stamp_of,
    stamp_of,
)

_LOOKUP_BATCH = 1024  # Looking up this many paths at once makes the cost of the NumPy calls negligible.


class Listing:
    """The files that a run's inputs hold, with paths relative to the store's `root`.

    `presence(absolute_path)` tells what became of a file that is not among them.
    """

    def __init__(self, inputs: Inputs, root: str, entries: EntryList) -> None:
        self.inputs = inputs
        self.root = root
        self.entries = entries
        whole_archives = set(filter(has_members if inputs.reads_coco else is_archive, inputs.paths))
        if whole_archives:
            whole_archives.difference_update(entry.file.path for entry in entries if entry.file.problem)
        self.presence = PresenceCheck(whole_archives)

    def absolute(self, path: str) -> str:
        """Return the absolute form of a path that is relative to the root."""
        return resolve(path, self.root)


class Survey:
    """The differences between a listing and a store.

    A store has two kinds of records: rows, for described files, and skips, for files that could not be described.
    A record is "changed" if its path is listed with another stamp, and "unlisted" if its path is not listed.
    Either can be true of millions of records, so they are kept in arrays, and the methods yield them one by one.

    Attributes
    ----------
    unmatched : EntryList
        The listed files that have no record with their stamp: those that are new or changed.
    n_changed : int
        The number of changed records.
    images : StoredImages
        The files behind the store's rows.
    """

    def __init__(self, store: Store, listing: Listing) -> None:
        self._store = store
        self._listing = listing
        self.images = StoredImages(store, listing.root)
        self._table = RecordTable(store)
        self._is_row = np.arange(len(self._table.stamps)) < self._table.n_rows
        self._is_unlisted = self._table.is_live.copy()
        self._numbers = array.array(
            "q"
        )  # The number of the record at each unmatched file's path, or `NO_RECORD`.
        self.unmatched = EntryList(self._find_unmatched()) if store.manifest.all_shards else listing.entries
        self.n_changed = len(self._numbers) - self._numbers.count(NO_RECORD)

    def changed(self, rows: bool) -> Iterator[tuple[Slot, Entry]]:
        """Yield, in the store's order, each changed row, or else each changed skip, with the file at its path."""
        numbers = np.asarray(self._numbers)
        positions = np.flatnonzero((numbers != NO_RECORD) & ((numbers < self._table.n_rows) == rows))
        for position in positions[np.argsort(numbers[positions])]:
            yield self._table.slot_of(numbers[position]), self.unmatched[position]

    def unlisted(self, rows: bool) -> Iterator[tuple[Slot, str]]:
        """Yield, in the store's order, each unlisted row, or else each unlisted skip, with its path."""
        return self._table.select(self._is_unlisted & (self._is_row == rows))

    def _find_unmatched(self) -> Iterator[Entry]:
        """Yield the listed files that have no record with their stamp, and note each record's state."""
        remaining = iter(self._listing.entries)
        while entries := list(itertools.islice(remaining, _LOOKUP_BATCH)):
            numbers = self._table.find([entry.path for entry in entries]).tolist()
            for entry, number in zip(entries, numbers, strict=True):
                if number != NO_RECORD:
                    self._is_unlisted[number] = False
                    if self._is_row[number]:
                        entry = self._inherit_mask(entry, number)
                        stamp = stamp_of(entry, self._listing.root)
                    else:
                        stamp = skip_stamp_of(entry, self._listing.root)
                    if self._table.stamps.item(number) == stamp:
                        continue
                self._numbers.append(number)
                yield entry

    def _inherit_mask(self, entry: Entry, number: int) -> Entry:
        """Give a file that was listed without a mask the one that its row was made with."""
        if entry.mask is not None or not self._store.has_masks:
            return entry
        record = self._store._record_at(self._table.slot_of(number))
        return self.images.with_mask(entry, record) if _keeps_mask(record, self._listing) else entry


def _keeps_mask(record: FileRecord, listing: Listing) -> bool:
    """Return whether a row keeps its mask although this run found none for its file.

    It loses the mask only if that is gone from the very folder of masks that this run was given.
    """
    if not record.mask:
        return False
    masks = listing.inputs.masks
    mask = listing.absolute(record.mask)
    if masks is None or record.mask == UNKNOWN_MASK or not is_inside(mask, masks.root):
        return True
    return listing.presence(mask) is not Presence.GONE
