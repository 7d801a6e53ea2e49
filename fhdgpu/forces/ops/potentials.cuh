// Return the second antiderivative of the hybrid force 1 / max(distance, cap)², which is 0 up to a distance
// of 0. Twin of `hybrid_potential` in pair_forces/laws.py.
DEVICE_INLINE double hybrid_potential(double distance, double cap) {
    if (distance <= 0) {
        return 0;
    }
    if (distance <= cap) {
        return distance * distance / (2 * cap * cap);
    }
    return 2 * distance / cap - 1.5 - log(distance / cap);
}
