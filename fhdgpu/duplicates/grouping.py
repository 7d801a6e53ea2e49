"""Joining contents into groups, and finding those in each group that another one replaces.

Each step makes a few comparisons for each content, however large its group is.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .candidates import pair_equal_hashes, vote_for_pairs
from .matching import Matcher, Pair
from .poses import MAX_WHOLE_DISTANCE

# Each image proposes this many partners in a round, and there are at most this many rounds.
_PARTNERS_PER_IMAGE = 6
_MAX_ROUNDS = 12
# Among files that may replace each other, at most this many are tried as the source of the others.
_MAX_SOURCES = 4


def join_groups(matcher: Matcher, is_checked: np.ndarray) -> list[list[int]]:
    """Return the sets of contents that confirmed pairs connect, of those that hold one that `is_checked` marks.

    Each image gets only a few partners, so many copies of one image may fall into several groups at first. As in
    Borůvka's algorithm, later rounds look for partners in other groups only, until no groups join.
    """
    signatures = matcher.contents.signatures
    groups = DisjointSet(range(len(signatures)))
    voters = np.arange(len(signatures))
    for _ in range(_MAX_ROUNDS):
        n_groups = groups.n_subsets
        group_of = np.array([groups[content] for content in groups], int)
        codes = signatures["codes"]
        pairs = np.concatenate(
            [
                pair_equal_hashes(signatures["pixel_hash"]),
                vote_for_pairs(codes[:, :1], voters, group_of, 1),
                vote_for_pairs(codes[:, 1:], voters, group_of, _PARTNERS_PER_IMAGE),
            ]
        )
        is_wanted = np.isin(group_of, group_of[is_checked])
        untried = _few_between_groups(pairs[is_wanted[pairs].any(axis=1)], group_of, matcher.tried)
        _confirm_until_joined(matcher, list(untried), groups)
        if groups.n_subsets == n_groups:
            break
        # Only the contents whose thumbnails fit some other have been prefetched, and only those vote again.
        # Members of a group with one code would only crowd out each other's matches, so one votes for them all.
        by_look = {(groups[content], codes[content, 0]): content for content in matcher.contents.samples}
        voters = np.array(sorted(by_look.values()))
    return [sorted(group) for group in groups.subsets() if any(is_checked[content] for content in group)]


def _few_between_groups(pairs: np.ndarray, group_of: np.ndarray, tried: set[Pair]) -> Iterator[Pair]:
    """Yield the first few (pairs, 2) between each two groups that are not in `tried`."""
    counts: Counter[Pair] = Counter()
    for (first, second), (one, other) in zip(pairs.tolist(), np.sort(group_of[pairs]).tolist(), strict=True):
        if one != other and (first, second) not in tried and counts[one, other] < _PARTNERS_PER_IMAGE:
            counts[one, other] += 1
            yield first, second


def _confirm_until_joined(matcher: Matcher, pairs: list[Pair], groups: DisjointSet) -> None:
    """Merge the groups of the pairs that match, without comparing a pair whose contents are joined already."""
    reductions = _likely_reductions(matcher, pairs)
    matcher.compare(reductions)
    for first, second in reductions:
        # An edited image waits for its own partners, among which its source may be.
        if second in matcher.matches[first] and matcher.matches[first][second].is_plain:
            groups.merge(first, second)
    # Two images that vote for each other are aligned both ways, of which one may fail, but are compared only once.
    fitting = dict.fromkeys(matcher.align(pair for pair in pairs if not groups.connected(*pair)))
    waiting = [pair for pair in fitting if pair[0] < pair[1] or pair[::-1] not in fitting] + reductions
    while waiting:
        # Compare at once the pairs that are all needed if all of them match: a spanning forest.
        hoped = DisjointSet(groups[content] for pair in waiting for content in pair)
        chosen = {pair for pair in waiting if hoped.merge(groups[pair[0]], groups[pair[1]])}
        matcher.compare(chosen)
        for first, second in chosen:
            if second in matcher.matches[first]:
                groups.merge(first, second)
        waiting = [pair for pair in waiting if pair not in chosen and not groups.connected(*pair)]


def _likely_reductions(matcher: Matcher, pairs: list[Pair]) -> list[Pair]:
    """Pair the largest of each set of three or more images that look alike as a whole with the smaller ones.

    Such a pair both joins a reduced copy to its group and proves it, where two reduced copies would only be joined.
    """
    codes = matcher.contents.signatures["codes"][:, 0].tolist()
    n_pixels = matcher.contents.signatures["n_pixels"]

    def is_alike(pair: Pair) -> bool:
        return (codes[pair[0]] ^ codes[pair[1]]).bit_count() <= MAX_WHOLE_DISTANCE

    stars = [star for star in _ranked_sets(matcher, list(filter(is_alike, pairs))) if len(star) > 2]
    spokes = [(head, other) for head, *others in stars for other in others]
    return [(head, other) for head, other in filter(is_alike, spokes) if n_pixels[other] < n_pixels[head]]


def _ranked_sets(matcher: Matcher, pairs: list[Pair]) -> list[list[int]]:
    """Return the sets of contents that some pairs connect, each with its likeliest original first."""
    connected = DisjointSet(content for pair in pairs for content in pair)
    for pair in pairs:
        connected.merge(*pair)
    return [_originals_first(matcher, contents, ()) for contents in connected.subsets()]


def find_replacements(matcher: Matcher, groups: list[list[int]]) -> dict[int, int]:
    """Return, for each content that is not needed, the one that is proven to replace it. That one is needed."""
    # The pairs that joined a group may link a plain copy to its original only through edited ones. So the first result
    # serves to find each group's original, which is then compared with the other members.
    _compare_with_originals(matcher, groups, _replace_among_plain_copies(matcher))
    return _replace_among_plain_copies(matcher)


def _replace_among_plain_copies(matcher: Matcher) -> dict[int, int]:
    """Return the replacements within each set of contents that the plain matches so far connect."""
    matches = matcher.matches
    plain = [(one, other) for one in matches for other, match in matches[one].items() if match.is_plain]
    undecided = _ranked_sets(matcher, plain)
    replacements: dict[int, int] = {}
    for _ in range(_MAX_SOURCES):
        matcher.compare((source, other) for source, *others in undecided for other in others)
        for contents in undecided:
            source, *others = contents
            replaces = {other: match.replaces for other, match in matches[source].items()}
            better = [other for other in others if replaces.get(other) == (False, True)]
            if better:
                contents.insert(0, contents.pop(contents.index(better[0])))
            else:
                replacements |= {other: source for other in others if any(replaces.get(other, ()))}
                contents[:] = [other for other in others if other not in replacements]
        undecided = [contents for contents in undecided if len(contents) > 1]
    return replacements


def choose_references(
    matcher: Matcher, groups: list[list[int]], replacements: dict[int, int]
) -> list[dict[int, int]]:
    """Return for each group the content that each member is described against, starting with the likeliest original.

    That is the one that replaces it, or else that original, or else any other that it matches.
    """
    matches = matcher.matches
    groups = _compare_with_originals(matcher, groups, replacements)
    return [
        {head: head}
        | {
            other: replacements.get(other, head if head in matches[other] else min(matches[other]))
            for other in others
        }
        for head, *others in groups
    ]


def _compare_with_originals(
    matcher: Matcher, groups: list[list[int]], replaced: Container[int]
) -> list[list[int]]:
    """Compare each group's likeliest original with its members that are not `replaced`; return the sorted groups."""
    groups = [_originals_first(matcher, group, replaced) for group in groups]
    matcher.compare((head, other) for head, *others in groups for other in others if other not in replaced)
    return groups


def _originals_first(matcher: Matcher, contents: Iterable[int], replaced: Container[int]) -> list[int]:
    """Return contents in order: those that are needed, that lost no vote and won most, the largest, the best file."""

    def key(content: int) -> tuple[Any, ...]:
        votes = [match.vote for match in matcher.matches[content].values()]
        n_pixels = matcher.contents.signatures["n_pixels"][content]
        return (
            content in replaced,
            -1 in votes,
            -sum(votes),
            -n_pixels,
            matcher.contents.names[content][0].rank(),
        )

    return sorted(contents, key=key)
