// Centering objects on canvases. Twin of cpu/canvas.py.
// A block owns an image: it finds the mask's moments, then each thread averages the pixels under its own.
#include "prelude.cuh"
#pragma python from fhdgpu.backends.canvas import SIDE, GYRATION, MARGIN, SUBPIXELS, FOOTPRINT, CanvasPlane, \
    CanvasPlacement

// The source pixels under one position of the canvas, along one axis.
struct Taps {
    int middle, reach, first, stop;

    DEVICE_INLINE Taps(int position, int length, int center, int half_step) {
        middle = center + (2 * position - (SIDE - 1)) * half_step;
        reach = maximum(half_step, SUBPIXELS / 2);
        first = maximum(middle - reach, 0) / SUBPIXELS;
        const bool in_margin = position < MARGIN || position >= SIDE - MARGIN;
        stop = in_margin ? 0 : minimum((middle + reach) / SUBPIXELS + 1, length);
    }

    DEVICE_INLINE int weight_before(int pixel) const {
        return clamp(pixel * SUBPIXELS - middle, -reach, reach) * (FOOTPRINT / 2) / reach;
    }

    DEVICE_INLINE int weight(int pixel) const {
        return weight_before(pixel + 1) - weight_before(pixel);
    }
};

KERNEL center_objects(const u32* pixels, const i64* layout, u8* canvases, i64* placements) {
    const Raster image(layout, blockIdx.x);
    pixels += image.start;

    // The moments, in half pixels from the raster's middle.
    i64 area = 0, sum_x = 0, sum_y = 0, squares = 0;
    for (i64 p = threadIdx.x; p < image.size(); p += blockDim.x) {
        if (!(pixels[p] >> 24)) {
            continue;
        }
        const i64 doubled_y = 2 * ((u32)p / image.width) - (i64)(image.height - 1);
        const i64 doubled_x = 2 * ((u32)p % image.width) - (i64)(image.width - 1);
        area += 1;
        sum_x += doubled_x;
        sum_y += doubled_y;
        squares += doubled_x * doubled_x + doubled_y * doubled_y;
    }
    area = maximum(block_reduce(area, Sum()), 1LL);
    squares = block_reduce(squares, Sum());

    // The centroid and the radius of gyration, in 1/64 pixel. A pixel's own mean squared radius is 1/6.
    const i64 offset_x = 32 * block_reduce(sum_x, Sum()) / area;
    const i64 offset_y = 32 * block_reduce(sum_y, Sum()) / area;
    const i64 mean_square = squares / area * 1024 + squares % area * 1024 / area;
    const i64 variance = mean_square - offset_x * offset_x - offset_y * offset_y + 64 * 64 / 6;
    const int center_y = (32 * image.height + offset_y) * (SUBPIXELS / 64);
    const int center_x = (32 * image.width + offset_x) * (SUBPIXELS / 64);
    const int half_step = (i64)sqrt((double)variance) * (SUBPIXELS / 64) / (2 * GYRATION);
    if (threadIdx.x == 0) {
        i64* placement = placements + 3 * blockIdx.x;
        placement[CanvasPlacement::CENTER_Y] = center_y;
        placement[CanvasPlacement::CENTER_X] = center_x;
        placement[CanvasPlacement::HALF_STEP] = half_step;
    }

    u8* canvas = canvases + (i64)blockIdx.x * 4 * SIDE * SIDE;
    FOR_BLOCK_STRIDE(at, SIDE * SIDE) {
        const Taps rows(at / SIDE, image.height, center_y, half_step);
        const Taps columns(at % SIDE, image.width, center_x, half_step);
        int red = 0, green = 0, blue = 0, covered = 0;
        for (int y = rows.first; y < rows.stop; ++y) {
            const int row_weight = rows.weight(y);
            for (int x = columns.first; x < columns.stop; ++x) {
                const u32 pixel = pixels[(i64)y * image.width + x];
                if (!(pixel >> 24)) {
                    continue;
                }
                const int weight = row_weight * columns.weight(x);
                red += weight * (pixel & 255);
                green += weight * (pixel >> 8 & 255);
                blue += weight * (pixel >> 16 & 255);
                covered += weight;
            }
        }
        red = (red + covered / 2) / maximum(covered, 1);
        green = (green + covered / 2) / maximum(covered, 1);
        blue = (blue + covered / 2) / maximum(covered, 1);
        canvas[CanvasPlane::LUMA * SIDE * SIDE + at] = (77 * red + 150 * green + 29 * blue + 128) >> 8;
        canvas[CanvasPlane::RED_GREEN * SIDE * SIDE + at] = (red - green + 256) >> 1;
        canvas[CanvasPlane::YELLOW_BLUE * SIDE * SIDE + at] = (red + green - 2 * blue + 513) >> 2;
        canvas[CanvasPlane::COVERAGE * SIDE * SIDE + at] = (255 * covered + 32768) >> 16;
    }
}
