"""From one scene to hypotheses: testing groups of its regions against the views."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..backends import Backend, Batch, to_host
from .alignment import Aligner, Fit
from .cutouts import describe
from .estimation import Estimates
from .grouping import Grouping
from .memory import Memory
from .outlines import fit_outline
from .placement import Part, Placement, Window, centroid
from .pose import force_poses
from .selection import Hypothesis
from .tallies import Group
from .views import View
from .visibility import visible_part

_TRIALS = 40  # groups that a search verifies in each frame's worth of scene
# Intersections over unions above which two groups count as one, for classifying and for aligning.
_SAME_CANDIDATE, _SAME_START = 0.95, 0.75
_NEAREST_VIEWS, _VIEWS_OF_A_CLASS, _PLAIN_VIEWS = 48, 72, 8
# Agreements, from COIL: wrong objects and photographs seldom pass the first, and never came near the second.
_PROMISING, _SURE = 0.33, 0.62
_DOUBTFUL = 0.6  # of the least agreement: from there on, descriptors may still vouch for a group


class Recognition:
    """The search of one RGBA scene."""

    def __init__(self, backend: Backend, memory: Memory, estimates: Estimates, scene: Batch) -> None:
        self._backend, self._memory, self._estimates = backend, memory, estimates
        self._pixels, self._scorer = to_host(scene[0]), memory.scorer(backend)
        self._grouping = Grouping(backend, scene, self._scorer, estimates.rules, memory.library.usual_side)
        self._graph, self._library = self._grouping.graph, memory.library

    def by_descriptors(self) -> list[Hypothesis]:
        """The paper's own method."""
        groups = self._grouping.natural() + self._grown_groups()
        return [
            one for one, _ in self._classify(self._grouping.distinct(groups, 2 * _TRIALS, _SAME_CANDIDATE))
        ]

    def verified(self, least_agreement: float) -> list[Hypothesis]:
        """The hypotheses that a view confirms when it is laid over the scene, or else that their FHD does."""
        aligner = Aligner(self._pixels, self._library.usual_side, self._estimates.tolerated_scales)
        confirmed: list[Hypothesis] = []
        doubtful: list[Group] = []
        # Descriptors vouch for a side of an object that no view shows, which still agrees with the next view.
        least_doubtful = max(_DOUBTFUL * least_agreement, self._estimates.neighbor_agreement)
        # Each search has only what those before it left unexplained.
        for find_groups, trials in (
            (self._grouping.natural, _TRIALS),
            (self._grouping.uncovered, _TRIALS // 2),
            (self._grown_groups, _TRIALS),
        ):
            for group in self._grouping.distinct(find_groups(), trials, _SAME_START):
                distances = self._scorer.every(self._graph.tallies.values([group]))[0]
                confirmed += self._by_outline(group, distances, least_agreement)
                fit = self._align(aligner, group, distances)
                if fit is None or any(self._repeats(fit, one) for one in confirmed):
                    continue
                if fit.agreement >= least_agreement:
                    confirmed += self._confirm(aligner, fit)
                elif fit.agreement >= least_doubtful:
                    doubtful.append(group)
        checked = self._classify(group for group in doubtful if not self._grouping.is_explained(group))
        most = self._estimates.most_force_distance
        return confirmed + [one for one, force_distance in checked if force_distance <= most]

    def _grown_groups(self) -> list[Group]:
        return self._grouping.grown(lambda parts: self._nearest(parts)[0])

    def _repeats(self, fit: Fit, earlier: Hypothesis) -> bool:
        """Whether a fit is no better than an earlier one in the same place."""
        radius = math.sqrt(earlier.view_area) * earlier.placement.scale / 5
        near = abs(fit.placement.center - earlier.placement.center) < radius
        return near and fit.agreement < earlier.agreement + 0.01

    def _cutout(self, window: Window, mask: np.ndarray) -> np.ndarray:
        return self._pixels[window] * mask[..., None]

    def _nearest(self, parts: Sequence[Part]) -> tuple[list[float], list[int]]:
        """For each part of the scene, the distance to the nearest view by all features, and that view."""
        vectors = describe(self._backend, self._memory.descriptor, [self._cutout(*part) for part in parts])
        found = self._memory.index.search(vectors, 1)
        return found.distances[:, 0].tolist(), found.ids[:, 0].tolist()

    def _pose(self, window: Window, mask: np.ndarray, view: View) -> tuple[Placement, float]:
        """By force histograms; and the distance between the two FHDs."""
        (pose,) = force_poses(self._backend, [self._cutout(window, mask)], [view.pixels])
        placement = Placement(_center(window, mask), pose.angle, pose.scale / view.unit, pose.mirrored)
        return placement, pose.distance

    def _classify(self, groups: Iterable[Group]) -> Iterator[tuple[Hypothesis, float]]:
        """The groups that are near enough to a view, each with its FHD's distance from that view's."""
        parts = list(map(self._graph.mask, groups))
        for (window, mask), distance, id in zip(parts, *self._nearest(parts), strict=True):
            if distance <= self._estimates.most_distance and (view := self._library.views([id]).get(id)):
                placement, force_distance = self._pose(window, mask, view)
                yield Hypothesis(window, mask, id, view.area, placement, distance), force_distance

    def _detailed(self, ids: np.ndarray) -> dict[int, View]:
        return {id: view for id, view in self._library.views(ids.tolist()).items() if not view.is_plain}

    def _align(self, aligner: Aligner, group: Group, distances: np.ndarray) -> Fit | None:
        """Try the group's nearest views; then, where the best lies, the other views of its object."""
        memory, (window, mask) = self._memory, self._graph.mask(group)
        views = self._detailed(_least(distances, _NEAREST_VIEWS))
        if not views:
            return None
        fit = aligner.refine(views, aligner.sweep(views, _center(window, mask), mask.sum()))
        for _ in range(3):
            if fit is None or fit.agreement < _PROMISING:
                break
            siblings = np.flatnonzero(memory.classes == memory.classes[fit.view])
            views |= self._detailed(siblings[_least(distances[siblings], _VIEWS_OF_A_CLASS)])
            area = views[fit.view].area * fit.placement.scale**2
            better = aligner.refine(views, aligner.sweep(views, fit.placement.center, area, around=False))
            if better is None or better.agreement < fit.agreement + 0.005:
                break
            fit = better
        return fit

    def _by_outline(
        self, group: Group, distances: np.ndarray, least_agreement: float
    ) -> Iterator[Hypothesis]:
        """Plain views have no detail to go by, so they must fit the group's outline."""
        ids = _least(distances, _PLAIN_VIEWS)
        views = self._library.views(ids[distances[ids] <= self._estimates.rules.object_distance].tolist())
        if plain := {id: view for id, view in views.items() if view.is_plain}:
            window, mask = self._graph.mask(group)
            cutout, scales = self._cutout(window, mask), self._estimates.tolerated_scales
            fit = fit_outline(cutout, plain, self._library.usual_side, scales)
            if fit and fit.agreement >= least_agreement:
                placement = replace(fit.placement, center=_center(window, mask))
                yield self._accept(window, mask, replace(fit, placement=placement), plain[fit.view])

    def _confirm(self, aligner: Aligner, fit: Fit) -> Iterator[Hypothesis]:
        view = (views := self._library.views([fit.view]))[fit.view]
        window, mask = visible_part(self._pixels, self._graph, view, fit.placement)
        if not mask.any():
            return
        # Force histograms see the whole layout, and can tell apart poses that look alike point by point.
        other = aligner.refine(views, [(fit.view, self._pose(window, mask, view)[0])])
        yield self._accept(window, mask, other if other and other.agreement > fit.agreement else fit, view)

    def _accept(self, window: Window, mask: np.ndarray, fit: Fit, view: View) -> Hypothesis:
        memory = self._memory
        if fit.agreement >= _SURE:
            self._grouping.explain(window, mask)
        vector = describe(self._backend, memory.descriptor, [self._cutout(window, mask)])[0]
        distance = memory.class_distance(vector, fit.view)
        return Hypothesis(window, mask, fit.view, view.area, fit.placement, distance, fit.agreement)


def _center(window: Window, mask: np.ndarray) -> complex:
    return centroid(mask) + complex(window[1].start, window[0].start)


def _least(values: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argpartition(values, min(count, len(values)) - 1)[:count])
