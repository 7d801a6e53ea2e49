// Runs CUDA kernels on the host. Blocks run one after the other; a block's threads are fibers, each of which
// runs until it meets a barrier, a warp exchange or a compare-and-swap. Threads go in either order, to expose races.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <ucontext.h>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(n) __attribute__((aligned(n)))

struct Index { unsigned x, y, z; };
static Index threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
constexpr size_t STACK = 1 << 16;
struct Meeting { unsigned waiting, alive, round; unsigned votes, verdict; };
struct Place { void* registers[5]; };
static Place fibers[1024], scheduler;
static char finished[1024];
static Meeting block, warps[32];
static uint64_t lanes[1024];
static std::function<void()> body;
static bool progress;
static unsigned n_fibers;

// Unlike swapcontext, these make no system call.
#define UNWATCHED __attribute__((noinline, no_sanitize_address))
UNWATCHED static void resume(Place& place) { __builtin_longjmp(place.registers, 1); }
UNWATCHED static void pass(Place& from, Place& to) { if (!__builtin_setjmp(from.registers)) resume(to); }
static void yield() { pass(fibers[threadIdx.x], scheduler); }

static void release_if_full(Meeting& meeting) {
    if (meeting.waiting == meeting.alive) meeting.waiting = 0, ++meeting.round, meeting.verdict = std::exchange(meeting.votes, 0);
}

static unsigned meet(Meeting& meeting, unsigned vote = 0) {
    const unsigned round = meeting.round;
    ++meeting.waiting, meeting.votes += vote, progress = true;
    release_if_full(meeting);
    do yield(); while (meeting.round == round);
    progress = true;
    return meeting.verdict;
}

// A fiber serves the same thread of every block.
static void serve() {
    while (true) {
        yield();
        body();
        finished[threadIdx.x] = progress = true;
        for (Meeting* meeting : {&block, &warps[threadIdx.x / 32]}) --meeting->alive, release_if_full(*meeting);
    }
}

UNWATCHED static void create_fiber() {
    static char stacks[1024][STACK];
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[threadIdx.x], 0, STACK};
    makecontext(&context, serve, 0);
    if (!__builtin_setjmp(scheduler.registers)) setcontext(&context);
}

// False if the threads wait for each other forever.
static bool run_block(bool backward) {
    const unsigned count = blockDim.x;
    block = {0, count, 0, 0, 0};
    for (unsigned thread = 0; thread < count; ++thread) warps[thread / 32] = {0, 32, 0, 0, 0}, finished[thread] = false;
    for (progress = true; block.alive && std::exchange(progress, false);)
        for (unsigned turn = 0; turn < count; ++turn)
            if (!finished[threadIdx.x = backward ? count - 1 - turn : turn]) pass(scheduler, fibers[threadIdx.x]);
    return !block.alive;
}

template <typename T> static T exchange(T value, unsigned lane) {
    Meeting& warp = warps[threadIdx.x / 32];
    if (warp.alive != 32) fputs("A warp exchange after some of its lanes have returned.\n", stderr), abort();
    memcpy(&lanes[threadIdx.x], &value, sizeof value);
    meet(warp);
    memcpy(&value, &lanes[threadIdx.x / 32 * 32 + lane], sizeof value);
    meet(warp);
    return value;
}

// As NumPy writes it: "*f4" is a pointer to float32.
template <typename T> static std::string type_code() {
    using V = std::remove_cv_t<std::remove_pointer_t<T>>;
    const char* kind = std::is_same_v<V, bool> ? "b" : std::is_floating_point_v<V> ? "f" : std::is_signed_v<V> ? "i" : "u";
    return (std::is_pointer_v<T> ? "*" : "") + (kind + std::to_string(sizeof(V)));
}

template <typename... A, size_t... I> static void call(void (*kernel)(A...), void** args, std::index_sequence<I...>) {
    kernel(*(A*)args[I]...);
}

template <typename... A>
static const char* launch(void (*kernel)(A...), const unsigned* sizes, void** args, const char* types, bool backward) {
    static std::string expected;
    expected = ((type_code<A>() + " ") + ...);
    if (expected != types) return expected.insert(0, "the kernel takes ").c_str();
    gridDim = {sizes[0], sizes[1], 1}, blockDim = {sizes[2], 1, 1};
    for (; n_fibers < blockDim.x; ++n_fibers) threadIdx.x = n_fibers, create_fiber();
    body = [&] { call(kernel, args, std::index_sequence_for<A...>()); };
    for (unsigned turn = 0, count = gridDim.x * gridDim.y; turn < count; ++turn) {
        const unsigned number = backward ? count - 1 - turn : turn;
        blockIdx = {number % gridDim.x, number / gridDim.x, 0};
        if (!run_block(backward)) return n_fibers = 0, "its threads wait at different barriers";
    }
    return nullptr;
}
}  // namespace emulator

