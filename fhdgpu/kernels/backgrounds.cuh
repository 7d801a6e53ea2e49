// What the kernels that tell an object from its background share.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.data import Finding
#pragma python from fhdgpu.backends.backgrounds import ModelField, BackgroundPlane, VerdictField, \
    RING_SAMPLES, RING_RADIUS_SQUARED, CORNER_REACH
#pragma python from fhdgpu.backends.backgrounds import THREE_SIDES, SAME_TONE, STRONG_CONTRAST

// The first parameters of every kernel that follows the fit, and the image of its block.
#define BATCH_PARAMETERS const i64 *layout, const int *models, int *verdicts, u8 *planes, i64 n_pixels
#define BLOCK_IMAGE Image(layout, models, verdicts, planes, n_pixels)

// One image without its frame. Its planes hold `size` pixels in C order.
struct Image {
    Raster whole;
    const int* model;
    int* verdict;
    u8* first_plane;
    i64 plane_stride;
    int frame, height, width, size;

    DEVICE_INLINE Image(BATCH_PARAMETERS) : whole(layout, blockIdx.x) {
        model = models + (i64)blockIdx.x * ModelField::MODEL_FIELDS;
        verdict = verdicts + (i64)blockIdx.x * VerdictField::VERDICT_FIELDS;
        first_plane = planes + whole.start;
        plane_stride = n_pixels;
        frame = model[ModelField::FRAME_WIDTH];
        height = whole.height - 2 * frame;
        width = whole.width - 2 * frame;
        size = height * width;
    }
    DEVICE_INLINE u8* plane(int which) const {
        return first_plane + which * plane_stride;
    }
    // Pixels outside the image repeat the nearest one.
    DEVICE_INLINE int at(const u8* values, int y, int x) const {
        return values[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];
    }
    DEVICE_INLINE int background_lightness() const {
        return maximum(
            (model[ModelField::MEAN] + 2 * model[ModelField::MEAN + 1] + model[ModelField::MEAN + 2] + 32) >>
                6,
            1);
    }

    // The greater of the two second differences of the smoothed lightness.
    DEVICE_INLINE int curvature(int y, int x, int spacing) const {
        const u8* smooth = plane(BackgroundPlane::SMOOTH);
        const int doubled = 2 * at(smooth, y, x);
        const int across = at(smooth, y, x - spacing) + at(smooth, y, x + spacing);
        const int down = at(smooth, y - spacing, x) + at(smooth, y + spacing, x);
        return maximum(absolute(across - doubled), absolute(down - doubled));
    }
};

// Map a position to the model's range: from −64 at the first pixel to 64 at the last.
DEVICE_INLINE int coordinate(int position, int size) {
    return (position * 128 + (size - 1) / 2) / maximum(size - 1, 1) - 64;
}

struct Color {
    int at[3];
    DEVICE_INLINE int apart(const Color& other) const {
        return maximum(
            absolute(at[0] - other.at[0]),
            maximum(absolute(at[1] - other.at[1]), absolute(at[2] - other.at[2])));
    }
    DEVICE_INLINE int least() const {
        return minimum(at[0], minimum(at[1], at[2]));
    }
    DEVICE_INLINE int most() const {
        return maximum(at[0], maximum(at[1], at[2]));
    }
};

DEVICE_INLINE Color color_at(const u8* rgb, i64 pixel) {
    return {rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]};
}

// One of the ring's samples, clockwise from the top left corner, as RING_U and RING_V list them.
struct Sample {
    int u, v;
    DEVICE_INLINE Sample(int number) {
        const int side = number / 16;
        const int along = number % 16 * 8 - 64;
        u = side == 0 ? along : side == 1 ? 64 : side == 2 ? -along : -64;
        v = side == 0 ? -64 : side == 1 ? along : side == 2 ? 64 : -along;
    }
    DEVICE_INLINE bool at_corner() const {
        return absolute(u) + absolute(v) >= CORNER_REACH;
    }
    DEVICE_INLINE int row(int height, int inset) const {
        return inset + ((height - 1 - 2 * inset) * (v + 64) + 64) / 128;
    }
    DEVICE_INLINE int column(int width, int inset) const {
        return inset + ((width - 1 - 2 * inset) * (u + 64) + 64) / 128;
    }
};

// Return the block's value that has `rank` others before it in order, or 255 if it is more.
DEVICE_INLINE int ranked(int value, int rank, bool among = true) {
    int found = 0;
    for (int bit = 128; bit; bit >>= 1) {
        found += __syncthreads_count(among && value < found + bit) <= rank ? bit : 0;
    }
    return found;
}
