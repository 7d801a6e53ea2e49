"""The record that every source of poses hands to verification."""

from typing import NamedTuple

from ..imaging.transforms import Pose

#: Objects are not looked for below this square root of their area in the scene, in pixels.
MIN_OBJECT_SIZE = 16


class Proposal(NamedTuple):
    """A pose of a view that is worth verifying."""

    view: int
    pose: Pose
    support: float = 0.0  # from 0 to 1: how sure its source already is
