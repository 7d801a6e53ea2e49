"""The search of one scene: keypoints, edges and regions propose poses, and all go through one verification."""

import math
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, wait

import cv2
import numpy as np

from ..runtime import count_threads
from .database.learning import LearnedViews
from .imaging.pyramid import Pyramid, is_gray, without_color
from .proposals.edges import affordable_sizes, propose_from_edges
from .proposals.keypoints import scene_keypoints
from .proposals.proposal import Proposal
from .region_search import RegionSearch
from .verification.confidence import VerifiedPose
from .verification.verifier import PoseVerifier, group_by_location

# These budgets are for a scene of 640 × 480. A larger scene's grow with the square root of its pixel count.
_REFERENCE_PIXELS = 640 * 480
_N_KEYPOINT_POSES = 400
_N_EDGE_POSES = 300
_N_REFINED_POSES = 160  # from one source, beyond the coarse resolution
_EDGE_BUDGET = 6e6  # positions times views

_N_FIRST_POSES = 40  # from keypoints, which are verified before all other rough poses
_CROWDED = 10  # objects in a scene
_MAX_EDGE_VIEWS = 96  # Matching edges takes time for each view, so a larger database does without it.
_SURE_SCORE = 0.8  # From this score on, a result guides the rest of the search.


class SceneSearch:
    """Finds the poses of known views in one RGBA scene.

    Attributes
    ----------
    gray : bool
        Whether the scene or all the views have no color, so that they are compared without it.
    scene : Pyramid
        The scene, without color if `gray`.
    regions : RegionSearch or None
        The latest search by regions, whose segmentation helps to draw masks.
    region_gains : (3,) array
        What the scene's channels were divided by for that search.
    """

    def __init__(self, learned: LearnedViews, pixels: np.ndarray) -> None:
        self._learned = learned
        self._database = learned.database
        self._pixels = pixels
        self.gray = bool(self._database.catalog.are_gray.all()) or is_gray(pixels)
        self.scene = Pyramid(without_color(pixels) if self.gray else pixels)
        self.regions: RegionSearch | None = None
        self.region_gains = np.ones(3)
        self._verifier = PoseVerifier(self._database, self.scene, self.gray)
        self._matches_all_edges = len(self._database) <= _MAX_EDGE_VIEWS
        self._effort = math.sqrt(max(self.scene.n_pixels / _REFERENCE_PIXELS, 1))

    def run(self, n_jobs: int | None) -> list[VerifiedPose]:
        """Search the scene, and return every pose that was scored, whether its score is high or low."""
        verifier = self._verifier
        with ThreadPoolExecutor(1, "fhdgpu") as pool:
            from_details = pool.submit(self._propose_from_keypoints_and_edges)
            if count_threads(n_jobs) == 1:
                wait([from_details])
            from_regions = self._propose_from_regions(self._database.cache.reduction, np.ones(3))
        from_keypoints, from_edges = from_details.result()
        # The likeliest poses go first, since most of the others lie on the objects that these find.
        verifier.verify_aligned(from_regions)
        verifier.verify_rough(from_keypoints[:_N_FIRST_POSES], _N_FIRST_POSES)
        n_refined = round(_N_REFINED_POSES * self._effort)
        if self._matches_all_edges or self._is_crowded():
            verifier.verify_rough(from_keypoints[_N_FIRST_POSES:], n_refined)
            verifier.verify_rough(from_edges, n_refined)
            verifier.verify_rough(self._propose_repeats(), n_refined)
        else:
            verifier.verify_rough(from_keypoints[_N_FIRST_POSES:n_refined], n_refined // 4)
        if not self._matches_all_edges and self._database.has_plain_objects:
            self._search_regions_again()
        return verifier.results

    def _propose_from_keypoints_and_edges(self) -> tuple[list[Proposal], list[Proposal]]:
        """Return the poses from keypoints, best first, and those from edges if the database is small enough."""
        max_count = round(_N_KEYPOINT_POSES * self._effort)
        from_keypoints = self._database.catalog.keypoints.propose(scene_keypoints(self.scene), max_count)
        from_edges = self._propose_from_all_edges() if self._matches_all_edges else []
        return from_keypoints, from_edges

    def _propose_from_all_edges(self) -> list[Proposal]:
        """Match every view's edges at every size that the budget allows. Each object gets an equal quota of poses."""
        classes = self._database.classes
        templates = self._database.cache.edge_templates(range(len(classes)), self.gray)
        max_count = round(_N_EDGE_POSES * self._effort)
        max_per_view = max(max_count // 4 // len(classes), 3)
        proposals = []
        for size in affordable_sizes(self._pixels.shape, len(templates), _EDGE_BUDGET * self._effort):
            proposals += propose_from_edges(self.scene, templates, size, max_per_view)

        quota = max_count / (classes.max() + 1)
        n_chosen: Counter[int] = Counter()
        chosen = []
        for view, pose, _ in sorted(proposals, key=lambda proposal: -proposal.support):
            if n_chosen[classes[view]] < quota:
                n_chosen[classes[view]] += 1
                chosen.append(Proposal(view, pose))  # An edge score adds nothing to the coarse agreement.
        return chosen

    def _propose_repeats(self) -> list[Proposal]:
        """Match the edges of the views that were found, at their found sizes. Shelves hold many of one kind."""
        views_by_step = defaultdict(set)  # Sizes are rounded to steps of a quarter octave.
        for result in self._sure_results():
            views_by_step[round(4 * math.log2(result.pose.size))].add(result.view)
        proposals = []
        for step, views in sorted(views_by_step.items()):
            templates = self._database.cache.edge_templates(sorted(views), self.gray)
            max_per_view = round(max(40 / len(views), 8) * self._effort)
            proposals += propose_from_edges(self.scene, templates, 2 ** (step / 4), max_per_view)
        return [Proposal(view, pose) for view, pose, _ in proposals]

    def _sure_results(self) -> list[VerifiedPose]:
        """Return the best-agreeing result so far at each location where one has a high score."""
        sure = (result for result in self._verifier.results if result.score >= _SURE_SCORE)
        return [rivals[0] for rivals in group_by_location(sure)]

    def _is_crowded(self) -> bool:
        """Return whether the objects found so far are many or repeat each other, as on a shelf."""
        found = [self._database.classes[result.view] for result in self._sure_results()]
        return len(found) > 1.3 * len(set(found)) or len(found) >= _CROWDED

    def _propose_from_regions(self, reduction: float, gains: np.ndarray) -> list[Proposal]:
        """Search the scene by regions, `reduction` times smaller and with its channels divided by `gains`."""
        pixels = cv2.transform(self._pixels, np.diag([*1 / gains, 1]))
        regions = RegionSearch.of(self._learned, pixels, reduction)
        if regions is None:
            return []
        self.regions = regions
        self.region_gains = gains
        return regions.propose()

    def _search_regions_again(self) -> None:
        """Repeat the search by regions if the found objects show another scale or light than their views'.

        That search depends on size and raw color, so the scene is first resized and its colors are corrected.
        """
        sure = self._sure_results()
        if not sure or self.gray:
            return
        view_sizes = self._database.catalog.sizes
        scale = float(np.median([result.pose.size / view_sizes[result.view] for result in sure]))
        gains = np.median([result.colors.gains for result in sure], axis=0)
        has_views_scale = 0.7 < scale < 1.35
        has_views_light = np.abs(np.log(gains)).max() < 0.06
        if has_views_scale and has_views_light:
            return
        reduction = self._database.cache.reduction * (1 if has_views_scale else scale)
        self._verifier.verify_aligned(self._propose_from_regions(reduction, gains))
