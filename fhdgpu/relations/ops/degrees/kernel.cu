// What force histograms say about directions: their circular mean, and Matsakis and Wendling's degree to
// which the argument lies in a given direction. Twin of cpu.py. The speed is bound by memory.
//
// For a direction, each bin's force either supports it or, beyond 90°, contradicts it. Think of the forces on
// one side of the direction as weights on a lever that pivots at the perpendicular. The supporting forces
// nearest to the pivot are used up in balancing the contradicting ones. What is left are the *effective*
// forces.
//
// A direction's table lists the bins on each of its two sides, the farthest first. A side with fewer bins
// ends in rows of zeros, which add nothing. The columns (`DegreeColumn`) are:
//
// - BIN: the bin's index in the histogram.
// - OWNED: the fraction of its force on this side: ½ if it points along or opposite the direction, else 1.
// - ARM: its lever arm, 90° minus its angle from the direction, in radians. It is negative beyond 90°.
// - INVERSE_ARM: 1 / ARM, but 0 at the pivot and beyond, so that no force there is effective.
// - OFFSET: its signed angle from the direction, in radians, counter-clockwise.
// - WINDOW: its weight in the mean force near the direction. It is constant up to 11.25° and falls to 0 at
//   22.5°. The weights of all bins add up to 1, unless no bin is that near.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.relations.ops.degrees import Summary, DegreeColumn

constexpr double RIGHT_ANGLE = 1.5707963267948966;

// Call `visit(row, effective_force)` for each row of one direction's (2, rows_per_side, DegreeColumn) table,
// which lists the bins of each side from the farthest to the nearest. The lanes share the rows, and every
// lane must call it.
template <typename Visit>
DEVICE_INLINE void for_effective_forces(
    const double* histogram, const double* table, int rows_per_side, Visit visit) {
    for (int side = 0; side < 2; ++side) {
        double earlier_moment = 0;
        for (int first = 0; first < rows_per_side; first += WARP_SIZE) {
            // Lanes past the table's end repeat its last row, without any force.
            const int i = first + threadIdx.x;
            const double* row =
                table + (side * rows_per_side + minimum(i, rows_per_side - 1)) * DegreeColumn::N_COLUMNS;
            const double force =
                i < rows_per_side ? histogram[(int)row[DegreeColumn::BIN]] * row[DegreeColumn::OWNED] : 0;

            // The running moment about the pivot is negative until the contradicting forces are balanced. A
            // bin's force is effective to the extent that it makes the moment positive.
            const double moment = earlier_moment + warp_prefix_sum(force * row[DegreeColumn::ARM]);
            earlier_moment = __shfl_sync(ALL_LANES, moment, LAST_LANE);
            visit(row, clamp(moment * row[DegreeColumn::INVERSE_ARM], 0.0, force));
        }
    }
}

// Compute each histogram's total, its mean unit vector, and its degree in [0, 1] for each of several angles.
// A block is one warp, and takes one histogram (blockIdx.x) and one angle (blockIdx.y). Its lanes share the
// bins.
KERNEL summarize_histograms(
    const double* histograms,  // (histograms, n_directions)
    const double* directions,  // (n_directions, 2) the bins' cosines and sines
    i64 n_directions,
    const double* tables,  // (angles, 2, rows_per_side, DegreeColumn)
    i64 rows_per_side,
    double* summaries  // out: (histograms, 3 + angles) the total, the mean's x and y, then the degrees
) {
    const double* histogram = histograms + blockIdx.x * n_directions;
    const double* table = tables + blockIdx.y * 2 * rows_per_side * DegreeColumn::N_COLUMNS;
    double* summary = summaries + (i64)blockIdx.x * (Summary::FIRST_DEGREE + gridDim.y);

    // Add up the forces, as numbers and as vectors.
    double total = 0;
    double x = 0;
    double y = 0;
    FOR_BLOCK_STRIDE(bin, n_directions) {
        total += histogram[bin];
        x += histogram[bin] * directions[2 * bin];
        y += histogram[bin] * directions[2 * bin + 1];
    }
    total = warp_reduce(total, Sum());
    x = warp_reduce(x, Sum());
    y = warp_reduce(y, Sum());

    // Add up the effective forces, and find their *level*: their weighted mean near the angle. The weights in
    // WINDOW are normalized, so the sum needs no division.
    double effective = 0;
    double level = 0;
    for_effective_forces(histogram, table, rows_per_side, [&](const double* row, double force) {
        effective += force;
        level += force * row[DegreeColumn::WINDOW];
    });
    effective = warp_reduce(effective, Sum());
    level = warp_reduce(level, Sum());

    // Forces up to that level count as pointing exactly along the angle. The excess pulls their mean away
    // from it.
    double deviation = 0;
    for_effective_forces(histogram, table, rows_per_side, [&](const double* row, double force) {
        deviation += maximum(force - level, 0.0) * row[DegreeColumn::OFFSET];
    });
    deviation = warp_reduce(deviation, Sum());

    // The degree is the effective fraction of all force, falling linearly to 0 as their mean deviates by 90°.
    // If the total is 0 or infinite, it is written as it is, and the mean and the degrees are 0.
    if (threadIdx.x != 0) {
        return;
    }
    const bool is_usable = total > 0 && total < infinity();
    summary[Summary::FIRST_DEGREE + blockIdx.y] =
        is_usable ? maximum(effective - absolute(deviation) / RIGHT_ANGLE, 0.0) / total : 0;
    if (blockIdx.y == 0) {
        summary[Summary::TOTAL] = total;
        summary[Summary::MEAN_X] = is_usable ? x / total : 0;
        summary[Summary::MEAN_Y] = is_usable ? y / total : 0;
    }
}
