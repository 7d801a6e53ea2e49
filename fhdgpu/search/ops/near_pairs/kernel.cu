// Listing the pairs of a query and a row that the distance between their points does not rule out.
// Twin of cpu.py; search/ops/__init__.py defines the terms. The speed is bound by memory.
#include "runtime/cuda/prelude.cuh"
#include "distances/ops/pruning.cuh"

#pragma python from fhdgpu.search.ops.near_pairs import TAIL_STEP
#pragma python from fhdgpu.search.ops.near_pairs.cuda import ROWS_PER_LANE

// Add to `square` the weighted squared distance between two tails, a step at a time, and return whether it
// stays within the limit. Every lane must call it with the same arguments, and gets the result.
DEVICE_INLINE bool passes_tail(
    float square, float limit, const float* query, const short* row, const float* weights, int size) {
    for (int start = 0; start < size && square <= limit; start += TAIL_STEP) {
        float sum = 0;
        FOR_UNROLLED(part, 0, TAIL_STEP / WARP_SIZE) {
            const int coordinate = start + part * WARP_SIZE + lane_index();
            const float difference = query[coordinate] - row[coordinate];
            sum += difference * difference * weights[coordinate];
        }
        square += warp_reduce(sum, Sum());
    }
    return square <= limit;
}

// List, in any order, each query and row whose points are within the query's threshold for some variant.
// blockIdx.y is the query. A warp takes ROWS_PER_LANE groups of consecutive rows, with a row for each lane.
KERNEL __launch_bounds__(THREADS, 4) near_pairs(
    const float* points,  // (queries · n_variants, head_size + tail_size)
    i64 n_variants,
    const float* weights,  // (head_size + tail_size,)
    double unit,           // with `power`, it turns a distance between points into a bound
    i64 power,
    double rounding,        // how far rounding can have moved a row's point
    const float* products,  // (queries · n_variants, n_rows) the weighted dot products of the heads
    const float* norms,     // (n_rows,) the weighted squared length of each row's head
    i64 head_size,
    const short* tails,  // (n_rows, tail_size)
    i64 n_rows,
    i64 tail_size,
    const double* heap_distances,  // (queries, k) these three give the thresholds
    i64 k,
    const double* margins,
    i64 first_row,        // is added to each listed row
    i64* listed_queries,  // out: (queries · n_rows,)
    i64* listed_rows,     // out: (queries · n_rows,)
    i64* length           // in: zero; out: the number of listed pairs
) {
    // Turn the threshold into a limit on the squared distance between points.
    const i64 query = blockIdx.y;
    const double threshold = threshold_of(heap_distances, k, margins, query);
    const float radius = (power == 2 ? sqrt(threshold) : threshold) / unit + rounding;
    const float limit = radius * radius;

    const i64 warp_row = global_thread_index() / WARP_SIZE * WARP_SIZE * ROWS_PER_LANE;
    const i64 own_row = warp_row + lane_index();
    u32 near = 0;  // bit g stands for this lane's row in group g
    for (i64 variant = query * n_variants; variant < (query + 1) * n_variants; ++variant) {
        // The squared distance between two heads a and b is |a|² + |b|² − 2 a·b.
        const float* point = points + variant * (head_size + tail_size);
        float own_norm = 0;
        FOR_WARP_STRIDE(coordinate, head_size) {
            own_norm += point[coordinate] * point[coordinate] * weights[coordinate];
        }
        own_norm = warp_reduce(own_norm, Sum());
        float squares[ROWS_PER_LANE];
        FOR_UNROLLED(group, 0, ROWS_PER_LANE) {
            const i64 row = minimum(own_row + group * WARP_SIZE, n_rows - 1);
            squares[group] = own_norm + norms[row] - 2 * products[variant * n_rows + row];
        }

        // The warp takes the tails of the rows that pass in turn.
        FOR_UNROLLED(group, 0, ROWS_PER_LANE) {
            const bool is_open = own_row + group * WARP_SIZE < n_rows && !(near >> group & 1);
            u32 waiting = __ballot_sync(ALL_LANES, is_open && squares[group] <= limit);
            for (; waiting; waiting &= waiting - 1) {
                const int lane = lowest_set_bit(waiting);
                const float square = __shfl_sync(ALL_LANES, squares[group], lane);
                const short* tail = tails + (warp_row + group * WARP_SIZE + lane) * tail_size;
                const bool passes =
                    passes_tail(square, limit, point + head_size, tail, weights + head_size, tail_size);
                near |= (u32)(passes && lane == lane_index()) << group;
            }
        }
    }

    // Few rows are left, so each lane makes room for its own.
    for (i64 place = near ? atomicAdd((u64*)length, (u64)__popc(near)) : 0; near; near &= near - 1, ++place) {
        listed_queries[place] = query;
        listed_rows[place] = first_row + own_row + lowest_set_bit(near) * WARP_SIZE;
    }
}
