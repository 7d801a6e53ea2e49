"""The rows of an index, in blocks, on the host or on a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..backends import Array, Backend, convert_like, device_of, on_gpu_of, run, to_host, use_device
from ..distances import Metric, check_values, float_type, on_device
from .summaries import summarize


@dataclass(frozen=True, eq=False)
class Block:
    """Vectors, often mapped from a file. With `summaries` they are taken as checked, and are not read."""

    vectors: Array
    summaries: dict[str, Array] = field(default_factory=dict)
    live: np.ndarray | None = None  # False for a row that is deleted, and has no id

    def __len__(self) -> int:
        return len(self.vectors) if self.live is None else int(self.live.sum())


def summarized(block: Block, metric: Metric, n_jobs: int | None = None) -> Block:
    """Summaries are made where the vectors are."""
    if block.summaries:
        return block
    vectors = block.vectors
    with use_device(device_of(vectors)) as backend:

        def one(piece: slice) -> dict[str, Array]:
            return summarize(
                backend, check_values(on_device(backend, vectors[piece], float_type(vectors)), "x"), metric
            )

        parts = run(backend, one, np.full(len(vectors), vectors.shape[1] // 2 + 1), n_jobs) or [one(slice(0))]
        summaries = {name: backend.xp.concatenate([part[name] for part in parts]) for name in parts[0]}
        backend.wait()  # a search may come on any stream
        return replace(block, summaries=summaries)


@dataclass(frozen=True, eq=False)
class NumberedBlock:
    """A block as a search reads it. Arrays that are not on the search's device are sent as needed."""

    vectors: Array
    summaries: dict[str, Array]
    first_id: int
    ids: Array | None  # only where rows are deleted: −1 for those

    def ids_of(self, backend: Backend, rows: Array) -> Array:
        if self.ids is not None:
            return backend.to_device(self.ids)[rows]
        return rows + self.first_id if self.first_id else rows


def number(blocks: Sequence[Block]) -> list[NumberedBlock]:
    placed, first = [], 0
    for block in blocks:
        ids = None if block.live is None else np.where(block.live, np.cumsum(block.live) + (first - 1), -1)
        placed.append(NumberedBlock(block.vectors, block.summaries, first, ids))
        first += len(block)
    return placed


def make_resident(backend: Backend, blocks: list[NumberedBlock]) -> list[NumberedBlock]:
    """Keep on a GPU what fits: everything as one block; else the summaries of as many blocks as possible."""
    if all(backend.holds(block.vectors) for block in blocks):
        return blocks
    resident = _copy_what_fits(backend, blocks)
    backend.wait()  # later searches may come on other streams
    return resident


def _copy_what_fits(backend: Backend, blocks: list[NumberedBlock]) -> list[NumberedBlock]:
    spare = backend.spare_bytes()
    sizes = [sum(summary.nbytes for summary in block.summaries.values()) for block in blocks]
    if sum(sizes) + sum(block.vectors.nbytes for block in blocks) <= spare:
        summaries = {
            name: backend.join([block.summaries[name] for block in blocks]) for name in blocks[0].summaries
        }
        ids = None
        if any(block.ids is not None for block in blocks):
            ids = backend.xp.concatenate(
                [b.ids_of(backend, backend.xp.arange(len(b.vectors))) for b in blocks]
            )
        return [NumberedBlock(backend.join([block.vectors for block in blocks]), summaries, 0, ids)]
    return [
        replace(
            block, summaries={name: backend.to_device(summary) for name, summary in block.summaries.items()}
        )
        if size <= spare
        else block
        for block, size in zip(blocks, np.cumsum(sizes), strict=True)
    ]


def is_ready(backend: Backend, matrix: Array, dtype: type) -> bool:
    """Return whether the backend's operations can read `matrix` as `dtype` where it is, without a copy."""
    return backend.holds(matrix) and matrix.dtype == dtype and matrix.flags.c_contiguous


def fetch(backend: Backend, matrix: Array, rows: Array, dtype: type) -> tuple[Array, Array]:
    """A matrix on the device that holds those rows, and where in it they are."""
    if is_ready(backend, matrix, dtype):
        return backend.to_device(matrix), rows
    distinct, places = np.unique(to_host(rows), return_inverse=True)
    with on_gpu_of(matrix):
        chosen = matrix[convert_like(distinct, matrix)]
    return on_device(backend, chosen, dtype), backend.to_device(places)
