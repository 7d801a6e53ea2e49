"""Choosing what the page of a review shows. Its text and layout are in the template `review.html`.

Each section shows a limited number of images, and each thumbnail has a limited size and is embedded once.
So the page's size, and the time that it takes to open, hardly depend on the store's.
"""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..figures.pages import render_page
from .cards import MAX_SHOWN, Card, card_sections
from .decisions import decision_path_cell, label_options_cell
from .findings import ReviewFindings
from .review_map import collection_map
from .structure import OUTLIER_NEIGHBORS
from .thumbnails import Gallery

_EXAMPLES_PER_CLUSTER = 12
_LABELS_PER_CLUSTER = 3


def review_page(findings: ReviewFindings, csv_names: dict[str, str], label_options: dict[str, Any]) -> bytes:
    """Return the page. `csv_names` has the name of each table's CSV file, which lies beside the page.

    `label_options` are the review's arguments that chose the labels.
    """
    sections = card_sections(findings)
    cards = {card.id: _script_data(card) for section in sections.values() for card in section.cards}
    classes = sorted({str(label) for label in findings.labels if label is not None})
    return render_page(
        "review.html",
        findings=findings,
        paths=findings.store.paths,
        gallery=Gallery(findings.store, findings.index.n_jobs),
        map=collection_map(findings),
        clusters=list(_clusters(findings)),
        sections=sections,
        max_cards=MAX_SHOWN,
        classes=classes,
        data={"cards": cards, "classes": classes, "labelOptions": label_options_cell(label_options)},
        command=f"fhdgpu apply {shlex.quote(str(findings.store.path.absolute()))} decisions.csv -o cleaned",
        n_outlier_neighbors=OUTLIER_NEIGHBORS,
        csv_names=csv_names,
    )


def _script_data(card: Card) -> dict[str, Any]:
    """Return what the page's script needs to turn a decision on a card into rows of the CSV file."""
    files = [[decision_path_cell(file.path), file.label, file.digest, file.keep] for file in card.files]
    return {"finding": card.finding, "suggested": card.suggested, "files": files}


def _clusters(findings: ReviewFindings) -> Iterator[dict[str, Any]]:
    """Yield each cluster's number, its size, its commonest labels with their shares, and the ids of examples."""
    structure = findings.structure
    for cluster, size in enumerate(np.bincount(structure.clusters).tolist()):
        sampled_ids = structure.sample[structure.clusters[structure.sample] == cluster]
        evenly_spaced = np.linspace(0, len(sampled_ids) - 1, _EXAMPLES_PER_CLUSTER).astype(int)
        examples = sampled_ids[np.unique(evenly_spaced)].tolist()
        member_ids = np.flatnonzero(structure.clusters == cluster).tolist()
        commonest = Counter(findings.labels[id] for id in member_ids).most_common(_LABELS_PER_CLUSTER)
        labels = [(label, f"{count / size:.0%}") for label, count in commonest if label is not None]
        yield {"number": cluster + 1, "size": size, "labels": labels, "examples": examples}
