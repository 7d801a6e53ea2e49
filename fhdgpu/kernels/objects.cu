// Telling an object from its background. Twin of cpu/objects.py.
// Distances take a thread for each pixel and are bound by memory. Selection takes a block for each image,
// whose threads join pixels into pieces; it is bound by the latency of walks to roots.
#include "prelude.cuh"
#include "union_find.cuh"

enum Keep { ALL, LARGEST, CENTRAL };
constexpr int SPECK = 50;

STEP int coordinate(int position, int size) { return (position * 128 + (size - 1) / 2) / greater(size - 1, 1) - 64; }

KERNEL background_distances(const u8* rgb, const i64* layout, const i64* models, u8* distances) {
    const Raster image(layout, blockIdx.x);
    int model[14];
#pragma unroll
    for (int i = 0; i < 14; ++i) model[i] = models[14 * blockIdx.x + i];
    const int inset = model[12], height = image.height - 2 * inset, width = image.width - 2 * inset;
    FOR_PIXELS(p, image.size()) {
        const int y = (int)((u32)p / image.width) - inset, x = (int)((u32)p % image.width) - inset;
        int distance = 0;
        if (x >= 0 && x < width && y >= 0 && y < height) {
            const int u = coordinate(x, width), v = coordinate(y, height);
            int color[3], plane[3], high = 0, low = 0;
#pragma unroll
            for (int c = 0; c < 3; ++c) {
                const int flat = model[c] * 4096 + 32768 + (model[3 + c] * u + model[6 + c] * v) * 64;
                const int bowl = (flat + model[9 + c] * (u * u + v * v - 5472)) >> 16;
                color[c] = rgb[3 * (image.start + p) + c], plane[c] = flat >> 16;
                const int off = color[c] - clamp(color[c], lesser(plane[c], bowl), greater(plane[c], bowl));
                high = greater(high, off), low = lesser(low, off);
            }
            distance = high - low;
            if (model[13]) {
                const int light = clamp((color[0] + color[1] + color[2]) * 256 / greater(plane[0] + plane[1] + plane[2], 1), 100, 440);
                int off = 0;
#pragma unroll
                for (int c = 0; c < 3; ++c) off = greater(off, magnitude(color[c] * 256 - plane[c] * light));
                distance = off / lesser(light, 256);
            }
        }
        distances[image.start + p] = lesser(distance, 255);
    }
}

// Leaves each pixel of `value` pointing at its piece's root, whose score is zero. Others point at themselves.
STEP void connect(const u8* mask, const Raster& image, int value, bool corners, int* parents, i64* scores) {
    const int size = image.size(), width = image.width, lane = threadIdx.x % 32;
    __syncthreads();
    // A warp's 32 pixels point at the start of their run, so that only runs are left to join.
    for (int first = threadIdx.x - lane; first < size; first += blockDim.x) {
        const int p = first + lane;
        const bool continues = p < size && lane && p % width && mask[p] == value && mask[p - 1] == value;
        const u32 starts = ~__ballot_sync(WARP, continues) & (WARP >> (31 - lane));
        if (p < size) parents[p] = first + 31 - __clz(starts);
    }
    __syncthreads();
    FOR_BLOCK(p, size) {
        if (mask[p] != value) continue;
        const int x = p % width;
        const bool left = x && mask[p - 1] == value;
        if (left && lane == 0) join(parents, p, p - 1);
        if (p < width) continue;
        const bool above_left = x && mask[p - width - 1] == value;
        if (mask[p - width] == value) {
            if (!(left && above_left)) join(parents, p, p - width);
        } else if (corners) {
            if (above_left) join(parents, p, p - width - 1);
            if (x + 1 < width && mask[p - width + 1] == value) join(parents, p, p - width + 1);
        }
    }
    __syncthreads();
    FOR_BLOCK(p, size) {
        if (mask[p] != value) continue;
        const int root = find(parents, p);
        ((volatile int*)parents)[p] = root;  // others may be walking through p, and either ancestor leads them to the root
        if (root == p) scores[p] = 0;
    }
    __syncthreads();
}

STEP i64 centrality(int position, int size) {
    const int u = coordinate(position, size), closeness = (4096 - u * u) >> 7;
    return (closeness * closeness * closeness * closeness >> 6) + 1;
}

KERNEL __launch_bounds__(WIDE) select_objects(
    const u8* distances, const i64* layout, const i64* findings, const i64* tolerances, i64 keep,
    u8* masks, int* all_parents, i64* all_scores
) {
    const Raster image(layout, blockIdx.x);
    const int finding = findings[blockIdx.x], size = image.size(), width = image.width;
    if (finding == GIVEN) return;
    u8* mask = masks + image.start;
    int* parents = all_parents + image.start;
    i64* scores = all_scores + image.start;
    const int tolerance = finding == WHOLE ? -1 : tolerances[blockIdx.x];
    FOR_BLOCK(p, size) mask[p] = distances[image.start + p] > tolerance;
    if (finding == WHOLE) return;
    if (finding == SURROUNDED) {
        connect(mask, image, 0, false, parents, scores);
        volatile i64* touches_border = scores;  // many threads store the same 1
        FOR_BLOCK(x, width) touches_border[parents[x]] = touches_border[parents[size - width + x]] = 1;
        FOR_BLOCK(y, image.height) touches_border[parents[y * width]] = touches_border[parents[y * width + width - 1]] = 1;
        __syncthreads();
        FOR_BLOCK(p, size) if (!mask[p] && !scores[parents[p]]) mask[p] = 1;
    }
    connect(mask, image, 1, true, parents, scores);
    // A thread's pixels mostly belong to one piece: it adds them up before it touches memory.
    int root = 0;
    i64 gathered = 0;
    FOR_BLOCK(p, size) {
        if (!mask[p]) continue;
        if (parents[p] != root && gathered) add_atomically(scores + root, gathered), gathered = 0;
        root = parents[p];
        gathered += keep == CENTRAL ? centrality(p % width, width) * centrality(p / width, image.height) : 1;
    }
    // And so do a warp's.
    const int common = across_warp(gathered ? root : 0, Most());
    const i64 together = across_warp(root == common ? gathered : 0, Add());
    if (root != common && gathered) add_atomically(scores + root, gathered);
    if (threadIdx.x % 32 == 0 && together) add_atomically(scores + common, together);
    __syncthreads();
    i64 most = 0;
    int best = size;
    FOR_BLOCK(p, size) if (mask[p] && parents[p] == p && scores[p] > most) most = scores[p], best = p;
    const i64 most_of_all = across_block(most, Most());
    best = across_block(most == most_of_all ? best : size, Least());
    FOR_BLOCK(p, size)
        if (mask[p] && parents[p] != best && (keep != ALL || scores[parents[p]] * SPECK < most_of_all)) mask[p] = 0;
}
