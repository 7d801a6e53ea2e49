// Distances between chosen pairs of rows. A team of TEAM lanes owns a pair. It copies TEAM chunks to shared
// memory, side by side as memory likes them; then each lane sums one chunk. Bound by memory.
#include "prelude.cuh"
#include "terms.cuh"
#include "limits.cuh"

constexpr int GATHERERS = 128;

// Every lane must call it, and gets its team's result.
STEP float fast_distance(const REAL* __restrict__ a, const REAL* __restrict__ b, const i64* edges, const double* weights, int n_runs) {
    __shared__ REAL xs[GATHERERS][sizeof(REAL) == 4 ? CHUNK + 1 : 1], ys[GATHERERS][sizeof(REAL) == 4 ? CHUNK + 1 : 1];
    const int member = threadIdx.x % TEAM, leader = threadIdx.x - member;
    float total = 0;
    for (int run = 0; run < n_runs && sizeof(REAL) == 4; ++run) {
        float of_run = 0;
        for (int first = edges[run], stop = edges[run + 1]; first < stop; first += TEAM * CHUNK) {
            __syncwarp();
#pragma unroll
            for (int i = 0; i < CHUNK; ++i) {
                const int c = i * TEAM + member;
                xs[leader + i * TEAM / CHUNK][c % CHUNK] = first + c < stop ? a[first + c] : 0;
                ys[leader + i * TEAM / CHUNK][c % CHUNK] = first + c < stop ? b[first + c] : 0;
            }
            __syncwarp();
            const float of_chunk = fast_chunk(xs[threadIdx.x], ys[threadIdx.x], CHUNK);
            for (int other = 0; other < TEAM; ++other) of_run = __fadd_rn(of_run, __shfl_sync(WARP, of_chunk, other, TEAM));
        }
        total = __fmaf_rn((float)weights[run], of_run, total);
    }
    return total;
}

KERNEL __launch_bounds__(GATHERERS) gathered_distances(
    const REAL* x, const REAL* y, i64 width, const i64* firsts, const i64* seconds, i64 count,
    const i64* edges, const double* weights, i64 n_runs, const double* floors, REAL* out
) {
    const i64 pair = ((i64)blockIdx.x * GATHERERS + threadIdx.x) / TEAM, own = lesser(pair, count - 1);
    const REAL *a = x + firsts[own] * width, *b = y + seconds[own] * width;
    const float total = fast_distance(a, b, edges, weights, n_runs);
    if (threadIdx.x % TEAM == 0 && pair < count) out[pair] = is_trusted(total, floors[firsts[own]]) ? total : plain_distance(a, b, edges, weights, n_runs);
}

// `n_found` starts as zero.
KERNEL __launch_bounds__(GATHERERS) near_among(
    const REAL* x, const REAL* y, i64 width, const i64* posed, const i64* seconds, i64 count, const i64* edges, const double* weights, i64 n_runs,
    const double* distances, i64 k, const double* margins, i64 n_poses, i64* found, i64* n_found
) {
    const i64 pair = ((i64)blockIdx.x * GATHERERS + threadIdx.x) / TEAM, own = lesser(pair, count - 1);
    const float limit = Limits{distances, margins, k}.of((u32)posed[own] / (u32)n_poses);
    const float bound = fast_distance(x + posed[own] * width, y + seconds[own] * width, edges, weights, n_runs);
    const bool near = threadIdx.x % TEAM == 0 && pair < count && is_near(bound, limit);
    const i64 at = reserve(n_found, near);
    if (near) found[at] = pair;
}
