// Histograms of a canvas's local ternary patterns and of its colors. Twin of cpu/surfaces.py.
// A block owns an image. Both histograms are bound by shared atomics.
#include "binning.cuh"
#pragma python from fhdgpu.backends.canvas import MARGIN, N_PATTERN_SETS, N_PATTERNS, CONTRASTS, LUMA_BINS, \
    CHROMA_BINS
#pragma python from fhdgpu.backends.canvas import LOW_CONTRAST, MEDIUM_CONTRAST, HIGH_CONTRAST
#pragma python from fhdgpu.backends.canvas import PLAIN, MIN_FLAT_FRACTION, PLAIN_FLAT_FRACTION

constexpr int N_CELLS = CELLS * CELLS;

// Twin of `PatternSet`.
struct PatternSet {
    int plane, straight, diagonal, threshold;

    // The offset of one of a pixel's eight neighbors, counter-clockwise from the right.
    DEVICE_INLINE int neighbor(int number) const {
        const int right = number % 4 == 2 ? 0 : number < 2 || number > 6 ? 1 : -1;
        const int up = number % 4 == 0 ? 0 : number < 4 ? 1 : -1;
        return (right - up * SIDE) * (number % 2 ? diagonal : straight);
    }
};

// How many of eight bits are set if they form one arc, and the last pattern if not.
DEVICE_INLINE int pattern_of(u32 bits) {
    const u32 rolled = (bits << 1 | bits >> 7) & 255;
    return __popc(bits ^ rolled) <= 2 ? __popc(bits) : N_PATTERNS - 1;
}

// Count a pixel's two patterns, and return its neighbors' total difference; −1 if one of them is outside.
DEVICE_INLINE int add_patterns(int* bins, const u8* canvas, int pixel, const PatternSet& set) {
    const u8* coverage = canvas + CanvasPlane::COVERAGE * AREA + pixel;
    const u8* values = canvas + set.plane * AREA + pixel;
    if (*coverage < HALF_COVERED) {
        return -1;
    }
    u32 brighter = 0, darker = 0;
    int total = 0;
#pragma unroll
    for (int number = 0; number < 8; ++number) {
        if (coverage[set.neighbor(number)] < HALF_COVERED) {
            return -1;
        }
        const int difference = values[set.neighbor(number)] - *values;
        brighter |= (difference > set.threshold) << number;
        darker |= (difference < -set.threshold) << number;
        total += absolute(difference);
    }
    const int contrast = (total > LOW_CONTRAST) + (total > MEDIUM_CONTRAST) + (total > HIGH_CONTRAST);
    atomicAdd(bins + contrast * N_PATTERNS + pattern_of(brighter), 1);
    atomicAdd(bins + (CONTRASTS + contrast) * N_PATTERNS + pattern_of(darker), 1);
    return total;
}

DEVICE_INLINE bool is_covered(const u8* canvas, int cell) {
    const u8* corner = canvas + CanvasPlane::COVERAGE * AREA + cell_corner(cell);
    const u8* lower = corner + 2 * SIDE;
    return block_total(corner) + block_total(corner + 2) + block_total(lower) + block_total(lower + 2) ==
           16 * 255;
}

// Share the mean color of 2 × 2 pixels between the eight bins around it.
DEVICE_INLINE void add_color(int* bins, const int* color_positions, const u8* pixel, int weight) {
    int positions[3];
    for (int plane = 0; plane < 3; ++plane) {
        positions[plane] = color_positions[256 * plane + ((block_total(pixel + plane * AREA) + 2) >> 2)];
    }
    for (int side = 0; side < 2; ++side) {
        int* grid = bins + ((positions[CanvasPlane::LUMA] >> 4) + side) * CHROMA_BINS * CHROMA_BINS;
        add_to_grid(
            grid, CHROMA_BINS, positions[CanvasPlane::RED_GREEN], positions[CanvasPlane::YELLOW_BLUE],
            weight * share_of(positions[CanvasPlane::LUMA], side));
    }
}

KERNEL count_surfaces(
    const u8* canvases,
    const u8* levels,
    const int* pattern_sets,
    const int* color_positions,
    const int* color_weights,
    i64* counts,
    u8* channel) {
    __shared__ int pattern_bins[N_PATTERN_SETS * 2 * CONTRASTS * N_PATTERNS];
    __shared__ int color_bins[LUMA_BINS * CHROMA_BINS * CHROMA_BINS];
    const u8* canvas = own_canvas(canvases);
    clear(pattern_bins);
    clear(color_bins);
    __syncthreads();

    // The first set of patterns also finds the pixels whose neighbors all equal them.
    int n_counted = 0, n_flat = 0;
    for (int number = 0; number < N_PATTERN_SETS; ++number) {
        const int* fields = pattern_sets + 4 * number;
        const PatternSet set = {fields[0], fields[1], fields[2], fields[3]};
        int* bins = pattern_bins + number * 2 * CONTRASTS * N_PATTERNS;
        FOR_BLOCK_STRIDE(i, (SIDE - 2 * MARGIN) * SIDE) {
            const int total = add_patterns(bins, canvas, MARGIN * SIDE + i, set);
            n_counted += number == 0 && total >= 0;
            n_flat += number == 0 && total == 0;
        }
    }

    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        const i64 own = (i64)blockIdx.x * N_CELLS + cell;
        channel[own] = cell_is_inside(canvas, cell) ? minimum(middle_total(canvas, cell) >> 2, 254) : OUTSIDE;
        const int weight = color_weights[is_covered(canvas, cell) ? levels[own] : 0];
        for (int block = 0; block < 4; ++block) {
            const u8* pixel = canvas + cell_corner(cell) + block / 2 * 2 * SIDE + block % 2 * 2;
            if (block_total(pixel + CanvasPlane::COVERAGE * AREA) > 3 * 255) {
                add_color(color_bins, color_positions, pixel, weight);
            }
        }
    }

    // These sums are barriers too.
    n_counted = block_reduce(n_counted, Sum());
    n_flat = block_reduce(n_flat, Sum());
    if (threadIdx.x == 0) {
        const int share =
            clamp(PLAIN * n_flat / maximum(n_counted, 1), MIN_FLAT_FRACTION, PLAIN_FLAT_FRACTION);
        counts[(i64)blockIdx.x * Column::END + Column::PLAINNESS] =
            PLAIN * (share - MIN_FLAT_FRACTION) / (PLAIN_FLAT_FRACTION - MIN_FLAT_FRACTION);
    }
    write_counts(pattern_bins, counts, Column::PATTERNS);
    write_counts(color_bins, counts, Column::COLORS);
}
