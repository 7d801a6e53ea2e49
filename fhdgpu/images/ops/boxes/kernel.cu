// The bounding boxes of masks, and of the regions of label maps. Twin of cpu.py. The speed is bound by
// memory: every pixel is read once.
//
// A result is four ints, an `Extremes`: MAX_SIDE minus the first row, MAX_SIDE minus the first column, the
// last row plus 1, and the last column plus 1. All four grow by `atomicMax` from zero, and stay zero for an
// empty object.
#include "runtime/cuda/prelude.cuh"
#include "extremes.cuh"

// Find the extremes of each mask's non-zero pixels.
// The mask is blockIdx.x. The warps of the blocks along y share its rows, and a warp's lanes share a row's
// pixels.
KERNEL mask_boxes(
    const u8* masks,    // (pixels,)
    const i64* layout,  // (rasters, RasterField) each one's start, height and width
    int* extremes       // (masks,) `Extremes`; in: zeros
) {
    // Find the extremes of this lane's pixels.
    const Raster image(layout, blockIdx.x);
    const int n_warps = warps_per_block();
    int top = image.height;
    int left = image.width;
    int bottom = 0;
    int right = 0;
    for (int y = blockIdx.y * n_warps + warp_index(); y < image.height; y += gridDim.y * n_warps) {
        const u8* row = masks + image.start + (i64)y * image.width;
#pragma unroll 4
        FOR_WARP_STRIDE(x, image.width) {
            if (row[x]) {
                top = minimum(top, y);
                left = minimum(left, x);
                bottom = y + 1;
                right = maximum(right, x + 1);
            }
        }
    }

    // Combine them within the warp. If it saw any pixel, one lane grows the mask's extremes.
    top = warp_reduce(top, Min());
    left = warp_reduce(left, Min());
    bottom = warp_reduce(bottom, Max());
    right = warp_reduce(right, Max());
    if (bottom && lane_index() == 0) {
        ((Extremes*)extremes)[blockIdx.x].include(top, left, bottom, right);
    }
}

// Find the extremes of each region of each label map.
// The map is blockIdx.x, and the threads of the blocks along y share its pixels.
KERNEL label_boxes(
    const int* label_maps,     // (pixels,) region numbers from 1; 0 is the background
    const i64* layout,         // (rasters, RasterField) each one's start, height and width
    const i64* first_regions,  // (maps,) the row of `extremes` for each map's region 1
    int* extremes              // (regions,) `Extremes`; in: zeros
) {
    const Raster image(layout, blockIdx.x);
    const int* map = label_maps + image.start;
    FOR_GRID_STRIDE(p, image.size()) {
        const int label = map[p];
        const int y = (u32)p / image.width;
        const int x = (u32)p % image.width;

        // Only the two ends of a horizontal run of one label can be extremes, which saves most atomic
        // operations.
        if (label > 0 && (x == 0 || x == image.width - 1 || map[p - 1] != label || map[p + 1] != label)) {
            ((Extremes*)extremes)[first_regions[blockIdx.x] + label - 1].include(y, x, y + 1, x + 1);
        }
    }
}
