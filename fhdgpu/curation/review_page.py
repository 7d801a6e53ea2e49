"""Choosing what the page of a review shows. Its text and layout are in the template `review.html`.

Each section shows a limited number of images, each thumbnail has a limited size and is embedded once, and
long names are shortened. So the page stays under 20 MB for any store.
"""

import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np

from ..figures.pages import render_page
from .findings import ReviewFindings
from .review_map import collection_map
from .structure import OUTLIER_NEIGHBORS
from .thumbnails import Gallery

_EXAMPLES_PER_CLUSTER = 12
_LABELS_PER_CLUSTER = 3
_MAX_CARDS = 48  # of suspects, of outliers, and of groups of duplicates
_NEIGHBORS_PER_SUSPECT = 3
_MAX_DOUBTS_PER_REASON = 24


def review_page(findings: ReviewFindings, csv_names: dict[str, str]) -> bytes:
    """Return the page. `csv_names` has the name of each table's CSV file, which lies beside the page."""
    ids = [suspect.id for suspect in findings.suspects[:_MAX_CARDS]]
    neighbors = findings.index.all_neighbors(_NEIGHBORS_PER_SUSPECT, ids=ids, invariance=findings.invariance)
    return render_page(
        "review.html",
        findings=findings,
        paths=findings.store.paths,
        labels=findings.labels,
        gallery=Gallery(findings.store, findings.index.n_jobs),
        map=collection_map(findings),
        clusters=list(_clusters(findings)),
        neighbors=dict(zip(ids, neighbors.ids.tolist(), strict=True)),
        outliers=list(findings.tables["outliers"].records()),
        n_outlier_neighbors=OUTLIER_NEIGHBORS,
        duplicates=sorted(findings.duplicates, key=len, reverse=True),
        doubts=list(_doubts(findings)),
        max_cards=_MAX_CARDS,
        csv_names=csv_names,
        quote=functools.partial(quote, errors="surrogateescape"),
    )


def _clusters(findings: ReviewFindings) -> Iterator[dict[str, Any]]:
    """Yield each cluster's number, its size, its commonest labels with their shares, and the ids of examples."""
    structure = findings.structure
    typical_first = structure.sample[np.argsort(structure.distance_to_cluster, kind="stable")]
    for cluster, size in enumerate(np.bincount(structure.clusters).tolist()):
        sampled_ids = typical_first[structure.clusters[typical_first] == cluster]
        evenly_spaced = np.linspace(0, len(sampled_ids) - 1, _EXAMPLES_PER_CLUSTER).astype(int)
        examples = sampled_ids[np.unique(evenly_spaced)].tolist()
        member_ids = np.flatnonzero(structure.clusters == cluster).tolist()
        commonest = Counter(findings.labels[id] for id in member_ids).most_common(_LABELS_PER_CLUSTER)
        labels = [(label, f"{count / size:.0%}") for label, count in commonest if label is not None]
        yield {"number": cluster + 1, "size": size, "labels": labels, "examples": examples}


def _doubts(findings: ReviewFindings) -> Iterator[dict[str, Any]]:
    """Yield each reason to doubt an image's object, its number of images, and evenly spaced examples."""
    for reason, size in Counter(doubt.reason for doubt in findings.doubts).items():
        paths = [doubt.path for doubt in findings.doubts if doubt.reason == reason]
        examples = paths[:: max(size // _MAX_DOUBTS_PER_REASON, 1)][:_MAX_DOUBTS_PER_REASON]
        yield {"reason": reason, "size": size, "examples": examples, "n_shown": len(examples)}
