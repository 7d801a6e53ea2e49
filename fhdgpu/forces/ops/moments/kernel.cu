// The areas and centroids of objects, and the force histograms of objects that are as small as points.
// Twin of cpu.py. VALUE is u8 for crisp objects, or double for memberships. The speed is bound by memory.
//
// A *crisp* object is a mask of zeros and ones, and a *membership* is a value from 0 to 1. A pair is an
// *argument*, the object that is located, and a *referent*, from which it is seen. Its row of `pairs` has
// both objects' indices, the top and left of each in the *joint box*, a rectangle around both, and that box's
// height and width.
#include "runtime/cuda/prelude.cuh"
#include "forces/ops/placed_pairs.cuh"

#pragma python from fhdgpu.forces.ops.moments import Moment

constexpr double TWO_PI = 6.283185307179586;

// An object's area, and its centroid in pixels from the top left corner of its bounding box.
struct Moments {
    double area;
    double row;
    double column;
};

// Return the moments of one object, or zeros if it is empty. Every thread must call it, and gets the result.
DEVICE_INLINE Moments moments_of(const VALUE* values, const Raster& box) {
    double area = 0;
    double row_sum = 0;
    double column_sum = 0;
    for (i64 p = threadIdx.x; p < box.size(); p += blockDim.x) {
        const double value = values[box.start + p];
        area += value;
        row_sum += value * ((u32)p / box.width);
        column_sum += value * ((u32)p % box.width);
    }
    area = block_reduce(area, Sum());
    row_sum = block_reduce(row_sum, Sum());
    column_sum = block_reduce(column_sum, Sum());
    if (area == 0) {
        return {0, 0, 0};
    }
    // A pixel's center is half a pixel from its corner.
    return {area, row_sum / area + 0.5, column_sum / area + 0.5};
}

// Compute each object's area and centroid. A block takes one object, and its threads share the pixels.
KERNEL moments(
    const VALUE* values,  // (pixels,)
    const i64* layout,    // (rasters, RasterField) each one's start, height and width
    double* all_moments   // out: (objects, Moment)
) {
    const Moments object = moments_of(values, Raster(layout, blockIdx.x));
    if (threadIdx.x == 0) {
        double* result = all_moments + Moment::COUNT * (i64)blockIdx.x;
        result[Moment::AREA] = object.area;
        result[Moment::ROW] = object.row;
        result[Moment::COLUMN] = object.column;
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
    const Moments a = moments_of(values, Raster(layout, pair.object(ARGUMENT)));
    const Moments b = moments_of(values, Raster(layout, pair.object(REFERENT)));
    const double x = (pair.left(ARGUMENT) + a.column) - (pair.left(REFERENT) + b.column);
    const double y = (pair.top(REFERENT) + b.row) - (pair.top(ARGUMENT) + a.row);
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
