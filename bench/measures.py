"""Timing calls, and printing tables in Markdown, as the docs hold them."""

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


def print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(
            f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |",
            flush=True,
        )
