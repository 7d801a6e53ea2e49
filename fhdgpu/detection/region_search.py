"""The search of one scene by MEMORI: segment it, group its regions, and compare the groups with the views."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from ..images.ops.resample import resample
from ..runtime import Backend, Batch, to_host
from .database.learning import LearnedViews
from .imaging.cutouts import describe_cutouts
from .imaging.drawing import LocalMask, SimilarityPose, binarize_alpha, draw
from .imaging.transforms import Pose, resize_transform, similarity
from .proposals.proposal import Proposal
from .regions.alignment import AlignedView, ViewAligner
from .regions.contour_alignment import align_by_contour
from .regions.counts import Group
from .regions.force_pose import force_pose
from .regions.grouping import RegionGrouper
from .regions.samples import SampledView
from .regions.visibility import VIEW_MARGIN, visible_regions
from .selection import Hypothesis
from .verification.confidence import RAW_MATCH

_N_ALIGNED_GROUPS = 40  # for one way of grouping; a large scene gets more
# Beside keypoints, the forest search adds about 1 object in 300 on cluttered scenes, so it gets half its budget.
_VERIFIED_FOREST_FRACTION = 0.5
# Two groups count as one above these intersections over union: the first if they are classified as they are, and the
# second if they only start an alignment.
_SAME_HYPOTHESIS_OVERLAP = 0.95
_SAME_START_OVERLAP = 0.75
# How many views are aligned with one group: the nearest, then those of the best one's object, and plain ones.
_N_NEAREST_VIEWS = 48
_N_VIEWS_OF_OBJECT = 72
_N_PLAIN_VIEWS = 8
# Agreements of raw colors, tuned on COIL.
_PROPOSED = 0.25  # A pose goes to verification from here on.
_PROMISING = 0.33  # Wrong objects and photographs seldom pass this.
# The median distance in RGB that is assumed between an aligned view and the scene, until verification measures it.
_TYPICAL_COLOR_ERROR = 6.0


class RegionSearch:
    """The segmentation of one resized RGBA scene, and two ways to find objects in it.

    Attributes
    ----------
    graph : RegionGraph
    pixels : (H, W, 4) uint8
        The resized scene.
    to_scene : (3, 3) array
        The transform from those pixels to the original scene's, which has `original_shape`.
    """

    def __init__(
        self, backend: Backend, learned: LearnedViews, scene: Batch, original_shape: tuple[int, ...]
    ) -> None:
        self._backend = backend
        self._database = learned.database
        self._estimates = learned.estimates
        self._cache = learned.database.cache
        self._scorer = learned.database.group_scorer
        rules = learned.estimates.rules
        self._grouper = RegionGrouper(backend, scene, self._scorer, rules, self._cache.typical_size)
        self.graph = self._grouper.graph
        self.pixels = to_host(scene[0])
        self.to_scene = resize_transform(self.pixels.shape, original_shape)

    @classmethod
    def of(
        cls, backend: Backend, learned: LearnedViews, pixels: np.ndarray, reduction: float
    ) -> "RegionSearch | None":
        """Segment an RGBA scene, `reduction` times smaller. Return None if it then has no room for an object."""
        shape = pixels.shape[:2]
        colors = Batch.of(backend.to_device(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB).reshape(-1, 3)), [shape])
        masks = colors.with_values(backend.to_device(pixels[..., 3].ravel()))
        reduced_shapes = np.maximum(np.rint(np.divide([shape], reduction)), 1).astype(np.int64)
        scene = resample(backend, colors, masks, np.array([[0, 0, *shape]]), reduced_shapes)
        if np.count_nonzero(to_host(scene.values[:, 3])) < learned.estimates.rules.least_area:
            return None
        return cls(backend, learned, scene, shape)

    def classify_groups(self) -> Iterator[Hypothesis]:
        """Yield the groups whose descriptor and area are near a view's. This is the paper's own method."""
        groups = self._grouper.segment_groups() + self._forest_groups()
        distinct = self._grouper.best_distinct(groups, 2 * _N_ALIGNED_GROUPS, _SAME_HYPOTHESIS_OVERLAP)
        masks = [self.graph.mask(group) for group in distinct]
        min_scale, max_scale = self._estimates.tolerated_scales
        distances, ids = self._nearest_views(masks)
        for local, distance, id in zip(masks, distances, ids, strict=True):
            if distance > self._estimates.most_distance:
                continue
            view = self._cache.sampled_views([id]).get(id)
            if view and min_scale**2 <= np.count_nonzero(local.mask) / view.area <= max_scale**2:
                pose = self._in_original_scene(view, self._pose_from_forces(local, view))
                yield Hypothesis(local, id, pose, score=1 - distance)

    def propose(self) -> list[Proposal]:
        """Align views with groups of regions, and return the poses, supported by the agreement of their raw colors."""
        aligner = ViewAligner(self.pixels, self._cache.typical_size, self._estimates.tolerated_scales)
        found: list[tuple[AlignedView, SampledView]] = []
        # Each way of grouping has only the regions that the earlier ones left unexplained.
        for find_groups, max_groups in (
            (self._grouper.segment_groups, _N_ALIGNED_GROUPS),
            (self._grouper.occluded_groups, _N_ALIGNED_GROUPS // 2),
            (partial(self._forest_groups, _VERIFIED_FOREST_FRACTION), _N_ALIGNED_GROUPS // 2),
        ):
            for group in self._grouper.best_distinct(find_groups(), max_groups, _SAME_START_OVERLAP):
                distances = self._scorer.view_distances(self.graph.counts.describe([group])[0])
                local = self.graph.mask(group)
                plain = self._align_plain_views(local, distances)
                if plain is not None:
                    found.append(plain)
                aligned = self._align_detailed_views(aligner, local, distances)
                if aligned is None or aligned.agreement < _PROPOSED:
                    continue
                if not any(_is_repeat(aligned, earlier, view) for earlier, view in found):
                    view = self._cache.sampled_views([aligned.view])[aligned.view]
                    found.append((aligned, view))
                    if aligned.agreement >= RAW_MATCH:
                        self._mark_explained(view, aligned.pose)
        return [
            Proposal(aligned.view, self._in_original_scene(view, aligned.pose), aligned.agreement)
            for aligned, view in found
        ]

    def _in_original_scene(self, view: SampledView, pose: SimilarityPose) -> Pose:
        """Convert a view's pose in the resized scene into a homography from object coordinates to the original."""
        factor = pose.factor * math.sqrt(view.area)
        return Pose(self.to_scene @ similarity(pose.center, factor, pose.mirrored))

    def _forest_groups(self, budget_fraction: float = 1.0) -> list[Group]:
        """Return the groups that the paper's forest search finds in unexplained regions, on part of its budget."""
        return self._grouper.forest_groups(lambda masks: self._nearest_views(masks)[0], budget_fraction)

    def _cut_out(self, local: LocalMask) -> np.ndarray:
        """Return these pixels of the resized scene as an RGBA cut-out."""
        return self.pixels[local.window] * local.mask[..., None]

    def _nearest_views(self, masks: Sequence[LocalMask]) -> tuple[list[float], list[int]]:
        """Return each mask's Compass distance from its nearest view, with shape features, and that view's id."""
        cutouts = [self._cut_out(local) for local in masks]
        vectors = describe_cutouts(self._backend, self._database.descriptor, cutouts)
        nearest = self._database.index.search(vectors, 1)
        return nearest.distances[:, 0].tolist(), nearest.ids[:, 0].tolist()

    def _pose_from_forces(self, local: LocalMask, view: SampledView) -> SimilarityPose:
        """Return the pose of a view on these pixels of the resized scene, from the force histograms of both."""
        angle, scale, mirrored = force_pose(self._backend, self._cut_out(local), view.pixels)
        return SimilarityPose(local.center, angle, scale / view.pixel_side, mirrored)

    def _detailed_views(self, ids: np.ndarray) -> dict[int, SampledView]:
        """Return those of these views, by id, whose insides have enough detail to fix a pose."""
        return {id: view for id, view in self._cache.sampled_views(ids.tolist()).items() if not view.is_plain}

    def _align_detailed_views(
        self, aligner: ViewAligner, local: LocalMask, distances: np.ndarray
    ) -> AlignedView | None:
        """Align a group's nearest views with it, and then the best one's sibling views while that helps.

        `local` has the group's pixels, and `distances` its distance from every view.
        """
        views = self._detailed_views(_smallest_indices(distances, _N_NEAREST_VIEWS))
        if not views:
            return None
        classes = self._database.classes
        best = aligner.align(views, local.center, local.mask.sum())
        for _ in range(3):
            if best is None or best.agreement < _PROMISING:
                break
            siblings = np.flatnonzero(classes == classes[best.view])
            views |= self._detailed_views(
                siblings[_smallest_indices(distances[siblings], _N_VIEWS_OF_OBJECT)]
            )
            area = views[best.view].area * best.pose.scale**2
            again = aligner.align(views, best.pose.center, area, search_around=False)
            if again is None or again.agreement < best.agreement + 0.005:
                break
            best = again
        return best

    def _align_plain_views(
        self, local: LocalMask, distances: np.ndarray
    ) -> tuple[AlignedView, SampledView] | None:
        """Align a group's nearest views of flat color with its contour, and return the best if it is promising.

        If the match is sure, the group's pixels are marked as explained.
        """
        ids = _smallest_indices(distances, _N_PLAIN_VIEWS)
        near = self._cache.sampled_views(
            ids[distances[ids] <= self._estimates.rules.object_distance].tolist()
        )
        views = {id: view for id, view in near.items() if view.is_plain}
        if not views:
            return None
        scale_range = self._estimates.tolerated_scales
        best = align_by_contour(self._cut_out(local), views, self._cache.typical_size, scale_range)
        if best is None or best.agreement < _PROMISING:
            return None
        if best.agreement >= RAW_MATCH:
            self._grouper.mark_explained(local)
        return best._replace(pose=replace(best.pose, center=local.center)), views[best.view]

    def _mark_explained(self, view: SampledView, pose: SimilarityPose) -> None:
        """Record that the visible pixels of a view in a pose need no further grouping."""
        cutout_pose = replace(pose, scale=pose.scale * view.pixel_side)
        window, drawn = draw(view.pixels, cutout_pose, self.pixels.shape, VIEW_MARGIN)
        self._grouper.mark_explained(
            visible_regions(self.pixels, self.graph, window, binarize_alpha(drawn), _TYPICAL_COLOR_ERROR)
        )


def _is_repeat(aligned: AlignedView, earlier: AlignedView, earlier_view: SampledView) -> bool:
    """Return whether an alignment has nearly the center of an earlier one, and agrees no better."""
    radius = math.sqrt(earlier_view.area) * earlier.pose.scale / 5
    is_near = abs(aligned.pose.center - earlier.pose.center) < radius
    return is_near and aligned.agreement < earlier.agreement + 0.01


def _smallest_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` smallest values, in increasing order of index."""
    return np.sort(np.argpartition(values, min(count, len(values)) - 1)[:count])
