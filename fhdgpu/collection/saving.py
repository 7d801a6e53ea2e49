"""Committing a run's results to the store in order, while the run goes on."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ..descriptors import Descriptor
from ..store import SHARD_BYTES, Shard, Slot, Writer
from .cluster import describe_on_cluster
from .entries import Entry
from .results import Results, describe

_COMMIT_SECONDS = 2.0
_MERGE_AT = 8  # small shards in a row, during a run
_WRITERS = 3  # shards on their way to the disk; one at a time would hold a GPU up

Progress = Callable[[int, int], None]


class Run:
    def __init__(
        self, writer: Writer, entries: list[Entry], replaced: dict[str, Slot], progress: Progress | None
    ) -> None:
        self._writer, self._entries, self._replaced = writer, entries, replaced
        self._progress, self._done = progress or (lambda done, total: None), 0

    def finish(self, descriptor: Descriptor, client: Any) -> None:
        self._advance(0)
        if client is not None:
            for entries, shards in describe_on_cluster(client, descriptor, self._entries, self._writer.path):
                self._commit(entries, *shards)
                self._advance(len(entries))
        elif self._entries:
            self._describe_here(descriptor)
        self._writer.compact()
        self._writer.clear_leftovers()

    def _advance(self, count: int) -> None:
        self._done += count
        self._progress(self._done, len(self._entries))

    def _commit(self, entries: Sequence[Entry], shards: list[Shard], skips: list[Shard]) -> None:
        self._writer.commit(
            shards, skips, [self._replaced.pop(e.path) for e in entries if e.path in self._replaced]
        )
        self._writer.compact(_MERGE_AT, keep={file for file, _ in self._replaced.values()})

    def _describe_here(self, descriptor: Descriptor) -> None:
        metric, count, since = descriptor.metric, 0, time.monotonic()
        pending: list[Results] = []
        most = SHARD_BYTES // (4 * (metric.width or 1))
        saving: deque[Future[None]] = deque()

        def save(parts: list[Results], before: Future[None] | None) -> None:
            results = Results.joined(parts)
            shards = results.write(self._writer.path, metric)
            if before:
                before.result()
            self._commit(results.described + [entry for entry, _, _ in results.skipped], *shards)

        # Commits run on other threads, which Ctrl-C does not interrupt.
        with ThreadPoolExecutor(_WRITERS) as savers:
            try:
                for results in describe(descriptor, self._entries):
                    pending.append(results)
                    count += len(results)
                    self._advance(len(results))
                    if count >= most or time.monotonic() - since > _COMMIT_SECONDS:
                        while saving and (len(saving) == _WRITERS or saving[0].done()):
                            saving[0].result()
                            saving.popleft()
                        full, pending, count, since = pending, [], 0, time.monotonic()
                        saving.append(savers.submit(save, full, saving[-1] if saving else None))
            finally:
                savers.submit(save, pending, saving[-1] if saving else None).result()
