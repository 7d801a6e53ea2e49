// Counting the histograms and co-occurrence matrices behind Compass, a descriptor of color and texture, for
// each region. Twin of cpu.py. A row of N_COUNTS counts holds histograms of intensity, hue and saturation,
// which count pixels, and then a histogram of edge strength and co-occurrence matrices of luminance and of
// hue, which count pairs of nearby pixels.
//
// Bins are soft: a value has a *position* in 1/BIN_STEPS of a bin, and is split between the two bins around
// it.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.descriptors.ops.region_counts import EDGE_BINS, HUE_BINS, INTENSITY_BINS, \
    EDGE_KNEE, SATURATION_BINS, COOCCURRENCE_LEVELS, BIN_STEPS, MAX_EDGE_POSITION, MAX_SATURATION,   \
    EDGE_START, HUE_START, HUE_PAIR_START, LUMINANCE_PAIR_START, SATURATION_START, N_COUNTS

// Each pixel is paired with four partners, a knight's move away. Twin of PAIR_OFFSETS in
// region_counts/__init__.py.
constexpr int N_PARTNERS = 4;

// What is counted of a pixel's color.
struct PixelFeatures {
    int intensity;  // this and the next two are positions in their histograms
    int hue;
    int saturation;
    int luminance;  // from 0 to 255

    DEVICE_INLINE PixelFeatures(u32 pixel) {
        const int red = red_of(pixel);
        const int green = green_of(pixel);
        const int blue = blue_of(pixel);
        const int brightest = maximum(red, maximum(green, blue));
        const int chroma = brightest - minimum(red, minimum(green, blue));

        // Find HSV's hue on a scale where the full circle is 6 · chroma.
        int scaled_hue;
        if (brightest == red) {
            scaled_hue = green - blue + (green < blue ? 6 * chroma : 0);
        } else if (brightest == green) {
            scaled_hue = 2 * chroma + blue - red;
        } else {
            scaled_hue = 4 * chroma + red - green;
        }

        intensity = (red + green + blue) * (INTENSITY_BINS - 1) * BIN_STEPS / (3 * 255 + 1);
        hue = scaled_hue * HUE_BINS * BIN_STEPS / maximum(6 * chroma, 1);
        // This is HSV's chroma / brightest, damped so that noise in dark pixels does not look saturated. The
        // brightest channel gets 32 added, and 9/8 makes up for that at full brightness.
        saturation = chroma * MAX_SATURATION * 9 / (8 * brightest + 256);
        // These are the weights of BT.601, in 1/256.
        luminance = (77 * red + 150 * green + 29 * blue + 128) >> 8;
    }

    // Return the positions along an axis of the two co-occurrence matrices.
    DEVICE_INLINE int luminance_level() const {
        return luminance * (COOCCURRENCE_LEVELS - 1) * BIN_STEPS >> 8;
    }
    DEVICE_INLINE int hue_level() const {
        return hue * COOCCURRENCE_LEVELS / HUE_BINS;
    }
};

// Add a weight atomically to the two bins around a position, by linear interpolation. The bins wrap around,
// as hues do.
DEVICE_INLINE void add_to_histogram(i64* bins, int n_bins, int position, int weight) {
    atomic_add(bins + position / BIN_STEPS, (BIN_STEPS - position % BIN_STEPS) * weight);
    atomic_add(bins + (position / BIN_STEPS + 1) % n_bins, position % BIN_STEPS * weight);
}

// Add a weight atomically to the four cells of a co-occurrence matrix around the positions a and b, by
// bilinear interpolation. The matrix is symmetric, and `cells` is its lower triangle.
DEVICE_INLINE void add_to_matrix(i64* cells, int a, int b, int weight) {
    for (int corner = 0; corner < 4; ++corner) {
        const int a_side = corner / 2;
        const int b_side = corner % 2;
        const int a_bin = (a / BIN_STEPS + a_side) % COOCCURRENCE_LEVELS;
        const int b_bin = (b / BIN_STEPS + b_side) % COOCCURRENCE_LEVELS;
        const int row = maximum(a_bin, b_bin);
        const int a_weight = a_side ? a % BIN_STEPS : BIN_STEPS - a % BIN_STEPS;
        const int b_weight = b_side ? b % BIN_STEPS : BIN_STEPS - b % BIN_STEPS;
        atomic_add(cells + row * (row + 1) / 2 + minimum(a_bin, b_bin), a_weight * b_weight * weight);
    }
}

