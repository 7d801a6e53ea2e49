// Bounding boxes, as MAX_SIDE − top, MAX_SIDE − left, bottom and right: four maxima, which start as zeros.
// Bound by memory: every pixel is read once.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.data import MAX_SIDE

DEVICE_INLINE void widen(int* box, int top, int left, int bottom, int right) {
    atomicMax(box, MAX_SIDE - top), atomicMax(box + 1, MAX_SIDE - left), atomicMax(box + 2, bottom),
        atomicMax(box + 3, right);
}

// A warp owns rows of one mask.
KERNEL mask_boxes(const u8* masks, const i64* layout, int* boxes) {
    const Raster image(layout, blockIdx.x);
    const int warps = blockDim.x / 32;
    int top = image.height, left = image.width, bottom = 0, right = 0;
    for (int y = blockIdx.y * warps + threadIdx.x / 32; y < image.height; y += gridDim.y * warps) {
        const u8* row = masks + image.start + (i64)y * image.width;
#pragma unroll 4
        for (int x = threadIdx.x % 32; x < image.width; x += 32) {
            if (row[x]) {
                top = minimum(top, y), left = minimum(left, x), bottom = y + 1, right = maximum(right, x + 1);
            }
        }
    }
    top = warp_reduce(top, Min()), left = warp_reduce(left, Min());
    bottom = warp_reduce(bottom, Max()), right = warp_reduce(right, Max());
    if (bottom && threadIdx.x % 32 == 0) {
        widen(boxes + 4 * blockIdx.x, top, left, bottom, right);
    }
}

// A thread owns pixels; only the ends of runs touch a box.
KERNEL label_boxes(const int* labels, const i64* layout, const i64* firsts, int* boxes) {
    const Raster image(layout, blockIdx.x);
    const int* map = labels + image.start;
    FOR_GRID_STRIDE(p, image.size()) {
        const int label = map[p], y = (u32)p / image.width, x = (u32)p % image.width;
        if (label > 0 && (x == 0 || x == image.width - 1 || map[p - 1] != label || map[p + 1] != label)) {
            widen(boxes + 4 * (firsts[blockIdx.x] + label - 1), y, x, y + 1, x + 1);
        }
    }
}
