"""The time of `tune` on a store of 100,000 labelled rows.

    python -m bench.tuning DATA WORK

The rows describe random crops, rotations and color shifts of 9,400 images in 180 classes. WORK keeps their store.
`bench.learning` measures what tuning gains.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

import fhdgpu
from fhdgpu.runtime import map_threads

from . import million
from .measures import print_table, run_command, wall_seconds

N_ROWS = 100_000


def write_store(data, folder):
    """Describe the variations, and store each under a path that starts with its class."""
    cv2.setNumThreads(1)
    pictures = million.sources(data)
    classes = million.source_classes(data)
    sources = np.random.default_rng(0).integers(len(pictures), size=N_ROWS)

    def describe(numbers):
        rng = np.random.default_rng(numbers[0])
        samples = [million.variation(pictures[source], rng) for source in sources[numbers]]
        return fhdgpu.FHD(on_empty="zeros").transform(samples)

    rows = np.vstack(list(map_threads(describe, np.split(np.arange(N_ROWS), 100))))
    million.write_store(folder, rows, [f"{classes[source]}/{id}.png" for id, source in enumerate(sources)])


def clock_and_processor_seconds(function):
    """Return the time of one call by the clock, and the processor time of this process and its children."""
    start = sum(os.times()[:4])
    return wall_seconds(function), sum(os.times()[:4]) - start


def main():
    """Print the times of the function and of the command, and what was learned."""
    data, work = map(Path, sys.argv[1:3])
    folder = work / "variations.fhd"
    if not folder.exists():
        write_store(data, folder)
    calls = {
        "`fhdgpu tune`": lambda: run_command("tune", folder),
        "`tune`": lambda: fhdgpu.tune(folder),
    }
    rows = ([name, *clock_and_processor_seconds(call)] for name, call in calls.items())
    print_table([f"{N_ROWS:,} rows", "seconds", "processor seconds"], rows)
    print(fhdgpu.open_store(folder).tuning)


if __name__ == "__main__":
    main()
