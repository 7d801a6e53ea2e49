"""The exact search among rows of bytes, such as Compass vectors and SIFT descriptors, by L1 distance."""

import cv2
import numpy as np


def nearest_rows(queries: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (queries, count) int32 distances and indices of the nearest rows, or of all if there are fewer."""
    if not len(queries) or not len(rows):
        nothing = np.zeros((len(queries), min(count, len(rows))), np.int32)
        return nothing, nothing
    return cv2.batchDistance(queries, rows, cv2.CV_32S, normType=cv2.NORM_L1, K=count)
