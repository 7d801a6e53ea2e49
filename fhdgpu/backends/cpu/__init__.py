"""The CPU backend: NumPy, with Numba for the hot loops."""

from . import enum_indices  # noqa: F401
