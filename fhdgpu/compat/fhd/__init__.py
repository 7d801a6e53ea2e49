"""The functions of the colour FHD paper's own `fhd` module. An FHD here is an (N, N, directions) upper triangle."""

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
