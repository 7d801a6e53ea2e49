// Twin of `line_shift` in cpu/lines.py: where a digital line is, sideways, at a step.
DEVICE_INLINE int line_shift(int step, int length, double slope) {
    double center = absolute(slope) == 1.0 ? 0.0 : (length - 1) * 0.5;
    return __double2int_rn((step - center) * slope);
}
