// The gap between the nearest points of two crisp rasters. Twin of cpu/gaps.py.
#include "prelude.cuh"

constexpr int EMPTY_ROW = 1 << 20;  // farther than any two pixels of a row

// For each pixel, how many columns away the nearest pixel of the object in its row is. The object is
// blockIdx.x, and a thread owns rows.
KERNEL row_distances(const u8* values, const i64* layout, int* distances) {
    const Raster box(layout, blockIdx.x);
    FOR_BLOCK_STRIDE(y, box.height) {
        const i64 start = box.start + (i64)y * box.width;
        int distance = EMPTY_ROW;
        for (int x = 0; x < box.width; ++x) {
            distance = values[start + x] ? 0 : distance + 1;
            distances[start + x] = distance;
        }
        for (int x = box.width - 1; x >= 0; --x) {
            distance = minimum(distances[start + x], distance + 1);
            distances[start + x] = distance;
        }
    }
}

// A block owns a pair, and a thread pixels of the argument. Each pixel of its outline tries every row of the
// referent.
KERNEL gaps(
    const u8* values,
    const int* distances,
    const i64* layout,
    const i64* pairs,
    double row_step,
    double column_step,
    double* found) {
    const i64* pair = pairs + 8 * (i64)blockIdx.x;
    const Raster a(layout, pair[0]);
    const Raster b(layout, pair[1]);
    const u8* mask = values + a.start;
    double best = infinity();
    for (i64 p = threadIdx.x; p < a.size(); p += blockDim.x) {
        if (!mask[p]) {
            continue;
        }
        const int y = (u32)p / a.width;
        const int x = (u32)p % a.width;
        const int level = y + pair[2] - pair[4];
        const int column = x + pair[3] - pair[5];
        const bool is_off_border = y > 0 && x > 0 && y < a.height - 1 && x < a.width - 1;
        const bool is_interior =
            is_off_border && mask[p - 1] && mask[p + 1] && mask[p - a.width] && mask[p + a.width];

        // An interior pixel matters only if the referent covers it, so it tries only its own row.
        const int first_row = is_interior ? maximum(level, 0) : 0;
        const int stop_row = is_interior ? minimum(level + 1, b.height) : b.height;
        const int nearest_column = clamp(column, 0, b.width - 1);
        for (int row = first_row; row < stop_row; ++row) {
            const int within = distances[b.start + (i64)row * b.width + nearest_column];
            if (within >= EMPTY_ROW) {
                continue;
            }
            const double horizontal =
                maximum(within + absolute(column - nearest_column) - 1, 0) * column_step;
            const double vertical = maximum(absolute(level - row) - 1, 0) * row_step;
            best = minimum(best, horizontal * horizontal + vertical * vertical);
        }
    }
    best = block_reduce(best, Min());
    if (threadIdx.x == 0) {
        found[blockIdx.x] = sqrt(best);
    }
}
