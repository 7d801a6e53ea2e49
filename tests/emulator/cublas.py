"""cuBLAS's `gemmEx` as CuPy exposes it, with the rounding of tensor cores for 16-bit matrices."""

import ctypes

import numpy as np

from . import memory
from .counts import count

CUBLAS_OP_N = 0
CUBLAS_OP_T = 1
CUBLAS_COMPUTE_32F = 68
CUBLAS_GEMM_DEFAULT = -1

_TYPES = {0: np.float32, 2: np.float16}
#: Tensor cores add this many products to the sum at a time, and truncate the result.
_BLOCK = 4


def gemmEx(
    handle,
    transa,
    transb,
    m,
    n,
    k,
    alpha,
    a,
    a_type,
    lda,
    b,
    b_type,
    ldb,
    beta,
    c,
    c_type,
    ldc,
    compute,
    algo,
):
    """Set the column-major m × n matrix C to alpha · op(A) op(B) + beta · C."""
    assert (compute, algo, _TYPES[c_type], a_type) == (
        CUBLAS_COMPUTE_32F,
        CUBLAS_GEMM_DEFAULT,
        np.float32,
        b_type,
    )
    left = _matrix(a, a_type, lda, k, m).T if transa else _matrix(a, a_type, lda, m, k)
    right = _matrix(b, b_type, ldb, n, k).T if transb else _matrix(b, b_type, ldb, k, n)
    out = _matrix(c, c_type, ldc, m, n)
    alpha, beta = (np.float32(ctypes.c_float.from_address(factor).value) for factor in (alpha, beta))
    with np.errstate(all="ignore"):
        product = _truncating_product(left, right) if left.dtype == np.float16 else left @ right
        out[...] = alpha * product + (beta * out if beta else 0)
    count("operations", "gemmEx")
    memory.submit("gemmEx", [a.array, b.array], [c.array])


def _matrix(pointer, type_code, leading_dimension, n_rows, n_columns):
    """Return the column-major matrix at a pointer, after checking that it lies within the pointer's array."""
    host = pointer.array.host
    assert host.dtype == _TYPES[type_code]
    assert leading_dimension >= n_rows > 0
    strides = (host.itemsize, leading_dimension * host.itemsize)
    matrix = np.lib.stride_tricks.as_strided(host, (n_rows, n_columns), strides)
    assert np.lib.array_utils.byte_bounds(matrix)[1] <= np.lib.array_utils.byte_bounds(host)[1]
    return matrix


def _truncating_product(left, right):
    """Return the float32 product of two matrices, rounding the sum toward zero after each block of terms."""
    sums = np.zeros((len(left), right.shape[1]))
    for first in range(0, len(right), _BLOCK):
        sums += left[:, first : first + _BLOCK].astype(float) @ right[first : first + _BLOCK].astype(float)
        sums.view(np.int64)[...] &= -1 << 29  # float64 has 29 more bits of mantissa
    return sums.astype(np.float32)
