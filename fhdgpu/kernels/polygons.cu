// Force histograms and enclosure of polygons, along evenly spaced lines. Twin of cpu/polygons.py.
// A block owns one pair (blockIdx.x) and one direction (blockIdx.y), and a thread one line. All threads read
// the same vertex at once. Bound by double-precision arithmetic.
#include "prelude.cuh"
#include "potentials.cuh"

#pragma python from fhdgpu.backends.relations import CONTACT_FRACTION, LINE_PHASE, POLYGON_LINES, Enclosure

// One polygon of a pair, turned about the argument's center so that the lines run along the first axis.
struct Turned {
    const double* vertices;
    const i64* successors;
    int n_vertices;
    double shift_along, shift_across, cosine, sine;

    DEVICE_INLINE Turned(
        const double* all_vertices,
        const i64* all_successors,
        const i64* starts,
        const double* extents,
        const i64* pair,
        int side,
        const double* direction) {
        const i64 number = pair[side];
        vertices = all_vertices + 2 * starts[number];
        successors = all_successors + starts[number];
        n_vertices = starts[number + 1] - starts[number];
        cosine = direction[0];
        sine = direction[1];
        const double x = extents[4 * number] - extents[4 * pair[0]];
        const double y = extents[4 * number + 1] - extents[4 * pair[0] + 1];
        shift_along = x * cosine + y * sine;
        shift_across = y * cosine - x * sine;
    }

    // Explicit fused steps give a vertex the same position in both of its edges.
    DEVICE_INLINE double along(int i) const {
        return __fma_rn(vertices[2 * i], cosine, __fma_rn(vertices[2 * i + 1], sine, shift_along));
    }
    DEVICE_INLINE double across(int i) const {
        return __fma_rn(vertices[2 * i + 1], cosine, __fma_rn(-vertices[2 * i], sine, shift_across));
    }

    // The least or greatest position across. Every thread must call it.
    template <typename Join>
    DEVICE_INLINE double extreme(Join join) const {
        double found = across(0);
        FOR_BLOCK_STRIDE(i, n_vertices) {
            found = join(found, across(i));
        }
        return block_reduce(found, join);
    }

    // 1 if the line at `level` leaves through edge i, −1 if it enters, else 0. It crosses at `crossing`.
    DEVICE_INLINE int cross(int i, double level, double& crossing) const {
        const int j = successors[i];
        const double from = across(i);
        const double to = across(j);
        const int sign = (to > level) - (from > level);
        if (sign) {
            crossing = along(i) + (level - from) * (along(j) - along(i)) / (to - from);
        }
        return sign;
    }
};

// The force's second antiderivative at a positive distance.
DEVICE_INLINE double potential(double t, double r, double cap) {
    if (r == 0) {
        return 0.5 * t * t;
    }
    if (cap > 0) {
        return hybrid_potential(t, cap);
    }
    const double logarithm = log(t);
    if (r == 1) {
        return t * logarithm - t;
    }
    if (r == 2) {
        return -logarithm;
    }
    return exp((2 - r) * logarithm) / ((1 - r) * (2 - r));
}

