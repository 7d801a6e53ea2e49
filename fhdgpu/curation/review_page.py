"""Writing a review's findings as one self-contained HTML page.

Each section shows a limited number of images, each thumbnail has a limited size and is embedded once, and
long names are shortened. So the page stays under 20 MB for any store.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

import numpy as np

from ..descriptors import from_settings, loader_for
from ..figures.pages import data_url, html_page, html_table, html_text
from ..outputs import printable
from ..store import StoredImages
from . import review_map
from .findings import ReviewFindings
from .structure import OUTLIER_NEIGHBORS
from .thumbnails import contour_thumbnails, plain_thumbnails

# How much each section shows. The CSV files have everything.
_EXAMPLES_PER_CLUSTER = 12
_LABELS_PER_CLUSTER = 3
_MAX_SUSPECTS = 48
_NEIGHBORS_PER_SUSPECT = 3
_MAX_OUTLIERS = 48
_MAX_DUPLICATE_GROUPS = 48
_MAX_FILES_PER_GROUP = 6
_MAX_DOUBTS_PER_REASON = 24
_MAX_SKIPPED_FILES = 100
_N_EXPANDED_ITEMS = 12  # A section's further items are collapsed until the reader opens them.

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
    """The part of the page that shows one of the review's tables."""

    table_name: str
    title: str
    explanation: str  # HTML
    body: str  # HTML
    n_items: int
    n_shown: int
    was_checked: bool = True  # False if the check did not apply, so that no items means nothing


class _Gallery:
    """Hands out the elements for thumbnails, and afterwards the style rules that hold their pixels.

    A thumbnail is an `<i>` element whose CSS class gives it a background image. So an image that appears in
    several places is embedded only once.
    """

    def __init__(self, findings: ReviewFindings) -> None:
        self._findings = findings
        # The CSS class of each path that was asked for, as a plain thumbnail and as one with a contour.
        self._plain_classes: dict[str, str] = {}
        self._contour_classes: dict[str, str] = {}

    def tile(self, path: str, css_classes: str = "", style: str = "", tooltip_end: str = "") -> str:
        """Return an image's thumbnail. Its tooltip is the path, followed by the HTML `tooltip_end`."""
        image_class = self._plain_classes.setdefault(path, f"t{len(self._plain_classes)}")
        return _tile_element(f"{image_class} {css_classes}", style, html_text(path) + tooltip_end)

    def labelled_tile(self, id: int, css_classes: str = "", style: str = "") -> str:
        """Return the thumbnail of a stored row, with its class label on a second line of the tooltip."""
        label = self._findings.label_of(id)
        tooltip_end = "" if label is None else f"&#10;{html_text(label)}"
        return self.tile(self._findings.store.paths[id], css_classes, style, tooltip_end)

    def figure(self, path: str, caption: str) -> str:
        """Return a thumbnail above an HTML caption and its path."""
        return _figure_element("", self.tile(path), caption + _small_path(path))

    def minor_figure(self, path: str, caption: str) -> str:
        """Return a small thumbnail above an HTML caption, with its path only in the tooltip."""
        return _figure_element("minor", self.tile(path), caption)

    def contour_figure(self, path: str) -> str:
        """Return a large thumbnail of a whole image with its object's contour, above its path."""
        image_class = self._contour_classes.setdefault(path, f"o{len(self._contour_classes)}")
        return _figure_element("large", _tile_element(image_class, "", html_text(path)), _small_path(path))

    def embed_images(self) -> tuple[str, int]:
        """Return the style rules with all thumbnails handed out, and how many plain ones could not be read."""
        store = self._findings.store
        n_jobs = self._findings.index.n_jobs
        entry_of = StoredImages(store).entry
        loader = loader_for(from_settings(store.settings, n_jobs=n_jobs))
        plain = plain_thumbnails([entry_of(path) for path in sorted(self._plain_classes)], n_jobs)
        with_contours = contour_thumbnails([entry_of(path) for path in sorted(self._contour_classes)], loader)
        jpegs = {self._plain_classes[path]: jpeg for path, jpeg in plain.items()}
        jpegs |= {self._contour_classes[path]: jpeg for path, jpeg in with_contours.items()}
        rules = [f".{name}{{background-image:url({data_url(jpeg, 'jpeg')})}}" for name, jpeg in jpegs.items()]
        return "\n".join(rules), len(self._plain_classes) - len(plain)


