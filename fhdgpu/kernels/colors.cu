// L*a*b* channels and their soft histogram. Twin of cpu/colors.py.
// A thread owns pixels. Conversion is bound by table look-ups, the histogram by shared atomics.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.layers import COLOR_ROOT_PARTS
#pragma python from fhdgpu.backends.tables import BIN_STEPS, CHROMA_BINS, N_COLOR_BINS

// Pixels that are counted in 32 bits at a time. Each adds at most 2¹² to a bin.
constexpr int BURST = 1 << 19;

KERNEL to_lab(const u32* pixels, i64 count, const short* __restrict__ table, u8* lab) {
    const i64 p = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= count) {
        return;
    }
    const u32 pixel = pixels[p];
    const int red = table[pixel & 255], green = table[pixel >> 8 & 255], blue = table[pixel >> 16 & 255];
    const short* lightness = table + 256;
    const int x = lightness[(1777 * red + 1541 * green + 778 * blue + 2048) >> 12];
    const int y = lightness[(871 * red + 2929 * green + 296 * blue + 2048) >> 12];
    const int z = lightness[(73 * red + 448 * green + 3575 * blue + 2048) >> 12];
    const bool inside = pixel >> 24;
    lab[p] = inside ? (y * 650 + 32768) >> 16 : OUTSIDE;
    lab[count + p] = inside ? ((x - y) * 1103 + 32768 + (128 << 16)) >> 16 : OUTSIDE;
    lab[2 * count + p] = inside ? ((y - z) * 441 + 32768 + (128 << 16)) >> 16 : OUTSIDE;
}

// The share of a color at this place along one axis that goes to the bin below it, or to the one above.
DEVICE_INLINE u32 share_along(u32 place, bool above) {
    return above ? place % BIN_STEPS : BIN_STEPS - place % BIN_STEPS;
}

// Shares a color between the eight bins around it. Its places along the axes are in `BIN_STEPS` parts of a
// bin.
DEVICE_INLINE void add_color(u32* bins, u32 l, u32 a, u32 b) {
    const int cell = (l / BIN_STEPS * CHROMA_BINS + a / BIN_STEPS) * CHROMA_BINS + b / BIN_STEPS;
#pragma unroll
    for (int corner = 0; corner < 8; ++corner) {
        const bool lighter = corner & 4;
        const bool redder = corner & 2;
        const bool yellower = corner & 1;
        const u32 share = share_along(l, lighter) * share_along(a, redder) * share_along(b, yellower);
        if (share) {
            atomicAdd(bins + cell + (lighter * CHROMA_BINS + redder) * CHROMA_BINS + yellower, share);
        }
    }
}

// A block owns an image.
KERNEL __launch_bounds__(WIDE) color_histograms(
    const u8* lab,
    i64 count,
    const i64* layout,
    const int* __restrict__ table,
    double weight,
    float* shares) {
    __shared__ u32 bins[N_COLOR_BINS];
    __shared__ i64 counts[N_COLOR_BINS];
    const Raster image(layout, blockIdx.x);
    FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
        counts[bin] = 0;
    }

    // Count the colors. Between bursts, a thread moves its own bins to 64 bits.
    for (i64 first = 0; first < image.size(); first += BURST) {
        FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
            bins[bin] = 0;
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(p, minimum<i64>(BURST, image.size() - first)) {
            const u8* at = lab + image.start + first + p;
            if (at[0] != OUTSIDE) {
                add_color(bins, table[at[0]], table[256 + at[count]], table[512 + at[2 * count]]);
            }
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
            counts[bin] += bins[bin];
        }
    }

    // Scale the square roots of the counts so that they add up to the weight.
    auto root = [&](int bin) {
        return rint(sqrt((double)counts[bin]) * COLOR_ROOT_PARTS);
    };
    double total = 0;
    FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
        total += root(bin);
    }
    total = maximum(block_reduce(total, Sum()), 1.0);
    FOR_BLOCK_STRIDE(bin, N_COLOR_BINS) {
        shares[(i64)blockIdx.x * N_COLOR_BINS + bin] = root(bin) / total * weight;
    }
}
