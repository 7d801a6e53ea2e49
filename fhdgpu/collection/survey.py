"""Comparing the files that a run has listed with a store's records, by path and stamp, without reading any."""

from dataclasses import dataclass, field

from ..inputs import Entry, Inputs, Presence, PresenceCheck, is_archive, is_inside, resolve
from ..store import UNKNOWN_MASK, FileRecord, Slot, Store, StoredImages, stamp_of


@dataclass
class Listing:
    """The files that a run's inputs hold, with paths relative to the store's `root`."""

    inputs: Inputs
    root: str
    entries: dict[str, Entry]

    def __post_init__(self) -> None:
        broken = {entry.file.path for entry in self.entries.values() if entry.file.problem}
        self.presence = PresenceCheck(set(filter(is_archive, self.inputs.paths)) - broken)

    def absolute(self, path: str) -> str:
        return resolve(path, self.root)


@dataclass
class Survey:
    """Where a listing and a store differ. Records are under their paths."""

    #: The listed files that have no record with their stamp.
    unmatched: dict[str, Entry]
    #: The rows whose files are listed with another stamp, and those whose files are not listed.
    changed_rows: dict[str, Slot] = field(default_factory=dict)
    unlisted_rows: dict[str, Slot] = field(default_factory=dict)
    #: The same for the records of skipped files.
    changed_skips: dict[str, Slot] = field(default_factory=dict)
    unlisted_skips: dict[str, Slot] = field(default_factory=dict)


def survey(store: Store, listing: Listing) -> Survey:
    """Compare a listing with a store. An entry without a mask keeps the one that its row has."""
    found = Survey(dict(listing.entries))
    pictures = StoredImages(store, listing.root)
    for path, stamp, slot in store.stamps(store.manifest.shards):
        entry = found.unmatched.get(path)
        if entry is None:
            found.unlisted_rows[path] = slot
            continue
        if store.has_masks and entry.mask is None and _keeps_mask(record := store.record_at(slot), listing):
            entry = found.unmatched[path] = pictures.with_mask(entry, record)
        if stamp_of(entry, listing.root) == stamp:
            del found.unmatched[path]
        else:
            found.changed_rows[path] = slot
    for path, stamp, slot in store.stamps(store.manifest.skipped):
        entry = found.unmatched.get(path)
        if entry is None:
            found.unlisted_skips[path] = slot
        elif stamp_of(entry, listing.root) == stamp:
            del found.unmatched[path]
        else:
            found.changed_skips[path] = slot
    return found


def _keeps_mask(record: FileRecord, listing: Listing) -> bool:
    """A row loses its mask only when that is gone from the very folder of masks that this run was given."""
    if not record.mask:
        return False
    masks = listing.inputs.masks
    mask = listing.absolute(record.mask)
    if masks is None or record.mask == UNKNOWN_MASK or not is_inside(mask, masks.root):
        return True
    return listing.presence(mask) is not Presence.GONE
