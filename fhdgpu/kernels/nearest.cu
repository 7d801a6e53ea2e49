// Top k: each query's nearest so far, as a heap with the farthest on top. Twin of cpu/nearest.py.
// A warp owns a query. Its lanes test 32 candidates at once against the top, and the few that pass
// sink theirs in turn. Bound by the latency of that.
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

// `order` sorts the candidates by query; a lone query needs none.
KERNEL keep_nearest(
    double* all_distances, i64* all_keys, i64 k, i64 n_poses, const i64* order, const i64* posed, const i64* ids, const REAL* candidates, i64 count
) {
    double* distances = all_distances + blockIdx.x * k;
    i64* keys = all_keys + blockIdx.x * k;
    auto at = [&](i64 rank) { return gridDim.x > 1 ? order[rank] : rank; };
    auto first_of = [&](i64 query) {
        i64 low = query < gridDim.x ? 0 : count, high = query ? count : 0;
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (posed[at(middle)] < query * n_poses) low = middle + 1;
            else high = middle;
        }
        return low;
    };
    for (i64 group = first_of(blockIdx.x), stop = first_of(blockIdx.x + 1); group < stop; group += 32 * AHEAD) {
        REAL ahead[AHEAD];
#pragma unroll
        for (int turn = 0; turn < AHEAD; ++turn) ahead[turn] = candidates[at(lesser<i64>(group + 32 * turn + threadIdx.x, stop - 1))];
#pragma unroll
        for (int turn = 0; turn < AHEAD; ++turn) {
            const i64 rank = group + 32 * turn + threadIdx.x;
            const bool passes = rank < stop && ahead[turn] <= distances[0];
            const i64 key = passes ? (ids[at(rank)] - blockIdx.x) * n_poses + posed[at(rank)] : 0;
            __syncwarp();
            for (u32 passed = __ballot_sync(WARP, passes); passed; passed &= passed - 1) {
                if (threadIdx.x == lowest_bit(passed) && precedes(ahead[turn], key, distances[0], keys[0])) replace_top(distances, keys, k, ahead[turn], key);
                __syncwarp();
            }
        }
    }
}

// A thread owns a query, and takes the farthest off its heap until none is left.
KERNEL sort_nearest(double* all_distances, i64* all_keys, i64 k, i64 n_poses, i64 n_queries, REAL* sorted, i64* ids, i64* poses) {
    const i64 query = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    double* distances = all_distances + query * k;
    i64* keys = all_keys + query * k;
    for (i64 last = k - 1, at = query * k + last; last >= 0 && query < n_queries; --last, --at) {
        const bool found = keys[0] != I64_MAX;
        sorted[at] = found ? distances[0] : infinity(), ids[at] = found ? keys[0] / n_poses : -1, poses[at] = found ? keys[0] % n_poses : 0;
        replace_top(distances, keys, last, distances[last], keys[last]);
    }
}
