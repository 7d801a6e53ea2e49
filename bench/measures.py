"""Timing calls, and printing tables in Markdown, as the docs hold them."""

import os
import subprocess
import sys
import time

import numpy as np


def median_seconds(function, total=1.0, least=1, clock=None):
    """Of `least` runs, or as many as fit in `total` seconds. `clock` times one call."""
    times = []
    while len(times) < least or (sum(times) < total and len(times) < 200):
        start = time.perf_counter()
        taken = clock(function) if clock else function()
        times.append(taken if clock else time.perf_counter() - start)
    return float(np.median(times))


def run_command(*words, **variables):
    """Run fhdgpu, or Python after "-c". Return the seconds, and the peak MB that are not mapped from files."""
    import psutil

    start, peak = time.perf_counter(), 0
    words = (
        [sys.executable, *map(str, words)]
        if words[0] == "-c"
        else [sys.executable, "-m", "fhdgpu", *map(str, words)]
    )
    with psutil.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | variables
    ) as process:
        while process.poll() is None:
            peak = max(peak, (memory := process.memory_info()).rss - memory.shared)
            time.sleep(0.01)
    assert process.returncode == 0, words
    return time.perf_counter() - start, peak / 1e6


def print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(
            f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |",
            flush=True,
        )
