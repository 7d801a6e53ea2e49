// Pruning a nearest-neighbor search. search/ops/__init__.py defines its terms.
#pragma python from fhdgpu.distances.ops.pruning import BOUND_SLACK, LEAST_MARGIN

// Return a query's *threshold*: a row whose lower bound exceeds it cannot be among the query's k nearest. It
// is the top of the query's heap, which is its k-th distance so far, plus what rounding can add to a bound.
// `heap_distances` is (queries, k), and `margins` (queries,). Twin of `Nearest.thresholds`.
DEVICE_INLINE double threshold_of(const double* heap_distances, i64 k, const double* margins, i64 query) {
    return heap_distances[query * k] * BOUND_SLACK + (margins[query] + LEAST_MARGIN);
}
