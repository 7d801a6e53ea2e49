"""This module chooses the better of two copies. Each rule votes 1 for the base, −1 for the other image, or 0."""

from typing import NamedTuple

from .decoded import DecodedImage
from .examination import EditEvidence
from .margins import Margin
from .provenance import find_ancestor, is_enlarged

# From this ratio of resolutions on, the smaller copy has lost something.
_CLEARLY_LARGER = 1.5
# Resampling filters differ by less than this `Differences.sharpening`.
_CLEARLY_SHARPER = 0.25
# One JPEG step must exceed the other by this factor to count as coarser.
_CLEARLY_COARSER = 1.25
# Compression shows from this JPEG step on, which is that of quality 75.
_VISIBLE_STEP = 7.0


class Preference(NamedTuple):
    """A preference says which of two copies to keep."""

    side: int  # 1 for the first, -1 for the second, 0 if nothing says
    is_decisive: bool = False  # whether that one shows something that the other does not


def prefer_identical(first: DecodedImage, second: DecodedImage) -> Preference:
    """Choose between files with the same pixels. A lossless one with a lossy one's pixels was made from it."""
    return Preference(
        _vote(first.has_exif, second.has_exif) or _vote(first.jpeg_step > 0, second.jpeg_step > 0)
    )


def prefer_edited(base: DecodedImage, other: DecodedImage, evidence: EditEvidence) -> Preference | None:
    """Choose between edited copies by the first rule that tells them apart.

    Return None if each has something that the other lacks, so that neither may be deleted.
    """
    alignment = evidence.alignment
    resolution = 0  # The other image has the finer pixels, and wins unless it was only enlarged.
    if alignment.is_resized:
        # Clipped highlights look like detail, and in doubt the larger image is the safer one to keep.
        resolution = 1 if not evidence.tones.is_changed and is_enlarged(base, other, alignment) else -1
    clear_resolution = resolution if alignment.scale >= _CLEARLY_LARGER else 0

    # First see whether one copy shows something that the other lacks: more of the scene, what lies under a
    # watermark, real detail, transparency or finer levels.
    base_margin, other_margin = evidence.margins
    completeness = _vote(base_margin is Margin.CONTENT, other_margin is Margin.CONTENT)
    votes_for_more = {completeness, evidence.unmarked, min(clear_resolution, 0)} - {0}
    if len(votes_for_more) > 1:
        return None
    has_more = (
        sum(votes_for_more)
        or _vote(base.alpha is not None, other.alpha is not None)
        or _vote(base.hidden.is_deep, other.hidden.is_deep)
    )
    if has_more:
        return Preference(has_more, is_decisive=True)

    # Otherwise prefer the copy that is nearer to the original.
    sharpening = evidence.differences.sharpening
    keeps_pixels = not (alignment.is_resampled or evidence.tones.is_changed)
    return Preference(
        clear_resolution
        or (find_ancestor(base, other, alignment) if keeps_pixels else 0)
        or _prefer_unpadded(evidence)
        or resolution
        or _vote(sharpening > _CLEARLY_SHARPER, sharpening < -_CLEARLY_SHARPER)
        or evidence.tones.preference
        or _prefer_finer_compression(base, other, evidence)
        or _vote(base.has_exif, other.has_exif)
    )


def _vote(holds_for_base: bool, holds_for_other: bool) -> int:
    """Return 1 if a merit holds only for the base, −1 if only for the other image, and else 0."""
    return int(holds_for_base) - int(holds_for_other)


def _prefer_unpadded(evidence: EditEvidence) -> int:
    """Vote for the image without padding. If each reaches beyond the other, as after a tilt, vote for neither."""
    if Margin.NONE not in evidence.margins:
        return 0
    base_margin, other_margin = evidence.margins
    return _vote(base_margin is not Margin.PADDING, other_margin is not Margin.PADDING)


def _prefer_finer_compression(base: DecodedImage, other: DecodedImage, evidence: EditEvidence) -> int:
    """Vote for the image whose compression, now or earlier, is clearly finer.

    An edited copy is often saved more finely than its source, so for those only visible compression counts.
    """
    min_step = 0 if evidence.edits(of_base=True) == ("recompressed",) else _VISIBLE_STEP
    base_step = max(base.coarsest_step(), min_step)
    other_step = max(other.coarsest_step(), min_step)
    return _vote(other_step > _CLEARLY_COARSER * base_step, base_step > _CLEARLY_COARSER * other_step)
