// One object of a pair, seen along one family of lines.
struct View {
    int*
        places;  // line i of the joint box is at i + places[step] across the object's box; steps −1 to length
    int axis, length, across, first, offset, steps, lowest, highest;

    DEVICE_INLINE View(const i64* layout, const i64* pair, int side, int along, double slope) {
        const Raster box(layout, pair[side]);
        axis = along;
        first = pair[2 + 2 * side + axis], offset = pair[3 + 2 * side - axis], steps = pair[6 + axis];
        length = axis ? box.width : box.height, across = axis ? box.height : box.width;
        const int one = line_shift(first, steps, slope), other = line_shift(first + length - 1, steps, slope);
        lowest = offset - maximum(one, other), highest = offset + across - 1 - minimum(one, other);
    }

    // Takes length + 2 numbers of `scratch`.
    DEVICE_INLINE void place(int* scratch, double slope) {
        places = scratch + 1;
        FOR_BLOCK_STRIDE(i, length + 2) {
            scratch[i] = line_shift(first + i - 1, steps, slope) - offset;
        }
    }
};
