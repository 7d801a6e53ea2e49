// Judging whether an image has a plain background or is a two-tone silhouette, and choosing the thresholds
// for removing the background. Twin of backgrounds.py, and of `_choose_thresholds` in shadows.py.
//
// A pixel's *distance* is how far its color is from the background's model. Up to the *tolerance* it counts
// as the same color. Every thread of the block must call each function here, and gets its result. The speed
// is bound by barriers.
//
// The *ring* is 64 sample pixels around the image's border. Thread i has sample i. A pixel's *tint* is how
// far its color is from the background's at the same lightness, and *curvature* is the second difference of
// lightness. The *verdict* is the image's record of thresholds. `order_statistic(value, rank)` is the
// threads' value that has `rank` others before it.
#include "backgrounds.cuh"

#pragma python from fhdgpu.images.ops.find_objects import MIN_TOLERANCE, MIN_BARE_TOLERANCE, MAX_NOISE,   \
    ALL_CORNERS, MAX_HUE_NOISE, MAX_UNEVEN_NOISE, SCATTER_STEP, SCATTER_SAMPLES, SMALL_SIDE, GRAIN_INSET, \
    MIN_EDGE_CURVATURE, DARK_LEVEL, DARKEST_FRACTION, LIGHTEST_FRACTION

// Return the one distance that nearly all of the foreground has, as in a silhouette, or 0 if there is none.
// `counts` is the image's histogram of distances.
DEVICE_INLINE int silhouette_tone(const int* counts, int tolerance, i64 n_pixels) {
    // Count the foreground, and find its commonest distance. That is the maximum of a key with the count in
    // its upper bits and 255 minus the distance in its lowest byte, so that ties go to the lower distance.
    const int first_level = maximum(tolerance, SAME_TONE) + 1;
    i64 best_key = 0;
    i64 n_foreground = 0;
    i64 n_faint = 0;
    FOR_BLOCK_STRIDE(level, BYTE_VALUES) {
        if (level < first_level) {
            n_faint += level > tolerance ? counts[level] : 0;
            continue;
        }
        best_key = maximum(best_key, (i64)counts[level] << 8 | (255 - level));
        n_foreground += counts[level];
    }
    const int tone = 255 - (block_reduce(best_key, Max()) & 255);

    // Count the foreground's pixels at about that distance.
    i64 n_in_tone = 0;
    FOR_BLOCK_STRIDE(level, BYTE_VALUES) {
        if (level >= first_level && absolute(level - tone) <= SAME_TONE) {
            n_in_tone += counts[level];
        }
    }
    n_foreground = block_reduce(n_foreground, Sum());
    n_in_tone = block_reduce(n_in_tone, Sum());
    n_faint = block_reduce(n_faint, Sum());

    // The tone must be far from the background, and have 4/5 of the foreground. The rest must be under 1/30
    // of the image. A pale specimen beside a black scale bar has too many faint pixels.
    const bool is_distinct = n_foreground && tone >= 3 * SAME_TONE && 2 * n_faint <= n_in_tone;
    const bool is_silhouette =
        is_distinct && 5 * n_in_tone >= 4 * n_foreground && 30 * (n_foreground - n_in_tone) <= n_pixels;
    return is_silhouette ? tone : 0;
}

// Return the `silhouette_tone` of the pixels in a box. A block may call it only once.
DEVICE_INLINE int tone_within(const Image& image, const Box& box, int tolerance) {
    __shared__ int counts[BYTE_VALUES];
    FOR_BLOCK_STRIDE(level, BYTE_VALUES) {
        counts[level] = 0;
    }
    __syncthreads();
    const u8* distance = image.plane(BackgroundPlane::DISTANCE);
    FOR_BLOCK_STRIDE(p, image.size) {
        if (distance[p] > tolerance && box.holds(p, image)) {
            atomicAdd(counts + distance[p], 1);
        }
    }
    __syncthreads();
    return silhouette_tone(counts, tolerance, image.whole.size());
}

// Return the side that lies wholly at the distance `tone` while the opposite one is background, or −1.
// `distance` is that of this thread's sample, and sides are numbered as for `legend_band`. A tightly cropped
// silhouette has none, since it touches all four.
DEVICE_INLINE int find_strip_side(int distance, int tone, int tolerance) {
    const RingSample sample(threadIdx.x);
    for (int side = 0; side < 4; ++side) {
        const int toward_side = (side < 2 ? sample.v : sample.u) * (side & 1 ? -1 : 1);
        const bool is_misfit = (toward_side == MODEL_EXTENT && absolute(distance - tone) > SAME_TONE) ||
                               (toward_side == -MODEL_EXTENT && distance > tolerance);
        if (!__syncthreads_count(is_misfit)) {
            return side;
        }
    }
    return -1;
}

// Return whether a pixel, numbered in the whole image, lies inside the frame and has about the distance
// `tone`.
DEVICE_INLINE bool has_tone(const Image& image, i64 pixel, int tone) {
    const int y = pixel / image.whole.width - image.frame;
    const int x = pixel % image.whole.width - image.frame;
    const bool is_inside_frame = y >= 0 && y < image.height && x >= 0 && x < image.width;
    return is_inside_frame &&
           absolute(image.at(image.plane(BackgroundPlane::DISTANCE), y, x) - tone) <= SAME_TONE;
}

