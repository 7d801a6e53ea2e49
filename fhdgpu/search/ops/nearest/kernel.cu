// Top-k selection: each query's k nearest rows so far, as a binary max-heap with the farthest on top.
// Twin of cpu.py.
//
// An entry is a distance and a key, `id · n_poses + pose`. Equal distances are ordered by key, so ties go to
// the lower id. `heap_distances` and `heap_keys` are (queries, k). The speed is bound by the latency of
// updating a heap.
//
// A *row* is a stored vector, and its *id* is the number that results report. A *pose* is a rotation or
// mirror image of a query. A free slot has the key NO_KEY, the greatest i64, and the search's `max_distance`.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.search.ops.nearest import NO_KEY

// A lane loads this many candidates' distances before it uses any, to hide the latency of memory.
constexpr int PREFETCH = 8;

// Return whether one entry is nearer than another.
DEVICE_INLINE bool precedes(double distance, i64 key, double other_distance, i64 other_key) {
    return distance < other_distance || (distance == other_distance && key < other_key);
}

// One query's heap, in global memory. The children of slot i are the slots 2i + 1 and 2i + 2.
struct Heap {
    double* distances;
    i64* keys;
    i64 size;

    DEVICE_INLINE Heap(double* heap_distances, i64* heap_keys, i64 k, i64 query)
        : distances(heap_distances + query * k), keys(heap_keys + query * k), size(k) {}

    // Drop the farthest entry, and sift a new one down from the top to its slot. One thread calls it.
    DEVICE_INLINE void replace_top(double distance, i64 key) {
        i64 slot = 0;
        for (i64 child = 1; child < size; child = 2 * child + 1) {
            // Take the farther of the two children. It moves up if it is farther than the new entry.
            if (child + 1 < size) {
                child += precedes(distances[child], keys[child], distances[child + 1], keys[child + 1]);
            }
            if (!precedes(distance, key, distances[child], keys[child])) {
                break;
            }
            distances[slot] = distances[child];
            keys[slot] = keys[child];
            slot = child;
        }
        distances[slot] = distance;
        keys[slot] = key;
    }

    // Insert those of the candidates [start, stop) that are nearer than the top. `distance_of(i)` and
    // `key_of(i)` describe candidate i. The block must be one warp, and every lane must call it.
    template <typename DistanceOf, typename KeyOf>
    DEVICE_INLINE void offer(i64 start, i64 stop, DistanceOf distance_of, KeyOf key_of) {
        for (i64 first = start; first < stop; first += WARP_SIZE * PREFETCH) {
            REAL loaded[PREFETCH];
            FOR_UNROLLED(round, 0, PREFETCH) {
                loaded[round] = distance_of(minimum<i64>(first + WARP_SIZE * round + threadIdx.x, stop - 1));
            }
            FOR_UNROLLED(round, 0, PREFETCH) {
                // Test 32 candidates at once against the top. Usually few pass.
                const i64 candidate = first + WARP_SIZE * round + threadIdx.x;
                const bool passes = candidate < stop && loaded[round] <= distances[0];
                const i64 key = passes ? key_of(candidate) : 0;
                __syncwarp();

                // The lanes whose candidates passed take turns at the heap. Each tests again, since the top
                // may have changed.
                for (u32 waiting = __ballot_sync(ALL_LANES, passes); waiting; waiting &= waiting - 1) {
                    const bool is_next = threadIdx.x == lowest_set_bit(waiting);
                    if (is_next && precedes(loaded[round], key, distances[0], keys[0])) {
                        replace_top(loaded[round], key);
                    }
                    __syncwarp();
                }
            }
        }
    }
};

