// The features of a matrix of REAL values. Twin of `chi2_features` in cpu.py.
#include "runtime/cuda/prelude.cuh"
#include "features.cuh"

// Compute the features of every value. A thread takes one value.
KERNEL chi2_features(
    const REAL* rows,  // (n_rows, width)
    i64 n_rows,
    i64 width,
    const REAL* terms,  // (2, n_frequencies) as `for_each_feature` takes them
    i64 n_frequencies,
    REAL* features  // out: (n_rows, 2 · n_frequencies, width)
) {
    const i64 index = global_thread_index();
    if (index < n_rows * width) {
        REAL* own = features + index / width * 2 * n_frequencies * width + index % width;
        for_each_feature(rows[index], terms, n_frequencies, [&](int i, REAL x) { own[i * width] = x; });
    }
}
