// The later stages of a search for a few queries, in one kernel: the fine lower bound, then the exact
// distance. Twin of cpu/scan.py. The speed is bound by memory.
//
// A *row* is a stored vector. A *summary* is a short vector of sums of a row's columns. The distance of two
// summaries is a lower bound on that of their vectors. near_pairs.cu has pruned by coarse summaries, and the
// *fine* ones are longer. A *pose* is a rotation or mirror image of a query. A query's *pruning threshold* is
// the k-th least distance so far, plus room for rounding. The *fast* formula works in float32, and the
// *plain* one in float64.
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
// number of pairs. The launch bounds ask for three resident blocks on a multiprocessor.
KERNEL __launch_bounds__(TEAM_BLOCK_THREADS, 3) refine_pairs(
    const i64* pairs,  // (2, pair_capacity) from near_pairs.cu: the queries, then the rows
    i64 pair_capacity,
    const i64* n_pairs,
    const float* fine_queries,  // (queries · n_poses, fine_width) summaries
    const float* fine_rows,     // (rows, fine_width) summaries
    i64 fine_width,
    const i64* fine_span_edges,  // as `span_edges` and `span_weights` below, for the summaries
    const double* fine_span_weights,
    i64 n_fine_spans,
    const float* queries,  // (queries · n_poses, width)
    const float* rows,     // (rows, width)
    i64 width,
    const i64* span_edges,  // (n_spans + 1,) span i is the columns from span_edges[i] to span_edges[i + 1]
    const double* span_weights,  // (n_spans,) a distance is the sum of each span's χ² or L1 times this
    i64 n_spans,
    const double* min_trusted,  // (queries · n_poses,) the least result of the fast formula that is accurate
    const i64* ids,             // (rows,) each row's id, or −1 if it is deleted
    i64 has_ids,                // if 0, ids count up from `first_id` instead
    i64 first_id,
    const double* heap_distances,  // (queries, k) each query's k best so far; the greatest is in column 0
    i64 k,
    const double* margins,  // (queries,) the rounding error to allow for in a lower bound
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
