// What a search's bounds are held against, and the list of those that pass.
#pragma python from fhdgpu.backends.data import BOUND_SLACK, LEAST_MARGIN

// Twin of `Nearest.limits`.
struct Limits {
    const double *distances, *margins;
    i64 k;
    DEVICE_INLINE float of(i64 query) const {
        return distances[query * k] * BOUND_SLACK + (margins[query] + LEAST_MARGIN);
    }
};

// A bound that overflowed proves nothing.
DEVICE_INLINE bool is_near(float bound, float limit) {
    return !(bound > limit && bound < (float)infinity());
}

// Where this lane's `own` entries start in a list that has `count` so far. Every lane must call it.
DEVICE_INLINE i64 reserve(i64* count, int own) {
    const int through = warp_prefix_sum(own);
    const i64 first = threadIdx.x % 32 == 31 && through ? atomicAdd((u64*)count, (u64)through) : 0;
    return __shfl_sync(ALL_LANES, first, 31) + through - own;
}
