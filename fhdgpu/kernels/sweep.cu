// All pairs of up to four LAYERS at r = 0, for both directions of one family of lines.
// A warp owns one label map and one family. A lane walks eight neighboring lines at once: labels are packed
// four bits each, running counts are bytes, and one dot product adds up a pair of layers on four lines.
// Bound by integer instructions, about 40 for eight pixels.
#include "prelude.cuh"
#include "layouts.cuh"
#include "lines.cuh"

constexpr int WARPS = 4;
constexpr int CHUNK = 248;  // steps, so that a count fits a byte
constexpr int AHEAD = 8;    // steps whose loads are in flight together

// A packed label is 4 plus its layer's place in the tile, or blank: 0. A packed map is a blank word, then
// each step's labels followed by a blank word, then one more word.
DEVICE_INLINE int pitch_of(int across) {
    return (across + 7) / 8 + 1;
}

// The words of a map that is packed for lines of this length.
DEVICE_INLINE i64 packed_size(int length, int across) {
    return (i64)length * pitch_of(across) + 2;
}

// Makes the layout of several planes of maps, and their `starts`, from the layout of one plane. A warp owns a
// plane.
KERNEL place_maps(
    const i64* plane_layout, i64 n_images, i64 plane_pixels, i64 plane_words, i64* layout, i64* starts) {
    i64 n_words = blockIdx.x * plane_words;
    for (i64 group = 0; group < n_images; group += 32) {
        const i64 image = group + threadIdx.x;
        const Raster map(plane_layout, minimum(image, n_images - 1));

        // A map's two packed copies follow those of the map before it. Lanes past the last map take room that
        // nobody uses.
        const i64 downward = packed_size(map.height, map.width);
        const i64 start = take_consecutive(n_words, downward + packed_size(map.width, map.height));
        if (image >= n_images) {
            continue;
        }

        // Write this map's rows of both tables.
        const i64 number = blockIdx.x * n_images + image;
        write_raster(layout, number, blockIdx.x * plane_pixels + map.start, map.height, map.width);
        starts[2 * number] = start;
        starts[2 * number + 1] = start + downward;
    }
}

// Every two layers meet in a tile made of the couples that start at `low` and `high`.
DEVICE_INLINE int layer_in_tile(int place, int low, int high) {
    return (place < 2 ? low : high) + place % 2;
}

// A thread owns one word. `starts` has, for each map, its first word for lines along either axis.
KERNEL pack_layers(
    const u8* __restrict__ labels, const i64* layout, const i64* starts, i64 low, i64 high, u32* packed) {
    __shared__ u8 places[256];
    FOR_BLOCK_STRIDE(label, 256) {
        places[label] = label / 2 == low / 2 ? 4 + label % 2 : label / 2 == high / 2 ? 6 + label % 2 : 0;
    }
    __syncthreads();
    const Raster map(layout, blockIdx.x);
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
        const u32 length = axis ? map.width : map.height, across = axis ? map.height : map.width,
                  pitch = pitch_of(across);
        u32* words = packed + starts[2 * blockIdx.x + axis];
        if (threadIdx.x == 0 && blockIdx.y == 0) {
            words[0] = words[length * pitch + 1] = 0;
        }
        FOR_GRID_STRIDE(slot, length * pitch) {
            // Neighboring threads read neighboring bytes.
            const u32 step = axis ? (u32)slot % length : (u32)slot / pitch,
                      own = axis ? (u32)slot / length : (u32)slot % pitch;
            const u8* first =
                labels + map.start + (axis ? 8 * own * map.width + step : step * map.width + 8 * own);
            u32 word = 0;
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                word |= (8 * own + i < across ? places[first[axis ? i * map.width : i]] : 0u) << 4 * i;
            }
            words[1 + step * pitch + own] = word;
        }
    }
}

#define FOR_LAYERS(layer, first) _Pragma("unroll") for (int layer = first; layer < LAYERS; ++layer)
#define FOR_HALVES(half) _Pragma("unroll") for (int half = 0; half < 2; ++half)

