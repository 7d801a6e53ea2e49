// The areas of a pair's two objects and of their intersection. It needs placed_pairs.cuh.
#pragma python from fhdgpu.forces.ops.crops import OverlapField

// Compute one `OverlapField` of one pair, and write it to the (pairs, OverlapField) table `overlaps`.
// Each field is a sum Σ min(a, b) over pixels, since an area is the intersection of an object with itself.
// Every thread of the block must call it.
template <typename Value>
DEVICE_INLINE void sum_overlap(
    const Value* values, const i64* layout, const i64* pairs, i64 pair_index, int field, double* overlaps) {
    // Choose the two objects to intersect.
    const PlacedPair pair(pairs, pair_index);
    const int a_role = field == OverlapField::REFERENT_AREA ? REFERENT : ARGUMENT;
    const int b_role = field > OverlapField::ARGUMENT_AREA ? REFERENT : ARGUMENT;
    const Raster a(layout, pair.object(a_role));
    const Raster b(layout, pair.object(b_role));
    const i64 a_top = pair.top(a_role);
    const i64 a_left = pair.left(a_role);
    const i64 b_top = pair.top(b_role);
    const i64 b_left = pair.left(b_role);

    // Sum over the rectangle that both bounding boxes cover. Warps take rows, and their lanes take columns.
    const i64 bottom = minimum(a_top + a.height, b_top + b.height);
    const i64 right = minimum(a_left + a.width, b_left + b.width);
    double sum = 0;
    for (i64 y = maximum(a_top, b_top) + warp_index(); y < bottom; y += warps_per_block()) {
#pragma unroll 4
        for (i64 x = maximum(a_left, b_left) + lane_index(); x < right; x += WARP_SIZE) {
            const Value a_value = values[a.start + (y - a_top) * a.width + x - a_left];
            const Value b_value = values[b.start + (y - b_top) * b.width + x - b_left];
            sum += minimum(a_value, b_value);
        }
    }
    sum = block_reduce(sum, Sum());
    if (threadIdx.x == 0) {
        overlaps[OverlapField::COUNT * pair_index + field] = sum;
    }
}
