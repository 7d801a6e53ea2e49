"""Distances between vectors: the metrics, the matching of layers, and invariance to rotation and mirroring."""

from .comparator import INVARIANCES, MATCHINGS, Comparator, in_best_pose
from .features import chi2_features
from .metric import DISTANCES, HistogramGrid, Metric, VectorLayout, as_metric
from .rows import as_rows, check_values, checked_rows, float_type, on_device
from .tables import (
    SECONDS_PER_TERM,
    TERMS_PER_PIXEL,
    checked_table,
    chi2_distances,
    chi2_kernel,
    distance_table,
)
