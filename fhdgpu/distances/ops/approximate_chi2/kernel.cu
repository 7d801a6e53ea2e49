// A table of χ² within a relative error, from a 16-bit matrix product of the rows' features. The steps before
// and after that product are here; cuda.py explains the error. REAL is float or double.
#include "runtime/cuda/prelude.cuh"
#include "distances/ops/terms.cuh"
#include "distances/ops/chi2_features/features.cuh"
#include "runtime/cuda/halves.cuh"

#pragma python from fhdgpu.distances.ops.approximate_chi2.cuda import FEATURE_ERROR, RoundingField

// Rounded features are scaled to at most this, which is well within the range of 16-bit floats.
constexpr float GREATEST_FEATURE = 16384;

// Subtract the center's features from each row's, scale them, and round them to 16 bits. A block takes one
// row, and its threads share the columns.
KERNEL round_features(
    const REAL* rows,  // (rows, width)
    i64 width,
    const float* center,           // (width,) a typical row
    const float* center_features,  // (2 · n_frequencies, width)
    const float* terms,            // (2, n_frequencies) as `for_each_feature` takes them
    i64 n_frequencies,
    unsigned short* halves,  // out: (rows, pitch) 16-bit floats, padded with zeros
    i64 pitch,
    float* rounding  // out: (rows, RoundingField)
) {
    const REAL* row = rows + blockIdx.x * width;
    unsigned short* own_halves = halves + blockIdx.x * pitch;

    // A feature is at most the root of its value, so the roots of the sums bound all differences.
    float sum = 0;
    float center_sum = 0;
    FOR_BLOCK_STRIDE(column, width) {
        sum += row[column];
        center_sum += center[column];
    }
    const float length = sqrtf(block_reduce(sum, Sum()));
    const float unit = maximum(length + sqrtf(block_reduce(center_sum, Sum())), 1e-9f) / GREATEST_FEATURE;
    const float scale = 1 / unit;

    // Round, and measure the squared lengths of the result and of what rounding changed.
    double squares = 0;
    float residual_squares = 0;
    FOR_BLOCK_STRIDE(column, width) {
        float own_squares = 0;
        for_each_feature((float)row[column], terms, n_frequencies, [&](int number, float feature) {
            const float exact = (feature - center_features[number * width + column]) * scale;
            float rounded = exact;
            own_halves[number * width + column] = round_to_half(rounded);
            own_squares += rounded * rounded;
            residual_squares += (exact - rounded) * (exact - rounded);
        });
        squares += own_squares;
    }
    for (i64 place = 2 * n_frequencies * width + threadIdx.x; place < pitch; place += blockDim.x) {
        own_halves[place] = 0;
    }
    squares = block_reduce(squares, Sum());
    residual_squares = block_reduce(residual_squares, Sum());
    if (threadIdx.x == 0) {
        float* own = rounding + blockIdx.x * RoundingField::COUNT;
        own[RoundingField::UNIT] = unit;
        own[RoundingField::NORM] = squares * unit * unit;
        own[RoundingField::ERROR] = sqrtf(residual_squares) * unit + (float)FEATURE_ERROR * length;
    }
}

// Turn the products of the rounded features into distances. Where rounding may have changed one by more than
// `budget` of its value, compute it by the direct formulas. A thread takes one entry; blockIdx.y is its row.
KERNEL finish_products(
    const float* products,    // (n_x, n_y)
    const float* x_rounding,  // (n_x, RoundingField)
    const float* y_rounding,  // (n_y, RoundingField)
    double product_error,     // the product's own error, as a fraction of the sum of both norms
    double budget,
    const REAL* x,  // (n_x, width)
    const REAL* y,  // (n_y, width)
    i64 n_y,
    i64 width,  // these five make a `Formula`
    const i64* span_edges,
    const double* span_weights,
    i64 n_spans,
    double min_trusted,
    REAL* distances  // out: (n_x, n_y)
) {
    const i64 y_row = global_thread_index();
    const i64 entry = blockIdx.y * n_y + y_row;
    bool is_inaccurate = false;
    if (y_row < n_y) {
        const float* a = x_rounding + blockIdx.y * RoundingField::COUNT;
        const float* b = y_rounding + y_row * RoundingField::COUNT;
        const float norms = a[RoundingField::NORM] + b[RoundingField::NORM];
        const float distance = norms - 2 * products[entry] * a[RoundingField::UNIT] * b[RoundingField::UNIT];

        // Rounding moved the two points by `shift` together, which changes their squared distance too.
        const float shift = a[RoundingField::ERROR] + b[RoundingField::ERROR];
        const float sum_error = (float)product_error * norms;
        const float error = sum_error + shift * (2 * sqrtf(distance + sum_error) + shift);
        // Any NaN fails these comparisons.
        const bool is_in_range = distance >= (float)min_trusted && distance < (float)infinity();
        is_inaccurate = !(is_in_range && error <= (float)budget * distance);
        if (!is_inaccurate) {
            distances[entry] = distance;
        }
    }
    const Formula formula{width, span_edges, span_weights, (int)n_spans, min_trusted};
    write_direct_distances(is_inaccurate, entry, x, y, n_y, formula, distances);
}
