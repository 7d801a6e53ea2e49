// k-means on each image's regions, in integers and without chance. Twin of cpu/kmeans.py.
// A block owns one image. Its threads own pixels while colors are summed, which is the bound, and
// regions after that.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.data import MAX_LAYERS
#pragma python from fhdgpu.backends.segmentation import MAX_ROUNDS

DEVICE_INLINE int nearest(const i64* color, const int (*centers)[3], int count, int& least) {
    int best = 0;
    least = 1 << 26;
    for (int k = 0; k < count; ++k) {
        int apart = 0;
        for (int c = 0; c < 3; ++c) {
            apart += (color[c] - centers[k][c]) * (color[c] - centers[k][c]);
        }
        if (apart < least) {
            best = k, least = apart;
        }
    }
    return best;
}

// `all_colors` starts as zeros.
KERNEL cluster_regions(
    const u32* pixels,
    const int* all_regions,
    const i64* layout,
    i64 n_layers,
    i64* all_colors,
    int* all_roots,
    int* all_clusters,
    u8* labels) {
    __shared__ int centers[MAX_LAYERS][3], ranks[MAX_LAYERS], n_roots;
    __shared__ i64 sums[MAX_LAYERS][4];
    const Raster image(layout, blockIdx.x);
    const int size = image.size(), k = threadIdx.x;
    const int* regions = all_regions + image.start;
    i64* colors = all_colors + 4 * image.start;
    int *roots = all_roots + image.start, *clusters = all_clusters + image.start;

    if (k == 0) {
        n_roots = 0;
    }
    __syncthreads();
    int open = 0;  // the region whose pixels this thread is adding up
    i64 gathered[4] = {};
    auto flush = [&] {
        for (int c = 0; c < 4; ++c) {
            atomic_add(colors + 4 * open + c, gathered[c]), gathered[c] = 0;
        }
    };
    FOR_BLOCK_STRIDE(p, size) {
        if (regions[p] < 0) {
            continue;
        }
        if (regions[p] == p) {
            roots[atomicAdd(&n_roots, 1)] = p;
        }
        if (regions[p] != open) {
            flush(), open = regions[p];
        }
        for (int c = 0; c < 4; ++c) {
            gathered[c] += c < 3 ? pixels[image.start + p] >> 8 * c & 255 : 1;
        }
    }
    flush();
    __syncthreads();
    FOR_BLOCK_STRIDE(i, n_roots) {
        i64* color = colors + 4 * roots[i];
        for (int c = 0; c < 3; ++c) {
            color[c] = (16 * color[c] + color[3] / 2) / color[3];
        }
    }

    int count = 0, least;
    for (; count < n_layers; ++count) {
        i64 most = 0;
        int best = size;
        FOR_BLOCK_STRIDE(i, n_roots) {
            nearest(colors + 4 * roots[i], centers, count, least);
            const i64 gain = colors[4 * roots[i] + 3] * least;
            if (gain > most || (gain == most && roots[i] < best)) {
                most = gain, best = roots[i];
            }
        }
        const i64 most_of_all = block_reduce(most, Max());
        best = block_reduce(most == most_of_all ? best : size, Min());
        if (most_of_all == 0) {
            break;
        }
        if (k < 3) {
            centers[count][k] = colors[4 * best + k];
        }
        __syncthreads();
    }

    for (int round = 0; round < MAX_ROUNDS; ++round) {
        if (k < count) {
            for (int c = 0; c < 4; ++c) {
                sums[k][c] = 0;
            }
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(i, n_roots) {
            const i64* color = colors + 4 * roots[i];
            const int cluster = clusters[roots[i]] = nearest(color, centers, count, least);
            for (int c = 0; c < 4; ++c) {
                atomic_add(&sums[cluster][c], c < 3 ? color[c] * color[3] : color[3]);
            }
        }
        __syncthreads();
        int moved = 0;
        if (k < count && sums[k][3]) {
            for (int c = 0; c < 3; ++c) {
                const int center = (sums[k][c] + sums[k][3] / 2) / sums[k][3];
                moved |= center != centers[k][c], centers[k][c] = center;
            }
        }
        if (!__syncthreads_or(moved)) {
            break;
        }
    }

    auto brightness = [&](int i) {
        return sums[i][3] ? 299 * centers[i][0] + 587 * centers[i][1] + 114 * centers[i][2] : -1;
    };
    if (k < count) {
        ranks[k] = 0;
        for (int other = 0; other < count; ++other) {
            ranks[k] +=
                brightness(other) > brightness(k) || (brightness(other) == brightness(k) && other < k);
        }
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(p, size) {
        labels[image.start + p] = regions[p] < 0 ? OUTSIDE : ranks[clusters[regions[p]]];
    }
}
