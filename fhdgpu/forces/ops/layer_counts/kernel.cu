// Force histograms at r = 0 between all layers of label maps. Twin of cpu.py.
//
// At r = 0 a bin counts the pairs of a pixel of layer a and a pixel of layer b that share a digital line,
// with a's pixel further along the bin's direction. So a sweep walks along each line with a running count of
// every layer's pixels, and each pixel of a adds the running count of b.
//
// One launch handles a *tile* of LAYERS ≤ 4 layers, and a layer's index in the tile is its *slot*. With more
// layers than that, the host launches one tile for every two couples of layers {2k, 2k + 1}. Three kernels
// take part: `place_maps` makes the tables, `pack_layers` packs the labels into 4 bits each, and `sweep`
// counts.
//
// A *layer* is the pixels of one label, and r = 0 is the force that does not depend on distance. A *family*
// is the parallel digital lines of one direction, which cover each pixel once. At each *step* they advance by
// one row (axis 0) or column (axis 1), and shift sideways by their slope.
#include "runtime/cuda/prelude.cuh"
#include "runtime/cuda/layouts.cuh"
#include "forces/ops/lines.cuh"

#pragma python from fhdgpu.forces.ops.layer_counts.cuda import SWEEP_WARPS, TILE_SLOTS, LABELS_PER_WORD

// A packed label is FIRST_SLOT_CODE plus its slot, or 0 for a pixel in no layer of the tile. These codes make
// it a selector for `__byte_perm(0, word, selector)`: 0 selects a zero, and 4 + i selects byte i of `word`.
constexpr int BITS_PER_LABEL = 4;
constexpr int FIRST_SLOT_CODE = 4;
constexpr int BITS_PER_WORD = 32;

// Each map is packed twice, once for the lines that advance along each axis. A packed map has a row of words
// for each step, with the labels across the lines and then a blank word. One more blank word comes before the
// first row and after the last, so a line that has left the map reads blanks.

// Return the number of words in a row of a packed map that is `across` pixels wide.
DEVICE_INLINE int words_per_row(int across) {
    return (across + LABELS_PER_WORD - 1) / LABELS_PER_WORD + 1;
}

// Return the number of words in a packed map that has `n_steps` rows of `across` pixels.
DEVICE_INLINE i64 packed_size(int n_steps, int across) {
    return (i64)n_steps * words_per_row(across) + 2;
}

// Make the tables for a batch of label maps that repeats the same shapes in several planes, one for each
// channel. A block is one warp, and handles one plane. Its lanes take 32 maps at a time.
KERNEL place_maps(
    const i64* plane_layout,  // (maps_per_plane, RasterField)
    i64 maps_per_plane,
    i64 pixels_per_plane,
    i64 words_per_plane,  // the size of all packed maps of one plane
    i64* layout,          // out: (maps, RasterField)
    i64* packed_starts    // out: (maps, 2) the first word of the map as packed for each axis
) {
    i64 n_words = blockIdx.x * words_per_plane;
    for (i64 first = 0; first < maps_per_plane; first += WARP_SIZE) {
        const i64 image = first + threadIdx.x;
        const Raster map(plane_layout, minimum(image, maps_per_plane - 1));

        // A map's two packed copies follow those of the map before it. Lanes past the last map take part in
        // the allocation, but nothing uses what they get.
        const i64 first_copy_size = packed_size(map.height, map.width);
        const i64 start =
            allocate_in_lane_order(n_words, first_copy_size + packed_size(map.width, map.height));
        if (image >= maps_per_plane) {
            continue;
        }

        // Write this map's rows of both tables.
        const i64 map_index = blockIdx.x * maps_per_plane + image;
        write_raster(layout, map_index, blockIdx.x * pixels_per_plane + map.start, map.height, map.width);
        packed_starts[2 * map_index] = start;
        packed_starts[2 * map_index + 1] = start + first_copy_size;
    }
}

// Return the layer in a slot of the tile that holds the couples of layers starting at `low_couple` and
// `high_couple`.
DEVICE_INLINE int layer_in_slot(int slot, int low_couple, int high_couple) {
    return (slot < 2 ? low_couple : high_couple) + slot % 2;
}

// Return the 4-bit code of a label in that tile.
DEVICE_INLINE int code_of_label(int label, i64 low_couple, i64 high_couple) {
    if (label / 2 == low_couple / 2) {
        return FIRST_SLOT_CODE + label % 2;
    }
    return label / 2 == high_couple / 2 ? FIRST_SLOT_CODE + 2 + label % 2 : 0;
}

