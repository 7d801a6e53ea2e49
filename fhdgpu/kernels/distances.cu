// Distances between all rows of two matrices, as a weighted sum over runs of columns. See tiles.cuh.
#include "prelude.cuh"
#include "terms.cuh"
#include "tiles.cuh"

// Left to itself, the compiler gives float64 tiles so few registers that they spill. 0 leaves the choice to
// it.
constexpr int RESIDENT_BLOCKS = sizeof(REAL) == 8 ? 2 : 0;

KERNEL __launch_bounds__(TILE_THREADS, RESIDENT_BLOCKS) tiled_distances(
    const REAL* x,
    i64 m,
    const REAL* y,
    i64 n,
    i64 width,
    const i64* edges,
    const double* weights,
    i64 n_runs,
    const double* min_trusted,
    REAL* out) {
    const Tile tile(x, m, y, n, width, edges, weights, n_runs);
    FOR_OWN {
        const i64 a = tile.row + i, b = tile.column + j;
        if (a < m && b < n) {
            out[a * n + b] = is_trusted(tile.totals[i][j], min_trusted[a])
                                 ? tile.totals[i][j]
                                 : plain_distance(x + a * width, y + b * width, edges, weights, n_runs);
        }
    }
}