// Return pixel i of a fixed sample that is scattered over the whole image.
DEVICE_INLINE i64 scattered_pixel(const Image& image, int i) {
    return (i64)i * SCATTER_STEP % image.whole.size();
}

// Return whether 95% of a sample of the pixels at the distance `tone` have about their mean color.
// Equal distances do not prove that: black and red are equally far from white.
DEVICE_INLINE bool is_one_color(const u8* rgb, const Image& image, int tone) {
    // Average the colors of the sampled pixels that have the tone.
    Color mean = {};
    int count = 0;
    FOR_BLOCK_STRIDE(i, SCATTER_SAMPLES) {
        const i64 pixel = scattered_pixel(image, i);
        if (!has_tone(image, pixel, tone)) {
            continue;
        }
        const Color color = color_at(rgb, image.whole.start + pixel);
        FOR_UNROLLED(channel, 0, N_CHANNELS) {
            mean.channels[channel] += color.channels[channel];
        }
        ++count;
    }
    count = block_reduce(count, Sum());
    FOR_UNROLLED(channel, 0, N_CHANNELS) {
        mean.channels[channel] = block_reduce(mean.channels[channel], Sum()) / maximum(count, 1);
    }

    // Count those that are far from the mean.
    int n_strays = 0;
    FOR_BLOCK_STRIDE(i, SCATTER_SAMPLES) {
        const i64 pixel = scattered_pixel(image, i);
        n_strays += has_tone(image, pixel, tone) &&
                    color_at(rgb, image.whole.start + pixel).difference(mean) > 2 * SAME_TONE;
    }
    return 20 * block_reduce(n_strays, Sum()) <= count;
}

// Return a `BackgroundPlane`'s value at this thread's sample of a ring that lies `inset` pixels inside the
// border.
DEVICE_INLINE int at_own_sample(const Image& image, int plane, int inset) {
    const RingSample sample(threadIdx.x);
    return image.at(image.plane(plane), sample.row(image.height, inset), sample.column(image.width, inset));
}

// Return the background's *grain*: the curvature of lightness that nine tenths of its samples stay within, up
// to twice the tolerance. Samples on or near an object are left out.
DEVICE_INLINE int measure_grain(const Image& image, int tolerance, int spacing) {
    const int inset = minimum(GRAIN_INSET, (minimum(image.height, image.width) - 1) / 2);
    const RingSample sample(threadIdx.x);
    const int curvature =
        image.curvature(sample.row(image.height, inset), sample.column(image.width, inset), spacing);
    const bool is_background = at_own_sample(image, BackgroundPlane::DISTANCE, inset) <= 2 * tolerance &&
                               at_own_sample(image, BackgroundPlane::CONTRAST, inset) <= 2 * STRONG_CONTRAST;
    const int rank = 9 * __syncthreads_count(is_background) / 10;
    return minimum(order_statistic(curvature, rank, is_background), 2 * tolerance);
}

// Write to the verdict what counts as a shadow or as glare, from the background's lightness, grain and tint.
DEVICE_INLINE void choose_shadow_thresholds(const Image& image, int tolerance) {
    // Measure the background. A shadow may have two and a half times its median tint. `spacing` is how many
    // pixels apart the samples for curvature lie.
    const int spacing = minimum(image.height, image.width) > SMALL_SIDE ? 3 : 2;
    const int lightness = image.background_lightness();
    const int grain = measure_grain(image, tolerance, spacing);
    const int median_tint =
        order_statistic(at_own_sample(image, BackgroundPlane::TINT, /*inset=*/0), RING_SAMPLES / 2);
    const int tint_tolerance = maximum(5 * median_tint / 2 + 2, MIN_TOLERANCE);
    if (threadIdx.x != 0) {
        return;
    }

    // On a colored background the distance ignores shadows already, and a cloth's folds are edges. So there,
    // only the tint is limited, and the other thresholds are set to pass everything.
    const bool by_hue = image.model[ModelField::BY_HUE];
    int* verdict = image.verdict;
    verdict[VerdictField::SPACING] = spacing;

    // Curvature over 7/4 of the grain is an edge, and none exceeds 2 · 255. Dark cloth and a dark sensor make
    // larger steps.
    const bool is_dark = lightness < DARK_LEVEL;
    const int max_curvature = maximum(7 * grain / 4 + 1, is_dark ? MIN_TOLERANCE : MIN_EDGE_CURVATURE);
    verdict[VerdictField::MAX_CURVATURE] = by_hue ? 2 * 255 : max_curvature;
    verdict[VerdictField::SHADOW_TINT] = by_hue ? tolerance : minimum(tint_tolerance, tolerance);

    // Shadows and glare stay within fractions, in 1/256, of the background's lightness. What is darker than a
    // dark background is a black part of the object, and never a halo around it.
    verdict[VerdictField::DARKEST] = by_hue ? 0 : lightness * DARKEST_FRACTION >> 8;
    verdict[VerdictField::DARKEST_HALO] = !by_hue && is_dark ? lightness + 1 : 0;
    verdict[VerdictField::LIGHTEST] = by_hue ? 255 : minimum(lightness * LIGHTEST_FRACTION >> 8, 255);
}

