"""What the user asks of a detection: its pose, its score and agreement, their number, and the region to search."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..parameters import check_range
from .imaging.transforms import Pose
from .proposals.proposal import PoseLimits
from .verification.confidence import VerifiedPose


class Limits(NamedTuple):
    """The limits of one search, which are named as in `Detector`."""

    poses: PoseLimits
    max_count: int | None
    least_score: float
    least_agreement: float

    def objection(self, found: VerifiedPose, view_size: float) -> str:
        """Return why a candidate is rejected, or an empty string. `view_size` is its view's, as in the catalog."""
        scale = found.pose.size / view_size
        agreement = found.measures.agreement
        if found.score < self.least_score:
            return found.doubt
        if not self.poses.allows_scale(scale, is_rough=False):
            return f"its scale of {scale:.2f} is outside `scales`"
        if agreement < self.least_agreement:
            return f"its agreement of {agreement:.2f} is below `least_agreement`"
        return self.turn_objection(found.pose)

    def turn_objection(self, pose: Pose) -> str:
        """Return why a pose's angle or mirroring is not allowed, or an empty string."""
        if not self.poses.allows_factor(pose.factor, is_rough=False):
            return f"its angle of {pose.angle:.0f}° is outside `angles`"
        return "it is mirrored" if pose.mirrored and not self.poses.mirror else ""


def region_window(region: Sequence[int] | None, shape: Sequence[int]) -> tuple[int, int, int, int]:
    """Return the left, top, width and height of the part of a region that is inside a scene of this shape."""
    if region is None:
        return 0, 0, shape[1], shape[0]
    corner, sides = np.reshape(checked_numbers("region", region, 4, -1e9, 1e9), (2, 2))
    (left, top), (right, bottom) = (
        np.clip([corner, corner + sides], 0, shape[::-1]).round().astype(int).tolist()
    )
    if left >= right or top >= bottom:
        raise ValueError(f"`region` holds no pixel of this scene, which is {shape[1]} × {shape[0]}.")
    return left, top, right - left, bottom - top


def checked_numbers(name: str, values: Any, count: int, low: float, high: float) -> Any:
    """Return a parameter as a tuple of floats. Raise ValueError unless it is `count` numbers within a range."""
    if not isinstance(values, Sequence | np.ndarray) or len(values) != count:
        raise ValueError(f"{name} must be {count} numbers, not {values!r}.")
    for value in values:
        check_range(name, value, low, high)
    return tuple(map(float, values))
