// χ² between FHDs of LAYERS layers that are first matched by their shape histograms, for the least total
// if OPTIMAL, else greedily. Twin of cpu/matching.py.
// A warp owns a pair: its lanes take the histograms to compare, and lane 0 the matching between.
// Bound by the first-level cache.
#include "prelude.cuh"
#include "terms.cuh"

constexpr int N = LAYERS, EVERYTHING = OPTIMAL ? (1 << N) - 1 : 0;

DEVICE_INLINE double chi2(const REAL* x, const REAL* y, int count, bool plainly) {
    if (plainly) {
        return plain_run(x, y, count);
    }
    float sum = 0;
    for (int c = 0; c < count; c += CHUNK) {
        sum += fast_chunk(x + c, y + c, minimum(CHUNK, count - c));
    }
    return sum;
}

// Fills `partners`, and returns the sum of their costs.
DEVICE_INLINE double match(const double* costs, double* rest, int* partners) {
    rest[EVERYTHING] = 0;
    for (int taken = EVERYTHING - 1; taken >= 0; --taken) {
        double least = infinity();
        for (int b = 0; b < N; ++b) {
            if (!(taken >> b & 1)) {
                least = minimum(least, costs[__popc(taken) * N + b] + rest[taken | 1 << b]);
            }
        }
        rest[taken] = least;
    }
    double sum = 0;
    u32 taken = 0;
    for (int a = 0; a < N; ++a) {
        int best = -1;
        double least = 0;
        for (int b = 0; b < N; ++b) {
            if (taken >> b & 1) {
                continue;
            }
            const double cost = costs[a * N + b] + (OPTIMAL ? rest[(taken | 1u << b) & EVERYTHING] : 0);
            if (best < 0 || cost < least) {
                best = b, least = cost;
            }
        }
        partners[a] = best, taken |= 1u << best, sum += costs[a * N + best];
    }
    return sum;
}

constexpr int WARPS = 4;

KERNEL __launch_bounds__(32 * WARPS) matched_distances(
    const REAL* x,
    const double* min_trusted,
    const REAL* y,
    i64 width,
    const i64* firsts,
    const i64* seconds,
    i64 count,
    double shape_weight,
    double spatial_weight,
    REAL* out) {
    __shared__ double costs[WARPS][N * N], rest[WARPS][EVERYTHING + 1];
    __shared__ int partners[WARPS][N];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, size = width / (N * (N + 1) / 2),
              half = size / 2;
    const i64 pair = (i64)blockIdx.x * WARPS + warp;
    if (pair >= count) {
        return;
    }
    const REAL *own = x + firsts[pair] * width, *other = y + seconds[pair] * width;
    auto spatial_row = [](int a, int b) {
        return (a + 1) * N - a * (a + 3) / 2 + b - 1;
    };
    for (int plainly = sizeof(REAL) > 4; plainly < 2; ++plainly) {
        double checksum = 0, sum = 0;
        for (int i = lane; i < N * N; i += 32) {
            checksum += costs[warp][i] = chi2(own + i / N * size, other + i % N * size, size, plainly);
        }
        __syncwarp();
        if (lane == 0) {
            sum = shape_weight * match(costs[warp], rest[warp], partners[warp]);
        }
        __syncwarp();
        for (int i = lane; i < 2 * N * N; i += 32) {
            const int a = i / 2 / N, b = i / 2 % N, p = partners[warp][a], q = partners[warp][b];
            // A pair whose order flips is rolled by half a turn.
            if (a < b) {
                sum += spatial_weight * chi2(
                                            own + spatial_row(a, b) * size + i % 2 * half,
                                            other + spatial_row(minimum(p, q), maximum(p, q)) * size +
                                                (i + (p > q)) % 2 * half,
                                            half, plainly);
            }
        }
        sum = warp_reduce(sum, Sum()), checksum = warp_reduce(checksum, Sum());
        if (lane == 0) {
            out[pair] = sum;
        }
        if (checksum < infinity() && is_trusted(sum, min_trusted[firsts[pair]])) {
            break;
        }
    }
}
