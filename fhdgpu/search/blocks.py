"""The rows of an index, in blocks that are on the host or on a GPU. A store gives one block for each shard."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..backends import (
    Array,
    Backend,
    convert_like,
    device_of,
    map_threads,
    on_gpu_of,
    run,
    to_host,
    use_device,
)
from ..backends.linear_algebra import blas_threads
from ..distances import Metric, check_values, float_type, on_device
from .summaries import summarize


@dataclass(frozen=True, eq=False)
class Block:
    """A matrix of vectors, often mapped from a file.

    If it comes with its `summaries`, the vectors are taken to be valid, and building an index does not read them.
    """

    vectors: Array
    summaries: dict[str, Array] = field(default_factory=dict)
    live: np.ndarray | None = None  # False for a row that is deleted, and so has no id

    def __len__(self) -> int:
        return len(self.vectors) if self.live is None else int(self.live.sum())


def summarized(block: Block, metric: Metric, n_jobs: int | None = None) -> Block:
    """Return the block with its summaries. If it has none, check its vectors and summarize them where they are.

    Summaries are short forms of the vectors, from which a search computes lower bounds on distances.
    """
    if block.summaries:
        return block
    vectors = block.vectors
    with use_device(device_of(vectors)) as backend:

        def summarize_batch(batch: slice) -> dict[str, Array]:
            rows = on_device(backend, vectors[batch], float_type(vectors))
            return summarize(backend, check_values(rows, "x"), metric)

        # `run` sizes its batches by costs in pixels. Two values count as one pixel, and no row is free.
        costs = np.full(len(vectors), vectors.shape[1] // 2 + 1)
        # A block without rows still needs summaries of the right widths.
        batches = run(backend, summarize_batch, costs, n_jobs) or [summarize_batch(slice(0))]
        summaries = {name: backend.xp.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        backend.wait()  # a search may come on any stream
        return replace(block, summaries=summaries)


@dataclass(frozen=True, eq=False)
class NumberedBlock:
    """A block whose rows have ids in an index. Arrays that are not on the search's device are sent as needed."""

    vectors: Array
    summaries: dict[str, Array]
    first_id: int
    ids: Array | None  # each row's id, or −1 if it is deleted; None if ids count up from `first_id`

    def matrix(self, summary: str | None) -> Array:
        """Return the summaries of this name, or the vectors if it is None."""
        return self.vectors if summary is None else self.summaries[summary]

    def ids_of(self, backend: Backend, rows: Array) -> Array:
        """Return the ids of these rows of the block, with −1 for deleted ones."""
        if self.ids is not None:
            return backend.to_device(self.ids)[rows]
        return rows + self.first_id if self.first_id else rows

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """Return the rows of the block that have these ids, on the host."""
        places = ids - self.first_id
        return places if self.ids is None else self._live_rows[places]

    @cached_property
    def _live_rows(self) -> np.ndarray:
        """Return the numbers of the rows that are not deleted."""
        return np.flatnonzero(to_host(self.ids) >= 0)


def number_blocks(blocks: Sequence[Block]) -> list[NumberedBlock]:
    """Give the rows that are not deleted consecutive ids, across all blocks.

    A deleted row gets the id −1. A block without a `live` mask needs no array of ids, only its first one.
    """
    numbered = []
    first_id = 0
    for block in blocks:
        ids = None
        if block.live is not None:
            ids = np.where(block.live, np.cumsum(block.live) + (first_id - 1), -1)
        numbered.append(NumberedBlock(block.vectors, block.summaries, first_id, ids))
        first_id += len(block)
    return numbered


def locate(
    blocks: Sequence[NumberedBlock], ids: np.ndarray
) -> Iterator[tuple[NumberedBlock, np.ndarray, np.ndarray]]:
    """Yield each block that holds some of the ids, their positions in `ids`, and their rows in that block."""
    order = np.argsort(ids)
    cuts = [*np.searchsorted(ids[order], [block.first_id for block in blocks]).tolist(), len(ids)]
    for block, start, stop in zip(blocks, cuts, cuts[1:], strict=False):
        if start < stop:
            positions = order[start:stop]
            yield block, positions, block.rows_of(ids[positions])


