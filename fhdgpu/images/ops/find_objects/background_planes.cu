// Measuring each pixel against the background's model, and against its neighbors.
// Twin of background_planes.py. In both kernels the image is blockIdx.x, and the threads of the blocks along
// y share its pixels.
//
// The *model* gives the background's color at each pixel, as a plane plus a *vignette*, a term in the squared
// distance from the image's middle. Its coefficients are in 1/16 of an 8-bit level, and its coordinates u and
// v run from −64 to 64. An image whose verdict is GIVEN came with a mask, and is skipped.
#include "backgrounds.cuh"

#pragma python from fhdgpu.images.ops.find_objects import CONTRAST_RADIUS, SHADOW_LIGHT, GLARE_LIGHT, \
    MIN_TOLERANCE

// The light on a colored background is in 1/256, and may range from a shadow's to that of glare.
constexpr int FULL_LIGHT = 256;

// Return a color's *distance*, from 0 to 255: how far it is from the background's at the model's coordinates
// u and v.
DEVICE_INLINE int distance_from_model(const int* model, int u, int v, Color color) {
    // Evaluate the model without and with its vignette, in 1/65536 of a level and then rounded. Any level
    // between the two counts as background. Find how far the color's channels stray above and below that
    // range.
    Color planar;
    int most_above = 0;
    int most_below = 0;
    FOR_UNROLLED(channel, 0, N_CHANNELS) {
        // 4096 converts from 1/16 to 1/65536, and 32768 is the half that makes the later shift round.
        const int rounded_mean = model[ModelField::MEAN + channel] * 4096 + 32768;
        const int slopes =
            model[ModelField::SLOPE_X + channel] * u + model[ModelField::SLOPE_Y + channel] * v;
        const int plane = rounded_mean + slopes * MODEL_EXTENT;
        const int vignette = model[ModelField::VIGNETTE + channel] * (u * u + v * v - RING_RADIUS_SQUARED);
        const int with_vignette = (plane + vignette) >> 16;
        const int without_vignette = plane >> 16;
        planar.channels[channel] = without_vignette;
        const int level = color.channels[channel];
        const int excess =
            level -
            clamp(level, minimum(without_vignette, with_vignette), maximum(without_vignette, with_vignette));
        most_above = maximum(most_above, excess);
        most_below = minimum(most_below, excess);
    }

    // On a gray background the distance is the span of those, so a tint with one channel up and another down
    // counts twice.
    if (!model[ModelField::BY_HUE]) {
        return minimum(most_above - most_below, 255);
    }

    // A colored background keeps its hue in folds and shadows. So compare with it under the light that makes
    // it as bright as this pixel, and scale errors in a shadow up to full light.
    const int light =
        clamp(color.channel_sum() * FULL_LIGHT / maximum(planar.channel_sum(), 1), SHADOW_LIGHT, GLARE_LIGHT);
    int error = 0;
    FOR_UNROLLED(channel, 0, N_CHANNELS) {
        error =
            maximum(error, absolute(color.channels[channel] * FULL_LIGHT - planar.channels[channel] * light));
    }
    return minimum(error / minimum(light, FULL_LIGHT), 255);
}

