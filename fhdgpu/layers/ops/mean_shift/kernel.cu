// The mean-shift filter with a flat kernel, in fixed point. Twin of cpu.py.
//
// Each pixel starts a *point* in the joint space of position and L*u*v* color. The point moves to the mean of
// the pixels within both radii until it settles, and its color is then the pixel's *mode*. All coordinates
// are in 1/FIXED of a pixel or of a color unit. The speed is bound by integer instructions: in each step,
// about 15 for each pixel of the point's *window*, the square around its disk. At the default spatial radius
// of 8 pixels, that is 16 × 16 pixels.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.layers.ops.color_tables import FIXED
#pragma python from fhdgpu.layers.ops.mean_shift import FAR, MAX_STEPS, SETTLED, DOUBLING_LIGHTNESS, \
    WHITE_U, WHITE_V
#pragma python from fhdgpu.layers.ops.mean_shift.cuda import OVERREAD_ROWS, OVERREAD_PIXELS

constexpr int FIXED_BITS = 6;
static_assert(FIXED == 1 << FIXED_BITS, "A shift by FIXED_BITS must give whole pixels.");

// A *team* of this many neighboring lanes moves one point.
constexpr int TEAM = 8;
// The bits of the first lane of each team in a warp's vote.
constexpr u32 TEAM_LEADERS = 0x01010101u;
// In a window, a lane reads two columns that are TEAM apart, and this many rows without a branch between
// them.
constexpr int UNROLLED_ROWS = 4;
static_assert(
    OVERREAD_ROWS >= UNROLLED_ROWS - 1 && OVERREAD_PIXELS >= 2 * TEAM, "The padding must cover that.");

// A pixel's color or mode.
struct alignas(8) Color {
    short l;
    short u;
    short v;
    short is_inside;
};

// The same bytes as two words, which is how the inner loop loads them.
struct alignas(8) PackedColor {
    int l_and_u;
    int v_and_is_inside;
};

// A point in the joint space, or a shift of one.
struct Point {
    int x;
    int y;
    int l;
    int u;
    int v;
};

// Convert RGBA pixels to L*u*v*, without gamma decoding. Pixels outside the object get the lightness FAR,
// which keeps them out of every window. A thread converts one pixel.
KERNEL to_luv(
    const u32* pixels,  // (n_pixels,) RGBA
    i64 n_pixels,
    i64 n_padded,                               // the filter reads past the last pixel, up to here
    const short* __restrict__ lightness_table,  // L* for each luminance, both in 1/FIXED
    short* luv                                  // out: (n_padded,) `Color`
) {
    // The padding gets zeros, which keep the filter's sums of squares from overflowing.
    const i64 p = global_thread_index();
    if (p >= n_pixels) {
        if (p < n_padded) {
            ((Color*)luv)[p] = {};
        }
        return;
    }

    // Convert to CIE XYZ, in 1/4096 of a level, and look up L* from Y, which is first rounded to 1/FIXED.
    const i64 red = red_of(pixels[p]);
    const i64 green = green_of(pixels[p]);
    const i64 blue = blue_of(pixels[p]);
    const i64 x = 1690 * red + 1465 * green + 739 * blue;
    const i64 y = 871 * red + 2930 * green + 295 * blue;
    const i64 z = 79 * red + 488 * green + 3892 * blue;
    const i64 denominator = maximum<i64>(x + 15 * y + 3 * z, 1);
    const i64 l = lightness_table[(y + 32) >> 6];
    const short is_inside = alpha_of(pixels[p]) != 0;

    // The chromaticity is (4X, 9Y) / (X + 15Y + 3Z), in 1/65536. u* and v* are 13 L* times its offset from
    // the white point's.
    const short u = (13 * l * ((x << 18) / denominator - WHITE_U) + 32768) >> 16;
    const short v = (13 * l * ((9 * y << 16) / denominator - WHITE_V) + 32768) >> 16;
    ((Color*)luv)[p] = {(short)(is_inside ? l : FAR), u, v, is_inside};
}

// Return total / count, rounded half to even, so that mirrored images shift alike.
DEVICE_INLINE int rounded_mean(int total, int count) {
    const int magnitude = absolute(total);
    const int quotient = magnitude / count;
    const int twice_remainder = 2 * (magnitude - quotient * count);
    const int rounded = quotient + (twice_remainder > count || (twice_remainder == count && (quotient & 1)));
    return total < 0 ? -rounded : rounded;
}

