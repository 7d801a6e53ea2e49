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
struct Meeting {
    unsigned waiting, alive, round;
    unsigned votes, verdict;
    unsigned barriers;  // how many of the waiting threads came for a barrier, which also orders memory
};

struct Context {
    void* registers[5];
};

struct Fiber {
    Context context;
    bool finished;
    const Meeting* meeting;  // it cannot go on while this is in `round`
    unsigned round;
    unsigned exchanges;
    uint64_t offered[2];  // exchanges alternate between the two, so that each needs only one meeting
};

char stacks[MAX_THREADS][STACK_BYTES];
Fiber fibers[MAX_THREADS];
unsigned n_fibers;
Context scheduler, launcher;
Meeting block, warps[MAX_THREADS / 32];
Launch* launch;
uintptr_t library_start;
void (*body)(void**);

// Unlike swapcontext, these make no system call.
__attribute__((noinline, noreturn)) void resume(Context& context) {
    __builtin_longjmp(context.registers, 1);
}
__attribute__((noipa)) void pass(Context& from, Context& to) {
    if (!__builtin_setjmp(from.registers)) {
        resume(to);
    }
}

void release_if_full(Meeting& meeting) {
    if (meeting.waiting < meeting.alive || !meeting.waiting) {
        return;
    }
    if (meeting.barriers && meeting.barriers != meeting.waiting) {
        fail(0, 0, "the lanes of a warp wait at different calls");
    }
    if (&meeting == &block) {
        order_block();
    } else if (meeting.barriers) {
        order_warp(&meeting - warps);
    }
    meeting.waiting = 0;
    meeting.barriers = 0;
    meeting.verdict = std::exchange(meeting.votes, 0);
    ++meeting.round;
}

unsigned meet(Meeting& meeting, unsigned vote) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.meeting = &meeting;
    fiber.round = meeting.round;
    ++meeting.waiting;
    meeting.votes += vote;
    release_if_full(meeting);
    let_others_run();
    fiber.meeting = nullptr;
    return meeting.verdict;
}

Meeting& own_warp() {
    return warps[threadIdx.x / 32];
}

// A fiber serves the same thread of every block.
void serve() {
    while (true) {
        let_others_run();
        body(launch->arguments);
        fibers[threadIdx.x].finished = true;
        for (Meeting* meeting : {&block, &own_warp()}) {
            --meeting->alive;
            release_if_full(*meeting);
        }
    }
}

__attribute__((noipa)) void create_fiber(unsigned thread) {
    static ucontext_t context;
    threadIdx.x = thread;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, STACK_BYTES};
    makecontext(&context, serve, 0);
    if (!__builtin_setjmp(scheduler.registers)) {
        setcontext(&context);
    }
}

void run_block() {
    const unsigned count = blockDim.x;
    block = {0, count};
    for (unsigned thread = 0; thread < count; ++thread) {
        warps[thread / 32] = {0, 32};
        fibers[thread].finished = false;
        fibers[thread].meeting = nullptr;
        fibers[thread].exchanges = 0;
    }
    begin_block();
    while (block.alive) {
        bool progress = false;
        for (unsigned turn = 0; turn < count; ++turn) {
            threadIdx.x = launch->backward ? count - 1 - turn : turn;
            Fiber& fiber = fibers[threadIdx.x];
            if (fiber.finished || (fiber.meeting && fiber.meeting->round == fiber.round)) {
                continue;
            }
            progress = true;
            pass(scheduler, fiber.context);
        }
        if (!progress) {
            fail(0, 0, "its threads wait at different barriers");
        }
    }
}

__attribute__((noipa)) void run_grid() {
    if (__builtin_setjmp(launcher.registers)) {
        return;
    }
    while (n_fibers < blockDim.x) {
        create_fiber(n_fibers++);
    }
    const unsigned count = gridDim.x * gridDim.y;
    for (unsigned turn = 0; turn < count; ++turn) {
        const unsigned number = launch->backward ? count - 1 - turn : turn;
        blockIdx = {number % gridDim.x, number / gridDim.x, 0};
        run_block();
    }
}
}  // namespace

void run(Launch& given_launch, void (*given_body)(void**), Library library) {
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
    pass(fibers[threadIdx.x].context, scheduler);
}

unsigned block_barrier(unsigned vote) {
    return meet(block, vote);
}

void warp_barrier() {
    ++own_warp().barriers;
    meet(own_warp(), 0);
}

unsigned warp_vote(unsigned vote) {
    return meet(own_warp(), vote);
}

uint64_t warp_exchange(uint64_t value, unsigned lane) {
    const uintptr_t code = (uintptr_t)__builtin_return_address(0);
    Fiber& fiber = fibers[threadIdx.x];
    const unsigned slot = fiber.exchanges++ % 2;
    fiber.offered[slot] = value;
    meet(own_warp(), 1);
    if (own_warp().verdict != 32) {
        fail(code, 0, "a warp exchange that not all 32 lanes take part in");
    }
    return fibers[threadIdx.x / 32 * 32 + lane].offered[slot];
}
}  // namespace emulator