#define EXPORT(name) \
    extern "C" const char* launch_##name(const unsigned* sizes, void** args, const char* types, int backward) { \
        return emulator::launch(name, sizes, args, types, backward); \
    }

static void __syncthreads() { emulator::meet(emulator::block); }
static int __syncthreads_count(int vote) { return emulator::meet(emulator::block, vote != 0); }
static int __syncthreads_or(int vote) { return __syncthreads_count(vote) > 0; }
static void __syncwarp() { emulator::meet(emulator::warps[threadIdx.x / 32]); }
static unsigned __ballot_sync(unsigned, bool vote) { return emulator::meet(emulator::warps[threadIdx.x / 32], (unsigned)vote << threadIdx.x % 32); }
template <typename T> T __shfl_sync(unsigned, T value, int lane, int width = 32) { return emulator::exchange(value, threadIdx.x % 32 / width * width + lane); }
template <typename T> T __shfl_xor_sync(unsigned, T value, int bits) { return emulator::exchange(value, (threadIdx.x % 32) ^ bits); }
template <typename T> T __shfl_up_sync(unsigned, T value, unsigned by) { return emulator::exchange(value, threadIdx.x % 32 - (threadIdx.x % 32 >= by ? by : 0)); }

template <typename T> T atomicAdd(T* at, T value) { return std::exchange(*at, *at + value); }
template <typename T> T atomicExch(T* at, T value) { return std::exchange(*at, value); }
template <typename T> T atomicMax(T* at, T value) { return std::exchange(*at, value > *at ? value : *at); }
template <typename T> T atomicMin(T* at, T value) { return std::exchange(*at, value < *at ? value : *at); }
// Other threads run first, as they may on a GPU: lock-free code must survive that.
template <typename T> T atomicCAS(T* at, T expected, T value) {
    emulator::progress = true, emulator::yield(), emulator::progress = true;
    return std::exchange(*at, *at == expected ? value : *at);
}

static int __clz(unsigned word) { return word ? __builtin_clz(word) : 32; }
static int __popc(unsigned word) { return __builtin_popcount(word); }
static int __double2int_rn(double value) { return std::nearbyint(value); }
static double __longlong_as_double(long long bits) { double value; memcpy(&value, &bits, 8); return value; }
static double __fma_rn(double a, double b, double c) { return std::fma(a, b, c); }
// CuPy compiles with denormals flushed to zero.
static float flushed(float value) { return std::fabs(value) < 0x1p-126f ? 0 : value; }
static float __fadd_rn(float a, float b) { return flushed(a + b); }
static float __fsub_rn(float a, float b) { return flushed(a - b); }
static float __fmul_rn(float a, float b) { return flushed(a * b); }
static float __fdiv_rn(float a, float b) { return flushed(a / b); }
static float __fdividef(float a, float b) { return flushed(a / b); }
static float __fmaf_rn(float a, float b, float c) { return flushed(std::fma(a, b, c)); }

static unsigned byte_of(uint64_t bytes, int place) { return bytes >> 8 * place & 255; }
static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return ((uint64_t)high << 32 | low) >> by % 32; }
static unsigned __byte_perm(unsigned low, unsigned high, unsigned places) {
    unsigned word = 0;
    for (int i = 0; i < 4; ++i) word |= byte_of((uint64_t)high << 32 | low, places >> 4 * i & 7) << 8 * i;
    return word;
}
static unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int i = 0; i < 4; ++i) sum += byte_of(a, i) * byte_of(b, i);
    return sum;
}
static unsigned __dp2a_lo(unsigned a, unsigned b, unsigned sum) { return sum + (a & 0xffff) * byte_of(b, 0) + (a >> 16) * byte_of(b, 1); }
static int __dp2a_lo(int a, int b, int sum) { return sum + (int16_t)a * (int8_t)b + (a >> 16) * (int8_t)(b >> 8); }
static unsigned __dp2a_hi(unsigned a, unsigned b, unsigned sum) { return __dp2a_lo(a, b >> 16, sum); }
