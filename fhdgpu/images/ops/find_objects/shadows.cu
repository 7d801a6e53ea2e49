// Removing the background with its shadows and halos, as far as the object's edge. Twin of shadows.py.
//
// A flood fill would pour through any gap in that edge, and take a gray object for a shadow. So only *bare*
// background, which is close to the model and has no edge, is flooded. A shadow is reached by straight rays
// from there, and needs two of them, since a gap seldom lets two rays cross. The plane INSIDE holds the
// object so far.
//
// The *model* gives the background's color at each pixel, and a pixel's *distance* is how far its color is
// from that. The *verdict* is the image's record of thresholds. A *frame* is a thin band of another color
// around the image, which is skipped. Up to the *tolerance*, a distance counts as the same color. A pixel's
// *tint* is its distance at equal lightness, its *contrast* the range of lightness around it, and its
// *curvature* the second difference of lightness. A *halo* is the background's side of a blurred edge.
// Constants named FRACTION are in 1/256, hence the shifts by 8.
#include "mask_components.cuh"

#pragma python from fhdgpu.images.ops.find_objects import RINGING_REACH, RINGING_FRACTION, TRIM_STEPS, \
    TRIM_FRACTION, TRIM_TINT_FRACTION

// The bits of the plane TRAITS.
enum Trait {
    SHADED = 1,    // the pixel has a color that the background could have in shadow or glare
    PASSABLE = 2,  // it is shaded and not on an edge, so rays pass through it
    ONE_RAY = 4    // the bits from here up count the rays that reach it
};

// Make the object all pixels whose distance from the background's model is over a threshold.
DEVICE_INLINE void threshold_distances(const Image& image, int threshold) {
    FOR_BLOCK_STRIDE(p, image.size) {
        image.plane(BackgroundPlane::INSIDE)[p] = image.plane(BackgroundPlane::DISTANCE)[p] > threshold;
    }
}

// Return whether a perfectly flat background meets the object in one step, as around a lossless cut-out. That
// is so if over four fifths of the steps from a distance of 0 go beyond the tolerance. Every thread must call
// it.
DEVICE_INLINE bool is_crisp(const Image& image) {
    const u8* distances = image.plane(BackgroundPlane::DISTANCE);
    i64 balance = 0;  // the strong steps, minus four times the faint ones
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!distances[p]) {
            continue;
        }
        const int y = p / image.width;
        const int x = p % image.width;
        const int least_beside = minimum(image.at(distances, y, x - 1), image.at(distances, y, x + 1));
        const int least_above_or_below =
            minimum(image.at(distances, y - 1, x), image.at(distances, y + 1, x));
        if (!least_beside || !least_above_or_below) {
            balance += distances[p] > image.verdict[VerdictField::TOLERANCE] ? 1 : -4;
        }
    }
    return block_reduce(balance, Sum()) > 0;
}

// Return whether a pixel's curvature is explained by the background's own unevenness, or by JPEG's ringing
// near an edge.
DEVICE_INLINE bool is_flat(const Image& image, int y, int x) {
    // The contrast windows of four diagonal neighbors cover all edges whose ringing reaches the pixel.
    int contrast = 0;
    for (int dy = -RINGING_REACH; dy <= RINGING_REACH; dy += 2 * RINGING_REACH) {
        for (int dx = -RINGING_REACH; dx <= RINGING_REACH; dx += 2 * RINGING_REACH) {
            contrast = maximum(contrast, image.at(image.plane(BackgroundPlane::CONTRAST), y + dy, x + dx));
        }
    }
    const int curvature = image.curvature(y, x, image.verdict[VerdictField::SPACING]);
    const int ringing = contrast * RINGING_FRACTION >> 8;
    return curvature <= ringing + image.verdict[VerdictField::MAX_CURVATURE];
}

