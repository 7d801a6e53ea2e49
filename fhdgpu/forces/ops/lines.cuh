// Digital lines. A family of parallel digital lines covers each pixel of a raster exactly once. A line
// advances by one pixel along the family's axis at each *step*, and shifts across that axis by `slope`, in
// [−1, 1].

// Return how many pixels every line of a family is shifted sideways at one of its `n_steps` steps.
// Twin of `line_shift` in lines.py.
DEVICE_INLINE int line_shift(int step, int n_steps, double slope) {
    // Measuring from the middle keeps the lines symmetric under mirroring. Diagonals need no rounding, and
    // would only get ties from a middle that lies between two pixels.
    const double center = absolute(slope) == 1.0 ? 0.0 : (n_steps - 1) * 0.5;
    return __double2int_rn((step - center) * slope);
}
