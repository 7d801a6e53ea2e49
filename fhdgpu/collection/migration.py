"""Matching the rows of format 1, which have no digests, with their files."""

import logging
import posixpath
from collections import defaultdict
from typing import Any

from ..images import Source
from ..inputs import Entry, Presence
from ..store import SAME_IMAGE_DIFFERENCE, UNKNOWN_FLAGS, Slot, Store, format_1_stamp_of, row_differences
from .survey import Listing, Survey


def mention_format_1_objects(store: Store) -> None:
    """Log a note if a store has rows of format 1, whose backgrounds were removed by an earlier method.

    Format 1 is the earlier layout of a store. Its rows are recognized by having no flags.
    """
    is_older = (store._row_flags() == UNKNOWN_FLAGS) & (store._row_sources() == Source.BACKGROUND)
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
        # A stamp of format 1, the earlier layout of a store, is a hash of the sizes and modification times.
        same = {
            slot
            for slot, entry in entries.items()
            if format_1_stamp_of(entry) == store._record_at(slot).stamp
        }
        doubtful = [
            slot
            for slot, entry in entries.items()
            if slot in same and (entry.mask or entry.path.lower().endswith((".tif", ".tiff")))
        ]
        differences = self._row_differences(store, [(slot, entries[slot]) for slot in doubtful])
        return same - {slot for slot, difference in zip(doubtful, differences, strict=True) if difference}

    def renamed(self, store: Store, listing: Listing, survey: Survey) -> dict[str, Slot]:
        """Return, by the path of a new file, the row that it had under another name.

        Renaming keeps a file's size and time, and so its old stamp. The file must also have kept its name in
        another folder, or give nearly the row's vector.
        """
        names_by_stamp = _names_of_gone_rows(store, listing, survey) if survey.unmatched else {}
        if not names_by_stamp:
            return {}
        paths_with_rows = {entry.path for _, entry in survey.changed_rows()}
        renamed = {}
        doubtful = []
        for entry in survey.unmatched:
            if entry.path in paths_with_rows:
                continue
            names = names_by_stamp.get(format_1_stamp_of(entry), {})
            same_name = [slot for slot, name in names.items() if name == posixpath.basename(entry.path)]
            if same_name:
                renamed[entry.path] = same_name[0]
                del names[same_name[0]]
            elif len(names) == 1:
                doubtful.append((next(iter(names)), entry))
        for (slot, entry), difference in zip(doubtful, self._row_differences(store, doubtful), strict=True):
            names = names_by_stamp[store._record_at(slot).stamp]
            if difference <= SAME_IMAGE_DIFFERENCE and slot in names:
                renamed[entry.path] = slot
                del names[slot]
        return renamed

    def _row_differences(self, store: Store, pairs: list[tuple[Slot, Entry]]) -> list[float]:
        """Describe the file of each (row, file) pair, and return how far its vector is from the row's."""
        if not pairs:
            return []
        slots, entries = zip(*pairs, strict=True)
        return row_differences(store, entries, slots, **self._run).tolist()


def _names_of_gone_rows(store: Store, listing: Listing, survey: Survey) -> dict[int, dict[Slot, str]]:
    """Return the file name of each row of format 1 whose file is gone, grouped by the rows' stamps.

    Format 1 is the earlier layout of a store. Its stamp is a hash of a file's size and modification time, which
    renaming keeps. Each group maps a slot (a shard and a row in it) to the name without its folder.
    """
    names_by_stamp: dict[int, dict[Slot, str]] = defaultdict(dict)
    for slot, path in survey.unlisted_rows():
        record = store._record_at(slot)
        if record.is_format_1 and listing.presence(listing.absolute(path)) is Presence.GONE:
            names_by_stamp[record.stamp][slot] = posixpath.basename(path)
    return names_by_stamp
