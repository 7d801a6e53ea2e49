// Histograms of a canvas's oriented edges, their coherence, and its shading. Twin of cpu/edges.py.
// A block owns an image and a thread owns cells, so only the histograms need atomics.
#include "binning.cuh"
#pragma python from fhdgpu.backends.canvas import ORIENTATIONS, RINGS, CHROMA_GAIN, CONTOUR_DIVISOR, \
    EDGE_DAMPING, EDGE_REACH
#pragma python from fhdgpu.backends.canvas import SHADING_RINGS, SHADING_DIRECTIONS, STRENGTH_BINS, \
    COHERENCE_BINS
#pragma python from fhdgpu.backends.canvas import STRENGTH_KNEE, COHERENCE_DAMPING

constexpr int N_CELLS = CELLS * CELLS;

struct Gradient {
    int right, up;
    DEVICE_INLINE int squared() const {
        return right * right + up * up;
    }
};

DEVICE_INLINE Gradient sobel(const u8* pixel, int gain) {
    const int rising = pixel[1 - SIDE] - pixel[SIDE - 1];
    const int falling = pixel[SIDE + 1] - pixel[-SIDE - 1];
    const int right = 2 * (pixel[1] - pixel[-1]) + rising + falling;
    const int up = 2 * (pixel[-SIDE] - pixel[SIDE]) + rising - falling;
    return {right * gain, up * gain};
}

DEVICE_INLINE Gradient stronger(Gradient first, Gradient second) {
    return second.squared() > first.squared() ? second : first;
}

// How many of the nine pixels around this one are inside the object.
DEVICE_INLINE int count_inside(const u8* coverage) {
    int count = 0;
    for (int row = -1; row <= 1; ++row) {
        for (int column = -1; column <= 1; ++column) {
            count += coverage[row * SIDE + column] >= HALF_COVERED;
        }
    }
    return count;
}

// Share each pixel's magnitude between the two nearest orientations, and return the sum of the luma
// gradients.
DEVICE_INLINE Gradient tally_cell(const u8* canvas, int cell, int (*cells)[N_CELLS]) {
    Gradient slope = {0, 0};
    for (int i = 0; i < CELL * CELL; ++i) {
        const u8* pixel = canvas + cell_corner(cell) + i / CELL * SIDE + i % CELL;
        const int n_inside = count_inside(pixel + CanvasPlane::COVERAGE * AREA);
        if (n_inside == 0) {
            continue;
        }
        Gradient edge;
        if (n_inside == 9) {
            edge = sobel(pixel + CanvasPlane::LUMA * AREA, 1);
            slope.right += edge.right;
            slope.up += edge.up;
            edge = stronger(edge, sobel(pixel + CanvasPlane::RED_GREEN * AREA, CHROMA_GAIN));
            edge = stronger(edge, sobel(pixel + CanvasPlane::YELLOW_BLUE * AREA, CHROMA_GAIN));
        } else {
            edge = sobel(pixel + CanvasPlane::COVERAGE * AREA, 1);
        }
        const int size = length_of(edge.right, edge.up) / (n_inside == 9 ? 1 : CONTOUR_DIVISOR);
        const int angle = direction_of(edge.right, edge.up);
        for (int side = 0; side < 2; ++side) {
            cells[((angle >> 4) + side) % ORIENTATIONS][cell] += size * share_of(angle, side);
        }
    }
    return slope;
}

// The mean strength of the cells nearby, with triangular weights.
DEVICE_INLINE int local_strength(const int* strengths, int cell) {
    int total = 0;
    for (int down = -EDGE_REACH; down <= EDGE_REACH; ++down) {
        for (int right = -EDGE_REACH; right <= EDGE_REACH; ++right) {
            const int row = cell / CELLS + down, column = cell % CELLS + right;
            if (row < 0 || row >= CELLS || column < 0 || column >= CELLS) {
                continue;
            }
            const int weight = (EDGE_REACH + 1 - absolute(down)) * (EDGE_REACH + 1 - absolute(right));
            total += weight * strengths[row * CELLS + column];
        }
    }
    return total >> 8;
}

// Share one orientation of a cell between two rings and two sectors, counting it from each sector's
// direction.
DEVICE_INLINE void add_edge(int* bins, int ring, int sector, int orientation, int weight) {
    for (int outward = 0; outward < 2; ++outward) {
        for (int onward = 0; onward < 2; ++onward) {
            const int own_sector = ((sector >> 4) + onward) % SECTORS;
            const int row =
                ((ring >> 4) + outward) * ORIENTATIONS + (orientation + SECTORS - own_sector) % ORIENTATIONS;
            const int share = weight * share_of(ring, outward) * share_of(sector, onward);
            if (share) {
                atomicAdd(bins + row * SECTORS + own_sector, share);
            }
        }
    }
}