// Start a search: empty the heaps, and compute each query's *margin*, the rounding error to allow for in a
// lower bound on its distances, as `relative_margin` times the sum of its values. A block takes one query.
KERNEL start_nearest(
    double* heap_distances,  // out
    i64* heap_keys,          // out
    i64 k,
    double* margins,      // out: (queries,)
    const REAL* queries,  // (queries, width)
    i64 width,
    double max_distance,  // rows beyond it never enter a heap
    double relative_margin) {
    // Mark every slot as free.
    const Heap heap(heap_distances, heap_keys, k, blockIdx.x);
    FOR_BLOCK_STRIDE(slot, k) {
        heap.distances[slot] = max_distance;
        heap.keys[slot] = NO_KEY;
    }

    // The rounding error of a lower bound grows with the sum of the query's absolute values.
    double sum = 0;
    FOR_BLOCK_STRIDE(column, width) {
        sum += fabs((double)queries[blockIdx.x * width + column]);
    }
    sum = block_reduce(sum, Sum());
    if (threadIdx.x == 0) {
        margins[blockIdx.x] = relative_margin * sum;
    }
}

// Merge one list of all queries' candidates into their heaps. A block is one warp, and takes one query.
KERNEL keep_nearest(
    double* heap_distances,  // in and out
    i64* heap_keys,          // in and out
    i64 k,
    i64 n_poses,
    const i64* order,          // (capacity,) sorts `posed_queries`; unused for a single query
    const i64* posed_queries,  // (capacity,) query · n_poses + pose
    const i64* ids,            // (capacity,)
    i64 capacity,
    const i64* length,  // (1,) the number of candidates, if `has_length`; otherwise the list is full
    i64 has_length,
    const REAL* distances  // (capacity,)
) {
    const i64 n_candidates = has_length ? *length : capacity;
    auto candidate_at = [&](i64 rank) {
        return gridDim.x > 1 ? order[rank] : rank;
    };

    // Find the rank of a query's first candidate by binary search. The two ends of the list need no search.
    auto first_rank_of = [&](i64 query) {
        i64 low = query < gridDim.x ? 0 : n_candidates;
        i64 high = query ? n_candidates : 0;
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (posed_queries[candidate_at(middle)] < query * n_poses) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    };

    // A key is id · n_poses + pose, where the pose is the posed query's number minus query · n_poses.
    const i64 query = blockIdx.x;
    auto distance_of = [&](i64 rank) {
        return distances[candidate_at(rank)];
    };
    auto key_of = [&](i64 rank) {
        return (ids[candidate_at(rank)] - query) * n_poses + posed_queries[candidate_at(rank)];
    };
    Heap heap(heap_distances, heap_keys, k, query);
    heap.offer(first_rank_of(query), first_rank_of(query + 1), distance_of, key_of);
}

// End a search: heapsort each query's heap into the results, nearest first. A thread takes one query.
KERNEL sort_nearest(
    double* heap_distances,  // in; it is destroyed
    i64* heap_keys,          // in; it is destroyed
    i64 k,
    i64 n_poses,
    i64 n_queries,
    const double* pose_angles,     // (n_poses,)
    const bool* pose_is_mirrored,  // (n_poses,)
    REAL* distances,               // out: (n_queries, k) infinite where no row was found
    i64* ids,                      // out: (n_queries, k) −1 where no row was found
    double* angles,                // out: (n_queries, k)
    bool* mirrored                 // out: (n_queries, k)
) {
    const i64 query = global_thread_index();
    if (query >= n_queries) {
        return;
    }
    Heap heap(heap_distances, heap_keys, k, query);
    while (heap.size > 0) {
        // The farthest entry becomes the last result that is not yet written.
        --heap.size;
        const i64 last = heap.size;
        const i64 result = query * k + last;
        const bool is_found = heap.keys[0] != NO_KEY;
        const i64 pose = is_found ? heap.keys[0] % n_poses : 0;
        distances[result] = is_found ? heap.distances[0] : infinity();
        ids[result] = is_found ? heap.keys[0] / n_poses : -1;
        angles[result] = pose_angles[pose];
        mirrored[result] = pose_is_mirrored[pose];

        // The entry that fell off the end of the shrunken heap replaces it.
        heap.replace_top(heap.distances[last], heap.keys[last]);
    }
}
