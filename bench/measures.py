"""Timing calls and commands, and printing tables in Markdown, as the docs hold them."""

import os
import subprocess
import sys
import time
import traceback
import tracemalloc

import numpy as np

MAX_RUNS = 200
POLL_SECONDS = 0.01


def wall_seconds(function):
    """Return the time of one call by the clock."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def median_seconds(function, total=1.0, least=1, clock=wall_seconds):
    """Return a call's median time over at least `least` runs, and more until `total` seconds have passed.

    `clock(function)` runs the function once and returns its time.
    """
    times = []
    while len(times) < least or (sum(times) < total and len(times) < MAX_RUNS):
        times.append(clock(function))
    return float(np.median(times))


def peak_megabytes(function):
    """Return the most memory that Python and NumPy allocate during one call."""
    tracemalloc.start()
    function()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def run_command(*arguments, **environment):
    """Run fhdgpu, or Python if the first argument is "-c", with some added environment variables.

    Return the seconds, and the peak of its resident memory in MB, without what is mapped from files.
    """
    import psutil

    program = [sys.executable] if arguments[0] == "-c" else [sys.executable, "-m", "fhdgpu"]
    command = [*program, *map(str, arguments)]
    peak_bytes = 0
    start = time.perf_counter()
    with psutil.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | environment
    ) as process:
        while process.poll() is None:
            memory = process.memory_info()
            peak_bytes = max(peak_bytes, memory.rss - memory.shared)
            time.sleep(POLL_SECONDS)
    assert process.returncode == 0, command
    return time.perf_counter() - start, peak_bytes / 1e6


def print_row(cells):
    """Print one row of a Markdown table at once. Floats get two decimals."""
    texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |\n", end="", flush=True)  # One write keeps threads' rows apart.


def failure_cell(error):
    """Print an exception's traceback to standard error, and return a short table cell that names it."""
    traceback.print_exception(error)
    return f"FAILED: {type(error).__name__}: {' '.join(str(error).split())}"[:90]


def print_rows_and_exit(rows):
    """Print each row as it comes, then exit with 1 if the last cell of any is a `failure_cell`."""
    any_failed = False
    for row in rows:
        print_row(row)
        any_failed |= row[-1].startswith("FAILED")
    sys.exit(any_failed)


def print_table(header, rows):
    """Print a Markdown table. `rows` may be a generator, so that each row appears as soon as it is measured."""
    print()
    print_row(header)
    print_row(["---"] * len(header))
    for row in rows:
        print_row(row)