def review_page(findings: ReviewFindings, csv_names: dict[str, str]) -> bytes:
    """Return the page. `csv_names` has the name of each table's CSV file, which lies beside the page."""
    store = findings.store
    gallery = _Gallery(findings)
    collection_map = review_map.collection_map(findings, gallery.labelled_tile)
    sections = [
        _map_section(findings, collection_map.html),
        _clusters_section(findings, gallery),
        _suspects_section(findings, gallery),
        _outliers_section(findings, gallery),
        _duplicates_section(findings, gallery),
        _doubts_section(findings, gallery),
        _skipped_section(findings),
    ]
    image_rules, n_unreadable = gallery.embed_images()

    classes = "without labels"
    if findings.labels is not None:
        classes = f"in {len(set(findings.labels) - {None}):,} classes"
    method = html_text(store.settings["method"])
    body = [f"<p>{len(store):,} images {classes}, described by the method {method}.</p>"]
    if n_unreadable:
        body.append(
            f'<p class="bad">{n_unreadable:,} images are blank here: their files cannot be read now.</p>'
        )
    links = [
        f'<a href="#{section.table_name}"><b>{section.n_items:,}</b>{section.title}</a>'
        for section in sections
    ]
    body.append(f"<nav>{''.join(links)}</nav>")
    body += [_render_section(section, csv_names[section.table_name]) for section in sections]
    title = f"Review of {printable(store.path.resolve().name)}"
    return html_page(title, body, _STYLE + review_map.STYLE + collection_map.css + image_rules)


def _render_section(section: _Section, csv_name: str) -> str:
    """Return a section's HTML, which says how much is shown and links to its CSV file."""
    link = f'<a href="./{quote(csv_name, errors="surrogateescape")}">{html_text(csv_name)}</a>'
    if not section.was_checked:
        extent = ""
    elif not section.n_items:
        extent = "<b>There are none.</b>"
    elif section.n_shown < section.n_items:
        extent = f"{section.n_shown:,} of {section.n_items:,} are shown; all are in {link}."
    else:
        extent = f"The list is in {link}."
    heading = f'<h2 id="{section.table_name}">{section.title}</h2>'
    return f"{heading}<p>{section.explanation} {extent}</p>{section.body}"


def _tile_element(css_classes: str, style: str, tooltip: str) -> str:
    """Return the element that shows a thumbnail as its background. `tooltip` is escaped already."""
    return f'<i class="{css_classes}" style="{style}" role="img" title="{tooltip}"></i>'


def _figure_element(css_class: str, tile: str, caption: str) -> str:
    """Return a thumbnail's element above an HTML caption."""
    return f'<figure class="{css_class}">{tile}<figcaption>{caption}</figcaption></figure>'


def _small_path(path: str) -> str:
    """Return a path in small type, which one click selects."""
    return f"<small>{html_text(path)}</small>"


def _collapsible(items: list[str], container_class: str) -> str:
    """Return HTML items in a container of a CSS class, with all but the first few collapsed."""

    def container(some_items: list[str]) -> str:
        return f'<div class="{container_class}">{"".join(some_items)}</div>' if some_items else ""

    html = container(items[:_N_EXPANDED_ITEMS])
    collapsed = items[_N_EXPANDED_ITEMS:]
    if collapsed:
        html += f"<details><summary>{len(collapsed)} more</summary>{container(collapsed)}</details>"
    return html


def _cards(contents: Iterable[str]) -> str:
    """Return a collapsible list with a framed card for each HTML content."""
    return _collapsible([f'<div class="card">{content}</div>' for content in contents], "cards")


def _footer(caption: str, path: str) -> str:
    """Return the text at the foot of a card: an HTML caption and a path."""
    return f"<footer>{caption}{_small_path(path)}</footer>"


def _label_html(findings: ReviewFindings, id: int) -> str:
    """Return a row's class label as HTML, which is empty if it has none."""
    label = findings.label_of(id)
    return "" if label is None else html_text(label)


def _map_section(findings: ReviewFindings, map_html: str) -> _Section:
    """Return the section around the map."""
    n_images = len(findings.structure.sample)
    which = "All images" if n_images == len(findings.store) else f"A random sample of {n_images:,} images"
    explanation = (
        f"{which}, with similar ones near each other. Point at one to enlarge it and to see its path, or choose a "
        "label or a cluster to highlight it."
    )
    return _Section("map", "Images on the map", explanation, map_html, n_items=n_images, n_shown=n_images)


