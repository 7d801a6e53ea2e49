// Fitting a model of the background's color to the ring of samples around an image.
// Twin of background_models.py. The model is a plane plus a vignette in each channel. The speed is bound by
// barriers.
//
// The *ring* is 64 sample pixels around the image's border. A *frame* is a thin band of another color around
// the image, which is skipped. The *vignette* is a term in the squared distance from the image's middle. A
// *level* is one step of an 8-bit channel.
#include "backgrounds.cuh"

#pragma python from fhdgpu.images.ops.find_objects import BackgroundSearch, FIRST_OUTLIER, SECOND_OUTLIER, \
    THREE_CORNERS, NEARLY_HALF, THIRD_OUTLIER, LIGHT_MARGIN, MIN_TOLERANCE, NEARLY_ALL

// The model's terms, in the order of their `ModelField`s. Each has a coefficient for each channel.
enum { MEAN_TERM, SLOPE_X_TERM, SLOPE_Y_TERM, VIGNETTE_TERM, N_TERMS };
constexpr int N_COEFFICIENTS = N_TERMS * N_CHANNELS;
static_assert(N_COEFFICIENTS == ModelField::FRAME_WIDTH, "The coefficients are a model's first fields.");

// Terms are in 1/4096 and coefficients in 1/16 of a level, so their products are in 1/65536 of a level.
constexpr int TERM_UNIT = 4096;
constexpr int COEFFICIENT_UNIT = 16;
constexpr double PRODUCT_UNIT = TERM_UNIT * COEFFICIENT_UNIT;

// Return the image's color at one sample of a ring that lies `inset` pixels inside its border.
DEVICE_INLINE Color color_at_sample(const u8* rgb, const Raster& image, int inset, RingSample sample) {
    const int y = sample.row(image.height, inset);
    return color_at(rgb, image.start + (i64)y * image.width + sample.column(image.width, inset));
}

// Return the value of one of the model's terms at a sample. Over the ring, the four terms are orthogonal.
DEVICE_INLINE int term_at(int term, RingSample sample) {
    const int vignette = sample.u * sample.u + sample.v * sample.v - RING_RADIUS_SQUARED;
    if (term == MEAN_TERM) {
        return TERM_UNIT;
    }
    if (term == SLOPE_X_TERM) {
        return MODEL_EXTENT * sample.u;
    }
    return term == SLOPE_Y_TERM ? MODEL_EXTENT * sample.v : vignette;
}

// Return whether a color is far enough from gray to have a reliable hue. Its channels must span at least 32
// levels, and a quarter of the brightest one.
DEVICE_INLINE bool is_colored(Color color) {
    const int chroma = color.max_channel() - color.min_channel();
    return chroma >= 32 && 4 * chroma >= color.max_channel();
}

// Return a first guess at the background's color, given the color of this thread's sample. Every thread must
// call it. The guess is the corners' median, since a large object may cover all of the ring but them. If the
// corners disagree, it is the whole ring's median, provided that three sides match it.
DEVICE_INLINE Color guess_flat_color(Color sample) {
    const bool is_at_corner = RingSample(threadIdx.x).is_at_corner();
    Color corner_median;
    Color ring_median;
    FOR_UNROLLED(channel, 0, N_CHANNELS) {
        corner_median.channels[channel] =
            order_statistic(sample.channels[channel], CORNER_MEDIAN_RANK, is_at_corner);
        ring_median.channels[channel] = order_statistic(sample.channels[channel], RING_SAMPLES / 2);
    }
    const bool corners_disagree =
        __syncthreads_count(is_at_corner && sample.difference(corner_median) <= SAME_TONE) < THREE_CORNERS;
    const bool takes_ring =
        corners_disagree && __syncthreads_count(sample.difference(ring_median) <= SAME_TONE) >= THREE_SIDES;
    return takes_ring ? ring_median : corner_median;
}

