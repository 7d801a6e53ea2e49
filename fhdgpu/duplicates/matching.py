"""This module compares pairs of contents on worker threads or processes, and remembers the matches."""

import functools
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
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
        self.n_jobs = n_jobs
        self.matches: defaultdict[int, dict[int, Match]] = defaultdict(dict)
        self._accepts = accepts
        self._progress = progress
        self._n_compared = 0

    def align(self, pairs: Iterable[Pair]) -> dict[Pair, np.ndarray | None]:
        """Return the rough pose of each pair that is worth decoding. Equal hashes need none."""
        hashes = self.contents.signatures["pixel_hash"]
        pairs = list(pairs)
        poses = rough_poses(self.contents.signatures, np.array(pairs, int).reshape(-1, 2), self.n_jobs)
        fitting = {
            pair: pose
            for pair, pose in zip(pairs, poses, strict=True)
            if pose is not None or hashes[pair[0]] == hashes[pair[1]]
        }
        self.contents.prefetch(content for pair in fitting for content in pair)
        return fitting

    def compare(self, poses: dict[Pair, np.ndarray | None], to_prove: Container[Pair]) -> None:
        """Decode and compare the pairs that `align` returned, and add to `matches` those that are confirmed.

        For the pairs in `to_prove`, it is also settled whether one content replaces the other.
        """
        contents = self.contents
        pairs = sorted(poses)
        # A small job is cut finely enough to keep every thread busy.
        size = min(_PAIRS_PER_TASK, len(pairs) // (4 * count_threads(self.n_jobs)) + 1)
        batches = [pairs[start : start + size] for start in range(0, len(pairs), size)]
        tasks = (
            (
                {pair: (poses[pair], pair in to_prove) for pair in batch},
                {one: (contents.samples[one], contents.digests[one]) for pair in batch for one in pair},
            )
            for batch in batches
        )
        total = self._n_compared + len(pairs)
        for matches, causes in map_tasks(_compare_all, tasks, len(contents.names), self.n_jobs):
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
    task: tuple[dict[Pair, Any], dict[int, tuple[Any, bytes]]],
) -> tuple[dict[Pair, Match | None], dict[int, str]]:
    """Return the match of each pair of a task, and why any of its contents could not be decoded.

    A task holds each pair's further arguments of `compare`, and each content's sample and digest.
    """
    arguments, files = task
    decode = functools.lru_cache(maxsize=2)(lambda content: decode_content(*files[content]))
    matches: dict[Pair, Match | None] = {}
    causes: dict[int, str] = {}
    for pair, (pose, proves) in arguments.items():
        first, second = map(decode, pair)
        if isinstance(first, str) or isinstance(second, str):
            causes |= {one: cause for one in pair if isinstance(cause := decode(one), str)}
            matches[pair] = None
        else:
            matches[pair] = compare(first, second, pose, proves)
    return matches, causes
