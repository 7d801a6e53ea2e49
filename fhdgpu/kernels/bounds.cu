// Sums of groups of columns, which bound distances from below. A thread owns one sum. Bound by memory.
#include "prelude.cuh"

KERNEL merge_columns(const REAL* __restrict__ rows, i64 n_rows, i64 width, const i64* columns, const i64* starts, i64 n_groups, float* merged) {
    const i64 at = (i64)blockIdx.x * blockDim.x + threadIdx.x, row = at / n_groups, group = at % n_groups;
    if (row >= n_rows) return;
    double total = 0;
    for (i64 member = starts[group]; member < starts[group + 1]; ++member) total += rows[row * width + columns[member]];
    merged[at] = total;
}
