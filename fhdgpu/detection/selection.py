"""Choosing among candidates that overlap. This is the third filter of the MEMORI paper's section 6."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from .database.catalog import Catalog
from .imaging.drawing import LocalMask, Window
from .imaging.transforms import Pose
from .verification.confidence import VerifiedPose

_MAX_OVERLAP = 0.4  # the fraction of a candidate's pixels that better candidates may hold
_MIN_STEEP_STRETCH = 0.5  # of a flat face that is seen about 53° from the front
_MIN_FRAME_CONTOUR = 0.15  # the fraction of a whole frame's contour that must lie on edges of the scene


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """Some pixels of a scene, with the view and the pose that they are taken to show."""

    pixels: LocalMask
    view: int
    pose: Pose
    score: float
    agreement: float = 0.0  # 0 unless it has been verified
    overlap: float = 0.0  # the fraction of its pixels that better hypotheses hold

    def box_contains(self, point: complex) -> bool:
        """Return whether the point x + iy lies in the window around the hypothesis's pixels."""
        rows, columns = self.pixels.window
        return rows.start <= point.imag < rows.stop and columns.start <= point.real < columns.stop


def suppress_overlaps(
    hypotheses: Iterable[Hypothesis], shape: tuple[int, ...], min_score: float = 0
) -> list[Hypothesis]:
    """Apply greedy non-maximum suppression by masks to hypotheses that come best first, in a scene of this shape.

    A hypothesis is kept, with its `overlap` filled in, if the kept ones hold little of it and its score times the
    fraction that they do not hold is at least `min_score`.
    """
    is_taken = np.zeros(shape[:2], bool)
    kept = []
    for hypothesis in hypotheses:
        window, mask = hypothesis.pixels
        if not mask.any():
            continue
        overlap = float(is_taken[window][mask].mean())
        if overlap <= _MAX_OVERLAP and hypothesis.score * (1 - overlap) >= min_score:
            is_taken[window] |= mask
            kept.append(replace(hypothesis, overlap=overlap))
    return kept


def join_faces(hypotheses: list[Hypothesis], classes: np.ndarray) -> list[Hypothesis]:
    """Return the hypotheses with each steeply slanted face of a solid object joined to the face beside it.

    Where one face of a box is seen at a steep angle, the next face is in sight too, and each may match a view of its
    own. They count as one object if they have one class and different views, and share a long border. The result has
    the pixels of both, and the other fields of the face that is seen more squarely.
    """
    joined: list[Hypothesis] = []
    for face in sorted(hypotheses, key=lambda hypothesis: hypothesis.pose.stretch):
        is_steep = face.pose.stretch >= _MIN_STEEP_STRETCH
        for i, other in enumerate(joined if is_steep else ()):
            if classes[other.view] != classes[face.view] or other.view == face.view:
                continue
            window, face_mask, other_mask = _in_common_window(face.pixels, other.pixels)
            # A border as long as the face's size fills a strip of this area when the face is dilated.
            reach = math.ceil(face.pose.size / 10)
            square = np.ones((2 * reach + 1, 2 * reach + 1), np.uint8)
            near_face = cv2.dilate(face_mask.view(np.uint8), square)
            strip_area = reach * face.pose.size
            if np.count_nonzero(near_face[other_mask]) >= 0.5 * strip_area:
                joined[i] = replace(other, pixels=LocalMask(window, face_mask | other_mask))
                break
        else:
            joined.append(face)
    return joined


def _in_common_window(first: LocalMask, second: LocalMask) -> tuple[Window, np.ndarray, np.ndarray]:
    """Return the smallest window that holds two local masks, and each mask padded to that window."""
    rows, columns = (
        slice(min(one.start, other.start), max(one.stop, other.stop))
        for one, other in zip(first.window, second.window, strict=True)
    )

    def padded(local: LocalMask) -> np.ndarray:
        axes = zip(local.window, (rows, columns), strict=True)
        return np.pad(
            local.mask, [(inner.start - outer.start, outer.stop - inner.stop) for inner, outer in axes]
        )

    return (rows, columns), padded(first), padded(second)


def drop_unseen_frames(candidates: list[VerifiedPose], catalog: Catalog) -> list[VerifiedPose]:
    """Return the candidates without the whole frames of views whose edges the scene does not show.

    Such a frame is background after all. It is dropped only where the same view's cut-out was found as well.
    """

    def is_cutout_of(other: VerifiedPose, frame: VerifiedPose) -> bool:
        return (
            not catalog.are_whole_frames[other.view]
            and catalog.positions[other.view] == catalog.positions[frame.view]
            and abs(other.pose.center - frame.pose.center) < 0.5 * frame.pose.size
        )

    def is_unseen(frame: VerifiedPose) -> bool:
        if not catalog.are_whole_frames[frame.view] or frame.contour >= _MIN_FRAME_CONTOUR:
            return False
        return any(is_cutout_of(other, frame) for other in candidates)

    return [candidate for candidate in candidates if not is_unseen(candidate)]


def drop_nested_views(candidates: list[VerifiedPose], classes: np.ndarray) -> list[VerifiedPose]:
    """Return the candidates without those inside a larger view of the same object, as one face of a box is."""

    def is_inside(inner: VerifiedPose, outer: VerifiedPose) -> bool:
        return (
            outer.pose.size > 1.3 * inner.pose.size
            and abs(outer.pose.center - inner.pose.center) < 0.5 * outer.pose.size
            and outer.view != inner.view
            and classes[outer.view] == classes[inner.view]
        )

    return [inner for inner in candidates if not any(is_inside(inner, outer) for outer in candidates)]
