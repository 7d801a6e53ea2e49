// Projecting float32 vectors to points, before and after a matrix product. Twin of cpu.py;
// search/ops/__init__.py defines the terms.
#include "runtime/cuda/prelude.cuh"
#include "distances/ops/chi2_features/features.cuh"
#include "runtime/cuda/halves.cuh"

#pragma python from fhdgpu.search.ops import HEAD_SIZE
#pragma python from fhdgpu.search.ops.project import GREATEST_COORDINATE, GREATEST_PROJECTED

// Compute the features of every value, which is first capped. A thread takes one value.
KERNEL capped_features(
    const float* rows,  // (n_rows, width)
    i64 n_rows,
    i64 width,
    const float* terms,  // (2, n_frequencies) as `for_each_feature` takes them
    i64 n_frequencies,
    float* features  // out: (n_rows, 2 · n_frequencies, width)
) {
    const i64 index = global_thread_index();
    if (index < n_rows * width) {
        write_features(
            minimum(rows[index], (float)GREATEST_PROJECTED), index, width, terms, n_frequencies, features);
    }
}

// Center and clip the coordinates, and weight and round those of the heads. A block takes one point.
KERNEL finish_points(
    float* points,  // in and out: (points, n_coordinates)
    i64 n_coordinates,
    const float* center,   // (n_coordinates,)
    const float* weights,  // (n_coordinates,) from 0 to 1
    unsigned short* heads  // out: (points, HEAD_SIZE) integers, as 16-bit floats
) {
    float* point = points + blockIdx.x * n_coordinates;
    FOR_BLOCK_STRIDE(i, n_coordinates) {
        point[i] = clamp<float>(point[i] - center[i], -GREATEST_COORDINATE, GREATEST_COORDINATE);
        if (i < HEAD_SIZE) {
            float weighted = rintf(point[i] * weights[i]);
            heads[(i64)blockIdx.x * HEAD_SIZE + i] = round_to_half(weighted);
        }
    }
}
