"""The verification that the poses from every source go through.

A pose is refined to a homography at three resolutions, and fewer poses go on to each finer one. At each promising
location, the views that look like the best one are tried too, so that the right one among similar products wins.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ..database.view_database import ViewDatabase
from ..imaging.pyramid import Pyramid, interpolate
from ..imaging.renderings import Rendering
from ..imaging.transforms import Pose, transform_points
from ..proposals.proposal import MIN_OBJECT_SIZE, Proposal
from .confidence import MIN_FINE_SIZE, MIN_SCORE, RAW_MATCH, VerifiedPose
from .homographies import TemplateMatch, fit_homographies
from .light import ColorMatch, match_colors


class _Resolution(NamedTuple):
    """The settings of `fit_homographies` at one resolution."""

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
# The work on a scene is bounded, so further objects add few chances of a wrong match.
_MAX_RIVAL_OBJECTS = 300


class _PoseFit(NamedTuple):
    """A view in a refined pose, compared with the scene at one resolution."""

    view: int
    pose: Pose
    match: TemplateMatch
    agreement: float  # from 0 to 1: the weighted mean of the match's detail and contour
    raw_agreement: float = 0.0  # as in `VerifiedPose`

    @property
    def is_promising(self) -> bool:
        """Whether the fit is good enough for its size that other views are worth trying in its pose."""
        return self.agreement >= (_PROMISING if self.pose.size >= MIN_FINE_SIZE else _PROMISING_IF_SMALL)


Fit = TypeVar("Fit", _PoseFit, VerifiedPose)
_Refinement = Callable[[Sequence[Proposal], _Resolution], list[_PoseFit | None]]


class PoseVerifier:
    """Verifies poses in one scene, and collects the outcomes in `results`. If `gray`, views lose their color."""

    def __init__(self, database: ViewDatabase, scene: Pyramid, gray: bool) -> None:
        self._database = database
        self._scene = scene
        self._gray = gray
        # For each view, this has the poses that were refined at medium resolution.
        self._tried: dict[int, list[Pose]] = defaultdict(list)
        self.results: list[VerifiedPose] = []

    def verify_rough(self, proposals: Sequence[Proposal], max_refined: int) -> None:
        """Refine rough poses at the coarse resolution, then refine and score up to `max_refined` of the best."""
        settled = [
            result.pose
            for result in self.results
            if result.medium_agreement >= _SETTLED and result.score >= MIN_SCORE
        ]
        proposals = [one for one in proposals if not any(pose.covers(one.pose) for pose in settled)]
        renderings = self._renderings((proposal.view for proposal in proposals), _COARSE)
        ranked = []
        for (view, _, support), fit in zip(proposals, self._refine(proposals, _COARSE), strict=True):
            if fit and fit.agreement + support > _MIN_AGREEMENT:
                # A view with little detail agrees with much by chance, so views with more go first.
                information = min(renderings[view].detail_weight + renderings[view].contour_weight, 0.8)
                ranked.append((fit.agreement + 0.3 * information + 0.5 * support, fit))
        ranked.sort(key=lambda pair: -pair[0])
        chosen: list[Proposal] = []
        for _, fit in ranked:
            if len(chosen) < max_refined and self._mark_tried(fit.view, fit.pose):
                chosen.append(Proposal(fit.view, fit.pose))
        self._score_best(chosen, max_refined // 2, self._refine)

    def verify_aligned(self, proposals: Sequence[Proposal]) -> None:
        """Score poses that the region search has aligned already. Their `support` is the agreement of raw colors."""
        self._score_best(proposals, len(proposals), self._refine_aligned)

    def _renderings(self, views: Iterable[int], resolution: _Resolution) -> dict[int, Rendering]:
        """Return these views' renderings at a resolution by id, without the views that cannot be read."""
        return self._database.cache.renderings(views, resolution.size, self._gray)

    def _mark_tried(self, view: int, pose: Pose) -> bool:
        """Record that a view is being tried in a pose. Return False if it has been tried in nearly that pose."""
        if any(pose.converges_with(other) for other in self._tried[view]):
            return False
        self._tried[view].append(pose)
        return True

    def _refine(self, proposals: Sequence[Proposal], resolution: _Resolution) -> list[_PoseFit | None]:
        """Return the fit that each proposal leads to, or None if it is implausible or the view cannot be read."""
        renderings = self._renderings((proposal.view for proposal in proposals), resolution)
        readable = [proposal for proposal in proposals if proposal.view in renderings]
        levels = [self._scene.level(pose.size / resolution.size) for _, pose, _ in readable]
        homographies = np.array(
            [level.from_scene @ one.pose.matrix for level, one in zip(levels, readable, strict=True)]
        )
        templates = [renderings[proposal.view].template for proposal in readable]
        matches = fit_homographies([level.pixels for level in levels], templates, homographies, *resolution)

        fits = {}
        for proposal, level, homography, match in zip(readable, levels, homographies, matches, strict=True):
            pose = Pose(level.to_scene @ homography)
            is_plausible = (
                pose.size >= MIN_OBJECT_SIZE
                and pose.stretch < _MAX_STRETCH
                and pose.perspective < _MAX_PERSPECTIVE
                and match.visible >= _MIN_VISIBLE_FRACTION
            )
            if is_plausible:
                rendering = renderings[proposal.view]
                weighted_sum = (
                    rendering.detail_weight * match.detail + rendering.contour_weight * match.contour
                )
                agreement = weighted_sum / (rendering.detail_weight + rendering.contour_weight)
                fits[proposal] = _PoseFit(proposal.view, pose, match, max(agreement, 0.0), proposal.support)
        return [fits.get(proposal) for proposal in proposals]

    def _refine_aligned(
        self, proposals: Sequence[Proposal], resolution: _Resolution
    ) -> list[_PoseFit | None]:
        """Do as `_refine` does, but leave a proposal in its pose unless refinement clearly improves the agreement."""
        fits = self._refine(proposals, resolution)
        for i, unmoved in enumerate(self._refine(proposals, resolution._replace(n_steps=0))):
            fit = fits[i]
            min_gain = 0.06 if proposals[i].support >= RAW_MATCH else 0.02
            if unmoved and (fit is None or fit.agreement < unmoved.agreement + min_gain):
                fits[i] = unmoved
        return fits

    def _score_best(self, proposals: Sequence[Proposal], max_locations: int, refine: _Refinement) -> None:
        """Refine poses at the medium resolution, score the best at each location, and add them to `results`.

        Beyond the best `max_locations`, only locations with a promising fit are scored.
        """
        fits = refine(proposals, _MEDIUM)
        passing = [fit for fit in fits if fit and max(fit.agreement, fit.raw_agreement) >= _MIN_AGREEMENT]
        locations = [
            rivals
            for rank, rivals in enumerate(group_by_location(passing))
            if (rank < max_locations or rivals[0].is_promising)
            and rivals[0].agreement >= self._accepted_agreement_at(rivals[0].pose) - _RIVAL_MARGIN
        ]
        # The region search has already tried the look-alikes of the views that it matched.
        self._add_look_alikes(
            [rivals for rivals in locations if all(fit.raw_agreement < RAW_MATCH for fit in rivals)]
        )
        finalists = [fit for rivals in locations for fit in _finalists(rivals)]
        large = [fit for fit in finalists if fit.pose.size >= MIN_FINE_SIZE]
        proposals = [Proposal(fit.view, fit.pose, fit.raw_agreement) for fit in large]
        fine_fits = dict(zip(large, refine(proposals, _FINE), strict=True))
        for medium in finalists:
            final = fine_fits.get(medium, medium)
            result = self._score(medium, final) if final else None
            if result is not None:
                self.results.append(result)

    def _accepted_agreement_at(self, pose: Pose) -> float:
        """Return the best medium-resolution agreement of the accepted results at a pose's location, or 0."""
        agreements = [
            result.medium_agreement
            for result in self.results
            if result.score >= MIN_SCORE and pose.shares_location(result.pose)
        ]
        return max(agreements, default=0)

    def _add_look_alikes(self, locations: list[list[_PoseFit]]) -> None:
        """Hill-climb over views at each location: try the best fit's look-alikes in its pose, while one is better.

        Each location is a list of fits, which grows in place and stays sorted best first.
        """
        for _ in range(3):
            trials = [(rivals, one) for rivals in locations for one in self._untried_look_alikes(rivals[0])]
            fits = self._refine([proposal for _, proposal in trials], _MEDIUM)
            for (rivals, _), fit in zip(trials, fits, strict=True):
                if fit:
                    insort(rivals, fit, key=lambda fit: -fit.agreement)

    def _untried_look_alikes(self, fit: _PoseFit) -> list[Proposal]:
        """Return the views that might be better than a fit's own, in its pose, and mark them as tried."""
        if not fit.is_promising or fit.agreement >= 0.95:
            return []
        classes = self._database.classes
        views = self._database.look_alikes(fit.view, _N_LOOK_ALIKES)
        if fit.agreement >= _SETTLED:
            # The pose is good already, so what is left to find out is mainly whether another object fits better.
            others = [view for view in views[_N_FINALISTS:] if classes[view] != classes[fit.view]]
            views = views[:_N_FINALISTS] + others
        return [Proposal(view, fit.pose) for view in views if self._mark_tried(view, fit.pose)]

    def _score(self, medium: _PoseFit, final: _PoseFit) -> VerifiedPose | None:
        """Compare the colors of a view and score it, given its fits at the medium and at the finest resolution."""
        view = medium.view
        rendering = self._renderings([view], _MEDIUM).get(view)
        if rendering is None:
            return None
        colors = self._match_colors(rendering, final.pose)
        if colors is None:
            return None
        classes = self._database.classes
        n_views_of_object = int(np.count_nonzero(classes == classes[view]))
        return VerifiedPose(
            view=view,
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

    def _match_colors(self, rendering: Rendering, pose: Pose) -> ColorMatch | None:
        """Compare a rendering's color samples with the scene in a pose. Return None if none lies on the scene."""
        points, colors = rendering.color_samples
        level = self._scene.level(pose.size / rendering.size)
        positions = transform_points(level.from_scene @ pose.matrix, points).astype(np.float32)
        observed = interpolate(level.pixels, positions[None])[0]
        is_opaque = observed[:, 3] > 240
        if not is_opaque.any():
            return None
        return match_colors(
            points[is_opaque], colors[is_opaque].astype(float), observed[is_opaque, :3].astype(float)
        )


def _finalists(rivals: Sequence[_PoseFit]) -> list[_PoseFit]:
    """Return those of the fits at one location, which come best first, that are worth scoring."""
    best = rivals[0]
    n_finalists = _N_FINALISTS if best.is_promising else 1
    chosen: list[_PoseFit] = []
    for fit in rivals:
        is_close = len(chosen) < n_finalists and fit.agreement > best.agreement - _RIVAL_MARGIN
        is_repeat = any(fit.view == other.view and fit.pose.converges_with(other.pose) for other in chosen)
        if (is_close and not is_repeat) or fit.raw_agreement >= RAW_MATCH:
            chosen.append(fit)
    return chosen


def group_by_location(fits: Iterable[Fit]) -> list[list[Fit]]:
    """Group fits by their location in the scene. The groups, and the fits within each, come best first."""
    groups: list[list[Fit]] = []
    for fit in sorted(fits, key=lambda fit: -fit.agreement):
        for group in groups:
            if fit.pose.shares_location(group[0].pose):
                group.append(fit)
                break
        else:
            groups.append([fit])
    return groups
