// Writes one of a pair's three sums Σ min(a, b): of each object with itself, which is its area, and of both.
// Every thread of the block must call it.
template <typename Value>
DEVICE_INLINE void sum_overlap(
    const Value* values, const i64* layout, const i64* pairs, i64 number, int which, double* out) {
    const i64* pair = pairs + 8 * number;
    const int first = which == 1;
    const int second = which > 0;
    const Raster a(layout, pair[first]);
    const Raster b(layout, pair[second]);
    const i64 a_top = pair[2 + 2 * first];
    const i64 a_left = pair[3 + 2 * first];
    const i64 b_top = pair[2 + 2 * second];
    const i64 b_left = pair[3 + 2 * second];
    const i64 bottom = minimum(a_top + a.height, b_top + b.height);
    const i64 right = minimum(a_left + a.width, b_left + b.width);
    double common = 0;
    for (i64 y = maximum(a_top, b_top) + threadIdx.x / 32; y < bottom; y += blockDim.x / 32)
#pragma unroll 4
        for (i64 x = maximum(a_left, b_left) + threadIdx.x % 32; x < right; x += 32) {
            common += minimum(
                values[a.start + (y - a_top) * a.width + x - a_left],
                values[b.start + (y - b_top) * b.width + x - b_left]);
        }
    common = block_reduce(common, Sum());
    if (threadIdx.x == 0) {
        out[3 * number + which] = common;
    }
}
