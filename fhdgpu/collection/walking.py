"""Going through listed files, so that each gives its object or the cause why not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backends import Backend, cut, use_device
from ..descriptors import NO_OBJECT, Descriptor
from ..images import Objects, Outcome, cause_of
from .entries import RETRY, Entry

_GROUP_SECONDS = 0.1  # what a thread takes at a time, and so what a stop waits for
_GROUP_SIZE = 64


def estimate_seconds(descriptor: Descriptor, entries: Sequence[Entry]) -> np.ndarray:
    """For one core to decode and describe each."""
    return np.array([entry.file.size for entry in entries]) * 2e-8 + descriptor.seconds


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
    if len(readable) < len(entries):
        yield Step([], [(entry, RETRY, entry.problem) for entry in entries if entry.problem])
    costs = np.maximum(estimate_seconds(descriptor, readable) / _GROUP_SECONDS, 1 / _GROUP_SIZE) * 2**20
    groups = ([entry.sample() for entry in readable[piece]] for piece in cut(costs.astype(np.int64), 2**20))
    done = 0
    with use_device(descriptor.device, None, len(readable) * descriptor.seconds) as backend:
        for outcome in descriptor.stream(backend, function)(groups, len(readable)):
            if isinstance(outcome, Exception):
                entry, done = readable[done], done + 1
                yield Step(
                    [], [(entry, RETRY if isinstance(outcome, OSError) else entry.stamp, cause_of(outcome))]
                )
                continue
            own = readable[done : (done := done + len(outcome))]
            rows, empty = np.flatnonzero(outcome.boxes[:, 2]), np.flatnonzero(outcome.boxes[:, 2] == 0)
            yield Step(
                [own[i] for i in rows.tolist()],
                [(own[i], own[i].stamp, NO_OBJECT) for i in empty],
                outcome,
                rows,
            )
