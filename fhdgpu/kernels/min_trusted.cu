// The least χ² distance from each row that the fast float32 formula of terms.cuh computes accurately.
// Twin of `min_trusted_distances` in cpu/distances.py. The speed is bound by memory.
//
// That formula is the quick way to compute χ². Kernels that use it compute any result under this value again
// in float64.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.search import MIN_TRUSTED_PER_COLUMN, LARGEST_TRUSTED

// Compute that distance for each row. It grows with the number of columns, since each adds a tiny absolute
// error, and it is infinite if the formula can overflow on the row. A block takes one row, and its threads
// share the columns.
KERNEL min_trusted_distances(
    const REAL* rows,  // (rows, width)
    i64 width,
    double* min_trusted  // out: (rows,)
) {
    const REAL* row = rows + blockIdx.x * width;
    bool may_overflow = false;
    FOR_BLOCK_STRIDE(column, width) {
        may_overflow |= row[column] > (REAL)LARGEST_TRUSTED;
    }
    may_overflow = __syncthreads_or(may_overflow);
    if (threadIdx.x == 0) {
        min_trusted[blockIdx.x] = may_overflow ? infinity() : width * MIN_TRUSTED_PER_COLUMN;
    }
}
