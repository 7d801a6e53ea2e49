"""The operations that have no twin on a GPU. They take and give NumPy arrays, whatever the device."""

from .cpu.alignment import NOISE, TURNS, refine_poses, sweep_turns
from .cpu.components import components

__all__ = ["NOISE", "TURNS", "components", "refine_poses", "sweep_turns"]
