// Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j. Twin of `both_orders` in
// cpu.py. The speed is bound by memory.
#include "runtime/cuda/prelude.cuh"

// Copy each cell of the table from its pair. A cell holds all histograms of one ordered pair of objects, one
// after the other. A block fills one cell, and its threads share the values.
KERNEL both_orders(
    const double* histograms,  // (n_pairs, cell_size)
    i64 n_pairs,
    const int* rows,   // (cells,) the pair's index, plus n_pairs if it is reversed; negative for zeros
    i64 cell_size,     // the number of values in all of a pair's histograms
    i64 n_directions,  // the bins in each histogram
    double* table      // out: (cells, cell_size)
) {
    // Swapping a pair's two objects rotates each histogram by 180°, which is exactly half of its bins.
    const int row = rows[blockIdx.x];
    const bool is_reversed = row >= n_pairs;
    const i64 pair_start = (is_reversed ? row - n_pairs : row) * cell_size;
    const int n_bins = n_directions;
    const int rotation = is_reversed ? n_bins / 2 : 0;
    FOR_BLOCK_STRIDE(i, cell_size) {
        const i64 source = pair_start + i - i % n_bins + (i + rotation) % n_bins;
        table[blockIdx.x * cell_size + i] = row < 0 ? 0 : histograms[source];
    }
}