// Here blockIdx.x counts the forces of each pair in turn. A block writes a direction and its opposite.
KERNEL polygon_forces(
    const double* vertices,
    const i64* successors,
    const i64* starts,
    const double* extents,
    const i64* pairs,
    const double* directions,
    const double* exponents,
    const bool* hybrid,
    i64 n_forces,
    const double* caps,
    double* histograms) {
    const i64 number = blockIdx.x / n_forces;
    const int force = blockIdx.x % n_forces;
    const i64* pair = pairs + 2 * number;
    const Turned a(vertices, successors, starts, extents, pair, 0, directions + 2 * blockIdx.y);
    const Turned b(vertices, successors, starts, extents, pair, 1, directions + 2 * blockIdx.y);
    const double r = exponents[force];
    const double cap = hybrid[force] ? caps[number] : 0;
    const double* a_extent = extents + 4 * pair[0];
    const double* b_extent = extents + 4 * pair[1];
    const double contact = CONTACT_FRACTION * (a_extent[2] + b_extent[2] + a_extent[3] + b_extent[3]);

    // Spread the lines over the strip that both polygons share.
    const double a_low = a.extreme(Min());
    const double low = maximum(a_low, b.extreme(Min()));
    const double a_high = a.extreme(Max());
    const double width = minimum(a_high, b.extreme(Max())) - low;
    const double spacing = width > contact ? width / POLYGON_LINES : 0;
    const double level = low + (threadIdx.x + LINE_PHASE) * spacing;

    // Each pair of crossings adds or takes away the potential of their distance.
    double ahead = 0;
    double behind = 0;
    for (int i = 0; spacing > 0 && i < a.n_vertices; ++i) {
        double a_crossing;
        const int a_sign = a.cross(i, level, a_crossing);
        for (int j = 0; a_sign && j < b.n_vertices; ++j) {
            double b_crossing;
            const int sign = -a_sign * b.cross(j, level, b_crossing);
            if (!sign) {
                continue;
            }
            const double apart = a_crossing - b_crossing;
            const bool coincide = absolute(apart) <= contact;
            if (coincide && !(r >= 2 && cap == 0 && sign > 0)) {
                continue;
            }
            const double term = coincide ? infinity() : sign * potential(absolute(apart), r, cap);
            if (coincide ? a_sign < 0 : apart > 0) {
                ahead += term;
            } else {
                behind += term;
            }
        }
    }
    ahead = block_reduce(ahead, Sum());
    behind = block_reduce(behind, Sum());
    if (threadIdx.x != 0) {
        return;
    }
    double* histogram = histograms + (i64)blockIdx.x * 2 * gridDim.y;
    histogram[blockIdx.y] = maximum(ahead, 0.0) * spacing;
    histogram[blockIdx.y + gridDim.y] = maximum(behind, 0.0) * spacing;
}

KERNEL polygon_enclosure(
    const double* vertices,
    const i64* successors,
    const i64* starts,
    const double* extents,
    const i64* pairs,
    const double* directions,
    double* shares) {
    const i64* pair = pairs + 2 * (i64)blockIdx.x;
    const Turned a(vertices, successors, starts, extents, pair, 0, directions + 2 * blockIdx.y);
    const Turned b(vertices, successors, starts, extents, pair, 1, directions + 2 * blockIdx.y);
    const double low = a.extreme(Min());
    const double level = low + (threadIdx.x + LINE_PHASE) * (a.extreme(Max()) - low) / POLYGON_LINES;

    // Find the referent's first and last point on this line.
    double first = infinity();
    double last = -infinity();
    double crossing;
    for (int j = 0; j < b.n_vertices; ++j) {
        if (!b.cross(j, level, crossing)) {
            continue;
        }
        first = minimum(first, crossing);
        last = maximum(last, crossing);
    }

    // The length of the argument's segments is the sum of their stops less that of their starts.
    double length = 0;
    double enclosed = 0;
    for (int i = 0; i < a.n_vertices; ++i) {
        const int sign = a.cross(i, level, crossing);
        if (!sign) {
            continue;
        }
        length += sign * crossing;
        if (first <= last) {
            enclosed += sign * clamp(crossing, first, last);
        }
    }
    const double total = block_reduce(length, Sum());
    const double met = block_reduce(first <= last ? length : 0.0, Sum());
    enclosed = block_reduce(enclosed, Sum());
    if (threadIdx.x != 0) {
        return;
    }
    double* own = shares + 2 * ((i64)blockIdx.x * gridDim.y + blockIdx.y);
    own[Enclosure::ENCLOSED] = total > 0 ? enclosed / total : 0;
    own[Enclosure::MET] = total > 0 ? met / total : 0;
}
