"""Confirming on aligned pixels that two files show one image, and deciding whether one replaces the other."""

import numpy as np

from .alignment import TURNS, nearest_turn, pixel_scale, turn, turn_edits
from .decoded import DecodedImage
from .examination import Match, examine
from .reproduction import vote_on_source


def compare(first: DecodedImage, second: DecodedImage, rough_pose: np.ndarray) -> Match | None:
    """Return how two images match, or None if a difference remains that no edit explains.

    `rough_pose` is a 3 × 3 affine map from the first image to the second, each taken as the unit square.
    """
    for pose in TURNS:
        if _have_same_pixels(first, second, pose):
            holds_all = second.extras <= first.extras, first.extras <= second.extras
            # A lossless file with a lossy one's pixels was made from it.
            vote = holds_all[0] - holds_all[1] or (first.jpeg_step > 0) - (second.jpeg_step > 0)
            replaces = holds_all[0] and vote >= 0, holds_all[1] and vote <= 0
            return Match(0.0, turn_edits(pose), vote, is_plain=True, replaces=replaces)
    # Edited copies are compared on the 8-bit first frame only, and `hidden` says what a file has beyond that.
    if first.hidden.has_more_frames or second.hidden.has_more_frames:
        return None
    if first.hidden.is_deep and second.hidden.is_deep:
        return None  # Both have over 8 bits a sample, and may differ in levels that are too fine to show.
    # The image with the coarser pixels must be the base. A scale of 1 or more means that the first has them.
    if pixel_scale(rough_pose, first, second) >= 1:
        return _compare_edited(first, second, rough_pose)
    match = _compare_edited(second, first, np.linalg.inv(rough_pose))
    return None if match is None else match.reversed()


def _have_same_pixels(first: DecodedImage, second: DecodedImage, pose: np.ndarray) -> bool:
    """Return whether two files are equal under a turn: in color and transparency, in every frame and at full depth."""
    if first.hidden != second.hidden or (first.hidden.digest and pose is not TURNS[0]):
        return False
    # The middle rows rule out most pairs at once.
    middle = len(first.gray) // 2
    return (
        np.array_equal(first.gray[middle : middle + 1], turn(second.gray, pose)[middle : middle + 1])
        and np.array_equal(first.rgb, turn(second.rgb, pose))
        and (first.alpha is None) == (second.alpha is None)
        and (second.alpha is None or np.array_equal(np.asarray(first.alpha), turn(second.alpha, pose)))
    )


def _compare_edited(base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray) -> Match | None:
    """Return how two images with different pixels match, or None. `base` is the one with the coarser pixels."""
    match = examine(base, other, rough_pose)
    if match is None or not match.is_plain:
        return match
    vote = vote_on_source(base, other, nearest_turn(rough_pose))
    # Once it is reproduced, a change of sharpness is known to come from compression.
    edits = tuple(edit for edit in match.edits if not vote or edit not in ("sharpened", "blurred"))
    return match._replace(
        edits=edits or ("recompressed",), vote=vote or match.vote, replaces=(vote > 0, vote < 0)
    )
