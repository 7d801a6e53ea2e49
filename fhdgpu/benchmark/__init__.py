"""The workloads of `fhdgpu bench`, and their timing on a device."""

from .timing import run_benchmark
