// Distances between chosen pairs of rows. A team of lanes owns a pair; see teams.cuh.
#include "prelude.cuh"
#include "terms.cuh"
#include "teams.cuh"
#include "limits.cuh"

KERNEL __launch_bounds__(GATHERERS) gathered_distances(
    const REAL* x,
    const REAL* y,
    i64 width,
    const i64* firsts,
    const i64* seconds,
    i64 count,
    const i64* edges,
    const double* weights,
    i64 n_runs,
    const double* min_trusted,
    REAL* out) {
    const i64 pair = ((i64)blockIdx.x * GATHERERS + threadIdx.x) / TEAM, own = minimum(pair, count - 1);
    const REAL *a = x + firsts[own] * width, *b = y + seconds[own] * width;
    const float total = fast_distance(a, b, edges, weights, n_runs);
    if (threadIdx.x % TEAM == 0 && pair < count) {
        out[pair] = is_trusted(total, min_trusted[firsts[own]])
                        ? total
                        : plain_distance(a, b, edges, weights, n_runs);
    }
}

// `n_found` starts as zero.
KERNEL __launch_bounds__(GATHERERS) near_among(
    const REAL* x,
    const REAL* y,
    i64 width,
    const i64* posed,
    const i64* seconds,
    i64 count,
    const i64* edges,
    const double* weights,
    i64 n_runs,
    const double* distances,
    i64 k,
    const double* margins,
    i64 n_poses,
    i64* found,
    i64* n_found) {
    const i64 pair = ((i64)blockIdx.x * GATHERERS + threadIdx.x) / TEAM, own = minimum(pair, count - 1);
    const float limit = Limits{distances, margins, k}.of((u32)posed[own] / (u32)n_poses);
    const float bound =
        fast_distance(x + posed[own] * width, y + seconds[own] * width, edges, weights, n_runs);
    const bool near = threadIdx.x % TEAM == 0 && pair < count && is_near(bound, limit);
    const i64 at = reserve(n_found, near);
    if (near) {
        found[at] = pair;
    }
}
