// The types, loops and reductions that all kernels share. NVRTC has no system headers, so the basics are
// here.
//
// Blocks are one-dimensional and consist of whole warps. A scalar argument of a kernel is an `i64` or a
// `double`. Arrays are in C order, and a comment such as "(images, 3)" gives an array's shape.
//
// THREADS, WIDE and PAIR_THREADS are block sizes that launch.py defines for every kernel. Macros such as REAL
// or LAYERS are defined by a launch, and select a variant of the kernel.
#ifndef PRELUDE
#define PRELUDE

typedef unsigned char u8;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define DEVICE_INLINE __device__ __forceinline__

#pragma python from fhdgpu.runtime.cuda.launch import WARP_SIZE
#pragma python from fhdgpu.runtime.data import RasterField

// The mask for a warp shuffle or vote in which every lane takes part.
constexpr u32 ALL_LANES = 0xffffffffu;
constexpr int LAST_LANE = WARP_SIZE - 1;
constexpr i64 I64_MAX = 0x7fffffffffffffffLL;
// The number of values that a byte can have.
constexpr int BYTE_VALUES = 256;

// Return the smaller value, or `a` if the two are unordered.
template <typename T>
DEVICE_INLINE T minimum(T a, T b) {
    return b < a ? b : a;
}

// Return the larger value, or `a` if the two are unordered.
template <typename T>
DEVICE_INLINE T maximum(T a, T b) {
    return b > a ? b : a;
}

// Return the value in [low, high] that is nearest to `value`.
template <typename T>
DEVICE_INLINE T clamp(T value, T low, T high) {
    return minimum(maximum(value, low), high);
}

// Return the absolute value of any signed type.
template <typename T>
DEVICE_INLINE T absolute(T value) {
    return value < 0 ? -value : value;
}

// Return the index of the lowest set bit of a word that is not zero.
DEVICE_INLINE int lowest_set_bit(u32 word) {
    return 31 - __clz(word & -word);
}

// Return positive infinity.
DEVICE_INLINE double infinity() {
    return __longlong_as_double(0x7ff0000000000000LL);
}

// Return this thread's index within its warp.
DEVICE_INLINE u32 lane_index() {
    return threadIdx.x % WARP_SIZE;
}

// Return the index of this thread's warp within its block.
DEVICE_INLINE u32 warp_index() {
    return threadIdx.x / WARP_SIZE;
}

// Return the number of warps in a block.
DEVICE_INLINE u32 warps_per_block() {
    return blockDim.x / WARP_SIZE;
}

// Return this thread's index among all threads of a one-dimensional grid.
DEVICE_INLINE i64 global_thread_index() {
    return (i64)blockIdx.x * blockDim.x + threadIdx.x;
}

// A pixel of an object is one word. Its bytes are, from the lowest, red, green, blue and alpha. Alpha is 255
// inside the object, and the whole word is zero outside.
DEVICE_INLINE u32 red_of(u32 pixel) {
    return pixel & 255;
}
DEVICE_INLINE u32 green_of(u32 pixel) {
    return pixel >> 8 & 255;
}
DEVICE_INLINE u32 blue_of(u32 pixel) {
    return pixel >> 16 & 255;
}
DEVICE_INLINE u32 alpha_of(u32 pixel) {
    return pixel >> 24;
}

// The position and shape of one raster of a batch, whose rasters lie one after the other in one array.
// A batch's `layout` is an (images, RasterField) table with a row for each raster.
struct Raster {
    i64 start;  // the index of its first pixel in the batch
    int height;
    int width;

    DEVICE_INLINE Raster(const i64* layout, i64 image)
        : start(layout[RasterField::COUNT * image + RasterField::START]),
          height(layout[RasterField::COUNT * image + RasterField::HEIGHT]),
          width(layout[RasterField::COUNT * image + RasterField::WIDTH]) {}

    // Return the number of pixels.
    DEVICE_INLINE i64 size() const {
        return (i64)height * width;
    }
};