// Fill in the plane TRAITS, and make the object everything but the bare background.
DEVICE_INLINE void classify_pixels(const Image& image) {
    const int* verdict = image.verdict;
    FOR_BLOCK_STRIDE(p, image.size) {
        const int distance = image.plane(BackgroundPlane::DISTANCE)[p];
        const int lightness = image.plane(BackgroundPlane::LIGHTNESS)[p];
        const bool matches_model = distance <= verdict[VerdictField::TOLERANCE];
        const bool is_plausibly_lit =
            lightness >= verdict[VerdictField::DARKEST] && lightness <= verdict[VerdictField::LIGHTEST];
        const bool is_shaded = image.plane(BackgroundPlane::TINT)[p] <= verdict[VerdictField::SHADOW_TINT] &&
                               (is_plausibly_lit || matches_model);
        const bool is_passable = is_shaded && is_flat(image, p / image.width, p % image.width);
        const bool is_bare = is_passable && distance <= verdict[VerdictField::BARE_TOLERANCE];

        // Beside a strong edge nothing is flat, and yet the flood must get through narrow gaps. So there, the
        // color is enough.
        const bool is_beside_edge =
            matches_model && image.plane(BackgroundPlane::CONTRAST)[p] > STRONG_CONTRAST;
        image.plane(BackgroundPlane::TRAITS)[p] = is_shaded * SHADED + is_passable * PASSABLE;
        image.plane(BackgroundPlane::INSIDE)[p] = !is_bare && !is_beside_edge;
    }
}

// Follow a line of `length` pixels from the pixel `first`, `stride` apart, and count a ray in each pixel that
// one reaches. A ray starts at every background pixel, and goes on through passable pixels.
DEVICE_INLINE void cast_ray(const Image& image, int first, int stride, int length) {
    u8* traits = image.plane(BackgroundPlane::TRAITS);
    bool is_reached = false;
    for (int i = 0; i < length; ++i) {
        const int p = first + i * stride;
        is_reached = !image.plane(BackgroundPlane::INSIDE)[p] || (is_reached && traits[p] & PASSABLE);
        if (is_reached) {
            traits[p] += ONE_RAY;
        }
    }
}

// Cast rays from the background in eight directions. A thread takes a whole line, and follows it both ways.
// Every thread must call it.
DEVICE_INLINE void cast_rays(const Image& image) {
    enum { ROWS, COLUMNS, DOWN_RIGHT, DOWN_LEFT, N_FAMILIES };
    const int height = image.height;
    const int width = image.width;
    for (int family = 0; family < N_FAMILIES; ++family) {
        int n_lines = width + height - 1;
        if (family == ROWS) {
            n_lines = height;
        } else if (family == COLUMNS) {
            n_lines = width;
        }
        FOR_BLOCK_STRIDE(line, n_lines) {
            int first = line * (family == ROWS ? width : 1);
            int stride = family == ROWS ? 1 : width;
            int length = family == ROWS ? width : height;
            if (family >= DOWN_RIGHT) {
                // Diagonals start along the top row, and then down the side that they move away from.
                const int y = maximum(line - width + 1, 0);
                const int from_side = line < width ? line : 0;
                first = y * width + (family == DOWN_RIGHT ? from_side : width - 1 - from_side);
                stride = family == DOWN_RIGHT ? width + 1 : width - 1;
                length = minimum(height - y, width - from_side);
            }
            cast_ray(image, first, stride, length);
            cast_ray(image, first + (length - 1) * stride, -stride, length);
        }
        __syncthreads();
    }
}

// Advance the background by one pixel, into pixels that are about as light as it is. `levels` holds the
// background's lightness, and 0 where it has not arrived. The same after the step goes to `new_levels`. Every
// thread must call it.
DEVICE_INLINE void advance_background(const Image& image, const u8* levels, u8* new_levels) {
    const int* verdict = image.verdict;
    const u8* lightness = image.plane(BackgroundPlane::LIGHTNESS);
    FOR_BLOCK_STRIDE(p, image.size) {
        int level = levels[p];

        // A vivid object's color bleeds into the background beside it, so more tint is allowed there. On a
        // dark background, what is darker still belongs to the object.
        const int bleeding = image.plane(BackgroundPlane::MAX_TINT)[p] * TRIM_TINT_FRACTION >> 8;
        const int max_tint = maximum(bleeding, verdict[VerdictField::SHADOW_TINT]);
        const bool is_black = lightness[p] < verdict[VerdictField::DARKEST_HALO] &&
                              image.plane(BackgroundPlane::DISTANCE)[p] > verdict[VerdictField::TOLERANCE];
        if (!level && !is_black && image.plane(BackgroundPlane::TINT)[p] <= max_tint) {
            // Take the lightest background among the four neighbors, if the pixel differs from it by little
            // of the contrast.
            const int y = p / image.width;
            const int x = p % image.width;
            const int beside = maximum(image.at(levels, y, x - 1), image.at(levels, y, x + 1));
            const int above_or_below = maximum(image.at(levels, y - 1, x), image.at(levels, y + 1, x));
            const int neighbor_level = maximum(beside, above_or_below);
            if (absolute(lightness[p] - neighbor_level) <=
                image.plane(BackgroundPlane::CONTRAST)[p] * TRIM_FRACTION >> 8) {
                level = neighbor_level;
            }
        }
        new_levels[p] = level;
    }
    __syncthreads();
}

