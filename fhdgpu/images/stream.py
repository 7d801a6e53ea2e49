"""From a stream of samples to a stream of results on their objects, with decoding on all cores."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from ..backends import Backend, count_threads, map_threads, offsets_of, run
from .decoders import decoders
from .objects import Objects, cut_out_objects
from .pictures import Stack, pack
from .samples import load, on_gpu

Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What came of some consecutive pictures."""

    result: Result
    boxes: np.ndarray  # (pictures, 4): see `Objects`
    sources: np.ndarray

    def __len__(self) -> int:
        return len(self.boxes)


@dataclass(frozen=True)
class ObjectStream(Generic[Result]):
    backend: Backend
    function: Callable[[Objects], Result]
    object: str
    max_side: int | None
    channel_axis: int = -1
    n_jobs: int | None = None

    def __call__(
        self, groups: Iterable[Iterable[Any]], n_samples: int = 0
    ) -> Iterator[Outcome[Result] | Exception]:
        """Outcomes in order, with an exception in the place of each sample that cannot be read.

        A group of samples is what one thread takes at a time. A large job should say `n_samples`.
        """
        with decoders(n_samples, count_threads(self.n_jobs), self.max_side) as decode:

            def whole(group: Iterable[Any]) -> list[Any]:
                return list(self._process(self._completed(decode(group))))

            def ahead(group: Iterable[Any]) -> list[Any]:
                """While the GPU computes. Its arrays stay on the calling thread, which has their stream."""
                return [
                    (sample, stack) if stack is not None or on_gpu(sample) else self._load(sample)
                    for sample, stack in decode(group)
                ]

            with closing(map_threads(whole if self.backend.THREADED else ahead, groups, self.n_jobs)) as done:
                each = itertools.chain.from_iterable(done)
                yield from each if self.backend.THREADED else self._process(self._completed(each))

    def _load(self, sample: Any, most: int = 8) -> tuple[Any, Stack | Exception]:
        try:
            return sample, load(sample, self.channel_axis, self.max_side, most)
        except (OSError, ValueError) as error:
            return sample, error

    def _completed(self, decoded: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Stack | Exception]]:
        return (self._load(sample) if stack is None else (sample, stack) for sample, stack in decoded)

    def _process(
        self, loaded: Iterable[tuple[Any, Stack | Exception]]
    ) -> Iterator[Outcome[Result] | Exception]:
        waiting: list[tuple[Any, Stack]] = []
        pixels = 0
        for sample, stack in loaded:
            if isinstance(stack, Stack):
                waiting.append((sample, stack))
                pixels += stack.n_pixels
            if isinstance(stack, Exception) or pixels >= self.backend.BUDGET:
                yield from self._compute(waiting)
                waiting, pixels = [], 0
            if isinstance(stack, Exception):
                yield stack
        yield from self._compute(waiting)

    def _compute(self, loaded: list[tuple[Any, Stack]]) -> Iterator[Outcome[Result] | Exception]:
        def attempt(piece: slice) -> list[Outcome[Result] | Exception]:
            try:
                return self._cut_out(loaded[piece])
            except MemoryError:
                if piece.stop - piece.start > 1 or len(loaded[piece.start][1]) == 1:
                    raise
            return list(self._compute([(None, stack) for stack in loaded[piece.start][1].split()]))

        # The pieces are within the budget already; `run` only halves those that run out of memory.
        return itertools.chain.from_iterable(run(self.backend, attempt, [0] * len(loaded), 1))

    def _cut_out(self, loaded: list[tuple[Any, Stack]]) -> list[Outcome[Result] | Exception]:
        stacks = [stack for _, stack in loaded]
        objects = cut_out_objects(self.backend, pack(self.backend, stacks), self.object, self.max_side)
        reductions = np.repeat([stack.reduction for stack in stacks], [len(stack) for stack in stacks])
        extents = objects.boxes[:, 2:].max(axis=1)
        too_small = (reductions > 1) & (extents < (self.max_side or 0))
        if not too_small.any():
            objects = replace(objects, boxes=objects.boxes * reductions[:, None])
            return [Outcome(self.function(objects), objects.boxes, objects.sources)]
        # A reduced picture is alone in its stack.
        allowed = np.maximum(extents * reductions // (self.max_side or 1), 1)
        firsts = offsets_of([len(stack) for stack in stacks])
        again = (
            self._load(pair[0], int(allowed[i])) if too_small[i] else pair
            for i, pair in zip(firsts, loaded, strict=False)
        )
        return list(self._process(again))
