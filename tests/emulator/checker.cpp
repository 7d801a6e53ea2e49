// Checks every memory access of a kernel: for data races, for addresses outside its arrays, and for reads of
// shared memory that nothing wrote. It also receives UBSan's findings.
//
// Kernels are compiled with -fsanitize=thread, which puts a call before each access, and are linked with the
// hooks below in place of ThreadSanitizer's.
//
// The race check is by happens-before, so it does not depend on the order in which threads happen to run. Two
// accesses are ordered if they come from one thread, from one block with a __syncthreads between them, or
// from one warp with a __syncwarp between them. Warp exchanges and votes order no memory, as in CUDA. Two
// unordered accesses to one byte race if either writes, unless both are atomic or volatile, which PTX treats
// as relaxed atomics.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "runtime.h"

extern "C" emulator::Index threadIdx, blockIdx;

namespace emulator {
namespace {
enum Kind { READ, WRITE, ATOMIC_READ, ATOMIC_WRITE };
const char* const KIND_NAMES[] = {"read", "write", "volatile read", "atomic or volatile write"};

// When, by which thread and by which instruction memory was accessed.
struct Access {
    uint32_t time;  // zero if there was none
    uint32_t thread : 10;
    uint32_t code_offset : 22;
};

// The accesses to one granule of memory that a later one could race with. Two of each kind are enough: see
// `remember`.
struct Cell {
    Access accesses[4][2];
};

// The cells of one array, or of all shared memory.
struct Shadow {
    Region region;
    bool shared;
    unsigned granule_bits;  // a cell stands for 2^granule_bits bytes
    Cell* cells;            // allocated at the first access
};

std::vector<Shadow> shadows;
LibraryRange library;

// Time advances whenever a block starts or a barrier opens.
uint32_t now;
uint32_t block_start;
uint32_t block_barrier_time;  // when the block's last barrier opened
uint32_t warp_barrier_times[MAX_THREADS / 32];

// Return whether the running block made an access.
bool in_this_block(Access access) {
    return access.time >= block_start;
}

// Return whether an earlier access is ordered before whatever the running thread does now.
bool happens_before(Access earlier) {
    if (!in_this_block(earlier)) {
        return false;
    }
    if (earlier.thread == threadIdx.x || earlier.time < block_barrier_time) {
        return true;
    }
    const unsigned warp = threadIdx.x / 32;
    return earlier.thread / 32 == warp && earlier.time < warp_barrier_times[warp];
}

// Return whether an access was made to this memory. Each block has shared memory of its own, so other blocks'
// accesses to it do not count.
bool is_relevant(const Shadow& shadow, Access access) {
    return shadow.shared ? in_this_block(access) : access.time != 0;
}

// Return whether an access may be simultaneous with whatever the running thread does now.
bool is_concurrent(const Shadow& shadow, Access access) {
    return is_relevant(shadow, access) && !happens_before(access);
}

// Record an access in one of a cell's two slots for its kind. A new access replaces one that happens before
// it. Among concurrent accesses, two from different warps, or else from different threads, stand for all:
// whatever races with any of them races with one of the two.
void remember(const Shadow& shadow, Access (&kept)[2], Access access) {
    if (!is_concurrent(shadow, kept[0])) {
        kept[0] = access;
    } else if (!is_concurrent(shadow, kept[1])) {
        kept[1] = access;
    } else if (kept[0].thread / 32 != threadIdx.x / 32) {
        kept[1] = access;
    }
}

// Return whether concurrent accesses of these two kinds are a race.
constexpr bool conflict(int one, int other) {
    const bool either_writes = one == WRITE || one == ATOMIC_WRITE || other == WRITE || other == ATOMIC_WRITE;
    const bool both_atomic = one >= ATOMIC_READ && other >= ATOMIC_READ;
    return either_writes && !both_atomic;
}

// Check the running thread's access to one granule against the earlier ones, and record it.
template <Kind KIND>
void check_cell(const Shadow& shadow, Cell& cell, uintptr_t code) {
    if (shadow.shared && (KIND == READ || KIND == ATOMIC_READ)) {
        const bool written =
            in_this_block(cell.accesses[WRITE][0]) || in_this_block(cell.accesses[ATOMIC_WRITE][0]);
        if (!written) {
            fail(code, 0, "thread %u reads shared memory that its block has not written", threadIdx.x);
        }
    }
#pragma GCC unroll 4
    for (int kind = READ; kind <= ATOMIC_WRITE; ++kind) {
        if (!conflict(KIND, kind)) {
            continue;
        }
        for (const Access earlier : cell.accesses[kind]) {
            if (!is_concurrent(shadow, earlier)) {
                continue;
            }
            fail(
                code, library.start + earlier.code_offset,
                "a race in %s memory: a %s by thread %u of block (%u, %u), and a %s by thread %u of %s block",
                shadow.shared ? "shared" : "global", KIND_NAMES[KIND], threadIdx.x, blockIdx.x, blockIdx.y,
                KIND_NAMES[kind], earlier.thread, in_this_block(earlier) ? "the same" : "another");
        }
    }
    remember(shadow, cell.accesses[KIND], {now, threadIdx.x, (uint32_t)(code - library.start)});
}

// Make the granules small enough for an access that covers only part of one.
void refine_granules(Shadow& shadow, unsigned granule_bits) {
    const size_t count = (shadow.region.size >> granule_bits) + 1;
    Cell* cells = (Cell*)calloc(count, sizeof(Cell));
    if (shadow.cells) {
        for (size_t i = 0; i < count; ++i) {
            cells[i] = shadow.cells[i >> (shadow.granule_bits - granule_bits)];
        }
    }
    free(shadow.cells);
    shadow.cells = cells;
    shadow.granule_bits = granule_bits;
}

// Check an access to `size` bytes: it must be to a local variable, a constant, shared memory or one of the
// kernel's arrays.
template <Kind KIND>
void check(const void* pointer, size_t size, void* return_address) {
    const uintptr_t address = (uintptr_t)pointer;
    const uintptr_t code = (uintptr_t)return_address;
    if (is_on_a_stack(address)) {
        return;
    }
    for (Shadow& shadow : shadows) {
        const size_t offset = address - shadow.region.start;
        if (offset >= shadow.region.size || offset + size > shadow.region.size) {
            continue;
        }
        if (!shadow.region.writable) {
            if (KIND == WRITE || KIND == ATOMIC_WRITE) {
                fail(code, 0, "a write to an array that the kernel takes as const");
            }
            return;
        }
        const unsigned granule_bits = std::min<unsigned>(__builtin_ctzl(offset | size), shadow.granule_bits);
        if (!shadow.cells || granule_bits < shadow.granule_bits) {
            refine_granules(shadow, granule_bits);
        }
        for (size_t i = offset >> granule_bits; i < (offset + size) >> granule_bits; ++i) {
            check_cell<KIND>(shadow, shadow.cells[i], code);
        }
        return;
    }
    const bool is_constant = library.start <= address && address < library.shared_start;
    if (is_constant) {
        return;
    }
    fail(
        code, 0, "a %s of %zu bytes outside the kernel's arrays, by thread %u of block (%u, %u)",
        KIND_NAMES[KIND], size, threadIdx.x, blockIdx.x, blockIdx.y);
}
}  // namespace

void begin_launch(const Launch& launch, LibraryRange given_library) {
    library = given_library;
    now = 0;
    std::fill(std::begin(warp_barrier_times), std::end(warp_barrier_times), 0);
    shadows.push_back(
        {{library.shared_start, library.end - library.shared_start, 8, true}, true, 3, nullptr});
    for (size_t i = 0; i < launch.n_regions; ++i) {
        const Region region = launch.regions[i];
        shadows.push_back({region, false, (unsigned)__builtin_ctzl(region.item_size), nullptr});
    }
}

void end_launch() {
    for (const Shadow& shadow : shadows) {
        free(shadow.cells);
    }
    shadows.clear();
}

void begin_block() {
    block_start = ++now;
    block_barrier_time = now;
}
void order_block() {
    block_barrier_time = ++now;
}
void order_warp(unsigned warp) {
    warp_barrier_times[warp] = ++now;
}

// An atomic operation reads the old value, then writes.
void note_atomic(const void* address, size_t size) {
    check<ATOMIC_READ>(address, size, __builtin_return_address(0));
    check<ATOMIC_WRITE>(address, size, __builtin_return_address(0));
}

// The functions that -fsanitize=thread calls before each access, and those that -fsanitize=undefined calls on
// a fault.
#define HOOK(name, kind, size)                                   \
    void __tsan_##name##size(const void* address) {              \
        check<kind>(address, size, __builtin_return_address(0)); \
    }
