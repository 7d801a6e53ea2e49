// Force histograms and enclosure of pairs of polygons. Twin of cpu.py.
//
// For each direction, POLYGON_LINES evenly spaced parallel lines sample the pair. A block has one thread for
// each line, which finds where its line crosses the polygons' edges. All threads read the same vertex at
// once. The speed is bound by double-precision arithmetic.
//
// A pair is an *argument*, the object that is located, and a *referent*, from which it is seen. The force is
// 1 / distance^r. A *hybrid* force has r = 2, but is constant within the distance `cap`. The *potential* is
// the force's second antiderivative. Line i lies at i + LINE_PHASE spacings, just off the middle of its
// strip, so that it does not run along an edge at a round number.
#include "runtime/cuda/prelude.cuh"
#include "forces/ops/potentials.cuh"

#pragma python from fhdgpu.forces.ops import Enclosure
#pragma python from fhdgpu.forces.ops.polygons import CONTACT_FRACTION, LINE_PHASE, POLYGON_LINES

// A polygon's bounding box, as a row of `Polygons.extents` in polygons/__init__.py.
struct Extent {
    double center_x;
    double center_y;
    double half_width;
    double half_height;
};

// The arrays of `Polygons` in polygons/__init__.py. Outer rings run counter-clockwise, and holes clockwise.
struct Polygons {
    const double* vertices;  // (vertices, 2) x and y, relative to their polygon's center
    const i64* successors;   // (vertices,) the next vertex of the ring, counted within the polygon
    const i64* starts;       // (polygons + 1,) each polygon's first vertex
    const Extent* extents;   // (polygons,)
};

// A polygon in rotated coordinates, which run *along* a direction and *across* it.
struct RotatedPolygon {
    const double* vertices;
    const i64* successors;
    int n_vertices;
    double center_along;
    double center_across;
    double cosine;
    double sine;

    // View polygon `index` along a unit vector. The center of polygon `origin_index` is the origin.
    DEVICE_INLINE RotatedPolygon(const Polygons& all, i64 index, i64 origin_index, const double* direction) {
        vertices = all.vertices + 2 * all.starts[index];
        successors = all.successors + all.starts[index];
        n_vertices = all.starts[index + 1] - all.starts[index];
        cosine = direction[0];
        sine = direction[1];
        const double x = all.extents[index].center_x - all.extents[origin_index].center_x;
        const double y = all.extents[index].center_y - all.extents[origin_index].center_y;
        center_along = x * cosine + y * sine;
        center_across = y * cosine - x * sine;
    }

    // Return the coordinates of vertex i. Explicit fused steps give a vertex the same position in both of its
    // edges.
    DEVICE_INLINE double along(int i) const {
        return __fma_rn(vertices[2 * i], cosine, __fma_rn(vertices[2 * i + 1], sine, center_along));
    }
    DEVICE_INLINE double across(int i) const {
        return __fma_rn(vertices[2 * i + 1], cosine, __fma_rn(-vertices[2 * i], sine, center_across));
    }

    // Return the `Min` or the `Max` of the vertices' coordinates across. Every thread must call it.
    template <typename Operation>
    DEVICE_INLINE double extreme_across(Operation combine) const {
        double extreme = across(0);
        FOR_BLOCK_STRIDE(i, n_vertices) {
            extreme = combine(extreme, across(i));
        }
        return block_reduce(extreme, combine);
    }

    // Intersect the edge from vertex i with the line whose coordinate across is `line`. Return 1 if the line
    // leaves the polygon there, −1 if it enters, and 0 if they do not cross. If they do, set `crossing` to
    // its coordinate along.
    DEVICE_INLINE int cross_edge(int i, double line, double& crossing) const {
        const int next = successors[i];
        const double from = across(i);
        const double to = across(next);
        const int sign = (to > line) - (from > line);
        if (sign) {
            crossing = along(i) + (line - from) * (along(next) - along(i)) / (to - from);
        }
        return sign;
    }
};

// Return the second antiderivative of the force 1 / distance^r at a positive distance. A positive `cap` makes
// it hybrid.
DEVICE_INLINE double potential(double distance, double r, double cap) {
    if (r == 0) {
        return 0.5 * distance * distance;
    }
    if (cap > 0) {
        return hybrid_potential(distance, cap);
    }
    const double logarithm = log(distance);
    if (r == 1) {
        return distance * logarithm - distance;
    }
    if (r == 2) {
        return -logarithm;
    }
    return exp((2 - r) * logarithm) / ((1 - r) * (2 - r));
}

