// CUDA's keywords and intrinsics, so that g++ can compile a kernel. fibers.cpp runs it, and checker.cpp
// watches it.
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "runtime.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(n) __attribute__((aligned(n)))

// The scheduler changes these, but a thread never sees them change. Reads of constants are not checked, which
// saves time.
extern "C" const emulator::Index threadIdx, blockIdx, blockDim, gridDim;
// The linker defines these.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

#define UNCHECKED __attribute__((no_sanitize("thread", "undefined")))

namespace emulator {
// Append a parameter's type in NumPy's letters: "r f4" points to const float32, "w f4" to float32, and "- f4"
// is a value.
template <typename T>
UNCHECKED static void describe(char*& text) {
    using Target = std::remove_pointer_t<T>;
    using Value = std::remove_cv_t<Target>;
    *text++ = !std::is_pointer_v<T> ? '-' : std::is_const_v<Target> ? 'r' : 'w';
    *text++ = ' ';
    *text++ = std::is_same_v<Value, bool>       ? 'b'
              : std::is_floating_point_v<Value> ? 'f'
              : std::is_signed_v<Value>         ? 'i'
                                                : 'u';
    *text++ = '0' + sizeof(Value);
    *text++ = '\n';
}

// Append the types of all of a kernel's parameters.
template <typename... Parameters>
UNCHECKED static void describe(void (*)(Parameters...), char* text) {
    (describe<Parameters>(text), ...);
}

// Call a kernel, given a pointer to each of its arguments.
template <typename... Parameters, size_t... POSITIONS>
UNCHECKED static void call(
    void (*kernel)(Parameters...), void** arguments, std::index_sequence<POSITIONS...>) {
    kernel(*(Parameters*)arguments[POSITIONS]...);
}

template <typename... Parameters>
UNCHECKED static void call(void (*kernel)(Parameters...), void** arguments) {
    call(kernel, arguments, std::index_sequence_for<Parameters...>());
}

// Offer a value of up to 8 bytes to the warp, and return the one that `lane` offers.
template <typename T>
static T exchange(T value, unsigned lane) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = warp_exchange(bits, lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Read and write memory unseen by the checker.
template <typename T>
UNCHECKED __attribute__((noipa)) static T load(const T* address) {
    return *address;
}
template <typename T>
UNCHECKED __attribute__((noipa)) static void store(T* address, T value) {
    *address = value;
}

// Store `change(old)` atomically, and return the old value.
template <typename T, typename Change>
static T update(T* address, Change change) {
#ifdef __SANITIZE_THREAD__
    note_atomic(address, sizeof(T));
#endif
    const T old = load(address);
    store<T>(address, change(old));
    return old;
}
}  // namespace emulator

// Define the two functions by which kernels.py learns a kernel's parameter types and launches it.
#define EXPORT(name)                                                                                \
    extern "C" void describe_##name(char* text) {                                                   \
        emulator::describe(name, text);                                                             \
    }                                                                                               \
    extern "C" UNCHECKED void launch_##name(emulator::Launch* launch) {                             \
        const emulator::LibraryRange library{                                                       \
            (uintptr_t)__ehdr_start, (uintptr_t)__bss_start, (uintptr_t)_end};                      \
        emulator::run(*launch, [](void** arguments) { emulator::call(name, arguments); }, library); \
    }

// Barriers, votes and shuffles. Their masks are ignored, since all lanes must take part.
static void __syncthreads() {
    emulator::block_barrier(0);
}
static int __syncthreads_count(int vote) {
    return emulator::block_barrier(vote != 0);
}
static int __syncthreads_or(int vote) {
    return __syncthreads_count(vote) > 0;
}
static void __syncwarp() {
    emulator::warp_barrier();
}
static unsigned __ballot_sync(unsigned, bool vote) {
    return emulator::warp_vote((unsigned)vote << threadIdx.x % 32);
}
template <typename T>
T __shfl_sync(unsigned, T value, int lane, int width = 32) {
    return emulator::exchange(value, threadIdx.x % 32 / width * width + (lane & (width - 1)));
}
template <typename T>
T __shfl_xor_sync(unsigned, T value, int bits) {
    return emulator::exchange(value, (threadIdx.x % 32) ^ bits);
}
template <typename T>
T __shfl_up_sync(unsigned, T value, unsigned by) {
    return emulator::exchange(value, threadIdx.x % 32 - (threadIdx.x % 32 >= by ? by : 0));
}

