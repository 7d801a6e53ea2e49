"""Comparing the files that a run has listed with a store's records, by path and stamp, without reading any file."""

import array
import itertools
from collections.abc import Iterator

import numpy as np

from ..inputs import Entry, EntryList, Inputs, Presence, PresenceCheck, is_archive, is_inside, resolve
from ..store import NO_RECORD, UNKNOWN_MASK, FileRecord, RecordTable, Slot, Store, StoredImages, stamp_of

_LOOKUP_BATCH = 1024  # Looking up this many paths at once makes the cost of the NumPy calls negligible.


class Listing:
    """The files that a run's inputs hold, with paths relative to the store's `root`.

    `presence(absolute_path)` tells what became of a file that is not among them.
    """

    def __init__(self, inputs: Inputs, root: str, entries: EntryList) -> None:
        self.inputs = inputs
        self.root = root
        self.entries = entries
        whole_archives = set(filter(is_archive, inputs.paths))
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
    """

    def __init__(self, store: Store, listing: Listing) -> None:
        self._store = store
        self._listing = listing
        self._stored_images = StoredImages(store, listing.root)
        self._rows = _RecordStates(RecordTable(store, store.manifest.shards))
        self._skips = _RecordStates(RecordTable(store, store.manifest.skipped))
        self.unmatched = EntryList(self._find_unmatched()) if store.manifest.all_shards else listing.entries

    @property
    def n_changed_rows(self) -> int:
        """The number of rows whose files are listed with another stamp."""
        return len(self._rows.changed_numbers)

    @property
    def has_unlisted_rows(self) -> bool:
        """Whether the file of any row is not listed."""
        return bool(self._rows.is_unlisted.any())

    def changed_rows(self) -> Iterator[tuple[Slot, Entry]]:
        """Yield, in the store's order, each changed row with the file that is now at its path."""
        return self._rows.changed(self.unmatched)

    def changed_skips(self) -> Iterator[tuple[Slot, Entry]]:
        """Yield each changed skip with the file that is now at its path."""
        return self._skips.changed(self.unmatched)

    def unlisted_rows(self) -> Iterator[tuple[Slot, str]]:
        """Yield, in the store's order, each unlisted row with its path."""
        return self._rows.table.select(self._rows.is_unlisted)

    def unlisted_skips(self) -> Iterator[tuple[Slot, str]]:
        """Yield each unlisted skip with its path."""
        return self._skips.table.select(self._skips.is_unlisted)

    def _find_unmatched(self) -> Iterator[Entry]:
        """Yield the listed files that have no record with their stamp, and note each record's state.

        A stamp is a hash of a file's size, times and inode, so these files are new or changed. A record is a row, for
        a described file, or a skip, for one that failed. `row` and `skip` are their numbers.
        """
        position = 0  # in `unmatched`
        for entry, row, skip in self._look_up_entries():
            if row != NO_RECORD:
                entry = self._inherit_mask(entry, row)
                is_matched = self._rows.compare(row, stamp_of(entry, self._listing.root), position)
            elif skip != NO_RECORD:
                is_matched = self._skips.compare(skip, stamp_of(entry, self._listing.root), position)
            else:
                is_matched = False
            if not is_matched:
                position += 1
                yield entry

    def _look_up_entries(self) -> Iterator[tuple[Entry, int, int]]:
        """Yield each listed file with the numbers of the row and the skip at its path, or `NO_RECORD`."""
        remaining = iter(self._listing.entries)
        while entries := list(itertools.islice(remaining, _LOOKUP_BATCH)):
            paths = [entry.path for entry in entries]
            rows = self._rows.table.find(paths).tolist()
            skips = self._skips.table.find(paths).tolist()
            yield from zip(entries, rows, skips, strict=True)

    def _inherit_mask(self, entry: Entry, row: int) -> Entry:
        """Give a file that was listed without a mask the one that its row was made with."""
        if entry.mask is not None or not self._store.has_masks:
            return entry
        record = self._store._record_at(self._rows.table.slot_of(row))
        return self._stored_images.with_mask(entry, record) if _keeps_mask(record, self._listing) else entry


class _RecordStates:
    """The state of each record of one kind, while listed files are compared with them."""

    def __init__(self, table: RecordTable) -> None:
        self.table = table
        self.is_unlisted = table.is_live.copy()
        # For each changed record: its number, and its file's position among the unmatched files.
        self.changed_numbers = array.array("q")
        self._changed_positions = array.array("q")

    def compare(self, number: int, stamp: int, position: int) -> bool:
        """Mark a record as listed, and return whether it has its file's stamp. If not, mark it as changed.

        `stamp` is the hash of the listed file's size, times and inode. `position` is where that file goes among the
        new and changed files if the stamps differ.
        """
        self.is_unlisted[number] = False
        if self.table.stamps.item(number) == stamp:
            return True
        self.changed_numbers.append(number)
        self._changed_positions.append(position)
        return False

    def changed(self, unmatched: EntryList) -> Iterator[tuple[Slot, Entry]]:
        """Yield the slot and the listed file of each changed record, in the store's order."""
        for index in np.argsort(self.changed_numbers):
            yield self.table.slot_of(self.changed_numbers[index]), unmatched[self._changed_positions[index]]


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