#define HOOKS(size)                        \
    HOOK(read, READ, size)                 \
    HOOK(write, WRITE, size)               \
    HOOK(volatile_read, ATOMIC_READ, size) \
    HOOK(volatile_write, ATOMIC_WRITE, size)
#define UNDEFINED(name, what)                                                         \
    void __ubsan_handle_##name() {                                                    \
        fail((uintptr_t)__builtin_return_address(0), 0, "undefined behavior: " what); \
    }

extern "C" {
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
void __tsan_read_range(const void* address, size_t size) {
    check<READ>(address, size, __builtin_return_address(0));
}
void __tsan_write_range(const void* address, size_t size) {
    check<WRITE>(address, size, __builtin_return_address(0));
}
void __tsan_init() {}

UNDEFINED(add_overflow_abort, "signed overflow in an addition")
UNDEFINED(sub_overflow_abort, "signed overflow in a subtraction")
UNDEFINED(mul_overflow_abort, "signed overflow in a multiplication")
UNDEFINED(negate_overflow_abort, "signed overflow in a negation")
UNDEFINED(divrem_overflow_abort, "an integer division by zero, or one that overflows")
UNDEFINED(shift_out_of_bounds_abort, "a shift that is out of range")
UNDEFINED(out_of_bounds_abort, "an index outside its array")
UNDEFINED(float_cast_overflow_abort, "a float that does not fit its integer type")
UNDEFINED(type_mismatch_v1_abort, "a misaligned address")
UNDEFINED(load_invalid_value_abort, "a bool that is neither 0 nor 1")
UNDEFINED(missing_return, "a function that ends without its value")
}
}  // namespace emulator
