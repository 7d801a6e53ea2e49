"""Turning the modes of mean shift into regions, as EDISON does."""

from fhdgpu.runtime import Backend, Batch, operation

#: Filtered colors closer than this, a tenth of a unit, are one color: the filter settles no more closely.
SAME_COLOR = 7
#: Similar neighboring regions are fused in this many rounds, before small ones are merged.
FUSING_ROUNDS = 2


@operation
def merge_regions(
    backend: Backend, modes: Batch, range_radius: int, min_size: int, by_first: bool = False
) -> Batch:
    """Segment the colors `modes` from `mean_shift_filter` into regions, and return each pixel's region.

    A region is named by the int32 index of its first pixel within the image, and −1 is outside the object.
    Connected pixels of one color start as a region, with their mean color or, if `by_first`, their first
    pixel's. Neighbors closer in color than half of `range_radius`, which is in the units of `modes`, are
    fused. Then regions under `min_size` pixels join the neighbor that is closest in color.
    """
