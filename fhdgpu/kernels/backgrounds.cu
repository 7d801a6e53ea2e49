// Judging whether an image has a plain background, and choosing its thresholds. Twin of cpu/backgrounds.py
// and of the thresholds in cpu/shadows.py. A block owns one image, and a thread one of the ring's samples.
// Bound by barriers.
#include "backgrounds.cuh"

#pragma python from fhdgpu.backends.backgrounds import MIN_TOLERANCE, MIN_BARE_TOLERANCE, MAX_NOISE, \
    MAX_HUE_NOISE, MAX_UNEVEN_NOISE
#pragma python from fhdgpu.backends.backgrounds import SCATTER_STEP, SCATTER_SAMPLES, SMALL_SIDE, \
    GRAIN_INSET, MIN_EDGE_CURVATURE
#pragma python from fhdgpu.backends.backgrounds import DARK_LEVEL, DARKEST_FRACTION, LIGHTEST_FRACTION

// Return the one distance that nearly all of the object has, as in a silhouette; or 0.
DEVICE_INLINE int second_tone(const int* counts, int tolerance, i64 size) {
    const int first = maximum(tolerance, SAME_TONE) + 1;
    i64 commonest = 0;  // a count, followed by 255 less its level
    i64 beyond = 0;
    FOR_BLOCK_STRIDE(level, 256) {
        if (level < first) {
            continue;
        }
        commonest = maximum(commonest, (i64)counts[level] << 8 | (255 - level));
        beyond += counts[level];
    }
    const int tone = 255 - (block_reduce(commonest, Max()) & 255);
    i64 near = 0;
    FOR_BLOCK_STRIDE(level, 256) {
        if (level >= first && absolute(level - tone) <= SAME_TONE) {
            near += counts[level];
        }
    }
    beyond = block_reduce(beyond, Sum());
    near = block_reduce(near, Sum());
    return beyond && tone >= 3 * SAME_TONE && 5 * near >= 4 * beyond && 30 * (beyond - near) <= size ? tone
                                                                                                     : 0;
}

DEVICE_INLINE bool has_tone(const Image& image, i64 pixel, int tone) {
    const int y = pixel / image.whole.width - image.frame;
    const int x = pixel % image.whole.width - image.frame;
    const bool inside = y >= 0 && y < image.height && x >= 0 && x < image.width;
    return inside && absolute(image.at(image.plane(BackgroundPlane::DISTANCE), y, x) - tone) <= SAME_TONE;
}

// Tell whether the pixels at that distance from the background are alike.
DEVICE_INLINE bool is_one_color(const u8* rgb, const Image& image, int tone) {
    Color mean = {};
    int count = 0;
    FOR_BLOCK_STRIDE(i, SCATTER_SAMPLES) {
        const i64 pixel = (i64)i * SCATTER_STEP % image.whole.size();
        if (!has_tone(image, pixel, tone)) {
            continue;
        }
        const Color color = color_at(rgb, image.whole.start + pixel);
#pragma unroll
        for (int c = 0; c < 3; ++c) {
            mean.at[c] += color.at[c];
        }
        ++count;
    }
    count = block_reduce(count, Sum());
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        mean.at[c] = block_reduce(mean.at[c], Sum()) / maximum(count, 1);
    }
    int strays = 0;
    FOR_BLOCK_STRIDE(i, SCATTER_SAMPLES) {
        const i64 pixel = (i64)i * SCATTER_STEP % image.whole.size();
        strays += has_tone(image, pixel, tone) &&
                  color_at(rgb, image.whole.start + pixel).apart(mean) > 2 * SAME_TONE;
    }
    return 20 * block_reduce(strays, Sum()) <= count;
}

DEVICE_INLINE int at_sample(const Image& image, int plane, int inset) {
    const Sample sample(threadIdx.x);
    return image.at(image.plane(plane), sample.row(image.height, inset), sample.column(image.width, inset));
}

// Return the curvature that nine tenths of the background's samples stay within.
DEVICE_INLINE int measure_grain(const Image& image, int tolerance, int spacing) {
    const int inset = minimum(GRAIN_INSET, (minimum(image.height, image.width) - 1) / 2);
    const Sample sample(threadIdx.x);
    const int curvature =
        image.curvature(sample.row(image.height, inset), sample.column(image.width, inset), spacing);
    const bool chosen = at_sample(image, BackgroundPlane::DISTANCE, inset) <= 2 * tolerance &&
                        at_sample(image, BackgroundPlane::CONTRAST, inset) <= 2 * STRONG_CONTRAST;
    return minimum(ranked(curvature, 9 * __syncthreads_count(chosen) / 10, chosen), 2 * tolerance);
}

