// Projecting vectors of REAL values to points, before and after a matrix product. Twin of cpu.py;
// search/ops/__init__.py defines the terms.
#include "runtime/cuda/prelude.cuh"
#include "distances/ops/chi2_features/features.cuh"
#include "runtime/cuda/halves.cuh"

#pragma python from fhdgpu.search.ops.project import GREATEST_COORDINATE, GREATEST_PROJECTED, \
    GREATEST_SIGNED_FEATURE

// Compute the features of every value, which is first capped. A thread takes one value.
KERNEL capped_features(
    const REAL* rows,  // (n_rows, width)
    i64 n_rows,
    i64 width,
    const float* terms,  // (2, n_frequencies) as `for_each_feature` takes them
    i64 n_frequencies,
    const double* offsets,  // (n_signed,) with `spread`, the `SignedMap` of the last columns
    i64 n_signed,
    double spread,
    float* features  // out: for each row, (width − n_signed, 2 · n_frequencies) and then (n_signed,)
) {
    const i64 index = global_thread_index();
    if (index >= n_rows * width) {
        return;
    }
    const i64 column = index % width;
    const i64 n_unsigned = width - n_signed;
    const i64 n_chi2_features = 2 * n_frequencies * n_unsigned;
    float* own = features + index / width * (n_chi2_features + n_signed);
    if (column < n_unsigned) {
        const float value = minimum<REAL>(rows[index], GREATEST_PROJECTED);
        own += column * 2 * n_frequencies;
        for_each_feature(value, terms, n_frequencies, [&](int number, float x) { own[number] = x; });
    } else {
        const double feature = (rows[index] - offsets[column - n_unsigned]) / spread;
        own[n_chi2_features + column - n_unsigned] =
            clamp<double>(feature, -GREATEST_SIGNED_FEATURE, GREATEST_SIGNED_FEATURE);
    }
}

// Center and clip the coordinates, and weight and round those of the heads. A block takes one point.
KERNEL finish_points(
    float* points,  // in and out: (points, n_coordinates)
    i64 n_coordinates,
    const float* center,    // (n_coordinates,)
    const float* weights,   // (head_size,) from 0 to 1
    unsigned short* heads,  // out: (points, head_size) integers, as 16-bit floats
    i64 head_size) {
    float* point = points + blockIdx.x * n_coordinates;
    FOR_BLOCK_STRIDE(i, n_coordinates) {
        point[i] = clamp<float>(point[i] - center[i], -GREATEST_COORDINATE, GREATEST_COORDINATE);
        if (i < head_size) {
            float weighted = rintf(point[i] * weights[i]);
            heads[(i64)blockIdx.x * head_size + i] = round_to_half(weighted);
        }
    }
}
