// The mean-shift filter, in fixed point. Twin of cpu/mean_shift.py.
// A team of eight lanes takes one pixel to its mode, each lane with two columns of the window. Climbs take
// from 1 to 100 steps, so a team that has arrived takes the next pixel of its warp's run at once. Bound by
// integer instructions: about 15 for each of 256 window pixels in each step.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.segmentation import FAR, MAX_STEPS, SETTLED
#pragma python from fhdgpu.backends.tables import FIXED

constexpr int TEAM = 8;

struct alignas(8) Color {
    short l, u, v, inside;
};
struct alignas(8) Words {
    int lu, v;
};  // the same, as it is loaded
struct Point {
    int x, y, l, u, v;
};

// The filter reads past the last pixel, up to `padded_count`. Zeros there keep its sums of squares from
// overflowing.
KERNEL to_luv(const u32* pixels, i64 count, i64 padded_count, const short* __restrict__ table, short* luv) {
    const i64 p = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (p >= count) {
        if (p < padded_count) {
            ((Color*)luv)[p] = {};
        }
        return;
    }
    const i64 red = pixels[p] & 255, green = pixels[p] >> 8 & 255, blue = pixels[p] >> 16 & 255;
    const i64 x = 1690 * red + 1465 * green + 739 * blue, y = 871 * red + 2930 * green + 295 * blue;
    const i64 z = 79 * red + 488 * green + 3892 * blue, norm = maximum<i64>(x + 15 * y + 3 * z, 1);
    const i64 l = table[(y + 32) >> 6];
    const short inside = pixels[p] >> 24 != 0;
    ((Color*)luv)[p] = {
        (short)(inside ? l : FAR), (short)((13 * l * ((x << 18) / norm - 12966) + 32768) >> 16),
        (short)((13 * l * ((9 * y << 16) / norm - 30693) + 32768) >> 16), inside};
}

// total / count, rounded to even.
DEVICE_INLINE int mean(int total, int count) {
    const int size = absolute(total), whole = size / count, rest = 2 * (size - whole * count);
    const int rounded = whole + (rest > count || (rest == count && (whole & 1)));
    return total < 0 ? -rounded : rounded;
}

// From a point to the mean of its window; `radius` is 0 for a team without a point. Every lane must call it.
// It reads, and ignores, up to three rows and 15 columns past the window.
DEVICE_INLINE Point
shift_of(Point at, const Words* __restrict__ colors, const Raster& image, int radius, int ball) {
    const int left = maximum(((at.x - radius) >> 6) + 1, 0),
              right = minimum((at.x + radius - 1) >> 6, image.width - 1);
    const int top = maximum(((at.y - radius) >> 6) + 1, 0),
              bottom = minimum((at.y + radius - 1) >> 6, image.height - 1);
    const int doubled = at.l > 80 * FIXED;
    int sums[TEAM] = {};  // of x, y, l, u, v and ones
    for (int column = left + threadIdx.x % TEAM; column <= right; column += 2 * TEAM) {
        const int dx[2] = {column * FIXED - at.x, (column + TEAM) * FIXED - at.x};
        const int room[2] = {
            radius * radius - dx[0] * dx[0], column + TEAM <= right ? radius * radius - dx[1] * dx[1] : 0};
        int found[2] = {};  // 256 times the sum of dy, plus the count
        const Words* above = colors + (top * image.width + column);
        for (int first = top; first <= bottom; first += 4)
#pragma unroll
            for (int row = first; row < first + 4; ++row, above += image.width) {
                const int dy = row * FIXED - at.y, reach = row <= bottom ? dy * dy : 1 << 30,
                          mark = 256 * dy + 1;
#pragma unroll
                for (int side = 0; side < 2; ++side) {
                    // One dot product picks a half of a word, scales it and subtracts.
                    const Words other = above[side * TEAM];
                    const int dl = __dp2a_lo(other.lu, 1 + doubled, -(at.l << doubled));
                    const int du = __dp2a_lo(other.lu, 256, -at.u), dv = __dp2a_lo(other.v, 1, -at.v);
                    if ((reach < room[side]) & (dl * dl + du * du + dv * dv < ball)) {
                        found[side] += mark, sums[2] += dl, sums[3] += du, sums[4] += dv;
                    }
                }
            }
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            sums[0] += (found[side] & 255) * dx[side], sums[1] += found[side] >> 8,
                sums[5] += found[side] & 255;
        }
    }
    sums[2] >>= doubled;
    const int total = reduce_scatter(sums),
              own = mean(total, maximum(__shfl_sync(ALL_LANES, total, 5, TEAM), 1));
    auto of = [&](int member) {
        return __shfl_sync(ALL_LANES, own, member, TEAM);
    };
    return {of(0), of(1), of(2), of(3), of(4)};
}

// `modes` starts as zeros.
KERNEL __launch_bounds__(THREADS) mean_shift_filter(
    const short* __restrict__ luv, const i64* layout, i64 spatial_radius, i64 range_radius, short* modes) {
    const Raster image(layout, blockIdx.x);
    const Color* colors = (const Color*)luv + image.start;
    const int radius = spatial_radius, disk = radius * radius, ball = range_radius * range_radius;
    const int warps = gridDim.y * THREADS / 32, run = (image.size() + warps - 1) / warps,
              leader = threadIdx.x % 32 / TEAM * TEAM;
    int next = (blockIdx.y * THREADS + threadIdx.x) / 32 * run, pixel = -1, step = 0;
    const int stop = minimum<int>(next + run, image.size());
    Point at = {};
    while (true) {
        u32 idle;
        while ((idle = __ballot_sync(ALL_LANES, pixel < 0) & 0x01010101u) && next < stop) {
            const int offered = next + __popc(idle & ((1u << leader) - 1));
            next += __popc(idle);
            if (pixel >= 0 || offered >= stop) {
                continue;
            }
            const Color own = colors[offered];
            at = {offered % image.width * FIXED, offered / image.width * FIXED, own.l, own.u, own.v};
            pixel = own.inside ? offered : -1, step = 0;
        }
        if (idle == 0x01010101u) {
            return;
        }
        const Point by = shift_of(at, (const Words*)colors, image, pixel < 0 ? 0 : radius, ball);
        at = {at.x + by.x, at.y + by.y, at.l + by.l, at.u + by.u, at.v + by.v};
        const int moved = by.x * by.x + by.y * by.y, changed = by.l * by.l + by.u * by.u + by.v * by.v;
        const bool settled = step ? moved + changed < SETTLED
                                  : 100 * ((i64)moved * ball + (i64)changed * disk) < (i64)disk * ball;
        if (pixel < 0 || !(settled || ++step == MAX_STEPS)) {
            continue;
        }
        if (threadIdx.x % TEAM == 0) {
            ((Color*)modes)[image.start + pixel] = {(short)at.l, (short)at.u, (short)at.v, 1};
        }
        pixel = -1;
    }
}