KERNEL __launch_bounds__(32 * WARPS, 4) sweep(
    const u32* __restrict__ packed,
    const i64* layout,
    const i64* starts,
    i64 n_maps,
    i64 n_layers,
    i64 low,
    i64 high,
    const i64* axes,
    const double* slopes,
    const i64* bins,
    i64 n_families,
    i64* counts) {
    __shared__ __align__(16) int shifts_of_warps[WARPS][CHUNK];
    int* shifts = shifts_of_warps[threadIdx.x / 32];
    const u32 job = blockIdx.x * WARPS + threadIdx.x / 32, image = job / (u32)n_families,
              family = job % (u32)n_families;
    if (image >= n_maps) {
        return;
    }
    const Raster map(layout, image);
    const int lane = threadIdx.x % 32, axis = axes[family], n = n_layers;
    const int length = axis ? map.width : map.height, across = axis ? map.height : map.width,
              pitch = pitch_of(across);
    const double slope = slopes[family];
    const int at_start = line_shift(0, length, slope), at_end = line_shift(length - 1, length, slope);

    i64 sums[16] = {};  // [i][j]: for i ≤ j all pairs on a line; for i > j those where j comes later
    for (int first = -maximum(at_start, at_end); first < across - minimum(at_start, at_end);
         first += 8 * 32) {
        const int own = 4 * (first + 8 * lane + 8);  // in bits, from the blank word before a step's labels
        u32 before[LAYERS][4] = {};                  // each line's count in earlier chunks, in 16 bits
        for (int chunk = 0; chunk < length; chunk += CHUNK) {
            const int steps = minimum(CHUNK, length - chunk);
            const int one = line_shift(chunk, length, slope),
                      other = line_shift(chunk + steps - 1, length, slope);
            if (first + minimum(one, other) >= across || first + maximum(one, other) + 8 * 32 <= 0) {
                continue;
            }
            __syncwarp();
            for (int i = lane; i < minimum(steps + AHEAD, CHUNK); i += 32) {
                shifts[i] = i < steps ? 4 * line_shift(chunk + i, length, slope) : -(1 << 28);
            }
            __syncwarp();
            const u32 start = starts[2 * image + axis], last_row = start + (length - 1) * pitch;
            u32 seen[LAYERS][2] = {}, later[LAYERS][LAYERS] = {};
#pragma unroll 1
            for (u32 group = 0, row = start + chunk * pitch; group < steps;
                 group += AHEAD, row += AHEAD * pitch) {
                u32 labels[AHEAD];
#pragma unroll
                for (int i = 0; i < AHEAD; ++i) {
                    const u32 bit = clamp(own + shifts[group + i], 0, 32 * pitch);
                    const u32* at = packed + (minimum(row + i * pitch, last_row) + bit / 32);
                    labels[i] = __funnelshift_r(at[0], at[1], bit);
                }
#pragma unroll
                for (int i = 0; i < AHEAD; ++i) {
                    FOR_HALVES(half) FOR_LAYERS(a, 0) {
                        const u32 ones = __byte_perm(0, 1u << 8 * a, labels[i] >> 16 * half);
                        FOR_LAYERS(b, a + 1) later[a][b] = __dp4a(ones, seen[b][half], later[a][b]);
                        seen[a][half] += ones;
                    }
                }
            }
            FOR_LAYERS(a, 0) FOR_LAYERS(b, a) {
                sums[4 * a + b] += __dp4a(seen[a][0], seen[b][0], __dp4a(seen[a][1], seen[b][1], 0u));
                if (a < b) {
                    sums[4 * b + a] += later[a][b];
                }
            }
            if (length <= CHUNK) {
                break;
            }
            FOR_LAYERS(a, 0) FOR_LAYERS(b, 0) {
                u32 pairs = 0;
                FOR_HALVES(half)
                pairs = __dp2a_lo(
                    before[b][2 * half], seen[a][half],
                    __dp2a_hi(before[b][2 * half + 1], seen[a][half], pairs));
                sums[4 * a + b] += pairs * (a == b ? 2 : a < b);
                if (a != b) {
                    sums[4 * b + a] += pairs;
                }
            }
            FOR_LAYERS(a, 0)
            FOR_HALVES(half)
            before[a][2 * half] += __byte_perm(seen[a][half], 0, 0x4140),
                before[a][2 * half + 1] += __byte_perm(seen[a][half], 0, 0x4342);
        }
    }

    const int i = lane / 4 % 4, j = lane % 4, a = layer_in_tile(i, low, high),
              b = layer_in_tile(j, low, high);
    const i64 of_half = reduce_scatter(sums), pairs = of_half + __shfl_xor_sync(ALL_LANES, of_half, 16),
              ordered = __shfl_sync(ALL_LANES, pairs, 4 * j + i);
    if (lane >= 16 || i > j || b >= n) {
        return;
    }
    const int row = a == b ? a : (a + 1) * n - a * (a + 3) / 2 + b - 1, forward = bins[family],
              backward = (forward + (int)n_families) % (2 * (int)n_families);
    i64* histogram = counts + ((i64)image * (n * (n + 1) / 2) + row) * 2 * n_families;
    const i64 ahead = a == b ? pairs : 2 * ordered;
    histogram[forward] = ahead, histogram[backward] = 2 * pairs - ahead;
}
