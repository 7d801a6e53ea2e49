"""The CPU backend: NumPy, with Numba for the hot loops."""
