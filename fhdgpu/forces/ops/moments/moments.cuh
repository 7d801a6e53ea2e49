// The area and centroid of the overlap of two objects of a pair. It needs placed_pairs.cuh.

// An area, and its centroid in pixels from the top left corner of the pair's joint box. A row of `Moment`.
struct Moments {
    double area;
    double row;
    double column;
};

// Return the moments of min(a, b) for the objects that have these roles in a pair, or zeros if they do not
// overlap. The same role twice gives that object's own. Every thread must call it, and gets the result.
template <typename Value>
DEVICE_INLINE Moments
moments_of(const Value* values, const i64* layout, const PlacedPair& pair, int a_role, int b_role) {
    const Raster a(layout, pair.object(a_role));
    const Raster b(layout, pair.object(b_role));
    const int a_top = pair.top(a_role);
    const int a_left = pair.left(a_role);
    const int b_top = pair.top(b_role);
    const int b_left = pair.left(b_role);

    // Sum over the rectangle that both bounding boxes cover. Warps take rows, and their lanes take columns.
    const int bottom = minimum(a_top + a.height, b_top + b.height);
    const int right = minimum(a_left + a.width, b_left + b.width);
    double area = 0;
    double row_sum = 0;
    double column_sum = 0;
    for (i64 y = maximum(a_top, b_top) + warp_index(); y < bottom; y += warps_per_block()) {
#pragma unroll 2
        for (int x = maximum(a_left, b_left) + lane_index(); x < right; x += WARP_SIZE) {
            const Value a_value = values[a.start + (y - a_top) * a.width + x - a_left];
            const Value b_value = values[b.start + (y - b_top) * b.width + x - b_left];
            const double common = minimum(a_value, b_value);
            area += common;
            row_sum += common * y;
            column_sum += common * x;
        }
    }
    area = block_reduce(area, Sum());
    row_sum = block_reduce(row_sum, Sum());
    column_sum = block_reduce(column_sum, Sum());
    // A pixel's center is half a pixel from its corner.
    return area == 0 ? Moments{0, 0, 0} : Moments{area, row_sum / area + 0.5, column_sum / area + 0.5};
}