// Remove from the object the pixels that two rays reach, and then the background's side of each blurred edge.
// This overwrites the planes SMOOTH and SPARE. Every thread must call it.
DEVICE_INLINE void remove_shadows_and_halos(const Image& image) {
    u8* levels = image.plane(BackgroundPlane::SMOOTH);
    u8* new_levels = image.plane(BackgroundPlane::SPARE);
    FOR_BLOCK_STRIDE(p, image.size) {
        const bool is_background = image.plane(BackgroundPlane::TRAITS)[p] >= 2 * ONE_RAY;
        // A level of 0 marks the object, so black background gets 1.
        levels[p] = is_background ? maximum<int>(levels[p], 1) : 0;
    }
    __syncthreads();
    for (int step = 0; step < TRIM_STEPS; ++step) {
        advance_background(image, levels, new_levels);
        u8* swapped = new_levels;
        new_levels = levels;
        levels = swapped;
    }
    FOR_BLOCK_STRIDE(p, image.size) {
        image.plane(BackgroundPlane::INSIDE)[p] = !levels[p];
    }
}

// Return whether a blurred gray object was taken for a shadow: under a third of what differs from the
// background is left, and at least half of that has a shadow's color. Every thread must call it.
DEVICE_INLINE bool is_object_lost(const Image& image) {
    const u8* inside = image.plane(BackgroundPlane::INSIDE);
    i64 area = 0;
    i64 n_shaded = 0;
    i64 n_different = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        area += inside[p];
        n_shaded += inside[p] && image.plane(BackgroundPlane::TRAITS)[p] & SHADED;
        n_different += image.plane(BackgroundPlane::DISTANCE)[p] > image.verdict[VerdictField::TOLERANCE];
    }
    area = block_reduce(area, Sum());
    n_shaded = block_reduce(n_shaded, Sum());
    n_different = block_reduce(n_different, Sum());
    return 3 * area < n_different && 2 * n_shaded >= area;
}

// Fill in the plane INSIDE, with ones on the object, for the images that are silhouettes or have a plain
// background. A block takes one image, and its threads share the pixels.
KERNEL __launch_bounds__(WIDE) remove_backgrounds(
    const i64* layout,  // (images, RasterField) each image's start, height and width
    const int* models,  // (images, ModelField) the background's color as a function of position
    int* verdicts,      // (images, VerdictField) the kind of background, and its thresholds
    u8* planes,         // (BackgroundPlane, n_pixels) a byte for each pixel inside any frame
    i64 n_pixels,
    int* all_parents,  // (n_pixels,) scratch
    i64* all_scores    // (n_pixels,) scratch
) {
    // A silhouette needs only a threshold, and keeps its holes.
    const Image image(layout, models, verdicts, planes, n_pixels);
    if (image.verdict[VerdictField::KIND] == Finding::SILHOUETTE) {
        threshold_distances(image, image.verdict[VerdictField::TOLERANCE]);
    }
    if (image.verdict[VerdictField::KIND] != Finding::SURROUNDED) {
        return;
    }

    int* parents = all_parents + image.whole.start;
    i64* scores = all_scores + image.whole.start;
    bool is_lost = false;
    if (is_crisp(image)) {
        // A cut-out has no shadows.
        threshold_distances(image, image.verdict[VerdictField::BARE_TOLERANCE]);
    } else {
        // Flood the bare background from the border, then extend it over shadows and halos.
        classify_pixels(image);
        fill_holes(image.plane(BackgroundPlane::INSIDE), image, parents, scores);
        cast_rays(image);
        remove_shadows_and_halos(image);

        // If that removed the object too, fall back to a plain threshold.
        is_lost = is_object_lost(image);
        if (is_lost) {
            threshold_distances(image, image.verdict[VerdictField::TOLERANCE]);
        }
    }

    // Only what is connected to the border is background.
    fill_holes(image.plane(BackgroundPlane::INSIDE), image, parents, scores);
    if (threadIdx.x == 0) {
        image.verdict[VerdictField::IS_LOST] = is_lost;
    }
}
