"""The operations that have no twin on a GPU. They take and give NumPy arrays, whatever the device."""

from .cpu.alignment import NOISE, TURNS, refine_poses, sweep_turns
from .cpu.components import components
from .cpu.diffusion import DiffusionSettings, NeighborGraphs
from .cpu.rays import ray_weights

__all__ = [
    "NOISE",
    "TURNS",
    "DiffusionSettings",
    "NeighborGraphs",
    "components",
    "ray_weights",
    "refine_poses",
    "sweep_turns",
]
