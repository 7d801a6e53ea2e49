// Grouping each image's regions into layers by area-weighted k-means on their mean RGB colors.
// Twin of cpu.py. It works in integers, with colors in sixteenths of a level, and its seeding uses no random
// numbers. A region is known by its first pixel, the *root*. The speed is bound by summing the pixels'
// colors.
//
// A *region* is a connected set of pixels of similar color, from merge_regions/kernel.cu. A *layer* is all
// regions of one cluster. OUTSIDE, 255, marks pixels that are not part of the object.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.forces.ops import OUTSIDE, MAX_LAYERS
#pragma python from fhdgpu.layers.ops.cluster_regions import MAX_ROUNDS

// The record of a region or a cluster is three color channels, or their sums, and then its area.
constexpr int N_CHANNELS = 3;
constexpr int AREA = 3;
constexpr int N_FIELDS = 4;
// This is more than the squared distance between any two colors.
constexpr int FARTHEST = 1 << 26;

// The center that is nearest to a color.
struct NearestCenter {
    int index;
    int squared_distance;  // FARTHEST if there is no center yet
};

// Return the first of the nearest among `n_centers` centers.
DEVICE_INLINE NearestCenter
nearest_center(const i64* color, const int (*centers)[N_CHANNELS], int n_centers) {
    NearestCenter nearest = {0, FARTHEST};
    for (int center = 0; center < n_centers; ++center) {
        int squared_distance = 0;
        for (int channel = 0; channel < N_CHANNELS; ++channel) {
            const i64 difference = color[channel] - centers[center][channel];
            squared_distance += difference * difference;
        }
        if (squared_distance < nearest.squared_distance) {
            nearest = {center, squared_distance};
        }
    }
    return nearest;
}

