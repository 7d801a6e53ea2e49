"""Recognizing files by their content, so that a copied, touched or renamed file keeps its row."""

import itertools
import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from ..backends import map_threads
from ..inputs import Entry, Presence
from ..store import FileRecord, Slot, Writer, digests_of
from .migration import FormatOneRows
from .survey import Listing, Survey

_log = logging.getLogger("fhdgpu")

_WORTH_MENTIONING = 2000  # files to read
_FILES_PER_TASK = 64

Digests = tuple[bytes, bytes]


class Recognizer:
    """Brings a store's records up to date with files whose content it has described already.

    Only a file of the same size as a row's is read, and none is read twice.
    """

    def __init__(self, writer: Writer, listing: Listing, format_1: FormatOneRows, n_jobs: int | None) -> None:
        self._writer = writer
        self._listing = listing
        self._format_1 = format_1
        self._n_jobs = n_jobs
        self._digests: dict[str, Digests | None] = {}

    def is_unreadable(self, path: str) -> bool:
        """Return whether a file had to be read, and could not be."""
        return path in self._digests and self._digests[path] is None

    def confirm_in_place(self, found: Survey) -> bool:
        """Renew the stamps of files whose content has not changed, and return whether there were any.

        Each shard is committed on its own, so that an interrupted run keeps its work.
        """
        store = self._writer.store
        if len(found.changed_rows) >= _WORTH_MENTIONING:
            _log.info("Comparing %s files with what the store holds.", f"{len(found.changed_rows):,}")
        any_confirmed = False
        for _, slots in itertools.groupby(found.changed_rows.values(), key=lambda slot: slot[0]):
            records = {slot: store.record_at(slot) for slot in slots}
            entries = {slot: found.unmatched[record.path] for slot, record in records.items()}
            entries = {slot: entry for slot, entry in entries.items() if not entry.problem}
            old_rows = {slot: entry for slot, entry in entries.items() if records[slot].is_format_1}
            unchanged_old_rows = self._format_1.unchanged(store, old_rows)
            to_read = {
                slot: entry
                for slot, entry in entries.items()
                if slot in unchanged_old_rows
                or (slot not in old_rows and entry.file.size == records[slot].size)
            }
            self._read(to_read.values())
            confirmed = {}
            for slot, entry in to_read.items():
                digests = self._digests[entry.path]
                if digests and (slot in old_rows or digests == records[slot].digests):
                    confirmed[slot] = FileRecord.of(entry, self._listing.root, digests)
                    del self._digests[entry.path]
            self._writer.commit(amend=confirmed)
            any_confirmed |= bool(confirmed)
        return any_confirmed

    def follow_renames(self, found: Survey) -> bool:
        """Move each row to the file that now has its content, and return whether any moved.

        All moves are one commit, since files may have swapped names.
        """
        usable = [entry for entry in found.unmatched.values() if not entry.problem]
        sizes = {entry.file.size for entry in usable}
        loose = self._loose_rows(found, sizes) if usable else {}
        sizes = {record.size for record in loose.values()}
        candidates = [entry for entry in usable if entry.file.size in sizes]
        self._read(candidates)

        by_content: dict[Digests | None, dict[Slot, FileRecord]] = defaultdict(dict)
        by_content_and_name: dict[tuple[Digests | None, str], list[Slot]] = defaultdict(list)
        for slot, record in loose.items():
            by_content[record.digests][slot] = record
            by_content_and_name[record.digests, posixpath.basename(record.path)].append(slot)
        moves: dict[Slot, FileRecord] = {}
        for entry in candidates:
            digests = self._digests[entry.path]
            free = by_content[digests]
            same_name = by_content_and_name[digests, posixpath.basename(entry.path)]
            choices = itertools.chain(filter(free.__contains__, same_name), free)
            chosen = next((one for one in choices if self._may_move(free[one], entry)), None)
            if digests and chosen:
                del free[chosen]
                moves[chosen] = FileRecord.of(entry, self._listing.root, digests)

        # Whatever stood under a path that a row moves to is outdated, unless it moves too.
        taken = {record.path for record in moves.values()}
        outdated = [
            slot
            for path, slot in itertools.chain(found.changed_rows.items(), found.changed_skips.items())
            if path in taken and slot not in moves
        ]
        self._writer.commit(amend=moves, delete=outdated)
        if moves:
            _log.info("%s renamed or moved files keep their rows.", f"{len(moves):,}")
        return bool(moves)

    def _loose_rows(self, found: Survey, sizes: set[int]) -> dict[Slot, FileRecord]:
        """Return the rows of files with one of these sizes whose content is no longer at their path."""
        store = self._writer.store
        loose = {}
        for path, slot in itertools.chain(found.changed_rows.items(), found.unlisted_rows.items()):
            record = store.record_at(slot)
            if record.is_format_1 or record.size not in sizes:
                continue
            entry = found.unmatched.get(path)
            if entry is None or entry.file.problem:
                is_loose = self._listing.presence(self._listing.absolute(path)) is not Presence.PRESENT
            else:
                is_loose = not entry.problem and not self.is_unreadable(path)
            if is_loose:
                loose[slot] = record
        return loose

    def _may_move(self, record: FileRecord, entry: Entry) -> bool:
        """A file that is out of reach may come back, so its row goes only to that very file, not to a copy."""
        presence = self._listing.presence(self._listing.absolute(record.path))
        return presence is not Presence.OUT_OF_REACH or 0 != record.inode == entry.file.inode

    def _read(self, entries: Iterable[Entry]) -> None:
        unread = [entry for entry in entries if entry.path not in self._digests]
        tasks = [unread[start : start + _FILES_PER_TASK] for start in range(0, len(unread), _FILES_PER_TASK)]
        in_order = any(entry.file.member and entry.file.member.is_sequential for entry in unread)
        done = map_threads(lambda task: list(map(digests_of, task)), tasks, 1 if in_order else self._n_jobs)
        for entry, digests in zip(unread, itertools.chain.from_iterable(done), strict=True):
            self._digests[entry.path] = digests