// Fill in the planes DISTANCE, LIGHTNESS and TINT, and count the distances in a histogram. A pixel's tint is
// how far its color is from the background's at the same lightness. The speed is bound by memory.
KERNEL measure_colors(
    const i64* layout,  // (images, RasterField) each image's start, height and width
    const int* models,  // (images, ModelField) the background's color as a function of position
    int* verdicts,      // (images, VerdictField) the kind of background, and its thresholds
    u8* planes,         // (BackgroundPlane, n_pixels) a byte for each pixel inside any frame
    i64 n_pixels,
    const u8* rgb,        // (n_pixels, 3)
    int* distance_counts  // (images, BYTE_VALUES) in: zeros; out: the counts of distances over MIN_TOLERANCE
) {
    __shared__ int block_counts[BYTE_VALUES];
    const Image image(layout, models, verdicts, planes, n_pixels);
    if (image.verdict[VerdictField::KIND] == Finding::GIVEN) {
        return;
    }

    // Copy the model to registers, and find the ratio of each of its channels to its lightness, in 1/128. The
    // model's mean is in 1/16, so the factor 8 is left.
    int model[ModelField::MODEL_FIELDS];
    FOR_UNROLLED(field, 0, ModelField::MODEL_FIELDS) {
        model[field] = image.model[field];
    }
    Color ratios;
    FOR_UNROLLED(channel, 0, N_CHANNELS) {
        ratios.channels[channel] =
            minimum(maximum(8 * model[ModelField::MEAN + channel], 0) / image.background_lightness(), 255);
    }
    FOR_BLOCK_STRIDE(level, BYTE_VALUES) {
        block_counts[level] = 0;
    }
    __syncthreads();

    FOR_GRID_STRIDE(p, image.size) {
        const int y = (u32)p / image.width;
        const int x = (u32)p % image.width;
        const Color color =
            color_at(rgb, image.whole.start + (i64)(y + image.frame) * image.whole.width + x + image.frame);
        const int distance = distance_from_model(
            model, model_coordinate(x, image.width), model_coordinate(y, image.height), color);
        const int lightness = (color.channels[0] + 2 * color.channels[1] + color.channels[2] + 2) >> 2;

        // Subtract the background's color, scaled to this pixel's lightness. The tint is the span of what is
        // left, but never more than the distance. On a colored background the distance ignores lightness
        // already, and is the tint.
        Color residual;
        FOR_UNROLLED(channel, 0, N_CHANNELS) {
            residual.channels[channel] =
                color.channels[channel] - (lightness * ratios.channels[channel] >> 7);
        }
        image.plane(BackgroundPlane::DISTANCE)[p] = distance;
        image.plane(BackgroundPlane::LIGHTNESS)[p] = lightness;
        image.plane(BackgroundPlane::TINT)[p] =
            model[ModelField::BY_HUE] ? distance
                                      : minimum(residual.max_channel() - residual.min_channel(), distance);

        // The histogram serves to recognize a silhouette, an object of one flat color. It leaves out the
        // background, which is most pixels.
        if (distance > MIN_TOLERANCE) {
            atomicAdd(block_counts + distance, 1);
        }
    }
    __syncthreads();

    // Add this block's counts to the image's.
    FOR_BLOCK_STRIDE(level, BYTE_VALUES) {
        if (block_counts[level]) {
            atomicAdd(distance_counts + (i64)blockIdx.x * BYTE_VALUES + level, block_counts[level]);
        }
    }
}

// Fill in three planes from each pixel's neighborhood. SMOOTH is the lightness under a 3 × 3 binomial filter.
// CONTRAST is the range of lightness within CONTRAST_RADIUS, and MAX_TINT the greatest tint there. The speed
// is bound by cached loads.
KERNEL measure_neighborhoods(
    const i64* layout,  // (images, RasterField) each image's start, height and width
    const int* models,  // (images, ModelField) the background's color as a function of position
    int* verdicts,      // (images, VerdictField) the kind of background, and its thresholds
    u8* planes,         // (BackgroundPlane, n_pixels) a byte for each pixel inside any frame
    i64 n_pixels) {
    const Image image(layout, models, verdicts, planes, n_pixels);
    if (image.verdict[VerdictField::KIND] == Finding::GIVEN) {
        return;
    }
    FOR_GRID_STRIDE(p, image.size) {
        const int y = (u32)p / image.width;
        const int x = (u32)p % image.width;
        int min_lightness = 255;
        int max_lightness = 0;
        int max_tint = 0;
        int filtered = 0;  // in 1/16
        for (int dy = -CONTRAST_RADIUS; dy <= CONTRAST_RADIUS; ++dy) {
#pragma unroll
            for (int dx = -CONTRAST_RADIUS; dx <= CONTRAST_RADIUS; ++dx) {
                const int lightness = image.at(image.plane(BackgroundPlane::LIGHTNESS), y + dy, x + dx);
                min_lightness = minimum(min_lightness, lightness);
                max_lightness = maximum(max_lightness, lightness);
                max_tint = maximum(max_tint, image.at(image.plane(BackgroundPlane::TINT), y + dy, x + dx));
                // The filter's weights are 1, 2, 1 along each axis, and 0 further out.
                filtered += lightness * maximum(2 - absolute(dy), 0) * maximum(2 - absolute(dx), 0);
            }
        }
        image.plane(BackgroundPlane::SMOOTH)[p] = (filtered + 8) >> 4;
        image.plane(BackgroundPlane::CONTRAST)[p] = max_lightness - min_lightness;
        image.plane(BackgroundPlane::MAX_TINT)[p] = max_tint;
    }
}
