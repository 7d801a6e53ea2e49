// Channels made of means over a window around each pixel, from summed-area tables. Twin of cpu.py. A window
// is the sum of a tall and a wide rectangle, which is rounder than a square. Only pixels inside the object
// count. The speed is bound by the L1 cache.
//
// OUTSIDE, 255, marks the pixels outside the object. At the radius r, the two rectangles reach r pixels along
// one axis and r / 2 along the other, and their common part counts twice. Each image has a small *near*
// window and a large *far* one.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.forces.ops import OUTSIDE
#pragma python from fhdgpu.layers.ops.local_channels import LocalChannel

// Each image has two windows.
enum { NEAR_WINDOW, FAR_WINDOW, N_WINDOWS };
// The greatest value of a channel, since the next is OUTSIDE.
constexpr int MAX_LEVEL = OUTSIDE - 1;

// Build summed-area tables: each entry is the sum over the object's pixels above and to the left of it,
// itself included. A block builds one table of the image blockIdx.x. That with blockIdx.y = 0 sums `values`.
// That with blockIdx.y = 1, if the grid has one, counts the pixels, and finds the windows' radii from their
// number. Sums may wrap around, which cancels when corners are subtracted.
KERNEL summed_area_tables(
    const u8* values,      // (pixels,) OUTSIDE outside the object
    const i64* layout,     // (rasters, RasterField) each one's start, height and width
    double near_fraction,  // the radii, as fractions of the square root of the object's area
    double far_fraction,
    u32* value_table,  // out: (pixels,)
    u32* area_table,   // out: (pixels,)
    i64* radii         // out: (images, N_WINDOWS) in pixels
) {
    const Raster image(layout, blockIdx.x);
    const bool counts_pixels = blockIdx.y == 1;
    u32* table = counts_pixels ? area_table : value_table;
    const int lane = lane_index();

    // A warp takes the prefix sums along a row, 32 pixels at a time.
    FOR_EACH_WARP(y, image.height) {
        u32 sum_on_left = 0;
        for (int first = 0; first < image.width; first += WARP_SIZE) {
            const i64 p = image.start + (i64)y * image.width + first + lane;
            const bool is_in_row = first + lane < image.width;
            u32 value = 0;
            if (is_in_row && values[p] != OUTSIDE) {
                value = counts_pixels ? 1 : values[p];
            }
            const u32 sum = sum_on_left + warp_prefix_sum(value);
            if (is_in_row) {
                table[p] = sum;
            }
            sum_on_left = __shfl_sync(ALL_LANES, sum, LAST_LANE);
        }
    }
    __syncthreads();

    // A thread takes the prefix sums of those down a column.
    FOR_BLOCK_STRIDE(x, image.width) {
        u32 sum = 0;
        for (i64 p = image.start + x; p < image.start + image.size(); p += image.width) {
            sum += table[p];
            table[p] = sum;
        }

        // The last column ends with the object's area.
        if (counts_pixels && x == image.width - 1) {
            radii[N_WINDOWS * blockIdx.x + NEAR_WINDOW] =
                maximum(rint(sqrt((double)sum) * near_fraction), 1.0);
            radii[N_WINDOWS * blockIdx.x + FAR_WINDOW] = maximum(rint(sqrt((double)sum) * far_fraction), 1.0);
        }
    }
}

// Return the sum over a rectangle around the pixel (y, x), clipped to the image, from four corners of a
// summed-area table.
DEVICE_INLINE u32
rectangle_sum(const u32* __restrict__ table, const Raster& image, int y, int x, int y_radius, int x_radius) {
    const int above = y - y_radius - 1;
    const int before = x - x_radius - 1;
    const int bottom = minimum(y + y_radius, image.height - 1);
    const int right = minimum(x + x_radius, image.width - 1);
    auto corner = [&](int row, int column) {
        return row < 0 || column < 0 ? 0u : table[image.start + row * image.width + column];
    };
    return corner(bottom, right) - corner(above, right) - corner(bottom, before) + corner(above, before);
}

