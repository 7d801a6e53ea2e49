"""Timing the workloads on a device, beside that device's own peak."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import __version__
from ..backends import (
    Backend,
    DeviceError,
    describe_device,
    map_threads,
    resolve_device,
    time_call,
    use_device,
)
from .workloads import VERSION, WORKLOADS, Workload

_PEAK_METHOD = (
    "Measured in this run: operations by a float32 matrix product, and bytes, read plus written, by a copy. "
    "A share is the longer of the times that a workload's least operations and least bytes take at those rates, "
    "over its median time with the data on the device."
)


def _times(device: str, function: Callable[[], Any], seconds: float) -> dict[str, float]:
    function()
    times = [time_call(device, function)]
    while len(times) < 3 or (sum(times) < seconds and len(times) < 1000):
        times.append(time_call(device, function))
    low, median, high = np.quantile(times, [0.1, 0.5, 0.9]).tolist()
    return {"median": median, "p10": low, "p90": high, "repeats": len(times)}


def measure_peak(backend: Backend, device: str, scale: float) -> dict[str, Any]:
    from threadpoolctl import threadpool_limits

    threads = backend.count_threads()
    side = max(int(backend.SIZES.peak_side * min(scale, 1)), 64)
    size = max(int(2**28 * min(scale, 1)) // (4 * threads), 1024)
    matrix = backend.to_device(np.random.default_rng(0).random((side, side), np.float32))
    buffers = backend.xp.ones((threads, 2, size), np.float32)

    def best(work: Callable[[int], Any]) -> float:
        return _times(device, lambda: list(map_threads(work, range(threads), threads)), 0.3 * min(scale, 1))[
            "p10"
        ]

    with threadpool_limits(1):
        operations = threads * 2 * side**3 / best(lambda _: matrix @ matrix)
    copied = buffers.nbytes / best(lambda thread: buffers.__setitem__((thread, 0), buffers[thread, 1]))
    return {"operations_per_second": operations, "bytes_per_second": copied, "method": _PEAK_METHOD}


def _measure(
    backend: Backend, device: str, workload: Workload, peak: dict[str, Any], scale: float, seconds: float
) -> dict[str, Any]:
    size = max(round(scale * (workload.gpu_size if backend.SIZES.large_workloads else workload.cpu_size)), 1)
    job = workload.make(size, device)
    if not job.is_right(job.run(job.data)):
        raise DeviceError(f"{device} gave a wrong result for '{workload.name}', so it was not timed.")
    needs_transfers = not backend.holds(job.data)
    resident = _times(
        device,
        functools.partial(job.run, backend.to_device(job.data)),
        seconds * (0.5 if needs_transfers else 1),
    )
    from_host = _times(device, lambda: job.run(job.data), seconds / 2) if needs_transfers else resident
    floor = max(job.operations / peak["operations_per_second"], job.bytes / peak["bytes_per_second"])
    return {
        "name": workload.name,
        "size": size,
        "unit": workload.unit,
        "per_second": job.units / resident["median"],
        "per_second_with_transfers": job.units / from_host["median"],
        "share_of_peak": floor / resident["median"],
        "seconds": resident,
        "seconds_with_transfers": from_host,
    }


def run_benchmark(
    device: str = "auto",
    *,
    seconds: float = 60,
    scale: float = 1,
    only: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """JSON data. About two thirds of `seconds` go to timing; `scale` multiplies every workload's size."""
    workloads = [
        workload for workload in WORKLOADS if not only or any(word in workload.name for word in only)
    ]
    if not workloads:
        raise ValueError(
            f"No workload has that name. They are: {'; '.join(workload.name for workload in WORKLOADS)}."
        )
    device, results = resolve_device(device, None, np.inf), []
    with use_device(device) as backend:
        peak = measure_peak(backend, device, scale)
        for done, workload in enumerate(workloads):
            progress(done, len(workloads))
            results.append(_measure(backend, device, workload, peak, scale, seconds / 1.5 / len(workloads)))
    return {
        "fhdgpu": __version__,
        "workloads_version": VERSION,
        "device": describe_device(device),
        "peak": peak,
        "workloads": results,
    }
