// The connected pieces of one image, found by all the threads of a block. Bound by the latency of walks to
// roots.
#include "backgrounds.cuh"
#include "union_find.cuh"

// Point each pixel of `value` at its piece's first pixel, whose score becomes zero. Others point at
// themselves.
DEVICE_INLINE void connect(
    const u8* mask, const Image& image, int value, bool diagonal, int* parents, i64* scores) {
    const int size = image.size;
    const int width = image.width;
    const int lane = threadIdx.x % 32;
    __syncthreads();
    // A warp's 32 pixels point at the start of their run, so that only runs are left to join.
    for (int first = threadIdx.x - lane; first < size; first += blockDim.x) {
        const int p = first + lane;
        const bool continues = p < size && lane && p % width && mask[p] == value && mask[p - 1] == value;
        const u32 starts = ~__ballot_sync(ALL_LANES, continues) & (ALL_LANES >> (31 - lane));
        if (p < size) {
            parents[p] = first + 31 - __clz(starts);
        }
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(p, size) {
        if (mask[p] != value) {
            continue;
        }
        const int x = p % width;
        const bool left = x && mask[p - 1] == value;
        if (left && lane == 0) {
            join(parents, p, p - 1);
        }
        if (p < width) {
            continue;
        }
        const bool above_left = x && mask[p - width - 1] == value;
        if (mask[p - width] == value) {
            if (!(left && above_left)) {
                join(parents, p, p - width);
            }
        } else if (diagonal) {
            if (above_left) {
                join(parents, p, p - width - 1);
            }
            if (x + 1 < width && mask[p - width + 1] == value) {
                join(parents, p, p - width + 1);
            }
        }
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(p, size) {
        if (mask[p] != value) {
            continue;
        }
        const int root = find(parents, p);
        ((volatile int*)parents)[p] = root;  // Other threads may be walking through this pixel.
        if (root == p) {
            scores[p] = 0;
        }
    }
    __syncthreads();
}

// Set to one the zeros that are not 4-connected to the image's border.
DEVICE_INLINE void fill_holes(u8* mask, const Image& image, int* parents, i64* scores) {
    connect(mask, image, 0, false, parents, scores);
    volatile i64* reaches_border = scores;  // Many threads store the same 1.
    FOR_BLOCK_STRIDE(x, image.width) {
        reaches_border[parents[x]] = 1;
        reaches_border[parents[image.size - image.width + x]] = 1;
    }
    FOR_BLOCK_STRIDE(y, image.height) {
        reaches_border[parents[y * image.width]] = 1;
        reaches_border[parents[(y + 1) * image.width - 1]] = 1;
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!mask[p] && !scores[parents[p]]) {
            mask[p] = 1;
        }
    }
    __syncthreads();
}
