// Histograms of an object's contour: its curvature at several scales, its normals and its chords.
// Twin of contours.py.
//
// The contour is sampled at each side of a pixel that separates the object from the outside. That is done on
// the object's own raster, which keeps teeth that are too fine for the canvas. The canvas's blurred coverage
// at a sample measures the curvature there: it is under one half where the contour is convex at that scale.
// The mean of the samples in one cell is a *contour element*, and a *chord* joins two elements.
//
// A *canvas* is a SIDE × SIDE raster on which the object is centered and scaled to a standard size. It has
// byte planes of luma, two opponent colors and the object's *coverage*, and is divided into *cells* of CELL ×
// CELL pixels. A *position* along a histogram's axis is in 1/BIN_STEPS of a bin, and a sample is split
// between the bin before it (side 0) and the one after (side 1).
#include "binning.cuh"

#pragma python from fhdgpu.layers.ops.canvas import GYRATION, MARGIN, SUBPIXELS, SCALES, MIDDLE_SCALE, \
    CanvasPlacement, ContourElement, CURVATURE_BINS, NORMAL_CURVATURE_BINS, CURVATURE_LEVELS,          \
    CHORD_LENGTH_BINS, CHORD_ANGLE_BINS, CHORD_ANGLE_PAIRS, MAX_ELEMENT_LENGTH

// The coordinates of samples are in 1/16 of a pixel of the canvas, so they interpolate like positions among
// bins.
constexpr int PIXEL = BIN_STEPS;
// Samples stay within this distance of the canvas's middle along each axis, so that all their neighbors
// exist.
constexpr int MAX_OFFSET = (SIDE / 2 - MARGIN) * PIXEL;
constexpr int NORMAL_LENGTH = 64;
constexpr int CURVATURE_GRID = CURVATURE_BINS * CURVATURE_BINS;

// The three histograms of one contour.
struct ContourBins {
    u64 normals[NORMAL_CURVATURE_BINS * SECTORS];
    u64 curvatures[SCALES * CURVATURE_GRID];
    u64 chords[CHORD_LENGTH_BINS * CHORD_ANGLE_PAIRS];
};

// A vector that is scaled to a length just under NORMAL_LENGTH. Zero stays zero.
struct Normal {
    int right;
    int up;

    DEVICE_INLINE Normal(i64 unscaled_right, i64 unscaled_up) {
        const i64 length = long_length_of(unscaled_right, unscaled_up) + 1;
        right = NORMAL_LENGTH * unscaled_right / length;
        up = NORMAL_LENGTH * unscaled_up / length;
    }
};

// Return the binomial filter (1, 4, 6, 4, 1) at one position of a row or column of the canvas, whose pixels
// are `stride` apart in memory. The taps are `spacing` pixels apart, and those beyond the canvas are zero.
template <typename T>
DEVICE_INLINE int binomial_filter(const T* line, int stride, int position, int spacing) {
    int total = 0;
    for (int tap = -2; tap <= 2; ++tap) {
        const int source = position + tap * spacing;
        const int side_weight = absolute(tap) == 1 ? 4 : 1;
        if (source >= 0 && source < SIDE) {
            total += line[source * stride] * (tap == 0 ? 6 : side_weight);
        }
    }
    return total;
}

// Return 256 times a plane's value at a point, by bilinear interpolation. Coordinates are in 1/PIXEL.
DEVICE_INLINE int interpolate(const u8* plane, int y, int x) {
    const u8* corner = plane + bin_at(y, 0) * SIDE + bin_at(x, 0);
    const int upper = corner[0] * weight_at(x, 0) + corner[1] * weight_at(x, 1);
    const int lower = corner[SIDE] * weight_at(x, 0) + corner[SIDE + 1] * weight_at(x, 1);
    return upper * weight_at(y, 0) + lower * weight_at(y, 1);
}