// Atomic operations.
template <typename T>
T atomicAdd(T* at, T value) {
    return emulator::update(at, [=](T old) { return old + value; });
}
template <typename T>
T atomicOr(T* at, T value) {
    return emulator::update(at, [=](T old) { return old | value; });
}
template <typename T>
T atomicExch(T* at, T value) {
    return emulator::update(at, [=](T) { return value; });
}
template <typename T>
T atomicMax(T* at, T value) {
    return emulator::update(at, [=](T old) { return value > old ? value : old; });
}
template <typename T>
T atomicMin(T* at, T value) {
    return emulator::update(at, [=](T old) { return value < old ? value : old; });
}
// Other threads run first, as they may on a GPU: lock-free code must survive that.
template <typename T>
T atomicCAS(T* at, T expected, T value) {
    emulator::let_others_run();
    return emulator::update(at, [=](T old) { return old == expected ? value : old; });
}

// Bit operations and explicitly rounded arithmetic.
static int __clz(unsigned word) {
    return word ? __builtin_clz(word) : 32;
}
static int __popc(unsigned word) {
    return __builtin_popcount(word);
}
static int __double2int_rn(double value) {
    return std::nearbyint(value);
}
static double __longlong_as_double(long long bits) {
    double value;
    memcpy(&value, &bits, 8);
    return value;
}
static unsigned __float_as_uint(float value) {
    unsigned bits;
    memcpy(&bits, &value, 4);
    return bits;
}
static float __uint_as_float(unsigned bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}
static double __fma_rn(double a, double b, double c) {
    return std::fma(a, b, c);
}
// CuPy compiles with denormals flushed to zero.
static float flushed(float value) {
    return std::fabs(value) < 0x1p-126f ? 0 : value;
}
static float __fadd_rn(float a, float b) {
    return flushed(a + b);
}
static float __fsub_rn(float a, float b) {
    return flushed(a - b);
}
static float __fmul_rn(float a, float b) {
    return flushed(a * b);
}
static float __fdiv_rn(float a, float b) {
    return flushed(a / b);
}
static float __fdividef(float a, float b) {
    return flushed(a / b);
}
static float __fmaf_rn(float a, float b, float c) {
    return flushed(std::fma(a, b, c));
}

// Operations on the bytes and halves of a word.
static unsigned byte_of(uint64_t bytes, int place) {
    return bytes >> 8 * place & 255;
}
static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
    return ((uint64_t)high << 32 | low) >> by % 32;
}
static unsigned __byte_perm(unsigned low, unsigned high, unsigned places) {
    unsigned word = 0;
    for (int i = 0; i < 4; ++i) {
        word |= byte_of((uint64_t)high << 32 | low, places >> 4 * i & 7) << 8 * i;
    }
    return word;
}
static unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int i = 0; i < 4; ++i) {
        sum += byte_of(a, i) * byte_of(b, i);
    }
    return sum;
}
static unsigned __dp2a_lo(unsigned a, unsigned b, unsigned sum) {
    return sum + (a & 0xffff) * byte_of(b, 0) + (a >> 16) * byte_of(b, 1);
}
static int __dp2a_lo(int a, int b, int sum) {
    return sum + (int16_t)a * (int8_t)b + (a >> 16) * (int8_t)(b >> 8);
}
static unsigned __dp2a_hi(unsigned a, unsigned b, unsigned sum) {
    return __dp2a_lo(a, b >> 16, sum);
}
