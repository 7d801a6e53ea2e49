// Pruning a nearest-neighbor search by lower bounds, and listing the candidates that are left.
#pragma python from fhdgpu.backends.data import BOUND_SLACK, LEAST_MARGIN

// Return a query's pruning threshold: a row whose lower bound exceeds it cannot be among the query's k
// nearest. It is the top of the query's heap, which is its k-th distance so far, plus what rounding can add
// to a bound. `heap_distances` is (queries, k), and `margins` (queries,). Twin of `Nearest.thresholds` in
// backends/data.py.
DEVICE_INLINE float pruning_threshold(const double* heap_distances, i64 k, const double* margins, i64 query) {
    return heap_distances[query * k] * BOUND_SLACK + (margins[query] + LEAST_MARGIN);
}

// Return whether a row with this lower bound remains a candidate. A bound that overflowed proves nothing.
DEVICE_INLINE bool is_candidate(float lower_bound, float threshold) {
    return !(lower_bound > threshold && lower_bound < (float)infinity());
}

// Reserve `n_entries` entries for this lane at the end of a list, whose length is `*length`, and return the
// first one's index. The whole warp needs only one atomic addition. Every lane must call it.
DEVICE_INLINE i64 reserve_entries(i64* length, int n_entries) {
    const int through_this_lane = warp_prefix_sum(n_entries);
    const bool reserves = lane_index() == LAST_LANE && through_this_lane;
    const i64 warp_start = reserves ? atomicAdd((u64*)length, (u64)through_this_lane) : 0;
    return __shfl_sync(ALL_LANES, warp_start, LAST_LANE) + through_this_lane - n_entries;
}
