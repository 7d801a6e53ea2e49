// Force histograms of boxes, in closed form. Twin of cpu/box_forces.py.
// The cross-correlation of two boxes is a trapezoid in x times a trapezoid in y, so along a ray it is
// quadratic on each of at most nine stretches. A thread owns one bin. Bound by double-precision arithmetic.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.relations import GAUSS_NODE, SHORT_STRETCH

// One linear piece of a trapezoid, as a function of the distance along a ray.
struct Piece {
    double start, stop, intercept, slope;
    DEVICE_INLINE double at(double t) const {
        return intercept + slope * t;
    }
};

// The rising, flat or falling piece along one axis, for a ray that has this component along the axis.
DEVICE_INLINE Piece piece(const double* a, const double* b, int axis, double component, int number) {
    const double low = a[axis] - b[axis + 2];
    const double high = a[axis + 2] - b[axis];
    const double first = component < 0 ? -high : low;
    const double last = component < 0 ? -low : high;
    const double height = minimum(a[axis + 2] - a[axis], b[axis + 2] - b[axis]);
    const double speed = absolute(component);
    const double pace = 1 / maximum(speed, 1e-100);  // so that a ray along the other axis stays in its piece
    if (number == 0) {
        return {maximum(first, 0.0) * pace, (first + height) * pace, -first, speed};
    }
    if (number == 1) {
        return {maximum(first + height, 0.0) * pace, (last - height) * pace, height, 0.0};
    }
    return {maximum(last - height, 0.0) * pace, last * pace, last, -speed};
}

// The integral of f · g over a stretch.
DEVICE_INLINE double plain_integral(const Piece& f, const Piece& g, double near, double length) {
    const double middle = near + 0.5 * length;
    return length * (f.at(middle) * g.at(middle) + f.slope * g.slope * length * length / 12);
}

// The integral of f · g / t^r from `near` to `far`.
DEVICE_INLINE double weighted_integral(const Piece& f, const Piece& g, double near, double far, double r) {
    const double length = far - near;
    double total = 0;
    if (length * (1 + absolute(r)) < SHORT_STRETCH * near) {
#pragma unroll 1
        for (int node = -1; node <= 1; ++node) {
            const double t = near + (0.5 + node * GAUSS_NODE) * length;
            total += (node == 0 ? 8 : 5) * f.at(t) * g.at(t) * exp(-r * log(t));
        }
        return total * length / 18;
    }

    // Integrate each power of t, relative to its value at the far end. `shrinkage` is −inf for a stretch from
    // 0.
    const double shrinkage = log1p(-length / far);
    double scale = exp(-r * log(far));
#pragma unroll 1
    for (int power = 0; power < 3; ++power) {
        const double cross_term = f.intercept * g.slope + f.slope * g.intercept;
        const double coefficient = power == 0   ? f.intercept * g.intercept
                                   : power == 1 ? cross_term
                                                : f.slope * g.slope;
        const double exponent = power + 1 - r;
        scale *= far;
        if (coefficient == 0) {
            continue;
        }
        if (near == 0 && exponent <= 0) {
            return infinity();
        }
        total -= coefficient * scale * (exponent == 0 ? shrinkage : expm1(exponent * shrinkage) / exponent);
    }
    return total;
}

// The pair is blockIdx.x, and the force blockIdx.y.
KERNEL box_forces(
    const double* corners,
    const i64* pairs,
    const double* directions,
    i64 n_directions,
    const double* exponents,
    const bool* hybrid,
    const double* caps,
    double* histograms) {
    const double* a = corners + 4 * pairs[2 * (i64)blockIdx.x];
    const double* b = corners + 4 * pairs[2 * (i64)blockIdx.x + 1];
    const double r = exponents[blockIdx.y];
    const double cap = hybrid[blockIdx.y] ? caps[blockIdx.x] : 0;
    FOR_BLOCK_STRIDE(k, n_directions) {
        double sum = 0;
#pragma unroll 1
        for (int stretch = 0; stretch < 9; ++stretch) {
            const Piece f = piece(a, b, 0, directions[2 * k], stretch / 3);
            const Piece g = piece(a, b, 1, directions[2 * k + 1], stretch % 3);
            const double near = maximum(f.start, g.start);
            const double far = minimum(f.stop, g.stop);
            if (far <= near) {
                continue;
            }
            if (r == 0) {
                sum += maximum(plain_integral(f, g, near, far - near), 0.0);
                continue;
            }
            if (near < cap) {
                sum += maximum(plain_integral(f, g, near, minimum(far, cap) - near), 0.0) / (cap * cap);
            }
            if (far > cap) {
                sum += maximum(weighted_integral(f, g, maximum(near, cap), far, r), 0.0);
            }
        }
        histograms[((i64)blockIdx.x * gridDim.y + blockIdx.y) * n_directions + k] = sum;
    }
}
