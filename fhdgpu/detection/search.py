"""The search of one scene: three sources propose poses, and all go through one verification."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
import numpy as np

from ..backends import Backend, count_threads
from ..backends.linear_algebra import blas_threads
from . import edges
from .estimation import Estimates
from .keypoints import Start, scene_keypoints
from .memory import Memory
from .pyramid import Pyramid, is_gray, without_color
from .recognition import Recognition
from .verification import Verdict, Verifier

First = TypeVar("First")
Second = TypeVar("Second")

# What a scene of 640 × 480 may cost. Larger ones get more, by the square root of their pixel count.
_FRAME_PIXELS = 640 * 480
_KEYPOINT_STARTS, _EDGE_STARTS, _REFINED = 400, 300, 160
_FIRST_STARTS = 40
_CROWD = 10  # objects
_EDGE_BUDGET = 6e6  # positions times views
#: Sweeping edges takes time for each view, so only libraries of up to this many get it.
_MOST_SWEPT_VIEWS = 96
_SURE = 0.8  # the score from which a detection guides the rest of the search


class SceneSearch:
    """Finds a memory's views in an RGBA scene.

    Attributes
    ----------
    scene : Pyramid
        Without color, if the scene or all the views have none. `gray` says so.
    recognition : Recognition or None
        The last search for regions, whose segmentation helps to draw masks.
    region_gains : (3,) array
        What the scene's channels were divided by for that search.
    """

    def __init__(self, backend: Backend, memory: Memory, estimates: Estimates, pixels: np.ndarray) -> None:
        self._backend = backend
        self._memory = memory
        self._estimates = estimates
        self._pixels = pixels
        views_are_gray = bool(memory.catalog.are_gray.all())
        self.gray = views_are_gray or is_gray(pixels)
        self.scene = Pyramid(without_color(pixels) if self.gray else pixels)
        self.recognition: Recognition | None = None
        self.region_gains = np.ones(3)
        self._verifier = Verifier(memory, self.scene, self.gray)
        self._sweeps_edges = len(memory) <= _MOST_SWEPT_VIEWS
        self._effort = math.sqrt(max(pixels.size / 4 / _FRAME_PIXELS, 1))

    def run(self, n_jobs: int | None) -> list[Verdict]:
        """Return all verdicts, those against a view too."""
        verifier = self._verifier
        region_starts, detail_starts = _beside(
            lambda: self._region_starts(self._memory.library.reduction, np.ones(3)),
            self._detail_starts,
            n_jobs,
        )
        keypoint_starts, edge_starts = detail_starts
        # The likeliest poses go first, since most of the others lie on the objects that those find.
        verifier.verify_exact(region_starts)
        verifier.verify(keypoint_starts[:_FIRST_STARTS], _FIRST_STARTS)
        n_refined = round(_REFINED * self._effort)
        if self._sweeps_edges or self._has_repeats():
            verifier.verify(keypoint_starts[_FIRST_STARTS:], n_refined)
            verifier.verify(edge_starts, n_refined)
            verifier.verify(self._repeat_starts(), n_refined)
        else:
            verifier.verify(keypoint_starts[_FIRST_STARTS:n_refined], n_refined // 4)
        if not self._sweeps_edges and self._memory.has_plain_objects:
            self._search_regions_again()
        return verifier.verdicts

    def _detail_starts(self) -> tuple[list[Start], list[Start]]:
        """Return the poses from keypoints and those from edges."""
        count = round(_KEYPOINT_STARTS * self._effort)
        starts = self._memory.catalog.keypoints.propose(scene_keypoints(self.scene), count)
        return starts, self._edge_starts() if self._sweeps_edges else []

    def _has_repeats(self) -> bool:
        """Return whether the scene is crowded with known objects, as a shelf is."""
        found = [self._memory.classes[verdict.view] for verdict in self._sure()]
        return len(found) > 1.3 * len(set(found)) or len(found) >= _CROWD

    def _edge_starts(self) -> list[Start]:
        """Sweep every view at every size that the budget allows. Each object gets an equal share of the poses."""
        templates = self._memory.library.edge_templates(range(len(self._memory)), self.gray)
        classes = self._memory.classes
        most = round(_EDGE_STARTS * self._effort)
        per_view = max(most // 4 // len(classes), 3)
        sizes = edges.affordable_sizes(self._pixels.shape, len(templates), _EDGE_BUDGET * self._effort)
        starts = [start for size in sizes for start in edges.sweep(self.scene, templates, size, per_view)]
        taken: Counter[int] = Counter()
        share = most / (classes.max() + 1)
        chosen = []
        for start in sorted(starts, key=lambda start: -start.support):
            if taken[classes[start.view]] < share:
                taken[classes[start.view]] += 1
                chosen.append(start._replace(support=0.0))
        return chosen

    def _repeat_starts(self) -> list[Start]:
        """Sweep the views that have been found, at their sizes. Shelves and trays hold many of one kind."""
        views_by_step: dict[int, set[int]] = {}
        for verdict in self._sure():
            views_by_step.setdefault(round(4 * math.log2(verdict.pose.size)), set()).add(verdict.view)
        starts = []
        for step, views in sorted(views_by_step.items()):
            templates = self._memory.library.edge_templates(sorted(views), self.gray)
            count = round(max(40 / len(views), 8) * self._effort)
            starts += edges.sweep(self.scene, templates, 2 ** (step / 4), count)
        return [start._replace(support=0.0) for start in starts]

    def _sure(self) -> list[Verdict]:
        """Return the best verdict at each place where one is sure."""
        sure: list[Verdict] = []
        for verdict in sorted(self._verifier.verdicts, key=lambda verdict: -verdict.agreement):
            if verdict.score >= _SURE and not any(verdict.pose.is_at(other.pose) for other in sure):
                sure.append(verdict)
        return sure

    def _region_starts(self, reduction: float, gains: np.ndarray) -> list[Start]:
        """Search the scene for regions, `reduction` times smaller and with its channels divided by `gains`."""
        pixels = cv2.transform(self._pixels, np.diag([*1 / gains, 1]))
        recognition = Recognition.of(self._backend, self._memory, self._estimates, pixels, reduction)
        if recognition is None:
            return []
        self.recognition = recognition
        self.region_gains = gains
        return recognition.aligned()

    def _search_regions_again(self) -> None:
        """Regions are matched by size and color. Where the objects found show that those differ, undo that."""
        sure = self._sure()
        if not sure or self.gray:
            return
        scale = float(
            np.median([verdict.pose.size / self._memory.catalog.sizes[verdict.view] for verdict in sure])
        )
        gains = np.median([verdict.colors.gains for verdict in sure], axis=0)
        is_usual_size = 0.7 < scale < 1.35
        if is_usual_size and np.abs(np.log(gains)).max() < 0.06:
            return
        reduction = self._memory.library.reduction * (1 if is_usual_size else scale)
        self._verifier.verify_exact(self._region_starts(reduction, gains))


def _beside(
    here: Callable[[], First], elsewhere: Callable[[], Second], n_jobs: int | None
) -> tuple[First, Second]:
    """Run both, on two threads if there may be. `here` stays on this one, which has the device's stream."""
    if count_threads(n_jobs) == 1:
        return here(), elsewhere()
    # Idle threads of BLAS spin, and would take the cores from these two.
    with blas_threads(1), ThreadPoolExecutor(1, "fhdgpu") as pool:
        other = pool.submit(elsewhere)
        return here(), other.result()
