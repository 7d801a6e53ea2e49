// Turning *modes*, the L*u*v* colors at which mean shift leaves the pixels, into regions. The steps are those
// of EDISON, the reference implementation of mean-shift segmentation. Twin of cpu.py.
//
// Pixels of one mode are connected, similar neighbors are fused, and small regions are merged into a
// neighbor. Regions are the sets of a union-find over the pixels, and are known by their first pixel, the
// *root*. Each round decides on the colors of the round before, so the order of its joins does not matter.
// The speed is bound by the latency of atomic operations and of walking to the roots.
#include "runtime/cuda/prelude.cuh"
#include "runtime/cuda/union_find.cuh"

#pragma python from fhdgpu.layers.ops.color_tables import FIXED
#pragma python from fhdgpu.layers.ops.mean_shift import DOUBLING_LIGHTNESS
#pragma python from fhdgpu.layers.ops.merge_regions import SAME_COLOR, FUSING_ROUNDS

// The fields of a mode, of a region's sums, and of its mean. A mode's AREA is 1 inside the object, and 0
// outside.
enum { L, U, V, AREA, N_FIELDS };
constexpr int N_CHANNELS = AREA;
constexpr int NO_REGION = -1;

// Return the squared L*u*v* distance between the mean colors of two regions, with a weight on the term of L*.
DEVICE_INLINE i64 squared_distance(const short* means, int a, int b, int lightness_weight) {
    const i64 dl = means[N_FIELDS * a + L] - means[N_FIELDS * b + L];
    const i64 du = means[N_FIELDS * a + U] - means[N_FIELDS * b + U];
    const i64 dv = means[N_FIELDS * a + V] - means[N_FIELDS * b + V];
    return dl * dl * lightness_weight + du * du + dv * dv;
}

// Call `visit(a, b)` and `visit(b, a)` for every two 4-adjacent pixels in different regions a and b.
// The block's threads share the pixels.
template <typename Visit>
DEVICE_INLINE void for_adjacent_regions(const int* regions, int size, int width, Visit visit) {
    FOR_BLOCK_STRIDE(p, size) {
        // Look to the left, and then up.
        for (int looks_up = 0; looks_up < 2 && regions[p] >= 0; ++looks_up) {
            const bool is_at_border = looks_up ? p < width : p % width == 0;
            if (is_at_border) {
                continue;
            }
            const int a = regions[p];
            const int b = regions[looks_up ? p - width : p - 1];
            if (b >= 0 && a != b) {
                visit(a, b);
                visit(b, a);
            }
        }
    }
}

// Join every two 8-adjacent pixels of the object whose modes differ by less than SAME_COLOR in each channel.
// The block's threads share the pixels.
DEVICE_INLINE void connect_equal_modes(
    const short* modes, const int* regions, int size, int width, int* parents) {
    enum { ABOVE_LEFT, ABOVE, ABOVE_RIGHT, LEFT, N_EARLIER_NEIGHBORS };
    FOR_BLOCK_STRIDE(p, size) {
        for (int side = 0; side < N_EARLIER_NEIGHBORS && regions[p] >= 0; ++side) {
            // Skip a neighbor that is beyond the image or outside the object.
            const int x = p % width;
            const int neighbor = side == LEFT ? p - 1 : p - width + side - ABOVE;
            const bool is_over_top = p < width && side != LEFT;
            const bool is_past_left = x == 0 && (side == ABOVE_LEFT || side == LEFT);
            const bool is_past_right = x == width - 1 && side == ABOVE_RIGHT;
            if (is_over_top || is_past_left || is_past_right || regions[neighbor] < 0) {
                continue;
            }

            int difference = 0;
            for (int channel = 0; channel < N_CHANNELS; ++channel) {
                difference = maximum(
                    difference,
                    absolute(modes[N_FIELDS * p + channel] - modes[N_FIELDS * neighbor + channel]));
            }
            if (difference < SAME_COLOR) {
                join(parents, p, neighbor);
            }
        }
    }
}

