// χ² distances between FHD vectors whose layers have no fixed order, and are first matched by their shape
// histograms. Twin of cpu.py. The speed is bound by the L1 cache.
//
// A vector holds the shape histograms of its LAYERS layers, then the spatial histograms of the pairs of
// layers a < b in lexicographic order. If OPTIMAL is 1, the matching has the least total χ² of shapes.
// Otherwise it is greedy.
//
// A *layer* is one of the parts into which an object's pixels are divided. A *shape* histogram is the force
// histogram of a layer with itself, and a *spatial* one that of two layers. All have the same even number of
// bins. The *fast* formula works in float32, and the *plain* one in float64. A fast result is *trusted* if it
// is finite and at least `min_trusted`.
#include "runtime/cuda/prelude.cuh"
#include "distances/ops/terms.cuh"

#pragma python from fhdgpu.distances.ops.matching.cuda import MATCHING_WARPS

// The fast formula sums this many terms at a time, which limits its rounding error.
constexpr int CHUNK = 32;
constexpr int N_HISTOGRAMS = LAYERS * (LAYERS + 1) / 2;
// The set of all layers as a bit mask. Greedy matching needs no table of subsets, so there it is 0.
constexpr int ALL_LAYERS = OPTIMAL ? (1 << LAYERS) - 1 : 0;

// Return the index in a vector of the spatial histogram of the layers a < b. It counts whole histograms:
// LAYERS shapes, the a (2 LAYERS − a − 1) / 2 pairs of earlier layers, and b − a − 1 more.
DEVICE_INLINE int spatial_histogram_index(int a, int b) {
    return (a + 1) * LAYERS - a * (a + 3) / 2 + b - 1;
}

// Return the χ² distance between `n_bins` bins of x and of y, by the plain formula or by the fast one.
DEVICE_INLINE double chi2(const REAL* x, const REAL* y, int n_bins, bool use_plain) {
    if (use_plain) {
        return plain_sum(x, y, n_bins, 1);
    }
    float sum = 0;
    for (int first = 0; first < n_bins; first += CHUNK) {
        sum += fast_sum(x + first, y + first, minimum(CHUNK, n_bins - first), 1);
    }
    return sum;
}

// Solve the assignment problem for the LAYERS × LAYERS `costs`: set `partners[a]` to the layer of y that is
// matched with layer a of x, and return the total cost. `remaining_costs` is scratch, with an element for
// each subset of the layers.
DEVICE_INLINE double match_layers(const double* costs, double* remaining_costs, int* partners) {
    // Dynamic programming over subsets, for optimal matching only. If the first layers of x have taken the
    // set `taken` of y's layers, `remaining_costs[taken]` is the least cost of matching the rest.
    remaining_costs[ALL_LAYERS] = 0;
    for (int taken = ALL_LAYERS - 1; taken >= 0; --taken) {
        double least = infinity();
        for (int b = 0; b < LAYERS; ++b) {
            if (!(taken >> b & 1)) {
                const int a = __popc(taken);
                least = minimum(least, costs[a * LAYERS + b] + remaining_costs[taken | 1 << b]);
            }
        }
        remaining_costs[taken] = least;
    }

    // Each layer of x in turn takes the cheapest free layer of y. Counting the remaining cost makes that
    // choice optimal.
    double total = 0;
    u32 taken = 0;
    for (int a = 0; a < LAYERS; ++a) {
        int best = -1;
        double least = 0;
        for (int b = 0; b < LAYERS; ++b) {
            if (taken >> b & 1) {
                continue;
            }
            const double cost =
                costs[a * LAYERS + b] + (OPTIMAL ? remaining_costs[(taken | 1u << b) & ALL_LAYERS] : 0);
            if (best < 0 || cost < least) {
                best = b;
                least = cost;
            }
        }
        partners[a] = best;
        taken |= 1u << best;
        total += costs[a * LAYERS + best];
    }
    return total;
}

// Compute the matched distance from `x[x_rows[i]]` to `y[y_rows[i]]` for each i.
// A warp takes one pair of vectors. Its lanes share the histograms to compare, and lane 0 solves the
// matching.
KERNEL __launch_bounds__(WARP_SIZE* MATCHING_WARPS) matched_distances(
    const REAL* x,  // (rows, width)
    const REAL* y,  // (rows, width)
    i64 width,
    const i64* x_rows,  // (n_pairs,)
    const i64* y_rows,  // (n_pairs,)
    i64 n_pairs,
    double shape_weight,
    double spatial_weight,
    double min_trusted,  // the least result of the fast formula that is accurate
    REAL* distances      // out: (n_pairs,)
) {
    __shared__ double costs[MATCHING_WARPS][LAYERS * LAYERS];
    __shared__ double remaining_costs[MATCHING_WARPS][ALL_LAYERS + 1];
    __shared__ int partners[MATCHING_WARPS][LAYERS];
    const int warp = warp_index();
    const int lane = lane_index();
    const int n_bins = width / N_HISTOGRAMS;
    const int half_bins = n_bins / 2;
    const i64 pair = (i64)blockIdx.x * MATCHING_WARPS + warp;
    if (pair >= n_pairs) {
        return;
    }
    const REAL* x_vector = x + x_rows[pair] * width;
    const REAL* y_vector = y + y_rows[pair] * width;

    // Try the fast formula first if the vectors are float32. Repeat with the plain one if the result is not
    // trusted.
    for (int use_plain = !IS_FLOAT32; use_plain < 2; ++use_plain) {
        // Compare every shape histogram of x with every one of y. The total shows whether any of them
        // overflowed.
        double total_of_costs = 0;
        for (int i = lane; i < LAYERS * LAYERS; i += WARP_SIZE) {
            const double cost =
                chi2(x_vector + i / LAYERS * n_bins, y_vector + i % LAYERS * n_bins, n_bins, use_plain);
            costs[warp][i] = cost;
            total_of_costs += cost;
        }
        __syncwarp();

        // Match the layers, which gives the shapes' part of the distance.
        double distance = 0;
        if (lane == 0) {
            distance = shape_weight * match_layers(costs[warp], remaining_costs[warp], partners[warp]);
        }
        __syncwarp();

        // Compare the spatial histogram of each pair of layers with that of their partners. A lane takes one
        // half of a histogram. If the partners are in the reverse order, their histogram is rotated by 180°,
        // which swaps its halves.
        for (int i = lane; i < 2 * LAYERS * LAYERS; i += WARP_SIZE) {
            const int a = i / 2 / LAYERS;
            const int b = i / 2 % LAYERS;
            const int a_partner = partners[warp][a];
            const int b_partner = partners[warp][b];
            if (a < b) {
                const REAL* x_half = x_vector + spatial_histogram_index(a, b) * n_bins + i % 2 * half_bins;
                const int y_histogram =
                    spatial_histogram_index(minimum(a_partner, b_partner), maximum(a_partner, b_partner));
                const bool is_reversed = a_partner > b_partner;
                const REAL* y_half = y_vector + y_histogram * n_bins + (i + is_reversed) % 2 * half_bins;
                distance += spatial_weight * chi2(x_half, y_half, half_bins, use_plain);
            }
        }

        distance = warp_reduce(distance, Sum());
        total_of_costs = warp_reduce(total_of_costs, Sum());
        if (lane == 0) {
            distances[pair] = distance;
        }
        if (total_of_costs < infinity() && is_trusted(distance, min_trusted)) {
            break;
        }
    }
}
