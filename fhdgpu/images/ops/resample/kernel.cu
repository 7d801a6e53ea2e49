// Cropping each object to its bounding box and scaling it down by area averaging, in integers.
// Twin of cpu.py. The speed is bound by memory.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.images.ops.boxes import BoxField

constexpr u32 OPAQUE = 255u << 24;

// Write each object as RGBA at its new size. A new pixel has the mean color of the object's part under it, or
// is zero if there is none. The image is blockIdx.x, and a thread of the blocks along y computes one new
// pixel at a time.
KERNEL resample(
    const u8* rgb,          // (pixels, 3)
    const u8* masks,        // (pixels,) not zero on the object
    const i64* layout,      // (rasters, RasterField) each one's start, height and width
    const i64* boxes,       // (images, BoxField) top, left, height and width
    const i64* new_layout,  // as `layout`, for the scaled objects
    u32* new_pixels         // out: RGBA, with red in the lowest byte
) {
    const Raster source(layout, blockIdx.x);
    const Raster target(new_layout, blockIdx.x);
    const i64* box = boxes + BoxField::COUNT * blockIdx.x;
    const u32 height = box[BoxField::HEIGHT];
    const u32 width = box[BoxField::WIDTH];
    const u32 new_height = target.height;
    const u32 new_width = target.width;
    const i64 box_start = source.start + box[BoxField::TOP] * source.width + box[BoxField::LEFT];
    const bool keeps_size = height == new_height && width == new_width;
    FOR_GRID_STRIDE(p, target.size()) {
        const u32 new_y = (u32)p / new_width;
        const u32 new_x = (u32)p % new_width;
        u32 pixel = 0;
        if (keeps_size) {
            // Copy the pixel.
            const i64 old = box_start + (i64)new_y * source.width + new_x;
            if (masks[old]) {
                pixel = rgb[3 * old] | rgb[3 * old + 1] << 8 | rgb[3 * old + 2] << 16 | OPAQUE;
            }
        } else {
            // Find the new pixel's edges on a grid where it measures height × width, and an old pixel
            // new_height × new_width. On that grid every overlap is an integer.
            const u32 top = new_y * height;
            const u32 bottom = top + height;
            const u32 left = new_x * width;
            const u32 right = left + width;

            // Sum the object's old pixels under it, each weighted by the area of their overlap.
            u64 red = 0;
            u64 green = 0;
            u64 blue = 0;
            u64 area = 0;
            for (u32 y = top / new_height; y * new_height < bottom; ++y) {
                const u64 overlap_height =
                    minimum(bottom, (y + 1) * new_height) - maximum(top, y * new_height);
                for (u32 x = left / new_width; x * new_width < right; ++x) {
                    const i64 old = box_start + (i64)y * source.width + x;
                    u64 weight = 0;
                    if (masks[old]) {
                        weight = overlap_height *
                                 (minimum(right, (x + 1) * new_width) - maximum(left, x * new_width));
                    }
                    red += weight * rgb[3 * old];
                    green += weight * rgb[3 * old + 1];
                    blue += weight * rgb[3 * old + 2];
                    area += weight;
                }
            }

            // Divide, rounding to the nearest level.
            if (area) {
                pixel = (red + area / 2) / area | (green + area / 2) / area << 8 |
                        (blue + area / 2) / area << 16 | OPAQUE;
            }
        }
        new_pixels[target.start + p] = pixel;
    }
}
