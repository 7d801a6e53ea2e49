// What compiled kernels, the scheduler (fibers.cpp) and the memory checker (checker.cpp) know of each other.
#ifndef EMULATOR_RUNTIME
#define EMULATOR_RUNTIME
#include <cstddef>
#include <cstdint>

namespace emulator {
struct Index {
    unsigned x, y, z;
};

constexpr unsigned MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 1 << 16;

// An array that a kernel was given. `Region` in kernels.py has the same layout.
struct Region {
    uintptr_t start;
    size_t size;
    size_t item_size;
    bool writable;
};

// Where a kernel's library lies in memory. Its zero-initialized part holds the `__shared__` variables.
struct Library {
    uintptr_t start, shared_start, end;
};

// Why a launch was stopped. `Failure` in kernels.py has the same layout.
struct Failure {
    char message[256];
    uintptr_t code_offsets[2];  // the instructions at fault, within the library, or zero
};

// `Launch` in kernels.py has the same layout.
struct Launch {
    unsigned blocks_x, blocks_y, threads;
    bool backward;
    void** arguments;
    const Region* regions;
    size_t n_regions;
    Failure failure;
};

// The scheduler.
void run(Launch& launch, void (*body)(void**), Library library);
[[noreturn]] void fail(uintptr_t code, uintptr_t other_code, const char* format, ...);
bool is_on_a_stack(uintptr_t address);
void let_others_run();
unsigned block_barrier(unsigned vote);
void warp_barrier();
unsigned warp_vote(unsigned vote);
uint64_t warp_exchange(uint64_t value, unsigned lane);

// The memory checker.
void begin_launch(const Launch& launch, Library library);
void end_launch();
void begin_block();
void order_block();
void order_warp(unsigned warp);
void note_atomic(const void* address, size_t size);
}  // namespace emulator

#endif