// Loop over [0, count), shared between the threads of all blocks along y. blockIdx.x is left for the image.
#define FOR_GRID_STRIDE(i, count) \
    for (i64 i = (i64)blockIdx.y * blockDim.x + threadIdx.x; i < (count); i += (i64)gridDim.y * blockDim.x)
// Loop over [0, count), shared between the threads of this block.
#define FOR_BLOCK_STRIDE(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)
// Loop over [0, count), shared between the lanes of this warp.
#define FOR_WARP_STRIDE(i, count) for (int i = lane_index(); i < (count); i += WARP_SIZE)
// Loop over [0, count), shared between the warps of this block. All lanes of a warp have the same `i`.
#define FOR_EACH_WARP(i, count) for (int i = warp_index(); i < (count); i += warps_per_block())
// Loop over [first, stop), fully unrolled, so that local arrays that `i` indexes can stay in registers.
#define FOR_UNROLLED(i, first, stop) _Pragma("unroll") for (int i = (first); i < (stop); ++i)

// Add to a signed 64-bit total atomically. CUDA has only the unsigned addition, which gives the same bits.
DEVICE_INLINE void atomic_add(i64* total, i64 value) {
    atomicAdd((u64*)total, (u64)value);
}

// The operations for `warp_reduce` and `block_reduce`.
struct Sum {
    template <typename T>
    DEVICE_INLINE T operator()(T a, T b) const {
        return a + b;
    }
};
struct Min {
    template <typename T>
    DEVICE_INLINE T operator()(T a, T b) const {
        return minimum(a, b);
    }
};
struct Max {
    template <typename T>
    DEVICE_INLINE T operator()(T a, T b) const {
        return maximum(a, b);
    }
};

// Combine the values of a warp's lanes by a butterfly reduction, and return the result in every lane.
// The order is fixed, so a sum of floats is reproducible. Every lane must call it.
template <typename T, typename Operation>
DEVICE_INLINE T warp_reduce(T value, Operation combine) {
    for (int distance = WARP_SIZE / 2; distance; distance >>= 1) {
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
}

// Add up an array of COUNT sums over each aligned group of COUNT lanes, and return the total of `sums[i]` in
// lane i of the group. COUNT is a power of two. Every lane must call it.
template <typename T, int COUNT>
DEVICE_INLINE T reduce_scatter(const T (&sums)[COUNT]) {
    if constexpr (COUNT == 1) {
        return sums[0];
    } else {
        // Recursive halving: a lane keeps one half of its sums, and sends the other half to its partner.
        constexpr int HALF = COUNT / 2;
        const bool keeps_upper = threadIdx.x & HALF;
        T halved[HALF];
        FOR_UNROLLED(i, 0, HALF) {
            const T lower = sums[i];
            const T upper = sums[i + HALF];
            const T kept = keeps_upper ? upper : lower;
            const T sent = keeps_upper ? lower : upper;
            halved[i] = kept + __shfl_xor_sync(ALL_LANES, sent, HALF);
        }
        return reduce_scatter(halved);
    }
}

// Combine the values of a block's threads in a fixed order, and return the result in every thread.
// Every thread must call it. It also acts as a `__syncthreads`.
template <typename T, typename Operation>
DEVICE_INLINE T block_reduce(T value, Operation combine) {
    __shared__ T warp_results[WARP_SIZE];
    value = warp_reduce(value, combine);
    __syncthreads();  // Slower warps may still be reading the results of an earlier call.
    if (lane_index() == 0) {
        warp_results[warp_index()] = value;
    }
    __syncthreads();
    value = warp_results[0];
    for (u32 warp = 1; warp < warps_per_block(); ++warp) {
        value = combine(value, warp_results[warp]);
    }
    return value;
}

// Return the inclusive prefix sum: the total of this lane's value and all lower lanes'. Every lane must call
// it.
template <typename T>
DEVICE_INLINE T warp_prefix_sum(T value) {
    for (u32 distance = 1; distance < WARP_SIZE; distance <<= 1) {
        const T lower = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane_index() >= distance) {
            value += lower;
        }
    }
    return value;
}

#endif
