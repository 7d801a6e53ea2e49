// Channels made of means over a window, from summed-area tables. Twin of cpu/neighborhoods.py.
// A block builds one image's table: warps scan rows, then threads run down columns. Then a thread owns a
// pixel and reads eight corners for each window. Bound by the first-level cache.
#include "prelude.cuh"

// A block owns an image.
KERNEL window_radii(const u8* lightness, const i64* layout, const double* shares, i64 n_shares, i64* radii) {
    // Count the object's pixels.
    const Raster image(layout, blockIdx.x);
    i64 area = 0;
    FOR_GRID_STRIDE(p, image.size()) {
        area += lightness[image.start + p] != OUTSIDE;
    }
    area = block_reduce(area, Sum());

    // Each radius is a share of the side of a square with that area.
    FOR_BLOCK_STRIDE(i, n_shares) {
        radii[blockIdx.x * n_shares + i] = maximum(rint(sqrt((double)area) * shares[i]), 1.0);
    }
}

// Sums inside the object, up to and including each pixel. The first block along y sums `values` into `sums`;
// a second, if there is one, sums ones into `areas`.
KERNEL tabulate(const u8* values, const u8* lightness, const i64* layout, u32* sums, u32* areas) {
    const Raster image(layout, blockIdx.x);
    const bool counting = blockIdx.y == 1;
    u32* tables = counting ? areas : sums;
    const int lane = threadIdx.x % 32;

    // A warp sums along a row, 32 pixels at a time.
    for (int y = threadIdx.x / 32; y < image.height; y += blockDim.x / 32) {
        u32 before = 0;
        for (int first = 0; first < image.width; first += 32) {
            const i64 at = image.start + (i64)y * image.width + first + lane;
            const bool within = first + lane < image.width;
            const bool inside = within && lightness[at] != OUTSIDE;
            const u32 sum = before + warp_prefix_sum<u32>(!inside ? 0 : counting ? 1 : values[at]);
            if (within) {
                tables[at] = sum;
            }
            before = __shfl_sync(ALL_LANES, sum, 31);
        }
    }
    __syncthreads();

    // A thread sums those down a column.
    FOR_BLOCK_STRIDE(x, image.width) {
        u32 sum = 0;
        for (i64 at = image.start + x; at < image.start + image.size(); at += image.width) {
            sum += tables[at];
            tables[at] = sum;
        }
    }
}

DEVICE_INLINE u32
rectangle(const u32* __restrict__ table, const Raster& image, int y, int x, int tall, int wide) {
    const int top = y - tall - 1, left = x - wide - 1;
    const int bottom = minimum(y + tall, image.height - 1), right = minimum(x + wide, image.width - 1);
    auto corner = [&](int row, int column) {
        return row < 0 || column < 0 ? 0u : table[image.start + row * image.width + column];
    };
    return corner(bottom, right) - corner(top, right) - corner(bottom, left) + corner(top, left);
}

DEVICE_INLINE float window(const u32* table, const Raster& image, int p, int radius) {
    const int y = p / image.width, x = p % image.width;
    return rectangle(table, image, y, x, radius, radius / 2) +
           rectangle(table, image, y, x, radius / 2, radius);
}

// Rounded steps, never fused, give the CPU's bits.
DEVICE_INLINE int level(float sum, float scale, float count) {
    return minimum((int)(__fdiv_rn(__fmul_rn(sum, scale), count) + 0.5f), 254);
}
DEVICE_INLINE float window_area(int radius) {
    return 2 * (2 * (i64)radius + 1) * (radius / 2 * 2 + 1);
}

// `channels` is (5, count): smooth lightness, |contrast| for now, contrast, near and far thickness.
KERNEL smooth(
    const u8* lightness,
    const i64* layout,
    const i64* radii,
    const u32* areas,
    const u32* sums,
    i64 count,
    u8* channels) {
    const Raster image(layout, blockIdx.x);
    const int near = radii[2 * blockIdx.x], far = radii[2 * blockIdx.x + 1];
    FOR_GRID_STRIDE(p, image.size()) {
        u8* out = channels + image.start + p;
        const int own = lightness[image.start + p];
        if (own == OUTSIDE) {
            for (int c = 0; c < 5; ++c) {
                out[c * count] = OUTSIDE;
            }
            continue;
        }
        const float area = window(areas, image, p, near);
        const int mean = level(window(sums, image, p, near), 1, area);
        out[0] = mean;
        out[count] = absolute(own - mean);
        out[2 * count] = clamp(own - mean + 127, 0, 254);
        out[3 * count] = level(area, 254, window_area(near));
        out[4 * count] = level(window(areas, image, p, far), 254, window_area(far));
    }
}

KERNEL edge_strength(const i64* layout, const i64* radii, const u32* areas, const u32* sums, u8* edges) {
    const Raster image(layout, blockIdx.x);
    const int near = radii[2 * blockIdx.x];
    FOR_GRID_STRIDE(p, image.size()) {
        if (edges[image.start + p] != OUTSIDE) {
            edges[image.start + p] = level(window(sums, image, p, near), 3, window(areas, image, p, near));
        }
    }
}
