// The distance between the signed columns of rows. Twin of cpu.py. REAL is float or double. The speed is
// bound by memory.
#include "runtime/cuda/prelude.cuh"

// Add to `distances` the weighted sum of squared differences of each pair of rows, or its root. A warp takes
// one pair at a time, since the host may not know how many there are.
KERNEL add_signed(
    const REAL* x,  // (n_x, width)
    i64 n_x,
    const REAL* y,  // (n_y, width)
    i64 n_y,
    i64 is_table,       // whether the pairs are all pairs, and the lists unused
    const i64* x_rows,  // (capacity,)
    const i64* y_rows,  // (capacity,)
    i64 capacity,
    const i64* length,  // (1,) the number of pairs, if `has_length`; otherwise the list is full
    i64 has_length,
    i64 start,  // these four are a `SignedColumns`
    i64 width,
    double weight,
    i64 takes_root,
    REAL* distances  // in and out: (n_x, n_y) or (capacity,)
) {
    const i64 n_pairs = has_length ? *length : capacity;
    const i64 n_warps = (i64)gridDim.x * warps_per_block();
    for (i64 pair = global_thread_index() / WARP_SIZE; pair < n_pairs; pair += n_warps) {
        // Consecutive warps go down a table, so they find the same row of y in the cache.
        const i64 x_row = is_table ? pair % n_x : x_rows[pair];
        const i64 y_row = is_table ? pair / n_x : y_rows[pair];
        double sum = 0;
        for (i64 column = start + lane_index(); column < width; column += WARP_SIZE) {
            const double difference = x[x_row * width + column] - y[y_row * width + column];
            sum = __fma_rn(difference, difference, sum);
        }
        sum = weight * warp_reduce(sum, Sum());
        if (lane_index() == 0) {
            distances[is_table ? x_row * n_y + y_row : pair] += takes_root ? sqrt(sum) : sum;
        }
    }
}
