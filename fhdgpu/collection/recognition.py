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

_MIN_FILES_TO_ANNOUNCE = 2000  # Reading this many files takes long enough for the user to wonder why.
_FILES_PER_TASK = 64  # A thread hashes this many at a time, which hides the cost of handing out tasks.

#: The digests of an image file and of its mask.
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
        self._digests: dict[str, Digests | None] = {}  # By path; None if the file could not be read.

    def is_unreadable(self, path: str) -> bool:
        """Return whether a file had to be read, and could not be."""
        return path in self._digests and self._digests[path] is None

    def confirm_in_place(self, survey: Survey) -> bool:
        """Renew the stamps of files whose content has not changed, and return whether there were any.

        Each shard is committed on its own, so that an interrupted run keeps its work.
        """
        # A stamp is a hash of a file's size, times and inode. A "changed" row is one whose file has a new stamp.
        if survey.n_changed_rows >= _MIN_FILES_TO_ANNOUNCE:
            _log.info("Comparing %s files with what the store holds.", f"{survey.n_changed_rows:,}")
        usable = ((slot, entry) for slot, entry in survey.changed_rows() if not entry.problem)
        any_confirmed = False
        for _, rows_of_shard in itertools.groupby(usable, key=lambda pair: pair[0].shard):
            confirmed = self._confirm(dict(rows_of_shard))
            self._writer.commit(amend=confirmed)
            any_confirmed |= bool(confirmed)
        return any_confirmed

    def _confirm(self, entries: dict[Slot, Entry]) -> dict[Slot, FileRecord]:
        """Return an up-to-date record for each of these rows whose file still has the row's content.

        `entries` maps each row's slot (its shard and position) to the file that is now at its path. Content is
        compared by digest. An "old" row, of format 1, has none, and is judged by its stamp and perhaps its vector.
        """
        store = self._writer.store
        records = {slot: store._record_at(slot) for slot in entries}
        old_rows = {slot: entry for slot, entry in entries.items() if records[slot].is_format_1}
        unchanged_old_rows = self._format_1.unchanged(store, old_rows)
        to_read = {
            slot: entry
            for slot, entry in entries.items()
            if slot in unchanged_old_rows or (slot not in old_rows and entry.file.size == records[slot].size)
        }
        self._read_digests(to_read.values())
        confirmed = {}
        for slot, entry in to_read.items():
            digests = self._digests[entry.path]
            if digests and (slot in old_rows or digests == records[slot].digests):
                confirmed[slot] = FileRecord.of(entry, self._listing.root, digests)
                del self._digests[entry.path]
        return confirmed

    def follow_renames(self, survey: Survey) -> bool:
        """Move each row to the file that now has its content, and return whether any moved.

        All moves are one commit, since files may have swapped names.
        """
        # An orphan is a row whose content is no longer at its path. An unmatched file is new or changed.
        orphans = self._find_orphans(survey)
        if not orphans:
            return False
        sizes = {record.size for record in orphans.values()}
        candidates = [entry for entry in survey.unmatched if not entry.problem and entry.file.size in sizes]
        moves = self._match_by_content(orphans, candidates)
        if not moves:
            return False

        # Whatever stood under a path that a row moves to is outdated, unless it moves too.
        new_paths = {record.path for record in moves.values()}
        outdated = [
            slot
            for slot, entry in itertools.chain(survey.changed_rows(), survey.changed_skips())
            if entry.path in new_paths and slot not in moves
        ]
        self._writer.commit(amend=moves, delete=outdated)
        _log.info("%s renamed or moved files keep their rows.", f"{len(moves):,}")
        return True

    def _match_by_content(
        self, orphans: dict[Slot, FileRecord], candidates: list[Entry]
    ) -> dict[Slot, FileRecord]:
        """Return a new record for each orphaned row whose content one of the candidate files has.

        Among rows of equal content, a file takes one that had its name, if there is any.
        """
        # A row is orphaned if its content is no longer at its path. Equal digests mean equal content.
        self._read_digests(candidates)
        by_content: dict[Digests | None, dict[Slot, FileRecord]] = defaultdict(dict)
        by_content_and_name: dict[tuple[Digests | None, str], list[Slot]] = defaultdict(list)
        for slot, record in orphans.items():
            by_content[record.digests][slot] = record
            by_content_and_name[record.digests, posixpath.basename(record.path)].append(slot)
        moves = {}
        for entry in candidates:
            digests = self._digests[entry.path]
            unclaimed = by_content[digests]
            same_name = by_content_and_name[digests, posixpath.basename(entry.path)]
            choices = itertools.chain((slot for slot in same_name if slot in unclaimed), unclaimed)
            chosen = next((slot for slot in choices if self._may_move(unclaimed[slot], entry)), None)
            if digests and chosen:
                del unclaimed[chosen]
                moves[chosen] = FileRecord.of(entry, self._listing.root, digests)
        return moves

    def _find_orphans(self, survey: Survey) -> dict[Slot, FileRecord]:
        """Return the rows whose content is no longer at their path, and whose size some unmatched file has.

        An unmatched file is a listed one that is new or changed. Rows of format 1 are left out, since they have no
        digest by which their content could be recognized.
        """
        if not (survey.n_changed_rows or survey.has_unlisted_rows):
            return {}
        sizes = {entry.file.size for entry in survey.unmatched if not entry.problem}
        if not sizes:
            return {}
        unlisted = ((slot, None) for slot, _ in survey.unlisted_rows())
        orphans = {}
        for slot, entry in itertools.chain(survey.changed_rows(), unlisted):
            record = self._writer.store._record_at(slot)
            if not record.is_format_1 and record.size in sizes and self._has_left_its_path(record, entry):
                orphans[slot] = record
        return orphans

    def _has_left_its_path(self, record: FileRecord, entry: Entry | None) -> bool:
        """Return whether a row's file is missing, or `entry`, which is listed at its path, has other content.

        `entry` is None if no file is listed there. Otherwise it has failed the comparison with the row already, so
        its content differs unless it could not be read.
        """
        if entry is None or entry.file.problem:
            return self._listing.presence(self._listing.absolute(record.path)) is not Presence.PRESENT
        return not entry.problem and not self.is_unreadable(record.path)

    def _may_move(self, record: FileRecord, entry: Entry) -> bool:
        """Return whether a row may pass to a file with the same content.

        A file that is out of reach may come back, so its row goes only to that very file, not to a copy.
        """
        presence = self._listing.presence(self._listing.absolute(record.path))
        is_same_file = record.inode != 0 and record.inode == entry.file.inode
        return presence is not Presence.OUT_OF_REACH or is_same_file

    def _read_digests(self, entries: Iterable[Entry]) -> None:
        """Hash the files that have not been hashed yet, on threads unless any is in a compressed tar."""
        unread = [entry for entry in entries if entry.path not in self._digests]
        tasks = [unread[start : start + _FILES_PER_TASK] for start in range(0, len(unread), _FILES_PER_TASK)]
        in_order = any(entry.file.member and entry.file.member.is_sequential for entry in unread)
        done = map_threads(lambda task: list(map(digests_of, task)), tasks, 1 if in_order else self._n_jobs)
        for entry, digests in zip(unread, itertools.chain.from_iterable(done), strict=True):
            self._digests[entry.path] = digests
