// Histograms of an object's outline: its curvature at several scales, its normals and its chords.
// Twin of cpu/contours.py. A block owns an image: it blurs the coverage, traces the outline, then pairs its
// pieces.
#include "binning.cuh"
#pragma python from fhdgpu.backends.canvas import GYRATION, MARGIN, SUBPIXELS, SCALES, MIDDLE_SCALE, \
    CanvasPlacement, ContourElement
#pragma python from fhdgpu.backends.canvas import CURVATURE_BINS, NORMAL_CURVATURE_BINS, CURVATURE_LEVELS
#pragma python from fhdgpu.backends.canvas import CHORD_LENGTH_BINS, CHORD_ANGLE_BINS, CHORD_ANGLE_PAIRS, \
    MAX_ELEMENT_LENGTH

constexpr int N_CELLS = CELLS * CELLS;
constexpr int PIECE_FIELDS = 5;
constexpr int FARTHEST = (SIDE / 2 - MARGIN) * 16;

struct Bins {
    u64 normals[NORMAL_CURVATURE_BINS * SECTORS];
    u64 curvatures[SCALES * CURVATURE_BINS * CURVATURE_BINS];
    u64 chords[CHORD_LENGTH_BINS * CHORD_ANGLE_PAIRS];
};

// A vector scaled to a length just under 64.
struct Normal {
    int right, up;
    DEVICE_INLINE Normal(i64 to_right, i64 upward) {
        const i64 size = long_length_of(to_right, upward) + 1;
        right = 64 * to_right / size;
        up = 64 * upward / size;
    }
};

// The binomial filter 1 4 6 4 1 around a position on a line, with its taps `step` apart.
template <typename T>
DEVICE_INLINE int filtered(const T* line, int stride, int position, int step) {
    int total = 0;
    for (int tap = -2; tap <= 2; ++tap) {
        const int at = position + tap * step;
        if (at >= 0 && at < SIDE) {
            total += line[at * stride] * (tap == 0 ? 6 : absolute(tap) == 1 ? 4 : 1);
        }
    }
    return total;
}

// 256 times a plane's value, by bilinear interpolation. Coordinates are in 1/16 pixel.
DEVICE_INLINE int sample(const u8* plane, int y, int x) {
    const u8* at = plane + (y >> 4) * SIDE + (x >> 4);
    const int upper = at[0] * share_of(x, 0) + at[1] * share_of(x, 1);
    const int lower = at[SIDE] * share_of(x, 0) + at[SIDE + 1] * share_of(x, 1);
    return upper * share_of(y, 0) + lower * share_of(y, 1);
}

DEVICE_INLINE void add_normal(u64* bins, int curvature, Normal normal, int length) {
    const int angle = direction_of(normal.right, normal.up);
    const int row = curvature * (NORMAL_CURVATURE_BINS - 1) / (CURVATURE_BINS - 1);
    for (int downward = 0; downward < 2; ++downward) {
        for (int onward = 0; onward < 2; ++onward) {
            const int at = ((row >> 4) + downward) * SECTORS + ((angle >> 4) + onward) % SECTORS;
            atomicAdd(bins + at, (u64)(length * share_of(row, downward) * share_of(angle, onward)));
        }
    }
}

