"""The operations that have no CUDA twin. They take and return NumPy arrays, whatever the device."""

from .cpu.alignment import NOISE, TURNS, refine_poses, sweep_turns
from .cpu.diffusion import DiffusionSettings, NeighborGraphs
from .cpu.homographies import CELL_NOISE, CellField, Likeness, Template, fit_homography
from .cpu.pose_search import DESCRIPTOR_BYTES, SWEEP_LANES, cluster_poses, nearest_descriptors, sweep_edges
from .cpu.rays import ray_weights
from .graphs import components

__all__ = [
    "CELL_NOISE",
    "DESCRIPTOR_BYTES",
    "NOISE",
    "SWEEP_LANES",
    "TURNS",
    "CellField",
    "DiffusionSettings",
    "Likeness",
    "NeighborGraphs",
    "Template",
    "cluster_poses",
    "components",
    "fit_homography",
    "nearest_descriptors",
    "ray_weights",
    "refine_poses",
    "sweep_edges",
    "sweep_turns",
]
