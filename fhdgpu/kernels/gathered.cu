// Distances and lower bounds between chosen pairs of rows of two matrices.
// In both kernels a team of TEAM lanes takes one pair. The speed is bound by memory.
//
// A *team* is TEAM neighboring lanes of a warp, and REAL is float or double. The *fast* formula works in
// float32, and the *plain* one in float64. A *summary* is a short vector of sums of a row's columns. The
// distance of two summaries is a lower bound on that of their vectors. A *pose* is a rotation or mirror image
// of a query. A query's *pruning threshold* is the k-th least distance so far, plus room for rounding.
#include "prelude.cuh"
#include "terms.cuh"
#include "teams.cuh"
#include "pruning.cuh"

// Return the index of the pair that this thread's team takes. In the last block it can be past the last pair.
DEVICE_INLINE i64 pair_of_team() {
    return ((i64)blockIdx.x * TEAM_BLOCK_THREADS + threadIdx.x) / TEAM;
}

// Compute the distance from `x[x_rows[i]]` to `y[y_rows[i]]` for each i, with the same bits as distances.cu.
KERNEL __launch_bounds__(TEAM_BLOCK_THREADS) gathered_distances(
    const REAL* x,  // (rows, width)
    const REAL* y,  // (rows, width)
    i64 width,
    const i64* x_rows,  // (n_pairs,)
    const i64* y_rows,  // (n_pairs,)
    i64 n_pairs,
    const i64* span_edges,  // (n_spans + 1,) span i is the columns from span_edges[i] to span_edges[i + 1]
    const double* span_weights,  // (n_spans,) a distance is the sum of each span's χ² or L1 times this
    i64 n_spans,
    const double* min_trusted,  // for each row of x, the least result of the fast formula that is accurate
    REAL* distances             // out: (n_pairs,)
) {
    // Teams past the last pair repeat it, because all lanes must take part in the shuffles.
    const i64 pair = pair_of_team();
    const i64 valid_pair = minimum(pair, n_pairs - 1);
    const REAL* x_row = x + x_rows[valid_pair] * width;
    const REAL* y_row = y + y_rows[valid_pair] * width;
    const float fast = team_distance(x_row, y_row, Spans{span_edges, span_weights, (int)n_spans});

    // The team's first lane writes the result, after computing it again in float64 if it may be inaccurate.
    if (threadIdx.x % TEAM == 0 && pair < n_pairs) {
        const bool is_accurate = is_trusted(fast, min_trusted[x_rows[valid_pair]]);
        distances[pair] =
            is_accurate ? fast : plain_distance(x_row, y_row, span_edges, span_weights, n_spans);
    }
}

// The second stage of a search: list, in any order, the index of each given pair whose fine lower bound is
// not clearly over its query's pruning threshold. The bound is the distance between the fine summaries.
KERNEL __launch_bounds__(TEAM_BLOCK_THREADS) near_among(
    const REAL* queries,  // (queries · n_poses, width) the fine summary of each query in each pose
    const REAL* rows,     // (rows, width) fine summaries
    i64 width,
    const i64* posed_queries,  // (n_pairs,) indices into `queries`
    const i64* row_indices,    // (n_pairs,)
    i64 n_pairs,
    const i64* span_edges,  // (n_spans + 1,) span i is the columns from span_edges[i] to span_edges[i + 1]
    const double* span_weights,  // (n_spans,) a distance is the sum of each span's χ² or L1 times this
    i64 n_spans,
    const double* heap_distances,  // (queries, k) each query's k best so far; the greatest is in column 0
    i64 k,
    const double* margins,  // (queries,) the rounding error to allow for in a lower bound
    i64 n_poses,
    i64* candidates,   // out: (n_pairs,)
    i64* n_candidates  // in: zero; out: the length of that list
) {
    // Teams past the last pair repeat it, because all lanes must take part in the shuffles.
    const i64 pair = pair_of_team();
    const i64 valid_pair = minimum(pair, n_pairs - 1);
    const u32 query = (u32)posed_queries[valid_pair] / (u32)n_poses;
    const float threshold = pruning_threshold(heap_distances, k, margins, query);
    const REAL* query_summary = queries + posed_queries[valid_pair] * width;
    const REAL* row_summary = rows + row_indices[valid_pair] * width;
    const float lower_bound =
        team_distance(query_summary, row_summary, Spans{span_edges, span_weights, (int)n_spans});

    // The team's first lane lists the pair if it remains a candidate.
    const bool is_listed = threadIdx.x % TEAM == 0 && pair < n_pairs && is_candidate(lower_bound, threshold);
    const i64 index = reserve_entries(n_candidates, is_listed);
    if (is_listed) {
        candidates[index] = pair;
    }
}
