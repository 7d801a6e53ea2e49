// Top k: each query's nearest so far, as a heap with the farthest on top. Twin of cpu/nearest.py.
// A warp owns a query. Its lanes test 32 candidates at once against the top, and lane 0 sinks the few
// that pass. Bound by that lane's latency.
#include "prelude.cuh"

constexpr int AHEAD = 8;  // loads that a lane has in flight

STEP bool precedes(double distance, i64 key, double other, i64 other_key) {
    return distance < other || (distance == other && key < other_key);
}

STEP void replace_top(double* distances, i64* keys, i64 size, double distance, i64 key) {
    i64 at = 0;
    for (i64 child = 1; child < size; at = child, child = 2 * child + 1) {
        if (child + 1 < size) child += precedes(distances[child], keys[child], distances[child + 1], keys[child + 1]);
        if (!precedes(distance, key, distances[child], keys[child])) break;
        distances[at] = distances[child], keys[at] = keys[child];
    }
    distances[at] = distance, keys[at] = key;
}

// Query q's candidates are those from starts[q] to starts[q + 1].
KERNEL keep_nearest(double* all_distances, i64* all_keys, i64 k, const i64* starts, const double* candidates, const i64* candidate_keys) {
    double* distances = all_distances + blockIdx.x * k;
    i64* keys = all_keys + blockIdx.x * k;
    const i64 stop = starts[blockIdx.x + 1];
    for (i64 group = starts[blockIdx.x]; group < stop; group += 32 * AHEAD) {
        double ahead[AHEAD];
#pragma unroll
        for (int turn = 0; turn < AHEAD; ++turn) ahead[turn] = candidates[lesser<i64>(group + 32 * turn + threadIdx.x, stop - 1)];
#pragma unroll
        for (int turn = 0; turn < AHEAD; ++turn) {
            const i64 first = group + 32 * turn;
            u32 passed = __ballot_sync(WARP, first + threadIdx.x < stop && ahead[turn] <= distances[0]);
            __syncwarp();
            for (; passed && threadIdx.x == 0; passed &= passed - 1) {
                const i64 i = first + lowest_bit(passed);
                if (precedes(candidates[i], candidate_keys[i], distances[0], keys[0])) replace_top(distances, keys, k, candidates[i], candidate_keys[i]);
            }
            __syncwarp();
        }
    }
}

// A thread owns a query, and turns its heap into a sorted row.
KERNEL sort_nearest(double* all_distances, i64* all_keys, i64 k, i64 n_queries) {
    const i64 query = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    double* distances = all_distances + query * k;
    i64* keys = all_keys + query * k;
    for (i64 last = k - 1; last > 0 && query < n_queries; --last) {
        const double distance = distances[last];
        const i64 key = keys[last];
        distances[last] = distances[0], keys[last] = keys[0];
        replace_top(distances, keys, last, distance, key);
    }
}
