"""Confirming on aligned pixels that two files show one image, and saying which is the better copy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from .alignment import Alignment, pixel_scale, propose_alignments, resize
from .differences import Differences, Tolerance, measure_differences
from .margins import Margin, classify_margin, inside_frame, without_seam
from .pictures import Picture
from .provenance import find_ancestor, is_enlarged
from .tones import Tones, match_tones
from .watermarks import find_watermark

_MIN_CROPPED_SHARE = 0.45  # of the area; a smaller part is another picture
_CLEARLY_LARGER = 1.5
_RESIZED = 1.01
_CLEARLY_SHARPER = 0.25
_CLEARLY_COARSER = 1.25
_VISIBLE_STEP = 7.0  # that of JPEG quality 75


@dataclass(frozen=True)
class Match:
    """Two files that show one image. What tells them apart is given for the first and for the second."""

    is_identical: bool
    distance: float = 0.0  # the root mean square difference of the aligned images, from 0 to 1
    preference: int = 0  # 1 if the first is the better copy, -1 if the second is, 0 if nothing says
    is_decisive: bool = False  # whether the better copy shows something that the other one does not
    edits: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # what makes each one out of the other

    def reversed(self) -> "Match":
        return replace(self, preference=-self.preference, edits=(self.edits[1], self.edits[0]))


class _Findings(NamedTuple):
    alignment: Alignment
    margins: tuple[Margin, Margin]  # of the base and of the other image
    tones: Tones
    differences: Differences
    unmarked: int  # 1 if the other image has a watermark, -1 if the base has, else 0


def compare(first: Picture, second: Picture, rough_pose: np.ndarray | None) -> Match | None:
    """Return how two images match, or None if deleting either could lose something."""
    if first.has_same_pixels(second):
        # A lossless file with exactly the pixels of a lossy one was made from it.
        preference = _which(first.has_exif, second.has_exif) or _which(
            first.jpeg_step > 0, second.jpeg_step > 0
        )
        return Match(is_identical=True, preference=preference)
    if rough_pose is None or first.hidden.has_more_frames or second.hidden.has_more_frames:
        return None
    if first.hidden.is_deep and second.hidden.is_deep:
        return None  # they may differ in levels that are too fine to show
    if pixel_scale(rough_pose, first, second) >= 1:
        return _compare_ordered(first, second, rough_pose)
    if abs(np.linalg.det(rough_pose)) < 1e-6:
        return None
    match = _compare_ordered(second, first, np.linalg.inv(rough_pose))
    return None if match is None else match.reversed()


def _compare_ordered(base: Picture, other: Picture, rough_pose: np.ndarray) -> Match | None:
    attempts = (_examine(base, other, alignment) for alignment in propose_alignments(base, other, rough_pose))
    findings = next(filter(None, attempts), None)
    if findings is None:
        return None
    preference = _prefer(base, other, findings)
    if preference is None:
        return None
    edits = _name_edits(findings, is_base=True), _name_edits(findings, is_base=False)
    return Match(False, findings.differences.root_mean_square / 255, *preference, edits)


def _examine(base: Picture, other: Picture, alignment: Alignment) -> _Findings | None:
    """Explain every difference between two images by an edit, or return None."""
    framing = _compare_frames(base, other, alignment)
    if framing is None:
        return None
    valid, margins = framing
    base_rgb = resize(base.rgb, alignment.base_size)
    tones = match_tones(base_rgb, alignment.lay_over_base(other.rgb), valid)
    tolerance = Tolerance(max(base.jpeg_step, other.jpeg_step), alignment.is_resampled, tones.is_changed)
    differences = measure_differences(tones.first, tones.second, valid, tolerance)
    if differences.is_noisy or differences.changed.any():
        # An earlier compression may have been coarser than the files' own.
        step = max(base.coarsest_step, other.coarsest_step)
        if step > _CLEARLY_COARSER * tolerance.jpeg_step:
            differences = measure_differences(
                tones.first, tones.second, valid, tolerance._replace(jpeg_step=step)
            )
    if differences.is_noisy or not _have_same_transparency(base, other, alignment, valid):
        return None
    unmarked = 0
    if differences.changed.any():
        unmarked = find_watermark(tones.first, tones.second, differences.changed, valid)
        if not unmarked:
            return None
    return _Findings(alignment, margins, tones, differences, unmarked)


def _compare_frames(
    base: Picture, other: Picture, alignment: Alignment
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
    if alignment.stretch > 1.012 + 1 / min(alignment.base_size) and Margin.CONTENT not in margins:
        return None
    valid = without_seam(base_inside)
    return (valid, margins) if valid.any() else None


def _have_same_transparency(base: Picture, other: Picture, alignment: Alignment, valid: np.ndarray) -> bool:
    """Return False if both have transparency and it differs, as with white drawings that vanish on white."""
    if base.alpha is None or other.alpha is None:
        return True
    layers = resize(base.alpha, alignment.base_size), alignment.lay_over_base(other.alpha)
    difference = cv2.absdiff(*(cv2.GaussianBlur(layer, (5, 5), 1) for layer in layers))
    return bool((difference * valid).max() <= 32)


def _prefer(base: Picture, other: Picture, findings: _Findings) -> tuple[int, bool] | None:
    """Return 1 if the base is the better copy, -1 if the other is, or 0. None if each has what the other lacks."""
    alignment, margins = findings.alignment, findings.margins
    sharpening = findings.differences.sharpening
    ancestor = 0 if findings.tones.is_changed else find_ancestor(base, other, alignment)
    resolution = 0
    if alignment.scale > _RESIZED:
        resolution = 1 if ancestor == 1 or is_enlarged(base, other, alignment) else -1
    completeness = _which(*(margin is Margin.CONTENT for margin in margins))
    if completeness * findings.unmarked < 0:
        return None
    integrity = completeness or findings.unmarked
    if integrity == 1 and resolution == -1 and alignment.scale >= _CLEARLY_LARGER:
        return None
    has_more = (
        integrity
        or (-1 if resolution == -1 and alignment.scale >= _CLEARLY_LARGER else 0)
        or _which(base.alpha is not None, other.alpha is not None)
        or _which(base.hidden.is_deep, other.hidden.is_deep)
    )
    if has_more:
        return has_more, True
    return (
        ancestor
        or (resolution if alignment.scale >= _CLEARLY_LARGER else 0)
        or -_which(*(margin is Margin.PADDING for margin in margins))
        or resolution
        or _which(sharpening > _CLEARLY_SHARPER, sharpening < -_CLEARLY_SHARPER)
        or findings.tones.preference
        or _prefer_finer_compression(base, other, findings)
        or _which(base.has_exif, other.has_exif)
    ), False


def _which(holds_for_base: bool, holds_for_other: bool) -> int:
    return int(holds_for_base) - int(holds_for_other)


def _prefer_finer_compression(base: Picture, other: Picture, findings: _Findings) -> int:
    """Return 1 if the base is less compressed, -1 if the other image is, else 0.

    An edited copy is often saved more finely than its source, so there only visible compression counts.
    """
    is_only_recompressed = _name_edits(findings, is_base=True) == ("recompressed",)
    floor = 0 if is_only_recompressed else _VISIBLE_STEP
    base_step, other_step = max(base.coarsest_step, floor), max(other.coarsest_step, floor)
    return _which(other_step > _CLEARLY_COARSER * base_step, base_step > _CLEARLY_COARSER * other_step)


def _name_edits(findings: _Findings, is_base: bool) -> tuple[str, ...]:
    """Return the edits that make one of the two images out of the other."""
    alignment = findings.alignment
    own_margin, other_margin = findings.margins if is_base else findings.margins[::-1]
    edits = {
        "resized": max(alignment.scale, 1 / alignment.scale, alignment.stretch) > _RESIZED,
        "cropped": other_margin is not Margin.NONE,
        "padded": own_margin is not Margin.NONE,
        "mirrored": alignment.is_mirrored,
        "turned": alignment.is_turned,
        "brightened": findings.tones.is_changed,
        "watermarked": findings.unmarked == (-1 if is_base else 1),
    }
    return tuple(name for name, is_made in edits.items() if is_made) or ("recompressed",)
