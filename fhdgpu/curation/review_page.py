"""A review's findings as one self-contained HTML page.

Each list shows a limited number of images, each thumbnail has a limited size and is embedded once, and long
names are shortened. So the page stays under 20 MB for any store.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

import numpy as np

from ..descriptors import from_settings, loader_for
from ..figures.pages import data_url, page, table, text
from ..outputs import printable
from ..store import StoredImages
from . import review_map
from .findings import ReviewFindings
from .structure import OUTLIER_NEIGHBORS
from .thumbnails import outlined_thumbnails, thumbnails

_CLUSTER_EXAMPLES = 12
_MOST_SUSPECTS = 48
_SUSPECT_NEIGHBORS = 3
_MOST_OUTLIERS = 48
_MOST_GROUPS = 48
_MOST_IN_GROUP = 6
_MOST_FOR_EACH_DOUBT = 24
_MOST_SKIPS = 100
_UNFOLDED = 12

_STYLE = """
body { max-width: 80rem } a { color: #2f6fbd } h3 { margin: 1rem 0 .3rem; font-size: 1rem }
nav { display: flex; flex-wrap: wrap; gap: .6rem; margin: 1rem 0 }
nav a { border: 1px solid #d5d9de; border-radius: 6px; padding: .4rem .9rem; color: inherit; text-decoration: none }
nav b { display: block; font-size: 1.4rem; line-height: 1.2 }
i { display: block; width: 112px; aspect-ratio: 1; background: #eef0f3 center / contain no-repeat;
  print-color-adjust: exact }
.cards { display: flex; flex-wrap: wrap; gap: .7rem; align-items: flex-start }
.card { display: flex; flex-wrap: wrap; gap: .5rem; padding: .5rem; border: 1px solid #d5d9de; border-radius: 6px }
figure { margin: 0; width: 112px } figure.large, .large i { width: 200px }
figure.minor, .minor i { width: 84px }
summary { cursor: pointer; color: #2f6fbd; margin: .5rem 0 }
footer { width: 0; min-width: 100% }
figcaption, footer { font-size: 12px; line-height: 1.3; margin-top: .2rem; overflow-wrap: anywhere }
small { display: block; color: #5d6570; font-size: 11px; user-select: all }
.bad { color: #b92d28 } .good { color: #1f7a45 }
.cluster { display: grid; grid-template-columns: 14rem 1fr; gap: .8rem; margin: .5rem 0; font-size: 14px }
.cluster > div:last-child { display: grid; grid-template-columns: repeat(12, 1fr); gap: 3px }
.cluster i { width: 100% } .cluster small { user-select: auto; font-size: 12px; overflow-wrap: anywhere }
@media (max-width: 45rem) { .cluster { grid-template-columns: 1fr; gap: .2rem } }
"""


@dataclass(frozen=True)
class _Section:
    name: str  # of its list
    title: str
    count: int
    explanation: str
    body: str
    n_shown: int


class _Gallery:
    """Hands out elements for thumbnails, and afterwards the style rules that hold their pixels."""

    def __init__(self, findings: ReviewFindings) -> None:
        self._findings = findings
        self._plain: dict[str, str] = {}  # each path's CSS class
        self._outlined: dict[str, str] = {}

    def tile(
        self, path: str, classes: str = "", style: str = "", tip: str = "", outlined: bool = False
    ) -> str:
        known, prefix = (self._outlined, "o") if outlined else (self._plain, "t")
        name = known.setdefault(path, f"{prefix}{len(known)}")
        return f'<i class="{name} {classes}" style="{style}" role="img" title="{text(path)}{tip}"></i>'

    def row_tile(self, id: int, classes: str = "", style: str = "") -> str:
        label = self._findings.label_of(id)
        tip = "" if label is None else f"&#10;{text(label)}"
        return self.tile(self._findings.store.paths[id], classes, style, tip)

    def figure(self, path: str, caption: str = "", size: str = "", outlined: bool = False) -> str:
        """Return a thumbnail above the HTML `caption` and its path. A minor one has its path as a tooltip."""
        name = "" if size == "minor" else f"<small>{text(path)}</small>"
        tile = self.tile(path, outlined=outlined)
        return f'<figure class="{size}">{tile}<figcaption>{caption}{name}</figcaption></figure>'

    def rules(self) -> tuple[str, int]:
        """Return the style rules, and the number of images that could not be read."""
        store = self._findings.store
        n_jobs = self._findings.index.n_jobs
        pictures = StoredImages(store)
        loader = loader_for(from_settings(store.settings, n_jobs=n_jobs))
        plain = thumbnails([pictures.entry(path) for path in sorted(self._plain)], n_jobs)
        outlined = outlined_thumbnails([pictures.entry(path) for path in sorted(self._outlined)], loader)
        images = {self._plain[path]: image for path, image in plain.items()}
        images |= {self._outlined[path]: image for path, image in outlined.items()}
        rules = [
            f".{name}{{background-image:url({data_url(image, 'jpeg')})}}" for name, image in images.items()
        ]
        return "\n".join(rules), len(self._plain) - len(plain)


def review_page(findings: ReviewFindings, csv_names: dict[str, str]) -> bytes:
    """Return the page. `csv_names` has the name of each list's CSV file, which lies beside it."""
    store = findings.store
    gallery = _Gallery(findings)
    map_html, map_rules = review_map.collection_map(findings, gallery.row_tile)
    sections = [
        _map(findings, map_html),
        _clusters(findings, gallery),
        _suspects(findings, gallery),
        _outliers(findings, gallery),
        _duplicates(findings, gallery),
        _doubts(findings, gallery),
        _skipped(findings),
    ]
    image_rules, n_unreadable = gallery.rules()
    classes = (
        "without labels" if findings.labels is None else f"in {len(set(findings.labels) - {None}):,} classes"
    )
    parts = [
        f"<p>{len(store):,} images {classes}, described by the method {text(store.settings['method'])}.</p>"
    ]
    if n_unreadable:
        parts.append(
            f'<p class="bad">{n_unreadable:,} images are blank here: their files cannot be read now.</p>'
        )
    links = (f'<a href="#{one.name}"><b>{one.count:,}</b>{one.title}</a>' for one in sections)
    parts.append(f"<nav>{''.join(links)}</nav>")
    parts += [_render(section, csv_names[section.name]) for section in sections]
    title = f"Review of {printable(store.path.resolve().name)}"
    return page(title, parts, _STYLE + review_map.STYLE + map_rules + image_rules)


def _render(section: _Section, csv_name: str) -> str:
    link = f'<a href="./{quote(csv_name, errors="surrogateescape")}">{text(csv_name)}</a>'
    if not section.count:
        extent = "<b>There are none.</b>" if section.body == "" else ""
    elif section.n_shown < section.count:
        extent = f"{section.n_shown:,} of {section.count:,} are shown; all are in {link}."
    else:
        extent = f"The list is in {link}."
    return f'<h2 id="{section.name}">{section.title}</h2><p>{section.explanation} {extent}</p>{section.body}'


def _folded(items: Iterable[str], container: str) -> str:
    """Return items in a container of the given class. All but the first few are behind a fold."""
    items = list(items)
    if not items:
        return ""
    shown, folded = (
        f'<div class="{container}">{"".join(part)}</div>' for part in (items[:_UNFOLDED], items[_UNFOLDED:])
    )
    if len(items) <= _UNFOLDED:
        return shown
    return f"{shown}<details><summary>{len(items) - _UNFOLDED} more</summary>{folded}</details>"


def _cards(cards: Iterable[str]) -> str:
    return _folded((f'<div class="card">{card}</div>' for card in cards), "cards")


def _footer(caption: str, path: str) -> str:
    return f"<footer>{caption}<small>{text(path)}</small></footer>"


def _label(findings: ReviewFindings, id: int) -> str:
    label = findings.label_of(id)
    return "" if label is None else text(label)


def _map(findings: ReviewFindings, body: str) -> _Section:
    count = len(findings.structure.sample)
    which = "All images" if count == len(findings.store) else f"A random sample of {count:,} images"
    explanation = (
        f"{which}, with similar ones near each other. Point at one to enlarge it and to see its path, or choose a "
        "label or a cluster to light it up."
    )
    return _Section("map", "Images on the map", count, explanation, body, count)


def _clusters(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    structure = findings.structure
    typical_first = structure.sample[np.argsort(structure.centrality, kind="stable")]
    rows = []
    for cluster, size in enumerate(np.bincount(structure.clusters).tolist()):
        members = typical_first[structure.clusters[typical_first] == cluster]
        examples = members[np.unique(np.linspace(0, len(members) - 1, _CLUSTER_EXAMPLES).astype(int))]
        labels = Counter(map(findings.label_of, np.flatnonzero(structure.clusters == cluster).tolist()))
        shares = (f"{text(label)} {n / size:.0%}" for label, n in labels.most_common(3) if label is not None)
        about = f"<b>Cluster {cluster + 1}</b>, {size:,} images<small>{', '.join(shares)}</small>"
        tiles = "".join(map(gallery.row_tile, examples.tolist()))
        rows.append(f'<div class="cluster"><div>{about}</div><div>{tiles}</div></div>')
    explanation = (
        "Groups of similar images, found without labels. Examples run from the most typical to the least."
    )
    return _Section("clusters", "Clusters", len(rows), explanation, _folded(rows, "rows"), len(rows))


def _suspects(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    title = "Likely wrong labels"
    if findings.labels is None:
        return _Section("wrong-labels", title, 0, "The images have no labels to check.", " ", 0)
    paths = findings.store.paths
    shown = findings.suspects[:_MOST_SUSPECTS]
    ids = [suspect.id for suspect in shown]
    nearest = findings.index.all_neighbors(_SUSPECT_NEIGHBORS, ids=ids, invariance=findings.invariance).ids
    cards = []
    for suspect, neighbors in zip(shown, nearest.tolist(), strict=True):
        caption = (
            f'labelled <b class="bad">{_label(findings, suspect.id)}</b>, '
            f'looks like <b class="good">{text(suspect.suggested)}</b>'
        )
        others = (gallery.figure(paths[id], _label(findings, id), "minor") for id in neighbors)
        cards.append(gallery.tile(paths[suspect.id]) + "".join(others) + _footer(caption, paths[suspect.id]))
    explanation = "The most doubtful come first, each beside its nearest images."
    return _Section("wrong-labels", title, len(findings.suspects), explanation, _cards(cards), len(shown))


def _outliers(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    structure = findings.structure
    paths = findings.store.paths
    ranked = zip(structure.outliers[:_MOST_OUTLIERS], structure.isolation, structure.nearest, strict=False)
    cards = [
        gallery.tile(paths[id])
        + gallery.figure(paths[nearest], "nearest", "minor")
        + _footer(f"<b>{isolation:.1f}×</b> {_label(findings, id)}", paths[id])
        for id, isolation, nearest in ranked
    ]
    explanation = (
        f"The images that are least like any other. The figure is the distance to the {OUTLIER_NEIGHBORS} nearest, "
        "as a multiple of the usual one."
    )
    return _Section("outliers", "Outliers", len(structure.outliers), explanation, _cards(cards), len(cards))


def _duplicates(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    title = "Groups of duplicates"
    cards = []
    for best, *copies in sorted(findings.duplicates, key=len, reverse=True)[:_MOST_GROUPS]:
        figures = [gallery.figure(best.path, '<b class="good">keep</b>')]
        for copy in copies[: _MOST_IN_GROUP - 1]:
            figures.append(gallery.figure(copy.path, text(", ".join(copy.edits) or copy.kind)))
        if (n_more := len(copies) + 1 - len(figures)) > 0:
            figures.append(f"<figure><figcaption>and {n_more:,} more</figcaption></figure>")
        cards.append("".join(figures))
    explanation = (
        "Each copy is confirmed pixel by pixel against the file to keep. The largest groups come first."
    )
    return _Section("duplicates", title, len(findings.duplicates), explanation, _cards(cards), len(cards))


def _doubts(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    parts = []
    n_shown = 0
    for reason, count in Counter(reason for _, reason in findings.doubts).items():
        paths = [path for path, own in findings.doubts if own == reason]
        paths = paths[:: max(count // _MOST_FOR_EACH_DOUBT, 1)][:_MOST_FOR_EACH_DOUBT]
        figures = (gallery.figure(path, size="large", outlined=True) for path in paths)
        parts.append(f"<h3>{text(reason.capitalize())}: {count:,}</h3>{_folded(figures, 'cards')}")
        n_shown += len(paths)
    explanation = (
        "Each image is drawn whole, with the outline of what was taken for its object. To correct one, give it a mask "
        "with <code>fhdgpu extract --masks</code>, or cut it up with <code>fhdgpu split</code>."
    )
    return _Section(
        "doubtful-objects", "Doubtful objects", len(findings.doubts), explanation, "".join(parts), n_shown
    )


def _skipped(findings: ReviewFindings) -> _Section:
    skipped = list(findings.store.skipped.items())
    body = table(("Path", "Cause"), skipped[:_MOST_SKIPS]) if skipped else ""
    explanation = "These files have no row in the store."
    return _Section(
        "skipped", "Skipped files", len(skipped), explanation, body, min(len(skipped), _MOST_SKIPS)
    )