// Count one sample of the contour, which lies `down` and `right` of the canvas's middle in 1/PIXEL, in the
// histograms of curvatures and normals. Also add it to its cell's row of `element_sums`. `blurred` is the
// coverage at each of the SCALES, and `curvature_positions` maps twice such a value to a position among the
// bins of curvature.
DEVICE_INLINE void add_sample(
    const u8* blurred,
    const int* curvature_positions,
    int down,
    int right,
    ContourBins& bins,
    i64* element_sums) {
    // The outward normal points down the slope of the least blurred coverage.
    const int y = (SIDE - 1) * PIXEL / 2 + down;
    const int x = (SIDE - 1) * PIXEL / 2 + right;
    const int fall_to_right = interpolate(blurred, y, x - PIXEL) - interpolate(blurred, y, x + PIXEL);
    const int fall_upward = interpolate(blurred, y + PIXEL, x) - interpolate(blurred, y - PIXEL, x);
    const Normal normal(fall_to_right, fall_upward);

    // A slanted contour has more sides of pixels than an upright one, so each counts for less than 16
    // sixteenths.
    const int length =
        16 * NORMAL_LENGTH / maximum(absolute(normal.right) + absolute(normal.up), NORMAL_LENGTH);

    // Count each scale's curvature against the finer scale's. The middle scale's is also counted against the
    // distance from the canvas's middle, in the last grid, and against the normal.
    int finer_curvature = 0;
    for (int scale = 0; scale < SCALES; ++scale) {
        // `interpolate` gives 256 times the value, so dividing by 128 and rounding leaves twice the value.
        const int doubled_coverage = (interpolate(blurred + scale * PLANE_SIZE, y, x) + 64) >> 7;
        const int curvature = curvature_positions[scale * CURVATURE_LEVELS + doubled_coverage];
        if (scale > 0) {
            add_to_grid(
                bins.curvatures + (scale - 1) * CURVATURE_GRID, CURVATURE_BINS, finer_curvature, curvature,
                length);
        }
        if (scale == MIDDLE_SCALE) {
            const int unclamped_radius = length_of(right, down) * (CURVATURE_BINS - 1) / (2 * GYRATION);
            const int radius = minimum(unclamped_radius, (CURVATURE_BINS - 1) * BIN_STEPS - 1);
            add_to_grid(
                bins.curvatures + (SCALES - 1) * CURVATURE_GRID, CURVATURE_BINS, radius, curvature, length);
            if (normal.right || normal.up) {
                const int coarse = curvature * (NORMAL_CURVATURE_BINS - 1) / (CURVATURE_BINS - 1);
                add_to_grid(bins.normals, SECTORS, coarse, angle_of(normal.right, normal.up), length);
            }
        }
        finer_curvature = curvature;
    }

    // Add the sample to its cell with four times its length. On a border between cells it is split evenly
    // between them.
    const int top = (y + PIXEL / 2 - 1) / (PIXEL * CELL);
    const int bottom = (y + PIXEL / 2) / (PIXEL * CELL);
    const int first_column = (x + PIXEL / 2 - 1) / (PIXEL * CELL);
    const int last_column = (x + PIXEL / 2) / (PIXEL * CELL);
    const int weight = length * (top == bottom ? 2 : 1) * (first_column == last_column ? 2 : 1);
    for (int row = top; row <= bottom; ++row) {
        for (int column = first_column; column <= last_column; ++column) {
            i64* sums = element_sums + (row * CELLS + column) * ContourElement::COUNT;
            atomic_add(sums + ContourElement::LENGTH, weight);
            atomic_add(sums + ContourElement::X, weight * right);
            atomic_add(sums + ContourElement::Y, -weight * down);
            atomic_add(sums + ContourElement::NORMAL_X, weight * normal.right);
            atomic_add(sums + ContourElement::NORMAL_Y, weight * normal.up);
        }
    }
}

// Count the chord between two contour elements by its length and its angles with their normals. Its weight is
// the product of the elements' lengths.
DEVICE_INLINE void add_chord(
    u64* bins, const int* length_positions, const short* first, const short* second) {
    const int right = second[ContourElement::X] - first[ContourElement::X];
    const int up = second[ContourElement::Y] - first[ContourElement::Y];
    const int length = length_of(right, up);

    // Project each normal on the chord as it arrives at that element, and bin the two cosines. Their order
    // does not matter, so the pair of bins is an entry of a lower triangle.
    const int first_projection =
        -(right * first[ContourElement::NORMAL_X] + up * first[ContourElement::NORMAL_Y]);
    const int second_projection =
        right * second[ContourElement::NORMAL_X] + up * second[ContourElement::NORMAL_Y];
    const int bound = (length + 1) * NORMAL_LENGTH;
    const int high = (maximum(first_projection, second_projection) + bound) * CHORD_ANGLE_BINS / (2 * bound);
    const int low = (minimum(first_projection, second_projection) + bound) * CHORD_ANGLE_BINS / (2 * bound);

    // Split the weight between the two nearest bins of length.
    const int position = length_positions[length];
    for (int side = 0; side < 2; ++side) {
        const int bin = bin_at(position, side) * CHORD_ANGLE_PAIRS + high * (high + 1) / 2 + low;
        atomicAdd(
            bins + bin, (u64)(first[ContourElement::LENGTH] * second[ContourElement::LENGTH] *
                              weight_at(position, side)));
    }
}

// Return whether a pixel, which may lie beyond the raster, is inside the object.
DEVICE_INLINE bool is_inside(const u32* pixels, const Raster& image, int y, int x) {
    return y >= 0 && y < image.height && x >= 0 && x < image.width &&
           pixels[image.start + (i64)y * image.width + x];
}

