"""Choosing the better of two copies. Each rule gives 1 for the base, -1 for the other image, or 0 for neither."""

from typing import NamedTuple

from .decoded import DecodedImage
from .examination import EditEvidence
from .margins import Margin
from .provenance import find_ancestor, is_enlarged

_CLEARLY_LARGER = 1.5
_CLEARLY_SHARPER = 0.25  # as `Differences.sharpening`; resampling filters differ by less
_CLEARLY_COARSER = 1.25
_VISIBLE_STEP = 7.0  # that of JPEG quality 75


class Preference(NamedTuple):
    """Which of two copies to keep."""

    side: int  # 1 for the first, -1 for the second, 0 if nothing says
    is_decisive: bool = False  # whether that one shows something that the other does not


def prefer_identical(first: DecodedImage, second: DecodedImage) -> Preference:
    """Choose between files with the same pixels. A lossless one with a lossy one's pixels was made from it."""
    return Preference(
        _which(first.has_exif, second.has_exif) or _which(first.jpeg_step > 0, second.jpeg_step > 0)
    )


def prefer_edited(base: DecodedImage, other: DecodedImage, findings: EditEvidence) -> Preference | None:
    """Choose between edited copies. Return None if each has something that the other lacks."""
    alignment = findings.alignment
    resolution = 0
    if alignment.is_resized:
        # Clipped highlights look like detail, and in doubt the larger image is the safer one to keep.
        resolution = 1 if not findings.tones.is_changed and is_enlarged(base, other, alignment) else -1
    clear_resolution = resolution if alignment.scale >= _CLEARLY_LARGER else 0
    completeness = _which(*(margin is Margin.CONTENT for margin in findings.margins))
    losses = {completeness, findings.unmarked, min(clear_resolution, 0)} - {0}
    if len(losses) > 1:
        return None
    has_more = (
        sum(losses)
        or _which(base.alpha is not None, other.alpha is not None)
        or _which(base.hidden.is_deep, other.hidden.is_deep)
    )
    if has_more:
        return Preference(has_more, is_decisive=True)
    sharpening = findings.differences.sharpening
    keeps_pixels = not (alignment.is_resampled or findings.tones.is_changed)
    return Preference(
        clear_resolution
        or (find_ancestor(base, other, alignment) if keeps_pixels else 0)
        or _prefer_unpadded(findings)
        or resolution
        or _which(sharpening > _CLEARLY_SHARPER, sharpening < -_CLEARLY_SHARPER)
        or findings.tones.preference
        or _prefer_finer_compression(base, other, findings)
        or _which(base.has_exif, other.has_exif)
    )


def _which(holds_for_base: bool, holds_for_other: bool) -> int:
    return int(holds_for_base) - int(holds_for_other)


def _prefer_unpadded(findings: EditEvidence) -> int:
    """Prefer the image without padding. Where both reach beyond each other, as after a tilt, that says nothing."""
    if Margin.NONE not in findings.margins:
        return 0
    return -_which(*(margin is Margin.PADDING for margin in findings.margins))


def _prefer_finer_compression(base: DecodedImage, other: DecodedImage, findings: EditEvidence) -> int:
    """An edited copy is often saved more finely than its source, so there only visible compression counts."""
    floor = 0 if findings.edits(of_base=True) == ("recompressed",) else _VISIBLE_STEP
    base_step = max(base.coarsest_step(), floor)
    other_step = max(other.coarsest_step(), floor)
    return _which(other_step > _CLEARLY_COARSER * base_step, base_step > _CLEARLY_COARSER * other_step)
