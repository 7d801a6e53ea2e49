// Centering each object on a *canvas*: a SIDE × SIDE raster on which its centroid is in the middle and its
// radius of gyration is GYRATION pixels, so that neither its position nor its size matters.
// Twin of centering.py.
//
// The radius of gyration is the root mean square distance of the object's pixels from their centroid. The
// *source* is the object's own raster, in which an alpha of 0 is outside.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.layers.ops.canvas import SIDE, GYRATION, MARGIN, SUBPIXELS, FOOTPRINT, \
    CanvasPlane, CanvasPlacement

constexpr int PLANE_SIZE = SIDE * SIDE;

// The box filter of one row or column of the canvas: which source pixels lie under it, and with what weights.
// Positions are in 1/SUBPIXELS of a source pixel.
struct BoxFilter {
    int middle;  // the box's center
    int radius;  // half its width, but at least half a source pixel, which makes enlarging bilinear
    int first;   // the first source pixel under it
    int stop;    // the last one plus 1; 0 in the canvas's margin, which stays empty

    // `center` is the source's position at the canvas's middle, and `half_step` half the size of a canvas
    // pixel.
    DEVICE_INLINE BoxFilter(int canvas_position, int source_size, int center, int half_step) {
        middle = center + (2 * canvas_position - (SIDE - 1)) * half_step;
        radius = maximum(half_step, SUBPIXELS / 2);
        first = maximum(middle - radius, 0) / SUBPIXELS;
        const bool is_in_margin = canvas_position < MARGIN || canvas_position >= SIDE - MARGIN;
        stop = is_in_margin ? 0 : minimum((middle + radius) / SUBPIXELS + 1, source_size);
    }

    // Return the filter's integral from its middle to the start of a source pixel. The whole box has
    // FOOTPRINT.
    DEVICE_INLINE int cumulative_weight(int pixel) const {
        return clamp(pixel * SUBPIXELS - middle, -radius, radius) * (FOOTPRINT / 2) / radius;
    }

    // Return a source pixel's weight. As differences, the weights add up to exactly FOOTPRINT despite
    // rounding.
    DEVICE_INLINE int weight(int pixel) const {
        return cumulative_weight(pixel + 1) - cumulative_weight(pixel);
    }
};

// Draw each object on its canvas, and record where the canvas lies on the object's raster.
// A block takes one image. Its threads share the source's pixels to find the moments, and then the canvas's
// pixels.
KERNEL center_objects(
    const u32* pixels,  // (pixels,) RGBA
    const i64* layout,  // (rasters, RasterField) each one's start, height and width
    u8* canvases,       // out: (images, CanvasPlane, SIDE, SIDE)
    i64* placements     // out: (images, CanvasPlacement) center_y, center_x and half_step, as below
) {
    const Raster image(layout, blockIdx.x);
    pixels += image.start;

    // Sum the mask's moments, with coordinates in half pixels from the raster's middle.
    i64 area = 0;
    i64 sum_x = 0;
    i64 sum_y = 0;
    i64 sum_of_squares = 0;
    for (i64 p = threadIdx.x; p < image.size(); p += blockDim.x) {
        if (!alpha_of(pixels[p])) {
            continue;
        }
        const i64 doubled_y = 2 * ((u32)p / image.width) - (i64)(image.height - 1);
        const i64 doubled_x = 2 * ((u32)p % image.width) - (i64)(image.width - 1);
        area += 1;
        sum_x += doubled_x;
        sum_y += doubled_y;
        sum_of_squares += doubled_x * doubled_x + doubled_y * doubled_y;
    }
    area = maximum(block_reduce(area, Sum()), 1LL);
    sum_of_squares = block_reduce(sum_of_squares, Sum());

    // Find the centroid and the squared radius of gyration, in 1/64 pixel. The mean square is divided in two
    // steps so that it cannot overflow. A pixel is a square, whose own mean squared radius is 1/6. The factor
    // 32 converts from half pixels, and 1024 is its square.
    const i64 offset_x = 32 * block_reduce(sum_x, Sum()) / area;
    const i64 offset_y = 32 * block_reduce(sum_y, Sum()) / area;
    const i64 mean_square = sum_of_squares / area * 1024 + sum_of_squares % area * 1024 / area;
    const i64 variance = mean_square - offset_x * offset_x - offset_y * offset_y + 64 * 64 / 6;

    // Place the canvas, in 1/SUBPIXELS of a pixel from the raster's top left corner.
    const int center_y = (32 * image.height + offset_y) * (SUBPIXELS / 64);
    const int center_x = (32 * image.width + offset_x) * (SUBPIXELS / 64);
    const int half_step = (i64)sqrt((double)variance) * (SUBPIXELS / 64) / (2 * GYRATION);
    if (threadIdx.x == 0) {
        i64* placement = placements + CanvasPlacement::COUNT * blockIdx.x;
        placement[CanvasPlacement::CENTER_Y] = center_y;
        placement[CanvasPlacement::CENTER_X] = center_x;
        placement[CanvasPlacement::HALF_STEP] = half_step;
    }

    u8* canvas = canvases + (i64)blockIdx.x * CanvasPlane::COUNT * PLANE_SIZE;
    FOR_BLOCK_STRIDE(p, PLANE_SIZE) {
        // Average the object's pixels under this pixel of the canvas. Full coverage is FOOTPRINT² = 65536.
        const BoxFilter rows(p / SIDE, image.height, center_y, half_step);
        const BoxFilter columns(p % SIDE, image.width, center_x, half_step);
        int red = 0;
        int green = 0;
        int blue = 0;
        int coverage = 0;
        for (int y = rows.first; y < rows.stop; ++y) {
            const int row_weight = rows.weight(y);
            for (int x = columns.first; x < columns.stop; ++x) {
                const u32 pixel = pixels[(i64)y * image.width + x];
                if (!alpha_of(pixel)) {
                    continue;
                }
                const int weight = row_weight * columns.weight(x);
                red += weight * red_of(pixel);
                green += weight * green_of(pixel);
                blue += weight * blue_of(pixel);
                coverage += weight;
            }
        }
        red = (red + coverage / 2) / maximum(coverage, 1);
        green = (green + coverage / 2) / maximum(coverage, 1);
        blue = (blue + coverage / 2) / maximum(coverage, 1);

        // Store it as luma, two opponent colors that are 128 for gray, and coverage from 0 to 255. Luma has
        // the weights of BT.601, in 1/256. The opponents are (R − G) / 2 and (R + G − 2B) / 4; the constants
        // added to them supply the 128.
        canvas[CanvasPlane::LUMA * PLANE_SIZE + p] = (77 * red + 150 * green + 29 * blue + 128) >> 8;
        canvas[CanvasPlane::RED_GREEN * PLANE_SIZE + p] = (red - green + 256) >> 1;
        canvas[CanvasPlane::YELLOW_BLUE * PLANE_SIZE + p] = (red + green - 2 * blue + 513) >> 2;
        canvas[CanvasPlane::COVERAGE * PLANE_SIZE + p] = (255 * coverage + 32768) >> 16;
    }
}