// Count each object's pixels, and its pairs of pixels, by their regions. A pixel of region a goes to the row
// rows[a][a], and a pair in the regions a and b to rows[a][b]. The image is blockIdx.x, and the threads of
// the blocks along y share its pixels. The speed is bound by atomic additions, which go to shared memory if
// there is only one row of counts.
KERNEL count_regions(
    const u32* pixels,   // (pixels,) RGBA
    const i64* layout,   // (rasters, RasterField) each one's start, height and width
    const int* regions,  // (pixels,) each pixel's region
    const int* rows,     // (n_regions, n_regions) the row of `counts` for each two regions
    i64 n_regions,
    i64 n_rows,
    i64* counts  // (images, n_rows, N_COUNTS) in: zeros; out: the counts
) {
    __shared__ i64 single_row[N_COUNTS];
    const Raster image(layout, blockIdx.x);
    i64* image_counts = n_rows == 1 ? single_row : counts + blockIdx.x * n_rows * N_COUNTS;
    FOR_BLOCK_STRIDE(bin, N_COUNTS) {
        single_row[bin] = 0;
    }
    __syncthreads();

    FOR_GRID_STRIDE(p, image.size()) {
        const i64 pixel = image.start + p;
        if (!alpha_of(pixels[pixel])) {
            continue;
        }

        // Count the pixel itself. Its hue is weighted by its saturation, since a gray has none.
        const PixelFeatures a(pixels[pixel]);
        const int* row_by_partner_region = rows + regions[pixel] * n_regions;
        i64* row = image_counts + (i64)row_by_partner_region[regions[pixel]] * N_COUNTS;
        add_to_histogram(row, INTENSITY_BINS, a.intensity, /*weight=*/1);
        add_to_histogram(row + HUE_START, HUE_BINS, a.hue, a.saturation);
        add_to_histogram(row + SATURATION_START, SATURATION_BINS, a.saturation, /*weight=*/1);

        for (int i = 0; i < N_PARTNERS; ++i) {
            // The partners are (down, right) = (1, 2), (2, 1), (2, −1) and (1, −2) away. Skip those outside
            // the object.
            const int down = i % 3 ? 2 : 1;
            const int right = (i < 2 ? 1 : -1) * (3 - down);
            const i64 x = p % image.width + right;
            const i64 partner = pixel + down * image.width + right;
            if (p / image.width + down >= image.height || x < 0 || x >= image.width ||
                !alpha_of(pixels[partner])) {
                continue;
            }

            // Count the pair's edge strength, on a scale that compresses strong edges, and its two
            // co-occurrences.
            const PixelFeatures b(pixels[partner]);
            const int contrast = absolute(a.luminance - b.luminance);
            row = image_counts + (i64)row_by_partner_region[regions[partner]] * N_COUNTS;
            const int edge_position = contrast * (MAX_EDGE_POSITION + EDGE_KNEE) / (contrast + EDGE_KNEE);
            add_to_histogram(
                row + EDGE_START, EDGE_BINS, minimum(edge_position, MAX_EDGE_POSITION - 1), /*weight=*/1);
            add_to_matrix(row + LUMINANCE_PAIR_START, a.luminance_level(), b.luminance_level(), /*weight=*/1);
            add_to_matrix(
                row + HUE_PAIR_START, a.hue_level(), b.hue_level(), minimum(a.saturation, b.saturation));
        }
    }
    __syncthreads();

    // Move the counts in shared memory to the image's row.
    if (n_rows == 1) {
        FOR_BLOCK_STRIDE(bin, N_COUNTS) {
            atomic_add(counts + (i64)blockIdx.x * N_COUNTS + bin, single_row[bin]);
        }
    }
}
