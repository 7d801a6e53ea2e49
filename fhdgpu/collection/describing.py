"""From listed files to written shards. It is the same on one machine and on a cluster's workers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..backends import Backend, cut, to_host, use_device
from ..descriptors import NO_OBJECT, Descriptor
from ..distances import Metric
from ..images import Objects, Outcome
from ..store import Shard, described_rows, skipped_rows, write_shard
from .entries import RETRY, Entry

_GROUP_SECONDS = 0.1  # what a thread takes at a time, and so what a stop waits for
_GROUP_SIZE = 64


def estimate_seconds(descriptor: Descriptor, entries: Sequence[Entry]) -> np.ndarray:
    """For one core to decode and describe each."""
    return np.array([entry.file.size for entry in entries]) * 2e-8 + descriptor.seconds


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


@dataclass(frozen=True)
class Step:
    """What came of a few consecutive entries."""

    described: list[Entry]
    skipped: list[tuple[Entry, int, str]]  # with its stamp and cause
    outcome: Outcome | None = None
    rows: Any = ()  # where the described entries are in the outcome


def walk(
    descriptor: Descriptor, entries: Sequence[Entry], function: Callable[[Backend, Objects], Any]
) -> Iterator[Step]:
    """`function` on the objects that `descriptor` finds. No file's trouble ends the run or shifts another's row."""
    readable = [entry for entry in entries if not entry.problem]
    yield Step([], [(entry, RETRY, entry.problem) for entry in entries if entry.problem])
    costs = np.maximum(estimate_seconds(descriptor, readable) / _GROUP_SECONDS, 1 / _GROUP_SIZE) * 2**20
    groups = ([entry.sample() for entry in readable[piece]] for piece in cut(costs.astype(np.int64), 2**20))
    waiting = deque(readable)
    with use_device(descriptor.device, None, len(readable) * descriptor.seconds) as backend:
        for outcome in descriptor.stream(backend, function)(groups, len(readable)):
            if isinstance(outcome, Exception):
                entry = waiting.popleft()
                yield Step(
                    [], [(entry, RETRY if isinstance(outcome, OSError) else entry.stamp, cause_of(outcome))]
                )
                continue
            own = [waiting.popleft() for _ in range(len(outcome))]
            rows, empty = np.flatnonzero(outcome.boxes[:, 2]), np.flatnonzero(outcome.boxes[:, 2] == 0)
            yield Step(
                [own[i] for i in rows], [(own[i], own[i].stamp, NO_OBJECT) for i in empty], outcome, rows
            )


def describe(descriptor: Descriptor, entries: Sequence[Entry]) -> Iterator[Results]:
    for step in walk(
        descriptor, entries, lambda backend, objects: to_host(descriptor.vectors(backend, objects))
    ):
        if step.outcome is None:
            yield Results(skipped=step.skipped)
        else:
            yield Results(
                step.described,
                [step.outcome.result[step.rows]],
                [step.outcome.sources[step.rows]],
                step.skipped,
            )


def cause_of(error: Exception) -> str:
    return getattr(error, "reason", None) or getattr(error, "strerror", None) or str(error)
