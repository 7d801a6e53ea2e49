// Fitting a model to the ring of pixels around a picture, and judging whether it is a plain background.
// Twin of cpu/backgrounds.py, which says why. A block owns one image, and a thread one of the ring's 64
// samples. Bound by barriers.
#include "prelude.cuh"

struct Color {
    int at[3];
    STEP int apart(const Color& other) const {
        return greater(magnitude(at[0] - other.at[0]), greater(magnitude(at[1] - other.at[1]), magnitude(at[2] - other.at[2])));
    }
};

STEP Color color_at(const u8* rgb, i64 pixel) { return {rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]}; }

STEP i64 place(const Raster& image, const i64* terms, int inset, int sample) {
    const i64 row = inset + ((image.height - 1 - 2 * inset) * (terms[128 + sample] / 64 + 64) + 64) / 128;
    return image.start + row * image.width + inset + ((image.width - 1 - 2 * inset) * (terms[64 + sample] / 64 + 64) + 64) / 128;
}

STEP int ranked(int value, int rank, bool among = true) {
    int found = 0;
    for (int bit = 128; bit; bit >>= 1) found += __syncthreads_count(among && value < found + bit) <= rank ? bit : 0;
    return found;
}

STEP Color guess_color(Color sample, bool at_corner) {
    Color at_corners, all_around;
#pragma unroll
    for (int c = 0; c < 3; ++c) at_corners.at[c] = ranked(sample.at[c], 6, at_corner), all_around.at[c] = ranked(sample.at[c], 32);
    const bool hidden = __syncthreads_count(at_corner && sample.apart(at_corners) <= TONE) < 9;
    return hidden && __syncthreads_count(sample.apart(all_around) <= TONE) >= THREE_SIDES ? all_around : at_corners;
}

STEP int frame_width(const u8* rgb, const Raster& image, const i64* terms, bool at_corner) {
    const int inset = lesser(image.height, image.width) / 20, own = threadIdx.x;
    const Color inner = color_at(rgb, place(image, terms, inset, own)), color = guess_color(inner, at_corner);
    const Color outer = color_at(rgb, place(image, terms, 0, own)), middle = color_at(rgb, place(image, terms, 0, own / 16 * 16 + 8));
    const int plain = __syncthreads_count(inner.apart(color) <= 40);
    int n_bars = 0;
    for (int side = 0; side < 4; ++side)
        n_bars += __syncthreads_count(own / 16 == side && outer.apart(middle) <= TONE && middle.apart(color) > 32) >= 14;
    return (n_bars == 4 && plain >= 48) || (n_bars > 0 && plain >= 60) ? inset : 0;
}

KERNEL __launch_bounds__(64) fit_backgrounds(
    const u8* rgb, const i64* layout, const bool* may_be_framed, const i64* terms, const bool* at_corner,
    const i64* outliers, i64 n_fits, i64* models
) {
    __shared__ Color trusted[64];
    __shared__ i64 weights[12];
    const Raster image(layout, blockIdx.x);
    const int own = threadIdx.x, inset = may_be_framed[blockIdx.x] ? frame_width(rgb, image, terms, at_corner[own]) : 0;
    const Color sample = color_at(rgb, place(image, terms, inset, own)), color = guess_color(sample, at_corner[own]);
    Color shade = color;
    for (int fit = 0; fit < n_fits; ++fit) {
        trusted[own] = sample.apart(shade) <= outliers[fit] ? sample : shade;
        __syncthreads();
        if (own < 12) {
            const i64* term = terms + own / 3 * 64;
            i64 total = 0, norm = 0;
            for (int i = 0; i < 64; ++i) total += trusted[i].at[own % 3] * term[i], norm += term[i] * term[i];
            weights[own] = __double2int_rn(total * 65536.0 / norm);
        }
        __syncthreads();
#pragma unroll
        for (int c = 0; c < 3; ++c) {
            i64 total = 0;
            for (int term = 0; term < 4; ++term) total += weights[3 * term + c] * terms[64 * term + own];
            shade.at[c] = __double2int_rn(total / 65536.0);
        }
    }
    const int flat_error = ranked(sample.apart(color), 28), fit_error = ranked(sample.apart(shade), 28);
    if (own) return;
    i64* model = models + 14 * (i64)blockIdx.x;
#pragma unroll
    for (int i = 0; i < 12; ++i) model[i] = flat_error > greater(fit_error, 4) ? weights[i] : i < 3 ? 16 * color.at[i % 3] : 0;
    const int brightest = color.apart({}), chroma = brightest - lesser(color.at[0], lesser(color.at[1], color.at[2]));
    model[12] = inset, model[13] = chroma >= 32 && 4 * chroma >= brightest;
}

