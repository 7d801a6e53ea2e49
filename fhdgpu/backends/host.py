"""The operations that have no CUDA twin. They take and return NumPy arrays, whatever the device."""

from .cpu.codes import CODE_LENGTH, CODE_RADIUS, NearCodes, RowCodes, code_squares, fill_features, near_codes
from .cpu.diffusion import DiffusionSettings, NeighborGraphs
from .cpu.hybrid_rays import RayCells, integrate_hybrid
from .cpu.mask_components import Runs, connected_runs
from .cpu.pose_search import EDGE_SEARCH_LANES, cluster_poses, match_edge_template
from .cpu.rays import ray_weights
from .cpu.wavelets import wavelet_statistics
from .graphs import components

__all__ = [
    "CODE_LENGTH",
    "CODE_RADIUS",
    "EDGE_SEARCH_LANES",
    "DiffusionSettings",
    "NearCodes",
    "NeighborGraphs",
    "RayCells",
    "RowCodes",
    "Runs",
    "cluster_poses",
    "code_squares",
    "components",
    "connected_runs",
    "fill_features",
    "integrate_hybrid",
    "match_edge_template",
    "near_codes",
    "ray_weights",
    "wavelet_statistics",
]
