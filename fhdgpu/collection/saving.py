"""Committing a run's results to the store in order, while the run goes on."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ..descriptors import Descriptor
from ..images import LoadedBatch
from ..inputs import Entry
from ..store import SHARD_BYTES, Shard, Writer
from .cluster import describe_on_cluster
from .planning import Plan
from .results import Descriptions, describe, write_shards

_COMMIT_SECONDS = 2.0
_MERGE_AT = 8  # small shards in a row, during a run
_WRITERS = 3  # shards on their way to the disk; one at a time would hold a GPU up

Progress = Callable[[int, int], None]


class Extraction:
    """Describes the files of a plan, whose paths are relative to `root`, into a store."""

    def __init__(self, writer: Writer, plan: Plan, root: str, progress: Progress | None) -> None:
        self._writer = writer
        self._entries = plan.entries
        self._replaced = plan.replaced
        self._root = root
        self._progress = progress or (lambda done, total: None)
        self._done = 0

    def finish(self, descriptor: Descriptor, client: Any) -> None:
        self._advance(0)
        if client is not None:
            tasks = describe_on_cluster(client, descriptor, self._entries, self._writer.path, self._root)
            for entries, shards in tasks:
                self._commit(entries, *shards)
                self._advance(len(entries))
        elif self._entries:
            self._describe_here(descriptor)
        self._writer.compact()

    def _advance(self, count: int) -> None:
        self._done += count
        self._progress(self._done, len(self._entries))

    def _commit(self, entries: Iterable[Entry], described: list[Shard], skipped: list[Shard]) -> None:
        outdated = [slot for entry in entries for slot in self._replaced.pop(entry.path, ())]
        self._writer.commit(described, skipped, outdated)
        still_needed = {shard for slots in self._replaced.values() for shard, _ in slots}
        self._writer.compact(_MERGE_AT, keep=still_needed)

    def _describe_here(self, descriptor: Descriptor) -> None:
        metric = descriptor.metric
        rows_per_shard = SHARD_BYTES // (4 * (metric.width or 1))
        saving: deque[Future[None]] = deque()
        pending: list[LoadedBatch[Descriptions]] = []
        first = 0  # the position of the first pending entry
        last_commit = time.monotonic()

        def save(batches: list[LoadedBatch[Descriptions]], span: slice, before: Future[None] | None) -> None:
            shards = write_shards(self._writer.path, self._root, self._entries, batches)
            if before:
                before.result()
            self._commit(self._entries[span], *shards)

        def hand_over() -> Future[None]:
            nonlocal pending, first, last_commit
            batches, span = pending, slice(first, first + sum(map(len, pending)))
            pending, first, last_commit = [], span.stop, time.monotonic()
            saving.append(savers.submit(save, batches, span, saving[-1] if saving else None))
            return saving[-1]

        # Commits run on other threads, which Ctrl-C does not interrupt.
        with ThreadPoolExecutor(_WRITERS) as savers:
            try:
                for batch in describe(descriptor, self._entries):
                    pending.append(batch)
                    self._advance(len(batch))
                    if (
                        self._done - first >= rows_per_shard
                        or time.monotonic() - last_commit > _COMMIT_SECONDS
                    ):
                        while saving and (len(saving) == _WRITERS or saving[0].done()):
                            saving[0].result()
                            saving.popleft()
                        hand_over()
            finally:
                hand_over().result()
