"""The map of a review page: thumbnails on a grid, with legends that light up one label or cluster."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..figures.pages import text
from .findings import ReviewFindings

_CELLS_PER_IMAGE = 1.7  # The spare cells show as the gaps between groups.
_ASPECT = 1.5
_FEWEST_COLUMNS = 12
_MOST_LEGEND_ENTRIES = 60
_COLOR_MAPS = ("tab10", "tab20b", "tab20c")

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


def collection_map(findings: ReviewFindings, tile: Callable[[int, str, str], str]) -> tuple[str, str]:
    """Return the map's HTML and its style rules. `tile(id, classes, style)` gives one image's element."""
    structure = findings.structure
    sample = structure.sample.tolist()
    cells, n_columns = _snap_to_grid(structure.points)
    clusters = structure.clusters[sample].tolist()
    labels = [findings.label_of(id) for id in sample]
    common = Counter(label for label in labels if label is not None).most_common(_MOST_LEGEND_ENTRIES)
    label_numbers = {label: number for number, label in enumerate(sorted(dict(common), key=str))}

    tiles = []
    for id, label, cluster, (row, column) in zip(sample, labels, clusters, cells.tolist(), strict=True):
        classes = f"c{cluster}" + (f" l{label_numbers[label]}" if label in label_numbers else "")
        tiles.append(tile(id, classes, f"grid-area:{row + 1}/{column + 1}"))

    cluster_names = [number + 1 for number in range(max(clusters) + 1)]
    legends, rules = zip(
        _legend("Labels", "l", list(label_numbers), is_colored=True),
        _legend("Clusters", "c", cluster_names, is_colored=not label_numbers),
        strict=True,
    )
    reset = '<div class="legend"><label><input type="radio" name="lit" checked>Show all</label></div>'
    layout = f"grid-template-columns:repeat({n_columns},1fr);--zoom:{max(n_columns / 9, 1.3):.1f}"
    return f'{reset}{"".join(legends)}<div class="map" style="{layout}">{"".join(tiles)}</div>', "".join(
        rules
    )


def _legend(title: str, prefix: str, names: Sequence[Any], is_colored: bool) -> tuple[str, str]:
    """Return a row of radio buttons, and the rules by which each dims all other images."""
    if not names:
        return "", ""
    colors = [to_hex(colormaps[name](entry)) for name in _COLOR_MAPS for entry in range(colormaps[name].N)]
    buttons, rules = [], []
    for number, name in enumerate(names):
        key = f"{prefix}{number}"
        buttons.append(f'<label class="{key}"><input type="radio" name="lit" id="{key}">{text(name)}</label>')
        rules.append(f"body:has(#{key}:checked) .map i:not(.{key}){{opacity:.12}}")
        if is_colored:
            rules.append(f".{key}{{--color:{colors[number % len(colors)]}}}")
    return f'<div class="legend"><b>{title}</b>{"".join(buttons)}</div>', "".join(rules)


def _snap_to_grid(points: np.ndarray) -> tuple[np.ndarray, int]:
    """Give each point in the unit square a cell of its own, moving them least. Return the cells and the width."""
    n_cells = _CELLS_PER_IMAGE * len(points)
    n_columns = max(int(np.ceil(np.sqrt(n_cells * _ASPECT))), _FEWEST_COLUMNS)
    n_rows = int(np.ceil(n_cells / n_columns))
    cells = np.indices((n_rows, n_columns)).reshape(2, -1).T
    wanted = points[:, ::-1] * (n_rows - 1, n_columns - 1)
    return cells[linear_sum_assignment(cdist(wanted, cells, "sqeuclidean"))[1]], n_columns