// Return the shift from a team's point to the mean of the pixels within `radius` of it in space and within
// the range radius in color. `radius` is 0 for a team without a point. Every lane of the warp must call it,
// and gets its team's result. It reads, and ignores, a few rows and columns past the window.
DEVICE_INLINE Point mean_shift(
    Point point, const PackedColor* __restrict__ colors, const Raster& image, int radius, int squared_range) {
    // Find the first and last columns and rows of the window.
    const int left = maximum(((point.x - radius) >> FIXED_BITS) + 1, 0);
    const int right = minimum((point.x + radius - 1) >> FIXED_BITS, image.width - 1);
    const int top = maximum(((point.y - radius) >> FIXED_BITS) + 1, 0);
    const int bottom = minimum((point.y + radius - 1) >> FIXED_BITS, image.height - 1);

    // Around a light point, differences in L* count double.
    const int doubles_l = point.l > DOUBLING_LIGHTNESS * FIXED;

    // Each lane sums, over the near pixels in its columns, their five offsets from the point and their count.
    // `reduce_scatter` needs an array as long as the team, so the last two entries are padding and stay 0.
    enum { SUM_X, SUM_Y, SUM_L, SUM_U, SUM_V, SUM_COUNT };
    int sums[TEAM] = {};
    for (int column = left + threadIdx.x % TEAM; column <= right; column += 2 * TEAM) {
        // A pixel of one of this lane's two columns is within the radius if its dy² is under that column's
        // bound.
        const int dx[2] = {column * FIXED - point.x, (column + TEAM) * FIXED - point.x};
        const int first_bound = radius * radius - dx[0] * dx[0];
        const int second_bound = column + TEAM <= right ? radius * radius - dx[1] * dx[1] : 0;
        const int dy_squared_bounds[2] = {first_bound, second_bound};

        // For each column, one word holds the count of its near pixels in the lowest byte, and their sum of
        // dy above that.
        int dy_and_count[2] = {};
        const PackedColor* pixel = colors + (top * image.width + column);
        for (int first_row = top; first_row <= bottom; first_row += UNROLLED_ROWS) {
            FOR_UNROLLED(row, first_row, first_row + UNROLLED_ROWS) {
                const int dy = row * FIXED - point.y;
                // Rows past the window get a value that exceeds every bound.
                const int dy_squared = row <= bottom ? dy * dy : 1 << 30;
                const int increment = 256 * dy + 1;
                FOR_UNROLLED(i, 0, 2) {
                    // `__dp2a_lo(a, b, c)` is c plus the dot product of a's two halves with b's two lowest
                    // bytes. So one instruction picks a channel, scales it, and subtracts the point's.
                    const PackedColor color = pixel[i * TEAM];
                    const int dl = __dp2a_lo(color.l_and_u, 1 + doubles_l, -(point.l << doubles_l));
                    const int du = __dp2a_lo(color.l_and_u, 1 << 8, -point.u);
                    const int dv = __dp2a_lo(color.v_and_is_inside, 1, -point.v);

                    // `&` in place of `&&` avoids a branch.
                    if ((dy_squared < dy_squared_bounds[i]) & (dl * dl + du * du + dv * dv < squared_range)) {
                        dy_and_count[i] += increment;
                        sums[SUM_L] += dl;
                        sums[SUM_U] += du;
                        sums[SUM_V] += dv;
                    }
                }
                pixel += image.width;
            }
        }

        // Unpack the two columns' words.
        FOR_UNROLLED(i, 0, 2) {
            const int count = dy_and_count[i] & 255;
            sums[SUM_X] += count * dx[i];
            sums[SUM_Y] += dy_and_count[i] >> 8;
            sums[SUM_COUNT] += count;
        }
    }
    sums[SUM_L] >>= doubles_l;

    // Lane i of the team gets the team's total of sum i, and divides it by the count. Then all lanes collect
    // the means.
    const int total = reduce_scatter(sums);
    const int count = __shfl_sync(ALL_LANES, total, SUM_COUNT, TEAM);
    const int mean = rounded_mean(total, maximum(count, 1));
    auto mean_of = [&](int sum) {
        return __shfl_sync(ALL_LANES, mean, sum, TEAM);
    };
    return {mean_of(SUM_X), mean_of(SUM_Y), mean_of(SUM_L), mean_of(SUM_U), mean_of(SUM_V)};
}

