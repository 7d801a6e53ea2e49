// Top k: each query's nearest so far, as a heap with the farthest on top. Twin of cpu/nearest.py.
// A warp owns a query. Its lanes test 32 candidates at once against the top, and the few that pass
// sink theirs in turn. Bound by the latency of that.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.data import NO_KEY

constexpr int AHEAD = 8;  // loads that a lane has in flight

DEVICE_INLINE bool precedes(double distance, i64 key, double other, i64 other_key) {
    return distance < other || (distance == other && key < other_key);
}

// One query's heap.
struct Heap {
    double* distances;
    i64* keys;
    i64 size;

    DEVICE_INLINE Heap(double* all_distances, i64* all_keys, i64 k, i64 query)
        : distances(all_distances + query * k), keys(all_keys + query * k), size(k) {}

    // Drops the farthest entry, and sinks the new one from the top to its place.
    DEVICE_INLINE void replace_top(double distance, i64 key) {
        i64 at = 0;
        for (i64 child = 1; child < size; child = 2 * child + 1) {
            if (child + 1 < size) {
                child += precedes(distances[child], keys[child], distances[child + 1], keys[child + 1]);
            }
            if (!precedes(distance, key, distances[child], keys[child])) {
                break;
            }
            distances[at] = distances[child];
            keys[at] = keys[child];
            at = child;
        }
        distances[at] = distance;
        keys[at] = key;
    }

    // Offers the candidates from `start` to `stop`, which two functions describe. Every lane must call it.
    template <typename DistanceOf, typename KeyOf>
    DEVICE_INLINE void offer(i64 start, i64 stop, DistanceOf distance_of, KeyOf key_of) {
        for (i64 group = start; group < stop; group += 32 * AHEAD) {
            // Load several distances for each lane before any is used.
            REAL ahead[AHEAD];
#pragma unroll
            for (int turn = 0; turn < AHEAD; ++turn) {
                ahead[turn] = distance_of(minimum<i64>(group + 32 * turn + threadIdx.x, stop - 1));
            }
#pragma unroll
            for (int turn = 0; turn < AHEAD; ++turn) {
                // Test 32 candidates against the top.
                const i64 candidate = group + 32 * turn + threadIdx.x;
                const bool passes = candidate < stop && ahead[turn] <= distances[0];
                const i64 key = passes ? key_of(candidate) : 0;
                __syncwarp();

                // The lanes whose candidates passed change the heap one after the other.
                for (u32 passed = __ballot_sync(ALL_LANES, passes); passed; passed &= passed - 1) {
                    const bool my_turn = threadIdx.x == lowest_set_bit(passed);
                    if (my_turn && precedes(ahead[turn], key, distances[0], keys[0])) {
                        replace_top(ahead[turn], key);
                    }
                    __syncwarp();
                }
            }
        }
    }
};

// A block owns a query.
KERNEL start_nearest(
    double* all_distances,
    i64* all_keys,
    i64 k,
    double* margins,
    i64* n_near,
    i64* n_listed,
    const REAL* queries,
    i64 width,
    double max_distance,
    double margin) {
    // Mark every place as free.
    const Heap heap(all_distances, all_keys, k, blockIdx.x);
    FOR_BLOCK_STRIDE(place, k) {
        heap.distances[place] = max_distance;
        heap.keys[place] = NO_KEY;
    }

    // The margin for rounding grows with the sum of the query.
    double sum = 0;
    FOR_BLOCK_STRIDE(column, width) {
        sum += queries[blockIdx.x * width + column];
    }
    sum = block_reduce(sum, Sum());
    if (threadIdx.x != 0) {
        return;
    }
    margins[blockIdx.x] = margin * sum;

    // Clear the counters of scan.cu's lists.
    n_listed[blockIdx.x] = 0;
    if (blockIdx.x == 0) {
        *n_near = 0;
    }
}

// All queries' candidates are in one list, which `order` sorts by query; a lone query needs no order.
KERNEL keep_nearest(
    double* all_distances,
    i64* all_keys,
    i64 k,
    i64 n_poses,
    const i64* order,
    const i64* posed,
    const i64* ids,
    const REAL* candidates,
    i64 count) {
    auto at = [&](i64 rank) {
        return gridDim.x > 1 ? order[rank] : rank;
    };

    // Finds by bisection where a query's candidates start.
    auto first_of = [&](i64 query) {
        i64 low = query < gridDim.x ? 0 : count;
        i64 high = query ? count : 0;
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (posed[at(middle)] < query * n_poses) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    };

    const i64 query = blockIdx.x;
    auto distance_of = [&](i64 rank) {
        return candidates[at(rank)];
    };
    auto key_of = [&](i64 rank) {
        return (ids[at(rank)] - query) * n_poses + posed[at(rank)];
    };
    Heap(all_distances, all_keys, k, query).offer(first_of(query), first_of(query + 1), distance_of, key_of);
}

// Each query has its own list of `room` places, which scan.cu has filled.
KERNEL keep_listed(
    double* all_distances,
    i64* all_keys,
    i64 k,
    const REAL* distances,
    const i64* keys,
    i64 room,
    i64* n_listed,
    i64* n_near) {
    const i64 query = blockIdx.x;
    auto distance_of = [&](i64 place) {
        return distances[query * room + place];
    };
    auto key_of = [&](i64 place) {
        return keys[query * room + place];
    };
    Heap(all_distances, all_keys, k, query).offer(0, n_listed[query], distance_of, key_of);

    // Clear the counters for the next tile, once every lane has read them.
    __syncwarp();
    if (threadIdx.x != 0) {
        return;
    }
    n_listed[query] = 0;
    if (query == 0) {
        *n_near = 0;
    }
}

// A thread owns a query, and takes the farthest off its heap until none is left.
KERNEL sort_nearest(
    double* all_distances,
    i64* all_keys,
    i64 k,
    i64 n_poses,
    i64 n_queries,
    const double* pose_angles,
    const bool* pose_mirrors,
    REAL* distances,
    i64* ids,
    double* angles,
    bool* mirrored) {
    const i64 query = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (query >= n_queries) {
        return;
    }
    Heap heap(all_distances, all_keys, k, query);
    while (heap.size > 0) {
        // The farthest goes to the last place that is still free.
        const i64 last = --heap.size;
        const i64 at = query * k + last;
        const bool taken = heap.keys[0] != NO_KEY;
        const i64 pose = taken ? heap.keys[0] % n_poses : 0;
        distances[at] = taken ? heap.distances[0] : infinity();
        ids[at] = taken ? heap.keys[0] / n_poses : -1;
        angles[at] = pose_angles[pose];
        mirrored[at] = pose_mirrors[pose];

        // The heap's last entry takes its place.
        heap.replace_top(heap.distances[last], heap.keys[last]);
    }
}
