"""Trying to explain every difference between two images by an edit."""

from typing import NamedTuple

import cv2
import numpy as np

from .alignment import Alignment, inside_frame, propose_alignments, resize
from .decoded import DecodedImage
from .differences import Tolerance, measure_differences
from .margins import SEAM, Margin, classify_margin
from .tones import match_tones
from .watermarks import find_watermark

# A crop keeps at least this fraction of the area. A smaller part counts as another image.
_MIN_CROPPED_FRACTION = 0.45
# Up to this ratio between the scales of the two axes is an error of registration, and not a stretch.
_MAX_UNNOTICED_STRETCH = 1.012
# The smoothed opacities of two copies differ by at most this, out of 255.
_MAX_ALPHA_DIFFERENCE = 32
# Some edits have another name when they are undone.
_OPPOSITES = {"cropped": "padded", "padded": "cropped", "sharpened": "blurred", "blurred": "sharpened"}


class Match(NamedTuple):
    """A match says that two files show one image, and how they differ."""

    distance: float  # the root mean square difference of the aligned images, from 0 to 1
    edits: tuple[str, ...]  # those that make the second file of the first; none if their pixels are equal
    vote: int  # for the likelier original
    is_plain: bool  # whether the edits leave it possible that one file replaces the other
    # Whether the first shows all that the second does, at least as well, and the reverse.
    replaces: tuple[bool, ...] = (False, False)

    def reversed(self) -> "Match":
        """Return the match of the second file with the first."""
        # An image that is both cropped and padded is so from either side.
        opposites = {edit: opposite for edit, opposite in _OPPOSITES.items() if opposite not in self.edits}
        edits = tuple(opposites.get(edit, edit) for edit in self.edits)
        return Match(self.distance, edits, -self.vote, self.is_plain, self.replaces[::-1])


def examine(base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray) -> Match | None:
    """Return how two images match, or None if a difference remains that no edit explains.

    `base` is the one with the coarser pixels.
    """
    least_noise = np.inf
    for alignment in propose_alignments(base, other, rough_pose):
        framing = _compare_frames(base, other, alignment)
        if framing is None or not _have_same_transparency(base, other, alignment, framing[0]):
            continue
        valid, (base_margin, other_margin) = framing
        tones = match_tones(resize(base.rgb, alignment.base_size), alignment.lay_over_base(other.rgb), valid)
        tolerance = Tolerance(
            # Saturating amplifies the noise of compression in the colors.
            jpeg_step=max(base.coarsest_step, other.coarsest_step) * (3 if tones.is_saturated else 1),
            is_resampled=alignment.is_resampled,
            is_freely_fitted=alignment.is_tilted or (tones.is_changed and not alignment.is_whole),
            is_retoned=tones.is_changed,
        )
        differences = measure_differences(tones.first, tones.second, valid, tolerance)
        # A worse alignment gets no second chance, since its noise could hide what the better one showed.
        if differences is None or differences.noise >= least_noise:
            continue
        least_noise = differences.noise
        if differences.is_noisy:
            continue
        unmarked = 0
        if differences.changed.any():
            unmarked = find_watermark(tones.first, tones.second, differences.changed, valid)
            if not unmarked:
                continue
        is_made = {
            "resized": alignment.is_resized,
            "cropped": base_margin is not Margin.NONE,
            "padded": other_margin is not Margin.NONE,
            **dict.fromkeys(alignment.turn_edits, True),
            "brightened": tones.is_changed,
            "saturated": tones.is_saturated,
            "sharpened": differences.sharpening < 0,
            "blurred": differences.sharpening > 0,
            "watermarked": unmarked != 0,
        }
        edits = tuple(filter(is_made.get, is_made)) or ("recompressed",)
        vote = unmarked or int(np.sign(base_margin.value - other_margin.value or differences.sharpening))
        is_plain = alignment.is_whole and not (tones.is_changed or tones.is_saturated or unmarked)
        return Match(differences.root_mean_square / 255, edits, vote, is_plain)
    return None


def _compare_frames(
    base: DecodedImage, other: DecodedImage, alignment: Alignment
) -> tuple[np.ndarray, tuple[Margin, Margin]] | None:
    """Return the uint8 mask of the base's pixels to compare, and the base's and the other image's margin.

    Return None if the framing rules a copy out: both show something the other lacks, the crop is too small, or the
    image is stretched in a way that no edit explains.
    """
    if alignment.is_whole:
        return np.ones(alignment.base_size[::-1], np.uint8), (Margin.NONE, Margin.NONE)
    base_inside = inside_frame(alignment.pose, alignment.base_size)
    other_inside = inside_frame(np.linalg.inv(alignment.pose), alignment.other_size)
    margins = (
        classify_margin(resize(base.gray, alignment.base_size), base_inside),
        classify_margin(resize(other.gray, alignment.other_size), other_inside),
    )
    if margins == (Margin.CONTENT, Margin.CONTENT):
        return None
    for margin, inside in zip(margins, (base_inside, other_inside), strict=True):
        if margin is Margin.CONTENT and inside.mean() < _MIN_CROPPED_FRACTION:
            return None
    # An object that widens before a plain background has rotated or is another one; the image was not stretched.
    is_stretched = alignment.stretch > _MAX_UNNOTICED_STRETCH + 1 / min(alignment.base_size)
    if is_stretched and (alignment.is_tilted or Margin.CONTENT not in margins):
        return None
    # Pixels at the edge of either image cannot be compared.
    valid = cv2.erode(base_inside, SEAM, borderValue=0)
    return (valid, margins) if valid.any() else None


def _have_same_transparency(
    base: DecodedImage, other: DecodedImage, alignment: Alignment, valid: np.ndarray
) -> bool:
    """Return False if both have transparency and it differs, as with white drawings that vanish on white."""
    if base.alpha is None or other.alpha is None:
        return True
    base_alpha = cv2.GaussianBlur(resize(base.alpha, alignment.base_size), (5, 5), 1)
    other_alpha = cv2.GaussianBlur(alignment.lay_over_base(other.alpha), (5, 5), 1)
    difference = cv2.absdiff(base_alpha, other_alpha)
    return bool((difference * valid).max() <= _MAX_ALPHA_DIFFERENCE)
