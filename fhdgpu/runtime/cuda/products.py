"""Matrix products with float32 results, by cuBLAS.

CuPy's `matmul` will not do: it rounds the product of 16-bit matrices to 16 bits, and a user's `CUPY_TF32` lowers the
precision of 32-bit ones.
"""

import cupy
import numpy as np

from ..data import Array

#: The most columns that one call of cuBLAS sums. Tensor cores truncate each partial sum, so their error grows with it.
MAX_SUMMED_COLUMNS = 4096

# cuBLAS's codes for types of elements.
_TYPE_CODES = {np.dtype(np.float32): 0, np.dtype(np.float16): 2}
# cuBLAS reads its two factors from the host.
_ZERO = np.zeros(1, np.float32)
_ONE = np.ones(1, np.float32)


def dot_products(x: Array, y: Array) -> Array:
    """Return the float32 `x @ y.T` for two matrices of float32 or of float16, whose rows are contiguous."""
    cublas = cupy.cuda.cublas
    out = cupy.empty((len(x), len(y)), np.float32)
    step = MAX_SUMMED_COLUMNS if x.dtype == np.float16 else x.shape[1]
    for first in range(0, x.shape[1], step):
        x_part = x[:, first : first + step]
        y_part = y[:, first : first + step]
        # cuBLAS takes matrices in column-major order, so to it each of ours is transposed: out = yᵀ x.
        cublas.gemmEx(
            cupy.cuda.get_cublas_handle(),
            cublas.CUBLAS_OP_T,
            cublas.CUBLAS_OP_N,
            len(y),
            len(x),
            x_part.shape[1],
            _ONE.ctypes.data,
            *_matrix_arguments(y_part),
            *_matrix_arguments(x_part),
            (_ONE if first else _ZERO).ctypes.data,
            *_matrix_arguments(out),
            cublas.CUBLAS_COMPUTE_32F,
            cublas.CUBLAS_GEMM_DEFAULT,
        )
    return out


def _matrix_arguments(matrix: Array) -> tuple[int, int, int]:
    """Return a matrix's address, the code of its type, and the number of elements from one row to the next."""
    # The stride of a single row can be any number, but cuBLAS refuses one below the row's length.
    pitch = max(matrix.strides[0] // matrix.dtype.itemsize, matrix.shape[1])
    return matrix.data.ptr, _TYPE_CODES[matrix.dtype], pitch
