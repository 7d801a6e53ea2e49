"""Confirming on aligned pixels that two files show one image, and saying which is the better copy."""

from dataclasses import dataclass, replace

import numpy as np

from .alignment import pixel_scale
from .decoded import DecodedImage
from .examination import examine
from .preference import Preference, prefer_edited, prefer_identical


@dataclass(frozen=True)
class Match:
    """Two files that show one image."""

    is_identical: bool
    preference: Preference
    distance: float = 0.0  # the root mean square difference of the aligned images, from 0 to 1
    edits: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # what makes each one out of the other

    def reversed(self) -> "Match":
        """Return the match of the second file with the first."""
        preference = self.preference._replace(side=-self.preference.side)
        return replace(self, preference=preference, edits=(self.edits[1], self.edits[0]))


def compare(first: DecodedImage, second: DecodedImage, rough_pose: np.ndarray | None) -> Match | None:
    """Return how two images match, or None if deleting either could lose something."""
    if first.has_same_pixels(second):
        return Match(True, prefer_identical(first, second))
    if rough_pose is None or first.hidden.has_more_frames or second.hidden.has_more_frames:
        return None
    if first.hidden.is_deep and second.hidden.is_deep:
        return None  # They may differ in levels that are too fine to show.
    if pixel_scale(rough_pose, first, second) >= 1:
        return _compare_edited(first, second, rough_pose)
    match = _compare_edited(second, first, np.linalg.inv(rough_pose))
    return None if match is None else match.reversed()


def _compare_edited(base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray) -> Match | None:
    findings = examine(base, other, rough_pose)
    if findings is None:
        return None
    preference = prefer_edited(base, other, findings)
    if preference is None:
        return None
    edits = findings.edits(of_base=True), findings.edits(of_base=False)
    return Match(False, preference, findings.differences.root_mean_square / 255, edits)
