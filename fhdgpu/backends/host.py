"""The operations that have no CUDA twin. They take and return NumPy arrays, whatever the device."""

from .cpu.diffusion import DiffusionSettings, NeighborGraphs
from .cpu.hybrid_rays import RayCells, integrate_hybrid
from .cpu.mask_components import Runs, connected_runs
from .cpu.pose_search import EDGE_SEARCH_LANES, cluster_poses, match_edge_template
from .cpu.rays import ray_weights
from .cpu.wavelets import wavelet_statistics
from .graphs import components

__all__ = [
    "EDGE_SEARCH_LANES",
    "DiffusionSettings",
    "NeighborGraphs",
    "RayCells",
    "Runs",
    "cluster_poses",
    "components",
    "connected_runs",
    "integrate_hybrid",
    "match_edge_template",
    "ray_weights",
    "wavelet_statistics",
]
