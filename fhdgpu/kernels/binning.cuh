// Steps that the histograms of a canvas share. Twin of cpu/binning.py.
#include "prelude.cuh"
#pragma python from fhdgpu.backends.canvas import SIDE, CELL, CELLS, HALF_COVERED, FULL_CIRCLE, SECTORS, \
    CanvasPlane, Column
#pragma python from fhdgpu.backends.tables import BIN_STEPS

constexpr int AREA = SIDE * SIDE;

// The canvas of this block's image.
DEVICE_INLINE const u8* own_canvas(const u8* canvases) {
    return canvases + (i64)blockIdx.x * 4 * AREA;
}

// The length of a vector through float32, rounded down.
DEVICE_INLINE int length_of(int right, int up) {
    return (int)sqrtf((float)(right * right + up * up));
}

// The same through float64, for longer vectors.
DEVICE_INLINE i64 long_length_of(i64 right, i64 up) {
    return (i64)sqrt((double)(right * right + up * up));
}

// From 0 to FULL_CIRCLE − 1, counter-clockwise from the right. Within an octant, a parabola gives the
// arctangent.
DEVICE_INLINE int direction_of(int right, int up) {
    const int across = absolute(right), along = absolute(up);
    const int slope = minimum(across, along) * 256 / maximum(maximum(across, along), 1);
    int angle = (slope * (345 * 256 - 89 * slope) + (1 << 18)) >> 19;
    if (along > across) {
        angle = FULL_CIRCLE / 4 - angle;
    }
    if (right < 0) {
        angle = FULL_CIRCLE / 2 - angle;
    }
    return (up < 0 ? -angle : angle) & (FULL_CIRCLE - 1);
}

// The index of a cell's top left pixel.
DEVICE_INLINE int cell_corner(int cell) {
    return (cell / CELLS * SIDE + cell % CELLS) * CELL;
}

DEVICE_INLINE bool cell_is_in_margin(int cell) {
    const int row = cell / CELLS, column = cell % CELLS;
    return row == 0 || column == 0 || row == CELLS - 1 || column == CELLS - 1;
}

// The sum of the 2 × 2 pixels from this one on.
DEVICE_INLINE int block_total(const u8* pixel) {
    return pixel[0] + pixel[1] + pixel[SIDE] + pixel[SIDE + 1];
}

// The sum of the four pixels in the middle of a cell.
DEVICE_INLINE int middle_total(const u8* plane, int cell) {
    return block_total(plane + cell_corner(cell) + SIDE + 1);
}

// Whether the object covers a quarter of the cell's middle.
DEVICE_INLINE bool cell_is_inside(const u8* canvas, int cell) {
    return middle_total(canvas + CanvasPlane::COVERAGE * AREA, cell) >= 255;
}

// The share of a position that goes to the bin before it (side 0) or after it (side 1).
DEVICE_INLINE int share_of(int position, int side) {
    return side ? position & 15 : BIN_STEPS - (position & 15);
}

// Share a weight between the four bins around a position.
template <typename Count>
DEVICE_INLINE void add_to_grid(Count* grid, int n_columns, int row, int column, int weight) {
    for (int down = 0; down < 2; ++down) {
        for (int right = 0; right < 2; ++right) {
            const int share = weight * share_of(row, down) * share_of(column, right);
            if (share) {
                atomicAdd(grid + ((row >> 4) + down) * n_columns + (column >> 4) + right, (Count)share);
            }
        }
    }
}

template <typename Count, int SIZE>
DEVICE_INLINE void clear(Count (&bins)[SIZE]) {
    FOR_BLOCK_STRIDE(bin, SIZE) {
        bins[bin] = 0;
    }
}

// Copy a histogram into this block's row of the counts.
template <typename Count, int SIZE>
DEVICE_INLINE void write_counts(const Count (&bins)[SIZE], i64* counts, int first) {
    FOR_BLOCK_STRIDE(bin, SIZE) {
        counts[(i64)blockIdx.x * Column::END + first + bin] = bins[bin];
    }
}
