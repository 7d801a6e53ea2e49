// How much of one raster has another on both sides, along digital lines. Twin of cpu/enlacement.py.
// A block owns one pair (blockIdx.x) and one family of lines (blockIdx.y), and a thread walks along whole
// lines. VALUE is u8 for crisp objects, or double for memberships. Bound by loads, two for each pixel.
#include "prelude.cuh"
#include "lines.cuh"

#pragma python from fhdgpu.backends.relations import Enclosure

// One object of a pair, addressed by the lines and steps of their joint box.
struct Placed {
    const VALUE* values;
    int first, length;   // the steps that its box covers
    int offset, across;  // the same across the lines
    int step_stride, line_stride;

    DEVICE_INLINE Placed(const VALUE* all, const i64* layout, const i64* pair, int side, int axis) {
        const Raster box(layout, pair[side]);
        values = all + box.start;
        first = pair[2 + 2 * side + axis];
        offset = pair[3 + 2 * side - axis];
        length = axis ? box.width : box.height;
        across = axis ? box.height : box.width;
        step_stride = axis ? 1 : box.width;
        line_stride = axis ? box.width : 1;
    }

    DEVICE_INLINE VALUE at(int step, int place) const {
        const u32 own_step = step - first;
        const u32 own_place = place - offset;
        if (own_step >= (u32)length || own_place >= (u32)across) {
            return 0;
        }
        return values[own_step * step_stride + own_place * line_stride];
    }
};

// The lines of one family that cross the argument's box, and the steps of the joint box.
struct Family {
    Placed a, b;
    double slope;
    int n_steps, lowest, n_lines;

    DEVICE_INLINE Family(const VALUE* values, const i64* layout, const i64* pair, int axis, double own_slope)
        : a(values, layout, pair, 0, axis),
          b(values, layout, pair, 1, axis),
          slope(own_slope),
          n_steps(pair[6 + axis]) {
        const int one = line_shift(a.first, n_steps, slope);
        const int other = line_shift(a.first + a.length - 1, n_steps, slope);
        lowest = a.offset - maximum(one, other);
        n_lines = a.across + absolute(one - other);
    }

    DEVICE_INLINE int place(int line, int step) const {
        return lowest + line + line_shift(step, n_steps, slope);
    }
};

KERNEL enlacement_sums(
    const VALUE* values,
    const i64* layout,
    const i64* pairs,
    const i64* axes,
    const double* slopes,
    double* sums) {
    const Family family(values, layout, pairs + 8 * (i64)blockIdx.x, axes[blockIdx.y], slopes[blockIdx.y]);

    // Count the sequences b, b a and b a b that each line has had so far.
    double triples = 0;
    FOR_BLOCK_STRIDE(line, family.n_lines) {
        double singles = 0;
        double doubles = 0;
        for (int step = family.b.first; step < family.b.first + family.b.length; ++step) {
            const int place = family.place(line, step);
            const double b = family.b.at(step, place);
            triples += b * doubles;
            doubles += family.a.at(step, place) * singles;
            singles += b;
        }
    }
    triples = block_reduce(triples, Sum());
    if (threadIdx.x == 0) {
        sums[(i64)blockIdx.x * gridDim.y + blockIdx.y] = triples;
    }
}

KERNEL raster_enclosure(
    const VALUE* values,
    const i64* layout,
    const i64* pairs,
    const i64* axes,
    const double* slopes,
    double* counts) {
    const Family family(values, layout, pairs + 8 * (i64)blockIdx.x, axes[blockIdx.y], slopes[blockIdx.y]);
    i64 enclosed = 0;
    i64 met = 0;
    FOR_BLOCK_STRIDE(line, family.n_lines) {
        // The argument's pixels since the referent began count as enclosed once the referent comes again.
        bool has_met = false;
        int length = 0;
        int pending = 0;
        for (int step = 0; step < family.n_steps; ++step) {
            const int place = family.place(line, step);
            const bool in_a = family.a.at(step, place);
            const bool in_b = family.b.at(step, place);
            has_met |= in_b;
            length += in_a;
            pending += in_a && has_met;
            if (!in_b) {
                continue;
            }
            enclosed += pending;
            pending = 0;
        }
        if (has_met) {
            met += length;
        }
    }
    enclosed = block_reduce(enclosed, Sum());
    met = block_reduce(met, Sum());
    if (threadIdx.x != 0) {
        return;
    }
    double* own = counts + 2 * ((i64)blockIdx.x * gridDim.y + blockIdx.y);
    own[Enclosure::ENCLOSED] = enclosed;
    own[Enclosure::MET] = met;
}
