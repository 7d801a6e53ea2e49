// Cutting byte planes into layers by their values. Twin of cpu.py. The speed is bound by memory.
//
// A *layer* is the pixels whose values lie in one range, and a *cut* is the boundary between two layers. The
// value OUTSIDE, 255, marks pixels that are not part of the object. EQUAL_AREAS is −1.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.forces.ops import OUTSIDE
#pragma python from fhdgpu.layers.ops.cut_layers import EQUAL_AREAS

// Return a value's layer when the pixels, sorted by value, are cut into `n_cuts` + 1 layers of equal area.
// All pixels of one value stay together, in the layer that holds their middle one. `counts` is the histogram
// of the values.
DEVICE_INLINE int layer_by_area(const u32* counts, int value, int n_cuts) {
    i64 n_below = 0;
    i64 area = 0;
    for (int other = 0; other < OUTSIDE; ++other) {
        area += counts[other];
        if (other < value) {
            n_below += counts[other];
        }
    }

    // Count the cuts that the middle pixel reaches. Both sides are scaled so that they stay integers.
    int layer = 0;
    for (int cut = 1; cut <= n_cuts; ++cut) {
        layer += (2 * n_below + counts[value]) * (n_cuts + 1) >= 2 * area * cut;
    }
    return layer;
}

// Return a value's layer as the number of thresholds that it reaches.
DEVICE_INLINE int layer_by_threshold(const i64* thresholds, int value, int n_cuts) {
    int layer = 0;
    for (int cut = 0; cut < n_cuts; ++cut) {
        layer += value >= thresholds[cut];
    }
    return layer;
}

// Turn each plane of each image into a label map of layers. Pixels that are OUTSIDE stay so.
// A block takes one image (blockIdx.x) of one plane (blockIdx.y), and its threads share the pixels.
KERNEL cut_layers(
    const u8* planes,  // (planes, n_pixels)
    i64 n_pixels,
    const i64* layout,          // (rasters, RasterField) each one's start, height and width
    const i64* all_thresholds,  // (planes, n_cuts); a row of EQUAL_AREAS asks for layers of equal area
    i64 n_cuts,
    u8* label_maps  // out: (planes, n_pixels)
) {
    __shared__ u32 counts[BYTE_VALUES];
    __shared__ u8 layer_of_value[BYTE_VALUES];
    const Raster image(layout, blockIdx.x);
    const u8* values = planes + blockIdx.y * n_pixels + image.start;
    u8* label_map = label_maps + blockIdx.y * n_pixels + image.start;
    const i64* thresholds = all_thresholds + blockIdx.y * n_cuts;
    const bool by_area = n_cuts > 0 && thresholds[0] == EQUAL_AREAS;

    // Equal areas need the histogram of the values.
    if (by_area) {
        FOR_BLOCK_STRIDE(value, BYTE_VALUES) {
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
    FOR_BLOCK_STRIDE(value, BYTE_VALUES) {
        const int layer =
            by_area ? layer_by_area(counts, value, n_cuts) : layer_by_threshold(thresholds, value, n_cuts);
        layer_of_value[value] = value == OUTSIDE ? OUTSIDE : layer;
    }
    __syncthreads();

    // Look every pixel up in it.
    for (i64 p = threadIdx.x; p < image.size(); p += blockDim.x) {
        label_map[p] = layer_of_value[values[p]];
    }
}
