"""The map on a review page: thumbnails on a grid, with legends that highlight one class or cluster."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..figures.pages import html_text
from .findings import ReviewFindings

_CELLS_PER_IMAGE = 1.7  # The spare cells show as the gaps between groups.
_ASPECT_RATIO = 1.5  # width over height
_MIN_COLUMNS = 12
_MAX_LEGEND_LABELS = 60
_COLOR_MAPS = ("tab10", "tab20b", "tab20c")  # 50 different colors

STYLE = """
.map { display: grid; gap: 1px; margin-top: .8rem }
.map i { border: 2px solid var(--color, #d5d9de); border-radius: 3px; width: 100%; box-sizing: border-box }
.map i:hover { transform: scale(var(--zoom)); z-index: 1; border-width: 1px; opacity: 1 !important }
.legend { font-size: 13px; margin: .2rem 0 } .legend b { margin-right: .4rem }
.legend label { display: inline-block; cursor: pointer; margin: 1px 2px; padding: 0 .45rem; border-radius: 4px;
  border: 1px solid #d5d9de; border-left: 9px solid var(--color, #d5d9de) }
.legend label:has(:checked) { background: #22262b; color: #fff }
.legend label:has(:focus-visible) { outline: 2px solid #2f6fbd }
.legend input { position: absolute; opacity: 0 }
"""


class Fragment(NamedTuple):
    """A part of a page, with the style rules that only it needs."""

    html: str
    css: str


def collection_map(findings: ReviewFindings, tile: Callable[[int, str, str], str]) -> Fragment:
    """Return the map with its legends. `tile(id, css_classes, style)` returns the element for one row's image."""
    structure = findings.structure
    sample = structure.sample.tolist()
    cells, n_columns = _snap_to_grid(structure.points)
    clusters = structure.clusters[sample].tolist()
    labels = [findings.label_of(id) for id in sample]
    label_counts = Counter(label for label in labels if label is not None)
    legend_labels = sorted((label for label, _ in label_counts.most_common(_MAX_LEGEND_LABELS)), key=str)
    label_numbers = {label: number for number, label in enumerate(legend_labels)}

    # Each tile has a CSS class for its cluster, such as "c3", and one for its label, such as "l7".
    tiles = []
    for id, label, cluster, (row, column) in zip(sample, labels, clusters, cells.tolist(), strict=True):
        css_classes = f"c{cluster}"
        if label in label_numbers:
            css_classes += f" l{label_numbers[label]}"
        tiles.append(tile(id, css_classes, f"grid-area:{row + 1}/{column + 1}"))
    hover_zoom = max(n_columns / 9, 1.3)
    layout = f"grid-template-columns:repeat({n_columns},1fr);--zoom:{hover_zoom:.1f}"
    grid = f'<div class="map" style="{layout}">{"".join(tiles)}</div>'

    show_all = '<div class="legend"><label><input type="radio" name="lit" checked>Show all</label></div>'
    label_legend = _legend("Labels", "l", legend_labels, is_colored=True)
    cluster_legend = _legend("Clusters", "c", range(1, max(clusters) + 2), is_colored=not legend_labels)
    return Fragment(
        html=show_all + label_legend.html + cluster_legend.html + grid,
        css=label_legend.css + cluster_legend.css,
    )


def _legend(title: str, prefix: str, names: Sequence[Any], is_colored: bool) -> Fragment:
    """Return a row of radio buttons, each of which dims all tiles but those of its own CSS class.

    That class is `prefix` followed by the name's position. With `is_colored`, it also colors the tiles' frames.
    """
    if not names:
        return Fragment("", "")
    colors = [to_hex(colormaps[name](entry)) for name in _COLOR_MAPS for entry in range(colormaps[name].N)]
    buttons = []
    rules = []
    for number, name in enumerate(names):
        css_class = f"{prefix}{number}"
        radio = f'<input type="radio" name="lit" id="{css_class}">'
        buttons.append(f'<label class="{css_class}">{radio}{html_text(name)}</label>')
        rules.append(f"body:has(#{css_class}:checked) .map i:not(.{css_class}){{opacity:.12}}")
        if is_colored:
            rules.append(f".{css_class}{{--color:{colors[number % len(colors)]}}}")
    return Fragment(f'<div class="legend"><b>{title}</b>{"".join(buttons)}</div>', "".join(rules))


def _snap_to_grid(points: np.ndarray) -> tuple[np.ndarray, int]:
    """Give each (x, y) point in the unit square its own cell of a grid, by solving the assignment problem.

    Return each point's row and column, and the grid's number of columns.
    """
    n_cells = _CELLS_PER_IMAGE * len(points)
    n_columns = max(int(np.ceil(np.sqrt(n_cells * _ASPECT_RATIO))), _MIN_COLUMNS)
    n_rows = int(np.ceil(n_cells / n_columns))
    cells = np.indices((n_rows, n_columns)).reshape(2, -1).T
    exact_places = points[:, ::-1] * (n_rows - 1, n_columns - 1)
    _, chosen_cells = linear_sum_assignment(cdist(exact_places, cells, "sqeuclidean"))
    return cells[chosen_cells], n_columns