// Return the sum over the window around an image's pixel p, from a summed-area table.
DEVICE_INLINE float window_sum(const u32* table, const Raster& image, int p, int radius) {
    const int y = p / image.width;
    const int x = p % image.width;
    return rectangle_sum(table, image, y, x, radius, radius / 2) +
           rectangle_sum(table, image, y, x, radius / 2, radius);
}

// Return the area of a whole window.
DEVICE_INLINE float full_window_area(int radius) {
    return 2 * (2 * (i64)radius + 1) * (radius / 2 * 2 + 1);
}

// Return scale · sum / area, rounded, and at most MAX_LEVEL. Steps that are never fused give the same bits as
// the CPU.
DEVICE_INLINE int scaled_mean(float sum, float scale, float area) {
    return minimum((int)(__fdiv_rn(__fmul_rn(sum, scale), area) + 0.5f), MAX_LEVEL);
}

// Compute each pixel's mean lightness nearby, its contrast with that mean, and the object's *thickness*
// there, which is the fraction of a window that the object covers. EDGE_STRENGTH gets the absolute contrast,
// for `edge_strength` to average. The image is blockIdx.x, and the threads of the blocks along y share its
// pixels.
KERNEL local_channels(
    const u8* lightness,         // (n_pixels,) OUTSIDE outside the object
    const i64* layout,           // (rasters, RasterField) each one's start, height and width
    const i64* radii,            // (images, N_WINDOWS)
    const u32* area_table,       // (n_pixels,) the summed-area table of the object's mask
    const u32* lightness_table,  // (n_pixels,) and that of its lightness
    i64 n_pixels,
    u8* channels  // out: (LocalChannel, n_pixels) OUTSIDE outside the object
) {
    const Raster image(layout, blockIdx.x);
    const int near_radius = radii[N_WINDOWS * blockIdx.x + NEAR_WINDOW];
    const int far_radius = radii[N_WINDOWS * blockIdx.x + FAR_WINDOW];
    FOR_GRID_STRIDE(p, image.size()) {
        u8* result = channels + image.start + p;
        const int own_lightness = lightness[image.start + p];
        if (own_lightness == OUTSIDE) {
            for (int channel = 0; channel < LocalChannel::COUNT; ++channel) {
                result[channel * n_pixels] = OUTSIDE;
            }
            continue;
        }
        const float near_area = window_sum(area_table, image, p, near_radius);
        const int mean =
            scaled_mean(window_sum(lightness_table, image, p, near_radius), /*scale=*/1, near_area);
        result[LocalChannel::MEAN_LIGHTNESS * n_pixels] = mean;
        result[LocalChannel::EDGE_STRENGTH * n_pixels] = absolute(own_lightness - mean);
        result[LocalChannel::CONTRAST * n_pixels] = clamp(own_lightness - mean + MAX_LEVEL / 2, 0, MAX_LEVEL);
        result[LocalChannel::NEAR_THICKNESS * n_pixels] =
            scaled_mean(near_area, MAX_LEVEL, full_window_area(near_radius));
        const float far_area = window_sum(area_table, image, p, far_radius);
        result[LocalChannel::FAR_THICKNESS * n_pixels] =
            scaled_mean(far_area, MAX_LEVEL, full_window_area(far_radius));
    }
}

// Replace each pixel's absolute contrast by three times its mean over the near window.
// The image is blockIdx.x, and the threads of the blocks along y share its pixels.
KERNEL edge_strength(
    const i64* layout,          // (rasters, RasterField) each one's start, height and width
    const i64* radii,           // (images, N_WINDOWS)
    const u32* area_table,      // (pixels,) the summed-area table of the object's mask
    const u32* contrast_table,  // (pixels,) and that of its absolute contrast
    u8* channel                 // in and out: (pixels,) the channel EDGE_STRENGTH
) {
    const Raster image(layout, blockIdx.x);
    const int radius = radii[N_WINDOWS * blockIdx.x + NEAR_WINDOW];
    FOR_GRID_STRIDE(p, image.size()) {
        if (channel[image.start + p] != OUTSIDE) {
            const float contrast_sum = window_sum(contrast_table, image, p, radius);
            channel[image.start + p] =
                scaled_mean(contrast_sum, /*scale=*/3, window_sum(area_table, image, p, radius));
        }
    }
}
