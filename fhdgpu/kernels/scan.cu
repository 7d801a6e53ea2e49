// The later stages of a search for a few queries: the bound from sketches, then the distance itself. Twin of
// cpu/scan.py. A warp takes one pair of a query and a row at a time, from a list whose length only the GPU
// knows. Bound by memory.
#include "prelude.cuh"
#include "terms.cuh"
#include "teams.cuh"
#include "limits.cuh"

static_assert(TEAM == 32, "A whole warp must take the same branches.");

// The matrices that one stage compares, and its weighted runs of columns.
struct Stage {
    const float* queries;
    const float* rows;
    i64 width;
    const i64* edges;
    const double* weights;
    int n_runs;

    // The distance of two short rows, summed in any order. Runs have even widths. Every lane gets it.
    DEVICE_INLINE float bound(i64 posed, i64 row) const {
        const float* x = queries + posed * width;
        const float* y = rows + row * width;
        float total = 0;
        for (int run = 0; run < n_runs; ++run) {
            float of_run = 0;
            for (int c = edges[run] + 2 * (threadIdx.x % 32); c < edges[run + 1]; c += 2 * 32) {
                of_run = add_two_terms(of_run, x[c], x[c + 1], y[c], y[c + 1]);
            }
            total += (float)weights[run] * of_run;
        }
        return warp_reduce(total, Sum());
    }

    // The distance with the bits of `gathered_distances`. Every lane must call it; only lane 0 is sure to get
    // it.
    DEVICE_INLINE float distance(i64 posed, i64 row, double min_trusted) const {
        const float* x = queries + posed * width;
        const float* y = rows + row * width;
        const float fast = fast_distance(x, y, edges, weights, n_runs);
        if (threadIdx.x % 32 != 0 || is_trusted(fast, min_trusted)) {
            return fast;
        }
        return plain_distance(x, y, edges, weights, n_runs);
    }
};

// `pairs` is (2, room): queries, then rows. Each query has a row of `list_room` places in `listed_distances`
// and `listed_keys`, of which `n_listed` counts the taken ones.
KERNEL __launch_bounds__(GATHERERS, 3) refine_pairs(
    const i64* pairs,
    i64 room,
    const i64* n_pairs,
    const float* query_sketches,
    const float* sketches,
    i64 sketch_width,
    const i64* sketch_edges,
    const double* sketch_weights,
    i64 n_sketch_runs,
    const float* queries,
    const float* vectors,
    i64 width,
    const i64* edges,
    const double* weights,
    i64 n_runs,
    const double* min_trusted,
    const i64* ids,
    i64 has_ids,
    i64 first_id,
    const double* heap_distances,
    i64 k,
    const double* margins,
    i64 n_poses,
    float* listed_distances,
    i64* listed_keys,
    i64 list_room,
    i64* n_listed) {
    const Stage sketch{query_sketches, sketches,       sketch_width,
                       sketch_edges,   sketch_weights, (int)n_sketch_runs};
    const Stage exact{queries, vectors, width, edges, weights, (int)n_runs};
    const i64 n_warps = (i64)gridDim.x * GATHERERS / 32;
    const i64 count = *n_pairs;
    for (i64 pair = ((i64)blockIdx.x * GATHERERS + threadIdx.x) / 32; pair < count; pair += n_warps) {
        const i64 query = pairs[pair];
        const i64 row = pairs[room + pair];
        const i64 id = has_ids ? ids[row] : first_id + row;
        if (id < 0) {
            continue;
        }

        // Find the first pose with the least distance, among those that the sketches let through.
        const float limit = Limits{heap_distances, margins, k}.of(query);
        int best_pose = -1;
        float least = 0;
        for (int pose = 0; pose < n_poses; ++pose) {
            const i64 posed = query * n_poses + pose;
            if (!is_near(sketch.bound(posed, row), limit)) {
                continue;
            }
            const float distance = exact.distance(posed, row, min_trusted[posed]);
            if (best_pose < 0 || distance < least) {
                best_pose = pose;
                least = distance;
            }
        }

        // List the row for its query, unless it is beyond the farthest in the heap.
        if (threadIdx.x % 32 == 0 && best_pose >= 0 && least <= heap_distances[query * k]) {
            const i64 at = query * list_room + atomicAdd((u64*)n_listed + query, (u64)1);
            listed_distances[at] = least;
            listed_keys[at] = id * n_poses + best_pose;
        }
    }
}