def _clusters_section(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    """Return the section with a row for each cluster: its size, its commonest labels, and examples."""
    structure = findings.structure
    typical_first = structure.sample[np.argsort(structure.distance_to_cluster, kind="stable")]
    rows = []
    for cluster, size in enumerate(np.bincount(structure.clusters).tolist()):
        sampled_ids = typical_first[structure.clusters[typical_first] == cluster]
        evenly_spaced = np.linspace(0, len(sampled_ids) - 1, _EXAMPLES_PER_CLUSTER).astype(int)
        tiles = "".join(gallery.labelled_tile(id) for id in sampled_ids[np.unique(evenly_spaced)].tolist())
        member_ids = np.flatnonzero(structure.clusters == cluster).tolist()
        label_counts = Counter(findings.label_of(id) for id in member_ids)
        common_labels = ", ".join(
            f"{html_text(label)} {count / size:.0%}"
            for label, count in label_counts.most_common(_LABELS_PER_CLUSTER)
            if label is not None
        )
        summary = f"<b>Cluster {cluster + 1}</b>, {size:,} images<small>{common_labels}</small>"
        rows.append(f'<div class="cluster"><div>{summary}</div><div>{tiles}</div></div>')
    explanation = (
        "Groups of similar images, found without labels. Examples run from the most typical to the least."
    )
    body = _collapsible(rows, "rows")
    return _Section("clusters", "Clusters", explanation, body, n_items=len(rows), n_shown=len(rows))


def _suspects_section(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    """Return the section with a card for each likely wrong label, beside that image's nearest neighbors."""
    title = "Likely wrong labels"
    if findings.labels is None:
        explanation = "The images have no labels to check."
        return _Section("wrong-labels", title, explanation, "", n_items=0, n_shown=0, was_checked=False)
    paths = findings.store.paths
    shown = findings.suspects[:_MAX_SUSPECTS]
    ids = [suspect.id for suspect in shown]
    neighbors = findings.index.all_neighbors(_NEIGHBORS_PER_SUSPECT, ids=ids, invariance=findings.invariance)
    cards = []
    for suspect, neighbor_ids in zip(shown, neighbors.ids.tolist(), strict=True):
        path = paths[suspect.id]
        caption = (
            f'labelled <b class="bad">{_label_html(findings, suspect.id)}</b>, '
            f'looks like <b class="good">{html_text(suspect.suggested)}</b>'
        )
        tile = gallery.tile(path)
        # An id of -1 fills a place for which the store has no other image.
        figures = [
            gallery.minor_figure(paths[id], _label_html(findings, id)) for id in neighbor_ids if id >= 0
        ]
        cards.append(tile + "".join(figures) + _footer(caption, path))
    explanation = "The most doubtful come first, each beside its nearest images."
    return _Section(
        "wrong-labels", title, explanation, _cards(cards), n_items=len(findings.suspects), n_shown=len(cards)
    )


def _outliers_section(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    """Return the section with a card for each outlier, beside its nearest image."""
    outliers = findings.structure.outliers
    paths = findings.store.paths
    cards = []
    for rank, id in enumerate(outliers.ids[:_MAX_OUTLIERS]):
        tile = gallery.tile(paths[id])
        nearest = gallery.minor_figure(paths[outliers.nearest[rank]], "nearest")
        caption = f"<b>{outliers.isolation[rank]:.1f}×</b> {_label_html(findings, id)}"
        cards.append(tile + nearest + _footer(caption, paths[id]))
    explanation = (
        f"The images that are least like any other. The number is the mean distance to the {OUTLIER_NEIGHBORS} "
        "nearest, as a multiple of the collection's median."
    )
    return _Section(
        "outliers", "Outliers", explanation, _cards(cards), n_items=len(outliers.ids), n_shown=len(cards)
    )


def _duplicates_section(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    """Return the section with a card for each of the largest groups of copies."""
    groups = findings.duplicates
    cards = []
    for group in sorted(groups, key=len, reverse=True)[:_MAX_DUPLICATE_GROUPS]:
        figures = []
        for file in group[:_MAX_FILES_PER_GROUP]:
            verdict, *details = map(html_text, file.describe())
            verdict = f'<b class="good">{verdict}</b>' if file.keep else verdict
            figures.append(gallery.figure(file.path, "<br>".join([verdict, *details])))
        n_hidden = len(group) - len(figures)
        if n_hidden:
            figures.append(f"<figure><figcaption>and {n_hidden:,} more</figcaption></figure>")
        cards.append("".join(figures))
    explanation = (
        "A file is not needed only if a kept file of its class shows all that it does, at least as well. "
        "Other copies are kept, for you to decide. The largest groups come first."
    )
    return _Section(
        "duplicates",
        "Groups of duplicates",
        explanation,
        _cards(cards),
        n_items=len(groups),
        n_shown=len(cards),
    )


def _doubts_section(findings: ReviewFindings, gallery: _Gallery) -> _Section:
    """Return the section with evenly spaced examples of each reason to doubt an image's object."""
    paths_by_reason: dict[str, list[str]] = {}
    for doubt in findings.doubts:
        paths_by_reason.setdefault(doubt.reason, []).append(doubt.path)
    body = ""
    n_shown = 0
    for reason, paths in paths_by_reason.items():
        stride = max(len(paths) // _MAX_DOUBTS_PER_REASON, 1)
        figures = [gallery.contour_figure(path) for path in paths[::stride][:_MAX_DOUBTS_PER_REASON]]
        body += f"<h3>{html_text(reason.capitalize())}: {len(paths):,}</h3>{_collapsible(figures, 'cards')}"
        n_shown += len(figures)
    explanation = (
        "Each image is drawn whole, with the contour of what was taken for its object. To correct one, give it a mask "
        "with <code>fhdgpu extract --masks</code>, or cut it up with <code>fhdgpu split</code>."
    )
    return _Section(
        "doubtful-objects",
        "Doubtful objects",
        explanation,
        body,
        n_items=len(findings.doubts),
        n_shown=n_shown,
    )


def _skipped_section(findings: ReviewFindings) -> _Section:
    """Return the section with a table of the files that `extract` skipped."""
    skipped = list(findings.store.skipped.items())
    shown = skipped[:_MAX_SKIPPED_FILES]
    body = html_table(("Path", "Cause"), shown) if shown else ""
    explanation = "These files have no row in the store."
    return _Section("skipped", "Skipped files", explanation, body, n_items=len(skipped), n_shown=len(shown))
