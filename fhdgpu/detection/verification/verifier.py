"""The verification that the poses from every source go through.

Rough poses are first refined at two low resolutions, where few survive. Those, and the poses that their source is sure
of, are then refined by their landmarks or else by their detail and contour, and are measured for the score.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..database.view_database import ViewDatabase
from ..imaging.pyramid import Pyramid
from ..imaging.renderings import Rendering
from ..imaging.transforms import Pose, translation
from ..proposals.keypoints import KeypointMatches
from ..proposals.proposal import MIN_OBJECT_SIZE, Proposal
from .confidence import Measures, VerifiedPose
from .homographies import TemplateMatch, fit_homographies
from .landmarks import MIN_FIXING_LANDMARKS, Landmarks
from .light import ColorMatch, match_colors


class _Resolution(NamedTuple):
    """The settings of `fit_homographies` at one resolution."""

    size: int  # the square root of the object's area, in the pixels that are compared
    n_steps: int
    stiffness: float


_COARSE = _Resolution(size=16, n_steps=6, stiffness=0.6)
_MEDIUM = _Resolution(size=32, n_steps=8, stiffness=0.3)
_FINE = _Resolution(size=64, n_steps=5, stiffness=0.3)
_LANDMARK_SIZES = (32, 45, 64, 90, 128)

# A pose beyond these is not one that a camera gives of a recognizable object.
_MIN_VISIBLE_FRACTION = 0.5
_MAX_STRETCH = 0.8
_MAX_PERSPECTIVE = 0.5

#: The number of rough poses in one batch, which bounds its memory. A third of them go on to the medium resolution.
ROUGH_BATCH = 48
_MIN_PROMISE = 0.5  # at the medium resolution; the score accepted no candidate with less in its own sets
_N_LOOK_ALIKES = 3
# These are in object coordinates.
_SHIFTS = [translation(x, y) for x, y in ((0.15, 0), (-0.15, 0), (0, 0.15), (0, -0.15))]
_CHROMA_SLACK = 0.08  # Noise and JPEG spoil color on this much more of an object than they spoil luminance.


class _PoseFit(NamedTuple):
    """A view in a refined pose, compared with the scene at one resolution."""

    view: int
    pose: Pose
    match: TemplateMatch
    agreement: float  # from 0 to 1: the weighted mean of the match's detail and contour
    support: float  # its proposal's

    @property
    def promise(self) -> float:
        """The value by which rough poses are chosen for further work."""
        return self.agreement + self.support / 2


class PoseVerifier:
    """Verifies poses in one scene, and collects the outcomes in `results`. If `gray`, views lose their color."""

    def __init__(self, database: ViewDatabase, scene: Pyramid, gray: bool, matches: KeypointMatches) -> None:
        self._database = database
        self._cache = database.cache
        self._scene = scene
        self._gray = gray
        self._matches = matches
        self.results: list[VerifiedPose] = []

    def winners(self, min_score: float) -> list[VerifiedPose]:
        """Return the best result at each location where one has this score, best first."""
        winners: list[VerifiedPose] = []
        for result in sorted(self.results, key=lambda result: -result.log_odds):
            if result.score >= min_score and not any(
                one.pose.shares_location(result.pose) for one in winners
            ):
                winners.append(result)
        return winners

    def verify_rough(self, proposals: Sequence[Proposal]) -> None:
        """Refine a batch of rough poses at the low resolutions, and score the best."""
        proposals = self._shortlist(proposals, _COARSE, 0)[: ROUGH_BATCH // 3]
        self.verify(self._shortlist(proposals, _MEDIUM, _MIN_PROMISE))

    def verify_rivals(self, winners: Iterable[VerifiedPose]) -> None:
        """Score what else each winner may be: a view that looks like its own or, if it is mirrored, not mirrored."""
        rivals = []
        for winner in winners:
            rivals += [
                Proposal(view, winner.pose)
                for view in self._database.look_alikes(winner.view, _N_LOOK_ALIKES)
            ]
            if winner.pose.mirrored:
                flips = np.diag([-1, 1, 1]), np.diag([1, -1, 1])
                rivals += [Proposal(winner.view, Pose(winner.pose.matrix @ flip)) for flip in flips]
        rivals = self._untried(rivals)
        for first in range(0, len(rivals), ROUGH_BATCH):
            self.verify(self._shortlist(rivals[first : first + ROUGH_BATCH], _MEDIUM, _MIN_PROMISE))

    def verify(self, proposals: Sequence[Proposal]) -> None:
        """Refine poses that are nearly right already, measure them, and add them to `results`."""
        cutouts = self._cache.cutouts(proposal.view for proposal in proposals)
        followed = {}
        for view, pose, support in proposals:
            if view in cutouts:
                largest = 1.1 * min(pose.size, cutouts[view].size)
                size = max((size for size in _LANDMARK_SIZES if size <= largest), default=_LANDMARK_SIZES[0])
                landmarks = self._cache.forms([view], Landmarks.of, size)[view].follow(self._scene, pose)
                followed[Proposal(view, landmarks.pose, support)] = landmarks

        # A plain view's pose rests on its contour and shading. Refining by those would pull other poses off the one
        # face that matches.
        fits = self._refine(list(followed), _FINE._replace(n_steps=0))
        loose = [proposal for proposal in followed if followed[proposal].n_found < MIN_FIXING_LANDMARKS]
        for proposal, fit in self._refine(loose, _FINE).items():
            if proposal not in fits or fit.agreement > fits[proposal].agreement + 0.02:
                fits[proposal] = fit
        ambiguities = self._ambiguities(list(fits.values()))
        for (proposal, fit), ambiguity in zip(fits.items(), ambiguities, strict=True):
            rendering = self._cache.renderings([fit.view], _MEDIUM.size, self._gray)[fit.view]
            colors = self._match_colors(rendering, fit.pose)
            if colors is None:
                continue
            # A hidden or changed part spoils detail, luminance and color alike, but a variant differs in color alone.
            expected_chroma = max(colors.luminance - _CHROMA_SLACK, fit.match.detail)
            plainness = min(rendering.contour_length, 2) * max(1 - rendering.detail_weight, 0)
            votes = [self._matches.votes(view, fit.pose) for view in self._database.keypoint_views(fit.view)]
            measures = Measures(
                agreement=fit.agreement,
                shape=fit.match.contour**2 * plainness,
                keypoints=math.log1p(max(votes, default=0)) / (1 + plainness),
                landmarks=math.log1p(followed[proposal].n_close) * (1 - ambiguity),
                light=colors.light.magnitude**2,
                recolored=max(expected_chroma - colors.chroma, 0),
                visible=fit.match.visible,
            )
            self.results.append(
                VerifiedPose(fit.view, fit.pose, measures, ambiguity, fit.match.contour, colors)
            )

    def _ambiguities(self, fits: Sequence[_PoseFit]) -> list[float]:
        """Return the best agreement that each fit's view has when it is shifted along one of its axes."""
        shifted = [[Proposal(fit.view, Pose(fit.pose.matrix @ shift)) for shift in _SHIFTS] for fit in fits]
        compared = self._refine(list(chain.from_iterable(shifted)), _MEDIUM._replace(n_steps=0))
        return [
            max((compared[one].agreement for one in own if one in compared), default=0) for own in shifted
        ]

    def _shortlist(
        self, proposals: Sequence[Proposal], resolution: _Resolution, min_promise: float
    ) -> list[Proposal]:
        """Refine poses, and return the distinct ones that promise this much, the most promising first."""
        fits = sorted(self._refine(proposals, resolution).values(), key=lambda fit: -fit.promise)
        return self._untried(
            Proposal(fit.view, fit.pose, fit.support) for fit in fits if fit.promise >= min_promise
        )

    def _untried(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        """Return the proposals without those that nearly equal an earlier one, or a result."""
        tried: dict[int, list[Pose]] = {}
        for result in self.results:
            tried.setdefault(result.view, []).append(result.pose)
        untried = []
        for proposal in proposals:
            poses = tried.setdefault(proposal.view, [])
            if not any(map(proposal.pose.converges_with, poses)):
                poses.append(proposal.pose)
                untried.append(proposal)
        return untried

    def _refine(self, proposals: Sequence[Proposal], resolution: _Resolution) -> dict[Proposal, _PoseFit]:
        """Return the fit that each proposal leads to, unless it is implausible or the view cannot be read."""
        renderings = self._cache.renderings((one.view for one in proposals), resolution.size, self._gray)
        readable = [proposal for proposal in proposals if proposal.view in renderings]
        levels = [self._scene.level(pose.size / resolution.size) for _, pose, _ in readable]
        homographies = np.array(
            [level.from_scene @ one.pose.matrix for level, one in zip(levels, readable, strict=True)]
        )
        templates = [renderings[proposal.view] for proposal in readable]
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
        return fits

    def _match_colors(self, rendering: Rendering, pose: Pose) -> ColorMatch | None:
        """Compare a view's color samples with the scene in a pose. Return None if none lies on the scene."""
        points, colors = rendering.color_samples
        observed = self._scene.sample(pose, points[None], rendering.size)[0]
        is_opaque = observed[:, 3] > 240
        if not is_opaque.any():
            return None
        return match_colors(
            points[is_opaque], colors[is_opaque].astype(float), observed[is_opaque, :3].astype(float)
        )
