"""Matching the rows of format 1, which have no digests, with their files."""

import logging
import posixpath
from collections import defaultdict
from typing import Any

from ..images import Source
from ..inputs import Entry, Presence
from ..store import SAME_IMAGE_DIFFERENCE, UNKNOWN_FLAGS, Slot, Store, format_1_stamp_of, row_differences
from .survey import Listing, Survey


def mention_older_outlines(store: Store) -> None:
    """Say so if new vectors are about to meet rows whose backgrounds were removed by an earlier method."""
    is_older = (store.row_flags() == UNKNOWN_FLAGS) & (store.row_sources() == Source.BACKGROUND)
    if is_older.any():
        logging.getLogger("fhdgpu").info(
            "%s has rows from release 0.1.0, which found objects a little differently. They compare with new "
            "images, but a copy of one is not at distance 0. A new store would have them all alike.",
            store.path,
        )


class FormatOneRows:
    """Judges rows by their old stamps and, where that is not enough, by their vectors.

    `run` has the `device` and `n_jobs` with which files are described for that.
    """

    def __init__(self, **run: Any) -> None:
        self._run = run

    def unchanged(self, store: Store, entries: dict[Slot, Entry]) -> set[Slot]:
        """Return the rows that still stand for the files at their paths.

        Some TIFF files and masks were misread when format 1 was written, so those rows must also be what
        the files give today.
        """
        same = {
            slot for slot, entry in entries.items() if format_1_stamp_of(entry) == store.record_at(slot).stamp
        }
        doubtful = [
            slot
            for slot, entry in entries.items()
            if slot in same and (entry.mask or entry.path.lower().endswith((".tif", ".tiff")))
        ]
        differences = self._differences(store, [(slot, entries[slot]) for slot in doubtful])
        return same - {slot for slot, difference in zip(doubtful, differences, strict=True) if difference}

    def renamed(self, store: Store, listing: Listing, found: Survey) -> dict[str, Slot]:
        """Return, by the path of a new file, the row that it had under another name.

        Renaming keeps a file's size and time. It must also have kept its name in another folder, or its looks.
        """
        new = [entry for entry in found.unmatched.values() if entry.path not in found.changed_rows]
        by_stamp: dict[int, dict[Slot, str]] = defaultdict(dict)
        for path, slot in found.unlisted_rows.items() if new else ():
            record = store.record_at(slot)
            if record.is_format_1 and listing.presence(listing.absolute(path)) is Presence.GONE:
                by_stamp[record.stamp][slot] = posixpath.basename(path)

        renamed = {}
        doubtful = []
        for entry in new if by_stamp else ():
            rows = by_stamp[format_1_stamp_of(entry)]
            same_name = [slot for slot, name in rows.items() if name == posixpath.basename(entry.path)]
            if same_name:
                renamed[entry.path] = same_name[0]
                del rows[same_name[0]]
            elif len(rows) == 1:
                doubtful.append((next(iter(rows)), entry))
        for (slot, entry), difference in zip(doubtful, self._differences(store, doubtful), strict=True):
            rows = by_stamp[store.record_at(slot).stamp]
            if difference <= SAME_IMAGE_DIFFERENCE and slot in rows:
                renamed[entry.path] = slot
                del rows[slot]
        return renamed

    def _differences(self, store: Store, pairs: list[tuple[Slot, Entry]]) -> list[float]:
        if not pairs:
            return []
        slots, entries = zip(*pairs, strict=True)
        return row_differences(store, entries, slots, **self._run).tolist()