// Pack each label map for one tile of layers, once for each axis.
// The map is blockIdx.x. The blocks along y share its words, and a thread packs one word at a time.
KERNEL pack_layers(
    const u8* __restrict__ labels,  // (pixels,) each pixel's layer, or OUTSIDE
    const i64* layout,              // (rasters, RasterField) each one's start, height and width
    const i64* packed_starts,       // (maps, 2) from `place_maps`
    i64 low_couple,                 // the first layer of each of the tile's two couples
    i64 high_couple,
    u32* packed  // out
) {
    __shared__ u8 codes[BYTE_VALUES];
    FOR_BLOCK_STRIDE(label, BYTE_VALUES) {
        codes[label] = code_of_label(label, low_couple, high_couple);
    }
    __syncthreads();

    const Raster map(layout, blockIdx.x);
    FOR_UNROLLED(axis, 0, 2) {
        const u32 n_steps = axis ? map.width : map.height;
        const u32 across = axis ? map.height : map.width;
        const u32 row_words = words_per_row(across);
        u32* words = packed + packed_starts[2 * blockIdx.x + axis];

        // Write the blank words before the first row and after the last.
        if (threadIdx.x == 0 && blockIdx.y == 0) {
            words[n_steps * row_words + 1] = 0;
            words[0] = 0;
        }
        FOR_GRID_STRIDE(index, n_steps * row_words) {
            // Choose the word so that neighboring threads read neighboring labels, whichever the axis.
            const u32 step = axis ? (u32)index % n_steps : (u32)index / row_words;
            const u32 word_in_row = axis ? (u32)index / n_steps : (u32)index % row_words;
            const u32 position = LABELS_PER_WORD * word_in_row;
            const u8* first_label =
                labels + map.start + (axis ? position * map.width + step : step * map.width + position);

            // Pack the labels of eight neighboring positions across the lines. Those beyond the map stay
            // blank.
            u32 word = 0;
            FOR_UNROLLED(i, 0, LABELS_PER_WORD) {
                const int label_offset = axis ? i * map.width : i;
                const u32 code = position + i < across ? codes[first_label[label_offset]] : 0u;
                word |= code << BITS_PER_LABEL * i;
            }
            words[1 + step * row_words + word_in_row] = word;
        }
    }
}

// A lane walks along one word's worth of neighboring lines at once, so a warp walks along this many.
constexpr int LINES_PER_WARP = LABELS_PER_WORD * WARP_SIZE;
// The running counts are bytes, four lines to a word. So a lane's eight lines come in two halves.
constexpr int HALVES = 2;
// Lines are walked in chunks of this many steps, so that a count within a chunk fits a byte.
constexpr int CHUNK_STEPS = 248;
// The loads for this many steps are issued together, to hide their latency. It divides CHUNK_STEPS.
constexpr int PREFETCH_STEPS = 8;
// This shift takes any line out of the map. It pads a chunk to a multiple of PREFETCH_STEPS.
constexpr int OFF_MAP_SHIFT = -(1 << 28);

// A lane's totals are a TILE_SLOTS × TILE_SLOTS matrix. For slots a ≤ b, entry [a][b] is the number of pairs
// of a pixel of a and a pixel of b on one line, in any order. For a < b, entry [b][a] counts those with a's
// pixel later.
constexpr int N_TOTALS = TILE_SLOTS * TILE_SLOTS;

// What a lane has counted on its eight lines within one chunk.
struct ChunkCounts {
    u32 pixels[LAYERS][HALVES];       // each byte counts a slot's pixels on one line
    u32 later_pairs[LAYERS][LAYERS];  // [a][b] for a < b: the pairs on one line in which a's pixel is later
};

// Advance a lane's eight lines by one step, given the word with their packed labels there.
DEVICE_INLINE void count_step(ChunkCounts& counts, u32 labels) {
    FOR_UNROLLED(half, 0, HALVES) {
        FOR_UNROLLED(a, 0, LAYERS) {
            // Make a byte for each of four lines, which is 1 if the line's pixel is in slot a, and 0
            // otherwise. Each half has four labels of 4 bits, and `1u << 8 * a` has a 1 in byte a only.
            const u32 is_in_a = __byte_perm(0, 1u << 8 * a, labels >> 16 * half);

            // Such a pixel pairs with all earlier pixels of b on its line. A dot product sums that over four
            // lines.
            FOR_UNROLLED(b, a + 1, LAYERS) {
                counts.later_pairs[a][b] = __dp4a(is_in_a, counts.pixels[b][half], counts.later_pairs[a][b]);
            }
            counts.pixels[a][half] += is_in_a;
        }
    }
}

