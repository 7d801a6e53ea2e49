// What the kernels that tell an object from its background share. They run in this order:
//
// 1. fit_backgrounds (background_models.cu) fits a model of the background's color to the image's border.
// 2. measure_colors (background_planes.cu) compares each pixel with the model.
// 3. measure_neighborhoods (background_planes.cu) compares it with its neighbors.
// 4. judge_backgrounds (backgrounds.cu) decides whether the background is plain, and sets thresholds.
// 5. remove_backgrounds (shadows.cu) removes it with its shadows.
// 6. select_objects (kernel.cu) chooses among what is left, and writes the mask.
//
// For each image they pass on a model (`ModelField`), a verdict (`VerdictField`) and byte planes
// (`BackgroundPlane`). The *ring* is 64 sample pixels around the border, and a *frame* is a thin band around
// the image that is skipped. find_objects/__init__.py defines these terms and the others. All arithmetic is
// in integers, as on the CPU.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.images.ops.find_objects import Finding, ModelField, BackgroundPlane,          \
    VerdictField, RING_SAMPLES, SAMPLES_PER_SIDE, RING_RADIUS_SQUARED, CORNER_REACH, CORNER_MEDIAN_RANK, \
    THREE_SIDES, SAME_TONE, STRONG_CONTRAST, LEGEND_BAND_RATIO

constexpr int N_CHANNELS = 3;
// The model's coordinates u (to the right) and v (down) run from −MODEL_EXTENT to MODEL_EXTENT across an
// image.
constexpr int MODEL_EXTENT = 64;

// The image blockIdx.x without its frame, with its model, its verdict and its planes.
// Every kernel after the fit starts with the five arguments of the constructor.
struct Image {
    Raster whole;  // with the frame
    const int* model;
    int* verdict;
    u8* first_plane;
    i64 plane_stride;
    int frame;  // the frame's width in pixels
    int height;
    int width;
    int size;  // height · width

    DEVICE_INLINE Image(
        const i64* layout,
        const int* models,  // (images, ModelField)
        int* verdicts,      // (images, VerdictField)
        u8* planes,         // (BackgroundPlane, n_pixels)
        i64 n_pixels        // in the whole batch
        )
        : whole(layout, blockIdx.x) {
        model = models + (i64)blockIdx.x * ModelField::MODEL_FIELDS;
        verdict = verdicts + (i64)blockIdx.x * VerdictField::COUNT;
        first_plane = planes + whole.start;
        plane_stride = n_pixels;
        frame = model[ModelField::FRAME_WIDTH];
        height = whole.height - 2 * frame;
        width = whole.width - 2 * frame;
        size = height * width;
    }

    // Return one `BackgroundPlane` of this image, which is (height, width).
    DEVICE_INLINE u8* plane(int which) const {
        return first_plane + which * plane_stride;
    }

    // Return a plane's value at a pixel. Pixels outside the image repeat the nearest one.
    DEVICE_INLINE int at(const u8* values, int y, int x) const {
        return values[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];
    }

    // Return the lightness (R + 2G + B) / 4 of the model's mean color, in levels, but at least 1.
    DEVICE_INLINE int background_lightness() const {
        const int* mean = model + ModelField::MEAN;  // in sixteenths of a level
        return maximum((mean[0] + 2 * mean[1] + mean[2] + 32) >> 6, 1);
    }

    // Return the greater of the horizontal and the vertical second difference of the smoothed lightness at a
    // pixel, taken over neighbors that are `spacing` pixels away.
    DEVICE_INLINE int curvature(int y, int x, int spacing) const {
        const u8* smooth = plane(BackgroundPlane::SMOOTH);
        const int twice_center = 2 * at(smooth, y, x);
        const int horizontal = at(smooth, y, x - spacing) + at(smooth, y, x + spacing);
        const int vertical = at(smooth, y - spacing, x) + at(smooth, y + spacing, x);
        return maximum(absolute(horizontal - twice_center), absolute(vertical - twice_center));
    }
};

// A rectangle of pixels. Those at `bottom` and `right` are just outside it.
struct Box {
    int top, left, bottom, right;