def read_rows(blocks: Sequence[NumberedBlock], ids: np.ndarray, summary: str | None = None) -> np.ndarray:
    """Return the vectors with these ids, or else their summaries of the given name, as floats on the host."""
    matrices = [block.matrix(summary) for block in blocks]
    out = np.empty((len(ids), matrices[0].shape[1]), float_type(*matrices))
    for block, positions, rows in locate(blocks, ids):
        matrix = block.matrix(summary)
        with on_gpu_of(matrix):
            out[positions] = to_host(matrix[convert_like(rows, matrix)])
    return out


def map_rows(
    backend: Backend,
    function: Callable[[Array], np.ndarray],
    blocks: Sequence[NumberedBlock],
    out: np.ndarray,
    summary: str | None,
    n_jobs: int | None,
) -> None:
    """Write `function` of the vectors, or of the summaries of the given name, into `out`, which has a row for each id.

    The function is given batches of rows, on several threads, and returns a row on the host for each.
    """
    # A batch holds about `BUDGET` values of the vectors.
    batch_size = max(backend.BUDGET // max(blocks[0].vectors.shape[1], 1), 1)

    def map_batch(batch: tuple[NumberedBlock, int]) -> None:
        block, first = batch
        rows = slice(first, first + batch_size)
        results = function(block.matrix(summary)[rows])
        if block.ids is None:
            first_id = block.first_id + first
            out[first_id : first_id + len(results)] = results
        else:
            ids = to_host(block.ids[rows])
            out[ids[ids >= 0]] = results[ids >= 0]

    batches = [(block, first) for block in blocks for first in range(0, len(block.vectors), batch_size)]
    with blas_threads(1):
        list(map_threads(map_batch, batches, backend.count_threads(n_jobs)))


def sample_ids(n_rows: int, count: int) -> np.ndarray:
    """Return a seeded random sample of at most `count` ids, in order. Even steps could match a period in the rows."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(count, n_rows), replace=False))


def make_resident(backend: Backend, blocks: list[NumberedBlock]) -> list[NumberedBlock]:
    """Return the blocks with as much of them copied to the backend's device as fits there."""
    if all(backend.holds(block.vectors) for block in blocks):
        return blocks
    spare_bytes = backend.spare_bytes()
    summary_bytes = [sum(summary.nbytes for summary in block.summaries.values()) for block in blocks]
    vector_bytes = sum(block.vectors.nbytes for block in blocks)
    if sum(summary_bytes) + vector_bytes <= spare_bytes:
        resident = [_join_on_device(backend, blocks)]
    else:
        # Summaries are read for every row and vectors for few, so only summaries are copied, while there is room.
        resident = []
        for block, bytes_so_far in zip(blocks, np.cumsum(summary_bytes), strict=True):
            summaries = block.summaries
            if bytes_so_far <= spare_bytes:
                summaries = {name: backend.to_device(summary) for name, summary in summaries.items()}
            resident.append(replace(block, summaries=summaries))
    backend.wait()  # later searches may come on other streams
    return resident


def _join_on_device(backend: Backend, blocks: list[NumberedBlock]) -> NumberedBlock:
    """Return one block on the backend's device that holds the rows of all the blocks."""
    xp = backend.xp
    summaries = {
        name: backend.join([block.summaries[name] for block in blocks]) for name in blocks[0].summaries
    }
    ids = None
    if any(block.ids is not None for block in blocks):
        ids = xp.concatenate([block.ids_of(backend, xp.arange(len(block.vectors))) for block in blocks])
    return NumberedBlock(backend.join([block.vectors for block in blocks]), summaries, 0, ids)


def is_ready(backend: Backend, matrix: Array, dtype: type) -> bool:
    """Return whether the backend's operations can read `matrix` as `dtype` where it is, without a copy."""
    return backend.holds(matrix) and matrix.dtype == dtype and matrix.flags.c_contiguous


def fetch(backend: Backend, matrix: Array, rows: Array, dtype: type) -> tuple[Array, Array]:
    """Return a matrix of `dtype` on the device that holds the listed rows, and their numbers in that matrix.

    That is `matrix` itself if it is ready, and otherwise a copy of just those rows.
    """
    if is_ready(backend, matrix, dtype):
        return backend.to_device(matrix), rows
    distinct, places = np.unique(to_host(rows), return_inverse=True)
    with on_gpu_of(matrix):
        chosen = matrix[convert_like(distinct, matrix)]
    return on_device(backend, chosen, dtype), backend.to_device(places)
