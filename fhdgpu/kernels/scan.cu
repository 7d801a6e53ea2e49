// The later stages of a search for a few queries, in one kernel: the fine lower bound, then the exact
// distance. Twin of cpu/scan.py. The speed is bound by memory.
#include "prelude.cuh"
#include "terms.cuh"
#include "teams.cuh"
#include "pruning.cuh"

static_assert(TEAM == WARP_SIZE, "A whole warp must take the same branches.");

// The two matrices that one stage of the search compares, and the spans of their columns.
struct Stage {
    const float* queries;  // (queries · poses, width)
    const float* rows;     // (rows, width)
    i64 width;
    Spans spans;

    // Return the distance between two short summaries, summed in any order. Their spans have even widths.
    // Every lane must call it, and gets the result.
    DEVICE_INLINE float lower_bound(i64 posed_query, i64 row) const {
        const float* x = queries + posed_query * width;
        const float* y = rows + row * width;
        float total = 0;
        for (int span = 0; span < spans.count; ++span) {
            float span_sum = 0;
            for (int column = spans.edges[span] + 2 * lane_index(); column < spans.edges[span + 1];
                 column += 2 * WARP_SIZE) {
                span_sum = add_two_terms(span_sum, x[column], x[column + 1], y[column], y[column + 1]);
            }
            total += (float)spans.weights[span] * span_sum;
        }
        return warp_reduce(total, Sum());
    }

    // Return the exact distance, with the same bits as gathered.cu. Every lane must call it, but only lane
    // 0's result is sure to be accurate.
    DEVICE_INLINE float distance(i64 posed_query, i64 row, double min_trusted) const {
        const float* x = queries + posed_query * width;
        const float* y = rows + row * width;
        const float fast = team_distance(x, y, spans);
        if (lane_index() != 0 || is_trusted(fast, min_trusted)) {
            return fast;
        }
        return plain_distance(x, y, spans.edges, spans.weights, spans.count);
    }
};

// For each candidate pair of a query and a row, find the query's pose that is nearest to the row, and list
// the row for that query if it may enter the query's heap. `keep_listed` in nearest.cu then merges the lists
// into the heaps. A warp takes one pair at a time. The grid has a fixed size, since only the GPU knows the
// number of pairs.
KERNEL __launch_bounds__(TEAM_BLOCK_THREADS, 3) refine_pairs(
    const i64* pairs,  // (2, pair_capacity) from near_pairs.cu: the queries, then the rows
    i64 pair_capacity,
    const i64* n_pairs,
    const float* fine_queries,  // this and the next five make the `Stage` of the fine summaries
    const float* fine_rows,
    i64 fine_width,
    const i64* fine_span_edges,
    const double* fine_span_weights,
    i64 n_fine_spans,
    const float* queries,  // this and the next five make the `Stage` of the vectors themselves
    const float* rows,
    i64 width,
    const i64* span_edges,
    const double* span_weights,
    i64 n_spans,
    const double* min_trusted,  // (queries · n_poses,) the least result of the fast formula that is accurate
    const i64* ids,             // (rows,) each row's id, or −1 if it is deleted
    i64 has_ids,                // if 0, ids count up from `first_id` instead
    i64 first_id,
    const double* heap_distances,  // this and the next two are for `pruning_threshold`
    i64 k,
    const double* margins,
    i64 n_poses,
    float* listed_distances,  // out: (queries, list_capacity)
    i64* listed_keys,         // out: (queries, list_capacity) id · n_poses + pose
    i64 list_capacity,
    i64* n_listed  // (queries,) in: zeros; out: the length of each query's list
) {
    const Stage fine{
        fine_queries, fine_rows, fine_width, {fine_span_edges, fine_span_weights, (int)n_fine_spans}};
    const Stage exact{queries, rows, width, {span_edges, span_weights, (int)n_spans}};
    const i64 n_warps = (i64)gridDim.x * TEAM_BLOCK_THREADS / WARP_SIZE;
    const i64 stop = *n_pairs;
    const i64 warp = ((i64)blockIdx.x * TEAM_BLOCK_THREADS + threadIdx.x) / WARP_SIZE;
    for (i64 pair = warp; pair < stop; pair += n_warps) {
        const i64 query = pairs[pair];
        const i64 row = pairs[pair_capacity + pair];
        const i64 id = has_ids ? ids[row] : first_id + row;
        if (id < 0) {
            continue;
        }

        // Find the first pose with the least distance, among those that the fine bound does not rule out.
        const float threshold = pruning_threshold(heap_distances, k, margins, query);
        int best_pose = -1;
        float best_distance = 0;
        for (int pose = 0; pose < n_poses; ++pose) {
            const i64 posed_query = query * n_poses + pose;
            if (!is_candidate(fine.lower_bound(posed_query, row), threshold)) {
                continue;
            }
            const float distance = exact.distance(posed_query, row, min_trusted[posed_query]);
            if (best_pose < 0 || distance < best_distance) {
                best_pose = pose;
                best_distance = distance;
            }
        }

        // List the row for its query, unless it is beyond the farthest in the heap.
        if (lane_index() == 0 && best_pose >= 0 && best_distance <= heap_distances[query * k]) {
            const i64 index = query * list_capacity + atomicAdd((u64*)n_listed + query, (u64)1);
            listed_distances[index] = best_distance;
            listed_keys[index] = id * n_poses + best_pose;
        }
    }
}
