"""The paper's source of hypotheses: testing groups of a scene's regions against the views."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..backends import Backend, Batch, to_host
from .alignment import Aligner, Fit
from .confidence import RAW_MATCH
from .cutouts import describe
from .estimation import Estimates
from .grouping import Grouping
from .keypoints import Start
from .memory import Memory
from .outlines import fit_outline
from .placement import Part, Placement, Window, centroid, draw, solid
from .pose import force_poses
from .selection import Hypothesis
from .tallies import Group
from .transforms import Pose, resizing, similarity
from .views import View
from .visibility import MARGIN, visible_regions

_TRIALS = 40  # groups that a search aligns in each frame's worth of scene
# Intersections over unions above which two groups count as one, for classifying and for aligning.
_SAME_CANDIDATE, _SAME_START = 0.95, 0.75
_NEAREST_VIEWS, _VIEWS_OF_A_CLASS, _PLAIN_VIEWS = 48, 72, 8
# Agreements of raw colors, from COIL: wrong objects and photographs seldom pass the first, and never came near
# the second.
_PROMISING, _SURE = 0.33, 0.62
_PROPOSED = 0.25  # from this agreement on, a pose goes to verification


class Recognition:
    """The search of one RGBA scene, which has been resized from `shape`.

    Attributes
    ----------
    graph : RegionGraph
    pixels : (H, W, 4) uint8
        The resized scene.
    to_scene : (3, 3) array
        The transform from those pixels to the scene's own.
    """

    def __init__(
        self, backend: Backend, memory: Memory, estimates: Estimates, scene: Batch, shape: tuple[int, ...]
    ) -> None:
        self._backend = backend
        self._memory = memory
        self._library = memory.library
        self._estimates = estimates
        self._scorer = memory.scorer(backend)
        self._grouping = Grouping(backend, scene, self._scorer, estimates.rules, memory.library.usual_side)
        self.graph = self._grouping.graph
        self.pixels = to_host(scene[0])
        self.to_scene = resizing(self.pixels.shape, shape)

    @classmethod
    def of(
        cls, backend: Backend, memory: Memory, estimates: Estimates, pixels: np.ndarray, reduction: float
    ) -> "Recognition | None":
        """Segment a scene, `reduction` times smaller. Return None if it then has no room for an object."""
        shape = pixels.shape[:2]
        colors = Batch.of(backend.to_device(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB).reshape(-1, 3)), [shape])
        masks = colors.with_values(backend.to_device(pixels[..., 3].ravel()))
        reduced = np.maximum(np.rint(np.divide([shape], reduction)), 1).astype(np.int64)
        scene = backend.resample(colors, masks, np.array([[0, 0, *shape]]), reduced)
        if np.count_nonzero(to_host(scene.values[:, 3])) < estimates.rules.least_area:
            return None
        return cls(backend, memory, estimates, scene, shape)

    def by_descriptors(self) -> Iterator[Hypothesis]:
        """Yield the groups that pass the paper's filters of area and distance. This is the paper's own method."""
        groups = self._grouping.natural() + self._grown_groups()
        parts = list(map(self.graph.mask, self._grouping.distinct(groups, 2 * _TRIALS, _SAME_CANDIDATE)))
        least, most = self._estimates.tolerated_scales
        for (window, mask), distance, id in zip(parts, *self._nearest(parts), strict=True):
            view = self._library.views([id]).get(id) if distance <= self._estimates.most_distance else None
            if view and least**2 <= np.count_nonzero(mask) / view.area <= most**2:
                pose = self._in_scene(view, self._force_placement(window, mask, view))
                yield Hypothesis(window, mask, id, pose, 1 - distance)

    def aligned(self) -> list[Start]:
        """Return the poses in which views, laid over groups of regions, agree with the scene's raw colors.

        That agreement is their support.
        """
        aligner = Aligner(self.pixels, self._library.usual_side, self._estimates.tolerated_scales)
        fits: list[tuple[Fit, View]] = []
        # Each search has only what those before it left unexplained.
        for find_groups, trials in (
            (self._grouping.natural, _TRIALS),
            (self._grouping.uncovered, _TRIALS // 2),
            (self._grown_groups, _TRIALS),
        ):
            for group in self._grouping.distinct(find_groups(), trials, _SAME_START):
                distances = self._scorer.every(self.graph.tallies.values([group]))[0]
                fits += self._by_outline(group, distances)
                fit = self._align(aligner, group, distances)
                if (
                    fit
                    and fit.agreement >= _PROPOSED
                    and not any(_repeats(fit, *earlier) for earlier in fits)
                ):
                    fits += self._settle(aligner, fit)
        return [Start(fit.view, self._in_scene(view, fit.placement), fit.agreement) for fit, view in fits]

    def _in_scene(self, view: View, placement: Placement) -> Pose:
        factor = placement.factor * math.sqrt(view.area)
        return Pose(self.to_scene @ similarity(placement.center, factor, placement.mirrored))

    def _grown_groups(self) -> list[Group]:
        return self._grouping.grown(lambda parts: self._nearest(parts)[0])

    def _cutout(self, window: Window, mask: np.ndarray) -> np.ndarray:
        return self.pixels[window] * mask[..., None]

    def _nearest(self, parts: Sequence[Part]) -> tuple[list[float], list[int]]:
        """For each part of the scene, the distance to the nearest view by all features, and that view."""
        vectors = describe(self._backend, self._memory.descriptor, [self._cutout(*part) for part in parts])
        found = self._memory.index.search(vectors, 1)
        return found.distances[:, 0].tolist(), found.ids[:, 0].tolist()

    def _force_placement(self, window: Window, mask: np.ndarray, view: View) -> Placement:
        """Return the pose of a view on a part of the scene, from their force histograms."""
        (pose,) = force_poses(self._backend, [self._cutout(window, mask)], [view.pixels])
        return Placement(_center(window, mask), pose.angle, pose.scale / view.unit, pose.mirrored)

    def _detailed(self, ids: np.ndarray) -> dict[int, View]:
        return {id: view for id, view in self._library.views(ids.tolist()).items() if not view.is_plain}

    def _align(self, aligner: Aligner, group: Group, distances: np.ndarray) -> Fit | None:
        """Try the group's nearest views; then, where the best lies, the other views of its object."""
        memory, (window, mask) = self._memory, self.graph.mask(group)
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

    def _by_outline(self, group: Group, distances: np.ndarray) -> Iterator[tuple[Fit, View]]:
        """Plain views have no detail to go by, so they must fit the group's outline."""
        ids = _least(distances, _PLAIN_VIEWS)
        views = self._library.views(ids[distances[ids] <= self._estimates.rules.object_distance].tolist())
        if plain := {id: view for id, view in views.items() if view.is_plain}:
            window, mask = self.graph.mask(group)
            cutout, scales = self._cutout(window, mask), self._estimates.tolerated_scales
            fit = fit_outline(cutout, plain, self._library.usual_side, scales)
            if fit and fit.agreement >= _PROMISING:
                if fit.agreement >= _SURE:
                    self._grouping.explain(window, mask)
                placement = replace(fit.placement, center=_center(window, mask))
                yield replace(fit, placement=placement), plain[fit.view]

    def _settle(self, aligner: Aligner, fit: Fit) -> Iterator[tuple[Fit, View]]:
        """Yield a fit with its view. If it is sure, its regions take no further part."""
        views = self._library.views([fit.view])
        view = views[fit.view]
        if fit.agreement >= RAW_MATCH:
            sized = replace(fit.placement, scale=fit.placement.scale * view.unit)
            window, drawn = draw(view.pixels, sized, self.pixels.shape, MARGIN)
            mask = visible_regions(self.pixels, self.graph, window, solid(drawn))
            if mask.any():
                # Force histograms see the whole layout, and can tell apart poses that look alike point by point.
                other = aligner.refine(views, [(fit.view, self._force_placement(window, mask, view))])
                fit = other if other and other.agreement > fit.agreement else fit
            if fit.agreement >= _SURE:
                self._grouping.explain(window, mask)
        yield fit, view


def _repeats(fit: Fit, earlier: Fit, view: View) -> bool:
    """Return whether a fit is no better than an earlier one, of this view, in the same place."""
    radius = math.sqrt(view.area) * earlier.placement.scale / 5
    near = abs(fit.placement.center - earlier.placement.center) < radius
    return near and fit.agreement < earlier.agreement + 0.01


def _center(window: Window, mask: np.ndarray) -> complex:
    return centroid(mask) + complex(window[1].start, window[0].start)


def _least(values: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argpartition(values, min(count, len(values)) - 1)[:count])
