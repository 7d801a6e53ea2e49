"""Choosing among candidates that overlap. This is the third filter of the MEMORI paper's section 6."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .database.catalog import Catalog
from .imaging.drawing import LocalMask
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


def suppress_overlaps(hypotheses: Iterable[Hypothesis], shape: tuple[int, ...]) -> list[Hypothesis]:
    """Apply greedy non-maximum suppression by masks to hypotheses that come best first, in a scene of this shape.

    A hypothesis is kept, with its `overlap` filled in, if the kept ones hold little of it.
    """
    is_taken = np.zeros(shape[:2], bool)
    kept = []
    for hypothesis in hypotheses:
        window, mask = hypothesis.pixels
        if not mask.any():
            continue
        overlap = float(is_taken[window][mask].mean())
        if overlap <= _MAX_OVERLAP:
            is_taken[window] |= mask
            kept.append(replace(hypothesis, overlap=overlap))
    return kept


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

    frames = [
        one for one in candidates if catalog.are_whole_frames[one.view] and one.contour < _MIN_FRAME_CONTOUR
    ]
    unseen = {frame for frame in frames if any(is_cutout_of(other, frame) for other in candidates)}
    return [candidate for candidate in candidates if candidate not in unseen]


def drop_faces(candidates: list[VerifiedPose], classes: np.ndarray) -> list[VerifiedPose]:
    """Return the candidates without those that are one face of a solid object which another of its views shows.

    Such a face lies inside a larger view, or is steeply slanted and lies beside a view that matches better.
    """

    def is_face_of(face: VerifiedPose, other: VerifiedPose) -> bool:
        distance = abs(other.pose.center - face.pose.center) / other.pose.size
        is_inside = other.pose.size > 1.3 * face.pose.size and distance < 0.5
        is_side = (
            face.pose.stretch >= _MIN_STEEP_STRETCH and other.log_odds > face.log_odds and distance < 0.8
        )
        return (
            (is_inside or is_side) and other.view != face.view and classes[other.view] == classes[face.view]
        )

    return [face for face in candidates if not any(is_face_of(face, other) for other in candidates)]
