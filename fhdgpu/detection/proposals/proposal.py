"""The record that every source of poses hands to verification, and the user's limits on poses."""

from typing import NamedTuple

import numpy as np

from ..imaging.transforms import Pose

#: Objects are not looked for below this square root of their area in the scene, in pixels.
MIN_OBJECT_SIZE = 16
#: A measured scale may lie outside a range of scales by this factor.
SCALE_TOLERANCE = 1.1

# By how much refinement may change a rough pose's scale, and its angle in degrees.
_ROUGH_SCALE_TOLERANCE = 1.4
_ROUGH_ANGLE_TOLERANCE = 20


class Proposal(NamedTuple):
    """A pose of a view that is worth verifying."""

    view: int
    pose: Pose
    support: float = 0.0  # from 0 to 1: how sure its source already is


class PoseLimits(NamedTuple):
    """The poses that a search is limited to. The fields are those of `Detector`."""

    scales: tuple[float, float] = (0.0, np.inf)
    angles: tuple[float, float] = (0.0, 360.0)
    mirror: bool = True

    def allows_scale(self, scale: float | np.ndarray, is_rough: bool = True) -> np.ndarray:
        """Return whether a scale is within the limits or, if it `is_rough`, could be refined to one that is."""
        tolerance = _ROUGH_SCALE_TOLERANCE if is_rough else SCALE_TOLERANCE
        return np.logical_and(self.scales[0] / tolerance <= scale, scale <= self.scales[1] * tolerance)

    def allows_factor(self, factor: complex | np.ndarray, is_rough: bool = True) -> np.ndarray:
        """Return the same for the angle of a complex factor. The range runs counter-clockwise, and may pass 0."""
        tolerance = _ROUGH_ANGLE_TOLERANCE if is_rough else 1
        first, last = self.angles
        width = last - first if last >= first else (last - first) % 360
        return (-np.angle(factor, deg=True) - first + tolerance) % 360 <= width + 2 * tolerance
