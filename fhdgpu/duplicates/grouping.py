"""This module joins contents into groups, and finds those in each group that another one replaces.

Each step makes a few comparisons for each content, however large its group is.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .candidates import pair_equal_hashes, vote_for_pairs
from .matching import Matcher, Pair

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
    tried: set[Pair] = set()
    for _ in range(_MAX_ROUNDS):
        n_groups = groups.n_subsets
        group_of = np.array([groups[content] for content in groups], int)
        codes = signatures["codes"]
        pairs = np.concatenate(
            [
                pair_equal_hashes(signatures["pixel_hash"]),
                vote_for_pairs(codes[:, :1], voters, group_of, 1, matcher.n_jobs),
                vote_for_pairs(codes[:, 1:], voters, group_of, _PARTNERS_PER_IMAGE, matcher.n_jobs),
            ]
        )
        is_wanted = np.isin(group_of, group_of[is_checked])
        untried = _few_between_groups(pairs[is_wanted[pairs].any(axis=1)], group_of, tried)
        _confirm_until_joined(matcher, untried, groups)
        if groups.n_subsets == n_groups:
            break
        # Only the contents whose thumbnails fit some other have been prefetched, and only those vote again.
        # Members of a group with one code would only crowd out each other's matches, so one votes for them all.
        by_look = {(groups[content], codes[content, 0]): content for content in matcher.contents.samples}
        voters = np.array(sorted(by_look.values()))
    return [sorted(group) for group in groups.subsets() if any(is_checked[content] for content in group)]


def _few_between_groups(pairs: np.ndarray, group_of: np.ndarray, tried: set[Pair]) -> Iterator[Pair]:
    """Yield the first few (pairs, 2) between each two groups that are not in `tried`, and add them to it."""
    counts: Counter[Pair] = Counter()
    for (first, second), (one, other) in zip(pairs.tolist(), np.sort(group_of[pairs]).tolist(), strict=True):
        if one != other and (first, second) not in tried and counts[one, other] < _PARTNERS_PER_IMAGE:
            counts[one, other] += 1
            tried.add((first, second))
            yield first, second


def _confirm_until_joined(matcher: Matcher, pairs: Iterable[Pair], groups: DisjointSet) -> None:
    """Merge the groups of the pairs that match, without comparing a pair whose contents are joined already."""
    # Two images that vote for each other are aligned both ways, of which one may fail, but are compared only once.
    poses = matcher.align(pairs)
    waiting = {pair: pose for pair, pose in poses.items() if pair[0] < pair[1] or pair[::-1] not in poses}
    # Two contents with no other partner would be compared again by `find_replacements`, so that is settled at once.
    n_partners = Counter(content for pair in waiting for content in pair)
    lone = {pair for pair in waiting if n_partners[pair[0]] == n_partners[pair[1]] == 1}
    while waiting:
        # Compare at once the pairs that are all needed if all of them match: a spanning forest.
        hoped = DisjointSet(groups[content] for pair in waiting for content in pair)
        chosen = {
            pair: pose for pair, pose in waiting.items() if hoped.merge(groups[pair[0]], groups[pair[1]])
        }
        matcher.compare(chosen, lone)
        for first, second in chosen:
            if second in matcher.matches[first]:
                groups.merge(first, second)
        waiting = {
            pair: pose for pair, pose in waiting.items() if pair not in chosen and not groups.connected(*pair)
        }


def find_replacements(matcher: Matcher, groups: list[list[int]]) -> dict[int, int]:
    """Return, for each content that is not needed, the one that is proven to replace it. That one is needed."""
    # The pairs that joined a group may link a plain copy to its original only through edited ones. So the first result
    # serves to find each group's original, which is then compared with the other members.
    _compare_with_originals(matcher, groups, _replace_among_plain_copies(matcher))
    return _replace_among_plain_copies(matcher)


def _replace_among_plain_copies(matcher: Matcher) -> dict[int, int]:
    """Return the replacements within each set of contents that the plain matches so far connect."""
    matches = matcher.matches

    def replaces(first: int, second: int) -> tuple[bool, ...]:
        """Return whether each of two contents replaces the other, or nothing if that is not known."""
        match = matches[first].get(second)
        return match.replaces if match else ()

    alike = DisjointSet(matches)
    for first, partners in matches.items():
        for second, match in partners.items():
            if match.is_plain:
                alike.merge(first, second)
    undecided = [_originals_first(matcher, contents, {}) for contents in alike.subsets()]
    replacements: dict[int, int] = {}
    for _ in range(_MAX_SOURCES):
        pairs = {
            (source, other)
            for source, *others in undecided
            for other in others
            if not replaces(source, other)
        }
        matcher.compare(matcher.align(pairs), pairs)
        for contents in undecided:
            source, *others = contents
            better = [other for other in others if replaces(source, other) == (False, True)]
            if better:
                contents.insert(0, contents.pop(contents.index(better[0])))
            else:
                replacements |= {other: source for other in others if any(replaces(source, other))}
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
    pairs = {
        (head, other)
        for head, *others in groups
        for other in others
        if other not in replaced and head not in matcher.matches[other]
    }
    matcher.compare(matcher.align(pairs), pairs)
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
