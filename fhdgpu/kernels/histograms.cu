// Cutting a plane into layers by its values. Bound by memory.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.layers import EQUAL_AREAS

// The one of `n_cuts` + 1 layers of equal area that holds the middle of this value's pixels.
DEVICE_INLINE int layer_by_area(const u32* counts, int value, int n_cuts) {
    i64 below = 0;
    i64 area = 0;
    for (int other = 0; other < OUTSIDE; ++other) {
        area += counts[other];
        if (other < value) {
            below += counts[other];
        }
    }

    // Count the cuts that the middle pixel reaches. Both sides are doubled to stay whole.
    int layer = 0;
    for (int cut = 1; cut <= n_cuts; ++cut) {
        layer += (2 * below + counts[value]) * (n_cuts + 1) >= 2 * area * cut;
    }
    return layer;
}

// How many of the thresholds this value reaches.
DEVICE_INLINE int layer_by_level(const i64* thresholds, int value, int n_cuts) {
    int layer = 0;
    for (int cut = 0; cut < n_cuts; ++cut) {
        layer += value >= thresholds[cut];
    }
    return layer;
}

// A block owns one plane (along y) of one image (along x). `planes` and `all_labels` are (planes, n_pixels).
KERNEL cut_layers(
    const u8* planes,
    i64 n_pixels,
    const i64* layout,
    const i64* all_thresholds,
    i64 n_cuts,
    u8* all_labels) {
    __shared__ u32 counts[256];
    __shared__ u8 layers[256];
    const Raster image(layout, blockIdx.x);
    const u8* values = planes + blockIdx.y * n_pixels + image.start;
    u8* labels = all_labels + blockIdx.y * n_pixels + image.start;
    const i64* thresholds = all_thresholds + blockIdx.y * n_cuts;
    const bool by_area = n_cuts > 0 && thresholds[0] == EQUAL_AREAS;

    // Equal areas need the count of each value.
    if (by_area) {
        FOR_BLOCK_STRIDE(value, 256) {
            counts[value] = 0;
        }
        __syncthreads();
        for (i64 p = threadIdx.x; p < image.size(); p += blockDim.x) {
            if (values[p] != OUTSIDE) {
                atomicAdd(counts + values[p], 1u);
            }
        }
        __syncthreads();
    }

    // Make a table of each value's layer.
    FOR_BLOCK_STRIDE(value, 256) {
        const int layer =
            by_area ? layer_by_area(counts, value, n_cuts) : layer_by_level(thresholds, value, n_cuts);
        layers[value] = value == OUTSIDE ? OUTSIDE : layer;
    }
    __syncthreads();

    // Look every pixel up in it.
    for (i64 p = threadIdx.x; p < image.size(); p += blockDim.x) {
        labels[p] = layers[values[p]];
    }
}
