"""The search of one scene: keypoints, edges and regions propose poses, and all go through one verification."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile, tee

import numpy as np

from .database.learning import LearnedViews
from .imaging.pyramid import Pyramid, is_gray, without_color
from .limits import Limits
from .proposals.edges import TEMPLATE_SIZE, EdgeTemplate, affordable_sizes, propose_from_edges
from .proposals.keypoints import scene_keypoints
from .proposals.proposal import Proposal
from .region_search import RegionSearch
from .verification.verifier import ROUGH_BATCH, PoseVerifier

_MAX_PROPOSALS = 1000  # from one source
_SURE_BATCH = 8  # poses that need no rough refinement
_N_RIVAL_ROUNDS = 2  # steps from a view to its look-alikes
# A source is given up after one batch that finds nothing, and one more for so many pixels of the scene, up to a bound.
_PIXELS_PER_BATCH = 600_000
_MAX_IDLE_BATCHES = 3
# A cluster of keypoints with this support, which is three votes, needs no rough refinement.
_SURE_SUPPORT = 0.6
_SURE_SCORE = 0.98  # From this score on, no further rough poses are tried on an object.
# A result guides the rest of the search if it lacks no more than this of the least score.
_LIKELY_MARGIN = 0.2
_EDGE_BUDGET = 6e6  # positions times views
# Matching edges takes time for each view, and regions do not. These are numbers of views of plain objects.
_MAX_EDGE_VIEWS = 96
_MIN_REGION_VIEWS = 16


class SceneSearch:
    """Finds the poses of known views in one RGBA scene, within `limits`.

    Attributes
    ----------
    gray : bool
        Whether the scene or all the views have no color, so that they are compared without it.
    scene : Pyramid
        The scene, without color if `gray`.
    verifier : PoseVerifier
        Its `results` are every pose that was scored, whether its score is high or low.
    """

    def __init__(self, learned: LearnedViews, pixels: np.ndarray, limits: Limits) -> None:
        self._learned = learned
        self._database = database = learned.database
        self._pixels = pixels
        self._limits = limits
        self._likely_score = max(limits.least_score - _LIKELY_MARGIN, _LIKELY_MARGIN)
        self.gray = bool(database.catalog.are_gray.all()) or is_gray(pixels)
        self.scene = Pyramid(without_color(pixels) if self.gray else pixels)
        keypoints = scene_keypoints(self.scene, is_detailed=len(database.plain_views) < len(database))
        self._matches = database.catalog.keypoints.match(keypoints, database.catalog.sizes, limits.poses)
        self.verifier = PoseVerifier(database, self.scene, self.gray, self._matches)

    def run(self) -> None:
        """Search the scene with each source of poses that the views call for, the cheapest first."""
        plain_views = self._database.plain_views
        sure, from_keypoints = tee(self._matches.propose(_MAX_PROPOSALS))
        sure = takewhile(lambda proposal: proposal.support >= _SURE_SUPPORT, sure)
        self._verify_in_batches(sure, self.verifier.verify, _SURE_BATCH, patience=1)
        if len(plain_views) >= _MIN_REGION_VIEWS and not self._is_done():
            self._search_regions()
        self._verify_rough(from_keypoints)
        if 0 < len(plain_views) <= _MAX_EDGE_VIEWS and not self._is_done():
            sizes = affordable_sizes(self._pixels.shape, len(plain_views), _EDGE_BUDGET)
            self._search_edges(dict.fromkeys(sizes, plain_views))

        # Shelves hold many of one kind, so the views that were found are matched again at their found sizes.
        views_by_size = defaultdict(list)  # Sizes are rounded to steps of a quarter octave.
        for winner in () if self._is_done() else self.verifier.winners(self._likely_score):
            views_by_size[2 ** (round(4 * math.log2(winner.pose.size)) / 4)].append(winner.view)
        self._search_edges(views_by_size)
        for _ in range(_N_RIVAL_ROUNDS):
            self.verifier.verify_rivals(self.verifier.winners(self._likely_score))

    def _is_done(self) -> bool:
        """Return whether the search is sure of as many objects as are wanted."""
        if self._limits.max_count is None:
            return False
        sure = self.verifier.winners(max(_SURE_SCORE, self._limits.least_score))
        sizes = self._database.catalog.sizes
        return sum(not self._limits.objection(one, sizes[one.view]) for one in sure) >= self._limits.max_count

    def _verify_rough(self, proposals: Iterable[Proposal]) -> None:
        """Verify rough poses, which come best first, with more patience in a larger scene."""
        patience = min(1 + self.scene.n_pixels // _PIXELS_PER_BATCH, _MAX_IDLE_BATCHES)
        self._verify_in_batches(iter(proposals), self.verifier.verify_rough, ROUGH_BATCH, patience)

    def _verify_in_batches(
        self,
        proposals: Iterator[Proposal],
        verify: Callable[[list[Proposal]], None],
        count: int,
        patience: int,
    ) -> None:
        """Verify proposals until `patience` batches in a row find nothing new. So the work follows the scene."""
        n_found = -1
        n_idle = 0
        while not self._is_done():
            winners = self.verifier.winners(self._likely_score)
            n_idle = 0 if len(winners) > n_found else n_idle + 1
            n_found = len(winners)
            settled = [winner.pose for winner in winners if winner.score >= _SURE_SCORE]
            open_proposals = (one for one in proposals if not any(pose.covers(one.pose) for pose in settled))
            if n_idle == patience or not (batch := list(islice(open_proposals, count))):
                return
            verify(batch)

    def _search_edges(self, views_by_size: dict[float, list[int]]) -> None:
        """Match the edges of views at sizes in the scene, and verify the best poses."""
        limits = self._limits.poses
        view_sizes = self._database.catalog.sizes
        sources = []
        for size, views in views_by_size.items():
            allowed = [view for view in views if limits.allows_scale(size / view_sizes[view])]
            templates = self._database.cache.forms(allowed, EdgeTemplate.of, TEMPLATE_SIZE, self.gray)
            sources += propose_from_edges(self.scene, templates, size, limits)
        best = islice(heapq.merge(*sources, key=lambda proposal: -proposal.support), _MAX_PROPOSALS)
        # An edge score adds nothing to the coarse agreement.
        self._verify_rough(Proposal(view, pose) for view, pose, _ in best)

    def _search_regions(self) -> None:
        """Verify the poses of views on groups of the scene's regions."""
        regions = RegionSearch.of(self._learned, self._pixels)
        found = partial(self.verifier.winners, _SURE_SCORE)
        for proposals in regions.propose(found, self._limits.poses.mirror) if regions else ():
            self._verify_rough(proposals)
