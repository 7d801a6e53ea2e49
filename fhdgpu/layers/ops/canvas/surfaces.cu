// Histograms of a canvas's texture, as local ternary patterns, and of its colors. Twin of surfaces.py. The
// speed is bound by atomic additions in shared memory.
//
// A *canvas* is a SIDE × SIDE raster on which the object is centered and scaled to a standard size. It has
// byte planes of luma, two opponent colors and the object's *coverage*, and is divided into *cells* of CELL ×
// CELL pixels. A *position* along a histogram's axis is in 1/BIN_STEPS of a bin, and a sample is split
// between the bin before it (side 0) and the one after (side 1). A *local ternary pattern* says which of a
// pixel's eight neighbors are clearly brighter than it, and which clearly darker.
#include "binning.cuh"

#pragma python from fhdgpu.forces.ops import OUTSIDE
#pragma python from fhdgpu.layers.ops.canvas import MARGIN, N_PATTERN_SETS, N_PATTERNS, CONTRASTS, \
    LUMA_BINS, LOW_CONTRAST, MEDIUM_CONTRAST, HIGH_CONTRAST, PLAIN, MIN_FLAT_FRACTION, PLAIN_FLAT_FRACTION

// One set's histogram is (2, CONTRASTS, N_PATTERNS): the patterns of brighter neighbors, then those of darker
// ones.
constexpr int BINS_PER_SET = 2 * CONTRASTS * N_PATTERNS;
// What `add_patterns` returns for a pixel that it does not count.
constexpr int NOT_COUNTED = -1;

// The settings of one set of local ternary patterns. Twin of `PatternSet` in canvas/__init__.py.
struct PatternSet {
    int plane;      // a `CanvasPlane`
    int straight;   // how far the neighbors are along the axes
    int diagonal;   // and along both axes at once
    int threshold;  // a neighbor is brighter or darker if it differs by more than this

    // Return the offset in a plane of one of a pixel's eight neighbors, numbered counter-clockwise from the
    // right.
    DEVICE_INLINE int neighbor_offset(int neighbor) const {
        const int right = neighbor < 2 || neighbor > 6 ? 1 : -1;
        const int up = neighbor < 4 ? 1 : -1;
        const bool is_vertical = neighbor % 4 == 2;
        const bool is_horizontal = neighbor % 4 == 0;
        const int unit_offset = (is_vertical ? 0 : right) - (is_horizontal ? 0 : up) * SIDE;
        return unit_offset * (neighbor % 2 ? diagonal : straight);
    }
};

// Return the rotation-invariant uniform pattern of a ring of eight bits: how many are set if they form one
// unbroken arc, and otherwise the last pattern.
DEVICE_INLINE int uniform_pattern(u32 bits) {
    const u32 rotated = (bits << 1 | bits >> 7) & 255;
    const int n_transitions = __popc(bits ^ rotated);
    return n_transitions <= 2 ? __popc(bits) : N_PATTERNS - 1;
}

// Count a pixel's pattern of brighter neighbors and its pattern of darker ones, and return the sum of its
// absolute differences from the neighbors. If the pixel or a neighbor is outside the object, count nothing
// and return NOT_COUNTED.
DEVICE_INLINE int add_patterns(int* bins, const u8* canvas, int pixel, const PatternSet& set) {
    const u8* coverage = canvas + CanvasPlane::COVERAGE * PLANE_SIZE + pixel;
    const u8* value = canvas + set.plane * PLANE_SIZE + pixel;
    if (*coverage < HALF_COVERED) {
        return NOT_COUNTED;
    }

    // Set a bit for each neighbor that is clearly brighter, or clearly darker.
    u32 brighter = 0;
    u32 darker = 0;
    int total_difference = 0;
    FOR_UNROLLED(neighbor, 0, 8) {
        if (coverage[set.neighbor_offset(neighbor)] < HALF_COVERED) {
            return NOT_COUNTED;
        }
        const int difference = value[set.neighbor_offset(neighbor)] - *value;
        brighter |= (difference > set.threshold) << neighbor;
        darker |= (difference < -set.threshold) << neighbor;
        total_difference += absolute(difference);
    }

    // Count both patterns in the row for their contrast.
    const int contrast = (total_difference > LOW_CONTRAST) + (total_difference > MEDIUM_CONTRAST) +
                         (total_difference > HIGH_CONTRAST);
    atomicAdd(bins + contrast * N_PATTERNS + uniform_pattern(brighter), 1);
    atomicAdd(bins + (CONTRASTS + contrast) * N_PATTERNS + uniform_pattern(darker), 1);
    return total_difference;
}

