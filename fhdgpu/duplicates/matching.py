"""Comparing pairs of contents on worker threads or processes, and remembering the matches."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..runtime import count_threads
from .comparison import compare
from .contents import FileContents, decode_content
from .examination import Match
from .poses import rough_poses
from .workers import map_tasks

Pair = tuple[int, int]

# A worker compares up to this many pairs at a time.
_PAIRS_PER_TASK = 32


class Matcher:
    """A matcher confirms pairs of contents, which are given by their indices, and keeps each pair's result.

    Attributes
    ----------
    matches : dict of dict
        `matches[first][second]` is there for both orders of every confirmed pair.
    tried : set
        The pairs that have been aligned, whether they fit or not.
    """

    def __init__(
        self,
        contents: FileContents,
        accepts: Callable[[Match], bool],
        n_jobs: int | None,
        progress: Callable[[int, int], None],
    ) -> None:
        """Only the matches that `accepts` passes count. `progress` gets the comparisons made and those asked for."""
        self.contents = contents
        self._n_jobs = n_jobs
        self.matches: defaultdict[int, dict[int, Match]] = defaultdict(dict)
        self.tried: set[Pair] = set()
        self._poses: dict[Pair, np.ndarray] = {}  # of the pairs that fit and are not yet compared
        self._accepts = accepts
        self._progress = progress
        self._n_compared = 0

    def align(self, pairs: Iterable[Pair]) -> list[Pair]:
        """Return the pairs that are still worth decoding: their thumbnails fit, and they have not been compared."""
        pairs = [pair for pair in dict.fromkeys(pairs) if pair[1] not in self.matches.get(pair[0], ())]
        untried = [pair for pair in pairs if pair not in self.tried]
        self.tried.update(untried)
        poses = rough_poses(self.contents.signatures, np.array(untried, int).reshape(-1, 2), self._n_jobs)
        self._poses |= {pair: pose for pair, pose in zip(untried, poses, strict=True) if pose is not None}
        fitting = [pair for pair in pairs if pair in self._poses]
        self.contents.prefetch(content for pair in fitting for content in pair)
        return fitting

    def compare(self, pairs: Iterable[Pair]) -> None:
        """Add to `matches` the pairs that their pixels confirm. Those that were compared before are skipped."""
        contents = self.contents
        pairs = sorted(self.align(pairs))
        # A small job is cut finely enough to keep every thread busy.
        size = min(_PAIRS_PER_TASK, len(pairs) // count_threads(self._n_jobs) + 1)
        batches = [pairs[start : start + size] for start in range(0, len(pairs), size)]
        tasks = (
            (
                {pair: self._poses.pop(pair) for pair in batch},
                {one: (contents.samples[one], contents.digests[one]) for pair in batch for one in pair},
            )
            for batch in batches
        )
        total = self._n_compared + len(pairs)
        for matches, causes in map_tasks(_compare_all, tasks, len(contents.names), self._n_jobs):
            contents.skipped += [
                (contents.names[content][0].path, cause) for content, cause in causes.items()
            ]
            for (first, second), match in matches.items():
                if match is not None and self._accepts(match):
                    self.matches[first][second] = match
                    self.matches[second][first] = match.reversed()
            self._n_compared += len(matches)
            self._progress(self._n_compared, total)


def _compare_all(
    task: tuple[dict[Pair, np.ndarray], dict[int, tuple[Any, bytes]]],
) -> tuple[dict[Pair, Match | None], dict[int, str]]:
    """Return the match of each pair of a task, and why any of its contents could not be decoded.

    A task holds each pair's rough pose, and each content's sample and digest.
    """
    poses, files = task
    decode = functools.lru_cache(maxsize=2)(lambda content: decode_content(*files[content]))
    matches: dict[Pair, Match | None] = dict.fromkeys(poses)
    causes: dict[int, str] = {}
    for pair, pose in poses.items():
        first, second = map(decode, pair)
        if isinstance(first, str) or isinstance(second, str):
            causes |= {one: cause for one in pair if isinstance(cause := decode(one), str)}
        else:
            matches[pair] = compare(first, second, pose)
    return matches, causes
