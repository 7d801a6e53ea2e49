"""Sharing a search between threads: by queries if there are many, else by rows."""

import functools
from collections.abc import Callable

import numpy as np

from ..backends import Backend, NeighborArrays, map_threads, offsets_of, run
from ..distances import Comparator
from .blocks import NumberedBlock
from .scan import Scan

Offer = Callable[[Scan], None]


def sweeps(blocks: list[NumberedBlock], n_shares: int) -> list[Offer]:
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
    comparator: Comparator,
    start: Callable[[slice], Scan],
    offers: list[Offer],
    threads: int,
    found: NeighborArrays,
) -> None:
    """For each piece of the queries, `start` a scan for each offer, and put the nearest of all in `found`."""
    count, k = found.ids.shape

    def fill(own: slice) -> None:
        def scanned(offer: Offer) -> Scan:
            offer(scan := start(own))
            return scan

        best, *others = map_threads(scanned, offers, threads)
        for other in others:
            best.absorb(other)
        backend.sort_nearest(
            best.nearest,
            comparator.angles,
            comparator.mirrors,
            NeighborArrays(*(part[own] for part in found)),
        )

    # A scan holds its queries in every pose.
    size = max(16 * backend.BUDGET // (comparator.n_poses * max(comparator.width, 1) + 4 * k), 1)
    size = min(size, backend.SIZES.scan_queries)
    sharers = threads if len(offers) == 1 else 1
    n_pieces = -(-count // (size * sharers)) * sharers
    run(backend, fill, np.full(count, backend.BUDGET // -(-count // n_pieces)), sharers)
