"""Recognizing files by their content, so that a copied, touched or renamed file keeps its row."""

import itertools
import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..inputs import Entry, EntryList, Presence
from ..runtime import map_threads
from ..store import FileRecord, Slot, Writer, digests_of, format_1_stamp_of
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

    def __init__(self, writer: Writer, listing: Listing, n_jobs: int | None) -> None:
        self._writer = writer
        self._listing = listing
        self._n_jobs = n_jobs
        self._digests: dict[str, Digests | None] = {}  # By path; None if the file could not be read.

    def is_unreadable(self, path: str) -> bool:
        """Return whether a file had to be read, and could not be."""
        return path in self._digests and self._digests[path] is None

    def confirm_in_place(self, survey: Survey) -> bool:
        """Renew the stamps of files whose content has not changed, and return whether there were any.

        Each shard is committed on its own, so that an interrupted run keeps its work.
        """
        if survey.n_changed >= _MIN_FILES_TO_ANNOUNCE:
            _log.info("Comparing %s files with what the store holds.", f"{survey.n_changed:,}")
        usable = ((slot, entry) for slot, entry in survey.changed(rows=True) if not entry.problem)
        any_confirmed = False
        for _, rows_of_shard in itertools.groupby(usable, key=lambda pair: pair[0].shard):
            confirmed = self._confirm(dict(rows_of_shard))
            self._writer.commit(amend=confirmed)
            any_confirmed |= bool(confirmed)
        return any_confirmed

    def _confirm(self, entries: dict[Slot, Entry]) -> dict[Slot, FileRecord]:
        """Return an up-to-date record for each of these rows whose file still has the row's content.

        `entries` maps each row's slot to the file that is now at its path.
        """
        records = {slot: self._writer.store._record_at(slot) for slot in entries}
        to_read = {slot: entry for slot, entry in entries.items() if entry.file.size == records[slot].size}
        self._read_digests(to_read.values())
        confirmed = {}
        for slot, entry in to_read.items():
            if self._digests[entry.path] == records[slot].digests:
                confirmed[slot] = self._record_for(records[slot], entry)
                del self._digests[entry.path]
        return confirmed

    def _record_for(self, record: FileRecord, entry: Entry) -> FileRecord:
        """Return a row's record once the row has passed to a file with the same content."""
        if not record.has_digest:
            return record._replace(path=entry.path)
        renewed = FileRecord.of(entry, self._listing.root, record.digests)
        return renewed._replace(object_revision=record.object_revision)

    def follow_renames(self, survey: Survey) -> bool:
        """Move each row to the file that now has its content, and return whether any moved.

        All moves are one commit, since files may have swapped names.
        """
        # An orphan is a row whose content is no longer at its path. An unmatched file is new or changed.
        orphans = self._find_orphans(survey)
        moves = self._match_by_content(survey, orphans) if orphans else {}
        if not moves:
            return False

        # Whatever stood under a path that a row moves to is superseded, unless it moves too.
        new_paths = {record.path for record in moves.values()}
        superseded = [
            slot
            for slot, entry in itertools.chain(survey.changed(rows=True), survey.changed(rows=False))
            if entry.path in new_paths and slot not in moves
        ]
        self._writer.commit(amend=moves, delete=superseded)
        _log.info("%s renamed or moved files keep their rows.", f"{len(moves):,}")
        return True

    def _match_by_content(self, survey: Survey, orphans: dict[Slot, FileRecord]) -> dict[Slot, FileRecord]:
        """Return a new record for each orphaned row whose content one of the unmatched files has.

        Among rows of equal content, a file takes one that had its name, if there is any.
        """
        sizes = {record.size for record in orphans.values()}
        usable = EntryList(entry for entry in survey.unmatched if not entry.problem)
        self._read_digests(entry for entry in usable if entry.file.size in sizes)
        # A row without a digest goes by its stamp, which covers only the size and time that renaming keeps.
        by_content: dict[Any, dict[Slot, FileRecord]] = defaultdict(dict)
        by_content_and_name: dict[tuple[Any, str], list[Slot]] = defaultdict(list)
        for slot, record in orphans.items():
            content: Any = record.digests if record.has_digest else record.stamp
            by_content[content][slot] = record
            by_content_and_name[content, posixpath.basename(record.path)].append(slot)
        paths_with_rows = {entry.path for _, entry in survey.changed(rows=True)}
        moves = {}
        for entry in usable:
            content = self._digests.get(entry.path)
            if content not in by_content and entry.path not in paths_with_rows:
                content = format_1_stamp_of(entry)
            unclaimed = by_content.get(content, {})
            same_name = by_content_and_name.get((content, posixpath.basename(entry.path)), ())
            others: Iterable[Slot] = unclaimed
            if isinstance(content, int):
                # Different files can share such a stamp, so without the name, the vector has to bear it out.
                first = itertools.islice(unclaimed, 1)
                others = (slot for slot in first if survey.images.resembles(entry, slot))
            choices = itertools.chain((slot for slot in same_name if slot in unclaimed), others)
            chosen = next((slot for slot in choices if self._may_move(unclaimed[slot], entry)), None)
            if chosen:
                moves[chosen] = self._record_for(unclaimed.pop(chosen), entry)
        return moves

    def _find_orphans(self, survey: Survey) -> dict[Slot, FileRecord]:
        """Return the rows whose content is no longer at their path, and may be that of an unmatched file."""
        if not (len(self._writer.store) and survey.unmatched):
            return {}
        sizes = {entry.file.size for entry in survey.unmatched if not entry.problem}
        unlisted = ((slot, None) for slot, _ in survey.unlisted(rows=True))
        orphans = {}
        for slot, entry in itertools.chain(survey.changed(rows=True), unlisted):
            record = self._writer.store._record_at(slot)
            # A row without a digest has no size either, and stays with whatever file is at its path.
            may_match = record.size in sizes if record.has_digest else entry is None
            if may_match and self._has_left_its_path(record, entry):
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
