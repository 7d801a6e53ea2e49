// Making the layout of a batch on the GPU.

// Writes the row that `Raster` reads.
DEVICE_INLINE void write_raster(i64* layout, i64 image, i64 start, i64 height, i64 width) {
    layout[3 * image] = start;
    layout[3 * image + 1] = height;
    layout[3 * image + 2] = width;
}

// Gives each lane of a warp `size` places, in the order of the lanes, after the `taken` ones. Returns this
// lane's first place, and adds all lanes' sizes to `taken`. Every lane must call it.
DEVICE_INLINE i64 take_consecutive(i64& taken, i64 size) {
    const i64 end = taken + warp_prefix_sum(size);
    taken = __shfl_sync(ALL_LANES, end, 31);
    return end - size;
}
