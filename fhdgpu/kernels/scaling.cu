// Scaling a canvas's counts into the columns of a vector. Twin of cpu/scaling.py.
// A block owns an image, and each of its warps one histogram at a time.
#include "prelude.cuh"
#pragma python from fhdgpu.backends.canvas import PLAIN, GAIN_UNIT
#pragma python from fhdgpu.backends.tables import BIN_STEPS

DEVICE_INLINE i64 value_of(const i64* counts, const i64* source, bool takes_root) {
    const i64 before = source[0], after = source[1], share = source[2];
    const i64 count = (counts[before] * (BIN_STEPS - share) + counts[after] * share) / BIN_STEPS;
    return takes_root ? (i64)sqrt((double)(256 * count)) : count;
}

KERNEL scale_counts(
    const i64* counts,
    i64 n_counts,
    const i64* sources,
    const i64* edges,
    const i64* takes_roots,
    const i64* divisors,
    i64 n_histograms,
    const i64* gains,
    float* columns) {
    const i64 width = edges[n_histograms];
    counts += blockIdx.x * n_counts;
    columns += blockIdx.x * width;
    const i64 plainness = counts[n_counts - 1];
    for (int histogram = threadIdx.x / 32; histogram < n_histograms; histogram += blockDim.x / 32) {
        const i64 first = edges[histogram] + threadIdx.x % 32;
        const i64 stop = edges[histogram + 1];
        const bool takes_root = takes_roots[histogram];
        i64 total = 0;
        for (i64 column = first; column < stop; column += 32) {
            total += value_of(counts, sources + 3 * column, takes_root);
        }
        total = warp_reduce(total, Sum());
        const double divisor =
            (double)(divisors[histogram] ? divisors[histogram] : maximum(total, 1LL)) * GAIN_UNIT * PLAIN;
        for (i64 column = first; column < stop; column += 32) {
            const i64 gain = gains[column] * (PLAIN - plainness) + gains[width + column] * plainness;
            columns[column] =
                (double)value_of(counts, sources + 3 * column, takes_root) * (double)gain / divisor;
        }
    }
}
