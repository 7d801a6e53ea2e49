// Turning the extremes that boxes/kernel.cu finds into the tables that kernel.cu reads, so that the host need
// not upload them. The speed is bound by latency.
//
// The *extremes* of a mask are MAX_SIDE minus its first row and column, and its last row and column plus 1,
// or zeros if it is empty. A *window* is a rectangle to copy: its first pixel, the source's row length, its
// height and width, and the label to select. A *layout* has each raster's start, height and width.
#include "runtime/cuda/prelude.cuh"
#include "images/ops/boxes/extremes.cuh"
#include "runtime/cuda/layouts.cuh"

#pragma python from fhdgpu.forces.ops.crops import WindowField
#pragma python from fhdgpu.images.ops.boxes import BoxField

// A bounding box in pixels.
struct Box {
    i64 top;
    i64 left;
    i64 height;
    i64 width;
};

// Return the bounding box with these extremes. An empty mask has a box of zeros.
DEVICE_INLINE Box box_of(const Extremes& extremes) {
    if (!extremes.bottom) {
        return {0, 0, 0, 0};
    }
    const int top = MAX_SIDE - extremes.flipped_top;
    const int left = MAX_SIDE - extremes.flipped_left;
    return {top, left, extremes.bottom - top, extremes.right - left};
}

// Write each mask's bounding box, the window that crops the mask to it, and the layout of the batch of crops.
// The grid is a single warp, whose lanes take 32 masks at a time.
KERNEL place_windows(
    const int* extremes,  // (n_masks,) `Extremes`
    const i64* mask_layout,
    i64 n_masks,
    i64* boxes,       // out: (n_masks, BoxField)
    i64* windows,     // out: (n_masks, WindowField)
    i64* crop_layout  // out: (n_masks, RasterField)
) {
    i64 n_pixels = 0;
    for (i64 first = 0; first < n_masks; first += WARP_SIZE) {
        const i64 mask = first + threadIdx.x;
        const Box box = mask < n_masks ? box_of(((const Extremes*)extremes)[mask]) : Box{0, 0, 0, 0};

        // Each crop starts where the one before it ends.
        const i64 crop_start = allocate_in_lane_order(n_pixels, box.height * box.width);
        if (mask >= n_masks) {
            continue;
        }

        // Write this mask's row of each table.
        const Raster source(mask_layout, mask);
        i64* box_row = boxes + BoxField::COUNT * mask;
        box_row[BoxField::TOP] = box.top;
        box_row[BoxField::LEFT] = box.left;
        box_row[BoxField::HEIGHT] = box.height;
        box_row[BoxField::WIDTH] = box.width;

        i64* window = windows + WindowField::COUNT * mask;
        window[WindowField::START] = source.start + box.top * source.width + box.left;
        window[WindowField::PITCH] = source.width;
        window[WindowField::HEIGHT] = box.height;
        window[WindowField::WIDTH] = box.width;
        window[WindowField::LABEL] = -1;  // Every value but zero is selected.

        write_raster(crop_layout, mask, crop_start, box.height, box.width);
    }
}
