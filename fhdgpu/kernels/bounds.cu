// Sums of groups of columns, which bound distances from below. Twin of `merge_columns` in cpu/bounds.py.
#include "prelude.cuh"

// Adds a group's columns in order, so that the sum has the CPU's bits.
DEVICE_INLINE float sum_of_group(const REAL* row, const i64* columns, const i64* starts, i64 group) {
    double total = 0;
    for (i64 member = starts[group]; member < starts[group + 1]; ++member) {
        total += row[columns[member]];
    }
    return total;
}

// A thread owns one sum. Bound by memory.
KERNEL merge_columns(
    const REAL* __restrict__ rows,
    i64 n_rows,
    i64 width,
    const i64* columns,
    const i64* starts,
    i64 n_groups,
    float* merged) {
    const i64 at = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    const i64 row = at / n_groups;
    if (row < n_rows) {
        merged[at] = sum_of_group(rows + row * width, columns, starts, at % n_groups);
    }
}

// The place of `run[own]` once the run is sorted. Equal values keep their order.
DEVICE_INLINE int rank_in_run(const REAL* run, int length, int own) {
    const REAL value = run[own];
    int rank = 0;
    for (int other = 0; other < length; ++other) {
        rank += run[other] < value || (run[other] == value && other < own);
    }
    return rank;
}

// The same sums, after each of a row's first `n_runs` runs of `length` columns is sorted. A block takes one
// row at a time, and has a row of `scratch`. Bound by the first-level cache.
KERNEL merge_sorted(
    const REAL* __restrict__ rows,
    i64 n_rows,
    i64 width,
    const i64* columns,
    const i64* starts,
    i64 n_groups,
    float* merged,
    i64 n_runs,
    i64 length,
    REAL* scratch) {
    REAL* sorted = scratch + blockIdx.x * width;
    for (i64 number = blockIdx.x; number < n_rows; number += gridDim.x) {
        const REAL* row = rows + number * width;

        // Copy the row, with each value of a run moved to its rank.
        FOR_BLOCK_STRIDE(column, width) {
            int place = column;
            if (column < n_runs * length) {
                const int own = column % (int)length;
                const int first = column - own;
                place = first + rank_in_run(row + first, length, own);
            }
            sorted[place] = row[column];
        }
        __syncthreads();

        // Sum the groups of the copy.
        FOR_BLOCK_STRIDE(group, n_groups) {
            merged[number * n_groups + group] = sum_of_group(sorted, columns, starts, group);
        }
        __syncthreads();
    }
}