// Find the mode of every pixel inside the objects.
// The image is blockIdx.x, and each warp of the blocks along y gets a range of consecutive pixels. A team
// takes one pixel to its mode. That takes from 1 to MAX_STEPS steps, so a team that has finished takes the
// warp's next pixel at once.
KERNEL __launch_bounds__(THREADS) mean_shift_filter(
    const short* __restrict__ luv,  // (pixels and padding,) `Color`, from `to_luv`
    const i64* layout,              // (rasters, RasterField) each one's start, height and width
    i64 spatial_radius,             // in 1/FIXED of a pixel
    i64 range_radius,               // the radius in color, in 1/FIXED of a unit
    short* modes                    // (pixels,) `Color`; in: zeros; out: the modes inside the objects
) {
    constexpr int NO_PIXEL = -1;
    const Raster image(layout, blockIdx.x);
    const Color* colors = (const Color*)luv + image.start;
    const int radius = spatial_radius;
    const int squared_radius = radius * radius;
    const int squared_range = range_radius * range_radius;

    // Find this warp's range of pixels.
    const int n_warps = gridDim.y * THREADS / WARP_SIZE;
    const int pixels_per_warp = (image.size() + n_warps - 1) / n_warps;
    const int leader = lane_index() / TEAM * TEAM;
    int next_pixel = (blockIdx.y * THREADS + threadIdx.x) / WARP_SIZE * pixels_per_warp;
    const int stop = minimum<int>(next_pixel + pixels_per_warp, image.size());

    // The team's pixel, its point, and the steps that the point has taken.
    int pixel = NO_PIXEL;
    int step = 0;
    Point point = {};
    while (true) {
        // Hand the next pixels to the idle teams, in order. A pixel outside the object leaves its team idle
        // for another round.
        u32 idle_teams;
        while (true) {
            idle_teams = __ballot_sync(ALL_LANES, pixel < 0) & TEAM_LEADERS;
            if (!idle_teams || next_pixel >= stop) {
                break;
            }
            const int offered = next_pixel + __popc(idle_teams & ((1u << leader) - 1));
            next_pixel += __popc(idle_teams);
            if (pixel >= 0 || offered >= stop) {
                continue;
            }
            const Color color = colors[offered];
            point = {offered % image.width * FIXED, offered / image.width * FIXED, color.l, color.u, color.v};
            pixel = color.is_inside ? offered : NO_PIXEL;
            step = 0;
        }
        if (idle_teams == TEAM_LEADERS) {
            return;
        }

        // Move every team's point by one step.
        const Point shift =
            mean_shift(point, (const PackedColor*)colors, image, pixel < 0 ? 0 : radius, squared_range);
        point = {
            point.x + shift.x, point.y + shift.y, point.l + shift.l, point.u + shift.u, point.v + shift.v};

        // A point has settled if its squared shift is under 0.01. As in EDISON, the reference implementation
        // of mean-shift segmentation, the first shift is measured in radii: move² / radius² + change² /
        // range² < 1/100, here multiplied out.
        const int squared_move = shift.x * shift.x + shift.y * shift.y;
        const int squared_change = shift.l * shift.l + shift.u * shift.u + shift.v * shift.v;
        bool has_settled;
        if (step != 0) {
            has_settled = squared_move + squared_change < SETTLED;
        } else {
            const i64 scaled_shift = (i64)squared_move * squared_range + (i64)squared_change * squared_radius;
            has_settled = 100 * scaled_shift < (i64)squared_radius * squared_range;
        }
        if (pixel < 0) {
            continue;
        }
        if (!has_settled) {
            ++step;
            if (step != MAX_STEPS) {
                continue;
            }
        }

        // The team's leader writes the mode, and the team becomes idle.
        if (threadIdx.x % TEAM == 0) {
            ((Color*)modes)[image.start + pixel] = {(short)point.l, (short)point.u, (short)point.v, 1};
        }
        pixel = NO_PIXEL;
    }
}
