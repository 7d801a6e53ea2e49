// Force histograms of pairs of *crisp* objects, which are binary masks, for any forces. Twin of cpu.py and
// laws.py.
//
// A histogram's bin is the sum of a weight K(d) over all pairs of an argument's pixel and a referent's pixel
// that lie d steps apart on one digital line of the bin's direction. `prepare_pairs` lists the objects'
// contours, and `pair_forces` counts the pixel pairs from them.
//
// A pair is an *argument*, the object that is located, and a *referent*, from which it is seen. Its row of
// `pairs` has both objects' indices, the top and left of each in the *joint box*, a rectangle around both,
// and that box's height and width. A *family* is the parallel digital lines of one direction, which cover
// each pixel once. At each *step* they advance by one row (axis 0) or column (axis 1), and shift sideways by
// their slope.
//
// K(d) is the force 1 / distance^r, integrated over both pixels. A *hybrid* force is 1 / max(distance, cap)²,
// which stays finite on contact. Its *cap* depends on the pair's areas.
#include "runtime/cuda/prelude.cuh"
#include "forces/ops/lines.cuh"
#include "forces/ops/placed_pairs.cuh"
#include "forces/ops/moments/moments.cuh"
#include "views.cuh"
#include "run_ends.cuh"

#pragma python from fhdgpu.forces.ops.pair_forces import SQUARED_DIAMETER_PER_AREA
#pragma python from fhdgpu.forces.ops.pair_forces.cuda import PAIR_SCRATCH_ROWS, OverlapField

// A block's rows of scratch are in shared memory if they need no more elements than this.
constexpr int SHARED_ROW_LENGTH = 576;

// Return the second antiderivative of the hybrid force 1 / max(distance, cap)², which is 0 up to a distance
// of 0. Twin of `hybrid_potential` in laws.py.
DEVICE_INLINE double hybrid_potential(double distance, double cap) {
    if (distance <= 0) {
        return 0;
    }
    if (distance <= cap) {
        return distance * distance / (2 * cap * cap);
    }
    return 2 * distance / cap - 1.5 - log(distance / cap);
}

// List the contours of the objects, and sum the areas that hybrid forces need. One kernel does both to save a
// launch. The first `n_objects` blocks along x each list one contour, with `list_contour`. Each later block
// along x computes one entry of `overlaps`, if there are any.
KERNEL prepare_pairs(
    const u8* masks,     // (pixels,) not zero inside the objects
    const i64* layout,   // (rasters, RasterField) each one's start, height and width
    const i64* objects,  // (n_objects,) the objects that are in some pair
    i64 n_objects,
    const i64* contour_starts,  // (objects + 1,) where each object's list of contour pixels starts
    u32* contour_pixels,        // out: y in the upper 16 bits, and x in the lower
    short* outside_neighbors,   // out: a bit for each of the 3 × 3 neighbors that is outside
    u32* contour_sizes,         // in: zeros; out: the length of each object's list
    const i64* pairs,           // (pairs, PairColumn)
    double* overlaps            // out: (pairs, OverlapField)
) {
    const i64 overlap_index = blockIdx.x - n_objects;
    if (overlap_index < 0) {
        list_contour(
            masks, layout, objects, contour_starts, contour_pixels, outside_neighbors, contour_sizes);
    } else if (blockIdx.y == 0) {
        const int field = overlap_index % OverlapField::COUNT;
        const int a_role = field == OverlapField::REFERENT_AREA ? REFERENT : ARGUMENT;
        const int b_role = field == OverlapField::ARGUMENT_AREA ? ARGUMENT : REFERENT;
        const PlacedPair pair(pairs, overlap_index / OverlapField::COUNT);
        const double area = moments_of(masks, layout, pair, a_role, b_role).area;
        if (threadIdx.x == 0) {
            overlaps[overlap_index] = area;
        }
    }
}

// Return the hybrid force's weight K(d) for two pixels `distance` steps apart. It is the force integrated
// over both pixels, which is the second difference of its *potential*, the force's second antiderivative. The
// force is constant within `cap` steps.
DEVICE_INLINE double hybrid_weight(int distance, double cap) {
    if (distance >= 1 && distance <= cap - 1) {
        return 1 / (cap * cap);
    }
    return hybrid_potential(distance + 1, cap) - 2 * hybrid_potential(distance, cap) +
           hybrid_potential(distance - 1, cap);
}

// Return the distance in pixels within which a pair's hybrid force is constant, from its row of
// `OverlapField`s. It is the greater of two fractions of diameters: the smaller object's and the
// intersection's, taken as disks.
DEVICE_INLINE double hybrid_cap(const double* overlap, double size_fraction, double overlap_fraction) {
    const double smaller_area =
        minimum(overlap[OverlapField::ARGUMENT_AREA], overlap[OverlapField::REFERENT_AREA]);
    const double smaller_diameter = sqrt(smaller_area * SQUARED_DIAMETER_PER_AREA);
    const double overlap_diameter = sqrt(overlap[OverlapField::INTERSECTION] * SQUARED_DIAMETER_PER_AREA);
    return maximum(size_fraction * smaller_diameter, overlap_fraction * overlap_diameter);
}