// Count a side of a pixel, whose middle is `below` and `beside` the canvas's center by so many 1/16 pixels.
DEVICE_INLINE void add_sample(
    const u8* blurred, const int* curvature_positions, int below, int beside, Bins& bins, i64* sums) {
    const int y = (SIDE - 1) * 8 + below;
    const int x = (SIDE - 1) * 8 + beside;
    const Normal normal(
        sample(blurred, y, x - 16) - sample(blurred, y, x + 16),
        sample(blurred, y + 16, x) - sample(blurred, y - 16, x));
    // A slanted outline has more sides of pixels than an upright one, so each counts for less.
    const int length = 1024 / maximum(absolute(normal.right) + absolute(normal.up), 64);

    constexpr int GRID = CURVATURE_BINS * CURVATURE_BINS;
    int finer = 0;
    for (int scale = 0; scale < SCALES; ++scale) {
        const int level = (sample(blurred + scale * AREA, y, x) + 64) >> 7;
        const int curvature = curvature_positions[scale * CURVATURE_LEVELS + level];
        if (scale) {
            add_to_grid(bins.curvatures + (scale - 1) * GRID, CURVATURE_BINS, finer, curvature, length);
        }
        if (scale == MIDDLE_SCALE) {
            const int position = length_of(beside, below) * (CURVATURE_BINS - 1) / (2 * GYRATION);
            const int radius = minimum(position, (CURVATURE_BINS - 1) * BIN_STEPS - 1);
            add_to_grid(bins.curvatures + (SCALES - 1) * GRID, CURVATURE_BINS, radius, curvature, length);
            if (normal.right || normal.up) {
                add_normal(bins.normals, curvature, normal, length);
            }
        }
        finer = curvature;
    }

    // Each quarter goes to the cell on its side of the sample, so that one on a border favors neither cell.
    const int top = (y + 7) / (16 * CELL), bottom = (y + 8) / (16 * CELL);
    const int left = (x + 7) / (16 * CELL), right = (x + 8) / (16 * CELL);
    const int weight = length * (top == bottom ? 2 : 1) * (left == right ? 2 : 1);
    for (int row = top; row <= bottom; ++row) {
        for (int column = left; column <= right; ++column) {
            i64* piece = sums + (row * CELLS + column) * PIECE_FIELDS;
            atomic_add(piece + ContourElement::LENGTH, weight);
            atomic_add(piece + ContourElement::X, weight * beside);
            atomic_add(piece + ContourElement::Y, -weight * below);
            atomic_add(piece + ContourElement::NORMAL_X, weight * normal.right);
            atomic_add(piece + ContourElement::NORMAL_Y, weight * normal.up);
        }
    }
}

// Count the length of the chord between two pieces, and its angles with both normals.
DEVICE_INLINE void add_chord(
    u64* bins, const int* length_positions, const short* first, const short* second) {
    const int right = second[ContourElement::X] - first[ContourElement::X];
    const int up = second[ContourElement::Y] - first[ContourElement::Y];
    const int length = length_of(right, up);
    const int own = -(right * first[ContourElement::NORMAL_X] + up * first[ContourElement::NORMAL_Y]);
    const int other = right * second[ContourElement::NORMAL_X] + up * second[ContourElement::NORMAL_Y];
    const int most = (length + 1) * 64;
    const int high = (maximum(own, other) + most) * CHORD_ANGLE_BINS / (2 * most);
    const int low = (minimum(own, other) + most) * CHORD_ANGLE_BINS / (2 * most);
    const int position = length_positions[length];
    for (int side = 0; side < 2; ++side) {
        const int at = ((position >> 4) + side) * CHORD_ANGLE_PAIRS + high * (high + 1) / 2 + low;
        atomicAdd(
            bins + at,
            (u64)(first[ContourElement::LENGTH] * second[ContourElement::LENGTH] * share_of(position, side)));
    }
}

DEVICE_INLINE bool is_inside(const u32* pixels, const Raster& image, int y, int x) {
    return y >= 0 && y < image.height && x >= 0 && x < image.width &&
           pixels[image.start + (i64)y * image.width + x];
}

