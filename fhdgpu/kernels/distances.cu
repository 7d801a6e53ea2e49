// Distances between all rows of two matrices, as a weighted sum over runs of columns. See tiles.cuh.
#include "prelude.cuh"
#include "terms.cuh"
#include "tiles.cuh"

KERNEL __launch_bounds__(TILE_THREADS) tiled_distances(
    const REAL* x, i64 m, const REAL* y, i64 n, i64 width, const i64* edges, const double* weights, i64 n_runs,
    const double* floors, REAL* out
) {
    const Tile tile(x, m, y, n, width, edges, weights, n_runs);
    FOR_OWN {
        const i64 a = tile.row + i, b = tile.column + j;
        if (a < m && b < n)
            out[a * n + b] = is_trusted(tile.totals[i][j], floors[a]) ? tile.totals[i][j] : plain_distance(x + a * width, y + b * width, edges, weights, n_runs);
    }
}