// Add to the totals the pairs whose pixels both lie in this chunk.
DEVICE_INLINE void add_pairs_within_chunk(i64 (&totals)[N_TOTALS], const ChunkCounts& counts) {
    FOR_UNROLLED(a, 0, LAYERS) {
        FOR_UNROLLED(b, a, LAYERS) {
            // A line has as many pairs in any order as the product of its two counts.
            const u32 second_half = __dp4a(counts.pixels[a][1], counts.pixels[b][1], 0u);
            totals[TILE_SLOTS * a + b] += __dp4a(counts.pixels[a][0], counts.pixels[b][0], second_half);
            if (a < b) {
                totals[TILE_SLOTS * b + a] += counts.later_pairs[a][b];
            }
        }
    }
}

// Add to the totals the pairs of a pixel in this chunk and one in an earlier chunk, then add this chunk's
// counts to `earlier`. That holds each slot's pixels on each line in 16 bits, two lines to a word.
DEVICE_INLINE void add_pairs_across_chunks(
    i64 (&totals)[N_TOTALS], const ChunkCounts& counts, u32 (&earlier)[LAYERS][2 * HALVES]) {
    FOR_UNROLLED(a, 0, LAYERS) {
        FOR_UNROLLED(b, 0, LAYERS) {
            // Multiply a's counts in this chunk by b's earlier ones, line by line, and sum over the lines.
            u32 n_pairs = 0;
            FOR_UNROLLED(half, 0, HALVES) {
                n_pairs = __dp2a_hi(earlier[b][2 * half + 1], counts.pixels[a][half], n_pairs);
                n_pairs = __dp2a_lo(earlier[b][2 * half], counts.pixels[a][half], n_pairs);
            }

            // In all of these pairs a's pixel is later. Within one layer, a pair counts in both orders.
            if (a == b) {
                totals[TILE_SLOTS * a + a] += 2 * n_pairs;
            } else if (a < b) {
                totals[TILE_SLOTS * a + b] += n_pairs;
                totals[TILE_SLOTS * b + a] += n_pairs;
            } else {
                totals[TILE_SLOTS * b + a] += n_pairs;
            }
        }
    }

    // These selectors widen a word's lower two bytes, or its upper two, to 16 bits each.
    constexpr u32 WIDEN_LOWER = 0x4140;
    constexpr u32 WIDEN_UPPER = 0x4342;
    FOR_UNROLLED(a, 0, LAYERS) {
        FOR_UNROLLED(half, 0, HALVES) {
            earlier[a][2 * half] += __byte_perm(counts.pixels[a][half], 0, WIDEN_LOWER);
            earlier[a][2 * half + 1] += __byte_perm(counts.pixels[a][half], 0, WIDEN_UPPER);
        }
    }
}

