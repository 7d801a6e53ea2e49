// From filtered colors to regions: connect, fuse twice, then merge small regions until none is left.
// Twin of cpu/regions.py. A block owns one image, and its threads own pixels; a barrier parts each
// round's reading from its joining. Bound by the latency of atomics and of walks to roots.
#include "prelude.cuh"
#include "union_find.cuh"

#pragma python from fhdgpu.backends.segmentation import SAME_COLOR
#pragma python from fhdgpu.backends.tables import FIXED

DEVICE_INLINE i64 apart(const short* means, int a, int b, int doubling) {
    const i64 dl = means[4 * a] - means[4 * b], du = means[4 * a + 1] - means[4 * b + 1],
              dv = means[4 * a + 2] - means[4 * b + 2];
    return dl * dl * doubling + du * du + dv * dv;
}

// Every two 4-adjacent pixels of different regions, both ways round.
template <typename Visit>
DEVICE_INLINE void for_neighbors(const int* regions, int size, int width, Visit visit) {
    FOR_BLOCK_STRIDE(p, size) {
        for (int side = 0; side < 2 && regions[p] >= 0; ++side) {
            if (side ? p < width : p % width == 0) {
                continue;
            }
            const int a = regions[p], b = regions[side ? p - width : p - 1];
            if (b >= 0 && a != b) {
                visit(a, b), visit(b, a);
            }
        }
    }
}

KERNEL __launch_bounds__(WIDE, 1) merge_regions(
    const short* all_modes,
    const i64* layout,
    i64 range_radius,
    i64 min_size,
    i64 by_first,
    int* all_regions,
    int* all_parents,
    i64* all_sums,
    short* all_means,
    i64* all_closest) {
    const Raster image(layout, blockIdx.x);
    const int size = image.size(), width = image.width;
    const short* modes = all_modes + 4 * image.start;
    int *regions = all_regions + image.start, *parents = all_parents + image.start;
    i64 *sums = all_sums + 4 * image.start, *closest = all_closest + image.start;
    short* means = all_means + 4 * image.start;

    FOR_BLOCK_STRIDE(p, size) {
        parents[p] = p, regions[p] = modes[4 * p + 3] ? p : -1;
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(p, size) {
        for (int side = 0; side < 4 && regions[p] >= 0; ++side) {
            const int x = p % width, q = side == 3 ? p - 1 : p - width + side - 1;
            if ((p < width && side < 3) || (x == 0 && side % 3 == 0) || (x == width - 1 && side == 2) ||
                regions[q] < 0) {
                continue;
            }
            int differs = 0;
            for (int c = 0; c < 3; ++c) {
                differs = maximum(differs, absolute(modes[4 * p + c] - modes[4 * q + c]));
            }
            if (differs < SAME_COLOR) {
                join(parents, p, q);
            }
        }
    }

    __syncthreads();
    FOR_BLOCK_STRIDE(p, size) {
        const int model = by_first ? find(parents, p) : p;
        for (int c = 0; c < 4; ++c) {
            sums[4 * p + c] = modes[4 * model + c];
        }
    }

    for (int round = 0;; ++round) {
        __syncthreads();
        // Former roots hand their sums to their new ones, and every pixel learns its region.
        FOR_BLOCK_STRIDE(p, size) {
            if (regions[p] < 0) {
                continue;
            }
            const int root = find(parents, regions[p]);
            if (regions[p] == p && root != p) {
                for (int c = 0; c < 4; ++c) {
                    atomic_add(sums + 4 * root + c, sums[4 * p + c]);
                }
            }
            regions[p] = root;
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(p, size) {
            if (regions[p] != p) {
                continue;
            }
            for (int c = 0; c < 3; ++c) {
                means[4 * p + c] = __double2int_rn((double)sums[4 * p + c] / sums[4 * p + 3]);
            }
            closest[p] = I64_MAX;
        }
        __syncthreads();
        if (round < 2) {
            for_neighbors(regions, size, width, [&](int a, int b) {
                const int doubling = minimum(means[4 * a], means[4 * b]) > 80 * FIXED ? 4 : 1;
                if (a < b && 4 * apart(means, a, b, doubling) < range_radius * range_radius) {
                    join(parents, a, b);
                }
            });
            continue;
        }
        // Ties go by what the neighbor is, not where, so that turning changes nothing.
        auto rank = [&](int small, int other) {
            const short* color = means + 4 * other;
            const i64 mark = ((color[0] * 40503LL + color[1]) * 40503 + color[2]) * 613 + sums[4 * other + 3];
            return apart(means, small, other, 1) << 32 | (mark & 0xffffffff);
        };
        for_neighbors(regions, size, width, [&](int a, int b) {
            if (sums[4 * a + 3] < min_size) {
                atomicMin(closest + a, rank(a, b));
            }
        });
        __syncthreads();
        int merged = 0;
        for_neighbors(regions, size, width, [&](int a, int b) {
            if (closest[a] == rank(a, b)) {
                join(parents, a, b), merged = 1;
            }
        });
        if (!__syncthreads_or(merged)) {
            return;
        }
    }
}
