"""Distances from groups of regions to the views, by the Compass features that come from histogram counts."""

from typing import NamedTuple

import numpy as np

from ..ops.nearest import nearest_rows


class GroupScorer(NamedTuple):
    """Computes L1 distances, scaled to run from 0 to 1, between groups' histograms and the views'."""

    columns: np.ndarray  # the columns of `RegionCounts.describe` that take part
    views: np.ndarray  # (views, columns) uint8: those columns for every view
    prototypes: np.ndarray  # (prototypes, columns) uint8: an even sample of `views`

    def nearest_distances(self, histograms: np.ndarray) -> np.ndarray:
        """Return each group's distance from the nearest prototype."""
        return compass_neighbors(histograms[:, self.columns], self.prototypes)[0][:, 0]

    def view_distances(self, histogram: np.ndarray) -> np.ndarray:
        """Return one group's distance from each view."""
        return compass_neighbors(self.views, histogram[None, self.columns])[0][:, 0]


def compass_neighbors(queries: np.ndarray, rows: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the (queries, count) Compass distances, from 0 to 1, and the indices of the nearest rows."""
    distances, indices = nearest_rows(queries, rows, count)
    return distances * (1 / (255 * rows.shape[1])), indices
