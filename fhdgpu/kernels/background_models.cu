// Fitting a model of the background to the ring of pixels around an image. Twin of cpu/background_models.py.
// A block owns one image, and a thread one of the ring's samples. Bound by barriers.
#include "backgrounds.cuh"

#pragma python from fhdgpu.backends.backgrounds import BackgroundSearch, FIRST_OUTLIER, SECOND_OUTLIER, \
    THIRD_OUTLIER, LIGHT_MARGIN

DEVICE_INLINE Color sample_color(const u8* rgb, const Raster& image, int inset, Sample sample) {
    return color_at(
        rgb,
        image.start + (i64)sample.row(image.height, inset) * image.width + sample.column(image.width, inset));
}

// One of the model's four terms at a sample, in 1/4096.
DEVICE_INLINE int term_at(int term, Sample sample) {
    const int bowl = sample.u * sample.u + sample.v * sample.v - RING_RADIUS_SQUARED;
    return term == 0 ? 4096 : term == 1 ? 64 * sample.u : term == 2 ? 64 * sample.v : bowl;
}

DEVICE_INLINE bool is_colored(Color color) {
    const int chroma = color.most() - color.least();
    return chroma >= 32 && 4 * chroma >= color.most();
}

// Guess the background's color: the corners' median or, if something covers them, the whole ring's.
DEVICE_INLINE Color guess_color(Color own) {
    const bool at_corner = Sample(threadIdx.x).at_corner();
    Color at_corners, all_around;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        at_corners.at[c] = ranked(own.at[c], 6, at_corner);
        all_around.at[c] = ranked(own.at[c], RING_SAMPLES / 2);
    }
    const bool covered = __syncthreads_count(at_corner && own.apart(at_corners) <= SAME_TONE) < 9;
    return covered && __syncthreads_count(own.apart(all_around) <= SAME_TONE) >= THREE_SIDES ? all_around
                                                                                             : at_corners;
}

// Return how far to look in from the border: past a thin frame or bars of another color, or 0.
DEVICE_INLINE int frame_width(const u8* rgb, const Raster& image) {
    const int inset = minimum(image.height, image.width) / 20;
    const int own = threadIdx.x;
    const Color inner = sample_color(rgb, image, inset, own);
    const Color outer = sample_color(rgb, image, 0, own);
    const Color middle = sample_color(rgb, image, 0, own / 16 * 16 + 8);
    const Color color = guess_color(inner);
    const int n_plain = __syncthreads_count(inner.apart(color) <= 40);
    int n_bars = 0;
    for (int side = 0; side < 4; ++side) {
        n_bars += __syncthreads_count(
                      own / 16 == side && outer.apart(middle) <= SAME_TONE && middle.apart(color) > 32) >= 14;
    }
    const bool is_light = __syncthreads_count(middle.least() >= LIGHT_MARGIN) == RING_SAMPLES;
    if (n_bars == 4 && is_light && is_colored(color)) {
        return 0;
    }
    return (n_bars == 4 && n_plain >= 48) || (n_bars > 0 && n_plain >= 60) ? inset : 0;
}

// Also starts each image's verdict, and clears its histogram. `common_search` is negative if the searches
// differ.
KERNEL __launch_bounds__(RING_SAMPLES) fit_backgrounds(
    const u8* rgb,
    const i64* layout,
    i64 common_search,
    const u8* searches,
    int* models,
    int* verdicts,
    int* counts) {
    __shared__ Color trusted[RING_SAMPLES];
    __shared__ int weights[ModelField::FRAME_WIDTH];
    const Raster image(layout, blockIdx.x);
    const int own = threadIdx.x;
    const int search = common_search < 0 ? searches[blockIdx.x] : common_search;
    int* model = models + (i64)blockIdx.x * ModelField::MODEL_FIELDS;
    if (own == 0) {
        verdicts[(i64)blockIdx.x * VerdictField::VERDICT_FIELDS + VerdictField::KIND] =
            search == BackgroundSearch::MASK_GIVEN ? Finding::GIVEN : Finding::WHOLE;
    }
    if (search == BackgroundSearch::MASK_GIVEN) {
        if (own == 0) {
            model[ModelField::FRAME_WIDTH] = 0;
        }
        return;
    }
    FOR_BLOCK_STRIDE(level, 256) {
        counts[(i64)blockIdx.x * 256 + level] = 0;
    }

    const int frame = search == BackgroundSearch::INSIDE_FRAME ? frame_width(rgb, image) : 0;
    const Color sample = sample_color(rgb, image, frame, own);
    const Color color = guess_color(sample);
    // Fit by least squares three times, with the shades so far in the place of outliers.
    Color shade = color;
    for (int fit = 0; fit < 3; ++fit) {
        const int outlier = fit == 0 ? FIRST_OUTLIER : fit == 1 ? SECOND_OUTLIER : THIRD_OUTLIER;
        trusted[own] = sample.apart(shade) <= outlier ? sample : shade;
        __syncthreads();
        if (own < ModelField::FRAME_WIDTH) {
            i64 total = 0;
            i64 norm = 0;
            for (int i = 0; i < RING_SAMPLES; ++i) {
                const i64 term = term_at(own / 3, i);
                total += trusted[i].at[own % 3] * term;
                norm += term * term;
            }
            weights[own] = __double2int_rn(total * 65536.0 / norm);
        }
        __syncthreads();
#pragma unroll
        for (int c = 0; c < 3; ++c) {
            i64 total = 0;
            for (int term = 0; term < 4; ++term) {
                total += (i64)weights[3 * term + c] * term_at(term, own);
            }
            shade.at[c] = __double2int_rn(total / 65536.0);
        }
    }
    // One flat color wins if it suits nearly half of the ring as well as the fit does.
    const int flat_error = ranked(sample.apart(color), 28);
    const bool is_flat = flat_error <= maximum(ranked(sample.apart(shade), 28), 4);
    if (own) {
        return;
    }
#pragma unroll
    for (int field = 0; field < ModelField::FRAME_WIDTH; ++field) {
        model[field] = !is_flat ? weights[field] : field < ModelField::SLOPE_X ? 16 * color.at[field % 3] : 0;
    }
    model[ModelField::FRAME_WIDTH] = frame;
    model[ModelField::BY_HUE] = is_colored(color);
}
