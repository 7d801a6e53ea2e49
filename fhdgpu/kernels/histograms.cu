// Counting a plane's values, and cutting it into layers. A thread owns pixels; both are bound by memory.
#include "prelude.cuh"

KERNEL histograms(const u8* values, const i64* layout, i64* counts) {
    __shared__ u32 bins[256];
    const Raster plane(layout, blockIdx.x);
    FOR_BLOCK(bin, 256) bins[bin] = 0;
    __syncthreads();
    FOR_PIXELS(p, plane.size()) atomicAdd(bins + values[plane.start + p], 1u);
    __syncthreads();
    FOR_BLOCK(bin, 256) if (bins[bin]) add_atomically(counts + (i64)blockIdx.x * 256 + bin, bins[bin]);
}

KERNEL assign_layers(const u8* values, const i64* layout, const i64* thresholds, i64 n_cuts, u8* labels) {
    __shared__ u8 layers[256];
    const Raster plane(layout, blockIdx.x);
    FOR_BLOCK(value, 256) {
        int layer = 0;
        for (int cut = 0; cut < n_cuts; ++cut) layer += value >= thresholds[blockIdx.x * n_cuts + cut];
        layers[value] = value == OUTSIDE ? OUTSIDE : layer;
    }
    __syncthreads();
    FOR_PIXELS(p, plane.size()) labels[plane.start + p] = layers[values[plane.start + p]];
}