// Share a cell's luma gradient between two rings, two sectors, and two directions from each sector's own.
DEVICE_INLINE void add_shading(u64* bins, int ring, int sector, Gradient slope, int divisor) {
    constexpr int SPACING = FULL_CIRCLE / SHADING_DIRECTIONS;
    const int weight = 64 * length_of(slope.right, slope.up) / divisor;
    const int angle = direction_of(slope.right, slope.up);
    for (int onward = 0; onward < 2; ++onward) {
        const int own_sector = ((sector >> 4) + onward) % SECTORS;
        const int relative = (angle + FULL_CIRCLE - own_sector * BIN_STEPS) % FULL_CIRCLE;
        for (int turned = 0; turned < 2; ++turned) {
            const int direction = (relative / SPACING + turned) % SHADING_DIRECTIONS;
            const int turn_share = turned ? relative % SPACING : SPACING - relative % SPACING;
            for (int outward = 0; outward < 2; ++outward) {
                const int row = ((ring >> 4) + outward) * SHADING_DIRECTIONS + direction;
                const int share = weight * turn_share * share_of(sector, onward) * share_of(ring, outward);
                if (share) {
                    atomicAdd(bins + row * SECTORS + own_sector, (u64)share);
                }
            }
        }
    }
}

// Count how strong the edges around a cell are, and how well their orientations agree.
DEVICE_INLINE void add_coherence(int* bins, const int (*cells)[N_CELLS], int cell) {
    int around[ORIENTATIONS];
    int strength = 0;
#pragma unroll
    for (int orientation = 0; orientation < ORIENTATIONS; ++orientation) {
        int total = 0;
        for (int down = -1; down <= 1; ++down) {
            for (int right = -1; right <= 1; ++right) {
                total += cells[orientation][cell + down * CELLS + right] * (2 - absolute(down)) *
                         (2 - absolute(right));
            }
        }
        around[orientation] = total >> 8;
        strength += around[orientation];
    }
    // The sum of unit vectors at twice each orientation, in 1/256.
    const int cosine = 256 * (around[0] - around[4]) + 181 * (around[1] - around[3] - around[5] + around[7]);
    const int sine = 256 * (around[2] - around[6]) + 181 * (around[1] + around[3] - around[5] - around[7]);
    const int resultant = long_length_of(cosine, sine) >> 8;
    const int row = (STRENGTH_BINS - 1) * BIN_STEPS * strength / (strength + STRENGTH_KNEE);
    const int column = (COHERENCE_BINS - 1) * BIN_STEPS * resultant / (strength + COHERENCE_DAMPING);
    add_to_grid(bins, COHERENCE_BINS, row, column, 1);
}

DEVICE_INLINE int level_of(int strength) {
    return minimum((int)sqrtf((float)strength), 254);
}

KERNEL count_edges(const u8* canvases, const int* polar_positions, i64* counts, u8* channel, u8* levels) {
    __shared__ int cells[ORIENTATIONS][N_CELLS];
    __shared__ int strengths[N_CELLS];
    __shared__ short slopes[2][N_CELLS];
    __shared__ int edge_bins[RINGS * ORIENTATIONS * SECTORS];
    __shared__ u64 shading_bins[SHADING_RINGS * SHADING_DIRECTIONS * SECTORS];
    __shared__ int coherence_bins[STRENGTH_BINS * COHERENCE_BINS];
    const u8* canvas = own_canvas(canvases);
    channel += (i64)blockIdx.x * N_CELLS;
    levels += (i64)blockIdx.x * N_CELLS;
    clear(edge_bins);
    clear(shading_bins);
    clear(coherence_bins);

    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        for (int orientation = 0; orientation < ORIENTATIONS; ++orientation) {
            cells[orientation][cell] = 0;
        }
        const Gradient slope = cell_is_in_margin(cell) ? Gradient{0, 0} : tally_cell(canvas, cell, cells);
        slopes[0][cell] = slope.right;
        slopes[1][cell] = slope.up;
        int total = 0;
        for (int orientation = 0; orientation < ORIENTATIONS; ++orientation) {
            total += cells[orientation][cell];
        }
        strengths[cell] = total >> 4;
    }
    __syncthreads();

    FOR_BLOCK_STRIDE(cell, N_CELLS) {
        const bool is_inside = cell_is_inside(canvas, cell);
        const int local = is_inside || strengths[cell] ? local_strength(strengths, cell) : 0;
        channel[cell] = is_inside ? level_of(local) : OUTSIDE;
        levels[cell] = level_of(strengths[cell]);
        if (is_inside) {
            add_coherence(coherence_bins, cells, cell);
        }
        if (!strengths[cell]) {
            continue;
        }
        const int sector = polar_positions[cell];
        const int edge_ring = polar_positions[N_CELLS + cell];
        const int shading_ring = polar_positions[2 * N_CELLS + cell];
        const int divisor = local + EDGE_DAMPING;
        for (int orientation = 0; orientation < ORIENTATIONS; ++orientation) {
            const int weight = (int)((float)(64 * cells[orientation][cell]) / (float)divisor);
            add_edge(edge_bins, edge_ring, sector, orientation, weight);
        }
        add_shading(shading_bins, shading_ring, sector, {slopes[0][cell], slopes[1][cell]}, divisor);
    }
    __syncthreads();

    write_counts(edge_bins, counts, Column::EDGES);
    write_counts(shading_bins, counts, Column::SHADING);
    write_counts(coherence_bins, counts, Column::COHERENCE);
}