// Return whether the object covers all of a cell.
DEVICE_INLINE bool is_fully_covered(const u8* canvas, int cell) {
    const u8* upper = canvas + CanvasPlane::COVERAGE * PLANE_SIZE + cell_corner(cell);
    const u8* lower = upper + 2 * SIDE;
    return sum_2x2(upper) + sum_2x2(upper + 2) + sum_2x2(lower) + sum_2x2(lower + 2) == CELL * CELL * 255;
}

// Return the position in the color histogram of one plane's mean over the 2 × 2 pixels whose top left one is
// `pixel` in the canvas's first plane.
DEVICE_INLINE int color_position(const int* color_positions, const u8* pixel, int plane) {
    const int mean = (sum_2x2(pixel + plane * PLANE_SIZE) + 2) >> 2;
    return color_positions[BYTE_VALUES * plane + mean];
}

// Count each canvas's histograms of patterns and of colors, and its *plainness*, which is how little texture
// it has. Also write each cell's lightness. A block takes one canvas, and its threads share the pixels and
// then the cells.
KERNEL count_surfaces(
    const u8* canvases,          // (images, CanvasPlane, SIDE, SIDE)
    const u8* edge_levels,       // (images, N_CELLS) the square root of each cell's edge strength
    const int* pattern_sets,     // (N_PATTERN_SETS,) `PatternSet`
    const int* color_positions,  // (3, BYTE_VALUES) where each value lies along its axis
    const int* color_weights,    // (BYTE_VALUES,) the weight of a cell's colors, by its edge level
    i64* counts,                 // out: (images, Column::END), in the columns of those three
    u8* cell_lightness           // out: (images, N_CELLS) OUTSIDE outside the object
) {
    __shared__ int pattern_bins[N_PATTERN_SETS * BINS_PER_SET];
    __shared__ int color_bins[LUMA_BINS * CHROMA_BINS * CHROMA_BINS];
    const u8* canvas = canvas_of_block(canvases);
    clear(pattern_bins);
    clear(color_bins);
    __syncthreads();

    // Count the patterns in all rows but the margins. The first set also finds the *flat* pixels, which equal
    // all neighbors.
    int n_counted = 0;
    int n_flat = 0;
    for (int set_index = 0; set_index < N_PATTERN_SETS; ++set_index) {
        const PatternSet set = ((const PatternSet*)pattern_sets)[set_index];
        int* bins = pattern_bins + set_index * BINS_PER_SET;
        FOR_BLOCK_STRIDE(i, (SIDE - 2 * MARGIN) * SIDE) {
            const int total_difference = add_patterns(bins, canvas, MARGIN * SIDE + i, set);
            n_counted += set_index == 0 && total_difference > NOT_COUNTED;
            n_flat += set_index == 0 && total_difference == 0;
        }
    }

    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        // A cell's lightness is the mean luma of its middle.
        const i64 index = (i64)blockIdx.x * N_CELLS + cell;
        const u8* luma = canvas + CanvasPlane::LUMA * PLANE_SIZE;
        cell_lightness[index] =
            cell_is_inside(canvas, cell) ? minimum(middle_sum(luma, cell) >> 2, OUTSIDE - 1) : OUTSIDE;

        // Colors at edges weigh more, except on the contour, whose edges say nothing about color.
        const int weight = color_weights[is_fully_covered(canvas, cell) ? edge_levels[index] : 0];

        // Count each quarter of the cell that is covered so well that all four of its pixels have a color.
        // Three pixels alone give at most 3 · 255.
        for (int quarter = 0; quarter < 4; ++quarter) {
            const u8* pixel = canvas + cell_corner(cell) + quarter / 2 * 2 * SIDE + quarter % 2 * 2;
            if (sum_2x2(pixel + CanvasPlane::COVERAGE * PLANE_SIZE) > 3 * 255) {
                const int lightness = color_position(color_positions, pixel, CanvasPlane::LUMA);
                const int red = color_position(color_positions, pixel, CanvasPlane::RED_GREEN);
                const int yellow = color_position(color_positions, pixel, CanvasPlane::YELLOW_BLUE);
                add_color(color_bins, lightness, red, yellow, weight);
            }
        }
    }

    // Plainness rises from 0 to PLAIN between two fractions of flat pixels. These reductions are also the
    // histograms' barrier.
    n_counted = block_reduce(n_counted, Sum());
    n_flat = block_reduce(n_flat, Sum());
    if (threadIdx.x == 0) {
        const int flat_fraction =
            clamp(PLAIN * n_flat / maximum(n_counted, 1), MIN_FLAT_FRACTION, PLAIN_FLAT_FRACTION);
        const int plainness =
            PLAIN * (flat_fraction - MIN_FLAT_FRACTION) / (PLAIN_FLAT_FRACTION - MIN_FLAT_FRACTION);
        counts[(i64)blockIdx.x * Column::END + Column::PLAINNESS] = plainness;
    }
    write_counts(pattern_bins, counts, Column::PATTERNS);
    write_counts(color_bins, counts, Column::COLORS);
}
