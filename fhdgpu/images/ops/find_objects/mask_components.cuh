// The connected components of one image's mask, by union-find. Twin of mask_components.py. Every thread of
// the block must call these functions. `parents` and `scores` have an element for each pixel. The speed is
// bound by the latency of walking to the roots.
#include "backgrounds.cuh"
#include "runtime/cuda/union_find.cuh"

// Label the connected components of the pixels whose mask equals `value`, by 8-connectivity if
// `joins_diagonals` and else by 4-connectivity. Each such pixel's parent becomes its component's first pixel,
// the *root*, and each root's score becomes zero. All other pixels become their own parents.
DEVICE_INLINE void label_components(
    const u8* mask, const Image& image, int value, bool joins_diagonals, int* parents, i64* scores) {
    const int size = image.size;
    const int width = image.width;
    const int lane = lane_index();
    __syncthreads();

    // Within a warp's 32 pixels, point each pixel at the start of its horizontal run, so that only runs are
    // left to join. That start is the highest lane, up to this one, whose pixel does not continue a run.
    for (int first = threadIdx.x - lane; first < size; first += blockDim.x) {
        const int p = first + lane;
        const bool continues_run = p < size && lane && p % width && mask[p] == value && mask[p - 1] == value;
        const u32 run_starts = ~__ballot_sync(ALL_LANES, continues_run) & (ALL_LANES >> (LAST_LANE - lane));
        if (p < size) {
            parents[p] = first + LAST_LANE - __clz(run_starts);
        }
    }
    __syncthreads();

    FOR_BLOCK_STRIDE(p, size) {
        if (mask[p] != value) {
            continue;
        }

        // Join the runs that were split between two warps.
        const int x = p % width;
        const bool has_left = x && mask[p - 1] == value;
        if (has_left && lane == 0) {
            join(parents, p, p - 1);
        }
        if (p < width) {
            continue;
        }

        // Join the row above, unless the pixel on the left joins the same two runs.
        const bool has_above_left = x && mask[p - width - 1] == value;
        if (mask[p - width] == value) {
            if (!(has_left && has_above_left)) {
                join(parents, p, p - width);
            }
        } else if (joins_diagonals) {
            if (has_above_left) {
                join(parents, p, p - width - 1);
            }
            if (x + 1 < width && mask[p - width + 1] == value) {
                join(parents, p, p - width + 1);
            }
        }
    }
    __syncthreads();

    // Point every pixel straight at its root.
    FOR_BLOCK_STRIDE(p, size) {
        if (mask[p] != value) {
            continue;
        }
        const int root = find_root(parents, p);
        ((volatile int*)parents)[p] = root;  // Other threads may be walking through this pixel.
        if (root == p) {
            scores[p] = 0;
        }
    }
    __syncthreads();
}

// Fill the holes of a mask: set to one the zeros that are not 4-connected to the image's border.
DEVICE_INLINE void fill_holes(u8* mask, const Image& image, int* parents, i64* scores) {
    label_components(mask, image, 0, false, parents, scores);

    // Mark the root of every pixel on the border. The stores are volatile, since many threads store the
    // same 1.
    volatile i64* reaches_border = scores;
    FOR_BLOCK_STRIDE(x, image.width) {
        reaches_border[parents[x]] = 1;
        reaches_border[parents[image.size - image.width + x]] = 1;
    }
    FOR_BLOCK_STRIDE(y, image.height) {
        reaches_border[parents[y * image.width]] = 1;
        reaches_border[parents[(y + 1) * image.width - 1]] = 1;
    }
    __syncthreads();

    // The zeros of the unmarked components are holes.
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!mask[p] && !scores[parents[p]]) {
            mask[p] = 1;
        }
    }
    __syncthreads();
}
