// The least distance from each row that the fast formula of terms.cuh gets right. Twin of
// `min_trusted_distances` in cpu/distances.py. A block owns a row. Bound by memory.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.search import MIN_TRUSTED_PER_COLUMN, LARGEST_TRUSTED

KERNEL min_trusted_distances(const REAL* rows, i64 width, double* min_trusted) {
    const REAL* row = rows + blockIdx.x * width;

    // Look for a value on which the formula can overflow.
    bool too_large = false;
    FOR_BLOCK_STRIDE(column, width) {
        too_large |= row[column] > (REAL)LARGEST_TRUSTED;
    }
    too_large = __syncthreads_or(too_large);

    if (threadIdx.x == 0) {
        min_trusted[blockIdx.x] = too_large ? infinity() : width * MIN_TRUSTED_PER_COLUMN;
    }
}
