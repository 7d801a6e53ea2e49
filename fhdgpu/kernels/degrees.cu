// What force histograms say about directions: their circular mean, and Matsakis and Wendling's degrees.
// Twin of cpu/degrees.py. A warp owns one histogram (blockIdx.x) and one angle (blockIdx.y). Bound by memory.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.relations import Summary, DegreeColumn

// Calls `visit` with each bin's row of the table and its effective force. The contradicting forces of a side
// come first, and their moment is paid off by the least favorable supporting ones.
template <typename Visit>
DEVICE_INLINE void for_effective_forces(
    const double* histogram, const double* terms, int n_terms, Visit visit) {
    for (int side = 0; side < 2; ++side) {
        double carried = 0;
        for (int first = 0; first < n_terms; first += 32) {
            const int i = first + threadIdx.x;
            const double* term = terms + (side * n_terms + minimum(i, n_terms - 1)) * DegreeColumn::N_COLUMNS;
            const double force =
                i < n_terms ? histogram[(int)term[DegreeColumn::BIN]] * term[DegreeColumn::OWNED] : 0;
            const double balance = carried + warp_prefix_sum(force * term[DegreeColumn::ARM]);
            carried = __shfl_sync(ALL_LANES, balance, 31);
            visit(term, clamp(balance * term[DegreeColumn::INVERSE_ARM], 0.0, force));
        }
    }
}

KERNEL summarize_histograms(
    const double* histograms,
    const double* directions,
    i64 n_directions,
    const double* all_terms,
    i64 n_terms,
    double* summaries) {
    const double* histogram = histograms + blockIdx.x * n_directions;
    const double* terms = all_terms + blockIdx.y * 2 * n_terms * DegreeColumn::N_COLUMNS;
    double* summary = summaries + (i64)blockIdx.x * (Summary::FIRST_DEGREE + gridDim.y);

    // Add up the forces, as numbers and as vectors.
    double total = 0;
    double x = 0;
    double y = 0;
    FOR_BLOCK_STRIDE(k, n_directions) {
        total += histogram[k];
        x += histogram[k] * directions[2 * k];
        y += histogram[k] * directions[2 * k + 1];
    }
    total = warp_reduce(total, Sum());
    x = warp_reduce(x, Sum());
    y = warp_reduce(y, Sum());

    // Add up the effective forces, and find their level near the direction.
    double effective = 0;
    double level = 0;
    for_effective_forces(histogram, terms, n_terms, [&](const double* term, double force) {
        effective += force;
        level += force * term[DegreeColumn::WINDOW];
    });
    effective = warp_reduce(effective, Sum());
    level = warp_reduce(level, Sum());

    // What rises above that level pulls their mean away from the direction.
    double moment = 0;
    for_effective_forces(histogram, terms, n_terms, [&](const double* term, double force) {
        moment += maximum(force - level, 0.0) * term[DegreeColumn::OFFSET];
    });
    moment = warp_reduce(moment, Sum());

    if (threadIdx.x != 0) {
        return;
    }
    const bool is_usable = total > 0 && total < infinity();
    const double quarter_turn = 1.5707963267948966;
    summary[Summary::FIRST_DEGREE + blockIdx.y] =
        is_usable ? maximum(effective - absolute(moment) / quarter_turn, 0.0) / total : 0;
    if (blockIdx.y != 0) {
        return;
    }
    summary[Summary::TOTAL] = total;
    summary[Summary::MEAN_X] = is_usable ? x / total : 0;
    summary[Summary::MEAN_Y] = is_usable ? y / total : 0;
}
