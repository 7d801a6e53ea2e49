// Removing the background with its shadows and halos. Twin of cpu/shadows.py, which says why it takes these
// steps. A block owns one image.
#include "mask_components.cuh"

#pragma python from fhdgpu.backends.backgrounds import RINGING_REACH, RINGING_FRACTION, TRIM_STEPS, \
    TRIM_FRACTION, TRIM_TINT_FRACTION

// The bits of the plane TRAITS. From ONE_RAY up, it counts the rays that reach the pixel.
enum Trait {
    SHADED = 1,
    PASSABLE = 2,
    ONE_RAY = 4
};

DEVICE_INLINE void set_inside_above(const Image& image, int threshold) {
    FOR_BLOCK_STRIDE(p, image.size) {
        image.plane(BackgroundPlane::INSIDE)[p] = image.plane(BackgroundPlane::DISTANCE)[p] > threshold;
    }
}

// Tell whether a perfectly flat background meets the object in one step, as around a lossless cut-out.
DEVICE_INLINE bool is_crisp(const Image& image) {
    const u8* distances = image.plane(BackgroundPlane::DISTANCE);
    i64 balance = 0;  // the strong steps, less four times the faint ones
    FOR_BLOCK_STRIDE(p, image.size) {
        if (!distances[p]) {
            continue;
        }
        const int y = p / image.width;
        const int x = p % image.width;
        const int across = minimum(image.at(distances, y, x - 1), image.at(distances, y, x + 1));
        const int down = minimum(image.at(distances, y - 1, x), image.at(distances, y + 1, x));
        if (!across || !down) {
            balance += distances[p] > image.verdict[VerdictField::TOLERANCE] ? 1 : -4;
        }
    }
    return block_reduce(balance, Sum()) > 0;
}

// Tell whether a pixel's curvature is explained by grain, or by the ringing of an edge nearby.
DEVICE_INLINE bool is_flat(const Image& image, int y, int x) {
    int nearby = 0;
    for (int dy = -RINGING_REACH; dy <= RINGING_REACH; dy += 2 * RINGING_REACH) {
        for (int dx = -RINGING_REACH; dx <= RINGING_REACH; dx += 2 * RINGING_REACH) {
            nearby = maximum(nearby, image.at(image.plane(BackgroundPlane::CONTRAST), y + dy, x + dx));
        }
    }
    return image.curvature(y, x, image.verdict[VerdictField::SPACING]) <=
           (nearby * RINGING_FRACTION >> 8) + image.verdict[VerdictField::MAX_CURVATURE];
}

// Fill in the traits, and put all but the bare background inside.
DEVICE_INLINE void classify(const Image& image) {
    const int* verdict = image.verdict;
    FOR_BLOCK_STRIDE(p, image.size) {
        const int distance = image.plane(BackgroundPlane::DISTANCE)[p];
        const int lightness = image.plane(BackgroundPlane::LIGHTNESS)[p];
        const bool within = distance <= verdict[VerdictField::TOLERANCE];
        const bool lit =
            lightness >= verdict[VerdictField::DARKEST] && lightness <= verdict[VerdictField::LIGHTEST];
        const bool shaded =
            image.plane(BackgroundPlane::TINT)[p] <= verdict[VerdictField::SHADOW_TINT] && (lit || within);
        const bool passable = shaded && is_flat(image, p / image.width, p % image.width);
        const bool bare = passable && distance <= verdict[VerdictField::BARE_TOLERANCE];
        const bool beside_edge = within && image.plane(BackgroundPlane::CONTRAST)[p] > STRONG_CONTRAST;
        image.plane(BackgroundPlane::TRAITS)[p] = shaded * SHADED + passable * PASSABLE;
        image.plane(BackgroundPlane::INSIDE)[p] = !bare && !beside_edge;
    }
}

// Follow one line of `length` pixels, and count a ray in each pixel that it reaches from the background.
DEVICE_INLINE void cast_ray(const Image& image, int first, int step, int length) {
    u8* traits = image.plane(BackgroundPlane::TRAITS);
    bool is_lit = false;
    for (int i = 0; i < length; ++i) {
        const int p = first + i * step;
        is_lit = !image.plane(BackgroundPlane::INSIDE)[p] || (is_lit && traits[p] & PASSABLE);
        if (is_lit) {
            traits[p] += ONE_RAY;
        }
    }
}

// Cast rays in eight directions. A thread owns a line, and follows it both ways.
DEVICE_INLINE void cast_rays(const Image& image) {
    const int height = image.height;
    const int width = image.width;
    for (int family = 0; family < 4; ++family) {
        const int n_lines = family == 0 ? height : family == 1 ? width : width + height - 1;
        FOR_BLOCK_STRIDE(line, n_lines) {
            int first = line * (family == 0 ? width : 1);
            int step = family == 0 ? 1 : width;
            int length = family == 0 ? width : height;
            if (family >= 2) {
                // Diagonals start along the top row, and then down the side that they move away from.
                const int y = maximum(line - width + 1, 0);
                const int from_side = line < width ? line : 0;
                first = y * width + (family == 2 ? from_side : width - 1 - from_side);
                step = family == 2 ? width + 1 : width - 1;
                length = minimum(height - y, width - from_side);
            }
            cast_ray(image, first, step, length);
            cast_ray(image, first + (length - 1) * step, -step, length);
        }
        __syncthreads();
    }
}

