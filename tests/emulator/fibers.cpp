// Runs a kernel's threads on the host. Blocks run one after the other. A block's threads are fibers, each of
// which runs until it meets a barrier, a warp exchange or a compare-and-swap.
#include <cstdarg>
#include <cstdio>
#include <ucontext.h>
#include <utility>

#include "runtime.h"

extern "C" {
emulator::Index threadIdx, blockIdx, blockDim, gridDim;
}

namespace emulator {
namespace {
// A point at which the threads of a block or a warp wait for each other.
struct Barrier {
    unsigned waiting;     // the threads that have arrived
    unsigned alive;       // the threads that have not returned from the kernel
    unsigned round;       // how often it has opened
    unsigned votes;       // the sum of the waiting threads' votes
    unsigned last_votes;  // that sum when it last opened
    unsigned n_ordering;  // how many of the waiting threads came for __syncwarp, which also orders memory
};

// The registers that __builtin_setjmp saves.
struct Context {
    void* registers[5];
};

// One thread of a block, with its own stack.
struct Fiber {
    Context context;
    bool finished;
    const Barrier* barrier;  // it cannot go on while this is in `round`
    unsigned round;
    unsigned exchanges;   // how many warp exchanges it has made
    uint64_t offered[2];  // exchanges alternate between the two, so that each needs only one barrier
};

char stacks[MAX_THREADS][STACK_BYTES];
Fiber fibers[MAX_THREADS];
unsigned n_fibers;
Context scheduler;  // to which a fiber returns when it must wait
Context launcher;   // to which a failure returns
Barrier block;
Barrier warps[MAX_THREADS / 32];
Launch* launch;
uintptr_t library_start;
void (*body)(void**);

// Jump to a saved context, or save the present one first. Unlike swapcontext, these make no system call.
__attribute__((noinline, noreturn)) void resume(Context& context) {
    __builtin_longjmp(context.registers, 1);
}
__attribute__((noipa)) void switch_context(Context& from, Context& to) {
    if (!__builtin_setjmp(from.registers)) {
        resume(to);
    }
}

// Open a barrier if all threads that are still alive have arrived.
void release_if_full(Barrier& barrier) {
    if (barrier.waiting < barrier.alive || !barrier.waiting) {
        return;
    }
    if (barrier.n_ordering && barrier.n_ordering != barrier.waiting) {
        fail(0, 0, "the lanes of a warp wait at different calls");
    }
    if (&barrier == &block) {
        order_block();
    } else if (barrier.n_ordering) {
        order_warp(&barrier - warps);
    }
    barrier.waiting = 0;
    barrier.n_ordering = 0;
    barrier.last_votes = std::exchange(barrier.votes, 0);
    ++barrier.round;
}

// Wait until a barrier opens, and return the sum of the votes of all threads that waited.
unsigned wait_at(Barrier& barrier, unsigned vote) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.barrier = &barrier;
    fiber.round = barrier.round;
    ++barrier.waiting;
    barrier.votes += vote;
    release_if_full(barrier);
    let_others_run();
    fiber.barrier = nullptr;
    return barrier.last_votes;
}

// Return the barrier of the running thread's warp.
Barrier& own_warp() {
    return warps[threadIdx.x / 32];
}

// Run the kernel again and again, as the same thread of every block.
void run_fiber() {
    while (true) {
        let_others_run();
        body(launch->arguments);
        fibers[threadIdx.x].finished = true;
        for (Barrier* barrier : {&block, &own_warp()}) {
            --barrier->alive;
            release_if_full(*barrier);
        }
    }
}

// Start a fiber on its own stack, and let it run until it first yields.
__attribute__((noipa)) void create_fiber(unsigned thread) {
    static ucontext_t context;
    threadIdx.x = thread;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, STACK_BYTES};
    makecontext(&context, run_fiber, 0);
    if (!__builtin_setjmp(scheduler.registers)) {
        setcontext(&context);
    }
}

// Run the block blockIdx to its end, by resuming in turn each fiber that is not waiting.
void run_block() {
    const unsigned count = blockDim.x;
    block = {0, count};
    for (unsigned thread = 0; thread < count; ++thread) {
        warps[thread / 32] = {0, 32};
        fibers[thread].finished = false;
        fibers[thread].barrier = nullptr;
        fibers[thread].exchanges = 0;
    }
    begin_block();
    while (block.alive) {
        bool progress = false;
        for (unsigned i = 0; i < count; ++i) {
            threadIdx.x = launch->backward ? count - 1 - i : i;
            Fiber& fiber = fibers[threadIdx.x];
            if (fiber.finished || (fiber.barrier && fiber.barrier->round == fiber.round)) {
                continue;
            }
            progress = true;
            switch_context(scheduler, fiber.context);
        }
        if (!progress) {
            fail(0, 0, "its threads wait at different barriers");
        }
    }
}

// Run all blocks. `fail` jumps back to the start of this function, which then returns.
__attribute__((noipa)) void run_grid() {
    if (__builtin_setjmp(launcher.registers)) {
        return;
    }
    while (n_fibers < blockDim.x) {
        create_fiber(n_fibers++);
    }
    const unsigned count = gridDim.x * gridDim.y;
    for (unsigned i = 0; i < count; ++i) {
        const unsigned number = launch->backward ? count - 1 - i : i;
        blockIdx = {number % gridDim.x, number / gridDim.x, 0};
        run_block();
    }
}
}  // namespace

void run(Launch& given_launch, void (*given_body)(void**), LibraryRange library) {
    launch = &given_launch;
    body = given_body;
    library_start = library.start;
    gridDim = {launch->blocks_x, launch->blocks_y, 1};
    blockDim = {launch->threads, 1, 1};
    begin_launch(*launch, library);
    run_grid();
    end_launch();
}

// Stop the launch. The fibers are abandoned where they stand, and the next launch makes new ones.
void fail(uintptr_t code, uintptr_t other_code, const char* format, ...) {
    Failure& failure = launch->failure;
    va_list values;
    va_start(values, format);
    vsnprintf(failure.message, sizeof failure.message, format, values);
    va_end(values);
    failure.code_offsets[0] = code ? code - library_start : 0;
    failure.code_offsets[1] = other_code ? other_code - library_start : 0;
    n_fibers = 0;
    resume(launcher);
}

bool is_on_a_stack(uintptr_t address) {
    return address - (uintptr_t)stacks < sizeof stacks;
}

void let_others_run() {
    switch_context(fibers[threadIdx.x].context, scheduler);
}

unsigned block_barrier(unsigned vote) {
    return wait_at(block, vote);
}

void warp_barrier() {
    ++own_warp().n_ordering;
    wait_at(own_warp(), 0);
}

unsigned warp_vote(unsigned vote) {
    return wait_at(own_warp(), vote);
}

uint64_t warp_exchange(uint64_t value, unsigned lane) {
    const uintptr_t code = (uintptr_t)__builtin_return_address(0);
    Fiber& fiber = fibers[threadIdx.x];
    const unsigned slot = fiber.exchanges++ % 2;
    fiber.offered[slot] = value;
    wait_at(own_warp(), 1);
    if (own_warp().last_votes != 32) {
        fail(code, 0, "a warp exchange that not all 32 lanes take part in");
    }
    return fibers[threadIdx.x / 32 * 32 + lane].offered[slot];
}
}  // namespace emulator
