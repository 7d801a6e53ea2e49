"""The one verification that the poses of every source go through. It runs on the host.

A pose is refined at three resolutions, and ever fewer go on to the next. At each promising place, the views that
look like the best one are tried too, so that the right one among near-identical products wins.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..backends.host import Likeness, fit_homography
from .confidence import FINE_SIZE, LEAST_SCORE, RAW_MATCH, Evidence, judge, merit
from .keypoints import Start
from .light import ColorMatch, match_colors
from .memory import Memory
from .pyramid import Pyramid
from .templates import COARSE, FINE, MEDIUM, Rendering
from .transforms import Pose, apply


class _Stage(NamedTuple):
    side: int
    steps: int
    stiffness: float  # see `fit_homography`


_COARSE = _Stage(COARSE, 8, 0.6)
_MEDIUM = _Stage(MEDIUM, 10, 0.3)
_FINE = _Stage(FINE, 6, 0.3)

_LEAST_SIZE = 16  # the square root of an object's area in the scene
_LEAST_SEEN = 0.5  # the share of an object that is inside the frame
_MOST_STRETCH, _MOST_PERSPECTIVE = 0.8, 0.5
_LEAST_COARSE, _LEAST_MEDIUM = 0.3, 0.3  # agreements that go on
_PROMISING, _PROMISING_IF_SMALL = 0.38, 0.55  # the agreements from which look-alikes are tried
_SETTLED = 0.7  # the agreement from which no further rough poses are tried on an object
_LOOK_ALIKES = 5
_RIVAL_OBJECTS = 300  # the work on a scene is bounded, so further objects add few chances of a wrong match
_FINALISTS = 3  # at one place


class Fit(NamedTuple):
    """A view in a pose, compared with the scene at one resolution."""

    view: int
    pose: Pose
    likeness: Likeness
    agreement: float  # from 0 to 1: the likeness of detail and outline, weighted by their amounts
    raw: float = 0.0  # see `Evidence`

    @property
    def is_promising(self) -> bool:
        return self.agreement >= (_PROMISING if self.pose.size >= FINE_SIZE else _PROMISING_IF_SMALL)


class Verdict(NamedTuple):
    """A view in its final pose, and how sure it is that the scene shows it there."""

    view: int
    pose: Pose
    agreement: float
    colors: ColorMatch
    evidence: Evidence
    score: float
    doubt: str  # what speaks most against it

    @property
    def merit(self) -> float:
        """What decides between verdicts that overlap. Scores cannot, since those of look-alikes are all near 1."""
        return merit(self.evidence)


class Verifier:
    """Verifies poses in one scene, and remembers its verdicts. If `gray`, views are compared without color."""

    def __init__(self, memory: Memory, scene: Pyramid, gray: bool) -> None:
        self._memory = memory
        self._scene = scene
        self._gray = gray
        self._known: dict[int, list[Pose]] = defaultdict(list)  # by view, the poses that have had their turn
        self.verdicts: list[Verdict] = []

    def verify(self, starts: Sequence[Start], most: int) -> None:
        """Refine rough poses, and judge the best. At most `most` go beyond the coarsest resolution."""
        settled = [
            one.pose for one in self.verdicts if one.evidence.medium >= _SETTLED and one.score >= LEAST_SCORE
        ]
        starts = [start for start in starts if not any(pose.covers(start.pose) for pose in settled)]
        renderings = self._renderings((start.view for start in starts), COARSE)
        ranked = []
        for view, pose, support in starts:
            fit = self._fit(view, renderings.get(view), pose, _COARSE)
            if fit and fit.agreement + support > _LEAST_COARSE:
                # A view with little detail agrees with much by chance.
                amount = min(renderings[view].detail_amount + renderings[view].outline_amount, 0.8)
                ranked.append((fit.agreement + 0.3 * amount + 0.5 * support, fit))
        ranked.sort(key=lambda pair: -pair[0])
        chosen: list[Start] = []
        for _, fit in ranked:
            if len(chosen) < most and self._is_new(fit.view, fit.pose):
                chosen.append(Start(fit.view, fit.pose))
        self._finish(self._refined(chosen, _MEDIUM), most // 2)

    def verify_exact(self, starts: Sequence[Start]) -> None:
        """Judge poses that are refined already, as those from regions are. Their support is their raw agreement."""
        self._finish(self._refined(starts, _MEDIUM, careful=True), len(starts), careful=True)

    def _renderings(self, views: Iterable[int], side: int) -> dict[int, Rendering]:
        return self._memory.library.renderings(views, side, self._gray)

    def _is_new(self, view: int, pose: Pose) -> bool:
        """Return whether a pose has not had its turn, and note that it has now."""
        if any(pose.is_like(other) for other in self._known[view]):
            return False
        self._known[view].append(pose)
        return True

    def _fit(self, view: int, rendering: Rendering | None, pose: Pose, stage: _Stage) -> Fit | None:
        """Refine a pose. Return None if the view cannot be read, or the pose is none that a camera gives."""
        if rendering is None:
            return None
        level = self._scene.level(pose.size / stage.side)
        matrix = level.from_scene @ pose.matrix
        likeness = fit_homography(level.pixels, rendering.template, matrix, stage.steps, stage.stiffness)
        refined = Pose(level.to_scene @ matrix)
        is_possible = (
            refined.size >= _LEAST_SIZE
            and refined.stretch < _MOST_STRETCH
            and refined.perspective < _MOST_PERSPECTIVE
            and likeness.seen >= _LEAST_SEEN
        )
        if not is_possible:
            return None
        detail, outline = rendering.detail_amount, rendering.outline_amount
        agreement = (detail * likeness.detail + outline * likeness.outline) / (detail + outline)
        return Fit(view, refined, likeness, max(agreement, 0.0))

    def _refined(self, starts: Sequence[Start], stage: _Stage, careful: bool = False) -> list[Fit]:
        """Return the fits that the starts lead to. If `careful`, a pose changes only for a clear gain."""
        renderings = self._renderings((start.view for start in starts), stage.side)
        fits = []
        for view, pose, support in starts:
            fit = self._fit(view, renderings.get(view), pose, stage)
            unmoved = careful and self._fit(view, renderings.get(view), pose, stage._replace(steps=0))
            margin = 0.06 if support >= RAW_MATCH else 0.02
            if unmoved and (fit is None or fit.agreement < unmoved.agreement + margin):
                fit = unmoved
            if fit:
                fits.append(fit._replace(raw=support))
        return fits

    def _finish(self, fits: list[Fit], most_places: int, careful: bool = False) -> None:
        """Judge the best fits at each of the best places, unless a verdict there is clearly better."""
        for rivals in _by_place(fit for fit in fits if max(fit.agreement, fit.raw) >= _LEAST_MEDIUM)[
            :most_places
        ]:
            pose = rivals[0].pose
            earlier = [
                one.evidence.medium
                for one in self.verdicts
                if one.score >= LEAST_SCORE and pose.is_at(one.pose)
            ]
            if rivals[0].agreement < max(earlier, default=0) - 0.1:
                continue
            # The search for regions has tried the look-alikes of the views that it matched.
            if all(fit.raw < RAW_MATCH for fit in rivals):
                rivals = self._with_look_alikes(rivals)
            n_finalists = _FINALISTS if rivals[0].is_promising else 1
            for rank, fit in enumerate(rivals):
                is_finalist = rank < n_finalists and fit.agreement > rivals[0].agreement - 0.1
                if (is_finalist or fit.raw >= RAW_MATCH) and (verdict := self._judge(fit, careful)):
                    self.verdicts.append(verdict)

    def _with_look_alikes(self, rivals: list[Fit]) -> list[Fit]:
        """Add the views that look like the best at a place, while that helps. Return each pose once, best first."""
        classes = self._memory.classes
        for _ in range(3):
            best = rivals[0]
            if not best.is_promising or best.agreement >= 0.95:
                break
            views = self._memory.look_alikes(best.view, _LOOK_ALIKES)
            if best.agreement >= _SETTLED:
                views = views[:_FINALISTS] + [
                    view for view in views[_FINALISTS:] if classes[view] != classes[best.view]
                ]
            starts = [Start(view, best.pose) for view in views if self._is_new(view, best.pose)]
            rivals = sorted(rivals + self._refined(starts, _MEDIUM), key=lambda fit: -fit.agreement)
            if rivals[0] is best:
                break
        distinct: list[Fit] = []
        for fit in rivals:
            if not any(fit.view == other.view and fit.pose.is_like(other.pose) for other in distinct):
                distinct.append(fit)
        return distinct

    def _judge(self, medium: Fit, careful: bool) -> Verdict | None:
        """Refine a fit as far as the scene's resolution allows, and weigh all the evidence."""
        is_large = medium.pose.size >= FINE_SIZE
        fits = (
            self._refined([Start(medium.view, medium.pose, medium.raw)], _FINE, careful)
            if is_large
            else [medium]
        )
        rendering = self._renderings([medium.view], MEDIUM).get(medium.view)
        if not fits or rendering is None:
            return None
        view, pose, likeness, agreement, raw = fits[0]
        colors = self._match_colors(rendering, pose)
        if colors is None:
            return None
        classes = self._memory.classes
        evidence = Evidence(
            medium=medium.agreement,
            fine=agreement,
            detail=likeness.detail,
            landmarks=likeness.landmarks,
            outline=likeness.outline,
            seen=likeness.seen,
            outline_length=rendering.outline_length,
            size=pose.size,
            stretch=pose.stretch,
            mirrored=pose.mirrored,
            chroma=colors.chroma,
            tone=colors.tone,
            raw=raw,
            n_views=min(len(classes), _RIVAL_OBJECTS * int(np.count_nonzero(classes == classes[view]))),
            lacks_color=self._gray and not self._memory.catalog.are_gray[view],
            closeness=colors.closeness,
            strangeness=colors.light.strangeness,
        )
        return Verdict(view, pose, agreement, colors, evidence, *judge(evidence))

    def _match_colors(self, rendering: Rendering, pose: Pose) -> ColorMatch | None:
        points, colors = rendering.color_points
        level = self._scene.level(pose.size / rendering.side)
        places = apply(level.from_scene @ pose.matrix, points).astype(np.float32)
        seen = cv2.remap(level.pixels, places[:, :1], places[:, 1:], cv2.INTER_LINEAR)[:, 0]
        is_seen = seen[:, 3] > 240
        if not is_seen.any():
            return None
        return match_colors(points[is_seen], colors[is_seen].astype(float), seen[is_seen, :3].astype(float))


def _by_place(fits: Iterable[Fit]) -> list[list[Fit]]:
    """Return the fits grouped by their place in the scene. Groups, and the fits in each, come best first."""
    places: list[list[Fit]] = []
    for fit in sorted(fits, key=lambda fit: -fit.agreement):
        rivals = next((rivals for rivals in places if fit.pose.is_at(rivals[0].pose)), None)
        if rivals is None:
            places.append([fit])
        else:
            rivals.append(fit)
    return places


def without_parts(verdicts: list[Verdict], classes: np.ndarray) -> list[Verdict]:
    """Drop the verdicts that lie within a larger view of their own object, as one face of a box does."""

    def is_part(part: Verdict, whole: Verdict) -> bool:
        return (
            whole.pose.size > 1.3 * part.pose.size
            and abs(whole.pose.center - part.pose.center) < 0.5 * whole.pose.size
            and whole.view != part.view
            and classes[whole.view] == classes[part.view]
        )

    return [part for part in verdicts if not any(is_part(part, whole) for whole in verdicts)]
