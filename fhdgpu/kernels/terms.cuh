// The distance between two rows of REAL, by χ² if CHI2, else by L1. See cpu/terms.py for the formula.
// Every kernel sums a chunk's terms in order, then a run's chunks, then the runs, with steps that the
// compiler may not fuse in other ways. So a pair's distance does not depend on which kernel made it.
#pragma python from fhdgpu.backends.data import NUDGE

constexpr int CHUNK = 32;

DEVICE_INLINE float add_two_terms(float sum, float x0, float x1, float y0, float y1) {
    const float d0 = __fsub_rn(x0, y0), d1 = __fsub_rn(x1, y1);
    if (!CHI2) {
        return __fadd_rn(sum, __fadd_rn(fabsf(d0), fabsf(d1)));
    }
    const float s0 = __fadd_rn(__fadd_rn(x0, (float)NUDGE), y0),
                s1 = __fadd_rn(__fadd_rn(x1, (float)NUDGE), y1);
    const float top = __fmaf_rn(__fmul_rn(d0, d0), s1, __fmul_rn(__fmul_rn(d1, d1), s0));
    return __fmaf_rn(top, __fdividef(1.0f, __fmul_rn(s0, s1)), sum);
}

// Up to CHUNK columns.
DEVICE_INLINE float fast_chunk(const REAL* __restrict__ x, const REAL* __restrict__ y, int count) {
    float sum = 0;
#pragma unroll 8
    for (int c = 0; c < count; c += 2) {
        sum = add_two_terms(sum, x[c], c + 1 < count ? x[c + 1] : 0, y[c], c + 1 < count ? y[c + 1] : 0);
    }
    return sum;
}

DEVICE_INLINE double plain_run(const REAL* x, const REAL* y, i64 count) {
    double sum = 0;
    for (i64 c = 0; c < count; ++c) {
        const double a = x[c], b = y[c];
        if (a != b) {
            sum = __fma_rn(CHI2 ? (a - b) / (a + b) : a > b ? 1.0 : -1.0, a - b, sum);
        }
    }
    return sum;
}

__device__ __noinline__ double plain_distance(
    const REAL* x, const REAL* y, const i64* edges, const double* weights, int n_runs) {
    double distance = 0;
    for (int run = 0; run < n_runs; ++run) {
        distance = __fma_rn(
            weights[run], plain_run(x + edges[run], y + edges[run], edges[run + 1] - edges[run]), distance);
    }
    return distance;
}

DEVICE_INLINE bool is_trusted(double distance, double min_trusted) {
    return sizeof(REAL) == 4 && distance >= min_trusted && distance < infinity();
}
