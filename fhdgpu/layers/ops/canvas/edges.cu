// Histograms of a canvas's oriented edges, their coherence, and its shading. Twin of edges.py.
//
// As in histograms of oriented gradients, each cell first sums its pixels' gradients by orientation. Those
// sums are divided by the edge strength around the cell, and pooled over a polar grid of rings and sectors.
// Angles are measured from each sector's own direction, so that rotating the object only shifts the sectors.
//
// A *canvas* is a SIDE × SIDE raster on which the object is centered and scaled to a standard size. It has
// byte planes of luma, two opponent colors and the object's *coverage*, and is divided into *cells* of CELL ×
// CELL pixels. A *position* along a histogram's axis is in 1/BIN_STEPS of a bin, and a sample is split
// between the bin before it (side 0) and the one after (side 1). *Coherence* is how well the orientations
// around a cell agree, and *shading* is the signed gradient of luma over a whole cell.
#include "binning.cuh"

#pragma python from fhdgpu.forces.ops import OUTSIDE
#pragma python from fhdgpu.layers.ops.canvas import ORIENTATIONS, RINGS, CHROMA_GAIN, CONTOUR_DIVISOR, \
    EDGE_DAMPING, EDGE_REACH, SHADING_RINGS, SHADING_DIRECTIONS, STRENGTH_BINS, COHERENCE_BINS,        \
    STRENGTH_KNEE, COHERENCE_DAMPING

// The rows of POLAR_POSITIONS in canvas/__init__.py.
enum { SECTOR_ROW, EDGE_RING_ROW, SHADING_RING_ROW };
// Gradients that are divided by the local edge strength are in 1/64.
constexpr int NORMALIZED_UNIT = 64;

// The gradient of a plane.
struct Gradient {
    int right;
    int up;

    DEVICE_INLINE int squared_length() const {
        return right * right + up * up;
    }
};

// Return the Sobel gradient at a pixel of a plane, times `gain`.
DEVICE_INLINE Gradient sobel(const u8* pixel, int gain) {
    // Both components use the two differences along the diagonals.
    const int toward_top_right = pixel[1 - SIDE] - pixel[SIDE - 1];
    const int toward_bottom_right = pixel[SIDE + 1] - pixel[-SIDE - 1];
    const int right = 2 * (pixel[1] - pixel[-1]) + toward_top_right + toward_bottom_right;
    const int up = 2 * (pixel[-SIDE] - pixel[SIDE]) + toward_top_right - toward_bottom_right;
    return {right * gain, up * gain};
}

// Return the longer of two gradients, or the first if they are equally long.
DEVICE_INLINE Gradient stronger(Gradient first, Gradient second) {
    return second.squared_length() > first.squared_length() ? second : first;
}

// Return how many of the 3 × 3 pixels around a pixel of the coverage plane are inside the object.
DEVICE_INLINE int count_inside(const u8* coverage) {
    int count = 0;
    for (int row = -1; row <= 1; ++row) {
        for (int column = -1; column <= 1; ++column) {
            count += coverage[row * SIDE + column] >= HALF_COVERED;
        }
    }
    return count;
}

// Add the edges at a cell's pixels to `cell_edges[orientation][cell]`, and return the sum of its luma
// gradients.
DEVICE_INLINE Gradient sum_cell(const u8* canvas, int cell, int (*cell_edges)[N_CELLS]) {
    Gradient luma_sum = {0, 0};
    for (int i = 0; i < CELL * CELL; ++i) {
        const u8* pixel = canvas + cell_corner(cell) + i / CELL * SIDE + i % CELL;
        const int n_inside = count_inside(pixel + CanvasPlane::COVERAGE * PLANE_SIZE);
        if (n_inside == 0) {
            continue;
        }

        // Within the object, the edge is the strongest gradient of the three color planes. On its contour,
        // where colors are not reliable, it is a fraction of the gradient of the coverage.
        const bool is_interior = n_inside == 9;
        Gradient edge;
        if (is_interior) {
            edge = sobel(pixel + CanvasPlane::LUMA * PLANE_SIZE, /*gain=*/1);
            luma_sum.right += edge.right;
            luma_sum.up += edge.up;
            edge = stronger(edge, sobel(pixel + CanvasPlane::RED_GREEN * PLANE_SIZE, CHROMA_GAIN));
            edge = stronger(edge, sobel(pixel + CanvasPlane::YELLOW_BLUE * PLANE_SIZE, CHROMA_GAIN));
        } else {
            edge = sobel(pixel + CanvasPlane::COVERAGE * PLANE_SIZE, /*gain=*/1);
        }
        const int magnitude = length_of(edge.right, edge.up) / (is_interior ? 1 : CONTOUR_DIVISOR);

        // Split its magnitude between the two nearest orientations, which ignore its sign.
        const int angle = angle_of(edge.right, edge.up);
        for (int side = 0; side < 2; ++side) {
            cell_edges[bin_at(angle, side) % ORIENTATIONS][cell] += magnitude * weight_at(angle, side);
        }
    }
    return luma_sum;
}

