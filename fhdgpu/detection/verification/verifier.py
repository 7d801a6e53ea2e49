"""The verification that the poses from every source go through, on the host.

A pose is refined to a homography at three resolutions, and fewer poses go on to each finer one. At each promising
location, the views that look like the best one are tried too, so that the right one among similar products wins.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...backends.host import TemplateMatch, fit_homography
from ..database.view_database import ViewDatabase
from ..imaging.pyramid import Pyramid
from ..imaging.renderings import Rendering
from ..imaging.transforms import Pose, transform_points
from ..proposals.proposal import MIN_OBJECT_SIZE, Proposal
from .confidence import MIN_FINE_SIZE, MIN_SCORE, RAW_MATCH, Evidence, match_quality, score_and_doubt
from .light import ColorMatch, match_colors


class _Resolution(NamedTuple):
    """The settings of `fit_homography` at one resolution."""

    size: int  # the square root of the object's area, in the pixels that are compared
    n_steps: int
    stiffness: float


_COARSE = _Resolution(size=16, n_steps=8, stiffness=0.6)
_MEDIUM = _Resolution(size=32, n_steps=10, stiffness=0.3)
_FINE = _Resolution(size=64, n_steps=6, stiffness=0.3)

# A pose beyond these is not one that a camera gives of a recognizable object.
_MIN_VISIBLE_FRACTION = 0.5
_MAX_STRETCH = 0.8
_MAX_PERSPECTIVE = 0.5

# Thresholds of agreement, tuned on the same scenes as the score.
_MIN_AGREEMENT = 0.3  # to go on to the next resolution
_PROMISING = 0.38  # to have look-alikes tried at the location
_PROMISING_IF_SMALL = 0.55
_SETTLED = 0.7  # to have no further rough poses tried on the object
_RIVAL_MARGIN = 0.1  # A fit is dropped if another at its location agrees better by this much.

_N_LOOK_ALIKES = 5
_N_FINALISTS = 3  # fits that are scored at one location
_MAX_RIVAL_OBJECTS = (
    300  # The work on a scene is bounded, so further objects add few chances of a wrong match.
)


class _PoseFit(NamedTuple):
    """A view in a refined pose, compared with the scene at one resolution."""

    view: int
    pose: Pose
    match: TemplateMatch
    agreement: float  # from 0 to 1: the weighted mean of the match's detail and contour
    raw_agreement: float = 0.0  # as in `Evidence`

    @property
    def is_promising(self) -> bool:
        """Whether the fit is good enough for its size that other views are worth trying in its pose."""
        return self.agreement >= (_PROMISING if self.pose.size >= MIN_FINE_SIZE else _PROMISING_IF_SMALL)


class VerifiedPose(NamedTuple):
    """A view in its final pose, with the confidence that the scene shows it there. The confidence may be low."""

    view: int
    evidence: Evidence
    score: float
    doubt: str  # what speaks most against it

    @property
    def pose(self) -> Pose:
        """The homography from object coordinates into the scene."""
        return self.evidence.pose

    @property
    def quality(self) -> float:
        """The value that decides between overlapping candidates; higher is better."""
        return match_quality(self.evidence)


class PoseVerifier:
    """Verifies poses in one scene, and collects the outcomes in `results`. If `gray`, views lose their color."""

    def __init__(self, database: ViewDatabase, scene: Pyramid, gray: bool) -> None:
        self._database = database
        self._scene = scene
        self._gray = gray
        self._tried: dict[int, list[Pose]] = defaultdict(
            list
        )  # by view: the poses refined at medium resolution
        self.results: list[VerifiedPose] = []

    def verify_rough(self, proposals: Sequence[Proposal], max_refined: int) -> None:
        """Refine rough poses at the coarse resolution, then refine and score up to `max_refined` of the best."""
        settled = [
            result.pose
            for result in self.results
            if result.evidence.medium_agreement >= _SETTLED and result.score >= MIN_SCORE
        ]
        proposals = [one for one in proposals if not any(pose.covers(one.pose) for pose in settled)]
        renderings = self._renderings((proposal.view for proposal in proposals), _COARSE)
        ranked = []
        for view, pose, support in proposals:
            fit = self._fit(view, renderings.get(view), pose, _COARSE)
            if fit and fit.agreement + support > _MIN_AGREEMENT:
                # A view with little detail agrees with much by chance, so views with more go first.
                information = min(renderings[view].detail_weight + renderings[view].contour_weight, 0.8)
                ranked.append((fit.agreement + 0.3 * information + 0.5 * support, fit))
        ranked.sort(key=lambda pair: -pair[0])
        chosen: list[Proposal] = []
        for _, fit in ranked:
            if len(chosen) < max_refined and self._mark_tried(fit.view, fit.pose):
                chosen.append(Proposal(fit.view, fit.pose))
        self._score_best(self._refine(chosen, _MEDIUM), max_refined // 2)

    def verify_aligned(self, proposals: Sequence[Proposal]) -> None:
        """Score poses that the region search has aligned already. Their `support` is the agreement of raw colors."""
        fits = self._refine(proposals, _MEDIUM, prefer_unmoved=True)
        self._score_best(fits, len(proposals), prefer_unmoved=True)

    def _renderings(self, views: Iterable[int], resolution: _Resolution) -> dict[int, Rendering]:
        """Return these views' renderings at a resolution by id, without the views that cannot be read."""
        return self._database.cache.renderings(views, resolution.size, self._gray)

    def _mark_tried(self, view: int, pose: Pose) -> bool:
        """Record that a view is being tried in a pose. Return False if it has been tried in nearly that pose."""
        if any(pose.converges_with(other) for other in self._tried[view]):
            return False
        self._tried[view].append(pose)
        return True

    def _fit(
        self, view: int, rendering: Rendering | None, pose: Pose, resolution: _Resolution
    ) -> _PoseFit | None:
        """Refine one pose at one resolution. Return None if there is no rendering or the result is implausible."""
        if rendering is None:
            return None
        level = self._scene.level(pose.size / resolution.size)
        homography = level.from_scene @ pose.matrix
        match = fit_homography(
            level.pixels, rendering.template, homography, resolution.n_steps, resolution.stiffness
        )
        refined = Pose(level.to_scene @ homography)
        is_plausible = (
            refined.size >= MIN_OBJECT_SIZE
            and refined.stretch < _MAX_STRETCH
            and refined.perspective < _MAX_PERSPECTIVE
            and match.visible >= _MIN_VISIBLE_FRACTION
        )
        if not is_plausible:
            return None
        weighted_sum = rendering.detail_weight * match.detail + rendering.contour_weight * match.contour
        agreement = weighted_sum / (rendering.detail_weight + rendering.contour_weight)
        return _PoseFit(view, refined, match, max(agreement, 0.0))

    def _refine(
        self, proposals: Sequence[Proposal], resolution: _Resolution, prefer_unmoved: bool = False
    ) -> list[_PoseFit]:
        """Return the plausible fits that proposals lead to, with each proposal's `support` as its raw agreement.

        With `prefer_unmoved`, a proposal keeps its pose unless refinement clearly improves the agreement.
        """
        renderings = self._renderings((proposal.view for proposal in proposals), resolution)
        fits = []
        for view, pose, support in proposals:
            fit = self._fit(view, renderings.get(view), pose, resolution)
            if prefer_unmoved:
                unmoved = self._fit(view, renderings.get(view), pose, resolution._replace(n_steps=0))
                min_gain = 0.06 if support >= RAW_MATCH else 0.02
                if unmoved and (fit is None or fit.agreement < unmoved.agreement + min_gain):
                    fit = unmoved
            if fit:
                fits.append(fit._replace(raw_agreement=support))
        return fits

    def _score_best(self, fits: list[_PoseFit], max_locations: int, prefer_unmoved: bool = False) -> None:
        """Score the best medium-resolution fits at each location, and add them to `results`.

        Beyond the best `max_locations`, only locations with a promising fit are scored.
        """
        passing = [fit for fit in fits if max(fit.agreement, fit.raw_agreement) >= _MIN_AGREEMENT]
        for location, rivals in enumerate(_group_by_location(passing)):
            if location >= max_locations and not rivals[0].is_promising:
                continue
            if rivals[0].agreement < self._accepted_agreement_at(rivals[0].pose) - _RIVAL_MARGIN:
                continue
            # The region search has already tried the look-alikes of the views that it matched.
            if all(fit.raw_agreement < RAW_MATCH for fit in rivals):
                rivals = self._add_look_alikes(rivals)
            best = rivals[0]
            n_finalists = _N_FINALISTS if best.is_promising else 1
            for rank, fit in enumerate(rivals):
                is_finalist = rank < n_finalists and fit.agreement > best.agreement - _RIVAL_MARGIN
                if is_finalist or fit.raw_agreement >= RAW_MATCH:
                    result = self._score(fit, prefer_unmoved)
                    if result is not None:
                        self.results.append(result)

    def _accepted_agreement_at(self, pose: Pose) -> float:
        """Return the best medium-resolution agreement of the accepted results at a pose's location, or 0."""
        agreements = [
            result.evidence.medium_agreement
            for result in self.results
            if result.score >= MIN_SCORE and pose.shares_location(result.pose)
        ]
        return max(agreements, default=0)

    def _add_look_alikes(self, rivals: list[_PoseFit]) -> list[_PoseFit]:
        """Hill-climb over views at one location: try the best fit's look-alikes in its pose, while one is better.

        `rivals` and the result are sorted best first. The result has each view and pose once.
        """
        classes = self._database.classes
        for _ in range(3):
            best = rivals[0]
            if not best.is_promising or best.agreement >= 0.95:
                break
            views = self._database.look_alikes(best.view, _N_LOOK_ALIKES)
            if best.agreement >= _SETTLED:
                # The pose is good already, so what is left to find out is mainly whether another object fits better.
                others = [view for view in views[_N_FINALISTS:] if classes[view] != classes[best.view]]
                views = views[:_N_FINALISTS] + others
            proposals = [Proposal(view, best.pose) for view in views if self._mark_tried(view, best.pose)]
            rivals = sorted(rivals + self._refine(proposals, _MEDIUM), key=lambda fit: -fit.agreement)
            if rivals[0] is best:
                break
        distinct: list[_PoseFit] = []
        for fit in rivals:
            if not any(fit.view == other.view and fit.pose.converges_with(other.pose) for other in distinct):
                distinct.append(fit)
        return distinct

    def _score(self, medium: _PoseFit, prefer_unmoved: bool) -> VerifiedPose | None:
        """Refine a medium-resolution fit at the fine resolution if its size allows, compare colors, and score it."""
        view = medium.view
        final = medium
        if medium.pose.size >= MIN_FINE_SIZE:
            fits = self._refine([Proposal(view, medium.pose, medium.raw_agreement)], _FINE, prefer_unmoved)
            if not fits:
                return None
            (final,) = fits
        rendering = self._renderings([view], _MEDIUM).get(view)
        if rendering is None:
            return None
        colors = self._match_colors(rendering, final.pose)
        if colors is None:
            return None
        classes = self._database.classes
        n_views_of_object = int(np.count_nonzero(classes == classes[view]))
        evidence = Evidence(
            pose=final.pose,
            match=final.match,
            colors=colors,
            agreement=final.agreement,
            medium_agreement=medium.agreement,
            raw_agreement=final.raw_agreement,
            contour_length=rendering.contour_length,
            n_views=min(len(classes), _MAX_RIVAL_OBJECTS * n_views_of_object),
            lacks_color=self._gray and not self._database.catalog.are_gray[view],
        )
        return VerifiedPose(view, evidence, *score_and_doubt(evidence))

    def _match_colors(self, rendering: Rendering, pose: Pose) -> ColorMatch | None:
        """Compare a rendering's color samples with the scene in a pose. Return None if none lies on the scene."""
        points, colors = rendering.color_samples
        level = self._scene.level(pose.size / rendering.size)
        positions = transform_points(level.from_scene @ pose.matrix, points).astype(np.float32)
        observed = cv2.remap(level.pixels, positions[:, :1], positions[:, 1:], cv2.INTER_LINEAR)[:, 0]
        is_opaque = observed[:, 3] > 240
        if not is_opaque.any():
            return None
        return match_colors(
            points[is_opaque], colors[is_opaque].astype(float), observed[is_opaque, :3].astype(float)
        )


def _group_by_location(fits: Iterable[_PoseFit]) -> list[list[_PoseFit]]:
    """Group fits by their location in the scene. The groups, and the fits within each, come best first."""
    groups: list[list[_PoseFit]] = []
    for fit in sorted(fits, key=lambda fit: -fit.agreement):
        for group in groups:
            if fit.pose.shares_location(group[0].pose):
                group.append(fit)
                break
        else:
            groups.append([fit])
    return groups