// Compute the force histograms of pairs of crisp objects from their contours. A job is one pair with one
// family of lines, and gives two opposite bins of every force's histogram. A block takes one job at a time.
// Its threads count the pixel pairs at each distance, then each warp weighs them for one force. The launch
// bounds ask for 512 resident threads on a multiprocessor.
KERNEL __launch_bounds__(PAIR_THREADS, 512 / PAIR_THREADS) pair_forces(
    const i64* layout,               // (rasters, RasterField) each one's start, height and width
    const u32* contour_pixels,       // y in the upper 16 bits, and x in the lower
    const short* outside_neighbors,  // a bit for each of the 3 × 3 neighbors that is outside
    const i64* contour_starts,       // (objects + 1,) where each object's list of contour pixels starts
    const u32* contour_sizes,        // (objects,) the length of that list
    const i64* pairs,                // (n_pairs, PairColumn)
    i64 n_pairs,
    const i64* axes,                // (n_families,) the axis along which each family's lines advance
    const double* slopes,           // (n_families,)
    const i64* forward_bins,        // (n_families,) the direction bin of that advance
    const double* steps_per_pixel,  // (directions,) the steps in one pixel of Euclidean distance
    i64 n_families,
    const double* weights,  // (n_forces, 2 · max_distance + 1) K(|d|), centered on d = 0
    i64 max_distance,
    const bool* is_hybrid,  // (n_forces,)
    i64 n_forces,
    const double* scales,    // (n_forces, directions) the factor for each bin
    const double* overlaps,  // (n_pairs, OverlapField), read only for hybrid forces
    double size_fraction,    // this and the next set the hybrid force's cap
    double overlap_fraction,
    double* scratch,  // (blocks, PAIR_SCRATCH_ROWS, scratch_length)
    i64 scratch_length,
    double* all_histograms  // out: (n_pairs, n_forces, directions)
) {
    __shared__ double shared_scratch[PAIR_SCRATCH_ROWS * SHARED_ROW_LENGTH];
    const int n_directions = 2 * n_families;
    for (i64 job = blockIdx.x; job < n_pairs * n_families; job += gridDim.x) {
        const i64 pair_index = job / n_families;
        const PlacedPair pair(pairs, pair_index);
        const int family = job % n_families;
        const int forward_bin = forward_bins[family];
        const int backward_bin = (forward_bin + n_directions / 2) % n_directions;
        const double slope = slopes[family];
        double* histograms = all_histograms + pair_index * n_forces * n_directions;

        // Find the lines that cross both bounding boxes. Without any, both directions have no force.
        LineView a(layout, pair, ARGUMENT, axes[family], slope);
        LineView b(layout, pair, REFERENT, axes[family], slope);
        const int lowest_line = maximum(a.lowest_line, b.lowest_line);
        const int n_lines = minimum(a.highest_line, b.highest_line) - lowest_line + 1;
        if (n_lines <= 0) {
            FOR_BLOCK_STRIDE(force, n_forces) {
                histograms[force * n_directions + forward_bin] = 0;
                histograms[force * n_directions + backward_bin] = 0;
            }
            continue;
        }

        // The three rows of scratch hold the counts, their second differences, and both objects' line shifts.
        const int n_counts = a.length + b.length + 1;
        double* counts = n_counts <= SHARED_ROW_LENGTH
                             ? shared_scratch
                             : scratch + PAIR_SCRATCH_ROWS * scratch_length * blockIdx.x;
        int* shifts = (int*)(counts + 2 * n_counts);
        __syncthreads();  // Slower warps may still be reading the last job's counts.
        a.tabulate_shifts(shifts, slope);
        b.tabulate_shifts(shifts + a.length + 2, slope);

        // Count the pixel pairs at each distance.
        auto contour_of = [&](int role) {
            const i64 start = contour_starts[pair.object(role)];
            return Contour{
                contour_pixels + start, outside_neighbors + start, contour_sizes[pair.object(role)]};
        };
        int* second_differences = (int*)(counts + n_counts);
        count_by_run_ends(
            a, b, contour_of(ARGUMENT), contour_of(REFERENT), lowest_line, lowest_line + n_lines - 1,
            n_counts, second_differences, counts);
        __syncthreads();

        // Weigh the counts for each force. The offset of a pixel pair is the argument's step minus the
        // referent's. Positive offsets go to the forward bin, negative ones to the backward bin, and zero to
        // both.
        const int first_offset = a.first_step - b.first_step - b.length;
        FOR_EACH_WARP(force, n_forces) {
            double cap = 0;  // in steps
            if (is_hybrid[force]) {
                const double* overlap = overlaps + OverlapField::COUNT * pair_index;
                cap = hybrid_cap(overlap, size_fraction, overlap_fraction) * steps_per_pixel[forward_bin];
            }
            double forward_sum = 0;
            double backward_sum = 0;
            FOR_WARP_STRIDE(i, n_counts) {
                if (!(counts[i] > 0)) {
                    continue;  // A weight may be infinite, and must then add nothing rather than NaN.
                }
                const int offset = first_offset + i;
                const int distance = absolute(offset);
                // From cap + 1 steps on, the hybrid weight is that of r = 2, which the table holds.
                const bool is_capped = cap > 0 && distance < (i64)cap + 2;
                const double weight = is_capped
                                          ? hybrid_weight(distance, cap)
                                          : weights[force * (2 * max_distance + 1) + max_distance + distance];
                const double term = counts[i] * weight;
                if (offset >= 0) {
                    forward_sum += term;
                }
                if (offset <= 0) {
                    backward_sum += term;
                }
            }
            forward_sum = warp_reduce(forward_sum, Sum());
            backward_sum = warp_reduce(backward_sum, Sum());
            if (lane_index() == 0) {
                const int row = force * n_directions;
                histograms[row + forward_bin] = forward_sum * scales[row + forward_bin];
                histograms[row + backward_bin] = backward_sum * scales[row + backward_bin];
            }
        }
    }
}
