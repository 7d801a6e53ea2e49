"""This module tries to explain every difference between two images by an edit."""

from typing import NamedTuple

import cv2
import numpy as np

from .alignment import Alignment, propose_alignments, resize
from .decoded import DecodedImage
from .differences import Differences, Tolerance, measure_differences
from .margins import Margin, classify_margin, inside_frame, without_seam
from .tones import Tones, match_tones
from .watermarks import find_watermark

# A crop keeps at least this fraction of the area. A smaller part counts as another image.
_MIN_CROPPED_FRACTION = 0.45
# Up to this ratio between the scales of the two axes is an error of registration, and not a stretch.
_MAX_UNNOTICED_STRETCH = 1.012
# Even the coarsest JPEG adds less noise than this many gray levels.
_MAX_COMPRESSION_NOISE = 3.0
# The smoothed opacities of two copies differ by at most this, out of 255.
_MAX_ALPHA_DIFFERENCE = 32


class EditEvidence(NamedTuple):
    """This record says how two aligned images differ. `alignment` defines the base and the other image."""

    alignment: Alignment
    margins: tuple[Margin, Margin]  # what the base shows beyond the other image, and the reverse
    tones: Tones
    differences: Differences
    unmarked: int  # 1 if the other image has a watermark, -1 if the base has, else 0

    def edits(self, of_base: bool) -> tuple[str, ...]:
        """Return the names of the edits that make the base out of the other image, or the reverse if not `of_base`."""
        own_margin, other_margin = self.margins if of_base else self.margins[::-1]
        edits = {
            "resized": self.alignment.is_resized,
            "cropped": other_margin is not Margin.NONE,
            "padded": own_margin is not Margin.NONE,
            "mirrored": self.alignment.is_mirrored,
            "turned": self.alignment.is_rotated,
            "brightened": self.tones.is_changed,
            "watermarked": self.unmarked == (-1 if of_base else 1),
        }
        return tuple(name for name, is_made in edits.items() if is_made) or ("recompressed",)


def examine(base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray) -> EditEvidence | None:
    """Return how two images differ, or None if a difference remains that no edit explains."""
    least_noise = np.inf
    for alignment in propose_alignments(base, other, rough_pose):
        evidence = _gather_evidence(base, other, alignment)
        # A worse alignment gets no second chance, since its noise could hide what the better one showed.
        if evidence is None or evidence.differences.noise >= least_noise:
            continue
        least_noise = evidence.differences.noise
        are_changes_explained = evidence.unmarked or not evidence.differences.changed.any()
        if are_changes_explained and not evidence.differences.is_noisy:
            return evidence
    return None


def _gather_evidence(base: DecodedImage, other: DecodedImage, alignment: Alignment) -> EditEvidence | None:
    """Compare two images in one alignment. Return None if their frames or their transparency rule a copy out."""
    framing = _compare_frames(base, other, alignment)
    if framing is None:
        return None
    valid, margins = framing
    if not _have_same_transparency(base, other, alignment, valid):
        return None
    tones = match_tones(resize(base.rgb, alignment.base_size), alignment.lay_over_base(other.rgb), valid)
    is_freely_fitted = alignment.is_tilted or (tones.is_changed and not alignment.is_whole)
    tolerance = Tolerance(
        max(base.jpeg_step, other.jpeg_step), alignment.is_resampled, is_freely_fitted, tones.is_changed
    )
    differences = measure_differences(tones.first, tones.second, valid, tolerance)
    if (differences.is_noisy or differences.changed.any()) and differences.noise < _MAX_COMPRESSION_NOISE:
        # An earlier compression may have been coarser than the files' own.
        step = max(base.coarsest_step(), other.coarsest_step())
        if step > tolerance.jpeg_step + 1:
            differences = measure_differences(
                tones.first, tones.second, valid, tolerance._replace(jpeg_step=step)
            )
    unmarked = 0
    if not differences.is_noisy and differences.changed.any():
        unmarked = find_watermark(tones.first, tones.second, differences.changed, valid)
    return EditEvidence(alignment, margins, tones, differences, unmarked)


def _compare_frames(
    base: DecodedImage, other: DecodedImage, alignment: Alignment
) -> tuple[np.ndarray, tuple[Margin, Margin]] | None:
    """Return the uint8 mask of the base's pixels to compare, and the base's and the other image's margin.

    Return None if the framing rules a copy out: both show something the other lacks, the crop is too small, or the
    image is stretched in a way that no edit explains.
    """
    if alignment.is_whole:
        return np.ones(alignment.base_size[::-1], np.uint8), (Margin.NONE, Margin.NONE)
    base_inside = inside_frame(alignment.pose, alignment.base_size, alignment.other_size)
    other_inside = inside_frame(np.linalg.inv(alignment.pose), alignment.other_size, alignment.base_size)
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
    valid = without_seam(base_inside)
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
