// Filling a table of all ordered pairs' histograms from those of the pairs i ≤ j. Twin of `both_orders` in
// cpu.py. The speed is bound by memory.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.forces.ops.both_orders.cuda import NO_PAIR

// Copy each cell of the table from its source pair. A cell holds all histograms of one ordered pair of
// objects, one after the other. A cell that no pair fills gets zeros. A block fills one cell, and its threads
// share the values.
KERNEL both_orders(
    const double* histograms,  // (pairs, cell_size)
    const int* sources,        // (cells,) twice the pair's index, plus 1 if it is reversed; or NO_PAIR
    i64 cell_size,             // the number of values in all of a pair's histograms
    i64 n_directions,          // the bins in each histogram; it must be even
    double* table              // out: (cells, cell_size)
) {
    const int source = sources[blockIdx.x];
    double* cell = table + blockIdx.x * cell_size;
    if (source == NO_PAIR) {
        FOR_BLOCK_STRIDE(i, cell_size) {
            cell[i] = 0;
        }
        return;
    }

    // Swapping a pair's two objects rotates each histogram by 180°, which is exactly half of its bins.
    const double* pair = histograms + source / 2 * cell_size;
    const int n_bins = n_directions;
    const int rotation = source % 2 * (n_bins / 2);
    FOR_BLOCK_STRIDE(i, cell_size) {
        const int histogram_start = i - i % n_bins;
        cell[i] = pair[histogram_start + (i + rotation) % n_bins];
    }
}
