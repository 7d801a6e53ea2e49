"""From listed files to written shards. It is the same on one machine and on a cluster's workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..backends import to_host
from ..descriptors import Descriptor, describe_objects, loader_for
from ..distances import Metric
from ..store import Shard, described_rows, skipped_rows, write_shard
from .entries import RETRY, Entry, images_of


@dataclass
class Results:
    """Of some entries."""

    described: list[Entry] = field(default_factory=list)
    vectors: list[np.ndarray] = field(default_factory=list)
    sources: list[np.ndarray] = field(default_factory=list)
    skipped: list[tuple[Entry, int, str]] = field(default_factory=list)  # with its stamp and cause

    def __len__(self) -> int:
        return len(self.described) + len(self.skipped)

    @classmethod
    def joined(cls, parts: Iterable["Results"]) -> "Results":
        whole = cls()
        for part in parts:
            for name, values in vars(whole).items():
                values += getattr(part, name)
        return whole

    def write(self, store: Path, metric: Metric) -> tuple[list[Shard], list[Shard]]:
        """The shards of described and of skipped files: none or one of each."""
        shards, skips = [], []
        if self.described:
            paths, stamps = (
                [entry.path for entry in self.described],
                [entry.stamp for entry in self.described],
            )
            rows = described_rows(
                paths, stamps, np.concatenate(self.sources), np.concatenate(self.vectors), metric
            )
            shards.append(write_shard(store, rows))
        if self.skipped:
            entries, stamps, causes = zip(*self.skipped, strict=True)  # type: ignore[assignment]
            skips.append(write_shard(store, skipped_rows([entry.path for entry in entries], stamps, causes)))
        return shards, skips


def describe(descriptor: Descriptor, entries: Sequence[Entry]) -> Iterator[Results]:
    for batch in loader_for(descriptor).batches(
        images_of(entries),
        lambda backend, objects: (to_host(describe_objects(descriptor, backend, objects)), objects.sources),
    ):
        results = Results([entries[position] for position in batch.positions])
        for failure in batch.failures:
            entry = entries[failure.position]
            may_pass = entry.problem or isinstance(failure.error, OSError)
            results.skipped.append((entry, RETRY if may_pass else entry.stamp, failure.cause))
        if len(batch.positions):
            results.vectors, results.sources = [batch.objects[0]], [batch.objects[1]]
        yield results
