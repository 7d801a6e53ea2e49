"""The fixtures that all tests share.

A test that takes `device` or `backend` runs on the CPU and on a GPU: a real one if there is one, and otherwise
the emulator.
"""

import importlib.util
import os
import sys
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tests import emulator

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _has_gpu():
    """Return whether CuPy is installed and finds a GPU."""
    if importlib.util.find_spec("cupy") is None:
        return False
    import cupy

    return cupy.cuda.is_available()


EMULATED = not _has_gpu()
if EMULATED:
    if os.environ.get("FHDGPU_REQUIRE_GPU"):
        raise SystemExit("FHDGPU_REQUIRE_GPU is set, but CuPy finds no GPU.")
    emulator.install()


def pytest_report_header():
    """Say at the top of pytest's output where the kernels run."""
    return f"CUDA kernels run on {'the emulator' if EMULATED else 'a GPU'}"


@pytest.fixture(autouse=True)
def _auto_leaves_host_data_on_the_cpu(monkeypatch):
    """Make `device="auto"` choose the same in every test, whatever the machine and the earlier tests."""
    monkeypatch.delenv("FHDGPU_DEVICE", raising=False)
    monkeypatch.setattr("fhdgpu.runtime.devices._gpu_gains", lambda seconds: False)


@pytest.fixture(autouse=True)
def _each_test_starts_on_idle_streams():
    """Finish the emulator's pending work, so that one test's streams cannot raise an error in the next."""
    emulator.streams.finish_all()


@pytest.fixture(params=["cpu", "cuda", "cuda-backward"] if EMULATED else ["cpu", "cuda"])
def device(request, monkeypatch):
    """Return each device's name in turn. The emulator runs threads in both orders, so that a race fails in one."""
    monkeypatch.setattr(emulator.kernels, "backward", request.param.endswith("backward"))
    return request.param.partition("-")[0]


@pytest.fixture(params=["cuda", "cuda-backward"] if EMULATED else ["cuda"])
def gpu(request, monkeypatch):
    """Yield the device for a test that compares CUDA with the CPU. On the emulator, the test must launch a kernel."""
    monkeypatch.setattr(emulator.kernels, "backward", request.param.endswith("backward"))
    monkeypatch.setattr(emulator.kernels, "launched", [])
    yield "cuda"
    assert emulator.kernels.launched or not EMULATED, "No kernel ran, so the CPU was compared with itself."


@pytest.fixture
def backend(device):
    """Yield each device's backend in turn, as the current one."""
    from fhdgpu.runtime import use_device

    with use_device(device) as found:
        yield found


@pytest.fixture
def cupy():
    """Return CuPy, or the emulator's stand-in for it."""
    import cupy

    return cupy


@pytest.fixture
def cuda_torch(monkeypatch):
    """Return PyTorch with CUDA: the real one if there is a GPU, and otherwise the emulator's stand-in."""
    if EMULATED:
        monkeypatch.setitem(sys.modules, "torch", emulator.torch)
        return emulator.torch
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch was built without CUDA")
    return torch


@pytest.fixture
def limit_gpu_memory(cupy, monkeypatch):
    """Yield a function that sets a limit in bytes: on all arrays together on a GPU, and on each on the emulator."""
    if EMULATED:
        yield lambda size: monkeypatch.setattr(emulator.arrays, "memory_limit", size)
        return
    pool = cupy.cuda.MemoryPool()

    def set_limit(size):
        pool.free_all_blocks()
        pool.set_limit(size)

    with cupy.cuda.using_allocator(pool.malloc):
        yield set_limit


@pytest.fixture
def emulated():
    """Return the emulator, or skip the test on a real GPU."""
    if not EMULATED:
        pytest.skip("needs the emulator's hooks")
    return emulator


@pytest.fixture
def rng(request):
    """Return a random generator that is seeded by the test's name, and so is the same for all its parameters."""
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))