// Count each object's histograms of normals, curvatures and chords.
// A block takes one image. Its threads blur the coverage, sample the contour, list its elements, and then
// pair them.
KERNEL count_contours(
    const u32* pixels,               // (pixels,) RGBA
    const i64* layout,               // (rasters, RasterField) each one's start, height and width
    const u8* canvases,              // (images, CanvasPlane, SIDE, SIDE)
    const i64* placements,           // (images, CanvasPlacement) the canvas's center and scale on the source
    const int* curvature_positions,  // (SCALES, CURVATURE_LEVELS) for twice the blurred coverage
    const int* length_positions,     // for a chord's length in half pixels
    u8* blurred,                     // (images, SCALES, SIDE, SIDE) scratch
    i64* element_sums,               // (images, N_CELLS, ContourElement) scratch
    i64* counts                      // out: (images, Column::END), in the columns of those three histograms
) {
    __shared__ unsigned short half_blurred[PLANE_SIZE];
    __shared__ short elements[N_CELLS][ContourElement::COUNT];
    __shared__ int n_elements;
    __shared__ ContourBins bins;
    blurred += (i64)blockIdx.x * SCALES * PLANE_SIZE;
    element_sums += (i64)blockIdx.x * N_CELLS * ContourElement::COUNT;
    clear(bins.normals);
    clear(bins.curvatures);
    clear(bins.chords);
    FOR_BLOCK_STRIDE(i, N_CELLS * ContourElement::COUNT) {
        element_sums[i] = 0;
    }
    if (threadIdx.x == 0) {
        n_elements = 0;
    }

    // Blur the coverage once for each scale, with taps twice as far apart each time: down the columns, then
    // along the rows. The filter's weights add up to 16 in each pass, so the result is divided by 256.
    for (int scale = 0; scale < SCALES; ++scale) {
        const u8* source = scale ? blurred + (scale - 1) * PLANE_SIZE
                                 : canvas_of_block(canvases) + CanvasPlane::COVERAGE * PLANE_SIZE;
        FOR_BLOCK_STRIDE(p, PLANE_SIZE) {
            half_blurred[p] = binomial_filter(source + p % SIDE, SIDE, p / SIDE, 1 << scale);
        }
        __syncthreads();
        FOR_BLOCK_STRIDE(p, PLANE_SIZE) {
            const int filtered = binomial_filter(half_blurred + p / SIDE * SIDE, 1, p % SIDE, 1 << scale);
            blurred[scale * PLANE_SIZE + p] = (filtered + 128) >> 8;
        }
        __syncthreads();
    }

    // Sample the top and the left side of each source pixel, wherever they separate the object from the
    // outside. One more row and column take in the raster's bottom and right edges. Warps take rows, and
    // their lanes take columns.
    const Raster image(layout, blockIdx.x);
    const i64* placement = placements + CanvasPlacement::COUNT * blockIdx.x;
    const i64 half_step = placement[CanvasPlacement::HALF_STEP];
    for (int y = warp_index(); y <= image.height; y += warps_per_block()) {
        for (int x = lane_index(); x <= image.width; x += WARP_SIZE) {
            for (int is_left_side = 0; is_left_side < 2; ++is_left_side) {
                const int is_top_side = !is_left_side;
                if (is_inside(pixels, image, y, x) ==
                    is_inside(pixels, image, y - is_top_side, x - is_left_side)) {
                    continue;
                }
                // Map the middle of that side from the source to the canvas.
                const i64 source_down =
                    (2 * y + is_left_side) * (SUBPIXELS / 2) - placement[CanvasPlacement::CENTER_Y];
                const i64 down = PIXEL / 2 * source_down / half_step;
                const i64 source_right =
                    (2 * x + is_top_side) * (SUBPIXELS / 2) - placement[CanvasPlacement::CENTER_X];
                const i64 right = PIXEL / 2 * source_right / half_step;
                add_sample(
                    blurred, curvature_positions, clamp<i64>(down, -MAX_OFFSET, MAX_OFFSET),
                    clamp<i64>(right, -MAX_OFFSET, MAX_OFFSET), bins, element_sums);
            }
        }
    }
    __syncthreads();

    // List each cell's mean sample as a contour element, in any order. The summed length is in 1/64 of a
    // source pixel. An element's position and length are in half pixels of the canvas.
    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        const i64* sums = element_sums + cell * ContourElement::COUNT;
        const i64 total = sums[ContourElement::LENGTH];
        const int length = minimum<i64>((total * (SUBPIXELS / 32) / half_step + 1) >> 1, MAX_ELEMENT_LENGTH);
        if (!length) {
            continue;
        }
        const Normal normal(
            16 * sums[ContourElement::NORMAL_X] / total, 16 * sums[ContourElement::NORMAL_Y] / total);
        short* element = elements[atomicAdd(&n_elements, 1)];
        element[ContourElement::LENGTH] = length;
        element[ContourElement::X] = sums[ContourElement::X] / (PIXEL / 2 * total);
        element[ContourElement::Y] = sums[ContourElement::Y] / (PIXEL / 2 * total);
        element[ContourElement::NORMAL_X] = normal.right;
        element[ContourElement::NORMAL_Y] = normal.up;
    }
    __syncthreads();

    // Count the chord between every two elements.
    FOR_EACH_WARP(i, n_elements) {
        FOR_WARP_STRIDE(j, i) {
            add_chord(bins.chords, length_positions, elements[i], elements[j]);
        }
    }
    __syncthreads();

    write_counts(bins.normals, counts, Column::NORMALS);
    write_counts(bins.curvatures, counts, Column::CURVATURES);
    write_counts(bins.chords, counts, Column::CHORDS);
}
