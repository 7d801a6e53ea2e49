"""The rows of an index, in blocks that are on the host or on a GPU. A store gives one block for each shard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..distances import float_type, on_device
from ..runtime import Array, Backend, convert_like, offsets_of, on_gpu_of, to_host
from .ops.near_pairs import RowPoints, ScannedRows, head_norms


@dataclass(frozen=True, eq=False)
class Block:
    """A matrix of vectors, often mapped from a file. They are taken to be valid, so an index need not read them."""

    vectors: Array
    live: np.ndarray | None = None  # False for a row that is deleted, and so has no id

    def __len__(self) -> int:
        return len(self.vectors) if self.live is None else int(self.live.sum())


@dataclass(frozen=True, eq=False)
class NumberedBlock:
    """A block whose rows have ids in an index. Arrays that are not on the search's device are sent as needed."""

    vectors: Array
    first_id: int
    ids: Array | None  # each row's id, or −1 if it is deleted; None if ids count up from `first_id`
    points: RowPoints | None = None
    head_norms: Array | None = None  # the squared length of each point's head, by a search's weights

    def scanned(self, rows: slice) -> ScannedRows:
        """Return what the lower bound needs of a range of the block's rows."""
        assert self.points is not None
        assert self.head_norms is not None
        return ScannedRows(self.points.heads[rows], self.points.tails[rows], self.head_norms[rows])

    def ids_of(self, backend: Backend, rows: Array) -> Array:
        """Return the ids of these rows of the block, with −1 for deleted ones."""
        if self.ids is not None:
            return backend.to_device(self.ids)[rows]
        return rows + self.first_id if self.first_id else rows

    def ids_in(self, backend: Backend, rows: slice) -> Array:
        """Return the ids of a range of the block's rows on the device, with −1 for deleted ones."""
        if self.ids is not None:
            return backend.to_device(self.ids[rows])
        return backend.xp.arange(self.first_id + rows.start, self.first_id + rows.stop)

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """Return the rows of the block that have these ids, on the host."""
        places = ids - self.first_id
        return places if self.ids is None else self._live_rows[places]

    @cached_property
    def _live_rows(self) -> np.ndarray:
        """Return the numbers of the rows that are not deleted."""
        return np.flatnonzero(to_host(self.ids) >= 0)


#: A block, and a range of its rows.
RowRange = tuple[NumberedBlock, slice]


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
        numbered.append(NumberedBlock(block.vectors, first_id, ids))
        first_id += len(block)
    return numbered


def row_ranges(blocks: Sequence[NumberedBlock], start: int, stop: int) -> list[RowRange]:
    """Return the rows from `start` to `stop`, counted through all blocks with the deleted ones, block by block."""
    block_starts = offsets_of([len(block.vectors) for block in blocks]).tolist()
    return [
        (block, slice(max(start, first) - first, min(stop, end) - first))
        for block, first, end in zip(blocks, block_starts, block_starts[1:], strict=False)
        if max(start, first) < min(stop, end)
    ]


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


def take_rows(matrix: Array, rows: np.ndarray) -> Array:
    """Return a copy of some rows of a matrix, on the matrix's own device."""
    with on_gpu_of(matrix):
        return matrix[convert_like(rows, matrix)]


def read_rows(blocks: Sequence[NumberedBlock], ids: np.ndarray) -> np.ndarray:
    """Return the vectors with these ids, as floats on the host."""
    out = np.empty((len(ids), blocks[0].vectors.shape[1]), float_type(*(block.vectors for block in blocks)))
    for block, positions, rows in locate(blocks, ids):
        out[positions] = to_host(take_rows(block.vectors, rows))
    return out


def sample_ids(n_rows: int, count: int) -> np.ndarray:
    """Return a seeded random sample of at most `count` ids, in order. Even steps could match a period in the rows."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(count, n_rows), replace=False))


def make_resident(backend: Backend, blocks: list[NumberedBlock]) -> list[NumberedBlock]:
    """Return the blocks with as much of them copied to the backend's device as fits there."""
    if all(backend.holds(block.vectors) for block in blocks):
        return blocks
    spare_bytes = backend.spare_bytes()
    point_bytes = [sum(matrix.nbytes for matrix in block.points or ()) for block in blocks]
    if sum(point_bytes) + sum(block.vectors.nbytes for block in blocks) <= spare_bytes:
        resident = [_join_on_device(backend, blocks)]
    else:
        # Points are read for every row and vectors for few, so only points are copied, while there is room.
        resident = [
            replace(block, points=RowPoints(*map(backend.to_device, block.points)))
            if block.points and bytes_so_far <= spare_bytes
            else block
            for block, bytes_so_far in zip(blocks, np.cumsum(point_bytes), strict=True)
        ]
    backend.wait()  # Later searches may come on other streams.
    return resident


def _join_on_device(backend: Backend, blocks: list[NumberedBlock]) -> NumberedBlock:
    """Return one block on the backend's device that holds the rows of all the blocks."""
    xp = backend.xp
    all_points = [block.points for block in blocks if block.points]
    points = RowPoints(*map(backend.join, zip(*all_points, strict=True))) if all_points else None
    ids = None
    if any(block.ids is not None for block in blocks):
        ids = xp.concatenate([block.ids_in(backend, slice(0, len(block.vectors))) for block in blocks])
    return NumberedBlock(backend.join([block.vectors for block in blocks]), 0, ids, points)


def with_head_norms(backend: Backend, block: NumberedBlock, weights: np.ndarray) -> NumberedBlock:
    """Return a block that has points with its `head_norms` on the device, for coordinates with these weights."""
    assert block.points is not None
    heads, tails = block.points
    if backend.holds(heads):
        heads = heads.astype(backend.SIZES.head_type, copy=False)
    norms = head_norms(backend, backend.to_device(heads), weights)
    return replace(block, points=RowPoints(heads, tails), head_norms=norms)


def is_ready(backend: Backend, matrix: Array, dtype: type) -> bool:
    """Return whether the backend's operations can read `matrix` as `dtype` where it is, without a copy."""
    return backend.holds(matrix) and matrix.dtype == dtype and matrix.flags.c_contiguous


def fetch(backend: Backend, matrix: Array, rows: Array, dtype: type) -> tuple[Array, Array]:
    """Return a copy on the device of just the listed rows of a matrix, as `dtype`, and their numbers in that copy."""
    distinct, places = np.unique(to_host(rows), return_inverse=True)
    return on_device(backend, take_rows(matrix, distinct), dtype), backend.to_device(places)
