"""Deriving the job sizes at which `device="auto"` should take a GPU, from times on both devices.

A job's size is the library's own estimate of the seconds that it needs on one CPU core.
"""

from typing import NamedTuple
from unittest import mock

import numpy as np

from fhdgpu.backends import devices


class Timing(NamedTuple):
    """One call: the library's estimate of its size, and its measured seconds on each device."""

    estimate: float
    cpu: float
    gpu: float


def estimate_of(call):
    """Return the size that a call with `device="auto"` estimates for itself, by watching it choose a device."""
    with (
        mock.patch.object(devices, "_WORTH_A_STARTED_GPU", 0),
        mock.patch.object(devices, "_gpu_gains", return_value=False) as gpu_gains,
    ):
        call()
    return max((question.args[0] for question in gpu_gains.call_args_list), default=0)


def slowdowns(timings, threshold):
    """Return how many times slower each call is under this threshold than on its better device."""
    estimates, cpu, gpu = np.transpose(timings)
    return np.where(estimates >= threshold, gpu, cpu) / np.minimum(cpu, gpu)


def best_threshold(timings):
    """Return the threshold with the least geometric mean of `slowdowns`, midway between two calls' estimates."""
    estimates = np.unique([timing.estimate for timing in timings if timing.estimate > 0])
    midpoints = np.sqrt(estimates[:-1] * estimates[1:])
    candidates = [estimates[0] / 2, *midpoints, estimates[-1] * 2]
    return min(candidates, key=lambda threshold: np.log(slowdowns(timings, threshold)).mean())


def threshold_for_starting(timings, start_seconds):
    """Return the estimate from which a GPU saves more than its start costs, by the largest quarter of the calls."""
    n_largest = max(len(timings) // 4, 1)
    estimates, cpu, gpu = np.transpose(sorted(timings)[-n_largest:])
    saved_per_estimated_second = np.median((cpu - gpu) / estimates)
    return start_seconds / saved_per_estimated_second if saved_per_estimated_second > 0 else np.inf