KERNEL count_outlines(
    const u32* pixels,
    const i64* layout,
    const u8* canvases,
    const i64* placements,
    const int* curvature_positions,
    const int* length_positions,
    u8* blurred,
    i64* sums,
    i64* counts) {
    __shared__ unsigned short half_blurred[AREA];
    __shared__ short pieces[N_CELLS][PIECE_FIELDS];
    __shared__ int n_pieces;
    __shared__ Bins bins;
    blurred += (i64)blockIdx.x * SCALES * AREA;
    sums += (i64)blockIdx.x * N_CELLS * PIECE_FIELDS;
    clear(bins.normals);
    clear(bins.curvatures);
    clear(bins.chords);
    FOR_BLOCK_STRIDE(i, N_CELLS * PIECE_FIELDS) {
        sums[i] = 0;
    }
    if (threadIdx.x == 0) {
        n_pieces = 0;
    }

    // Blur the coverage again and again, down the columns and then along the rows.
    for (int scale = 0; scale < SCALES; ++scale) {
        const u8* source =
            scale ? blurred + (scale - 1) * AREA : own_canvas(canvases) + CanvasPlane::COVERAGE * AREA;
        FOR_BLOCK_STRIDE(at, AREA) {
            half_blurred[at] = filtered(source + at % SIDE, SIDE, at / SIDE, 1 << scale);
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(at, AREA) {
            blurred[scale * AREA + at] =
                (filtered(half_blurred + at / SIDE * SIDE, 1, at % SIDE, 1 << scale) + 128) >> 8;
        }
        __syncthreads();
    }

    // Count the top and the left side of each pixel, wherever they part the object from the outside.
    const Raster image(layout, blockIdx.x);
    const i64* placement = placements + 3 * blockIdx.x;
    const i64 half_step = placement[CanvasPlacement::HALF_STEP];
    for (int y = threadIdx.x / 32; y <= image.height; y += blockDim.x / 32) {
        for (int x = threadIdx.x % 32; x <= image.width; x += 32) {
            for (int vertical = 0; vertical < 2; ++vertical) {
                if (is_inside(pixels, image, y, x) == is_inside(pixels, image, y - !vertical, x - vertical)) {
                    continue;
                }
                const i64 below =
                    8 * ((2 * y + vertical) * (SUBPIXELS / 2) - placement[CanvasPlacement::CENTER_Y]) /
                    half_step;
                const i64 beside =
                    8 * ((2 * x + !vertical) * (SUBPIXELS / 2) - placement[CanvasPlacement::CENTER_X]) /
                    half_step;
                add_sample(
                    blurred, curvature_positions, clamp<i64>(below, -FARTHEST, FARTHEST),
                    clamp<i64>(beside, -FARTHEST, FARTHEST), bins, sums);
            }
        }
    }
    __syncthreads();

    // List the cells' pieces in any order, with positions and lengths in half pixels of the canvas.
    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        const i64* sum = sums + cell * PIECE_FIELDS;
        const i64 total = sum[ContourElement::LENGTH];
        const int length = minimum<i64>((total * (SUBPIXELS / 32) / half_step + 1) >> 1, MAX_ELEMENT_LENGTH);
        if (!length) {
            continue;
        }
        const Normal normal(
            16 * sum[ContourElement::NORMAL_X] / total, 16 * sum[ContourElement::NORMAL_Y] / total);
        short* piece = pieces[atomicAdd(&n_pieces, 1)];
        piece[ContourElement::LENGTH] = length;
        piece[ContourElement::X] = sum[ContourElement::X] / (8 * total);
        piece[ContourElement::Y] = sum[ContourElement::Y] / (8 * total);
        piece[ContourElement::NORMAL_X] = normal.right;
        piece[ContourElement::NORMAL_Y] = normal.up;
    }
    __syncthreads();

    for (int i = threadIdx.x / 32; i < n_pieces; i += blockDim.x / 32) {
        for (int j = threadIdx.x % 32; j < i; j += 32) {
            add_chord(bins.chords, length_positions, pieces[i], pieces[j]);
        }
    }
    __syncthreads();

    write_counts(bins.normals, counts, Column::NORMALS);
    write_counts(bins.curvatures, counts, Column::CURVATURES);
    write_counts(bins.chords, counts, Column::CHORDS);
}
