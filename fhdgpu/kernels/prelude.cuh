// Types, raster addressing and block-wide steps that all kernels share. NVRTC has no system headers.
#ifndef PRELUDE
#define PRELUDE

typedef unsigned char u8;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define STEP __device__ __forceinline__

#pragma python from fhdgpu.backends.data import OUTSIDE, Finding

constexpr u32 WARP = 0xffffffffu;
constexpr i64 I64_MAX = 0x7fffffffffffffffLL;

template <typename T> STEP T lesser(T a, T b) { return b < a ? b : a; }
template <typename T> STEP T greater(T a, T b) { return b > a ? b : a; }
template <typename T> STEP T clamp(T value, T low, T high) { return lesser(greater(value, low), high); }
template <typename T> STEP T magnitude(T value) { return value < 0 ? -value : value; }
STEP int lowest_bit(u32 word) { return 31 - __clz(word & -word); }
STEP double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

// One image of a batch, from a row of the table that `layout` uploads.
struct Raster {
    i64 start;
    int height, width;
    STEP Raster(const i64* table, i64 image) : start(table[3 * image]), height(table[3 * image + 1]), width(table[3 * image + 2]) {}
    STEP i64 size() const { return (i64)height * width; }
};

// The image is blockIdx.x; the blocks along y share its pixels.
#define FOR_PIXELS(p, count) for (i64 p = (i64)blockIdx.y * blockDim.x + threadIdx.x; p < (count); p += (i64)gridDim.y * blockDim.x)
// One block goes through all of them.
#define FOR_BLOCK(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)

STEP void add_atomically(i64* total, i64 value) { atomicAdd((u64*)total, (u64)value); }

struct Add { template <typename T> STEP T operator()(T a, T b) const { return a + b; } };
struct Least { template <typename T> STEP T operator()(T a, T b) const { return lesser(a, b); } };
struct Most { template <typename T> STEP T operator()(T a, T b) const { return greater(a, b); } };

// Every lane gets the result, in an order that never changes.
template <typename T, typename Join> STEP T across_warp(T value, Join join) {
    for (int apart = 16; apart; apart >>= 1) value = join(value, __shfl_xor_sync(WARP, value, apart));
    return value;
}

// In a team of COUNT lanes, lane i gets the team's total of `sums[i]`. Each exchange halves the sums that a lane holds.
template <typename T, int COUNT> STEP T total_by_lane(const T (&sums)[COUNT]) {
    if constexpr (COUNT == 1) return sums[0];
    else {
        constexpr int KEPT = COUNT / 2;
        const bool upper = threadIdx.x & KEPT;
        T halved[KEPT];
#pragma unroll
        for (int i = 0; i < KEPT; ++i) {
            const T low = sums[i], high = sums[i + KEPT];
            halved[i] = (upper ? high : low) + __shfl_xor_sync(WARP, upper ? low : high, KEPT);
        }
        return total_by_lane(halved);
    }
}

// Every thread must call it, and gets the result. It is a barrier too.
template <typename T, typename Join> STEP T across_block(T value, Join join) {
    __shared__ T of_warps[32];
    value = across_warp(value, join);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warps[0];
    for (u32 warp = 1; warp < blockDim.x / 32; ++warp) value = join(value, of_warps[warp]);
    return value;
}

// The sum over this lane and those before it.
template <typename T> STEP T scan_warp(T value) {
    for (u32 apart = 1; apart < 32; apart <<= 1) {
        T before = __shfl_up_sync(WARP, value, apart);
        if (threadIdx.x % 32 >= apart) value += before;
    }
    return value;
}

#endif
