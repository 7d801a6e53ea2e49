"""Force histograms and enclosure of polygons, along evenly spaced lines."""

from typing import NamedTuple

import numpy as np

from fhdgpu.runtime import Array, Backend, operation

from .. import Bins

#: This many evenly spaced lines sample a pair of polygons in each direction. It keeps histograms within about 0.2%.
POLYGON_LINES = 64
#: A line lies this far across its strip: just off the middle, so that it never runs along an edge at a round number.
LINE_PHASE = 0.5 + 1e-6
#: Two objects are in contact if their gap is less than this fraction of their size.
CONTACT_FRACTION = 1e-9


class Polygons(NamedTuple):
    """This record holds valid polygons with any number of parts and holes, on the device. Here y points up.

    Outer rings run counter-clockwise and holes clockwise.
    """

    vertices: Array  # (vertices, 2) float64 x and y, relative to the polygon's center
    successors: Array  # (vertices,) int64: the next vertex of the ring, counted within the polygon
    starts: Array  # (polygons + 1,) int64: each polygon's first vertex
    extents: Array  # (polygons, 4) float64: the bounding box's center x and y, half width and half height


@operation
def polygon_forces(
    backend: Backend, polygons: Polygons, pairs: np.ndarray, bins: Bins, caps: np.ndarray
) -> Array:
    """Return the (pairs, forces, directions) float64 force histograms of pairs of `polygons`.

    `pairs` is (pairs, 2) int64: the indices of the argument and the referent. A bin says how strongly the
    argument lies in the bin's direction from the referent. `bins` has the directions' unit vectors, and each
    force's r in 1 / distanceʳ. A force that it marks as *hybrid* is 1 / max(distance, cap)², with the pair's
    entry of the (pairs,) `caps`. Where overlap makes a force infinite, the result has no meaning.
    """


@operation
def polygon_enclosure(
    backend: Backend, polygons: Polygons, pairs: np.ndarray, directions: np.ndarray
) -> Array:
    """Return (pairs, directions, 2) float64 fractions of the argument that the referent encloses or meets.

    `pairs` is (pairs, 2) int64: the indices in `polygons` of the argument and the referent. `directions` is
    (directions, 2) cosines and sines. A point is *enclosed* if it lies between the referent's first and last
    point on its line in that direction, and *met* if that line meets the referent at all.
    """


def estimate_common_area(polygons: Polygons, a: int, b: int, directions: np.ndarray) -> float:
    """Return the area that two of the host's `polygons` share, as the mean over lines in each unit direction.

    Each is filled by the even-odd rule, so it need not be valid. This runs on the CPU.
    """
    from . import cpu  # Numba is slow to load.

    return cpu.estimate_common_area(polygons, a, b, directions)
