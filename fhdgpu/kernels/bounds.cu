// Summaries of rows for pruning a search. Each column of a summary is the sum of a group of the row's
// columns. Merging columns never increases a χ² or L1 distance, so the distance between summaries is a lower
// bound on that between rows. Twin of `merge_columns` in cpu/bounds.py.
//
// A *row* is one stored vector, of the type REAL: float or double.
#include "prelude.cuh"

// Return the sum of a row's values in the columns `group_columns[group_starts[group] : group_starts[group +
// 1]]`. They are added in order, so that the sum has the same bits as on the CPU.
DEVICE_INLINE float sum_of_group(
    const REAL* row, const i64* group_columns, const i64* group_starts, i64 group) {
    double total = 0;
    for (i64 member = group_starts[group]; member < group_starts[group + 1]; ++member) {
        total += row[group_columns[member]];
    }
    return total;
}

// Compute the summary of each row. A thread computes one sum. The speed is bound by memory.
KERNEL merge_columns(
    const REAL* __restrict__ rows,  // (n_rows, width)
    i64 n_rows,
    i64 width,
    const i64* group_columns,  // the columns of all groups, one group after the other
    const i64* group_starts,   // (n_groups + 1,) where each group starts in that list
    i64 n_groups,
    float* summaries  // out: (n_rows, n_groups)
) {
    const i64 index = global_thread_index();
    const i64 row = index / n_groups;
    if (row < n_rows) {
        summaries[index] = sum_of_group(rows + row * width, group_columns, group_starts, index % n_groups);
    }
}

// Return the index that `values[index]` would have if the `length` values were sorted. Equal values keep
// their order.
DEVICE_INLINE int rank_of(const REAL* values, int length, int index) {
    const REAL value = values[index];
    int rank = 0;
    for (int other = 0; other < length; ++other) {
        rank += values[other] < value || (values[other] == value && other < index);
    }
    return rank;
}

// Compute the summary of each row after sorting each of its leading histograms, which makes the summary the
// same for every rotation of them. A block takes one row at a time, and its threads share the columns and
// then the groups. The speed is bound by the L1 cache.
KERNEL merge_sorted(
    const REAL* __restrict__ rows,  // (n_rows, width)
    i64 n_rows,
    i64 width,
    const i64* group_columns,  // the columns of all groups, one group after the other
    const i64* group_starts,   // (n_groups + 1,) where each group starts in that list
    i64 n_groups,
    float* summaries,  // out: (n_rows, n_groups)
    i64 n_histograms,  // a row starts with this many histograms to sort
    i64 n_bins,        // the columns in each of them
    REAL* scratch      // (blocks, width)
) {
    REAL* sorted = scratch + blockIdx.x * width;
    for (i64 row_index = blockIdx.x; row_index < n_rows; row_index += gridDim.x) {
        const REAL* row = rows + row_index * width;

        // Copy the row, with each bin of those histograms moved to its rank within its histogram.
        FOR_BLOCK_STRIDE(column, width) {
            int target = column;
            if (column < n_histograms * n_bins) {
                const int bin = column % (int)n_bins;
                const int histogram_start = column - bin;
                target = histogram_start + rank_of(row + histogram_start, n_bins, bin);
            }
            sorted[target] = row[column];
        }
        __syncthreads();

        // Sum the groups of the copy.
        FOR_BLOCK_STRIDE(group, n_groups) {
            summaries[row_index * n_groups + group] =
                sum_of_group(sorted, group_columns, group_starts, group);
        }
        __syncthreads();
    }
}