// Count the pixel pairs between the layers of one tile, for every label map and direction. A warp takes one
// map and one family of lines, and writes two opposite bins of each histogram. It walks along a strip of 256
// neighboring lines at a time, eight to a lane. The speed is bound by integer instructions: about 40 for
// eight pixels. The launch bounds ask for four resident blocks on a multiprocessor.
KERNEL __launch_bounds__(WARP_SIZE* SWEEP_WARPS, 4) sweep(
    const u32* __restrict__ packed,  // from `pack_layers`
    const i64* layout,               // (rasters, RasterField) each one's start, height and width
    const i64* packed_starts,        // (n_maps, 2) from `place_maps`
    i64 n_maps,
    i64 n_layers,    // in all tiles together
    i64 low_couple,  // the first layer of each of the tile's two couples
    i64 high_couple,
    const i64* axes,          // (n_families,) the axis along which each family's lines advance
    const double* slopes,     // (n_families,)
    const i64* forward_bins,  // (n_families,) the direction bin of that advance
    i64 n_families,
    i64* histograms  // out: (n_maps, pairs of layers, 2 · n_families) twice the counts
) {
    // The lines' sideways shift at each step of a chunk, in bits of a packed row.
    __shared__ __align__(16) int shifts_of_warps[SWEEP_WARPS][CHUNK_STEPS];
    int* shifts = shifts_of_warps[warp_index()];

    // Find this warp's map and family of lines.
    const u32 job = blockIdx.x * SWEEP_WARPS + warp_index();
    const u32 map_index = job / (u32)n_families;
    const u32 family = job % (u32)n_families;
    if (map_index >= n_maps) {
        return;
    }
    const Raster map(layout, map_index);
    const int lane = lane_index();
    const int axis = axes[family];
    const int n_steps = axis ? map.width : map.height;
    const int across = axis ? map.height : map.width;
    const int row_words = words_per_row(across);
    const double slope = slopes[family];

    // Line i is at position i + line_shift(step) across the map. Go through all lines that cross the map, in
    // strips.
    const int first_shift = line_shift(0, n_steps, slope);
    const int last_shift = line_shift(n_steps - 1, n_steps, slope);
    i64 totals[N_TOTALS] = {};
    for (int strip = -maximum(first_shift, last_shift); strip < across - minimum(first_shift, last_shift);
         strip += LINES_PER_WARP) {
        // Before the shift, this lane's lines start at this bit, counted from the blank word before a packed
        // row.
        const int lane_bit = BITS_PER_LABEL * (strip + LABELS_PER_WORD * lane + LABELS_PER_WORD);
        u32 earlier_pixels[LAYERS][2 * HALVES] = {};
        for (int chunk = 0; chunk < n_steps; chunk += CHUNK_STEPS) {
            // Skip a chunk in which the whole strip lies beside the map.
            const int chunk_steps = minimum(CHUNK_STEPS, n_steps - chunk);
            const int start_shift = line_shift(chunk, n_steps, slope);
            const int end_shift = line_shift(chunk + chunk_steps - 1, n_steps, slope);
            if (strip + minimum(start_shift, end_shift) >= across ||
                strip + maximum(start_shift, end_shift) + LINES_PER_WARP <= 0) {
                continue;
            }

            // The lanes tabulate the chunk's shifts together.
            __syncwarp();
            for (int i = lane; i < minimum(chunk_steps + PREFETCH_STEPS, CHUNK_STEPS); i += WARP_SIZE) {
                shifts[i] =
                    i < chunk_steps ? BITS_PER_LABEL * line_shift(chunk + i, n_steps, slope) : OFF_MAP_SHIFT;
            }
            __syncwarp();

            // Walk through the chunk. `row` is the index of the blank word before a step's labels.
            const u32 first_row = packed_starts[2 * map_index + axis];
            const u32 last_row = first_row + (n_steps - 1) * row_words;
            ChunkCounts counts = {};
            u32 row = first_row + chunk * row_words;
#pragma unroll 1
            for (u32 step = 0; step < chunk_steps; step += PREFETCH_STEPS) {
                // Load this lane's eight labels for the next steps. They may straddle two words. Lines beside
                // the map are clamped to a blank word.
                u32 labels[PREFETCH_STEPS];
                FOR_UNROLLED(i, 0, PREFETCH_STEPS) {
                    const u32 bit = clamp(lane_bit + shifts[step + i], 0, BITS_PER_WORD * row_words);
                    const u32* words =
                        packed + (minimum(row + i * row_words, last_row) + bit / BITS_PER_WORD);
                    labels[i] = __funnelshift_r(words[0], words[1], bit);
                }
                FOR_UNROLLED(i, 0, PREFETCH_STEPS) {
                    count_step(counts, labels[i]);
                }
                row += PREFETCH_STEPS * row_words;
            }

            add_pairs_within_chunk(totals, counts);
            if (n_steps <= CHUNK_STEPS) {
                break;
            }
            add_pairs_across_chunks(totals, counts, earlier_pixels);
        }
    }

    // Sum the totals over the warp, so that each of the first 16 lanes holds one entry of the matrix.
    const int slot_a = lane / TILE_SLOTS % TILE_SLOTS;
    const int slot_b = lane % TILE_SLOTS;
    const int a = layer_in_slot(slot_a, low_couple, high_couple);
    const int b = layer_in_slot(slot_b, low_couple, high_couple);
    const i64 half_warp_total = reduce_scatter(totals);
    const i64 all_pairs = half_warp_total + __shfl_xor_sync(ALL_LANES, half_warp_total, N_TOTALS);

    // The lanes with slot_a ≤ slot_b fetch the transposed entry, and each writes to one histogram.
    const i64 later_pairs = __shfl_sync(ALL_LANES, all_pairs, TILE_SLOTS * slot_b + slot_a);
    const int n = n_layers;
    if (lane >= N_TOTALS || slot_a > slot_b || b >= n) {
        return;
    }

    // A map's histograms are those of each layer with itself, then those of the pairs a < b in lexicographic
    // order.
    const int histogram_index = a == b ? a : (a + 1) * n - a * (a + 3) / 2 + b - 1;
    const int forward_bin = forward_bins[family];
    const int backward_bin = (forward_bin + (int)n_families) % (2 * (int)n_families);
    i64* histogram = histograms + ((i64)map_index * (n * (n + 1) / 2) + histogram_index) * 2 * n_families;

    // Counts are doubled, because a pixel paired with itself counts one half in each direction.
    const i64 forward_count = a == b ? all_pairs : 2 * later_pairs;
    histogram[forward_bin] = forward_count;
    histogram[backward_bin] = 2 * all_pairs - forward_count;
}
