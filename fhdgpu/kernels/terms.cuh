// The distance between two rows of REAL values: `χ² = Σ (x − y)² / (x + y)` if CHI2 is 1, and else
// `L1 = Σ |x − y|`. Twin of cpu/terms.py.
//
// The *fast* formula works in float32. It can overflow or lose precision, so a result that `is_trusted`
// rejects is computed again by the *plain* formula in float64. Rows of float64 always take the plain formula.
//
// Every kernel sums a chunk's terms in order, then a span's chunks, then the spans. It uses intrinsics that
// the compiler may not fuse or reorder, so a pair's distance has the same bits whichever kernel computed it.
#pragma python from fhdgpu.backends.data import NUDGE

constexpr bool IS_FLOAT32 = sizeof(REAL) == 4;
// The number of columns in a chunk.
constexpr int CHUNK = 32;

// A distance is a weighted sum over spans of columns. Twin of `DistanceFormula` in backends/data.py.
struct Spans {
    const i64* edges;       // (count + 1,) span i is the columns from edges[i] to edges[i + 1]
    const double* weights;  // (count,)
    int count;
};

// Return `sum` plus the fast formula's terms for two columns, which hold x0 and x1 in one row and y0 and y1
// in the other.
DEVICE_INLINE float add_two_terms(float sum, float x0, float x1, float y0, float y1) {
    const float difference0 = __fsub_rn(x0, y0);
    const float difference1 = __fsub_rn(x1, y1);
    if (!CHI2) {
        return __fadd_rn(sum, __fadd_rn(fabsf(difference0), fabsf(difference1)));
    }

    // Division is slow, so both terms share one: d0²/s0 + d1²/s1 = (d0² s1 + d1² s0) / (s0 s1).
    // NUDGE keeps each sum s positive, so that two zeros give a term of 0.
    const float sum0 = __fadd_rn(__fadd_rn(x0, (float)NUDGE), y0);
    const float sum1 = __fadd_rn(__fadd_rn(x1, (float)NUDGE), y1);
    const float numerator = __fmaf_rn(
        __fmul_rn(difference0, difference0), sum1, __fmul_rn(__fmul_rn(difference1, difference1), sum0));
    return __fmaf_rn(numerator, __fdividef(1.0f, __fmul_rn(sum0, sum1)), sum);
}

// Return the fast formula's sum over `count` ≤ CHUNK columns. An odd count is padded with a column of zeros.
DEVICE_INLINE float fast_chunk_sum(const REAL* __restrict__ x, const REAL* __restrict__ y, int count) {
    float sum = 0;
#pragma unroll 8
    for (int column = 0; column < count; column += 2) {
        const bool has_second = column + 1 < count;
        sum = add_two_terms(
            sum, x[column], has_second ? x[column + 1] : 0, y[column], has_second ? y[column + 1] : 0);
    }
    return sum;
}

// Return the plain formula's sum over `count` columns.
DEVICE_INLINE double plain_sum(const REAL* x, const REAL* y, i64 count) {
    double sum = 0;
    for (i64 column = 0; column < count; ++column) {
        const double a = x[column];
        const double b = y[column];
        if (a != b) {
            // Each term is the difference times a factor in [−1, 1], so no square can overflow.
            const double sign = a > b ? 1.0 : -1.0;
            const double factor = CHI2 ? (a - b) / (a + b) : sign;
            sum = __fma_rn(factor, a - b, sum);
        }
    }
    return sum;
}

// Return the distance between two rows by the plain formula. It is rarely needed, so it is not inlined.
__device__ __noinline__ double plain_distance(
    const REAL* x, const REAL* y, const i64* span_edges, const double* span_weights, int n_spans) {
    double distance = 0;
    for (int span = 0; span < n_spans; ++span) {
        const double weight = span_weights[span];
        const i64 start = span_edges[span];
        distance = __fma_rn(weight, plain_sum(x + start, y + start, span_edges[span + 1] - start), distance);
    }
    return distance;
}

// Return whether a result of the fast formula is accurate, given the query's value from min_trusted.cu.
DEVICE_INLINE bool is_trusted(double distance, double min_trusted) {
    return IS_FLOAT32 && distance >= min_trusted && distance < infinity();
}
