"""This module forms groups around the best copy, so that every member is confirmed against the one that is kept.

A *cluster* is a connected component of the proposed pairs. It may hold several groups, and look-alikes in none.
"""

import functools
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..backends import count_threads, map_threads, split_into_batches
from ..backends.host import components
from .candidates import rough_pose
from .comparison import Match, compare
from .contents import FileContents
from .workers import map_tasks

# From this many contents on, the threads share one cluster instead of taking one each.
_LARGE_CLUSTER = 200
# Each thread makes this many comparisons between two chances to change the best copy.
_COMPARISONS_PER_THREAD = 8
# A worker takes small clusters with up to this many contents at a time.
_CONTENTS_PER_TASK = 64


class Group(NamedTuple):
    """A group lists the contents that show one image, by their indices."""

    best: int
    matches: dict[int, Match]  # for each other content, with the best one as the first of the pair

    @property
    def members(self) -> list[int]:
        """Return all contents of the group, the best first."""
        return [self.best, *self.matches]


def form_groups(
    contents: FileContents, pairs: np.ndarray, accepts: Callable[[Match], bool], n_jobs: int | None
) -> Iterator[tuple[int, list[Group]]]:
    """Split the clusters that the proposed (pairs, 2) link into groups of confirmed copies.

    For each batch of clusters, yield its number of contents, for progress, and its groups. Only the matches that
    `accepts` passes count.
    """
    neighbors = defaultdict(list)
    for first, second in pairs.tolist():
        neighbors[first].append(second)
        neighbors[second].append(first)
    contents.prefetch(list(neighbors))
    cluster_of = components(np.ascontiguousarray(pairs.T), len(contents.names)).tolist()
    clusters = defaultdict(list)
    for content in sorted(neighbors):
        clusters[cluster_of[content]].append(content)

    small = [cluster for cluster in clusters.values() if len(cluster) < _LARGE_CLUSTER]
    # A small job is cut finely enough to keep every thread busy.
    task_size = min(_CONTENTS_PER_TASK, len(neighbors) // (8 * count_threads(n_jobs)))
    batches = [small[chosen] for chosen in split_into_batches(list(map(len, small)), task_size)]
    tasks = (_Task.of(contents, neighbors, batch) for batch in batches)
    results = map_tasks(functools.partial(_split_task, accepts), tasks, len(contents.names), n_jobs)
    for batch, (groups, skipped) in zip(batches, results, strict=True):
        contents.skipped += skipped
        yield sum(map(len, batch)), groups
    for cluster in clusters.values():
        if len(cluster) >= _LARGE_CLUSTER:
            yield (
                len(cluster),
                _ClusterSplitter(contents, neighbors, accepts, count_threads(n_jobs)).split(cluster),
            )


class _Task(NamedTuple):
    """A task holds some whole clusters, with their contents numbered from 0 so that another process needs no more."""

    indices: list[int]  # each content's index among all
    contents: FileContents
    neighbors: dict[int, list[int]]
    clusters: list[list[int]]

    @classmethod
    def of(
        cls, contents: FileContents, neighbors: dict[int, list[int]], clusters: list[list[int]]
    ) -> "_Task":
        """Return the task for these clusters of the contents, given each content's proposed neighbors."""
        indices = sorted(itertools.chain.from_iterable(clusters))
        number_of = {index: number for number, index in enumerate(indices)}
        return cls(
            indices,
            contents.subset(indices),
            {number_of[index]: [number_of[other] for other in neighbors[index]] for index in indices},
            [[number_of[index] for index in cluster] for cluster in clusters],
        )


def _split_task(accepts: Callable[[Match], bool], task: _Task) -> tuple[list[Group], list[tuple[str, str]]]:
    """Return a task's groups, by their indices among all contents, and the files that had to be skipped."""
    groups = []
    for cluster in task.clusters:
        for best, matches in _ClusterSplitter(task.contents, task.neighbors, accepts, 1).split(cluster):
            groups.append(Group(task.indices[best], {task.indices[one]: matches[one] for one in matches}))
    return groups, task.contents.skipped


class _ClusterSplitter:
    """A splitter divides one cluster into groups, with only a few comparisons for each proposed pair."""

    def __init__(
        self,
        contents: FileContents,
        neighbors: dict[int, list[int]],
        accepts: Callable[[Match], bool],
        threads: int,
    ) -> None:
        """Prepare to compare contents on this many threads. `neighbors` lists each content's proposed partners."""
        self._contents = contents
        self._neighbors = neighbors
        self._accepts = accepts
        self._threads = threads
        self._decode = functools.lru_cache(maxsize=2 + 2 * threads)(contents.decode)
        self._known: dict[tuple[int, int], Match | None] = {}
        self._grouped: set[int] = set()

    def split(self, cluster: list[int]) -> list[Group]:
        """Return a cluster's groups. Each content that is not yet in one, in order of rank, is tried as a seed."""
        groups = []
        for seed in sorted(cluster, key=self._rank):
            if seed in self._grouped:
                continue
            group = self._grow(seed)
            if group.matches:
                self._grouped.update(group.members)
                groups.append(group)
        return groups

    def _grow(self, seed: int) -> Group:
        """Return the group around a seed: follow confirmed copies to the best one, and confirm all against that."""
        best = seed
        seen = {seed}
        waiting = deque(self._unseen_neighbors(seed, seen))
        while True:
            best = self._explore(best, waiting, seen)
            others = sorted(seen - {best})
            matches = {}
            for other, match in zip(others, self._match_all(best, others), strict=True):
                # A copy that shows more than the best one must not be listed for deletion.
                if match is not None and not (match.preference.is_decisive and match.preference.side < 0):
                    matches[other] = match
            # Some match only the final best copy, as two different crops do, so their links are followed now.
            # So are their neighbors' links, since a look-alike can be all that joins two sets of copies.
            members = [best, *matches] if matches else []
            for content in itertools.chain(members, *(self._neighbors[member] for member in members)):
                waiting.extend(self._unseen_neighbors(content, seen))
            if not waiting:
                return Group(best, matches)

    def _explore(self, best: int, waiting: deque[int], seen: set[int]) -> int:
        """Compare the waiting contents with the best copy so far, breadth first, and return the best one.

        This empties `waiting`. The neighbors of each confirmed copy join it, and `seen`, on the way.
        """
        while waiting:
            batch_size = min(len(waiting), _COMPARISONS_PER_THREAD * self._threads)
            batch = [waiting.popleft() for _ in range(batch_size)]
            compared_with = best
            for other, match in zip(batch, self._match_all(compared_with, batch), strict=True):
                if match is not None:
                    waiting.extend(self._unseen_neighbors(other, seen))
                    if self._beats(other, compared_with) and self._beats(other, best):
                        best = other
        return best

    def _unseen_neighbors(self, content: int, seen: set[int]) -> list[int]:
        """Return the neighbors of a content that are in no group and not yet in `seen`, and add them to `seen`."""
        unseen = [one for one in self._neighbors[content] if one not in seen and one not in self._grouped]
        seen.update(unseen)
        return unseen

    def _beats(self, challenger: int, best: int) -> bool:
        """Return whether `challenger` is a copy of `best` and better to keep, by its pixels or else by its file."""
        match = self._match(challenger, best)
        if match is None:
            return False
        side = match.preference.side
        return side > 0 if side else self._rank(challenger) < self._rank(best)

    def _rank(self, content: int) -> tuple:
        """Return the sort key of a content's best file. Lower keys are better to keep."""
        return self._contents.names[content][0].rank()

    def _match_all(self, best: int, others: list[int]) -> list[Match | None]:
        """Return the match of `best` with each of the others, or None where there is none, computed on threads."""
        return list(map_threads(functools.partial(self._match, best), others, self._threads))

    def _match(self, first: int, second: int) -> Match | None:
        """Return the match of two contents, or None. Each pair is compared once, in whichever order it is asked for."""
        if first > second:
            match = self._match(second, first)
            return None if match is None else match.reversed()
        if (first, second) not in self._known:
            self._known[first, second] = self._compare(first, second)
        return self._known[first, second]

    def _compare(self, first: int, second: int) -> Match | None:
        """Decode and compare two contents, unless their thumbnails rule a copy out.

        Return an accepted match, or None.
        """
        signatures = self._contents.signatures
        pose = rough_pose(signatures, first, second)
        if pose is None and signatures.pixel_hash[first] != signatures.pixel_hash[second]:
            return None
        first_image = self._decode(first)
        second_image = self._decode(second)
        if first_image is None or second_image is None:
            return None
        match = compare(first_image, second_image, pose)
        return match if match is not None and self._accepts(match) else None
