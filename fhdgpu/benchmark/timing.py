"""Timing the workloads on a device, beside that device's own peak."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import __version__
from ..runtime import (
    Backend,
    DeviceError,
    describe_device,
    map_threads,
    resolve_device,
    time_call,
    use_device,
)
from ..runtime.linear_algebra import blas_threads
from .workloads import VERSION, WORKLOADS, Workload

_PEAK_METHOD = (
    "Measured in this run: operations by a float32 matrix product, and bytes, read plus written, by a copy. "
    "A workload's share_of_peak is the longer of the times that its least operations and least bytes take at "
    "those rates, over its median time with the data on the device."
)
_MIN_REPEATS = 3
_MAX_REPEATS = 1000
_PEAK_COPY_BYTES = 2**28  # far more than a processor's caches hold
_PEAK_SECONDS = 0.3  # for each of the two peaks
_FRACTION_SPENT_TIMING = 2 / 3  # The rest of a run goes to making inputs and checking results.


def _time_repeatedly(device: str, function: Callable[[], Any], seconds: float) -> dict[str, float]:
    """Warm a call up, repeat it for about `seconds`, and return its median time and its 10th and 90th percentile."""
    function()
    times: list[float] = []
    while len(times) < _MIN_REPEATS or (sum(times) < seconds and len(times) < _MAX_REPEATS):
        times.append(time_call(device, function))
    p10, median, p90 = np.quantile(times, [0.1, 0.5, 0.9]).tolist()
    return {"median": median, "p10": p10, "p90": p90, "repeats": len(times)}


def measure_peak(backend: Backend, device: str, scale: float) -> dict[str, Any]:
    """Return a device's float32 operations and bytes of memory traffic a second, on all its threads.

    A `scale` below 1 makes the measurement smaller and quicker.
    """
    scale = min(scale, 1)
    n_threads = backend.count_threads()
    side = max(int(backend.SIZES.peak_side * scale), 64)
    matrix = backend.to_device(np.random.default_rng(0).random((side, side), np.float32))
    values_per_thread = max(int(_PEAK_COPY_BYTES * scale) // (4 * n_threads), 1024)
    buffers = backend.xp.ones((n_threads, 2, values_per_thread), np.float32)

    def multiply(thread: int) -> Any:
        return matrix @ matrix

    def copy(thread: int) -> None:
        buffers[thread, 0] = buffers[thread, 1]

    def best_seconds(work: Callable[[int], Any]) -> float:
        """Return nearly the shortest time in which every thread does `work` once."""

        def on_all_threads() -> Any:
            return list(map_threads(work, range(n_threads), n_threads))

        return _time_repeatedly(device, on_all_threads, _PEAK_SECONDS * scale)["p10"]

    with blas_threads(1):
        operations_per_second = n_threads * 2 * side**3 / best_seconds(multiply)
    return {
        "operations_per_second": operations_per_second,
        "bytes_per_second": buffers.nbytes / best_seconds(copy),
        "method": _PEAK_METHOD,
    }


def _measure_workload(
    backend: Backend, device: str, workload: Workload, peak: dict[str, Any], scale: float, seconds: float
) -> dict[str, Any]:
    """Check one workload's result, time it for about `seconds`, and return its entry in the report."""
    usual_size = workload.gpu_size if backend.SIZES.large_workloads else workload.cpu_size
    size = max(round(scale * usual_size), 1)
    job = workload.make(size, device)
    run_from_host = functools.partial(job.run, job.data)
    result = run_from_host()
    if not job.is_correct(result):
        raise DeviceError(f"{device} gave a wrong result for '{workload.name}', so it was not timed.")
    if backend.holds(job.data):  # On the CPU there are no transfers.
        on_device = with_transfers = _time_repeatedly(device, run_from_host, seconds)
    else:
        on_device = _time_repeatedly(
            device, functools.partial(job.run, backend.to_device(job.data)), seconds / 2
        )
        with_transfers = _time_repeatedly(device, run_from_host, seconds / 2)
    min_bytes = job.data.nbytes + job.other_bytes + result.nbytes
    floor = max(job.min_operations / peak["operations_per_second"], min_bytes / peak["bytes_per_second"])
    return {
        "name": workload.name,
        "size": size,
        "unit": workload.unit,
        "per_second": job.units / on_device["median"],
        "per_second_with_transfers": job.units / with_transfers["median"],
        "share_of_peak": floor / on_device["median"],
        "seconds": on_device,
        "seconds_with_transfers": with_transfers,
    }


def run_benchmark(
    device: str = "auto",
    *,
    seconds: float = 60,
    scale: float = 1,
    only: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """Time the workloads on a device for about `seconds` in all, and return the report as JSON data.

    `scale` multiplies every workload's size. With `only`, just the workloads that have one of those words in
    their names are run.
    """
    workloads = [
        workload for workload in WORKLOADS if not only or any(word in workload.name for word in only)
    ]
    if not workloads:
        names = "; ".join(workload.name for workload in WORKLOADS)
        raise ValueError(f"No workload has that name. They are: {names}.")
    device = resolve_device(device, None, np.inf)  # For an endless job, "auto" takes a GPU if there is one.
    seconds_each = _FRACTION_SPENT_TIMING * seconds / len(workloads)
    results = []
    with use_device(device) as backend:
        peak = measure_peak(backend, device, scale)
        for done, workload in enumerate(workloads):
            progress(done, len(workloads))
            results.append(_measure_workload(backend, device, workload, peak, scale, seconds_each))
    return {
        "fhdgpu": __version__,
        "workloads_version": VERSION,
        "device": describe_device(device),
        "peak": peak,
        "workloads": results,
    }
