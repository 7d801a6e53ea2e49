"""The operations that have no CUDA twin. They take and return NumPy arrays, whatever the device."""

from .cpu.alignment import N_POLAR_ANGLES, SLOPE_NOISE, match_rotations, refine_similarities
from .cpu.codes import CODE_LENGTH, CODE_RADIUS, NearCodes, RowCodes, code_squares, fill_features, near_codes
from .cpu.diffusion import DiffusionSettings, NeighborGraphs
from .cpu.homographies import CELL_NOISE, CellField, CellTemplate, TemplateMatch, fit_homography
from .cpu.hybrid_rays import RayCells, integrate_hybrid
from .cpu.mask_components import Runs, connected_runs
from .cpu.pose_search import (
    DESCRIPTOR_BYTES,
    EDGE_SEARCH_LANES,
    cluster_poses,
    match_edge_template,
    nearest_descriptors,
)
from .cpu.rays import ray_weights
from .cpu.wavelets import wavelet_statistics
from .graphs import components

__all__ = [
    "CELL_NOISE",
    "CODE_LENGTH",
    "CODE_RADIUS",
    "DESCRIPTOR_BYTES",
    "EDGE_SEARCH_LANES",
    "N_POLAR_ANGLES",
    "SLOPE_NOISE",
    "CellField",
    "CellTemplate",
    "DiffusionSettings",
    "NearCodes",
    "NeighborGraphs",
    "RayCells",
    "RowCodes",
    "Runs",
    "TemplateMatch",
    "cluster_poses",
    "code_squares",
    "components",
    "connected_runs",
    "fill_features",
    "fit_homography",
    "integrate_hybrid",
    "match_edge_template",
    "match_rotations",
    "near_codes",
    "nearest_descriptors",
    "ray_weights",
    "refine_similarities",
    "wavelet_statistics",
]
