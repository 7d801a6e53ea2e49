// The Euclidean gap between the nearest points of two binary masks, whose pixels are taken as rectangles.
// Twin of cpu.py. As in a separable distance transform, a first pass finds distances within each row.
//
// A pair is an *argument*, the object that is located, and a *referent*, from which it is seen. Its row of
// `pairs` has both objects' indices, the top and left of each in the *joint box*, a rectangle around both,
// and that box's height and width.
#include "runtime/cuda/prelude.cuh"
#include "forces/ops/placed_pairs.cuh"

// Distances from this value on mark a row without any pixel of the object. It exceeds every real distance.
constexpr int EMPTY_ROW = 1 << 20;

// Find, for each pixel, how many columns away the nearest pixel of the object in the same row is.
// A block takes one object, and a thread takes whole rows.
KERNEL row_distances(
    const u8* masks,    // (pixels,) not zero inside the objects
    const i64* layout,  // (rasters, RasterField) each one's start, height and width
    int* distances      // out: (pixels,)
) {
    const Raster box(layout, blockIdx.x);
    FOR_BLOCK_STRIDE(y, box.height) {
        // A pass to the right finds the nearest pixel on the left.
        const i64 row_start = box.start + (i64)y * box.width;
        int distance = EMPTY_ROW;
        for (int x = 0; x < box.width; ++x) {
            distance = masks[row_start + x] ? 0 : distance + 1;
            distances[row_start + x] = distance;
        }

        // A pass back takes the nearest on the right instead, where that is nearer.
        for (int x = box.width - 1; x >= 0; --x) {
            distance = minimum(distances[row_start + x], distance + 1);
            distances[row_start + x] = distance;
        }
    }
}

// Find the gap of each pair, which is 0 if the objects touch or overlap.
// A block takes one pair, and its threads share the argument's pixels. Each pixel on the argument's contour
// is compared with the nearest pixel in every row of the referent.
KERNEL gaps(
    const u8* masks,       // (pixels,) not zero inside the objects
    const int* distances,  // (pixels,) from `row_distances`
    const i64* layout,     // (rasters, RasterField) each one's start, height and width
    const i64* pairs,      // (pairs, PairColumn)
    double pixel_height,
    double pixel_width,
    double* pair_gaps  // out: (pairs,)
) {
    const PlacedPair pair(pairs, blockIdx.x);
    const Raster a(layout, pair.object(ARGUMENT));
    const Raster b(layout, pair.object(REFERENT));
    const u8* mask = masks + a.start;
    double least_square = infinity();
    for (i64 p = threadIdx.x; p < a.size(); p += blockDim.x) {
        if (!mask[p]) {
            continue;
        }

        // Find the pixel's coordinates in its own bounding box, and relative to the referent's.
        const int y = (u32)p / a.width;
        const int x = (u32)p % a.width;
        const int y_in_b = y + pair.top(ARGUMENT) - pair.top(REFERENT);
        const int x_in_b = x + pair.left(ARGUMENT) - pair.left(REFERENT);

        // An interior pixel matters only if the referent covers it, so it tries only its own row.
        const bool is_off_border = y > 0 && x > 0 && y < a.height - 1 && x < a.width - 1;
        const bool is_interior =
            is_off_border && mask[p - 1] && mask[p + 1] && mask[p - a.width] && mask[p + a.width];
        const int first_row = is_interior ? maximum(y_in_b, 0) : 0;
        const int stop_row = is_interior ? minimum(y_in_b + 1, b.height) : b.height;
        const int nearest_column = clamp(x_in_b, 0, b.width - 1);
        for (int row = first_row; row < stop_row; ++row) {
            const int within_box = distances[b.start + (i64)row * b.width + nearest_column];
            if (within_box >= EMPTY_ROW) {
                continue;
            }
            // The gap between two pixels along an axis is one less than the distance of their centers.
            const double horizontal =
                maximum(within_box + absolute(x_in_b - nearest_column) - 1, 0) * pixel_width;
            const double vertical = maximum(absolute(y_in_b - row) - 1, 0) * pixel_height;
            least_square = minimum(least_square, horizontal * horizontal + vertical * vertical);
        }
    }
    least_square = block_reduce(least_square, Min());
    if (threadIdx.x == 0) {
        pair_gaps[blockIdx.x] = sqrt(least_square);
    }
}
