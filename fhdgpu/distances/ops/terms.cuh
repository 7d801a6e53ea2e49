// The distance between two rows of REAL values, by the `Measure` whose number is MEASURE.
// distances/ops/__init__.py describes the measures, and the reciprocal, fast and plain formulas.
//
// Intrinsics keep the compiler from fusing or reordering, so that a pair's distance has the same bits
// whichever kernel computed it.
#pragma python from fhdgpu.distances.ops import NUDGE, Measure

constexpr bool IS_FLOAT32 = sizeof(REAL) == 4;
constexpr bool IS_CHI2 = MEASURE == (int)Measure::CHI2;
constexpr bool IS_L1 = MEASURE == (int)Measure::L1;

// A distance is a weighted sum over spans of columns. Twin of `DistanceFormula`.
struct Formula {
    i64 width;              // of a row, which may have columns outside the spans
    const i64* edges;       // (n_spans + 1,) span i is the columns from edges[i] to edges[i + 1]
    const double* weights;  // (n_spans,)
    int n_spans;
    double min_trusted;  // the least result that float32 arithmetic gets right
};

// Return whether a float32 result is accurate: it did not overflow, and is not below `least`.
DEVICE_INLINE bool is_trusted(double distance, double least) {
    return IS_FLOAT32 && distance >= least && distance < infinity();
}

// Return the distance that a weighted sum of terms stands for.
DEVICE_INLINE double distance_of_sum(double sum) {
    return MEASURE == (int)Measure::EUCLIDEAN ? sqrt(sum) : sum;
}

// Return `sum` plus the term of a difference, for a measure other than χ².
DEVICE_INLINE float add_difference(float sum, float difference) {
    return IS_L1 ? __fadd_rn(sum, fabsf(difference)) : __fmaf_rn(difference, difference, sum);
}

// Return the fast formula's sum over every `stride`-th of `count` columns.
DEVICE_INLINE float fast_sum(const REAL* __restrict__ x, const REAL* __restrict__ y, int count, int stride) {
    float sum = 0;
#pragma unroll 4
    for (int column = 0; column < count; column += stride) {
        const float difference = __fsub_rn(x[column], y[column]);
        // If the reciprocal is flushed to 0, the square is either 0 or infinite, so no term is lost unseen.
        const float reciprocal = __fdividef(1.0f, __fadd_rn(__fadd_rn(x[column], y[column]), (float)NUDGE));
        sum = IS_CHI2 ? __fmaf_rn(__fmul_rn(difference, difference), reciprocal, sum)
                      : add_difference(sum, difference);
    }
    return sum;
}

// Return the plain formula's sum over every `stride`-th of `count` columns.
DEVICE_INLINE double plain_sum(const REAL* x, const REAL* y, int count, int stride) {
    double sum = 0;
#pragma unroll 1
    for (int column = 0; column < count; column += stride) {
        const double a = x[column];
        const double b = y[column];
        if (a != b) {
            // Each term is the difference times a factor. That of χ² is in [−1, 1], so nothing overflows.
            const double sign = a > b ? 1.0 : -1.0;
            const double factor = IS_CHI2 ? (a - b) / (a + b) : IS_L1 ? sign : a - b;
            sum = __fma_rn(factor, a - b, sum);
        }
    }
    return sum;
}

// Return the distance between two rows: by the fast formula if that is accurate, and else by the plain one.
// The lanes of a warp share the columns. All must call it with the same rows, and all get the result.
DEVICE_INLINE double direct_distance(const REAL* x, const REAL* y, const Formula& formula) {
    for (bool is_plain = !IS_FLOAT32;; is_plain = true) {
        double distance = 0;
        for (int span = 0; span < formula.n_spans; ++span) {
            const i64 start = formula.edges[span] + lane_index();
            const int count = formula.edges[span + 1] - start;
            const double sum = is_plain ? plain_sum(x + start, y + start, count, WARP_SIZE)
                                        : fast_sum(x + start, y + start, count, WARP_SIZE);
            distance = __fma_rn(formula.weights[span], sum, distance);
        }
        distance = warp_reduce(distance, Sum());
        if (is_plain || is_trusted(distance, formula.min_trusted)) {
            return distance_of_sum(distance);
        }
    }
}

// Write into `table[entry]` the direct distance of each lane that `needs_it`. The table is (rows of x, n_y).
// The warp takes those lanes' pairs in turn, so every lane must call it.
DEVICE_INLINE void write_direct_distances(
    bool needs_it, i64 entry, const REAL* x, const REAL* y, i64 n_y, const Formula& formula, REAL* table) {
    const i64 width = formula.width;
    for (u32 waiting = __ballot_sync(ALL_LANES, needs_it); waiting; waiting &= waiting - 1) {
        const i64 chosen = __shfl_sync(ALL_LANES, entry, lowest_set_bit(waiting));
        const double distance = direct_distance(x + chosen / n_y * width, y + chosen % n_y * width, formula);
        if (lane_index() == 0) {
            table[chosen] = distance;
        }
    }
}
