"""The sizes of work that suit each device. The features read them instead of asking for the device."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """These are the sizes into which a device's work is split. None of them changes a result."""

    #: The most posed queries in one scan of an index.
    scan_queries: int
    #: The pairs of a query and a row in a scan's first stage, when no threshold can prune anything yet.
    first_stage_pairs: int
    #: The factor by which the stages of a single query grow. With more queries it falls to 2.
    stage_growth: int
    #: Whether a scan puts off exact distances until its thresholds have fallen. That saves memory traffic, but takes
    #: many small steps.
    defers_distances: bool
    #: The type in which the device multiplies the heads of a search's points fastest.
    head_type: str
    #: The rows in one tile of a table of distances, where pairs are compared one at a time.
    paired_rows: int
    #: The posed queries that share one pass over the rows of a table of distances.
    table_queries: int
    #: How many batches of Fourier transforms share the driver's budget, so that each stays in the cache.
    transform_batches: int
    #: The side of a matrix product that is large enough to show the device's peak speed.
    peak_side: int
    #: Whether the device needs a benchmark's large workloads to be kept busy.
    large_workloads: bool


#: Tuned for the caches.
CPU_SIZES = Sizes(
    scan_queries=1024,
    first_stage_pairs=256,
    stage_growth=4,
    defers_distances=True,
    head_type="int16",
    paired_rows=128,
    table_queries=256,
    transform_batches=8,
    peak_side=1536,
    large_workloads=False,
)

#: Chosen for few launches: launching a tile costs more than a few queries' wasted distances.
GPU_SIZES = Sizes(
    scan_queries=4096,
    first_stage_pairs=16_384,
    stage_growth=64,
    defers_distances=False,
    head_type="float16",
    paired_rows=65_536,
    table_queries=64,
    transform_batches=1,
    peak_side=8192,
    large_workloads=True,
)
