"""This module confirms on aligned pixels that two files show one image, and says which is the better copy."""

from dataclasses import dataclass, replace

import numpy as np

from .alignment import pixel_scale
from .decoded import DecodedImage
from .examination import examine
from .preference import Preference, prefer_edited, prefer_identical


@dataclass(frozen=True)
class Match:
    """A match says that two files show one image, how they differ, and which to keep."""

    is_identical: bool
    preference: Preference
    distance: float = 0.0  # the root mean square difference of the aligned images, from 0 to 1
    first_edits: tuple[str, ...] = ()  # the edits that make the first file out of the second
    second_edits: tuple[str, ...] = ()  # and the reverse

    def reversed(self) -> "Match":
        """Return the match of the second file with the first."""
        preference = self.preference._replace(side=-self.preference.side)
        return replace(
            self, preference=preference, first_edits=self.second_edits, second_edits=self.first_edits
        )


def compare(first: DecodedImage, second: DecodedImage, rough_pose: np.ndarray | None) -> Match | None:
    """Return how two images match, or None if they are not copies, which means that each may show something of its own.

    `rough_pose` is a 3 × 3 affine map from the first image to the second, each taken as the unit square. Without one,
    only identical pixels match.
    """
    if first.has_same_pixels(second):
        return Match(is_identical=True, preference=prefer_identical(first, second))
    # Edited copies are compared on the 8-bit first frame only, and `hidden` says what a file has beyond that.
    if rough_pose is None or first.hidden.has_more_frames or second.hidden.has_more_frames:
        return None
    if first.hidden.is_deep and second.hidden.is_deep:
        return None  # Both have over 8 bits a sample, and may differ in levels that are too fine to show.
    # The image with the coarser pixels must be the base. A scale of 1 or more means that the first has them.
    if pixel_scale(rough_pose, first, second) >= 1:
        return _compare_edited(first, second, rough_pose)
    match = _compare_edited(second, first, np.linalg.inv(rough_pose))
    return None if match is None else match.reversed()


def _compare_edited(base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray) -> Match | None:
    """Return how two images with different pixels match, or None. `base` is the one with the coarser pixels."""
    evidence = examine(base, other, rough_pose)
    if evidence is None:
        return None
    preference = prefer_edited(base, other, evidence)
    if preference is None:
        return None
    return Match(
        is_identical=False,
        preference=preference,
        distance=evidence.differences.root_mean_square / 255,
        first_edits=evidence.edits(of_base=True),
        second_edits=evidence.edits(of_base=False),
    )
