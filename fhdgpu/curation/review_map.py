"""Laying out the map of a review page: thumbnails on a grid, with legends that highlight one class or cluster."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import TABLEAU_COLORS
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from .findings import ReviewFindings

_CELLS_PER_IMAGE = 1.7  # The spare cells show as the gaps between groups.
_ASPECT_RATIO = 1.5  # width over height
_MIN_COLUMNS = 12
_MAX_LEGEND_LABELS = 60
_PALETTE = list(map(str, TABLEAU_COLORS.values()))
_NEAR_CELLS = 4  # Tiles count as neighbors up to about this distance.


class Map(NamedTuple):
    """What the page needs to draw the map. A cluster has a CSS class such as "c3", and a label one such as "l7"."""

    shape: tuple[int, int]  # the grid's rows and columns
    tiles: list[tuple[int, str, str]]  # each image's id, CSS classes and style
    legends: dict[str, dict[str, Any]]  # by its title, each legend's names by their CSS classes
    colors: dict[str, str]  # of the tiles' frames, by CSS class


def collection_map(findings: ReviewFindings) -> Map:
    """Return the map. Frames are colored by label, or by cluster if there are no labels."""
    structure = findings.structure
    sample = structure.sample.tolist()
    label_counts = Counter(findings.labels[id] for id in sample if findings.labels[id] is not None)
    class_of_label = {label: f"l{number}" for number, label in enumerate(label_counts)}
    legend_labels = sorted((label for label, _ in label_counts.most_common(_MAX_LEGEND_LABELS)), key=str)
    legends = {
        "Labels": {class_of_label[label]: label for label in legend_labels},
        "Clusters": {f"c{cluster}": cluster + 1 for cluster in range(structure.clusters.max() + 1)},
    }
    cluster_classes = [f"c{structure.clusters[id]}" for id in sample]
    label_classes = [class_of_label.get(findings.labels[id], "") for id in sample]
    cells, shape = _snap_to_grid(structure.points)
    tiles = [
        (id, f"{cluster} {label}", f"grid-area:{row + 1}/{column + 1}")
        for id, cluster, label, (row, column) in zip(
            sample, cluster_classes, label_classes, cells, strict=True
        )
    ]
    return Map(shape, tiles, legends, _colors(label_classes if label_counts else cluster_classes, cells))


def _colors(classes: list[str], cells: np.ndarray) -> dict[str, str]:
    """Return a color for each of the tiles' classes, by greedy graph coloring, so that neighbors differ."""
    names, class_of_tile, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    membership = np.eye(len(names))[class_of_tile]
    nearness = membership.T @ np.exp(-cdist(cells, cells) / _NEAR_CELLS) @ membership
    chosen = np.zeros((len(names), len(_PALETTE)))
    for number in np.argsort(-sizes, kind="stable"):
        chosen[number, (nearness[number] @ chosen).argmin()] = 1
    return {name: _PALETTE[row.argmax()] for name, row in zip(names.tolist(), chosen, strict=True) if name}


def _snap_to_grid(points: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """Give each (x, y) point in the unit square its own cell of a grid, by solving the assignment problem.

    Return each point's row and column, and the grid's shape.
    """
    n_cells = _CELLS_PER_IMAGE * len(points)
    n_columns = max(int(np.ceil(np.sqrt(n_cells * _ASPECT_RATIO))), _MIN_COLUMNS)
    n_rows = int(np.ceil(n_cells / n_columns))
    cells = np.indices((n_rows, n_columns)).reshape(2, -1).T
    exact_places = points[:, ::-1] * (n_rows - 1, n_columns - 1)
    _, chosen_cells = linear_sum_assignment(cdist(exact_places, cells, "sqeuclidean"))
    return cells[chosen_cells], (n_rows, n_columns)
