"""χ² and L1, the matching of layers, and invariance to rotation and mirroring."""

from .comparison import INVARIANCES, MATCHINGS, Comparison, Poses, modes_of
from .metric import Cells, Grid, Metric
from .rows import as_rows, check_values, float_type, on_device
from .tables import SECONDS_PER_TERM, checked_table, chi2_distances, chi2_kernel, distance_table

__all__ = [
    "INVARIANCES",
    "MATCHINGS",
    "SECONDS_PER_TERM",
    "Cells",
    "Comparison",
    "Grid",
    "Metric",
    "Poses",
    "as_rows",
    "check_values",
    "checked_table",
    "chi2_distances",
    "chi2_kernel",
    "distance_table",
    "float_type",
    "modes_of",
    "on_device",
]
