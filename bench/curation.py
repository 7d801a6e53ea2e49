"""Measure `review` and `split`: python -m bench.curation DATA FOLDER [labels] [trays] [speed]

FOLDER takes the images and stores that are made, and keeps them for the next run.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from PIL import Image

import fhdgpu

from . import backgrounds, duplicates
from .measures import print_table

SWAPPED = 20
SHOWN = 25
TRAY_GRID = (5, 8)
TRAY_CELL = 400  # pixels


def labels(data, folder, count):
    """Count how many swapped labels of Leeds are among the review's first suspects."""
    leeds = Path(data, "leeds-butterfly")
    store = fhdgpu.extract(leeds / "images", folder / "leeds.fhd", masks=leeds / "masks")
    classes, truth = np.unique([path.partition("/")[0] for path in store.paths], return_inverse=True)
    found = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        swapped = rng.choice(len(store), SWAPPED, replace=False)
        given = truth.copy()
        given[swapped] = (truth[swapped] + rng.integers(1, len(classes), SWAPPED)) % len(classes)
        suspects = fhdgpu.review(store, labels=classes[given])["wrong-labels"]["path"].to_pylist()
        found.append(len({store.paths[id] for id in swapped}.intersection(suspects[:SHOWN])))
    print_table(["seed", f"of {SWAPPED} swapped, among the first {SHOWN}"], enumerate(found))


def _tray(data, rng):
    """Return a card with a grid of butterflies and their soft shadows, and each one's box in reading order."""
    shape = np.multiply(TRAY_GRID, TRAY_CELL)
    colors = np.zeros((*shape, 3), np.float32)
    alpha = np.zeros(shape, np.float32)
    light = np.ones((*shape, 3), np.float32)
    boxes = []
    for cell in np.ndindex(TRAY_GRID):
        image, mask = backgrounds.butterfly(data, rng)
        image, mask = (part.crop(mask.getbbox()) for part in (image, mask))
        scale = TRAY_CELL * rng.uniform(0.35, 0.75) / max(image.size)
        width, height = (round(scale * side) for side in image.size)
        top, left = (np.add(cell, rng.uniform(0.45, 0.55, 2)) * TRAY_CELL - (height / 2, width / 2)).astype(
            int
        )
        window = np.s_[top : top + height, left : left + width]
        colors[window] = image.resize((width, height))
        alpha[window] = np.asarray(mask.resize((width, height))) / 255
        own = tuple(slice(index * TRAY_CELL, (index + 1) * TRAY_CELL) for index in cell)
        light[own] -= backgrounds._shadow(rng, alpha[own], "drop")
        boxes.append((left, top, left + width, top + height))
    card = rng.uniform(170, 245) * light + rng.normal(0, 3, (*shape, 1))
    pixels = card + alpha[..., None] * (colors - card)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), np.array(boxes)


def trays(data, folder, count):
    """Split trays of known specimens. One counts if it has its number, and its box an IoU of 0.8."""
    rows = []
    for seed in range(4):
        image, truth = _tray(data, np.random.default_rng(seed))
        image.save(file := folder / f"tray{seed}.jpg", quality=90)
        start = time.perf_counter()
        table = fhdgpu.split(file, folder / "specimens").boxes
        seconds = time.perf_counter() - start
        left, top, width, height = (table[name].to_numpy() for name in ("left", "top", "width", "height"))
        boxes = np.column_stack([left, top, left + width, top + height])[: len(truth)]
        expected = truth[: len(boxes)]
        shared = (
            (np.minimum(boxes, expected)[:, 2:] - np.maximum(boxes, expected)[:, :2]).clip(0).prod(axis=1)
        )
        areas = sum((one[:, 2:] - one[:, :2]).prod(axis=1) for one in (boxes, expected))
        rows.append([seed, len(truth), len(table), int((shared >= 0.8 * (areas - shared)).sum()), seconds])
    print_table(["tray", "specimens", "cut out", "right", "seconds"], rows)


def speed(data, folder, count):
    """Review a large labelled store, with its files in the page cache."""
    images = folder / f"write_collection-{count}"
    if not images.exists():
        duplicates.write_collection(data, images, count)
    store = fhdgpu.extract(images, f"{images}.fhd")
    sources = duplicates.collection_sources(data, count)
    names = [
        sources[int(Path(path).name.partition("-")[0]) % len(sources)].parent.name for path in store.paths
    ]
    start = time.perf_counter()
    fhdgpu.review(store, folder / "report.html", labels=names)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    page = (folder / "report.html").stat().st_size / 1e6
    print_table(
        ["images", "seconds", "peak GB, with mapped shards", "page, MB"], [[len(store), seconds, peak, page]]
    )


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (labels, trays, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--images", type=int, default=100_000)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts:
        PARTS[name](arguments.data, arguments.folder, arguments.images)