// Write each image's label map, in which every region is in one of at most `n_layers` layers, the lightest
// first. A block takes one image. Its threads share the pixels or the regions, and thread i also looks after
// cluster i.
KERNEL cluster_regions(
    const u32* pixels,       // (pixels,) RGBA
    const int* all_regions,  // (pixels,) the root of each pixel's region within its image, or −1 outside
    const i64* layout,       // (rasters, RasterField) each one's start, height and width
    i64 n_layers,
    i64* all_records,   // (pixels, N_FIELDS) scratch that starts as zeros, for the record at each root
    int* all_roots,     // (pixels,) scratch, for the list of roots
    int* all_clusters,  // (pixels,) scratch, for the cluster at each root
    u8* label_maps      // out: (pixels,) each pixel's layer, or OUTSIDE
) {
    __shared__ int centers[MAX_LAYERS][N_CHANNELS];
    __shared__ int layer_of_cluster[MAX_LAYERS];
    __shared__ int n_roots;
    __shared__ i64 cluster_sums[MAX_LAYERS][N_FIELDS];
    const Raster image(layout, blockIdx.x);
    const int size = image.size();
    const int thread = threadIdx.x;
    const int* regions = all_regions + image.start;
    i64* records = all_records + N_FIELDS * image.start;
    int* roots = all_roots + image.start;
    int* clusters = all_clusters + image.start;
    if (thread == 0) {
        n_roots = 0;
    }
    __syncthreads();

    // List the roots, and sum each region's colors and area. A thread's pixels often belong to one region, so
    // it sums them until the region changes, to save atomic additions.
    int pending_root = 0;
    i64 pending[N_FIELDS] = {};
    auto flush = [&] {
        for (int field = 0; field < N_FIELDS; ++field) {
            atomic_add(records + N_FIELDS * pending_root + field, pending[field]);
            pending[field] = 0;
        }
    };
    FOR_BLOCK_STRIDE(p, size) {
        if (regions[p] < 0) {
            continue;
        }
        if (regions[p] == p) {
            roots[atomicAdd(&n_roots, 1)] = p;
        }
        if (regions[p] != pending_root) {
            flush();
            pending_root = regions[p];
        }
        for (int channel = 0; channel < N_CHANNELS; ++channel) {
            pending[channel] += pixels[image.start + p] >> 8 * channel & 255;
        }
        pending[AREA] += 1;
    }
    flush();
    __syncthreads();

    // Turn the sums into mean colors. They are rounded to sixteenths of a level.
    FOR_BLOCK_STRIDE(i, n_roots) {
        i64* region = records + N_FIELDS * roots[i];
        for (int channel = 0; channel < N_CHANNELS; ++channel) {
            region[channel] = (16 * region[channel] + region[AREA] / 2) / region[AREA];
        }
    }

    // Seed by a greedy k-means++. The next center is the first region with the greatest product of its area
    // and its squared distance from the centers so far. There are fewer centers than layers if the distinct
    // colors run out.
    int n_centers = 0;
    for (; n_centers < n_layers; ++n_centers) {
        i64 own_best_gain = 0;
        int own_best_root = size;
        FOR_BLOCK_STRIDE(i, n_roots) {
            const i64* region = records + N_FIELDS * roots[i];
            const int squared_distance = nearest_center(region, centers, n_centers).squared_distance;
            const i64 gain = region[AREA] * squared_distance;
            if (gain > own_best_gain || (gain == own_best_gain && roots[i] < own_best_root)) {
                own_best_gain = gain;
                own_best_root = roots[i];
            }
        }
        const i64 best_gain = block_reduce(own_best_gain, Max());
        const int best_root = block_reduce(own_best_gain == best_gain ? own_best_root : size, Min());
        if (best_gain == 0) {
            break;
        }
        if (thread < N_CHANNELS) {
            centers[n_centers][thread] = records[N_FIELDS * best_root + thread];
        }
        __syncthreads();
    }

    // Run Lloyd's algorithm until no center moves.
    for (int round = 0; round < MAX_ROUNDS; ++round) {
        if (thread < n_centers) {
            for (int field = 0; field < N_FIELDS; ++field) {
                cluster_sums[thread][field] = 0;
            }
        }
        __syncthreads();

        // Assign each region to its nearest center.
        FOR_BLOCK_STRIDE(i, n_roots) {
            const i64* region = records + N_FIELDS * roots[i];
            const int cluster = nearest_center(region, centers, n_centers).index;
            clusters[roots[i]] = cluster;
            for (int channel = 0; channel < N_CHANNELS; ++channel) {
                atomic_add(&cluster_sums[cluster][channel], region[channel] * region[AREA]);
            }
            atomic_add(&cluster_sums[cluster][AREA], region[AREA]);
        }
        __syncthreads();

        // Move each center to the mean color of its regions, if it has any.
        int has_moved = 0;
        if (thread < n_centers && cluster_sums[thread][AREA]) {
            const i64* sums = cluster_sums[thread];
            for (int channel = 0; channel < N_CHANNELS; ++channel) {
                const int mean = (sums[channel] + sums[AREA] / 2) / sums[AREA];
                has_moved |= mean != centers[thread][channel];
                centers[thread][channel] = mean;
            }
        }
        if (!__syncthreads_or(has_moved)) {
            break;
        }
    }

    // A cluster's layer is the number of lighter clusters. Of two equally light ones the first goes first,
    // and empty ones last. Luma has the weights of BT.601, in thousandths.
    auto luma_of = [&](int cluster) {
        const int* rgb = centers[cluster];
        return cluster_sums[cluster][AREA] ? 299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] : -1;
    };
    if (thread < n_centers) {
        layer_of_cluster[thread] = 0;
        for (int other = 0; other < n_centers; ++other) {
            layer_of_cluster[thread] +=
                luma_of(other) > luma_of(thread) || (luma_of(other) == luma_of(thread) && other < thread);
        }
    }
    __syncthreads();

    FOR_BLOCK_STRIDE(p, size) {
        label_maps[image.start + p] = regions[p] < 0 ? OUTSIDE : layer_of_cluster[clusters[regions[p]]];
    }
}