// Return how many pixels to skip at the border to get past a thin frame or bands of another color, or 0.
// Every thread must call it.
DEVICE_INLINE int frame_width(const u8* rgb, const Raster& image) {
    // Read this thread's sample on a ring inside any thin frame and on the border, and the middle of its side
    // of the border. A frame is taken to be at most 1/20 of the shorter side.
    const int inset = minimum(image.height, image.width) / 20;
    const int sample = threadIdx.x;
    const int own_side = sample / SAMPLES_PER_SIDE;
    const Color inner = color_at_sample(rgb, image, inset, sample);
    const Color outer = color_at_sample(rgb, image, /*inset=*/0, sample);
    const Color side_middle =
        color_at_sample(rgb, image, /*inset=*/0, own_side * SAMPLES_PER_SIDE + SAMPLES_PER_SIDE / 2);

    // Find the background's color on the inner ring, and how much of that ring has this color to within 40
    // levels.
    const Color background = guess_flat_color(inner);
    const int n_plain = __syncthreads_count(inner.difference(background) <= 40);

    // A side of the border is a band if all but two of its samples have one color, and that is over 32 levels
    // from the background's.
    int n_bands = 0;
    for (int side = 0; side < 4; ++side) {
        const bool is_in_band = own_side == side && outer.difference(side_middle) <= SAME_TONE &&
                                side_middle.difference(background) > 32;
        n_bands += __syncthreads_count(is_in_band) >= SAMPLES_PER_SIDE - 2;
    }

    // Four light bands around a colored area are the white margin around a box, and no frame.
    const bool all_sides_are_light =
        __syncthreads_count(side_middle.min_channel() >= LIGHT_MARGIN) == RING_SAMPLES;
    if (n_bands == 4 && all_sides_are_light && is_colored(background)) {
        return 0;
    }

    // Four bands need 48 of the inner ring's 64 samples to be plain. Fewer bands need 60.
    const bool is_framed = (n_bands == 4 && n_plain >= 48) || (n_bands > 0 && n_plain >= 60);
    return is_framed ? inset : 0;
}

// Return whether a quarter of a small ring around the image's middle is a darker or lighter `background`
// color. Every thread must call it.
DEVICE_INLINE bool shares_hue(const u8* rgb, const Raster& image, Color background) {
    const Color own = color_at_sample(rgb, image, 3 * minimum(image.height, image.width) / 8, threadIdx.x);
    const int own_sum = own.channel_sum();
    const int background_sum = background.channel_sum();

    // This is the greatest difference at the background's brightness, times `own_sum`.
    int error = 0;
    FOR_UNROLLED(channel, 0, N_CHANNELS) {
        error = maximum(
            error, absolute(own.channels[channel] * background_sum - background.channels[channel] * own_sum));
    }
    const bool is_alike =
        error < MIN_TOLERANCE * own_sum && absolute(own_sum - background_sum) > 2 * SAME_TONE;
    return 4 * __syncthreads_count(is_alike) >= RING_SAMPLES;
}

// Return how far a sample may be from the last fit and still count as background, in each of the three fits.
DEVICE_INLINE int outlier_threshold(int fit) {
    if (fit == 0) {
        return FIRST_OUTLIER;
    }
    return fit == 1 ? SECOND_OUTLIER : THIRD_OUTLIER;
}

