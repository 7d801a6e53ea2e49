// Crop each object and scale it down by mask-weighted area averaging, in integers.
// A thread owns one new pixel and reads the old ones under it. Bound by memory.
#include "prelude.cuh"

KERNEL resample(
    const u8* rgb, const u8* masks, const i64* layout, const i64* boxes, const i64* new_layout, u32* out) {
    const Raster old(layout, blockIdx.x), image(new_layout, blockIdx.x);
    const i64* box = boxes + 4 * blockIdx.x;
    const u32 height = box[2], width = box[3], new_height = image.height, new_width = image.width;
    const i64 corner = old.start + box[0] * old.width + box[1];
    const bool same_size = height == new_height && width == new_width;
    FOR_GRID_STRIDE(p, image.size()) {
        const u32 new_y = (u32)p / new_width, new_x = (u32)p % new_width;
        u32 pixel = 0;
        if (same_size) {
            const i64 at = corner + (i64)new_y * old.width + new_x;
            if (masks[at]) {
                pixel = rgb[3 * at] | rgb[3 * at + 1] << 8 | rgb[3 * at + 2] << 16 | 255u << 24;
            }
        } else {
            // In units of 1 / new size, so that every share is an integer.
            const u32 top = new_y * height, bottom = top + height, left = new_x * width, right = left + width;
            u64 red = 0, green = 0, blue = 0, area = 0;
            for (u32 y = top / new_height; y * new_height < bottom; ++y) {
                const u64 tall = minimum(bottom, (y + 1) * new_height) - maximum(top, y * new_height);
                for (u32 x = left / new_width; x * new_width < right; ++x) {
                    const i64 at = corner + (i64)y * old.width + x;
                    const u64 share =
                        masks[at]
                            ? tall * (minimum(right, (x + 1) * new_width) - maximum(left, x * new_width))
                            : 0;
                    red += share * rgb[3 * at], green += share * rgb[3 * at + 1],
                        blue += share * rgb[3 * at + 2], area += share;
                }
            }
            if (area) {
                pixel = (red + area / 2) / area | (green + area / 2) / area << 8 |
                        (blue + area / 2) / area << 16 | 255u << 24;
            }
        }
        out[image.start + p] = pixel;
    }
}
