"""Whole commands and large collections, on all cores.

    python -m bench.scale DATA WORK [start] [threads] [extract] [photos] [files] [memory] [dask]

WORK is a scratch folder.
"""

import os
import shutil
import sys
import tempfile
from collections import deque
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from skimage import data as shipped

import fhdgpu
from fhdgpu import FHD
from fhdgpu.runtime import count_threads

from . import datasets
from .measures import median_seconds, print_table, run_command

DATA, WORK = map(Path, sys.argv[1:3])
COIL = DATA / "coil-100"


def seconds(function, repeats=3):
    """Return the median time of a function over some repeats."""
    return median_seconds(function, 0, repeats)


def typical(*words):
    """Run a command three times, and return its median time as a table cell."""
    return f"{np.median([run_command(*words)[0] for _ in range(3)]):.2f} s"


def fresh(name):
    """Return a path in WORK at which there is nothing."""
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def start():
    """Measure the first commands after installing, on one image. `bench.commands` times their later starts."""
    image = COIL / "obj1__0.webp"
    with tempfile.TemporaryDirectory() as cache:
        taken, _ = run_command("extract", image, "-o", fresh("one"), NUMBA_CACHE_DIR=cache)
        yield "first `extract`, compiling", f"{taken:.1f} s"
        taken, _ = run_command("search", WORK / "one", image, NUMBA_CACHE_DIR=cache)
        yield "first `search`, compiling", f"{taken:.1f} s"


def threads():
    """Measure how much faster two threads are than one."""
    images = list(map(fhdgpu.read_image, datasets.coil(DATA)[0]))
    x = FHD().transform(images[:3000])
    jobs = {
        "`composite`": lambda n: FHD(n_jobs=n).transform(images),
        "`segments`": lambda n: FHD("segments", n_jobs=n).transform(images[::24]),
        "`chi2_distances`": lambda n: fhdgpu.chi2_distances(x, n_jobs=n),
    }
    for name, job in jobs.items():
        yield (
            f"{name}, two cores against one",
            f"{seconds(lambda job=job: job(1)) / seconds(lambda job=job: job(2)):.2f}×",
        )


def overhead(name, folder, ending):
    """Measure `extract` beside its floor: one thread's time to decode and describe, divided among the cores."""
    paths = sorted(folder.rglob(f"*.{ending}"))
    images = list(map(fhdgpu.read_image, paths))
    decoding = seconds(lambda: deque(map(fhdgpu.read_image, paths), maxlen=0))
    computing = seconds(lambda: FHD(n_jobs=1).transform(images))
    ratios = []
    for n_jobs in 1, count_threads():
        whole = seconds(lambda n_jobs=n_jobs: fhdgpu.extract(folder, fresh("overhead"), FHD(n_jobs=n_jobs)))
        ratios.append(f"{whole * n_jobs / (decoding + computing):.2f}×")
    return f"`extract` over decoding plus computing, one core / all: {len(paths):,} {name}", " / ".join(
        ratios
    )


def extract():
    """Measure `extract` on three public sets."""
    taken, megabytes = run_command("extract", COIL, "-o", fresh("coil"))
    yield "`fhdgpu extract`, all of COIL", f"{taken:.1f} s, {megabytes:.0f} MB"
    yield overhead("WebP files of COIL", COIL, "webp")
    yield overhead("catalogue JPEGs", DATA / "catalogue", "jpg")
    yield overhead("JPEGs of Leeds", DATA / "leeds-butterfly/images", "jpg")


def photos():
    """Measure `extract` on JPEGs of a camera's size, made by enlarging photographs and adding noise."""
    rng = np.random.default_rng(0)
    folder = fresh("photos")
    folder.mkdir()
    originals = [shipped.astronaut(), shipped.coffee(), shipped.chelsea(), shipped.rocket()] * 4
    for number, original in enumerate(originals):
        large = np.asarray(Image.fromarray(original).resize((4000, 3000), Image.BICUBIC))
        noisy = (large + rng.normal(0, 8, (3000, 4000, 1))).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(folder / f"{number}.jpg", quality=87)
    megabytes = np.mean([file.stat().st_size for file in folder.iterdir()]) / 1e6
    rate = len(originals) / seconds(lambda: fhdgpu.extract(folder, fresh("large"), FHD(n_jobs=1)))
    yield f"12-megapixel JPEGs of {megabytes:.1f} MB, one core", f"{rate:.1f} a second"


def linked_files(count, originals=None, link=os.symlink):
    """Return a folder with this many links, in 100 subfolders, to COIL's files or to other originals."""
    originals = originals or datasets.coil(DATA)[0]
    folder = WORK / f"{count} links to {originals[0].parent.name}"
    if not folder.exists():
        targets = [os.fspath(original.resolve()) for original in originals]
        for subfolder in range(100):
            (folder / str(subfolder)).mkdir(parents=True)
        for number in range(count):
            name = f"{folder}/{number * 100 // count}/IMG_{number:07}{originals[0].suffix}"
            link(targets[number % len(targets)], name)
    return folder


def files():
    """Measure `extract` on many files, and a rerun that finds nothing new."""
    for count in 10_000, 100_000:
        taken, megabytes = run_command("extract", linked_files(count), "-o", fresh("many"))
        yield f"`fhdgpu extract`, {count:,} files", f"{taken:.1f} s, {megabytes:.0f} MB"
    yield "the same again, with nothing new", typical("extract", linked_files(100_000), "-o", WORK / "many")


def memory(few=10_000, many=1_000_000):
    """Measure how `extract`'s peak memory grows with the number of files, on tiny images and a cheap method."""
    rng = np.random.default_rng(0)
    originals = [WORK / "tiny" / f"{number}.png" for number in range(2000)]
    if not originals[0].parent.exists():
        originals[0].parent.mkdir()
        for path in originals:
            Image.fromarray(rng.integers(256, size=(rng.integers(4, 12), 8, 3), dtype=np.uint8)).save(path)
    folders = {count: linked_files(count, originals, os.link) for count in (few, many)}
    stores = {count: fresh(f"tiny {count}") for count in folders}
    cheap = "--method", "levels", "--layers", 2, "--directions", 4, "--object", "whole"
    run_command("extract", originals[0].parent, "-o", fresh("one"), *cheap)  # This compiles the loops.
    for run in "first run", "rerun":
        peaks = {
            count: run_command("extract", folders[count], "-o", stores[count], *cheap)[1] for count in folders
        }
        growth = (peaks[many] - peaks[few]) * 1e6 / (many - few)
        yield (
            f"memory from {few:,} to {many:,} files, {run}",
            f"{peaks[few]:.0f} to {peaks[many]:.0f} MB: {growth:.0f} bytes a file",
        )


def dask():
    """Measure how much faster two local Dask workers are than one."""
    from distributed import LocalCluster

    def on(n_workers):
        with (
            LocalCluster(
                n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            cluster.get_client() as client,
        ):
            return seconds(lambda: fhdgpu.extract(linked_files(10_000), fresh("dask"), scheduler=client))

    with mock.patch.dict(os.environ):  # a local cluster sets OMP_NUM_THREADS=1 in this process too
        ratio = on(1) / on(2)
    yield "two Dask workers against one", f"{ratio:.2f}×"


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (start, threads, extract, photos, files, memory, dask)}
    WORK.mkdir(exist_ok=True)
    print_table(["work", "measured"], (row for name in sys.argv[3:] or PARTS for row in PARTS[name]()))