// Fit each image's model by robust least squares. Also start its *verdict*, the record of what was found, and
// clear the histogram in which `measure_colors` counts how far the pixels are from the model. A block takes
// one image, and has one thread for each of the ring's samples.
KERNEL __launch_bounds__(RING_SAMPLES) fit_backgrounds(
    const u8* rgb,        // (pixels, 3)
    const i64* layout,    // (rasters, RasterField) each one's start, height and width
    i64 common_search,    // the `BackgroundSearch` of all images, or negative if they differ
    const u8* searches,   // (images,) each image's `BackgroundSearch`; read only if they differ
    int* models,          // out: (images, ModelField)
    int* verdicts,        // out: (images, VerdictField), of which only KIND is set
    int* distance_counts  // out: (images, BYTE_VALUES) zeros
) {
    __shared__ Color inliers[RING_SAMPLES];
    __shared__ int coefficients[N_COEFFICIENTS];
    const Raster image(layout, blockIdx.x);
    const int thread = threadIdx.x;
    const int search = common_search < 0 ? searches[blockIdx.x] : common_search;
    int* model = models + (i64)blockIdx.x * ModelField::MODEL_FIELDS;

    // Until a background is found, the object is the whole image. An image that came with a mask needs no
    // model.
    if (thread == 0) {
        int* verdict = verdicts + (i64)blockIdx.x * VerdictField::COUNT;
        verdict[VerdictField::KIND] =
            search == BackgroundSearch::MASK_GIVEN ? Finding::GIVEN : Finding::WHOLE;
    }
    if (search == BackgroundSearch::MASK_GIVEN) {
        if (thread == 0) {
            model[ModelField::FRAME_WIDTH] = 0;
        }
        return;
    }
    FOR_BLOCK_STRIDE(level, BYTE_VALUES) {
        distance_counts[(i64)blockIdx.x * BYTE_VALUES + level] = 0;
    }

    // Read this thread's sample inside any frame, and start from a flat color.
    const int frame = search == BackgroundSearch::INSIDE_FRAME ? frame_width(rgb, image) : 0;
    const Color sample = color_at_sample(rgb, image, frame, thread);
    const Color flat_color = guess_flat_color(sample);
    Color expected = flat_color;
    for (int fit = 0; fit < 3; ++fit) {
        // A sample far from the fit so far is probably on the object, so the fit's own color replaces it.
        const int threshold = outlier_threshold(fit);
        inliers[thread] = sample.difference(expected) <= threshold ? sample : expected;
        __syncthreads();

        // The terms are orthogonal, so each coefficient is a projection, which one thread computes.
        if (thread < N_COEFFICIENTS) {
            i64 projection = 0;
            i64 squared_norm = 0;
            for (int i = 0; i < RING_SAMPLES; ++i) {
                const i64 term = term_at(thread / N_CHANNELS, i);
                projection += inliers[i].channels[thread % N_CHANNELS] * term;
                squared_norm += term * term;
            }
            coefficients[thread] = __double2int_rn(projection * PRODUCT_UNIT / squared_norm);
        }
        __syncthreads();

        // Evaluate the new fit at this thread's sample.
        FOR_UNROLLED(channel, 0, N_CHANNELS) {
            i64 level = 0;
            for (int term = 0; term < N_TERMS; ++term) {
                level += (i64)coefficients[N_CHANNELS * term + channel] * term_at(term, thread);
            }
            expected.channels[channel] = __double2int_rn(level / PRODUCT_UNIT);
        }
    }

    // A dark object along the border bends the fit. So the flat color wins if it suits nearly half of the
    // ring as well as the fit does, or to within 4 levels.
    const int flat_error = order_statistic(sample.difference(flat_color), NEARLY_HALF);
    const int fitted_error = order_statistic(sample.difference(expected), NEARLY_HALF);
    const bool is_flat = flat_error <= maximum(fitted_error, 4);

    // Judging by hue would lose an object of the same hue. Unless there are folds, color and edges can decide
    // instead.
    const bool has_folds = __syncthreads_count(sample.difference(expected) <= MIN_TOLERANCE) < NEARLY_ALL;
    const bool by_hue = is_colored(flat_color) && (has_folds || !shares_hue(rgb, image, flat_color));

    // One thread writes the model.
    if (thread != 0) {
        return;
    }
    FOR_UNROLLED(field, 0, N_COEFFICIENTS) {
        const int flat_coefficient =
            field < ModelField::SLOPE_X ? COEFFICIENT_UNIT * flat_color.channels[field % N_CHANNELS] : 0;
        model[field] = is_flat ? flat_coefficient : coefficients[field];
    }
    model[ModelField::FRAME_WIDTH] = frame;
    model[ModelField::IS_COLORED] = is_colored(flat_color);
    model[ModelField::BY_HUE] = by_hue;
}
