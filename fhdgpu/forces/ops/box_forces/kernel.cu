// Force histograms of pairs of axis-aligned boxes, in closed form. Twin of cpu.py.
//
// A bin is the integral of C(t) / t^r along a ray in the bin's direction, where C(t) is the area in which the
// boxes overlap once the referent has moved a distance t along the ray. That area is the product of the
// overlaps in x and in y, and each of those is a trapezoid in t: it rises, stays flat, and falls. So C is
// quadratic on each of at most 3 × 3 intervals. The speed is bound by double-precision arithmetic.
//
// A histogram says how strongly one box, the *argument*, lies in each direction from another, the *referent*.
// The force is 1 / t^r at the distance t. A *hybrid* force has r = 2, but stays at 1 / cap² within the
// distance `cap`, so it is finite where boxes overlap.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.forces.ops.box_forces import GAUSS_NODE, SHORT_STRETCH

// The three segments of a trapezoid.
enum { RISING, FLAT, FALLING, N_SEGMENTS };

// One segment of a trapezoid: a linear function of the distance t along a ray, valid for t in [start, stop].
struct Segment {
    double start;
    double stop;
    double intercept;
    double slope;

    DEVICE_INLINE double at(double t) const {
        return intercept + slope * t;
    }
};

// A box, as its least and its greatest x and y, with y up.
struct Box {
    double low[2];
    double high[2];
};

// Return one segment of the overlap of two boxes along an axis, as box b moves along a ray.
// `component` is the ray's unit vector along that axis. A segment that lies behind the ray has stop ≤ start.
DEVICE_INLINE Segment overlap_segment(const Box& a, const Box& b, int axis, double component, int which) {
    // Find the displacements of b, in the sense of the ray, at which the overlap begins and ends.
    const double least_shift = a.low[axis] - b.high[axis];
    const double greatest_shift = a.high[axis] - b.low[axis];
    const double begin = component < 0 ? -greatest_shift : least_shift;
    const double end = component < 0 ? -least_shift : greatest_shift;
    const double height = minimum(a.high[axis] - a.low[axis], b.high[axis] - b.low[axis]);

    // Convert displacements to distances along the ray. A ray along the other axis stays in one segment for
    // ever. For that, 1e-100 stands in for its speed of 0.
    const double speed = absolute(component);
    const double inverse_speed = 1 / maximum(speed, 1e-100);
    if (which == RISING) {
        return {maximum(begin, 0.0) * inverse_speed, (begin + height) * inverse_speed, -begin, speed};
    }
    if (which == FLAT) {
        return {maximum(begin + height, 0.0) * inverse_speed, (end - height) * inverse_speed, height, 0.0};
    }
    return {maximum(end - height, 0.0) * inverse_speed, end * inverse_speed, end, -speed};
}

// Return the integral of f(t) · g(t) from `near` to `near + length`: the midpoint rule with its exact
// correction.
DEVICE_INLINE double unweighted_integral(const Segment& f, const Segment& g, double near, double length) {
    const double middle = near + 0.5 * length;
    return length * (f.at(middle) * g.at(middle) + f.slope * g.slope * length * length / 12);
}

// Return the coefficient of t to a power of 0, 1 or 2 in f(t) · g(t).
DEVICE_INLINE double product_coefficient(const Segment& f, const Segment& g, int power) {
    const double linear = f.intercept * g.slope + f.slope * g.intercept;
    if (power == 0) {
        return f.intercept * g.intercept;
    }
    return power == 1 ? linear : f.slope * g.slope;
}

// Return the integral of f(t) · g(t) / t^r from `near` to `far`. It is infinite if it diverges at near = 0.
DEVICE_INLINE double weighted_integral(
    const Segment& f, const Segment& g, double near, double far, double r) {
    const double length = far - near;
    double total = 0;

    // On a short, distant interval the closed form cancels, so use three-point Gauss quadrature there. Its
    // weights are 5/18, 8/18 and 5/18.
    if (length * (1 + absolute(r)) < SHORT_STRETCH * near) {
#pragma unroll 1
        for (int node = -1; node <= 1; ++node) {
            const double t = near + (0.5 + node * GAUSS_NODE) * length;
            total += (node == 0 ? 8 : 5) * f.at(t) * g.at(t) * exp(-r * log(t));
        }
        return total * length / 18;
    }

    // With e = power + 1 − r, each power of t integrates to far^e · (1 − (near / far)^e) / e.
    const double log_ratio = log1p(-length / far);  // log(near / far), which is −inf for near = 0
    double far_power = exp(-r * log(far));
#pragma unroll 1
    for (int power = 0; power < 3; ++power) {
        const double coefficient = product_coefficient(f, g, power);
        const double exponent = power + 1 - r;
        far_power *= far;
        if (coefficient == 0) {
            continue;
        }
        if (near == 0 && exponent <= 0) {
            return infinity();
        }
        total -=
            coefficient * far_power * (exponent == 0 ? log_ratio : expm1(exponent * log_ratio) / exponent);
    }
    return total;
}

// Compute the force histograms of pairs of boxes.
// A block computes one histogram: blockIdx.x is the pair, and blockIdx.y the force. A thread computes whole
// bins.
KERNEL box_forces(
    const double* corners,     // (boxes, 4) the least x and y, then the greatest, with y up
    const i64* pairs,          // (pairs, 2) the indices of the argument and the referent
    const double* directions,  // (n_directions, 2) cosines and sines
    i64 n_directions,
    const double* exponents,  // (forces,) r in the force 1 / distance^r
    const bool* is_hybrid,    // (forces,)
    const double* caps,       // (pairs,) the distance within which a hybrid force is constant
    double* histograms        // out: (pairs, forces, n_directions)
) {
    const Box& argument = ((const Box*)corners)[pairs[2 * (i64)blockIdx.x]];
    const Box& referent = ((const Box*)corners)[pairs[2 * (i64)blockIdx.x + 1]];
    const double r = exponents[blockIdx.y];
    const double cap = is_hybrid[blockIdx.y] ? caps[blockIdx.x] : 0;
    FOR_BLOCK_STRIDE(bin, n_directions) {
        double sum = 0;
#pragma unroll 1
        for (int interval = 0; interval < N_SEGMENTS * N_SEGMENTS; ++interval) {
            // Find where on the ray one segment of the overlap in x and one of the overlap in y both apply.
            const Segment in_x =
                overlap_segment(argument, referent, /*axis=*/0, directions[2 * bin], interval / N_SEGMENTS);
            const Segment in_y = overlap_segment(
                argument, referent, /*axis=*/1, directions[2 * bin + 1], interval % N_SEGMENTS);
            const double near = maximum(in_x.start, in_y.start);
            const double far = minimum(in_x.stop, in_y.stop);
            if (far <= near) {
                continue;
            }

            // Integrate there. Rounding could make an integral slightly negative, so each is clamped.
            if (r == 0) {
                sum += maximum(unweighted_integral(in_x, in_y, near, far - near), 0.0);
                continue;
            }
            if (near < cap) {
                sum += maximum(unweighted_integral(in_x, in_y, near, minimum(far, cap) - near), 0.0) /
                       (cap * cap);
            }
            if (far > cap) {
                sum += maximum(weighted_integral(in_x, in_y, maximum(near, cap), far, r), 0.0);
            }
        }
        histograms[((i64)blockIdx.x * gridDim.y + blockIdx.y) * n_directions + bin] = sum;
    }
}
