"""From listed files to written shards. It is the same on one machine and on a cluster's workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..backends import to_host
from ..descriptors import Descriptor
from ..distances import Metric
from ..store import Shard, described_rows, skipped_rows, write_shard
from .entries import Entry
from .walking import walk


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
    for step in walk(
        descriptor, entries, lambda backend, objects: to_host(descriptor.vectors(backend, objects))
    ):
        if step.outcome is None:
            yield Results(skipped=step.skipped)
        else:
            rows = step.rows if step.skipped else slice(None)  # which spares a copy
            yield Results(
                step.described, [step.outcome.result[rows]], [step.outcome.sources[rows]], step.skipped
            )
