"""Force histograms of axis-aligned boxes, in closed form."""

import numpy as np

from fhdgpu.runtime import Array, Backend, operation

from .. import Bins

#: A stretch of a ray shorter than this fraction of its distance is integrated by quadrature: the closed form cancels.
SHORT_STRETCH = 0.01
#: The three-point Gauss rule on [−½, ½] has its outer nodes at plus and minus this.
GAUSS_NODE = 0.15**0.5


@operation
def box_forces(backend: Backend, corners: Array, pairs: np.ndarray, bins: Bins, caps: np.ndarray) -> Array:
    """Return the (pairs, forces, directions) float64 force histograms of pairs of axis-aligned boxes.

    `corners` is (boxes, 4) float64: the least x and y, then the greatest, with y up. `pairs` is (pairs, 2)
    int64: the indices of the argument and the referent. A bin says how strongly the argument lies in the
    bin's direction from the referent. `bins` has the directions' unit vectors, and each force's r in 1 /
    distanceʳ. A force that it marks as *hybrid* is 1 / max(distance, cap)², with the pair's entry of the
    (pairs,) `caps`.
    """
