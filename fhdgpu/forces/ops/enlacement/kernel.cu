// How much of an argument has the referent on both sides of it, along digital lines. Twin of cpu.py.
//
// A block takes one pair (blockIdx.x) and one family of lines (blockIdx.y), and a thread
// walks along whole lines. VALUE is u8 for crisp objects, or double for memberships. The speed is bound by
// loads, two for each pixel.
//
// A pair is an *argument*, the object that is located, and a *referent*, from which it is seen. Its row of
// `pairs` has both objects' indices, the top and left of each in the *joint box*, a rectangle around both,
// and that box's height and width. A *family* is the parallel digital lines of one direction, which cover
// each pixel once. At each *step* they advance by one row (axis 0) or column (axis 1), and shift sideways by
// their slope. A *crisp* object is a mask of zeros and ones, and a *membership* is a value from 0 to 1.
#include "runtime/cuda/prelude.cuh"
#include "forces/ops/lines.cuh"
#include "forces/ops/placed_pairs.cuh"
#include "forces/ops/pair_forces/views.cuh"

#pragma python from fhdgpu.forces.ops import Enclosure

// One object of a pair with its pixels, seen along a family of lines.
struct PlacedObject : LineView {
    const VALUE* values;

    DEVICE_INLINE PlacedObject(
        const VALUE* all_values, const i64* layout, const PlacedPair& pair, int role, int axis, double slope)
        : LineView(layout, pair, role, axis, slope),
          values(all_values + Raster(layout, pair.object(role)).start) {}

    // Return the object's value at a step and a position of the joint box, which is 0 outside its bounding
    // box.
    DEVICE_INLINE VALUE at(int step, int position) const {
        // Negative differences wrap around, so one unsigned comparison checks both ends.
        const u32 own_step = step - first_step;
        const u32 own_position = position - offset;
        if (own_step >= (u32)length || own_position >= (u32)across) {
            return 0;
        }
        return values[axis ? own_position * length + own_step : own_step * across + own_position];
    }
};

// Sum b[q] · a[p] · b[s] over all points q < p < s of each line, where a is the argument and b the referent.
KERNEL enlacement_sums(
    const VALUE* values,   // (pixels,)
    const i64* layout,     // (rasters, RasterField) each one's start, height and width
    const i64* pairs,      // (pairs, PairColumn)
    const i64* axes,       // (families,) the axis along which each family's lines advance
    const double* slopes,  // (families,)
    double* sums           // out: (pairs, families)
) {
    const PlacedPair pair(pairs, blockIdx.x);
    const double slope = slopes[blockIdx.y];
    const PlacedObject argument(values, layout, pair, ARGUMENT, axes[blockIdx.y], slope);
    const PlacedObject referent(values, layout, pair, REFERENT, axes[blockIdx.y], slope);

    // Keep running sums over the subsequences b, b a and b a b of the line so far. Each extends the one
    // before it.
    double sum_bab = 0;
    FOR_BLOCK_STRIDE(line, argument.highest_line - argument.lowest_line + 1) {
        double sum_b = 0;
        double sum_ba = 0;
        for (int step = referent.first_step; step < referent.first_step + referent.length; ++step) {
            const int position = argument.lowest_line + line + line_shift(step, argument.n_steps, slope);
            const double b = referent.at(step, position);
            sum_bab += b * sum_ba;
            sum_ba += argument.at(step, position) * sum_b;
            sum_b += b;
        }
    }
    sum_bab = block_reduce(sum_bab, Sum());
    if (threadIdx.x == 0) {
        sums[(i64)blockIdx.x * gridDim.y + blockIdx.y] = sum_bab;
    }
}

// Count the pixels of a crisp argument that lie between the referent's first and last pixel on their line
// (ENCLOSED), and those whose line meets the referent at all (MET).
KERNEL raster_enclosure(
    const VALUE* values,   // (pixels,)
    const i64* layout,     // (rasters, RasterField) each one's start, height and width
    const i64* pairs,      // (pairs, PairColumn)
    const i64* axes,       // (families,) the axis along which each family's lines advance
    const double* slopes,  // (families,)
    double* counts         // out: (pairs, families, Enclosure)
) {
    const PlacedPair pair(pairs, blockIdx.x);
    const double slope = slopes[blockIdx.y];
    const PlacedObject argument(values, layout, pair, ARGUMENT, axes[blockIdx.y], slope);
    const PlacedObject referent(values, layout, pair, REFERENT, axes[blockIdx.y], slope);
    i64 n_enclosed = 0;
    i64 n_met = 0;
    FOR_BLOCK_STRIDE(line, argument.highest_line - argument.lowest_line + 1) {
        // Argument pixels after the referent's first pixel are pending, and become enclosed at its next
        // pixel.
        bool has_met_referent = false;
        int n_on_line = 0;
        int n_pending = 0;
        for (int step = 0; step < argument.n_steps; ++step) {
            const int position = argument.lowest_line + line + line_shift(step, argument.n_steps, slope);
            const bool in_argument = argument.at(step, position);
            const bool in_referent = referent.at(step, position);
            has_met_referent |= in_referent;
            n_on_line += in_argument;
            n_pending += in_argument && has_met_referent;
            if (in_referent) {
                n_enclosed += n_pending;
                n_pending = 0;
            }
        }
        if (has_met_referent) {
            n_met += n_on_line;
        }
    }
    n_enclosed = block_reduce(n_enclosed, Sum());
    n_met = block_reduce(n_met, Sum());
    if (threadIdx.x == 0) {
        double* result = counts + Enclosure::COUNT * ((i64)blockIdx.x * gridDim.y + blockIdx.y);
        result[Enclosure::ENCLOSED] = n_enclosed;
        result[Enclosure::MET] = n_met;
    }
}