// Return the mean edge strength of the cells around a cell, with triangular weights that add up to 256.
DEVICE_INLINE int local_strength(const int* strengths, int cell) {
    int total = 0;
    for (int down = -EDGE_REACH; down <= EDGE_REACH; ++down) {
        for (int right = -EDGE_REACH; right <= EDGE_REACH; ++right) {
            const int row = cell / CELLS + down;
            const int column = cell % CELLS + right;
            if (row < 0 || row >= CELLS || column < 0 || column >= CELLS) {
                continue;
            }
            const int weight = (EDGE_REACH + 1 - absolute(down)) * (EDGE_REACH + 1 - absolute(right));
            total += weight * strengths[row * CELLS + column];
        }
    }
    return total >> 8;
}

// Add the weight of one orientation of a cell to the (RINGS, ORIENTATIONS, SECTORS) histogram of edges. It is
// split between the two nearest rings and the two nearest sectors.
DEVICE_INLINE void add_edge(int* bins, int ring_position, int sector_position, int orientation, int weight) {
    for (int ring_side = 0; ring_side < 2; ++ring_side) {
        for (int sector_side = 0; sector_side < 2; ++sector_side) {
            const int sector = bin_at(sector_position, sector_side) % SECTORS;
            const int relative_orientation = (orientation + SECTORS - sector) % ORIENTATIONS;
            const int row = bin_at(ring_position, ring_side) * ORIENTATIONS + relative_orientation;
            const int amount =
                weight * weight_at(ring_position, ring_side) * weight_at(sector_position, sector_side);
            if (amount) {
                atomicAdd(bins + row * SECTORS + sector, amount);
            }
        }
    }
}

// Add a cell's signed luma gradient, over `divisor`, to the (SHADING_RINGS, SHADING_DIRECTIONS, SECTORS)
// histogram of shading. It is split between the two nearest sectors, directions and rings.
DEVICE_INLINE void add_shading(
    u64* bins, int ring_position, int sector_position, Gradient gradient, int divisor) {
    constexpr int DIRECTION_STEPS = FULL_CIRCLE / SHADING_DIRECTIONS;
    const int weight = NORMALIZED_UNIT * length_of(gradient.right, gradient.up) / divisor;
    const int angle = angle_of(gradient.right, gradient.up);
    for (int sector_side = 0; sector_side < 2; ++sector_side) {
        const int sector = bin_at(sector_position, sector_side) % SECTORS;
        const int relative_angle = (angle + FULL_CIRCLE - sector * BIN_STEPS) % FULL_CIRCLE;
        for (int direction_side = 0; direction_side < 2; ++direction_side) {
            const int direction = (relative_angle / DIRECTION_STEPS + direction_side) % SHADING_DIRECTIONS;
            const int remainder = relative_angle % DIRECTION_STEPS;
            const int direction_weight = direction_side ? remainder : DIRECTION_STEPS - remainder;
            for (int ring_side = 0; ring_side < 2; ++ring_side) {
                const int row = bin_at(ring_position, ring_side) * SHADING_DIRECTIONS + direction;
                const int amount = weight * direction_weight * weight_at(sector_position, sector_side) *
                                   weight_at(ring_position, ring_side);
                if (amount) {
                    atomicAdd(bins + row * SECTORS + sector, (u64)amount);
                }
            }
        }
    }
}

// Count a cell in the (STRENGTH_BINS, COHERENCE_BINS) histogram: by how strong the edges around it are, and
// by how well their orientations agree.
DEVICE_INLINE void add_coherence(int* bins, const int (*cell_edges)[N_CELLS], int cell) {
    // Average each orientation over the 3 × 3 cells, with binomial weights.
    int edges[ORIENTATIONS];
    int strength = 0;
    FOR_UNROLLED(orientation, 0, ORIENTATIONS) {
        int total = 0;
        for (int down = -1; down <= 1; ++down) {
            for (int right = -1; right <= 1; ++right) {
                total += cell_edges[orientation][cell + down * CELLS + right] * (2 - absolute(down)) *
                         (2 - absolute(right));
            }
        }
        // The binomial weights add up to 16, and so do the interpolation weights in `cell_edges`.
        edges[orientation] = total >> 8;
        strength += edges[orientation];
    }

    // Sum the eight orientations as vectors at twice their angles, in 1/256, where 181 is cos 45°. The sum is
    // as long as the strength if all edges are parallel.
    const int cosine = 256 * (edges[0] - edges[4]) + 181 * (edges[1] - edges[3] - edges[5] + edges[7]);
    const int sine = 256 * (edges[2] - edges[6]) + 181 * (edges[1] + edges[3] - edges[5] - edges[7]);
    const int resultant = long_length_of(cosine, sine) >> 8;

    // A strength of STRENGTH_KNEE falls in the middle of its bins. COHERENCE_DAMPING keeps faint noise from
    // looking coherent.
    const int strength_position = (STRENGTH_BINS - 1) * BIN_STEPS * strength / (strength + STRENGTH_KNEE);
    const int coherence_position =
        (COHERENCE_BINS - 1) * BIN_STEPS * resultant / (strength + COHERENCE_DAMPING);
    add_to_grid(bins, COHERENCE_BINS, strength_position, coherence_position, /*weight=*/1);
}

