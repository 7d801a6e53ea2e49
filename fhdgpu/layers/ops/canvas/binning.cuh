// What the kernels that count histograms on a canvas share. Twin of binning.py.
//
// A *canvas* is a SIDE × SIDE raster with several byte planes, on which an object is centered and scaled. It
// is divided into CELLS × CELLS square *cells* of CELL × CELL pixels. Histograms have soft bins: a *position*
// along an axis is in 1/BIN_STEPS of a bin, and a sample is split between the two bins around it by linear
// interpolation. canvas/__init__.py defines the constants. A block always takes the image blockIdx.x.
#include "layers/ops/soft_bins.cuh"

#pragma python from fhdgpu.layers.ops.canvas import SIDE, CELL, CELLS, HALF_COVERED, FULL_CIRCLE, SECTORS, \
    CanvasPlane, Column

constexpr int PLANE_SIZE = SIDE * SIDE;
constexpr int N_CELLS = CELLS * CELLS;

// Return this block's canvas in an (images, CanvasPlane, SIDE, SIDE) array.
DEVICE_INLINE const u8* canvas_of_block(const u8* canvases) {
    return canvases + (i64)blockIdx.x * CanvasPlane::COUNT * PLANE_SIZE;
}

// Return the length of a vector, computed in float32 and rounded down.
DEVICE_INLINE int length_of(int right, int up) {
    return (int)sqrtf((float)(right * right + up * up));
}

// Return the length of a longer vector, computed in float64 and rounded down.
DEVICE_INLINE i64 long_length_of(i64 right, i64 up) {
    return (i64)sqrt((double)(right * right + up * up));
}

// Return a vector's angle, counter-clockwise from the right, from 0 to FULL_CIRCLE − 1. It is an integer
// atan2.
DEVICE_INLINE int angle_of(int right, int up) {
    // Fold the vector into the first octant, where a parabola in its slope (in 1/256) approximates the
    // arctangent. It is s (345 − 89 s) / 256 eighths of the circle for the slope s, so s = 1 gives exactly
    // 45°. The shift converts to FULL_CIRCLE = 256, and 1 << 18 makes it round.
    const int horizontal = absolute(right);
    const int vertical = absolute(up);
    const int slope = minimum(horizontal, vertical) * 256 / maximum(maximum(horizontal, vertical), 1);
    int angle = (slope * (345 * 256 - 89 * slope) + (1 << 18)) >> 19;

    // Unfold the angle into the right octant.
    if (vertical > horizontal) {
        angle = FULL_CIRCLE / 4 - angle;
    }
    if (right < 0) {
        angle = FULL_CIRCLE / 2 - angle;
    }
    return (up < 0 ? -angle : angle) & (FULL_CIRCLE - 1);
}

// Return the index in a plane of a cell's top left pixel.
DEVICE_INLINE int cell_corner(int cell) {
    return (cell / CELLS * SIDE + cell % CELLS) * CELL;
}

// Return whether a cell is on the canvas's border, which the object never covers.
DEVICE_INLINE bool cell_is_in_margin(int cell) {
    const int row = cell / CELLS;
    const int column = cell % CELLS;
    return row == 0 || column == 0 || row == CELLS - 1 || column == CELLS - 1;
}

// Return the sum of the 2 × 2 pixels of a plane whose top left one is `pixel`.
DEVICE_INLINE int sum_2x2(const u8* pixel) {
    return pixel[0] + pixel[1] + pixel[SIDE] + pixel[SIDE + 1];
}

// Return the sum of a plane's 2 × 2 pixels in the middle of a cell.
DEVICE_INLINE int middle_sum(const u8* plane, int cell) {
    return sum_2x2(plane + cell_corner(cell) + SIDE + 1);
}

// Return whether a cell counts as inside the object, which it does if the object covers a quarter of its
// middle.
DEVICE_INLINE bool cell_is_inside(const u8* canvas, int cell) {
    return middle_sum(canvas + CanvasPlane::COVERAGE * PLANE_SIZE, cell) >= 255;
}

// Set a histogram in shared memory to zeros. Every thread must call it, and a barrier must follow.
template <typename Count, int N_BINS>
DEVICE_INLINE void clear(Count (&bins)[N_BINS]) {
    FOR_BLOCK_STRIDE(bin, N_BINS) {
        bins[bin] = 0;
    }
}

// Copy a histogram to this block's row of the (images, Column::END) counts, from `first_column` on.
// Every thread must call it.
template <typename Count, int N_BINS>
DEVICE_INLINE void write_counts(const Count (&bins)[N_BINS], i64* counts, int first_column) {
    FOR_BLOCK_STRIDE(bin, N_BINS) {
        counts[(i64)blockIdx.x * Column::END + first_column + bin] = bins[bin];
    }
}