// Compute the force histograms of pairs of polygons.
// The force between two segments of one line is a signed sum of the potential over the four pairs of their
// ends. So a line's force is a signed sum over all pairs of its crossings, one with each polygon, and they
// need no sorting. A block writes one bin and its opposite: blockIdx.x is pair · n_forces + force, and
// blockIdx.y the direction.
KERNEL polygon_forces(
    const double* vertices,    // (vertices, 2) x and y, relative to their polygon's center
    const i64* successors,     // (vertices,) the next vertex of the ring, counted within the polygon
    const i64* starts,         // (polygons + 1,) each polygon's first vertex
    const double* extents,     // (polygons, 4) the bounding box's center x and y, half width and half height
    const i64* pairs,          // (pairs, 2) the indices of the argument and the referent
    const double* directions,  // (directions, 2) cosines and sines; gridDim.y is half their number
    const double* exponents,   // (n_forces,) r
    const bool* is_hybrid,     // (n_forces,)
    i64 n_forces,
    const double* caps,  // (pairs,) the distance within which a hybrid force is constant
    double* histograms   // out: (pairs, n_forces, directions)
) {
    const Polygons polygons = {vertices, successors, starts, (const Extent*)extents};
    const i64 pair = blockIdx.x / n_forces;
    const int force = blockIdx.x % n_forces;
    const i64 a_index = pairs[2 * pair];
    const RotatedPolygon a(polygons, a_index, a_index, directions + 2 * blockIdx.y);
    const i64 b_index = pairs[2 * pair + 1];
    const RotatedPolygon b(polygons, b_index, a_index, directions + 2 * blockIdx.y);
    const double r = exponents[force];
    const double cap = is_hybrid[force] ? caps[pair] : 0;

    // Points closer than this are in contact.
    const Extent& a_extent = polygons.extents[a_index];
    const Extent& b_extent = polygons.extents[b_index];
    const double contact_distance = CONTACT_FRACTION * (a_extent.half_width + b_extent.half_width +
                                                        a_extent.half_height + b_extent.half_height);

    // Spread the lines over the strip that both polygons cover. Without such a strip, the spacing is 0.
    const double a_low = a.extreme_across(Min());
    const double strip_low = maximum(a_low, b.extreme_across(Min()));
    const double a_high = a.extreme_across(Max());
    const double strip_width = minimum(a_high, b.extreme_across(Max())) - strip_low;
    const double spacing = strip_width > contact_distance ? strip_width / POLYGON_LINES : 0;
    const double line = strip_low + (threadIdx.x + LINE_PHASE) * spacing;

    // An entry with an exit adds the potential of their distance. Two entries or two exits subtract it.
    double forward_sum = 0;
    double backward_sum = 0;
    for (int i = 0; spacing > 0 && i < a.n_vertices; ++i) {
        double a_crossing;
        const int a_sign = a.cross_edge(i, line, a_crossing);
        for (int j = 0; a_sign && j < b.n_vertices; ++j) {
            double b_crossing;
            const int sign = -a_sign * b.cross_edge(j, line, b_crossing);
            if (!sign) {
                continue;
            }

            // Crossings in contact add nothing, unless the polygons touch there and the force diverges on
            // contact.
            const double offset = a_crossing - b_crossing;
            const bool in_contact = absolute(offset) <= contact_distance;
            if (in_contact && !(r >= 2 && cap == 0 && sign > 0)) {
                continue;
            }
            const double term = in_contact ? infinity() : sign * potential(absolute(offset), r, cap);
            const bool argument_is_ahead = in_contact ? a_sign < 0 : offset > 0;
            if (argument_is_ahead) {
                forward_sum += term;
            } else {
                backward_sum += term;
            }
        }
    }

    // Integrate over the lines.
    forward_sum = block_reduce(forward_sum, Sum());
    backward_sum = block_reduce(backward_sum, Sum());
    if (threadIdx.x == 0) {
        double* histogram = histograms + (i64)blockIdx.x * 2 * gridDim.y;
        histogram[blockIdx.y] = maximum(forward_sum, 0.0) * spacing;
        histogram[blockIdx.y + gridDim.y] = maximum(backward_sum, 0.0) * spacing;
    }
}

// Measure two fractions of the argument's area for each direction: the part that lies between the referent's
// first and last point on its line (ENCLOSED), and the part whose line meets the referent at all (MET). A
// block takes one pair (blockIdx.x) and one direction (blockIdx.y).
KERNEL polygon_enclosure(
    const double* vertices,    // (vertices, 2) x and y, relative to their polygon's center
    const i64* successors,     // (vertices,) the next vertex of the ring, counted within the polygon
    const i64* starts,         // (polygons + 1,) each polygon's first vertex
    const double* extents,     // (polygons, 4) the bounding box's center x and y, half width and half height
    const i64* pairs,          // (pairs, 2) the indices of the argument and the referent
    const double* directions,  // (directions, 2) cosines and sines
    double* fractions          // out: (pairs, directions, Enclosure)
) {
    // Spread the lines over the argument.
    const Polygons polygons = {vertices, successors, starts, (const Extent*)extents};
    const i64 a_index = pairs[2 * (i64)blockIdx.x];
    const RotatedPolygon a(polygons, a_index, a_index, directions + 2 * blockIdx.y);
    const i64 b_index = pairs[2 * (i64)blockIdx.x + 1];
    const RotatedPolygon b(polygons, b_index, a_index, directions + 2 * blockIdx.y);
    const double low = a.extreme_across(Min());
    const double line = low + (threadIdx.x + LINE_PHASE) * (a.extreme_across(Max()) - low) / POLYGON_LINES;

    // Find the referent's first and last point on this line. If the line misses it, first > last.
    double first = infinity();
    double last = -infinity();
    double crossing;
    for (int j = 0; j < b.n_vertices; ++j) {
        if (b.cross_edge(j, line, crossing)) {
            first = minimum(first, crossing);
            last = maximum(last, crossing);
        }
    }

    // The length of the line inside the argument is the sum of its exits minus the sum of its entries.
    // Clamping the crossings gives the length within [first, last].
    double length = 0;
    double enclosed = 0;
    for (int i = 0; i < a.n_vertices; ++i) {
        const int sign = a.cross_edge(i, line, crossing);
        if (!sign) {
            continue;
        }
        length += sign * crossing;
        if (first <= last) {
            enclosed += sign * clamp(crossing, first, last);
        }
    }

    // Sum over the lines, and divide by the total length.
    const double total = block_reduce(length, Sum());
    const double met = block_reduce(first <= last ? length : 0.0, Sum());
    enclosed = block_reduce(enclosed, Sum());
    if (threadIdx.x == 0) {
        double* result = fractions + Enclosure::COUNT * ((i64)blockIdx.x * gridDim.y + blockIdx.y);
        result[Enclosure::ENCLOSED] = total != 0 ? enclosed / total : 0;
        result[Enclosure::MET] = total != 0 ? met / total : 0;
    }
}
