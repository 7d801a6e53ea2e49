"""Describing the files of a plan, and committing the results to the store in order while that goes on."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ..descriptors import Descriptor
from ..images import LoadedBatch
from ..inputs import Entry
from ..store import SHARD_BYTES, Writer
from .cluster import describe_on_cluster
from .describing import describe
from .planning import Plan
from .results import Descriptions, NewShards, write_shards

_COMMIT_SECONDS = 2.0  # This is the most work that a crash loses.
_MIN_SHARDS_TO_MERGE = 8  # During a run, small shards are merged once there are this many in a row.
_WRITER_THREADS = 3  # Writing one shard at a time would hold a GPU up.

#: A function of the number of files done and the number to do.
Progress = Callable[[int, int], None]


class Extraction:
    """Describes the files of a plan, whose paths are relative to `root`, into a store."""

    def __init__(self, writer: Writer, plan: Plan, root: str, progress: Progress | None) -> None:
        self._writer = writer
        self._entries = plan.entries
        self._replaced = plan.replaced
        self._root = root
        self._progress = progress or (lambda done, total: None)
        self._n_done = 0

    def run(self, descriptor: Descriptor, client: Any) -> None:
        """Describe and commit all files: on the cluster of a Dask client, or in this process if that is None."""
        self._advance(0)
        if client is not None:
            tasks = describe_on_cluster(client, descriptor, self._entries, self._writer.path, self._root)
            for entries, shards in tasks:
                self._commit(entries, shards)
                self._advance(len(entries))
        elif self._entries:
            self._describe_here(descriptor)
        self._writer.compact()

    def _advance(self, n_files: int) -> None:
        """Report that this many more files are done."""
        self._n_done += n_files
        self._progress(self._n_done, len(self._entries))

    def _commit(self, entries: Iterable[Entry], shards: NewShards) -> None:
        """Add the entries' shards to the store, and delete the records that they replace."""
        # A slot is a shard's name and a row in it. `_replaced` has, by path, the slots of a file's earlier records.
        outdated = [slot for entry in entries for slot in self._replaced.pop(entry.path, ())]
        self._writer.commit(shards.described, shards.skipped, outdated)
        # Merging a shard would invalidate the slots in it that later commits have yet to delete.
        still_needed = {slot.shard for slots in self._replaced.values() for slot in slots}
        self._writer.compact(_MIN_SHARDS_TO_MERGE, keep=still_needed)

    def _describe_here(self, descriptor: Descriptor) -> None:
        """Describe the files in this process, and save them whenever a shard is full or a commit is due."""
        # A vector's values are counted at 4 bytes each.
        rows_per_shard = SHARD_BYTES // (4 * (descriptor.metric.width or 1))
        saves: deque[Future[None]] = deque()  # The saves that may still be running, oldest first.
        unsaved: list[LoadedBatch[Descriptions]] = []
        first_unsaved = 0  # The position of the first file in `unsaved`.
        last_save_time = time.monotonic()

        def start_save() -> None:
            """Hand the unsaved batches to a writer thread."""
            nonlocal unsaved, first_unsaved, last_save_time
            batches, unsaved = unsaved, []
            span = slice(first_unsaved, first_unsaved + sum(map(len, batches)))
            first_unsaved = span.stop
            last_save_time = time.monotonic()
            saves.append(threads.submit(self._save, batches, span, saves[-1] if saves else None))

        # Commits run on other threads, which Ctrl-C does not interrupt.
        with ThreadPoolExecutor(_WRITER_THREADS) as threads:
            try:
                for batch in describe(descriptor, self._entries):
                    unsaved.append(batch)
                    self._advance(len(batch))
                    is_full = self._n_done - first_unsaved >= rows_per_shard
                    if is_full or time.monotonic() - last_save_time > _COMMIT_SECONDS:
                        # Raise the error of any finished save, and wait until a thread is free.
                        while saves and (len(saves) == _WRITER_THREADS or saves[0].done()):
                            saves[0].result()
                            saves.popleft()
                        start_save()
            finally:
                start_save()
                saves[-1].result()

    def _save(
        self, batches: list[LoadedBatch[Descriptions]], span: slice, previous: Future[None] | None
    ) -> None:
        """Write the results for a span of the entries, and commit them after the previous save has committed."""
        entries = self._entries[span]
        shards = write_shards(self._writer.path, self._root, entries, batches, span.start)
        if previous:
            previous.result()
        self._commit(entries, shards)
