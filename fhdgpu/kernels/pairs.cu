// Force sums between two crisp objects, for any forces. Twin of cpu/pairs.py and cpu/laws.py.
// A block takes one pair and one family of lines at a time: it counts the pixel pairs at each distance, then
// weighs them for each force.
#include "prelude.cuh"
#include "lines.cuh"
#include "overlaps.cuh"
#include "potentials.cuh"
#include "views.cuh"
#include "run_ends.cuh"

#pragma python from fhdgpu.backends.pairs import SQUARED_DIAMETER_PER_AREA

constexpr int NEARBY = 576;  // rows of scratch up to this long are in shared memory

// The first `n_used` blocks along x list one object's outline each. The others sum the areas that a hybrid
// force needs, which spares those a launch.
KERNEL prepare_pairs(
    const u8* values,
    const i64* layout,
    const i64* used,
    i64 n_used,
    const i64* starts,
    u32* outlines,
    short* outside,
    u32* sizes,
    const i64* pairs,
    double* areas) {
    const i64 sum = blockIdx.x - n_used;
    if (sum < 0) {
        list_outline(values, layout, used, starts, outlines, outside, sizes);
    } else if (blockIdx.y == 0) {
        sum_overlap(values, layout, pairs, sum / 3, sum % 3, areas);
    }
}

DEVICE_INLINE double hybrid_weight(int d, double t0) {
    if (d >= 1 && d <= t0 - 1) {
        return 1 / (t0 * t0);
    }
    return hybrid_potential(d + 1, t0) - 2 * hybrid_potential(d, t0) + hybrid_potential(d - 1, t0);
}

// The distance t0 / m within which a pair's hybrid force is constant, from the areas of both objects and
// their overlap.
DEVICE_INLINE double hybrid_cap(const double* areas, double size_share, double overlap_share) {
    const double smaller = sqrt(minimum(areas[0], areas[1]) * SQUARED_DIAMETER_PER_AREA);
    const double overlap = sqrt(areas[2] * SQUARED_DIAMETER_PER_AREA);
    return maximum(size_share * smaller, overlap_share * overlap);
}

// `scratch` has three rows of `room` for each block. Each sum is multiplied by its entry of `scales`.
KERNEL __launch_bounds__(PAIR_THREADS, 512 / PAIR_THREADS) pair_forces(
    const i64* layout,
    const u32* outlines,
    const short* outside,
    const i64* starts,
    const u32* sizes,
    const i64* pairs,
    i64 n_pairs,
    const i64* axes,
    const double* slopes,
    const i64* bins,
    const double* strides,
    i64 n_families,
    const double* weights,
    i64 reach,
    const bool* hybrid,
    i64 n_forces,
    const double* scales,
    const double* areas,
    double size_share,
    double overlap_share,
    double* scratch,
    i64 room,
    double* sums) {
    __shared__ double nearby[3 * NEARBY];
    const int n_directions = 2 * n_families;
    for (i64 job = blockIdx.x; job < n_pairs * n_families; job += gridDim.x) {
        const i64 number = job / n_families;
        const i64* pair = pairs + 8 * number;
        const int family = job % n_families;
        const int forward = bins[family];
        const int backward = (forward + n_directions / 2) % n_directions;
        const double slope = slopes[family];
        double* histograms = sums + number * n_forces * n_directions;

        // Find the lines that cross both boxes. Without any, both directions have no force.
        View a(layout, pair, 0, axes[family], slope);
        View b(layout, pair, 1, axes[family], slope);
        const int lowest = maximum(a.lowest, b.lowest);
        const int n_lines = minimum(a.highest, b.highest) - lowest + 1;
        if (n_lines <= 0) {
            FOR_BLOCK_STRIDE(force, n_forces) {
                histograms[force * n_directions + forward] = 0;
                histograms[force * n_directions + backward] = 0;
            }
            continue;
        }

        // Count the pixel pairs at each distance.
        const int size = a.length + b.length + 1;
        double* counts = size <= NEARBY ? nearby : scratch + 3 * room * blockIdx.x;
        int* places = (int*)(counts + 2 * size);
        __syncthreads();
        a.place(places, slope);
        b.place(places + a.length + 2, slope);
        auto outline = [&](int side) {
            return Outline{outlines + starts[pair[side]], outside + starts[pair[side]], sizes[pair[side]]};
        };
        count_by_run_ends(
            a, b, outline(0), outline(1), lowest, lowest + n_lines - 1, size, (int*)(counts + size), counts);
        __syncthreads();

        // A warp weighs the counts for one force. Positive distances go forward, and negative ones backward.
        const int nearest = a.first - b.first - b.length;
        for (int force = threadIdx.x / 32; force < n_forces; force += blockDim.x / 32) {
            const double t0 =
                hybrid[force] ? hybrid_cap(areas + 3 * number, size_share, overlap_share) * strides[forward]
                              : 0;
            double ahead = 0;
            double behind = 0;
            for (int i = threadIdx.x % 32; i < size; i += 32) {
                if (!(counts[i] > 0)) {
                    continue;  // so that 0 · inf is 0
                }
                const int d = nearest + i;
                const int apart = absolute(d);
                const bool capped = t0 > 0 && apart < (i64)t0 + 2;
                const double term = counts[i] * (capped ? hybrid_weight(apart, t0)
                                                        : weights[force * (2 * reach + 1) + reach + apart]);
                if (d >= 0) {
                    ahead += term;
                }
                if (d <= 0) {
                    behind += term;
                }
            }
            ahead = warp_reduce(ahead, Sum());
            behind = warp_reduce(behind, Sum());
            if (threadIdx.x % 32 != 0) {
                continue;
            }
            const int row = force * n_directions;
            histograms[row + forward] = ahead * scales[row + forward];
            histograms[row + backward] = behind * scales[row + backward];
        }
    }
}
