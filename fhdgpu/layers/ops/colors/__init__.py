"""CIE L*a*b* channels, and their color histogram."""

from fhdgpu.runtime import Array, Backend, Batch, operation

#: The square root of a color bin's count is rounded to this many parts of a unit. Sums of integers do not depend
#: on their order, so every device and every batch gives the same bits.
COLOR_ROOT_PARTS = 16


@operation
def to_lab(backend: Backend, objects: Batch) -> Array:
    """Convert RGBA objects to CIE L*a*b*, as the (3, pixels) uint8 planes 2.54 L*, a* + 128 and b* + 128.

    Pixels outside the objects get `OUTSIDE`, which is 255, in every plane.
    """


@operation
def color_histograms(backend: Backend, lab: Array, objects: Batch, weight: float = 1.0) -> Array:
    """Return (images, bins) float32 color histograms, each adding up to `weight`, or to 0 if it is empty.

    `lab` is `to_lab(objects)`, and `objects` says which pixels belong to which image. Each pixel is split
    between the eight bins around its color. The square root of each bin's area is taken, so that a small
    patch of a rare color counts.
    """
