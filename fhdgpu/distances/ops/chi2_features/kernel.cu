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
        write_features(rows[index], index, width, terms, n_frequencies, features);
    }
}