    // Return whether the box holds the pixel p of an image.
    DEVICE_INLINE bool holds(int p, const Image& image) const {
        const int y = p / image.width;
        const int x = p % image.width;
        return top <= y && y < bottom && left <= x && x < right;
    }
};

// Return the depth of the band along one side in which a legend may lie. `side` is 0 for the bottom, 1 for
// the top, 2 for the right and 3 for the left.
DEVICE_INLINE int legend_band(int side, const Image& image) {
    const int across = side < 2 ? image.height : image.width;
    return minimum(maximum(image.height, image.width) / LEGEND_BAND_RATIO, across / 2);
}

// Return an image without the `band` rows or columns along one side, which is numbered as for `legend_band`.
DEVICE_INLINE Box beyond_band(int side, int band, const Image& image) {
    const int height = image.height;
    const int width = image.width;
    return {band * (side == 1), band * (side == 3), height - band * (side == 0), width - band * (side == 2)};
}

// Map one of `size` rows or columns to the model's coordinate: from −64 at the first pixel to 64 at the last.
DEVICE_INLINE int model_coordinate(int position, int size) {
    return (position * (2 * MODEL_EXTENT) + (size - 1) / 2) / maximum(size - 1, 1) - MODEL_EXTENT;
}

// An RGB color.
struct Color {
    int channels[N_CHANNELS];

    // Return the greatest difference from another color in any channel.
    DEVICE_INLINE int difference(const Color& other) const {
        const int red = absolute(channels[0] - other.channels[0]);
        const int green = absolute(channels[1] - other.channels[1]);
        const int blue = absolute(channels[2] - other.channels[2]);
        return maximum(red, maximum(green, blue));
    }
    DEVICE_INLINE int min_channel() const {
        return minimum(channels[0], minimum(channels[1], channels[2]));
    }
    DEVICE_INLINE int max_channel() const {
        return maximum(channels[0], maximum(channels[1], channels[2]));
    }
    DEVICE_INLINE int channel_sum() const {
        return channels[0] + channels[1] + channels[2];
    }
};

// Return the color of one pixel of a (pixels, 3) array.
DEVICE_INLINE Color color_at(const u8* rgb, i64 pixel) {
    return {rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]};
}

// One of the ring's samples, in the model's coordinates. Twin of RING_U and RING_V in
// find_objects/__init__.py.
struct RingSample {
    int u;
    int v;

    // Samples are numbered clockwise from the top left corner.
    DEVICE_INLINE RingSample(int index) {
        const int side = index / SAMPLES_PER_SIDE;
        const int along = index % SAMPLES_PER_SIDE * (2 * MODEL_EXTENT / SAMPLES_PER_SIDE) - MODEL_EXTENT;

        // Side 0 is the top and side 1 the right. Sides 2 and 3 are those rotated by 180°.
        const bool is_vertical = side & 1;
        const int sign = side < 2 ? 1 : -1;
        u = sign * (is_vertical ? MODEL_EXTENT : along);
        v = sign * (is_vertical ? along : -MODEL_EXTENT);
    }

    // Return whether it is one of the 12 samples at and beside the corners.
    DEVICE_INLINE bool is_at_corner() const {
        return absolute(u) + absolute(v) >= CORNER_REACH;
    }

    // Return its nearest row and column on a ring that lies `inset` pixels inside an image's border.
    DEVICE_INLINE int row(int height, int inset) const {
        return to_pixel(v, height, inset);
    }
    DEVICE_INLINE int column(int width, int inset) const {
        return to_pixel(u, width, inset);
    }
    static DEVICE_INLINE int to_pixel(int coordinate, int size, int inset) {
        return inset +
               ((size - 1 - 2 * inset) * (coordinate + MODEL_EXTENT) + MODEL_EXTENT) / (2 * MODEL_EXTENT);
    }
};

// Return the value that has `rank` others before it among those of the block's `selected` threads, but at
// most 255. It is found by binary search, from the highest bit to the lowest. Every thread must call it, and
// gets the result.
DEVICE_INLINE int order_statistic(int value, int rank, bool selected = true) {
    int found = 0;
    for (int bit = 128; bit; bit >>= 1) {
        const int n_below = __syncthreads_count(selected && value < found + bit);
        found += n_below <= rank ? bit : 0;
    }
    return found;
}
