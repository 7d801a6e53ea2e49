"""Explaining every difference between two images by an edit."""

from typing import NamedTuple

import cv2
import numpy as np

from .alignment import Alignment, propose_alignments, resize
from .decoded import DecodedImage
from .differences import Differences, Tolerance, measure_differences
from .margins import Margin, classify_margin, inside_frame, without_seam
from .tones import Tones, match_tones
from .watermarks import find_watermark

_MIN_CROPPED_SHARE = 0.45  # of the area; a smaller part is another picture
_MAX_UNNOTICED_STRETCH = 1.012
_MAX_COMPRESSION_NOISE = 3.0  # gray levels; even the coarsest JPEG adds less
_MAX_ALPHA_DIFFERENCE = 32


class EditEvidence(NamedTuple):
    """How two copies differ. The first of each pair of values is the base's; see `alignment`."""

    alignment: Alignment
    margins: tuple[Margin, Margin]
    tones: Tones
    differences: Differences
    unmarked: int  # 1 if the other image has a watermark, -1 if the base has, else 0

    def edits(self, of_base: bool) -> tuple[str, ...]:
        """Return the edits that make one of the two images out of the other."""
        own_margin, other_margin = self.margins if of_base else self.margins[::-1]
        edits = {
            "resized": self.alignment.is_resized,
            "cropped": other_margin is not Margin.NONE,
            "padded": own_margin is not Margin.NONE,
            "mirrored": self.alignment.is_mirrored,
            "turned": self.alignment.is_turned,
            "brightened": self.tones.is_changed,
            "watermarked": self.unmarked == (-1 if of_base else 1),
        }
        return tuple(name for name, is_made in edits.items() if is_made) or ("recompressed",)


def examine(base: DecodedImage, other: DecodedImage, rough_pose: np.ndarray) -> EditEvidence | None:
    """Return how two images differ, or None if a difference remains that no edit explains."""
    least_noise = np.inf
    for alignment in propose_alignments(base, other, rough_pose):
        findings = _measure(base, other, alignment)
        # A worse alignment gets no second chance, since its noise could hide what the better one showed.
        if findings is None or findings.differences.noise >= least_noise:
            continue
        least_noise = findings.differences.noise
        if not findings.differences.is_noisy and (
            findings.unmarked or not findings.differences.changed.any()
        ):
            return findings
    return None


def _measure(base: DecodedImage, other: DecodedImage, alignment: Alignment) -> EditEvidence | None:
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
    """Return the mask of the base's pixels to compare and both margins; None unless one image holds the other."""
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
        if margin is Margin.CONTENT and inside.mean() < _MIN_CROPPED_SHARE:
            return None
    # An object that widens before a plain background has turned or is another one; the image was not stretched.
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
    layers = resize(base.alpha, alignment.base_size), alignment.lay_over_base(other.alpha)
    difference = cv2.absdiff(*(cv2.GaussianBlur(layer, (5, 5), 1) for layer in layers))
    return bool((difference * valid).max() <= _MAX_ALPHA_DIFFERENCE)
