// From the force histograms of label maps to a vector's columns. Twin of cpu/columns.py, whose bits it gives.
// A block owns one channel of one image, and a warp one histogram at a time. Bound by latency.
#include "prelude.cuh"

#pragma python from fhdgpu.backends.data import MAX_LAYERS
#pragma python from fhdgpu.backends.layers import PEAK_UNITS, SUM_ROOT_PARTS, Normalization

constexpr int MOST_HISTOGRAMS = MAX_LAYERS * (MAX_LAYERS + 1) / 2;

#define FOR_HISTOGRAMS(row, count) for (int row = threadIdx.x / 32; row < (count); row += blockDim.x / 32)
#define FOR_BINS(bin, count) for (int bin = threadIdx.x % 32; bin < (count); bin += 32)

DEVICE_INLINE double inverse(double value) {
    return value > 0 ? 1 / value : 0;
}

// A histogram's share of its map's total, before the shares are scaled to add up to 1.
DEVICE_INLINE double share_of(double sum, int normalization) {
    return normalization == Normalization::BALANCED ? rint(sqrt(sum) * SUM_ROOT_PARTS) : sum;
}

template <typename T>
DEVICE_INLINE void write_columns(
    const T* all_histograms,
    int n_histograms,
    int n_layers,
    int n_directions,
    const double* scales,
    int normalization,
    const double* weights,
    const float* tail,
    int tail_width,
    float* vectors) {
    __shared__ double sums[MOST_HISTOGRAMS];
    const i64 image = blockIdx.x;
    const int channel = blockIdx.y;
    const int n_channels = gridDim.y;
    const T* histograms = all_histograms + ((i64)channel * gridDim.x + image) * n_histograms * n_directions;
    const i64 n_directed = (i64)n_channels * n_histograms * n_directions;
    float* vector = vectors + image * (n_directed + tail_width);

    // The product is rounded here: written as a multiply-add, it cannot be fused with a later subtraction.
    auto force = [&](int row, int bin) {
        return __fma_rn((double)histograms[row * n_directions + bin], scales[bin], 0.0);
    };

    // All channels' shape histograms come first in the vector, then all their spatial ones, then the tail.
    auto write = [&](int row, int bin, double value) {
        const bool spatial = row >= n_layers;
        const int n_pairs = n_histograms - n_layers;
        const i64 place =
            spatial ? n_channels * n_layers + channel * n_pairs + row - n_layers : channel * n_layers + row;
        vector[place * n_directions + bin] = value * weights[2 * channel + spatial];
    };
    if (channel == 0) {
        FOR_BLOCK_STRIDE(column, tail_width) {
            vector[n_directed + column] = tail[image * tail_width + column];
        }
    }

    // This normalization looks at each histogram alone.
    if (normalization == Normalization::MINMAX) {
        FOR_HISTOGRAMS(row, n_histograms) {
            double low = infinity();
            double high = -infinity();
            FOR_BINS(bin, n_directions) {
                low = minimum(low, force(row, bin));
                high = maximum(high, force(row, bin));
            }
            low = warp_reduce(low, Min());
            const double factor = inverse(warp_reduce(high, Max()) - low);
            FOR_BINS(bin, n_directions) write(row, bin, (force(row, bin) - low) * factor);
        }
        return;
    }

    // The others round the forces to integers, on a scale that the map's greatest sets.
    double peak = 0;
    FOR_HISTOGRAMS(row, n_histograms) FOR_BINS(bin, n_directions) peak = maximum(peak, force(row, bin));
    const double units = inverse(block_reduce(peak, Max())) * PEAK_UNITS;
    auto whole = [&](int row, int bin) {
        return rint(force(row, bin) * units);
    };

    // Add up each histogram, and the shares of all. The barrier in `block_reduce` publishes the sums.
    double total = 0;
    FOR_HISTOGRAMS(row, n_histograms) {
        double sum = 0;
        FOR_BINS(bin, n_directions) sum += whole(row, bin);
        sum = warp_reduce(sum, Sum());
        if (threadIdx.x % 32 != 0) {
            continue;
        }
        sums[row] = sum;
        total += share_of(sum, normalization);
    }
    total = block_reduce(total, Sum());

    // Scale each histogram so that it adds up to its share, or to 1.
    FOR_HISTOGRAMS(row, n_histograms) {
        const double share =
            normalization == Normalization::SUM ? 1 : share_of(sums[row], normalization) * inverse(total);
        const double factor = share * inverse(sums[row]);
        FOR_BINS(bin, n_directions) write(row, bin, whole(row, bin) * factor);
    }
}

KERNEL counts_to_columns(
    const i64* counts,
    i64 n_histograms,
    i64 n_layers,
    i64 n_directions,
    const double* scales,
    i64 normalization,
    const double* weights,
    const float* tail,
    i64 tail_width,
    float* vectors) {
    write_columns(
        counts, n_histograms, n_layers, n_directions, scales, normalization, weights, tail, tail_width,
        vectors);
}

KERNEL forces_to_columns(
    const double* forces,
    i64 n_histograms,
    i64 n_layers,
    i64 n_directions,
    const double* scales,
    i64 normalization,
    const double* weights,
    const float* tail,
    i64 tail_width,
    float* vectors) {
    write_columns(
        forces, n_histograms, n_layers, n_directions, scales, normalization, weights, tail, tail_width,
        vectors);
}
