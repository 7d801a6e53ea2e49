// Distances between chosen pairs of rows of two matrices, for a search. Twin of `gathered_distances` in
// cpu.py. REAL is float or double. The speed is bound by memory.
#include "runtime/cuda/prelude.cuh"
#include "distances/ops/terms.cuh"
#include "chunks.cuh"
#include "distances/ops/pruning.cuh"

#pragma python from fhdgpu.distances.ops.exact.cuda import GATHER_THREADS

// Return what `tiled_distances` makes of the rows x and y before it turns to the direct formulas: their
// distance, or −1. Every lane of the warp must call it with the same rows, and gets the result.
DEVICE_INLINE double chunked_distance(
    const REAL* __restrict__ x, const REAL* __restrict__ y, const Formula& formula) {
    // One chunk of each row for each thread. The extra column avoids bank conflicts.
    __shared__ float x_chunks[GATHER_THREADS][CHUNK + 1];
    __shared__ float y_chunks[GATHER_THREADS][CHUNK + 1];
    static_assert(CHUNK == WARP_SIZE, "A warp loads one chunk at a time.");
    const int first_thread = threadIdx.x - lane_index();
    ChunkSum sum;
    for (int span = 0; span < formula.n_spans; ++span) {
        // A span has at most as many chunks as a warp has lanes. The warp loads each with coalesced reads.
        const int start = formula.edges[span];
        const int n_columns = formula.edges[span + 1] - start;
        const int n_chunks = (n_columns + CHUNK - 1) / CHUNK;
        __syncwarp();
#pragma unroll 4
        for (int chunk = 0; chunk < n_chunks; ++chunk) {
            const int column = chunk * CHUNK + lane_index();
            x_chunks[first_thread + chunk][lane_index()] =
                operand_of(column < n_columns ? x[start + column] : 0);
            y_chunks[first_thread + chunk][lane_index()] =
                operand_of(column < n_columns ? y[start + column] : 0);
        }
        __syncwarp();

        // Each lane sums one chunk, and then every lane adds all the chunks in order.
        float own_chunk = 0;
        for (int column = 0; column < CHUNK && lane_index() < n_chunks; column += QUAD) {
            own_chunk =
                add_quad(own_chunk, x_chunks[threadIdx.x] + column, 1, y_chunks[threadIdx.x] + column, 1);
        }
        for (int chunk = 0; chunk < n_chunks; ++chunk) {
            sum.add(formula.weights[span], __shfl_sync(ALL_LANES, own_chunk, chunk));
        }
    }
    return sum.distance(IS_CHI2 ? total_of(x, formula) + total_of(y, formula) : 0, formula);
}

// Compute the distance from `x[x_rows[i]]` to `y[y_rows[i]]` for each i. One that is within its query's
// threshold has the same bits as in kernel.cu. A warp takes one pair at a time, since the host may not know
// how many there are.
KERNEL __launch_bounds__(GATHER_THREADS) gathered_distances(
    const REAL* x,      // (queries · n_poses, width)
    const REAL* y,      // (rows, width)
    const i64* x_rows,  // (capacity,)
    const i64* y_rows,  // (capacity,)
    i64 capacity,
    const i64* length,  // (1,) the number of pairs, if `has_length`; otherwise the list is full
    i64 has_length,
    i64 width,  // these five make a `Formula`
    const i64* span_edges,
    const double* span_weights,
    i64 n_spans,
    double min_trusted,
    const double* heap_distances,  // (queries, k) these three give the thresholds
    i64 k,
    const double* margins,
    i64 n_poses,
    REAL* distances  // out: (capacity,)
) {
    const Formula formula{width, span_edges, span_weights, (int)n_spans, min_trusted};
    const i64 n_pairs = has_length ? *length : capacity;
    const i64 n_warps = (i64)gridDim.x * warps_per_block();
    for (i64 pair = global_thread_index() / WARP_SIZE; pair < n_pairs; pair += n_warps) {
        const REAL* x_row = x + x_rows[pair] * width;
        const REAL* y_row = y + y_rows[pair] * width;
        double distance = direct_distance(x_row, y_row, formula);
        if (IS_FLOAT32 && distance <= threshold_of(heap_distances, k, margins, x_rows[pair] / n_poses)) {
            const double chunked = chunked_distance(x_row, y_row, formula);
            distance = chunked >= 0 ? chunked : distance;
        }
        if (lane_index() == 0) {
            distances[pair] = distance;
        }
    }
}
