"""The search of one scene by MEMORI: segment it, group its regions, and compare the groups with the views."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from .database.learning import LearnedViews
from .imaging.cutouts import describe_cutouts, shrink
from .imaging.drawing import LocalMask, warp
from .imaging.pyramid import Pyramid
from .imaging.transforms import Pose, resize_transform
from .proposals.proposal import PoseLimits, Proposal
from .regions.alignment import RINGS_SIZE, align, group_rings, view_rings
from .regions.counts import Group
from .regions.force_pose import force_pose
from .regions.grouping import RegionGrouper
from .selection import Hypothesis
from .verification.confidence import VerifiedPose

_N_ALIGNED_GROUPS = 40  # for one way of grouping; a large scene gets more
# Beside keypoints, the forest search adds about 1 object in 300 on cluttered scenes, so it gets half its budget.
_VERIFIED_FOREST_FRACTION = 0.5
# Two groups count as one above these intersections over union: the first if they are classified as they are, and the
# second if they only start an alignment.
_SAME_HYPOTHESIS_OVERLAP = 0.95
_SAME_START_OVERLAP = 0.75
_N_NEAREST_VIEWS = 48  # that are aligned with one group, and as many again of the best one's object
_MIN_CORRELATION = 0.45  # of a view with a group, for its pose to be verified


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
        self._grouper = RegionGrouper(
            pixels, self._database.group_scorer, self._estimates.rules, self._cache.typical_size
        )
        self.graph = self._grouper.graph
        self.to_scene = resize_transform(pixels.shape, original_shape)

    @classmethod
    def of(cls, learned: LearnedViews, pixels: np.ndarray) -> "RegionSearch | None":
        """Segment an RGBA scene, at the scale at which views are described. Return None if no object has room."""
        reduced = shrink(pixels, learned.database.cache.reduction)
        if np.count_nonzero(reduced[..., 3]) < learned.estimates.rules.least_area:
            return None
        return cls(learned, reduced, pixels.shape[:2])

    def classify_groups(self) -> Iterator[Hypothesis]:
        """Yield the groups whose descriptor and area are near a view's. This is the paper's own method."""
        groups = self._grouper.segment_groups() + self._forest_groups()
        distinct = self._grouper.best_distinct(groups, 2 * _N_ALIGNED_GROUPS, _SAME_HYPOTHESIS_OVERLAP)
        masks = [self.graph.mask(group) for group in distinct]
        domain = PoseLimits(self._estimates.scales)
        distances, ids = self._nearest_views(masks)
        for local, distance, id in zip(masks, distances, ids, strict=True):
            view = self._cache.cutouts([id]).get(id) if distance <= self._estimates.most_distance else None
            scale = np.sqrt(local.mask.sum()) * self._cache.reduction / self._database.catalog.sizes[id]
            if view and domain.allows_scale(scale, is_rough=False):
                pose = force_pose(self._cut_out(local), local.center, view)
                yield Hypothesis(local, id, Pose(self.to_scene @ pose.matrix), score=1 - distance)

    def propose(self, found: Callable[[], Sequence[VerifiedPose]], mirror: bool) -> Iterator[list[Proposal]]:
        """Yield the rough poses from each way of grouping in turn, best first.

        Each way has only the regions that are not explained by the objects which `found` gives by then.
        """
        scene = Pyramid(self.graph.pixels)
        forest_groups = partial(self._forest_groups, _VERIFIED_FOREST_FRACTION)
        for find_groups in (self._grouper.segment_groups, self._grouper.occluded_groups, forest_groups):
            self._grouper.set_explained(map(self._silhouette, found()))
            groups = self._grouper.best_distinct(find_groups(), _N_ALIGNED_GROUPS, _SAME_START_OVERLAP)
            aligned = [one for group in groups for one in self._align(scene, group, mirror)]
            aligned.sort(key=lambda one: -one.support)
            yield [
                Proposal(view, Pose(self.to_scene @ pose.matrix), support) for view, pose, support in aligned
            ]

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

    def _align(self, scene: Pyramid, group: Group, mirror: bool) -> list[Proposal]:
        """Return the best poses on a group of its nearest views, and of further views of the best one's object."""
        local = self.graph.mask(group)
        rings = group_rings(scene, local)
        distances = self._database.group_scorer.view_distances(self.graph.counts.describe([group])[0])
        nearest = np.argsort(distances, kind="stable")
        views = self._cache.forms(nearest[:_N_NEAREST_VIEWS].tolist(), view_rings, RINGS_SIZE)
        aligned = align(local, rings, views, mirror) if views else []
        if not aligned or aligned[0].support < _MIN_CORRELATION:
            return []
        classes = self._database.classes
        siblings = nearest[classes[nearest] == classes[aligned[0].view]][:_N_NEAREST_VIEWS]
        views |= self._cache.forms(siblings.tolist(), view_rings, RINGS_SIZE)
        return align(local, rings, views, mirror)

    def _silhouette(self, found: VerifiedPose) -> LocalMask:
        """Return the pixels of the resized scene that a verified view covers."""
        cutout = self._cache.cutouts([found.view])[found.view]
        to_pixels = np.linalg.inv(self.to_scene) @ found.pose.matrix @ cutout.from_pixels
        window, alpha = warp(cutout.pixels[..., 3].copy(), to_pixels, self.graph.pixels.shape)
        return LocalMask(window, alpha > 127)
