// The distance between two float32 rows in the form that suits a table, which for χ² is the reciprocal
// formula. It needs terms.cuh.
//
// A *chunk* is CHUNK consecutive columns of a span, padded with zeros. Every kernel sums a chunk's terms in
// order, and then the chunks in order, so that a pair's distance has the same bits in all.
#pragma python from fhdgpu.distances.ops import GREATEST_VALUE, LEAST_VALUE, RECIPROCAL_SCALE, \
    TRUSTED_FRACTION

constexpr int CHUNK = 32;
// The number of columns whose terms share a division.
constexpr int QUAD = 4;

// Return what the terms take in place of a value: its reciprocal for χ², and otherwise itself.
DEVICE_INLINE float operand_of(float value) {
    return IS_CHI2 ? __fdividef((float)RECIPROCAL_SCALE, maximum(value, (float)LEAST_VALUE)) : value;
}

// Return `sum` plus the terms of QUAD columns, given the operands of two rows, which are `x_stride` and
// `y_stride` apart. For χ² the terms are 1/a + 1/b + 1/c + 1/d, where each is a sum of two reciprocals.
DEVICE_INLINE float add_quad(float sum, const float* x, int x_stride, const float* y, int y_stride) {
    if (!IS_CHI2) {
        FOR_UNROLLED(i, 0, QUAD) {
            sum = add_difference(sum, __fsub_rn(x[i * x_stride], y[i * y_stride]));
        }
        return sum;
    }
    const float a = __fadd_rn(x[0], y[0]);
    const float b = __fadd_rn(x[x_stride], y[y_stride]);
    const float c = __fadd_rn(x[2 * x_stride], y[2 * y_stride]);
    const float d = __fadd_rn(x[3 * x_stride], y[3 * y_stride]);
    const float ab = __fmul_rn(a, b);
    const float cd = __fmul_rn(c, d);
    const float numerator = __fmaf_rn(__fadd_rn(a, b), cd, __fmul_rn(__fadd_rn(c, d), ab));
    return __fmaf_rn(numerator, __fdividef(1.0f, __fmul_rn(ab, cd)), sum);
}

// A weighted sum of chunks by Kahan's compensated summation. Float64 would be slow on most GPUs.
struct ChunkSum {
    float sum = 0;
    float excess = 0;  // what rounding has added to the sum

    DEVICE_INLINE void add(float weight, float chunk) {
        const float addend = __fmaf_rn(weight, chunk, -excess);
        const float next = __fadd_rn(sum, addend);
        excess = __fsub_rn(__fsub_rn(next, sum), addend);
        sum = next;
    }

    // Return the distance, or −1 if it is not accurate. For χ², `totals` is the sum of both rows' `total_of`.
    DEVICE_INLINE double distance(double totals, const Formula& formula) const {
        const double terms = (double)sum - excess;
        const double result = IS_CHI2 ? __fma_rn(-4 * RECIPROCAL_SCALE, terms, totals) : terms;
        const double least = maximum(TRUSTED_FRACTION * totals, formula.min_trusted);
        return is_trusted(result, least) ? distance_of_sum(result) : -1;
    }
};

// Return a row's *total*, the weighted sum of its values, or infinity if one is too great for the reciprocal
// formula. The lanes of a warp share the columns. All must call it with the same row, and get the result.
DEVICE_INLINE double total_of(const REAL* row, const Formula& formula) {
    double total = 0;
    for (int span = 0; span < formula.n_spans; ++span) {
        const float weight = formula.weights[span];  // rounded as for the chunks, or they would not cancel
        for (i64 column = formula.edges[span] + lane_index(); column < formula.edges[span + 1];
             column += WARP_SIZE) {
            total = row[column] > (REAL)GREATEST_VALUE ? infinity() : __fma_rn(weight, row[column], total);
        }
    }
    return warp_reduce(total, Sum());
}
