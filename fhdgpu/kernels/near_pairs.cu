// The pairs of rows whose distance is not clearly over a limit, in any order. See tiles.cuh.
#include "prelude.cuh"
#include "terms.cuh"
#include "tiles.cuh"
#include "limits.cuh"

// One query is bound by memory, so it needs many warps at once: four blocks on a multiprocessor leave each
// thread 64 registers, which is enough without spills.
#if DOWN * ROWS == 1
#define BOUNDS TILE_THREADS, 4
#else
#define BOUNDS TILE_THREADS
#endif

// A thread marks its cells of the tile in this many words, one bit for each.
constexpr int MASK_WORDS = (ROWS * COLUMNS + 31) / 32;

// `found` is (2, room). `count` starts as zero, and ends as the number of pairs even if they did not all fit.
KERNEL __launch_bounds__(BOUNDS) near_pairs(
    const float* x,
    i64 m,
    const float* y,
    i64 n,
    i64 width,
    const i64* edges,
    const double* weights,
    i64 n_runs,
    const double* distances,
    i64 k,
    const double* margins,
    i64 first,
    i64* found,
    i64 room,
    i64* count) {
    const Tile tile(x, m, y, n, width, edges, weights, n_runs);

    // Mark this thread's pairs that are within their query's limit.
    u32 masks[MASK_WORDS] = {};
    float limit = 0;
    FOR_OWN {
        if (j == 0) {
            limit = Limits{distances, margins, k}.of(minimum(tile.row + i, m - 1));
        }
        const int cell = i * COLUMNS + j;
        const bool exists = tile.row + i < m && tile.column + j < n;
        if (exists && is_near(tile.totals[i][j], limit)) {
            masks[cell / 32] |= 1u << cell % 32;
        }
    }

    // Append the marked pairs to the list, as far as it has room.
#pragma unroll
    for (int word = 0; word < MASK_WORDS; ++word) {
        i64 at = reserve(count, __popc(masks[word]));
        for (u32 mask = masks[word]; mask && at < room; mask &= mask - 1) {
            const int cell = 32 * word + lowest_set_bit(mask);
            found[at] = tile.row + cell / COLUMNS;
            found[room + at] = first + tile.column + cell % COLUMNS;
            ++at;
        }
    }
}
