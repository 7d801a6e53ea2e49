// The table of χ² or L1 distances between all rows of two matrices. Twin of `distances` in cpu/distances.py.
//
// REAL is float or double. The *fast* formula works in float32, and the *plain* one in float64. A fast result
// that overflowed, or is too small to be accurate, is computed again by the plain formula, and so is every
// distance between rows of doubles.
#include "prelude.cuh"
#include "terms.cuh"
#include "tiles.cuh"

// The blocks that must fit on one multiprocessor; 0 leaves that to the compiler. Left to itself, it gives
// float64 tiles so few registers that they spill.
constexpr int RESIDENT_BLOCKS = IS_FLOAT32 ? 0 : 2;

// Compute the distance from every row of x to every row of y.
// A block computes one tile of the table, and a thread a small rectangle of that tile.
KERNEL __launch_bounds__(TILE_THREADS, RESIDENT_BLOCKS) tiled_distances(
    const REAL* x,  // (n_x, width)
    i64 n_x,
    const REAL* y,  // (n_y, width)
    i64 n_y,
    i64 width,
    const i64* span_edges,  // (n_spans + 1,) span i is the columns from span_edges[i] to span_edges[i + 1]
    const double* span_weights,  // (n_spans,) a distance is the sum of each span's χ² or L1 times this
    i64 n_spans,
    const double* min_trusted,  // (n_x,) the least result of the fast formula that is accurate
    REAL* distances             // out: (n_x, n_y)
) {
    const ThreadTile tile(x, n_x, y, n_y, width, Spans{span_edges, span_weights, (int)n_spans});

    // Write the fast results that are accurate, and compute the others again in float64.
    FOR_OWN_ENTRIES(i, j) {
        const i64 x_row = tile.first_x + i;
        const i64 y_row = tile.first_y + j;
        if (x_row < n_x && y_row < n_y) {
            double distance = tile.distances[i][j];
            if (!is_trusted(distance, min_trusted[x_row])) {
                distance =
                    plain_distance(x + x_row * width, y + y_row * width, span_edges, span_weights, n_spans);
            }
            distances[x_row * n_y + y_row] = distance;
        }
    }
}