DEVICE_INLINE void choose_thresholds(const Image& image, int tolerance) {
    const int spacing = minimum(image.height, image.width) > SMALL_SIDE ? 3 : 2;
    const int level = image.background_lightness();
    const int grain = measure_grain(image, tolerance, spacing);
    const int tint = maximum(
        5 * ranked(at_sample(image, BackgroundPlane::TINT, 0), RING_SAMPLES / 2) / 2 + 2, MIN_TOLERANCE);
    if (threadIdx.x) {
        return;
    }
    const bool by_hue = image.model[ModelField::BY_HUE];
    image.verdict[VerdictField::SPACING] = spacing;
    image.verdict[VerdictField::MAX_CURVATURE] =
        by_hue ? 2 * 255
               : maximum(7 * grain / 4 + 1, level < DARK_LEVEL ? MIN_TOLERANCE : MIN_EDGE_CURVATURE);
    image.verdict[VerdictField::SHADOW_TINT] = by_hue ? tolerance : minimum(tint, tolerance);
    image.verdict[VerdictField::DARKEST] = by_hue ? 0 : level * DARKEST_FRACTION >> 8;
    image.verdict[VerdictField::DARKEST_HALO] = !by_hue && level < DARK_LEVEL ? level + 1 : 0;
    image.verdict[VerdictField::LIGHTEST] = by_hue ? 255 : minimum(level * LIGHTEST_FRACTION >> 8, 255);
}

KERNEL __launch_bounds__(RING_SAMPLES) judge_backgrounds(BATCH_PARAMETERS, const u8* rgb, const int* counts) {
    const Image image = BLOCK_IMAGE;
    if (image.verdict[VerdictField::KIND] == Finding::GIVEN) {
        return;
    }
    const bool by_hue = image.model[ModelField::BY_HUE];
    const bool at_corner = Sample(threadIdx.x).at_corner();
    const int own = at_sample(image, BackgroundPlane::DISTANCE, 0);
    const int ring_noise = ranked(own, __syncthreads_count(own <= 3 * MAX_NOISE) / 2);
    const int noise = minimum(ring_noise, 2 * ranked(own, 6, at_corner) + 1);
    if (noise > (by_hue ? MAX_HUE_NOISE : MAX_NOISE)) {
        return;  // The finding stays WHOLE.
    }
    const int tolerance = maximum(5 * noise / 2 + 2, MIN_TOLERANCE);

    const int tone = second_tone(counts + (i64)blockIdx.x * 256, tolerance, image.whole.size());
    if (tone && is_one_color(rgb, image, tone)) {
        if (threadIdx.x) {
            return;
        }
        image.verdict[VerdictField::KIND] = Finding::SILHOUETTE;
        image.verdict[VerdictField::TOLERANCE] = tone / 2;
        return;
    }

    const int around = __syncthreads_count(own <= tolerance);
    const int in_corners = __syncthreads_count(at_corner && own <= tolerance);
    const int loosely_around = __syncthreads_count(own <= 2 * tolerance);
    const bool is_plain = around >= (noise <= MAX_NOISE / 3 ? THREE_SIDES : 48) ||
                          (3 * around >= RING_SAMPLES && in_corners >= 10);
    const bool is_uneven = noise <= MAX_UNEVEN_NOISE && !by_hue && loosely_around >= THREE_SIDES;
    if (!is_plain && !is_uneven) {
        return;
    }
    choose_thresholds(image, tolerance);
    if (threadIdx.x) {
        return;
    }
    image.verdict[VerdictField::KIND] = Finding::SURROUNDED;
    image.verdict[VerdictField::TOLERANCE] = tolerance;
    image.verdict[VerdictField::BARE_TOLERANCE] =
        by_hue ? tolerance : maximum(2 * noise + 2, MIN_BARE_TOLERANCE);
    image.verdict[VerdictField::IS_UNEVEN] = !is_plain;
    image.verdict[VerdictField::IS_CLEAN] = is_plain && tolerance == MIN_TOLERANCE && !by_hue;
}
