// The second antiderivative of the force 1 / max(t, t0)². Twin of `hybrid_potential` in cpu/laws.py.
DEVICE_INLINE double hybrid_potential(double t, double t0) {
    return t <= 0 ? 0 : t <= t0 ? t * t / (2 * t0 * t0) : 2 * t / t0 - 1.5 - log(t / t0);
}
