"""Turning a review's findings into cards. A card is one finding, with its files and what is suggested for them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import xxhash

from ..duplicates import Duplicate
from .findings import ReviewFindings, group_finding

#: A section draws only this many of its cards.
MAX_SHOWN = 100
# The groups of duplicates that are not shown can still be accepted together, up to this many.
_MAX_GROUPS = 20_000
_N_VOTERS = 30  # the nearest images, which choose between an image's two classes
_N_SHOWN_NEIGHBORS = 3


class CardFile(NamedTuple):
    """A file on a card."""

    path: str
    label: str | None
    digest: str
    keep: bool = True  # whether it stays if the card is accepted
    note: str = ""


@dataclass
class Card:
    """One finding, on which a curator decides."""

    finding: str
    files: list[CardFile]
    note: str = ""
    #: The label that the files get if the card is accepted.
    suggested: str | None = None
    #: The paths of the nearest other images, for comparison.
    neighbors: list[str] = field(default_factory=list)
    #: The name under which a browser keeps the decision. It changes with the files' contents and labels.
    id: str = ""


class Section(NamedTuple):
    """The cards of one kind of finding."""

    cards: list[Card]
    n_findings: int


def card_sections(findings: ReviewFindings) -> dict[str, Section]:
    """Return the cards of each kind of finding, the most urgent first."""
    paths = findings.store.paths
    groups: dict[str, list[list[Duplicate]]] = {"two-classes": [], "duplicates": []}
    for group in sorted(findings.duplicates, key=len, reverse=True):
        groups[group_finding(group, findings.label_of)].append(group)
    two_classes = [_group_card(findings, group) for group in groups["two-classes"][:MAX_SHOWN]]
    wrong_labels = [
        Card(
            "wrong-labels",
            [_file(findings, paths[copy.id]) for copy in copies],
            note=f"score {copies[0].score:.3f}",
            suggested=str(copies[0].suggested),
        )
        for copies in findings.suspects[:MAX_SHOWN]
    ]
    _add_neighbors(findings, two_classes + wrong_labels)

    outliers = [
        Card(
            "outliers",
            [_file(findings, paths[id])],
            f"isolation {isolation:.1f}×",
            neighbors=[paths[nearest]],
        )
        for id, isolation, nearest in findings.outliers[:MAX_SHOWN]
    ]
    duplicates = [_group_card(findings, group) for group in groups["duplicates"][:_MAX_GROUPS]]
    doubts = [
        Card("doubtful-objects", [_file(findings, path)], reason)
        for path, reason in list(findings.doubts.items())[:MAX_SHOWN]
    ]
    # A file in which no object was found has its card among the doubtful objects.
    causes = [(path, cause) for path, cause in findings.skipped.items() if path not in findings.doubts]
    skipped = [Card("skipped", [_file(findings, path, False)], cause) for path, cause in causes[:MAX_SHOWN]]

    sections = {
        "two-classes": Section(two_classes, len(groups["two-classes"])),
        "wrong-labels": Section(wrong_labels, len(findings.suspects)),
        "outliers": Section(outliers, len(findings.outliers)),
        "duplicates": Section(duplicates, len(groups["duplicates"])),
        "doubtful-objects": Section(doubts, len(findings.doubts)),
        "skipped": Section(skipped, len(causes)),
    }
    for section in sections.values():
        for card in section.cards:
            facts = findings.store.root, card.finding, card.suggested, [file[:4] for file in card.files]
            card.id = xxhash.xxh3_64_hexdigest(ascii(facts).encode())
    return sections


def _file(findings: ReviewFindings, path: str, keep: bool = True, note: str = "") -> CardFile:
    """Return a stored path as a card shows it."""
    label: Any = findings.label_of.get(path)
    return CardFile(path, None if label is None else str(label), findings.dismissals.digest(path), keep, note)


def _group_card(findings: ReviewFindings, group: list[Duplicate]) -> Card:
    """Return the card of a group of duplicates, which suggests keeping the files that are needed."""
    files = [_file(findings, file.path, file.keep, ", ".join(file.edits) or file.kind) for file in group]
    return Card(group_finding(group, findings.label_of), files)


def _add_neighbors(findings: ReviewFindings, cards: list[Card]) -> None:
    """Give each card the nearest images that are not on it, and let those choose between an image's two classes."""
    paths = findings.store.paths
    id_of = {path: id for id, path in enumerate(paths)}
    ids = [id_of[card.files[0].path] for card in cards]
    nearest = findings.index.all_neighbors(_N_VOTERS, ids=ids, invariance=findings.invariance)
    for card, neighbor_ids in zip(cards, nearest.ids.tolist(), strict=True):
        own_paths = {file.path for file in card.files}
        # An id of -1 fills a place for which the store has no other image.
        others = [id for id in neighbor_ids if id >= 0 and paths[id] not in own_paths]
        card.neighbors = [paths[id] for id in others[:_N_SHOWN_NEIGHBORS]]
        if card.finding == "two-classes":
            _suggest_class(card, [findings.labels[id] for id in others])


def _suggest_class(card: Card, nearest_labels: list[Any]) -> None:
    """Suggest the card's label that its neighbors vote for, each with the reciprocal of its rank, if they have any.

    All files are then in one class, so of those with equal bytes only one is kept, if possible from that class.
    """
    votes = {file.label: 0.0 for file in card.files if file.label is not None}
    for rank, label in enumerate(nearest_labels, 1):
        if str(label) in votes:
            votes[str(label)] += 1 / rank
    if not any(votes.values()):
        return
    card.suggested = max(votes, key=votes.__getitem__)
    card.files.sort(key=lambda file: file.label != card.suggested)
    kept_digests = set()
    for position, file in enumerate(card.files):
        if file.keep:
            card.files[position] = file._replace(keep=file.digest not in kept_digests)
            kept_digests.add(file.digest)
