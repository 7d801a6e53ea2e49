// Histograms in which a sample is split between the bins around it, by linear interpolation. A *position*
// along an axis is in 1/BIN_STEPS of a bin. Twin of soft_bins.py.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.layers.ops.color_tables import BIN_STEPS, CHROMA_BINS

static_assert(BIN_STEPS == 16, "The next two functions shift and mask by four bits.");

// Return the bin before a position (side 0), or the bin after it (side 1).
DEVICE_INLINE int bin_at(int position, int side) {
    return (position >> 4) + side;
}

// Return the linear interpolation weight of that bin, out of BIN_STEPS.
DEVICE_INLINE int weight_at(int position, int side) {
    return side ? position & 15 : BIN_STEPS - (position & 15);
}

// Add a weight atomically to the four bins of a 2-D histogram around a position, by bilinear interpolation.
// Its first column follows its last, as directions do.
template <typename Count>
DEVICE_INLINE void add_to_grid(
    Count* grid, int n_columns, int row_position, int column_position, int weight) {
    for (int down = 0; down < 2; ++down) {
        for (int right = 0; right < 2; ++right) {
            const int amount = weight * weight_at(row_position, down) * weight_at(column_position, right);
            if (amount) {
                const int column = bin_at(column_position, right) % n_columns;
                atomicAdd(grid + bin_at(row_position, down) * n_columns + column, (Count)amount);
            }
        }
    }
}

// Add a weight atomically to the eight bins around a color, given its three positions in a histogram of
// (any number, CHROMA_BINS, CHROMA_BINS) bins.
template <typename Count>
DEVICE_INLINE void add_color(Count* bins, int lightness, int red, int yellow, int weight) {
    for (int side = 0; side < 2; ++side) {
        Count* grid = bins + bin_at(lightness, side) * CHROMA_BINS * CHROMA_BINS;
        add_to_grid(grid, CHROMA_BINS, red, yellow, weight * weight_at(lightness, side));
    }
}
