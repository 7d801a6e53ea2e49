"""Distances from groups of regions to the views, by the Compass features that come from histogram counts."""

from typing import NamedTuple

import cv2
import numpy as np


class GroupScorer(NamedTuple):
    """Computes L1 distances, scaled to run from 0 to 1, between groups' histograms and the views'."""

    columns: np.ndarray  # the columns of `RegionCounts.describe` that take part
    views: np.ndarray  # (views, columns) uint8: those columns for every view
    prototypes: np.ndarray  # (prototypes, columns) uint8: an even sample of `views`

    def nearest_distances(self, histograms: np.ndarray) -> np.ndarray:
        """Return each group's distance from the nearest prototype."""
        return _least_distances(histograms[:, self.columns], self.prototypes)

    def view_distances(self, histogram: np.ndarray) -> np.ndarray:
        """Return one group's distance from each view."""
        return _least_distances(self.views, histogram[None, self.columns])


def _least_distances(rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the scaled L1 distance from each row of bytes to the nearest of the candidates."""
    if not len(rows):
        return np.zeros(0)
    distances, _ = cv2.batchDistance(rows, candidates, cv2.CV_32S, normType=cv2.NORM_L1, K=1)
    return distances[:, 0] * (1 / (255 * rows.shape[1]))