STEP bool is_one_color(const u8* rgb, const u8* distances, const Raster& image, const i64* scatter, int n_scattered, int tone) {
    auto pixel = [&](int i) { return image.start + scatter[i] % image.size(); };
    Color mean = {};
    int count = 0, strays = 0;
    FOR_BLOCK(i, n_scattered) {
        if (magnitude(distances[pixel(i)] - tone) > TONE) continue;
        const Color color = color_at(rgb, pixel(i));
        mean = {mean.at[0] + color.at[0], mean.at[1] + color.at[1], mean.at[2] + color.at[2]}, ++count;
    }
    count = across_block(count, Add());
#pragma unroll
    for (int c = 0; c < 3; ++c) mean.at[c] = across_block(mean.at[c], Add()) / greater(count, 1);
    FOR_BLOCK(i, n_scattered) strays += magnitude(distances[pixel(i)] - tone) <= TONE && color_at(rgb, pixel(i)).apart(mean) > 2 * TONE;
    return 20 * across_block(strays, Add()) <= count;
}

STEP int second_tone(const i64* counts, int tolerance, i64 size) {
    const int first = greater(tolerance, TONE) + 1;
    i64 most = 0, beyond = 0, near = 0;  // `most` is a count, then 255 less its level
    FOR_BLOCK(level, 256) if (level >= first) most = greater(most, counts[level] << 8 | (255 - level)), beyond += counts[level];
    const int tone = 255 - (across_block(most, Most()) & 255);
    FOR_BLOCK(level, 256) if (level >= first && magnitude(level - tone) <= TONE) near += counts[level];
    beyond = across_block(beyond, Add()), near = across_block(near, Add());
    return beyond && tone >= 3 * TONE && 5 * near >= 4 * beyond && 30 * (beyond - near) <= size ? tone : 0;
}

KERNEL __launch_bounds__(64) judge_backgrounds(
    const u8* rgb, const u8* distances, const i64* layout, const i64* counts, const i64* models,
    const i64* terms, const bool* at_corner, const i64* scatter, i64 n_scattered, i64* verdicts
) {
    const Raster image(layout, blockIdx.x);
    const i64* model = models + 14 * (i64)blockIdx.x;
    const int own = distances[place(image, terms, model[12], threadIdx.x)];
    const bool corner = at_corner[threadIdx.x];
    const int of_ring = ranked(own, __syncthreads_count(own <= 3 * MOST_NOISE) / 2), noise = lesser(of_ring, 2 * ranked(own, 6, corner) + 1);
    int tolerance = greater(5 * noise / 2 + 2, LEAST_TOLERANCE), finding = WHOLE;
    const int around = __syncthreads_count(own <= tolerance), at_corners = __syncthreads_count(corner && own <= tolerance);
    const bool plain = around >= (noise <= MOST_NOISE / 3 ? THREE_SIDES : 48) || (3 * around >= 64 && at_corners >= 10);
    if (noise <= (model[13] ? MOST_NOISE_IN_HUE : MOST_NOISE)) {
        const int tone = second_tone(counts + 256 * (i64)blockIdx.x, tolerance, image.size());
        if (tone && is_one_color(rgb, distances, image, scatter, n_scattered, tone)) finding = SILHOUETTE, tolerance = tone / 2;
        else if (plain) finding = SURROUNDED;
    }
    if (threadIdx.x == 0) verdicts[blockIdx.x] = finding, verdicts[gridDim.x + blockIdx.x] = tolerance;
}
