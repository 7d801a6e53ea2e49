// The areas and centroids of overlaps, and the force histograms of objects that are as small as points.
// Twin of cpu.py. VALUE is u8 for crisp objects, or double for memberships. The speed is bound by memory.
//
// A *crisp* object is a mask of zeros and ones, and a *membership* is a value from 0 to 1. A pair is an
// *argument*, the object that is located, and a *referent*, from which it is seen. Its row of `pairs` has
// both objects' indices, the top and left of each in the *joint box*, a rectangle around both, and that box's
// height and width.
#include "runtime/cuda/prelude.cuh"
#include "forces/ops/placed_pairs.cuh"
#include "moments.cuh"

constexpr double TWO_PI = 6.283185307179586;

// Compute the area and centroid of each pair's overlap. A block takes one pair, and its threads share the
// pixels.
KERNEL overlap_moments(
    const VALUE* values,  // (pixels,)
    const i64* layout,    // (rasters, RasterField) each one's start, height and width
    const i64* pairs,     // (pairs, PairColumn)
    double* all_moments   // out: (pairs, Moment)
) {
    const Moments overlap = moments_of(values, layout, PlacedPair(pairs, blockIdx.x), ARGUMENT, REFERENT);
    if (threadIdx.x == 0) {
        ((Moments*)all_moments)[blockIdx.x] = overlap;
    }
}

// Fill in the histograms of each pair that has no force in any bin. That happens to small, distant objects,
// whose direction falls between two bins. They are taken as point masses, as in `point_histograms` of
// __init__.py. A block takes one pair.
KERNEL fill_point_histograms(
    const VALUE* values,      // (pixels,)
    const i64* layout,        // (rasters, RasterField) each one's start, height and width
    const i64* pairs,         // (pairs, PairColumn)
    const double* exponents,  // (n_forces,) r in the force 1 / distance^r
    i64 n_forces,
    i64 n_directions,
    double* all_histograms  // in and out: (pairs, n_forces, n_directions)
) {
    // Leave the pair as it is if any bin has a force.
    const PlacedPair pair(pairs, blockIdx.x);
    double* histograms = all_histograms + blockIdx.x * n_forces * n_directions;
    bool has_force = false;
    FOR_BLOCK_STRIDE(i, n_forces * n_directions) {
        has_force |= histograms[i] != 0;
    }
    if (__syncthreads_or(has_force)) {
        return;
    }

    // Find the vector from the referent's centroid to the argument's, with y up. If they coincide, the
    // distance is taken as 1 to keep the force finite.
    const Moments a = moments_of(values, layout, pair, ARGUMENT, ARGUMENT);
    const Moments b = moments_of(values, layout, pair, REFERENT, REFERENT);
    const double x = a.column - b.column;
    const double y = b.row - a.row;
    const double distance = x == 0 && y == 0 ? 1 : sqrt(x * x + y * y);

    // Find the two bins on either side of its direction. Adding n_directions keeps the index positive.
    const double bin_width = TWO_PI / n_directions;
    const double position = atan2(y, x) / bin_width;
    const int lower_bin = (int)floor(position) + n_directions;
    const double upper_weight = position - floor(position);

    // A histogram's integral over all angles is the product of the areas over distance^(r + 1). Split it
    // linearly.
    FOR_BLOCK_STRIDE(force, n_forces) {
        const double total = a.area * b.area * exp(-(exponents[force] + 1) * log(distance)) / bin_width;
        histograms[force * n_directions + lower_bin % n_directions] = total * (1 - upper_weight);
        histograms[force * n_directions + (lower_bin + 1) % n_directions] = total * upper_weight;
    }
}
