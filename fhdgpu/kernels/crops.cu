// Cutting single objects out of masks and label maps, and their areas. Bound by memory.
// Compiled for the type SOURCE of what is read, and VALUE of a crop's pixels: u8 or double.
#include "prelude.cuh"

// A thread owns pixels of one crop. A window is: first pixel, row pitch, height, width, label or −1.
KERNEL crop(const SOURCE* values, const i64* windows, const i64* layout, VALUE* out) {
    const Raster image(layout, blockIdx.x);
    const i64* window = windows + 5 * blockIdx.x;
    FOR_PIXELS(p, image.size()) {
        const SOURCE value = values[window[0] + (u32)p / image.width * window[1] + (u32)p % image.width];
        out[image.start + p] = sizeof(VALUE) > 1 ? (VALUE)value : window[4] < 0 ? value != 0 : value == window[4];
    }
}

// A block owns one of a pair's three sums Σ min(a, b): of each object with itself, which is its area, and of both.
KERNEL __launch_bounds__(WIDE) overlaps(const VALUE* values, const i64* layout, const i64* pairs, double* out) {
    const i64* given = pairs + 8 * (i64)blockIdx.x;
    const int first = blockIdx.y == 1, second = blockIdx.y > 0;
    const i64 pair[6] = {given[first], given[second], given[2 + 2 * first], given[3 + 2 * first], given[2 + 2 * second], given[3 + 2 * second]};
    const Raster a(layout, pair[0]), b(layout, pair[1]);
    const i64 top = greater(pair[2], pair[4]), left = greater(pair[3], pair[5]);
    const i64 height = lesser(pair[2] + a.height, pair[4] + b.height) - top;
    const i64 width = lesser(pair[3] + a.width, pair[5] + b.width) - left;
    double common = 0;
    for (i64 y = top + threadIdx.x / 32; y < top + height; y += blockDim.x / 32)
#pragma unroll 4
        for (i64 x = left + threadIdx.x % 32; x < left + width; x += 32)
            common += lesser(values[a.start + (y - pair[2]) * a.width + x - pair[3]], values[b.start + (y - pair[4]) * b.width + x - pair[5]]);
    common = across_block(common, Add());
    if (threadIdx.x == 0) out[3 * (i64)blockIdx.x + blockIdx.y] = common;
}
