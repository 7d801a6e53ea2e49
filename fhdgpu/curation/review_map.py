"""Laying out the map of a review page: thumbnails on a grid, with legends that highlight one class or cluster."""

import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from .findings import ReviewFindings

_CELLS_PER_IMAGE = 1.7  # The spare cells show as the gaps between groups.
_ASPECT_RATIO = 1.5  # width over height
_MIN_COLUMNS = 12
_MAX_LEGEND_LABELS = 60
_COLOR_MAPS = ("tab10", "tab20b", "tab20c")  # 50 different colors


class Map(NamedTuple):
    """What the page needs to draw the map. A cluster has a CSS class such as "c3", and a label one such as "l7"."""

    style: str  # of the grid
    tiles: list[tuple[int, str, str]]  # each image's id, CSS classes and style
    legends: dict[str, dict[str, Any]]  # by its title, each legend's names by their CSS classes
    colors: dict[str, str]  # of the tiles' frames, by CSS class


def collection_map(findings: ReviewFindings) -> Map:
    """Return the map. Frames are colored by label, or by cluster if there are no labels."""
    structure = findings.structure
    sample = structure.sample.tolist()
    label_counts = Counter(findings.labels[id] for id in sample if findings.labels[id] is not None)
    legend_labels = sorted((label for label, _ in label_counts.most_common(_MAX_LEGEND_LABELS)), key=str)
    class_of_label = {label: f"l{number}" for number, label in enumerate(legend_labels)}
    legends = {
        "Labels": {css_class: label for label, css_class in class_of_label.items()},
        "Clusters": {f"c{cluster}": cluster + 1 for cluster in range(structure.clusters.max() + 1)},
    }
    palette = [to_hex(colormaps[name](entry)) for name in _COLOR_MAPS for entry in range(colormaps[name].N)]
    colors = dict(zip(legends["Labels"] or legends["Clusters"], itertools.cycle(palette), strict=False))

    cells, n_columns = _snap_to_grid(structure.points)
    tiles = []
    for id, (row, column) in zip(sample, cells.tolist(), strict=True):
        css_classes = f"c{structure.clusters[id]} {class_of_label.get(findings.labels[id], '')}"
        tiles.append((id, css_classes, f"grid-area:{row + 1}/{column + 1}"))
    hover_zoom = max(n_columns / 9, 1.3)
    return Map(
        f"grid-template-columns:repeat({n_columns},1fr);--zoom:{hover_zoom:.1f}", tiles, legends, colors
    )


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
