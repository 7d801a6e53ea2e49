// Normalizing the force histograms of label maps, and arranging them as the columns of FHD vectors.
// Twin of cpu.py, with the same bits. The speed is bound by latency.
//
// For each channel, such as lightness, an image has a label map that divides its pixels into *layers*. A
// map's histograms are the *shape* histograms, of each layer with itself, then the *spatial* histograms, of
// each two layers. A vector holds all channels' shape histograms, then all channels' spatial ones, then a
// *tail* of other columns. VALUE is i64 for the counts of layer_counts/kernel.cu, or double for force
// histograms.
#include "runtime/cuda/prelude.cuh"

#pragma python from fhdgpu.descriptors.ops.histogram_columns import PEAK_UNITS, SUM_ROOT_PARTS, Normalization
#pragma python from fhdgpu.forces.ops import MAX_LAYERS

constexpr int MAX_HISTOGRAMS = MAX_LAYERS * (MAX_LAYERS + 1) / 2;

// Return 1 / value, or 0 for an empty histogram's value of 0.
DEVICE_INLINE double inverse_or_zero(double value) {
    return value > 0 ? 1 / value : 0;
}

// Return a histogram's *mass*, to which its sum after normalizing is proportional. That is its sum now or,
// for BALANCED, the square root of that, rounded to an integer in 1/SUM_ROOT_PARTS.
DEVICE_INLINE double relative_mass(double sum, int normalization) {
    return normalization == Normalization::BALANCED ? rint(sqrt(sum) * SUM_ROOT_PARTS) : sum;
}

// Write the columns of one label map into its image's vector.
// A block takes one image (blockIdx.x) and one channel (blockIdx.y). A warp takes one histogram at a time,
// and its lanes share the bins.
KERNEL histogram_columns(
    const VALUE* all_histograms,  // (channels, images, n_histograms, n_directions)
    i64 n_histograms,
    i64 n_layers,
    i64 n_directions,
    const double* scales,   // (n_directions,) the factor that turns each bin into a force
    i64 normalization,      // a `Normalization`
    const double* weights,  // (channels, 2) the factors for shape and for spatial histograms
    const float* tails,     // (images, tail_width)
    i64 tail_width,
    float* vectors  // out: (images, channels · n_histograms · n_directions + tail_width)
) {
    __shared__ double sums[MAX_HISTOGRAMS];
    const i64 image = blockIdx.x;
    const int channel = blockIdx.y;
    const int n_channels = gridDim.y;
    const VALUE* histograms =
        all_histograms + ((i64)channel * gridDim.x + image) * n_histograms * n_directions;
    const i64 tail_start = (i64)n_channels * n_histograms * n_directions;
    float* vector = vectors + image * (tail_start + tail_width);

    // Return a bin's force. Written as a multiply-add, the product is rounded here and not fused with a later
    // subtraction.
    auto force = [&](int histogram, int bin) {
        return __fma_rn((double)histograms[histogram * n_directions + bin], scales[bin], 0.0);
    };

    // Weigh a normalized bin, and write it to its column.
    auto write = [&](int histogram, int bin, double value) {
        const bool is_spatial = histogram >= n_layers;
        const int n_pairs = n_histograms - n_layers;
        const i64 index_in_vector = is_spatial
                                        ? n_channels * n_layers + channel * n_pairs + histogram - n_layers
                                        : channel * n_layers + histogram;
        vector[index_in_vector * n_directions + bin] = value * weights[2 * channel + is_spatial];
    };

    // The first channel's block copies the tail.
    if (channel == 0) {
        FOR_BLOCK_STRIDE(column, tail_width) {
            vector[tail_start + column] = tails[image * tail_width + column];
        }
    }

    // MINMAX stretches each histogram on its own to the range [0, 1].
    if (normalization == Normalization::MINMAX) {
        FOR_EACH_WARP(histogram, n_histograms) {
            double low = infinity();
            double high = -infinity();
            FOR_WARP_STRIDE(bin, n_directions) {
                low = minimum(low, force(histogram, bin));
                high = maximum(high, force(histogram, bin));
            }
            low = warp_reduce(low, Min());
            const double factor = inverse_or_zero(warp_reduce(high, Max()) - low);
            FOR_WARP_STRIDE(bin, n_directions) {
                write(histogram, bin, (force(histogram, bin) - low) * factor);
            }
        }
        return;
    }

    // The other normalizations need sums. So that these do not depend on their order, the forces are rounded
    // to integers, on a scale where the map's greatest force is PEAK_UNITS.
    double peak = 0;
    FOR_EACH_WARP(histogram, n_histograms) {
        FOR_WARP_STRIDE(bin, n_directions) {
            peak = maximum(peak, force(histogram, bin));
        }
    }
    const double units_per_force = inverse_or_zero(block_reduce(peak, Max())) * PEAK_UNITS;
    auto rounded_force = [&](int histogram, int bin) {
        return rint(force(histogram, bin) * units_per_force);
    };

    // Sum each histogram, and the relative masses of all. The barrier in `block_reduce` also publishes
    // `sums`.
    double total_mass = 0;
    FOR_EACH_WARP(histogram, n_histograms) {
        double sum = 0;
        FOR_WARP_STRIDE(bin, n_directions) {
            sum += rounded_force(histogram, bin);
        }
        sum = warp_reduce(sum, Sum());
        if (lane_index() == 0) {
            sums[histogram] = sum;
            total_mass += relative_mass(sum, normalization);
        }
    }
    total_mass = block_reduce(total_mass, Sum());

    // Scale each histogram so that it adds up to its fraction of the total mass or, for SUM, to 1.
    FOR_EACH_WARP(histogram, n_histograms) {
        const double mass = normalization == Normalization::SUM
                                ? 1
                                : relative_mass(sums[histogram], normalization) * inverse_or_zero(total_mass);
        const double factor = mass * inverse_or_zero(sums[histogram]);
        FOR_WARP_STRIDE(bin, n_directions) {
            write(histogram, bin, rounded_force(histogram, bin) * factor);
        }
    }
}
