// One object of a pair, seen along a family of digital lines. It needs lines.cuh and placed_pairs.cuh.
// Lines are numbered in the pair's joint box: at a step, line i is at position i + line_shift(step) across
// the axis.
struct LineView {
    // At the object's own step s, from −1 to `length`, line i is at position i + shifts[s] across its
    // bounding box.
    int* shifts;
    int axis;          // along which the lines advance: 0 for down the rows, 1 for along the columns
    int length;        // the size of the object's bounding box along that axis
    int across;        // its size across that axis
    int first_step;    // where the bounding box starts along the axis, in the joint box
    int offset;        // where it starts across the axis
    int n_steps;       // the size of the joint box along the axis
    int lowest_line;   // the first line that crosses the bounding box
    int highest_line;  // the last one

    DEVICE_INLINE LineView(
        const i64* layout, const PlacedPair& pair, int role, int family_axis, double slope) {
        const Raster box(layout, pair.object(role));
        axis = family_axis;
        first_step = pair.corner(role, axis);
        offset = pair.corner(role, 1 - axis);
        n_steps = pair.joint_size(axis);
        length = axis ? box.width : box.height;
        across = axis ? box.height : box.width;

        // The shift is monotonic, so its extremes are at the box's two ends.
        const int first_shift = line_shift(first_step, n_steps, slope);
        const int last_shift = line_shift(first_step + length - 1, n_steps, slope);
        lowest_line = offset - maximum(first_shift, last_shift);
        highest_line = offset + across - 1 - minimum(first_shift, last_shift);
    }

    // Fill in `shifts`, using length + 2 numbers of `scratch`. Every thread must call it, and a barrier must
    // follow.
    DEVICE_INLINE void tabulate_shifts(int* scratch, double slope) {
        shifts = scratch + 1;
        FOR_BLOCK_STRIDE(i, length + 2) {
            scratch[i] = line_shift(first_step + i - 1, n_steps, slope) - offset;
        }
    }
};
