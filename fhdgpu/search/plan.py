"""Sharing a search between threads: by queries if there are many, else by rows."""

import functools
from collections.abc import Callable

import numpy as np

from ..backends import Array, Backend, map_threads, offsets_of, run
from ..distances import Comparison
from .blocks import Placed
from .scan import Scan

Offer = Callable[[Scan], None]

_MOST_QUERIES = 512  # in one scan on the CPU: their outlines stay in the second-level cache


def sweeps(blocks: list[Placed], n_shares: int) -> list[Offer]:
    """Sweeps over equal shares of the rows."""
    starts = offsets_of([len(block.vectors) for block in blocks])
    cuts = starts[-1] * np.arange(n_shares + 1) // n_shares
    return [
        functools.partial(
            Scan.sweep,
            spans=[
                (block, max(low - first, 0), min(high - first, len(block.vectors)))
                for block, first in zip(blocks, starts.tolist(), strict=False)
            ],
        )
        for low, high in zip(cuts.tolist(), cuts[1:].tolist(), strict=False)
    ]


def fill_nearest(
    backend: Backend,
    comparison: Comparison,
    start: Callable[[slice], Scan],
    offers: list[Offer],
    threads: int,
    found: list[Array],
) -> None:
    """For each piece of the queries, `start` a scan for each offer of rows, and keep the nearest of all.

    Their distances, ids and poses go to `found`.
    """
    count, k = found[0].shape

    def fill(own: slice) -> None:
        def scanned(offer: Offer) -> Scan:
            offer(scan := start(own))
            return scan

        best, *others = map_threads(scanned, offers, threads)
        for other in others:
            best.absorb(other)
        backend.sort_nearest(best.nearest, *(part[own] for part in found))

    # A scan holds its queries in every pose.
    size = max(16 * backend.BUDGET // (comparison.n_poses * max(comparison.width, 1) + 4 * k), 1)
    size = min(size, _MOST_QUERIES if backend.THREADED else 8 * _MOST_QUERIES)
    sharers = threads if len(offers) == 1 else 1
    n_pieces = -(-count // (size * sharers)) * sharers
    run(backend, fill, np.full(count, backend.BUDGET // -(-count // n_pieces)), sharers)
