// Making a batch's layout table on the GPU, which saves uploading it.

// Write one image's row of a layout table, as `Raster` reads it.
DEVICE_INLINE void write_raster(i64* layout, i64 image, i64 start, i64 height, i64 width) {
    layout[RasterField::COUNT * image + RasterField::START] = start;
    layout[RasterField::COUNT * image + RasterField::HEIGHT] = height;
    layout[RasterField::COUNT * image + RasterField::WIDTH] = width;
}

// Allocate `size` consecutive elements of an array to each lane, in lane order, after the first
// `n_allocated`. Return where this lane's elements start, and add all lanes' sizes to `n_allocated`. Every
// lane must call it.
DEVICE_INLINE i64 allocate_in_lane_order(i64& n_allocated, i64 size) {
    const i64 end = n_allocated + warp_prefix_sum(size);
    n_allocated = __shfl_sync(ALL_LANES, end, LAST_LANE);
    return end - size;
}
