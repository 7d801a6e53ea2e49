// The pairs of rows whose distance is not clearly over a limit, in any order. See tiles.cuh.
#include "prelude.cuh"
#include "terms.cuh"
#include "tiles.cuh"
#include "limits.cuh"

// `found` is (2, room). `count` starts as zero, and ends as the number of pairs even if they did not all fit.
KERNEL __launch_bounds__(TILE_THREADS) near_pairs(
    const float* x, i64 m, const float* y, i64 n, i64 width, const i64* edges, const double* weights, i64 n_runs,
    const double* distances, i64 k, const double* margins, i64 first, i64* found, i64 room, i64* count
) {
    const Tile tile(x, m, y, n, width, edges, weights, n_runs);
    float limit = 0;
    u32 near = 0;
    FOR_OWN {
        if (j == 0) limit = Limits{distances, margins, k}.of(lesser(tile.row + i, m - 1));
        if (tile.row + i < m && tile.column + j < n && is_near(tile.totals[i][j], limit)) near |= 1u << (i * COLUMNS + j);
    }
    for (i64 at = reserve(count, __popc(near)); near && at < room; near &= near - 1, ++at) {
        const int own = lowest_bit(near);
        found[at] = tile.row + own / COLUMNS, found[room + at] = first + tile.column + own % COLUMNS;
    }
}
