// Measuring each pixel against the background's model, and against its neighbors. Twin of
// cpu/background_planes.py. A thread owns pixels. Colors are bound by memory, and neighborhoods by loads from
// the cache.
#include "backgrounds.cuh"

#pragma python from fhdgpu.backends.backgrounds import CONTRAST_RADIUS

// How far a color is from the background's at the model's coordinates u and v.
DEVICE_INLINE int distance_from(const int* model, int u, int v, Color color) {
    Color plane;
    int high = 0;
    int low = 0;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        const int flat = model[ModelField::MEAN + c] * 4096 + 32768 +
                         (model[ModelField::SLOPE_X + c] * u + model[ModelField::SLOPE_Y + c] * v) * 64;
        const int bowl =
            (flat + model[ModelField::VIGNETTE + c] * (u * u + v * v - RING_RADIUS_SQUARED)) >> 16;
        plane.at[c] = flat >> 16;
        const int off =
            color.at[c] - clamp(color.at[c], minimum(plane.at[c], bowl), maximum(plane.at[c], bowl));
        high = maximum(high, off);
        low = minimum(low, off);
    }
    if (!model[ModelField::BY_HUE]) {
        return minimum(high - low, 255);
    }
    // Compare with the background under the amount of light that suits this pixel best.
    const int total = color.at[0] + color.at[1] + color.at[2];
    const int light = clamp(total * 256 / maximum(plane.at[0] + plane.at[1] + plane.at[2], 1), 100, 440);
    int off = 0;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        off = maximum(off, absolute(color.at[c] * 256 - plane.at[c] * light));
    }
    return minimum(off / minimum(light, 256), 255);
}

// Fill in distance, lightness and tint, and count the distances.
KERNEL measure_colors(BATCH_PARAMETERS, const u8* rgb, int* counts) {
    __shared__ int bins[256];
    const Image image = BLOCK_IMAGE;
    if (image.verdict[VerdictField::KIND] == Finding::GIVEN) {
        return;
    }
    int model[ModelField::MODEL_FIELDS];
#pragma unroll
    for (int field = 0; field < ModelField::MODEL_FIELDS; ++field) {
        model[field] = image.model[field];
    }
    Color ratios;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        ratios.at[c] =
            minimum(maximum(8 * model[ModelField::MEAN + c], 0) / image.background_lightness(), 255);
    }
    FOR_BLOCK_STRIDE(level, 256) {
        bins[level] = 0;
    }
    __syncthreads();
    FOR_GRID_STRIDE(p, image.size) {
        const int y = (u32)p / image.width;
        const int x = (u32)p % image.width;
        const Color color =
            color_at(rgb, image.whole.start + (i64)(y + image.frame) * image.whole.width + x + image.frame);
        const int distance =
            distance_from(model, coordinate(x, image.width), coordinate(y, image.height), color);
        const int lightness = (color.at[0] + 2 * color.at[1] + color.at[2] + 2) >> 2;
        Color off_gray;
#pragma unroll
        for (int c = 0; c < 3; ++c) {
            off_gray.at[c] = color.at[c] - (lightness * ratios.at[c] >> 7);
        }
        image.plane(BackgroundPlane::DISTANCE)[p] = distance;
        image.plane(BackgroundPlane::LIGHTNESS)[p] = lightness;
        image.plane(BackgroundPlane::TINT)[p] =
            model[ModelField::BY_HUE] ? distance : minimum(off_gray.most() - off_gray.least(), distance);
        if (distance > SAME_TONE) {
            atomicAdd(bins + distance, 1);  // only these can be a silhouette's
        }
    }
    __syncthreads();
    FOR_BLOCK_STRIDE(level, 256) {
        if (bins[level]) {
            atomicAdd(counts + (i64)blockIdx.x * 256 + level, bins[level]);
        }
    }
}

// Fill in the smoothed lightness, the contrast and the greatest tint nearby.
KERNEL measure_neighborhoods(BATCH_PARAMETERS) {
    const Image image = BLOCK_IMAGE;
    if (image.verdict[VerdictField::KIND] == Finding::GIVEN) {
        return;
    }
    FOR_GRID_STRIDE(p, image.size) {
        const int y = (u32)p / image.width;
        const int x = (u32)p % image.width;
        int least = 255;
        int most = 0;
        int most_tint = 0;
        int total = 0;
        for (int dy = -CONTRAST_RADIUS; dy <= CONTRAST_RADIUS; ++dy) {
#pragma unroll
            for (int dx = -CONTRAST_RADIUS; dx <= CONTRAST_RADIUS; ++dx) {
                const int lightness = image.at(image.plane(BackgroundPlane::LIGHTNESS), y + dy, x + dx);
                least = minimum(least, lightness);
                most = maximum(most, lightness);
                most_tint = maximum(most_tint, image.at(image.plane(BackgroundPlane::TINT), y + dy, x + dx));
                total += lightness * maximum(2 - absolute(dy), 0) * maximum(2 - absolute(dx), 0);
            }
        }
        image.plane(BackgroundPlane::SMOOTH)[p] = (total + 8) >> 4;
        image.plane(BackgroundPlane::CONTRAST)[p] = most - least;
        image.plane(BackgroundPlane::MAX_TINT)[p] = most_tint;
    }
}
