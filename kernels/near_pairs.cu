// The pairs of rows whose distance is not clearly over a limit, in any order. See tiles.cuh.
#include "prelude.cuh"
#include "terms.cuh"
#include "tiles.cuh"

// `found` is (2, room). `count` starts as zero, and ends as the number of pairs even if they did not all fit.
KERNEL __launch_bounds__(TILE_THREADS) near_pairs(
    const float* x, i64 m, const float* y, i64 n, i64 width, const i64* edges, const double* weights, i64 n_runs,
    const double* limits, i64* found, i64 room, i64* count
) {
    const Tile tile(x, m, y, n, width, edges, weights, n_runs);
    u32 near = 0;
    FOR_OWN {
        const float bound = tile.totals[i][j];  // one that overflowed proves nothing
        if (tile.row + i < m && tile.column + j < n && !(bound > (float)limits[tile.row + i] && bound < (float)infinity()))
            near |= 1u << (i * COLUMNS + j);
    }
    const int through = scan_warp(__popc(near));
    i64 at = threadIdx.x % 32 == 31 && through ? atomicAdd((u64*)count, (u64)through) : 0;
    for (at = __shfl_sync(WARP, at, 31) + through - __popc(near); near && at < room; near &= near - 1, ++at) {
        const int own = lowest_bit(near);
        found[at] = tile.row + own / COLUMNS, found[room + at] = tile.column + own % COLUMNS;
    }
}
