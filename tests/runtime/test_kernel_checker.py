"""The emulator stops kernels with planted races, stray accesses and undefined behavior, and passes their repairs."""

import pytest

# Each kernel has the parameters (int* data, i64 one), and runs as two blocks of 64 threads. `data` holds 128 zeros,
# `tile` is 64 ints of shared memory, and t is the thread's number. `one` hides values from the compiler.
FAULTY = {
    "missing_barrier": ("tile[t] = 0; SYNC; tile[t] = t; data[own] = tile[63 - t];", "race in shared"),
    "missing_second_barrier": ("tile[t] = t; SYNC; data[own] = tile[63 - t]; tile[t] = 0;", "race in shared"),
    "warp_barrier_across_warps": (
        "tile[t] = t; __syncwarp(); tile[63 - t] = t; use(tile);",
        "race in shared",
    ),
    "exchange_as_a_barrier": (
        "tile[t] = t; __shfl_xor_sync(~0u, t, 1); data[own] = tile[t ^ 1];",
        "race in shared",
    ),
    "early_reader_in_another_warp": (
        "if (t == 0) tile[0] = 1; SYNC; data[own] = tile[0]; __syncwarp(); if (t == 63) tile[0] = 2;",
        "race in shared",
    ),
    "reader_among_those_of_the_writers_warp": (
        "if (t == 0) tile[0] = 1; SYNC; if (t < 32 || t == 40) data[own] = tile[0];"
        "__syncwarp(); __syncwarp(); if (t == 0) tile[0] = 2;",
        "race in shared",
    ),
    "equal_stores": ("data[64 * blockIdx.x] = 1;", "race in global.*the same block"),
    "lost_update": ("data[64 * blockIdx.x] += 1;", "race in global"),
    "barrier_across_blocks": ("data[own] = 1; SYNC; data[own] = data[127 - own];", "race.*another block"),
    "plain_read_of_an_atomic_sum": (
        "if (t == 0) data[1 + blockIdx.x] = data[0]; SYNC; atomicAdd(data, 1);",
        "race in global",
    ),
    "byte_of_anothers_word": ("if (own == 0) data[0] = 1; if (own == 1) ((char*)data)[2] = 1;", "race"),
    "unwritten_shared_memory": (
        "if (blockIdx.x == 0) tile[t] = t; SYNC; data[own] = tile[t];",
        "has not written",
    ),
    "past_the_end": ("data[own + one] = 1;", "outside the kernel's arrays"),
    "before_the_start": ("if (own == 0) data[0] = data[-one];", "outside the kernel's arrays"),
    "shared_index": ("tile[t + one] = 1; use(tile);", "index outside its array"),
    "overflow": ("data[own] = 0x7fffffff + (int)one;", "signed overflow"),
    "wide_shift": ("data[own] = 1u << (31 + one);", "shift"),
    "division_by_zero": ("data[own] = t / (one - 1);", "division by zero"),
    "float_too_large": ("data[own] = 1e10f * one;", "does not fit"),
    "misaligned": ("if (own == 0) *(i64*)(data + one) = 1;", "misaligned"),
    "divergent_barriers": ("if (t % 2) SYNC; else __syncwarp();", "different barriers"),
    "exchange_after_return": ("if (t % 2) data[own] = __shfl_xor_sync(~0u, t, 2);", "not all 32 lanes"),
}
# With the sum of `data` afterwards.
SOUND = {
    "barrier": ("tile[t] = t; SYNC; data[own] = tile[63 - t]; SYNC; tile[t] = 0;", 2 * sum(range(64))),
    "warp_barrier": ("tile[t] = t; __syncwarp(); data[own] = tile[t ^ 1];", 2 * sum(range(64))),
    "atomic_sum": ("atomicAdd(data, 1);", 128),
    "volatile_stores": ("*(volatile int*)data = 1;", 1),
    "neighboring_bytes": ("((char*)data)[own] = 1;", 32 * 0x01010101),
    "common_reads": ("if (own) data[own] = data[0] + 1;", 127),
}
PRELUDE = """
typedef long long i64;
#define KERNEL extern "C" __global__ void
#define SYNC __syncthreads()
__attribute__((noipa)) static void use(int*) {}
"""
TEMPLATE = """
KERNEL {name}(int* data, i64 one) {{
    __shared__ int tile[64];
    const int t = threadIdx.x, own = 64 * blockIdx.x + t;
    {body}
}}
"""


@pytest.fixture(params=["forward", "backward"])
def run(request, emulated, cupy, monkeypatch):
    """Return a function that runs one of the planted kernels by name, and returns its array."""
    monkeypatch.setattr(emulated.kernels, "backward", request.param == "backward")
    kernels = [TEMPLATE.format(name=name, body=body) for name, (body, _) in (FAULTY | SOUND).items()]
    module = cupy.RawModule(code=PRELUDE + "".join(kernels), options=("-std=c++17",))

    def run(name):
        data = cupy.zeros(128, "int32")
        module.get_function(name)((2,), (64,), (data, 1))
        return data.get()

    return run


@pytest.mark.parametrize("name", FAULTY)
def test_a_planted_fault_is_caught_in_either_thread_order(run, emulated, name):
    with pytest.raises(emulated.kernels.KernelError, match=FAULTY[name][1]):
        run(name)


@pytest.mark.parametrize("name", SOUND)
def test_sound_kernels_pass_even_after_a_fault(run, emulated, name):
    with pytest.raises(emulated.kernels.KernelError):
        run("missing_barrier")
    assert run(name).sum() == SOUND[name][1]


def test_a_report_quotes_the_line_at_fault(run, emulated):
    with pytest.raises(emulated.kernels.KernelError) as report:
        run("lost_update")
    assert FAULTY["lost_update"][0] in str(report.value)


def test_a_grid_of_three_dimensions_is_refused(emulated, cupy):
    module = cupy.RawModule(code=PRELUDE + TEMPLATE.format(name="idle", body=""), options=("-std=c++17",))
    with pytest.raises(emulated.kernels.KernelError, match="two dimensions"):
        module.get_function("idle")((1, 1, 2), (32,), (cupy.zeros(1, "int32"), 1))
