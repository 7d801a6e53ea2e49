"""Describing the files of a plan, and committing the results to the store in order while that goes on."""

import functools
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ..descriptors import Descriptor
from ..images import LoadedBatch
from ..inputs import Entry
from ..runtime.interrupts import deferred_interrupt
from ..store import SHARD_BYTES, RecordTable, Writer
from .cluster import describe_on_cluster
from .describing import describe
from .planning import Plan, warn_of_kept_rows
from .results import Descriptions, NewShards, write_shards

_COMMIT_SECONDS = 2.0  # This is the most work that a crash loses.
_MIN_SHARDS_TO_MERGE = 8  # During a run, small shards are merged once there are this many in a row.
_WRITER_THREADS = 3  # Writing one shard at a time would hold a GPU up.

#: A function of the number of files done and the number to do.
Progress = Callable[[int, int], None]
#: A function that commits the shards that were written for some files.
_Commit = Callable[[Sequence[Entry], NewShards], None]


class Extraction:
    """Describes the files of a plan, whose paths are relative to `root`, into a store."""

    def __init__(self, writer: Writer, plan: Plan, root: str, progress: Progress | None) -> None:
        self._writer = writer
        self._plan = plan
        self._root = root
        self._progress = progress or (lambda done, total: None)
        self._n_done = 0
        self._kept: dict[str, str] = {}  # By path, why an outdated row's file could not be described.

    def run(self, descriptor: Descriptor, client: Any) -> None:
        """Describe and commit all files: on the cluster of a Dask client, or in this process if that is None."""
        self._advance(0)
        self._describe(descriptor, client, self._plan.entries, self._append)
        if self._plan.outdated:
            logging.getLogger("fhdgpu").info(
                "Describing the images of %s outdated rows again.", f"{len(self._plan.outdated):,}"
            )
            renew = functools.partial(self._renew, RecordTable(self._writer.reopen()))
            self._describe(descriptor, client, self._plan.outdated, renew)
            warn_of_kept_rows(self._kept)
        self._writer.compact()

    def _describe(
        self, descriptor: Descriptor, client: Any, entries: Sequence[Entry], commit: _Commit
    ) -> None:
        """Describe some files, and commit the results in order."""
        if client is not None:
            for done, shards in describe_on_cluster(
                client, descriptor, entries, self._writer.path, self._root
            ):
                commit(done, shards)
                self._advance(len(done))
        elif entries:
            self._describe_here(descriptor, entries, commit)

    def _advance(self, n_files: int) -> None:
        """Report that this many more files are done."""
        self._n_done += n_files
        self._progress(self._n_done, len(self._plan.entries) + len(self._plan.outdated))

    def _append(self, entries: Sequence[Entry], shards: NewShards) -> None:
        """Add the entries' shards to the store, and delete the records that they replace."""
        replaced = self._plan.replaced
        superseded = [replaced.pop(entry.path) for entry in entries if entry.path in replaced]
        self._writer.commit(shards.described, shards.skipped, superseded)
        # Merging a shard would invalidate the slots in it that later commits have yet to delete.
        self._writer.compact(_MIN_SHARDS_TO_MERGE, keep={slot.shard for slot in replaced.values()})

    def _renew(self, table: RecordTable, entries: Sequence[Entry], shards: NewShards) -> None:
        """Put the entries' new rows in the place of their outdated ones. A file that failed keeps its row."""
        self._kept |= shards.causes
        for shard in shards.described:
            paths = [entry.path for entry in entries if entry.path not in shards.causes]
            self._writer.renew(table.find(paths), shard)

    def _describe_here(self, descriptor: Descriptor, entries: Sequence[Entry], commit: _Commit) -> None:
        """Describe the files in this process, and save them whenever a shard is full or a commit is due."""
        # A vector's values are counted at 4 bytes each.
        rows_per_shard = SHARD_BYTES // (4 * (descriptor.metric.width or 1))
        saves: deque[Future[None]] = deque()  # The saves that may still be running, oldest first.
        unsaved: list[LoadedBatch[Descriptions]] = []
        n_saved = 0
        n_unsaved = 0
        last_save_time = time.monotonic()

        def save(
            batches: list[LoadedBatch[Descriptions]], span: slice, previous: Future[None] | None
        ) -> None:
            """Write the results for a span of the entries, and commit them after the previous save has committed."""
            done = entries[span]
            shards = write_shards(self._writer.path, self._root, descriptor.metric, done, batches, span.start)
            if previous:
                previous.result()
            commit(done, shards)

        def start_save() -> None:
            """Hand the unsaved batches to a writer thread."""
            nonlocal unsaved, n_saved, n_unsaved, last_save_time
            batches, unsaved = unsaved, []
            span = slice(n_saved, n_saved + sum(map(len, batches)))
            n_saved, n_unsaved = span.stop, 0
            last_save_time = time.monotonic()
            saves.append(threads.submit(save, batches, span, saves[-1] if saves else None))

        # Commits run on other threads, which Ctrl-C does not interrupt.
        with ThreadPoolExecutor(_WRITER_THREADS) as threads:
            try:
                for batch in describe(descriptor, entries):
                    unsaved.append(batch)
                    self._advance(len(batch))
                    n_unsaved += len(batch)
                    if n_unsaved >= rows_per_shard or time.monotonic() - last_save_time > _COMMIT_SECONDS:
                        # Raise the error of any finished save, and wait until a thread is free.
                        with deferred_interrupt():
                            while saves and (len(saves) == _WRITER_THREADS or saves[0].done()):
                                saves[0].result()
                                saves.popleft()
                            start_save()
            finally:
                start_save()
                saves[-1].result()
