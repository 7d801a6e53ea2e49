// Scaling the integer counts of a canvas's histograms into the float32 columns of a vector. Twin of cpu.py.
// The tables are those of `Scaling` in scale_counts/__init__.py.
//
// The *canvas* is the raster of standard size on which an object's histograms are counted. Its *plainness* is
// how little texture it has, and a column's *gain* is its weight in the vector, which depends on the
// plainness.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.descriptors.ops.scale_counts import GAIN_UNIT
#pragma python from fhdgpu.layers.ops.canvas import PLAIN
#pragma python from fhdgpu.layers.ops.color_tables import BIN_STEPS

// A column's source is the two counts that it lies between, and the second one's weight out of BIN_STEPS.
// Interpolating lets a vector have another number of directions than the counts.
enum { BEFORE, AFTER, AFTER_WEIGHT, SOURCE_FIELDS };

// Return a column's interpolated count or, if `takes_root`, 16 times the square root of that.
DEVICE_INLINE i64 column_value(const i64* counts, const i64* source, bool takes_root) {
    const i64 before = source[BEFORE];
    const i64 after = source[AFTER];
    const i64 weight = source[AFTER_WEIGHT];
    const i64 count = (counts[before] * (BIN_STEPS - weight) + counts[after] * weight) / BIN_STEPS;
    return takes_root ? (i64)sqrt((double)(256 * count)) : count;
}

// Compute each image's columns: normalize each histogram, then multiply each column by its gain.
// A block takes one image. A warp takes one histogram at a time, and its lanes share the columns.
KERNEL scale_counts(
    const i64* counts,  // (images, n_counts); the last is the plainness, from 0 for a photograph to PLAIN
    i64 n_counts,
    const i64* sources,      // (columns, SOURCE_FIELDS)
    const i64* edges,        // (n_histograms + 1,) histogram i is the columns from edges[i] to edges[i + 1]
    const i64* takes_roots,  // (n_histograms,)
    const i64* divisors,     // (n_histograms,) 0 stands for the histogram's own total
    i64 n_histograms,
    const i64* gains,  // (2, columns) in 1/GAIN_UNIT, at a plainness of 0 and of PLAIN
    float* columns     // out: (images, columns)
) {
    const i64 width = edges[n_histograms];
    counts += blockIdx.x * n_counts;
    columns += blockIdx.x * width;
    const i64 plainness = counts[n_counts - 1];
    FOR_EACH_WARP(histogram, n_histograms) {
        // Sum the histogram.
        const i64 first = edges[histogram] + lane_index();
        const i64 stop = edges[histogram + 1];
        const bool takes_root = takes_roots[histogram];
        i64 total = 0;
        for (i64 column = first; column < stop; column += WARP_SIZE) {
            total += column_value(counts, sources + SOURCE_FIELDS * column, takes_root);
        }
        total = warp_reduce(total, Sum());

        // Scale it. The gain is interpolated by the plainness, and the divisor also takes out the gain's
        // units.
        const i64 norm = divisors[histogram] ? divisors[histogram] : maximum(total, 1LL);
        const double divisor = (double)norm * GAIN_UNIT * PLAIN;
        for (i64 column = first; column < stop; column += WARP_SIZE) {
            const i64 gain = gains[column] * (PLAIN - plainness) + gains[width + column] * plainness;
            columns[column] = (double)column_value(counts, sources + SOURCE_FIELDS * column, takes_root) *
                              (double)gain / divisor;
        }
    }
}
