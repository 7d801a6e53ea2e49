"""Deriving the job sizes at which `device="auto"` should take a GPU, from times on both devices."""

from typing import NamedTuple
from unittest import mock

import numpy as np

from fhdgpu.backends import devices


class Timing(NamedTuple):
    """One call: the library's own estimate of its size, and its measured seconds on each device."""

    estimate: float
    cpu: float
    gpu: float


def estimate_of(call):
    """Return the seconds of one CPU core that a call with `device="auto"` expects to need."""
    with (
        mock.patch.object(devices, "_WORTH_A_STARTED_GPU", 0),
        mock.patch.object(devices, "_gpu_gains", return_value=False) as asked,
    ):
        call()
    return max((one.args[0] for one in asked.call_args_list), default=0)


def slowdowns(timings, threshold):
    """Return how many times slower each call is under this threshold than on its better device."""
    return np.array(
        [(one.gpu if one.estimate >= threshold else one.cpu) / min(one.cpu, one.gpu) for one in timings]
    )


def best_threshold(timings):
    """Return the threshold with the least geometric mean of `slowdowns`, midway between two calls' estimates."""
    estimates = np.unique([one.estimate for one in timings if one.estimate > 0])
    candidates = [estimates[0] / 2, *np.sqrt(estimates[:-1] * estimates[1:]), estimates[-1] * 2]
    return min(candidates, key=lambda threshold: np.log(slowdowns(timings, threshold)).mean())


def threshold_for_starting(timings, start_seconds):
    """Return the estimate from which a GPU saves more than its start costs, by the largest quarter of the calls."""
    largest = sorted(timings)[-max(len(timings) // 4, 1) :]
    saved_per_estimated_second = np.median([(one.cpu - one.gpu) / one.estimate for one in largest])
    return start_seconds / saved_per_estimated_second if saved_per_estimated_second > 0 else np.inf
