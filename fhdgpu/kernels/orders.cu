// A frame's table of histograms, from those of its pairs i ≤ j. Twin of `both_orders` in cpu/pairs.py.
// A block owns a cell of the table. Bound by memory.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.pairs import NO_PAIR

// A cell's source is twice its pair's number, plus one if the pair is reversed. A pair has `size` values.
KERNEL both_orders(const double* histograms, const int* sources, i64 size, i64 n_directions, double* table) {
    const int source = sources[blockIdx.x];
    double* cell = table + blockIdx.x * size;
    if (source == NO_PAIR) {
        FOR_BLOCK_STRIDE(i, size) {
            cell[i] = 0;
        }
        return;
    }

    // Swapping the argument and the referent turns each histogram by half.
    const double* pair = histograms + source / 2 * size;
    const int n = n_directions;
    const int turn = source % 2 * (n / 2);
    FOR_BLOCK_STRIDE(i, size) {
        cell[i] = pair[i - i % n + (i + turn) % n];
    }
}
