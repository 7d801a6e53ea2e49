// CIE L*a*b* channels, and their color histogram. Twin of cpu.py.
#include "layers/ops/soft_bins.cuh"

#pragma python from fhdgpu.forces.ops import OUTSIDE
#pragma python from fhdgpu.layers.ops.color_tables import N_COLOR_BINS
#pragma python from fhdgpu.layers.ops.colors import COLOR_ROOT_PARTS

// The histogram is counted in 32 bits for this many pixels at a time. Each pixel adds at most BIN_STEPS³ =
// 2¹² to a bin.
constexpr int PIXELS_PER_ROUND = 1 << 19;

// Convert sRGB pixels to three byte planes: 2.54 L*, a* + 128 and b* + 128. Pixels outside the object get
// OUTSIDE. A thread converts one pixel. The speed is bound by the table look-ups.
KERNEL to_lab(
    const u32* pixels,  // (n_pixels,) RGBA
    i64 n_pixels,
    const short* __restrict__ table,  // (256 + 16384,) sRGB level to linear light, then that to L* in 1/256
    u8* lab                           // out: (3, n_pixels)
) {
    const i64 p = global_thread_index();
    if (p >= n_pixels) {
        return;
    }

    // The table's first part decodes the gamma, which gives linear light in 14 bits.
    const u32 pixel = pixels[p];
    const int red = table[red_of(pixel)];
    const int green = table[green_of(pixel)];
    const int blue = table[blue_of(pixel)];

    // A matrix in 1/4096 gives X, Y and Z relative to the white point. The table's second part applies the
    // curve of L* to each, with results in 1/256.
    const short* lightness_curve = table + BYTE_VALUES;
    const int x = lightness_curve[(1777 * red + 1541 * green + 778 * blue + 2048) >> 12];
    const int y = lightness_curve[(871 * red + 2929 * green + 296 * blue + 2048) >> 12];
    const int z = lightness_curve[(73 * red + 448 * green + 3575 * blue + 2048) >> 12];

    // L* = y, a* = (500 / 116) (x − y) and b* = (200 / 116) (y − z). In 1/256, 650 is 2.54, 1103 is 500 /
    // 116, and 441 is 200 / 116. Adding 32768 makes the shift round.
    const bool is_inside = alpha_of(pixel);
    lab[p] = is_inside ? (y * 650 + 32768) >> 16 : OUTSIDE;
    lab[n_pixels + p] = is_inside ? ((x - y) * 1103 + 32768 + (128 << 16)) >> 16 : OUTSIDE;
    lab[2 * n_pixels + p] = is_inside ? ((y - z) * 441 + 32768 + (128 << 16)) >> 16 : OUTSIDE;
}

// Compute each object's color histogram. Its bins are the square roots of the interpolated counts, so that a
// small patch of a rare color matters, scaled to add up to `weight`. A block takes one image, and its threads
// share the pixels. The speed is bound by atomic additions in shared memory.
KERNEL __launch_bounds__(WIDE) color_histograms(
    const u8* lab,  // (3, n_pixels) from `to_lab`
    i64 n_pixels,
    const i64* layout,                  // (rasters, RasterField) each one's start, height and width
    const int* __restrict__ positions,  // (3, BYTE_VALUES) where each value lies along its axis, in
                                        // 1/BIN_STEPS of a bin
    double weight,
    float* histograms  // out: (images, N_COLOR_BINS)
) {
    __shared__ u32 round_counts[N_COLOR_BINS];
    __shared__ i64 counts[N_COLOR_BINS];
    const Raster image(layout, blockIdx.x);
    FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
        counts[bin] = 0;
    }

    // Count the colors. After each round, a thread moves its own bins to 64 bits.
    for (i64 first = 0; first < image.size(); first += PIXELS_PER_ROUND) {
        FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
            round_counts[bin] = 0;
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(p, minimum<i64>(PIXELS_PER_ROUND, image.size() - first)) {
            const u8* pixel = lab + image.start + first + p;
            if (pixel[0] != OUTSIDE) {
                const int l = positions[pixel[0]];
                const int a = positions[BYTE_VALUES + pixel[n_pixels]];
                const int b = positions[2 * BYTE_VALUES + pixel[2 * n_pixels]];
                add_color(round_counts, l, a, b, /*weight=*/1);
            }
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
            counts[bin] += round_counts[bin];
        }
    }

    // Scale the square roots. They are rounded to integers, so that their sum does not depend on its order.
    auto root_of = [&](int bin) {
        return rint(sqrt((double)counts[bin]) * COLOR_ROOT_PARTS);
    };
    double total = 0;
    FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
        total += root_of(bin);
    }
    total = maximum(block_reduce(total, Sum()), 1.0);
    FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
        histograms[(i64)blockIdx.x * N_COLOR_BINS + bin] = root_of(bin) / total * weight;
    }
}