// Decide for each image whether it is a SILHOUETTE, an object SURROUNDED by a plain background, or neither,
// in which case its verdict stays WHOLE. For the first two, write the thresholds to its verdict. A block
// takes one image, and has one thread for each of the ring's samples.
KERNEL __launch_bounds__(RING_SAMPLES) judge_backgrounds(
    const i64* layout,  // (images, RasterField) each image's start, height and width
    const int* models,  // (images, ModelField) the background's color as a function of position
    int* verdicts,      // (images, VerdictField) the kind of background, and its thresholds
    u8* planes,         // (BackgroundPlane, n_pixels) a byte for each pixel inside any frame
    i64 n_pixels,
    const u8* rgb,              // (n_pixels, 3)
    const int* distance_counts  // (images, BYTE_VALUES) from `measure_colors`
) {
    const Image image(layout, models, verdicts, planes, n_pixels);
    if (image.verdict[VerdictField::KIND] == Finding::GIVEN) {
        return;
    }
    const bool by_hue = image.model[ModelField::BY_HUE];
    const bool is_at_corner = RingSample(threadIdx.x).is_at_corner();
    const int distance = at_own_sample(image, BackgroundPlane::DISTANCE, /*inset=*/0);

    // The background's *noise* is the median distance of the samples, leaving out those that are clearly on
    // an object. An object that lies along the border inflates the ring's noise, but not the corners'.
    const int n_plausible = __syncthreads_count(distance <= 3 * MAX_NOISE);
    const int ring_noise = order_statistic(distance, n_plausible / 2);
    const int corner_noise = order_statistic(distance, CORNER_MEDIAN_RANK, is_at_corner);
    const int noise = minimum(ring_noise, 2 * corner_noise + 1);

    // A noisy border is no plain background. Otherwise the tolerance is two and a half times the noise.
    if (noise > (by_hue ? MAX_HUE_NOISE : MAX_NOISE)) {
        return;
    }
    const int tolerance = maximum(5 * noise / 2 + 2, MIN_TOLERANCE);

    // If nearly all of the foreground has one color, the image is a silhouette, which is cut halfway between
    // its two tones. A caption strip can outweigh a small object, so the rest must have the same tone
    // without it.
    int tone =
        silhouette_tone(distance_counts + (i64)blockIdx.x * BYTE_VALUES, tolerance, image.whole.size());
    const int strip_side = tone ? find_strip_side(distance, tone, tolerance) : -1;
    if (strip_side >= 0) {
        const Box rest = beyond_band(strip_side, legend_band(strip_side, image), image);
        const int rest_tone = tone_within(image, rest, tolerance);
        tone = absolute(rest_tone - tone) <= SAME_TONE ? tone : 0;
    }
    if (tone && is_one_color(rgb, image, tone)) {
        if (threadIdx.x == 0) {
            image.verdict[VerdictField::KIND] = Finding::SILHOUETTE;
            image.verdict[VerdictField::TOLERANCE] = tone / 2;
        }
        return;
    }

    // Count the samples that match the model.
    const int n_matching = __syncthreads_count(distance <= tolerance);
    const int n_matching_at_corners = __syncthreads_count(is_at_corner && distance <= tolerance);
    const int n_loosely_matching = __syncthreads_count(distance <= 2 * tolerance);

    // A plain background shows on three sides (48 samples instead of 43, if it is noisy), or in all corners
    // and a third of the ring. A deep strip hides too much of the ring for either.
    const bool on_three_sides = n_matching >= (noise <= MAX_NOISE / 3 ? THREE_SIDES : 3 * RING_SAMPLES / 4);
    const bool in_all_corners = 3 * n_matching >= RING_SAMPLES && n_matching_at_corners >= ALL_CORNERS;
    const bool is_plain = on_three_sides || in_all_corners || strip_side >= 0;

    // A smooth gray card still counts if it is lit so unevenly that it matches only at twice the tolerance.
    const bool is_smooth_card = noise <= MAX_UNEVEN_NOISE && !by_hue && n_loosely_matching >= THREE_SIDES;
    if (!is_plain && !is_smooth_card) {
        return;
    }

    // Write the verdict. *Bare* background is that which is certainly not part of the object or its shadow. A
    // *clean* background is neutral, even and smooth, as in a studio.
    choose_shadow_thresholds(image, tolerance);
    if (threadIdx.x == 0) {
        image.verdict[VerdictField::KIND] = Finding::SURROUNDED;
        image.verdict[VerdictField::TOLERANCE] = tolerance;
        image.verdict[VerdictField::BARE_TOLERANCE] =
            by_hue ? tolerance : maximum(2 * noise + 2, MIN_BARE_TOLERANCE);
        image.verdict[VerdictField::IS_UNEVEN] = !is_plain;
        image.verdict[VerdictField::IS_CLEAN] =
            is_plain && tolerance == MIN_TOLERANCE && !image.model[ModelField::IS_COLORED];
    }
}
