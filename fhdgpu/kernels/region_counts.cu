// The counts behind Compass's histograms; their layout is that of fhdgpu/backends/region_counts.py.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.region_counts import EDGE_BINS, HUE_BINS, INTENSITY_BINS, \
    MAX_EDGE_POSITION, COOCCURRENCE_LEVELS, BIN_STEPS, MAX_SATURATION, SATURATION_BINS
#pragma python from fhdgpu.backends.region_counts import EDGE_START, HUE_START, HUE_PAIR_START, \
    LUMINANCE_PAIR_START, SATURATION_START, N_COUNTS

struct Color {
    int intensity, hue, saturation, luminance;
    DEVICE_INLINE Color(u32 word) {
        const int red = word & 255, green = word >> 8 & 255, blue = word >> 16 & 255;
        const int high = maximum(red, maximum(green, blue)),
                  chroma = high - minimum(red, minimum(green, blue));
        const int sixths = high == red     ? green - blue + (green < blue ? 6 * chroma : 0)
                           : high == green ? 2 * chroma + blue - red
                                           : 4 * chroma + red - green;
        intensity = (red + green + blue) * (INTENSITY_BINS - 1) * BIN_STEPS / 766;
        hue = sixths * HUE_BINS * BIN_STEPS / maximum(6 * chroma, 1);
        saturation = chroma * MAX_SATURATION * 9 / (8 * high + 256);
        luminance = (77 * red + 150 * green + 29 * blue + 128) >> 8;
    }
    DEVICE_INLINE int luminance_level() const {
        return luminance * (COOCCURRENCE_LEVELS - 1) * BIN_STEPS >> 8;
    }
    DEVICE_INLINE int hue_level() const {
        return hue * COOCCURRENCE_LEVELS / HUE_BINS;
    }
};

DEVICE_INLINE void share(i64* bins, int count, int position, int weight) {
    atomic_add(bins + position / BIN_STEPS, (BIN_STEPS - position % BIN_STEPS) * weight);
    atomic_add(bins + (position / BIN_STEPS + 1) % count, position % BIN_STEPS * weight);
}

DEVICE_INLINE void share_pair(i64* cells, int a, int b, int weight) {
    for (int corner = 0; corner < 4; ++corner) {
        const int i = (a / BIN_STEPS + corner / 2) % COOCCURRENCE_LEVELS,
                  j = (b / BIN_STEPS + corner % 2) % COOCCURRENCE_LEVELS, high = maximum(i, j);
        const int parts = (corner / 2 ? a % BIN_STEPS : BIN_STEPS - a % BIN_STEPS) *
                          (corner % 2 ? b % BIN_STEPS : BIN_STEPS - b % BIN_STEPS);
        atomic_add(cells + high * (high + 1) / 2 + minimum(i, j), parts * weight);
    }
}

// A thread owns pixels, each with its four partners. Bound by atomic additions, which go to shared memory
// when the image is one region.
KERNEL count_regions(
    const u32* pixels,
    const i64* layout,
    const int* regions,
    const int* rows,
    i64 n_regions,
    i64 n_rows,
    i64* tallies) {
    __shared__ i64 only[N_COUNTS];
    const Raster image(layout, blockIdx.x);
    i64* own = n_rows == 1 ? only : tallies + blockIdx.x * n_rows * N_COUNTS;
    FOR_BLOCK_STRIDE(bin, N_COUNTS) {
        only[bin] = 0;
    }
    __syncthreads();
    FOR_GRID_STRIDE(p, image.size()) {
        const i64 at = image.start + p;
        if (!(pixels[at] >> 24)) {
            continue;
        }
        const Color a(pixels[at]);
        const int* row_with = rows + regions[at] * n_regions;
        i64* tally = own + (i64)row_with[regions[at]] * N_COUNTS;
        share(tally, INTENSITY_BINS, a.intensity, 1);
        share(tally + HUE_START, HUE_BINS, a.hue, a.saturation);
        share(tally + SATURATION_START, SATURATION_BINS, a.saturation, 1);
        for (int step = 0; step < 4; ++step) {
            const int down = step % 3 ? 2 : 1, across = (step < 2 ? 1 : -1) * (3 - down);
            const i64 x = p % image.width + across, other = at + down * image.width + across;
            if (p / image.width + down >= image.height || x < 0 || x >= image.width ||
                !(pixels[other] >> 24)) {
                continue;
            }
            const Color b(pixels[other]);
            const int contrast = absolute(a.luminance - b.luminance);
            tally = own + (i64)row_with[regions[other]] * N_COUNTS;
            share(
                tally + EDGE_START, EDGE_BINS,
                minimum(contrast * (MAX_EDGE_POSITION + 24) / (contrast + 24), MAX_EDGE_POSITION - 1), 1);
            share_pair(tally + LUMINANCE_PAIR_START, a.luminance_level(), b.luminance_level(), 1);
            share_pair(
                tally + HUE_PAIR_START, a.hue_level(), b.hue_level(), minimum(a.saturation, b.saturation));
        }
    }
    __syncthreads();
    if (n_rows == 1) {
        FOR_BLOCK_STRIDE(bin, N_COUNTS) {
            atomic_add(tallies + (i64)blockIdx.x * N_COUNTS + bin, only[bin]);
        }
    }
}

// A warp owns a group, and a lane columns. Rows are added in the CPU's order. Bound by the latency of the L2
// cache.
KERNEL sum_region_groups(
    const float* tallies,
    i64 width,
    const i64* starts,
    const i64* partners,
    const i64* members,
    const i64* ends,
    float* sums) {
    const i64 first = ends[blockIdx.x], stop = ends[blockIdx.x + 1];
    float* total = sums + blockIdx.x * width;
    FOR_BLOCK_STRIDE(column, width) {
        total[column] = 0;
    }
    for (i64 member = first; member < stop; ++member) {
        for (i64 row = starts[members[member]]; row < starts[members[member] + 1]; ++row) {
            i64 other = first;
            while (other < stop && members[other] != partners[row]) {
                ++other;
            }
            if (other < stop) {
                FOR_BLOCK_STRIDE(column, width) {
                    total[column] += tallies[row * width + column];
                }
            }
        }
    }
}
