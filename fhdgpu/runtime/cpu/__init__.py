"""The CPU's backend, and what its loops are built with: Numba's compiler and SIMD vectors."""
