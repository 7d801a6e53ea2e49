"""The sizes of work that suit each device. Code above the backends reads them instead of asking for the
device.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """These are the sizes into which a device's work is split. None of them changes a result."""

    #: The most queries in one scan of an index.
    scan_queries: int
    #: The most queries that `scan_rows` takes. More share each pass over the rows by `near_pairs`.
    few_queries: int
    #: The pairs of a row and a posed query in a scan's first tile, whose bounds cannot yet prune anything.
    first_tile_pairs: int
    #: The least and the greatest factor by which a scan's tiles grow. Few queries take the greatest.
    tile_growth: tuple[int, int]
    #: Whether a search also prunes by the codes of `search/codes.py`, whose loops run only on the host.
    uses_codes: bool
    #: The rows in one tile of a table of distances, where pairs are compared one at a time.
    paired_rows: int
    #: The posed queries that share one pass over the rows of a table of distances.
    table_queries: int
    #: The side of one tile of the classifier's table of squared distances.
    product_tile: int
    #: How many batches of Fourier transforms share the driver's budget, so that each stays in the cache.
    transform_batches: int
    #: The side of a matrix product that is large enough to show the device's peak speed.
    peak_side: int
    #: Whether the device needs a benchmark's large workloads to be kept busy.
    large_workloads: bool


#: Tuned for the caches: a scan's coarse summaries and a tile's rows stay in the L2 cache.
CPU_SIZES = Sizes(
    scan_queries=1024,
    few_queries=5,
    first_tile_pairs=0,
    tile_growth=(2, 2),
    uses_codes=True,
    paired_rows=128,
    table_queries=32,
    product_tile=256,
    transform_batches=8,
    peak_side=1536,
    large_workloads=False,
)

#: Chosen for few launches: launching a tile costs more than a few queries' wasted distances.
GPU_SIZES = Sizes(
    scan_queries=4096,
    few_queries=32,
    first_tile_pairs=16_384,
    tile_growth=(4, 64),
    uses_codes=False,
    paired_rows=65_536,
    table_queries=64,
    product_tile=1 << 20,
    transform_batches=1,
    peak_side=8192,
    large_workloads=True,
)