// Advance the background by one pixel. `levels` is its lightness, and 0 where it has not arrived.
DEVICE_INLINE void advance(const Image& image, const u8* levels, u8* out) {
    FOR_BLOCK_STRIDE(p, image.size) {
        int level = levels[p];
        const int bleeding = maximum(
            image.plane(BackgroundPlane::MAX_TINT)[p] * TRIM_TINT_FRACTION >> 8,
            image.verdict[VerdictField::SHADOW_TINT]);
        const bool is_black =
            image.plane(BackgroundPlane::LIGHTNESS)[p] < image.verdict[VerdictField::DARKEST_HALO] &&
            image.plane(BackgroundPlane::DISTANCE)[p] > image.verdict[VerdictField::TOLERANCE];
        if (!level && !is_black && image.plane(BackgroundPlane::TINT)[p] <= bleeding) {
            const int y = p / image.width;
            const int x = p % image.width;
            const int across = maximum(image.at(levels, y, x - 1), image.at(levels, y, x + 1));
            const int offered =
                maximum(across, maximum(image.at(levels, y - 1, x), image.at(levels, y + 1, x)));
            if (absolute(image.plane(BackgroundPlane::LIGHTNESS)[p] - offered) <=
                image.plane(BackgroundPlane::CONTRAST)[p] * TRIM_FRACTION >> 8) {
                level = offered;
            }
        }
        out[p] = level;
    }
    __syncthreads();
}

// Put outside what two rays reach, and the background's side of each edge.
DEVICE_INLINE void trim_edges(const Image& image) {
    u8* levels = image.plane(BackgroundPlane::SMOOTH);
    u8* others = image.plane(BackgroundPlane::SPARE);
    FOR_BLOCK_STRIDE(p, image.size) {
        levels[p] = image.plane(BackgroundPlane::TRAITS)[p] >= 2 * ONE_RAY ? maximum<int>(levels[p], 1) : 0;
    }
    __syncthreads();
    for (int step = 0; step < TRIM_STEPS; ++step) {
        advance(image, levels, others);
        u8* advanced = others;
        others = levels;
        levels = advanced;
    }
    FOR_BLOCK_STRIDE(p, image.size) {
        image.plane(BackgroundPlane::INSIDE)[p] = !levels[p];
    }
}

// Tell whether a blurred gray object was taken for a shadow: little is left, and that has a shadow's color.
DEVICE_INLINE bool is_lost(const Image& image) {
    i64 area = 0;
    i64 n_shaded = 0;
    i64 n_beyond = 0;
    FOR_BLOCK_STRIDE(p, image.size) {
        area += image.plane(BackgroundPlane::INSIDE)[p];
        n_shaded +=
            image.plane(BackgroundPlane::INSIDE)[p] && image.plane(BackgroundPlane::TRAITS)[p] & SHADED;
        n_beyond += image.plane(BackgroundPlane::DISTANCE)[p] > image.verdict[VerdictField::TOLERANCE];
    }
    area = block_reduce(area, Sum());
    n_shaded = block_reduce(n_shaded, Sum());
    return 3 * area < block_reduce(n_beyond, Sum()) && 2 * n_shaded >= area;
}

// Fill in the plane INSIDE for the images that have a plain background.
KERNEL __launch_bounds__(WIDE) remove_backgrounds(BATCH_PARAMETERS, int* all_parents, i64* all_scores) {
    const Image image = BLOCK_IMAGE;
    if (image.verdict[VerdictField::KIND] == Finding::SILHOUETTE) {
        set_inside_above(image, image.verdict[VerdictField::TOLERANCE]);
    }
    if (image.verdict[VerdictField::KIND] != Finding::SURROUNDED) {
        return;
    }
    int* parents = all_parents + image.whole.start;
    i64* scores = all_scores + image.whole.start;
    bool lost = false;
    if (is_crisp(image)) {
        set_inside_above(image, image.verdict[VerdictField::BARE_TOLERANCE]);
    } else {
        classify(image);
        fill_holes(image.plane(BackgroundPlane::INSIDE), image, parents, scores);
        cast_rays(image);
        trim_edges(image);
        lost = is_lost(image);
        if (lost) {
            set_inside_above(image, image.verdict[VerdictField::TOLERANCE]);
        }
    }
    fill_holes(image.plane(BackgroundPlane::INSIDE), image, parents, scores);
    if (threadIdx.x == 0) {
        image.verdict[VerdictField::IS_LOST] = lost;
    }
}
