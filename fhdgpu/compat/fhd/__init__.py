"""Drop-in replacements for the functions of `fhd`, the module that the authors of the FHD descriptor published.

Here a force histogram decomposition (FHD) of N layers is an (N, N, directions) array. Its diagonal holds each
layer's *shape* histogram, with itself. Its upper triangle holds the *spatial* histograms, and the rest is zeros.
"""

from .comparing import distance, greedy_matching, nearest_neighbors, optimal_matching
from .describing import fhd, fhistogram
from .files import from_file, to_file
from .segmenting import decomposition, kmeans, meanshift

__all__ = [
    "decomposition",
    "distance",
    "fhd",
    "fhistogram",
    "from_file",
    "greedy_matching",
    "kmeans",
    "meanshift",
    "nearest_neighbors",
    "optimal_matching",
    "to_file",
]
