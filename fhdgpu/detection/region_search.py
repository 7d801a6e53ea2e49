"""The search of one scene by MEMORI: segment it, group its regions, and compare the groups with the views."""

from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from ..images.ops.resample import resample
from ..runtime import Batch, use_device
from .database.learning import LearnedViews
from .imaging.cutouts import describe_cutouts
from .imaging.drawing import LocalMask
from .imaging.transforms import Pose, resize_transform
from .proposals.proposal import Proposal
from .regions.alignment import ViewAligner
from .regions.contour_alignment import align_by_contour
from .regions.counts import Group
from .regions.force_pose import force_pose
from .regions.grouping import RegionGrouper
from .regions.samples import SampledView
from .regions.visibility import visible_regions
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
        The resized scene and its regions.
    to_scene : (3, 3) array
        The transform from that scene's pixels to the original scene's, which has `original_shape`.
    """

    def __init__(self, learned: LearnedViews, pixels: np.ndarray, original_shape: tuple[int, ...]) -> None:
        self._database = learned.database
        self._estimates = learned.estimates
        self._cache = learned.database.cache
        self._scorer = learned.database.group_scorer
        rules = learned.estimates.rules
        self._grouper = RegionGrouper(pixels, self._scorer, rules, self._cache.typical_size)
        self.graph = self._grouper.graph
        self.to_scene = resize_transform(pixels.shape, original_shape)

    @classmethod
    def of(cls, learned: LearnedViews, pixels: np.ndarray, reduction: float) -> "RegionSearch | None":
        """Segment an RGBA scene, `reduction` times smaller. Return None if it then has no room for an object."""
        shape = pixels.shape[:2]
        colors = Batch.of(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB).reshape(-1, 3), [shape])
        masks = colors.with_values(pixels[..., 3].ravel())
        reduced_shapes = np.maximum(np.rint(np.divide([shape], reduction)), 1).astype(np.int64)
        with use_device("cpu") as cpu:
            reduced = resample(cpu, colors, masks, np.array([[0, 0, *shape]]), reduced_shapes)[0]
        if np.count_nonzero(reduced[..., 3]) < learned.estimates.rules.least_area:
            return None
        return cls(learned, reduced, shape)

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
                pose = force_pose(self._cut_out(local), local.center, view.cutout)
                yield Hypothesis(local, id, Pose(self.to_scene @ pose.matrix), score=1 - distance)

    def propose(self) -> list[Proposal]:
        """Align views with groups of regions, and return the poses, supported by the agreement of their raw colors."""
        aligner = ViewAligner(self.graph.pixels, self._cache.typical_size, self._estimates.tolerated_scales)
        found: list[Proposal] = []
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
                if aligned is None or aligned.support < _PROPOSED:
                    continue
                if not any(_is_repeat(aligned, earlier) for earlier in found):
                    found.append(aligned)
                    if aligned.support >= RAW_MATCH:
                        self._mark_explained(aligned)
        return [Proposal(view, Pose(self.to_scene @ pose.matrix), support) for view, pose, support in found]

    def _forest_groups(self, budget_fraction: float = 1.0) -> list[Group]:
        """Return the groups that the paper's forest search finds in unexplained regions, on part of its budget."""
        return self._grouper.forest_groups(lambda masks: self._nearest_views(masks)[0], budget_fraction)

    def _cut_out(self, local: LocalMask) -> np.ndarray:
        """Return these pixels of the resized scene as an RGBA cut-out."""
        return self.graph.pixels[local.window] * local.mask[..., None]

    def _nearest_views(self, masks: Sequence[LocalMask]) -> tuple[list[float], list[int]]:
        """Return each mask's Compass distance from its nearest view, with shape features, and that view's id."""
        cutouts = [self._cut_out(local) for local in masks]
        distances, ids = self._database.nearest_views(describe_cutouts(self._database.descriptor, cutouts))
        return distances[:, 0].tolist(), ids[:, 0].tolist()

    def _detailed_views(self, ids: np.ndarray) -> dict[int, SampledView]:
        """Return those of these views, by id, whose insides have enough detail to fix a pose."""
        return {id: view for id, view in self._cache.sampled_views(ids.tolist()).items() if not view.is_plain}

    def _align_detailed_views(
        self, aligner: ViewAligner, local: LocalMask, distances: np.ndarray
    ) -> Proposal | None:
        """Align a group's nearest views with it, and then the best one's sibling views while that helps.

        `local` has the group's pixels, and `distances` its distance from every view.
        """
        views = self._detailed_views(_smallest_indices(distances, _N_NEAREST_VIEWS))
        if not views:
            return None
        classes = self._database.classes
        best = aligner.align(views, local.center, local.mask.sum())
        for _ in range(3):
            if best is None or best.support < _PROMISING:
                break
            siblings = np.flatnonzero(classes == classes[best.view])
            nearest = _smallest_indices(distances[siblings], _N_VIEWS_OF_OBJECT)
            views |= self._detailed_views(siblings[nearest])
            again = aligner.align(views, best.pose.center, best.pose.size**2, search_around=False)
            if again is None or again.support < best.support + 0.005:
                break
            best = again
        return best

    def _align_plain_views(self, local: LocalMask, distances: np.ndarray) -> Proposal | None:
        """Align a group's nearest views of flat color with its contour, and return the best if it is promising.

        If the match is sure, the group's pixels are marked as explained.
        """
        ids = _smallest_indices(distances, _N_PLAIN_VIEWS)
        near = ids[distances[ids] <= self._estimates.rules.object_distance].tolist()
        views = {id: view for id, view in self._cache.sampled_views(near).items() if view.is_plain}
        if not views:
            return None
        scale_range = self._estimates.tolerated_scales
        best = align_by_contour(
            self._cut_out(local), local.center, views, self._cache.typical_size, scale_range
        )
        if best is None or best.support < _PROMISING:
            return None
        if best.support >= RAW_MATCH:
            self._grouper.mark_explained(local)
        return best

    def _mark_explained(self, aligned: Proposal) -> None:
        """Record that the visible pixels of an aligned view need no further grouping."""
        cutout = self._cache.sampled_views([aligned.view])[aligned.view].cutout
        to_pixels = aligned.pose.matrix @ cutout.from_pixels
        visible = visible_regions(self.graph, cutout.pixels, to_pixels, _TYPICAL_COLOR_ERROR)
        self._grouper.mark_explained(visible)


def _is_repeat(aligned: Proposal, earlier: Proposal) -> bool:
    """Return whether an alignment has nearly the center of an earlier one, and agrees no better."""
    is_near = abs(aligned.pose.center - earlier.pose.center) < earlier.pose.size / 5
    return is_near and aligned.support < earlier.support + 0.01


def _smallest_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` smallest values, in increasing order of index."""
    return np.sort(np.argpartition(values, min(count, len(values)) - 1)[:count])