// Segment each image into regions from its pixels' modes.
// A block takes one image, and its threads share the pixels. Barriers separate each round's reading from its
// joining.
KERNEL __launch_bounds__(WIDE, 1) merge_regions(
    const short* all_modes,  // (pixels, N_FIELDS) from mean_shift/kernel.cu, in 1/FIXED
    const i64* layout,       // (rasters, RasterField) each one's start, height and width
    i64 range_radius,        // mean shift's radius in color, in 1/FIXED of a unit
    i64 min_size,            // regions with fewer pixels are merged into a neighbor
    i64 by_first,  // if 1, connected pixels of one mode start with their first pixel's color, not their mean
    int* all_regions,    // out: (pixels,) the root of each pixel's region within its image, or NO_REGION
    int* all_parents,    // (pixels,) scratch, for the union-find
    i64* all_sums,       // (pixels, N_FIELDS) scratch, for the sums at each root
    short* all_means,    // (pixels, N_FIELDS) scratch, for the mean color at each root
    i64* all_best_ranks  // (pixels,) scratch, for the rank of each small region's closest neighbor
) {
    const Raster image(layout, blockIdx.x);
    const int size = image.size();
    const int width = image.width;
    const short* modes = all_modes + N_FIELDS * image.start;
    int* regions = all_regions + image.start;
    int* parents = all_parents + image.start;
    i64* sums = all_sums + N_FIELDS * image.start;
    i64* best_ranks = all_best_ranks + image.start;
    short* means = all_means + N_FIELDS * image.start;

    // Each pixel of the object starts as a region, and is joined with its neighbors of the same mode.
    FOR_BLOCK_STRIDE(p, size) {
        parents[p] = p;
        regions[p] = modes[N_FIELDS * p + AREA] ? p : NO_REGION;
    }
    __syncthreads();
    connect_equal_modes(modes, regions, size, width, parents);
    __syncthreads();

    // Each pixel's sums start as one mode, with its AREA of 1: its own mode, or with `by_first` that of its
    // root. The first round adds them up at the roots, so with `by_first` a region's mean is its root's mode.
    FOR_BLOCK_STRIDE(p, size) {
        const int source = by_first ? find_root(parents, p) : p;
        for (int field = 0; field < N_FIELDS; ++field) {
            sums[N_FIELDS * p + field] = modes[N_FIELDS * source + field];
        }
    }

    for (int round = 0;; ++round) {
        // Apply the last joins: former roots hand their sums to their new roots, and every pixel learns its
        // region.
        __syncthreads();
        FOR_BLOCK_STRIDE(p, size) {
            if (regions[p] < 0) {
                continue;
            }
            const int root = find_root(parents, regions[p]);
            if (regions[p] == p && root != p) {
                for (int field = 0; field < N_FIELDS; ++field) {
                    atomic_add(sums + N_FIELDS * root + field, sums[N_FIELDS * p + field]);
                }
            }
            regions[p] = root;
        }
        __syncthreads();

        // Update each region's mean color.
        FOR_BLOCK_STRIDE(p, size) {
            if (regions[p] != p) {
                continue;
            }
            for (int channel = 0; channel < N_CHANNELS; ++channel) {
                means[N_FIELDS * p + channel] =
                    __double2int_rn((double)sums[N_FIELDS * p + channel] / sums[N_FIELDS * p + AREA]);
            }
            best_ranks[p] = I64_MAX;
        }
        __syncthreads();

        // At first, fuse the neighbors whose colors are closer than half the range radius. Between two light
        // regions, the difference in L* counts double.
        if (round < FUSING_ROUNDS) {
            for_adjacent_regions(regions, size, width, [&](int a, int b) {
                const bool are_light =
                    minimum(means[N_FIELDS * a + L], means[N_FIELDS * b + L]) > DOUBLING_LIGHTNESS * FIXED;
                if (a < b &&
                    4 * squared_distance(means, a, b, are_light ? 4 : 1) < range_radius * range_radius) {
                    join(parents, a, b);
                }
            });
            continue;
        }

        // Later, merge each small region into its closest neighbor in color. Ties are broken by a hash of the
        // neighbor's color and area rather than by its position, so that rotating the image changes nothing.
        // A *rank* has the squared distance in its upper 32 bits and the hash in its lower, and the least
        // wins. The hash's multipliers only mix the bits, but must equal the CPU's.
        auto rank_of = [&](int small, int neighbor) {
            const short* color = means + N_FIELDS * neighbor;
            const i64 hash =
                ((color[L] * 40503LL + color[U]) * 40503 + color[V]) * 613 + sums[N_FIELDS * neighbor + AREA];
            return squared_distance(means, small, neighbor, /*lightness_weight=*/1) << 32 |
                   (hash & 0xffffffff);
        };

        // One pass finds each small region's best rank, and a second joins the neighbor that has it.
        for_adjacent_regions(regions, size, width, [&](int a, int b) {
            if (sums[N_FIELDS * a + AREA] < min_size) {
                atomicMin(best_ranks + a, rank_of(a, b));
            }
        });
        __syncthreads();
        int has_merged = 0;
        for_adjacent_regions(regions, size, width, [&](int a, int b) {
            if (best_ranks[a] == rank_of(a, b)) {
                join(parents, a, b);
                has_merged = 1;
            }
        });
        if (!__syncthreads_or(has_merged)) {
            return;
        }
    }
}
