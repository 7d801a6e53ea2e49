// The areas and centroids of rasters, and the forces of objects that fall between two bins. Twin of
// cpu/moments.py. VALUE is u8 for crisp objects, or double for memberships. Bound by memory.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.relations import Moment

struct Moments {
    double area, row, column;
};

// Every thread must call it, and gets the result.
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
    return {area, row_sum / area + 0.5, column_sum / area + 0.5};
}

// A block owns an object.
KERNEL moments(const VALUE* values, const i64* layout, double* found) {
    const Moments own = moments_of(values, Raster(layout, blockIdx.x));
    if (threadIdx.x != 0) {
        return;
    }
    found[3 * (i64)blockIdx.x + Moment::AREA] = own.area;
    found[3 * (i64)blockIdx.x + Moment::ROW] = own.row;
    found[3 * (i64)blockIdx.x + Moment::COLUMN] = own.column;
}

// A block owns a pair. If all its bins are zero, they get `point_histograms` of backends/relations.py.
KERNEL land_missed_forces(
    const VALUE* values,
    const i64* layout,
    const i64* pairs,
    const double* exponents,
    i64 n_forces,
    i64 n_directions,
    double* histograms) {
    const i64* pair = pairs + 8 * (i64)blockIdx.x;
    double* own = histograms + blockIdx.x * n_forces * n_directions;
    bool has_force = false;
    FOR_BLOCK_STRIDE(i, n_forces * n_directions) {
        has_force |= own[i] != 0;
    }
    if (__syncthreads_or(has_force)) {
        return;
    }

    const Moments a = moments_of(values, Raster(layout, pair[0]));
    const Moments b = moments_of(values, Raster(layout, pair[1]));
    const double x = (pair[3] + a.column) - (pair[5] + b.column);
    const double y = (pair[4] + b.row) - (pair[2] + a.row);
    const double distance = x == 0 && y == 0 ? 1 : sqrt(x * x + y * y);
    const double bin_width = 6.283185307179586 / n_directions;
    const double position = atan2(y, x) / bin_width;
    const int lower = (int)floor(position) + n_directions;
    const double upper_share = position - floor(position);
    FOR_BLOCK_STRIDE(force, n_forces) {
        const double total = a.area * b.area * exp(-(exponents[force] + 1) * log(distance)) / bin_width;
        own[force * n_directions + lower % n_directions] = total * (1 - upper_share);
        own[force * n_directions + (lower + 1) % n_directions] = total * upper_share;
    }
}
