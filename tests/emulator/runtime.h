// What compiled kernels, the scheduler (fibers.cpp) and the memory checker (checker.cpp) know of each other.
#ifndef EMULATOR_RUNTIME
#define EMULATOR_RUNTIME
#include <cstddef>
#include <cstdint>

namespace emulator {
// The type of threadIdx, blockIdx, blockDim and gridDim.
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
struct LibraryRange {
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

// The scheduler, in fibers.cpp.

// Call `body` with the launch's arguments once for every thread of every block.
void run(Launch& launch, void (*body)(void**), LibraryRange library);
// Stop the launch with a message in the style of printf, and the addresses of up to two instructions at
// fault.
[[noreturn]] void fail(uintptr_t code, uintptr_t other_code, const char* format, ...);
// Return whether an address is that of some thread's local variable.
bool is_on_a_stack(uintptr_t address);
// Yield to the block's other threads.
void let_others_run();
// Wait for all threads of the block, and return the sum of their votes.
unsigned block_barrier(unsigned vote);
// Wait for all lanes of the warp, and order their memory accesses.
void warp_barrier();
// Wait for all lanes of the warp, and return the sum of their votes.
unsigned warp_vote(unsigned vote);
// Offer a value to the warp, and return the one that `lane` offers.
uint64_t warp_exchange(uint64_t value, unsigned lane);

// The memory checker, in checker.cpp.

// Start, and stop, watching the arrays and the shared memory of a launch.
void begin_launch(const Launch& launch, LibraryRange library);
void end_launch();
// Note that a new block starts, with shared memory that nothing has written.
void begin_block();
// Note that a barrier has ordered all earlier accesses of the block, or of one warp, before all later ones.
void order_block();
void order_warp(unsigned warp);
// Check an atomic operation on `size` bytes.
void note_atomic(const void* address, size_t size);
}  // namespace emulator

#endif
