// From the extremes that boxes.cu finds to the tables that crops.cu reads, so that the host need not send
// them. One warp goes through the masks, 32 at a time. Bound by latency.
#include "prelude.cuh"
#include "layouts.cuh"

#pragma python from fhdgpu.backends.data import MAX_SIDE

struct Extremes {
    int above_limit, left_of_limit, bottom, right;  // the first two are MAX_SIDE − top and MAX_SIDE − left
};
struct Box {
    i64 top, left, height, width;
};
struct Window {
    i64 first, pitch, height, width, label;
};

// An empty mask has a box of zeros.
DEVICE_INLINE Box box_of(const Extremes& extremes) {
    if (!extremes.bottom) {
        return {0, 0, 0, 0};
    }
    const int top = MAX_SIDE - extremes.above_limit;
    const int left = MAX_SIDE - extremes.left_of_limit;
    return {top, left, extremes.bottom - top, extremes.right - left};
}

KERNEL place_windows(
    const int* extremes, const i64* mask_layout, i64 n_masks, i64* boxes, i64* windows, i64* crop_layout) {
    i64 n_pixels = 0;
    for (i64 group = 0; group < n_masks; group += 32) {
        const i64 mask = group + threadIdx.x;
        const Box box = mask < n_masks ? box_of(((const Extremes*)extremes)[mask]) : Box{0, 0, 0, 0};

        // Each crop starts where the one before it ends.
        const i64 start = take_consecutive(n_pixels, box.height * box.width);
        if (mask >= n_masks) {
            continue;
        }

        // Write the box, the window on the mask, and the crop's place.
        const Raster source(mask_layout, mask);
        ((Box*)boxes)[mask] = box;
        ((Window*)windows)[mask] = {
            source.start + box.top * source.width + box.left, source.width, box.height, box.width, -1};
        write_raster(crop_layout, mask, start, box.height, box.width);
    }
}
