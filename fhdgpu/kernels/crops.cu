// Cutting single objects out of masks and label maps, and their areas. Bound by memory.
// Compiled for the type SOURCE of what is read, and VALUE of a crop's pixels: u8 or double.
#include "prelude.cuh"
#include "overlaps.cuh"

// A thread owns pixels of one crop. A window is: first pixel, row pitch, height, width, label or −1.
KERNEL crop(const SOURCE* values, const i64* windows, const i64* layout, VALUE* out) {
    const Raster image(layout, blockIdx.x);
    const i64* window = windows + 5 * blockIdx.x;
    FOR_GRID_STRIDE(p, image.size()) {
        const SOURCE value = values[window[0] + (u32)p / image.width * window[1] + (u32)p % image.width];
        out[image.start + p] = sizeof(VALUE) > 1 ? (VALUE)value
                               : window[4] < 0   ? value != 0
                                                 : value == window[4];
    }
}

// A block owns one of a pair's three sums.
KERNEL __launch_bounds__(WIDE) overlaps(
    const VALUE* values, const i64* layout, const i64* pairs, double* out) {
    sum_overlap(values, layout, pairs, blockIdx.x, blockIdx.y, out);
}
