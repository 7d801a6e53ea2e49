// What force histograms say about directions: their circular mean, and Matsakis and Wendling's degrees.
// Twin of cpu/degrees.py. A warp owns one histogram (blockIdx.x) and one angle (blockIdx.y). Bound by memory.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.relations import Summary, DegreeColumn

// Calls `visit` with each bin's row of the table and its effective force. The contradicting forces of a side come first,
// and their moment is paid off by the least favorable supporting ones.
template <typename Visit> STEP void for_effective_forces(const double* histogram, const double* terms, int n_terms, Visit visit) {
    for (int side = 0; side < 2; ++side) {
        double carried = 0;
        for (int first = 0; first < n_terms; first += 32) {
            const int i = first + threadIdx.x;
            const double* term = terms + (side * n_terms + lesser(i, n_terms - 1)) * N_COLUMNS;
            const double force = i < n_terms ? histogram[(int)term[BIN]] * term[OWNED] : 0;
            const double balance = carried + scan_warp(force * term[ARM]);
            carried = __shfl_sync(WARP, balance, 31);
            visit(term, clamp(balance * term[INVERSE_ARM], 0.0, force));
        }
    }
}

KERNEL summarize_histograms(
    const double* histograms, const double* directions, i64 n_directions, const double* all_terms, i64 n_terms, double* summaries
) {
    const double* histogram = histograms + blockIdx.x * n_directions;
    const double* terms = all_terms + blockIdx.y * 2 * n_terms * N_COLUMNS;
    double* summary = summaries + (i64)blockIdx.x * (FIRST_DEGREE + gridDim.y);

    // Add up the forces, as numbers and as vectors.
    double total = 0;
    double x = 0;
    double y = 0;
    FOR_BLOCK(k, n_directions) {
        total += histogram[k];
        x += histogram[k] * directions[2 * k];
        y += histogram[k] * directions[2 * k + 1];
    }
    total = across_warp(total, Add());
    x = across_warp(x, Add());
    y = across_warp(y, Add());

    // Add up the effective forces, and find their level near the direction.
    double effective = 0;
    double level = 0;
    for_effective_forces(histogram, terms, n_terms, [&](const double* term, double force) {
        effective += force;
        level += force * term[WINDOW];
    });
    effective = across_warp(effective, Add());
    level = across_warp(level, Add());

    // What rises above that level pulls their mean away from the direction.
    double moment = 0;
    for_effective_forces(histogram, terms, n_terms, [&](const double* term, double force) {
        moment += greater(force - level, 0.0) * term[OFFSET];
    });
    moment = across_warp(moment, Add());

    if (threadIdx.x != 0) return;
    const bool is_usable = total > 0 && total < infinity();
    const double quarter_turn = 1.5707963267948966;
    summary[FIRST_DEGREE + blockIdx.y] = is_usable ? greater(effective - magnitude(moment) / quarter_turn, 0.0) / total : 0;
    if (blockIdx.y != 0) return;
    summary[TOTAL] = total;
    summary[MEAN_X] = is_usable ? x / total : 0;
    summary[MEAN_Y] = is_usable ? y / total : 0;
}