// Return the square root of an edge strength, as a byte that is not OUTSIDE.
DEVICE_INLINE int edge_level(int strength) {
    return minimum((int)sqrtf((float)strength), OUTSIDE - 1);
}

// Count each canvas's histograms of edges, shading and coherence, and write its cells' *edge levels*, the
// square roots of their edge strengths as bytes. A block takes one canvas, and a thread takes whole cells, so
// only the histograms need atomic additions.
KERNEL count_edges(
    const u8* canvases,          // (images, CanvasPlane, SIDE, SIDE)
    const int* polar_positions,  // (3, N_CELLS) among the sectors, edge rings and shading rings
    i64* counts,                 // out: (images, Column::END), in the columns of those three histograms
    u8* local_levels,  // out: (images, N_CELLS) the level of the strength around each cell, or OUTSIDE
    u8* cell_levels    // out: (images, N_CELLS) the level of each cell's own strength
) {
    __shared__ int cell_edges[ORIENTATIONS][N_CELLS];
    __shared__ int strengths[N_CELLS];
    __shared__ short luma_gradients[2][N_CELLS];  // to the right, and up
    __shared__ int edge_bins[RINGS * ORIENTATIONS * SECTORS];
    __shared__ u64 shading_bins[SHADING_RINGS * SHADING_DIRECTIONS * SECTORS];
    __shared__ int coherence_bins[STRENGTH_BINS * COHERENCE_BINS];
    const u8* canvas = canvas_of_block(canvases);
    local_levels += (i64)blockIdx.x * N_CELLS;
    cell_levels += (i64)blockIdx.x * N_CELLS;
    clear(edge_bins);
    clear(shading_bins);
    clear(coherence_bins);

    // Sum each cell's edges by orientation. Its strength is their total, without the interpolation weights'
    // factor of 16.
    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        for (int orientation = 0; orientation < ORIENTATIONS; ++orientation) {
            cell_edges[orientation][cell] = 0;
        }
        const Gradient luma_gradient =
            cell_is_in_margin(cell) ? Gradient{0, 0} : sum_cell(canvas, cell, cell_edges);
        luma_gradients[0][cell] = luma_gradient.right;
        luma_gradients[1][cell] = luma_gradient.up;
        int total = 0;
        for (int orientation = 0; orientation < ORIENTATIONS; ++orientation) {
            total += cell_edges[orientation][cell];
        }
        strengths[cell] = total >> 4;
    }
    __syncthreads();

    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        // Write the cell's levels, and count its coherence.
        const bool is_inside = cell_is_inside(canvas, cell);
        const int strength_around = is_inside || strengths[cell] ? local_strength(strengths, cell) : 0;
        local_levels[cell] = is_inside ? edge_level(strength_around) : OUTSIDE;
        cell_levels[cell] = edge_level(strengths[cell]);
        if (is_inside) {
            add_coherence(coherence_bins, cell_edges, cell);
        }
        if (!strengths[cell]) {
            continue;
        }

        // Divide its edges and its shading by the strength around it, and add them at its position in the
        // polar grid.
        const int sector_position = polar_positions[SECTOR_ROW * N_CELLS + cell];
        const int edge_ring_position = polar_positions[EDGE_RING_ROW * N_CELLS + cell];
        const int shading_ring_position = polar_positions[SHADING_RING_ROW * N_CELLS + cell];
        const int divisor = strength_around + EDGE_DAMPING;
        for (int orientation = 0; orientation < ORIENTATIONS; ++orientation) {
            const int weight =
                (int)((float)(NORMALIZED_UNIT * cell_edges[orientation][cell]) / (float)divisor);
            add_edge(edge_bins, edge_ring_position, sector_position, orientation, weight);
        }
        const Gradient luma_gradient = {luma_gradients[0][cell], luma_gradients[1][cell]};
        add_shading(shading_bins, shading_ring_position, sector_position, luma_gradient, divisor);
    }
    __syncthreads();

    write_counts(edge_bins, counts, Column::EDGES);
    write_counts(shading_bins, counts, Column::SHADING);
    write_counts(coherence_bins, counts, Column::COHERENCE);
}
