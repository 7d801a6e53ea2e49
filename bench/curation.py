"""Measure `review`, `apply` and `split`: python -m bench.curation DATA FOLDER [PART ...]

The parts are labels, trays, speed, page, apply and crowded.

FOLDER takes the images and stores that are made, and keeps them for the next run. `page` uses the page that `speed`
wrote, and needs Playwright and Chromium. `apply` uses the decisions that `page` downloaded. `crowded` uses the images
of `speed`, and writes a page for `page` into FOLDER/crowded.
"""

import argparse
import resource
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

import fhdgpu
from fhdgpu.classification import Suspect
from fhdgpu.curation.cards import MAX_SHOWN
from fhdgpu.curation.dismissals import DISMISSED, Dismissals
from fhdgpu.curation.doubts import doubtful_objects
from fhdgpu.curation.findings import TABLE_NAMES, ReviewFindings
from fhdgpu.curation.review_page import review_page
from fhdgpu.curation.structure import MAP_SIZE, Outlier, Structure
from tests.chromium import DESKTOP, PHONE, chromium

from . import backgrounds, duplicates
from .measures import print_table

N_SWAPPED = 20
N_TOP_SUSPECTS = 25
N_LINKS = 5
TRAY_GRID = (5, 8)  # rows and columns of specimens
TRAY_CELL = 400  # pixels


def labels(data, folder, count):
    """Count how many swapped labels of Leeds are among the review's first suspects."""
    leeds = Path(data, "leeds-butterfly")
    store = fhdgpu.extract(leeds / "images", folder / "leeds.fhd", masks=leeds / "masks")
    classes, truth = np.unique([path.partition("/")[0] for path in store.paths], return_inverse=True)
    rows = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        swapped = rng.choice(len(store), N_SWAPPED, replace=False)
        given = truth.copy()
        given[swapped] = (truth[swapped] + rng.integers(1, len(classes), N_SWAPPED)) % len(classes)
        suspects = fhdgpu.review(store, labels=classes[given])["wrong-labels"]["path"].to_pylist()
        caught = {store.paths[id] for id in swapped}.intersection(suspects[:N_TOP_SUSPECTS])
        rows.append([seed, len(caught)])
    print_table(["seed", f"of {N_SWAPPED} swapped, among the first {N_TOP_SUSPECTS}"], rows)


def _tray(data, rng):
    """Return a card with a grid of butterflies and their soft shadows, and each one's box in reading order."""
    shape = np.multiply(TRAY_GRID, TRAY_CELL)
    colors = np.zeros((*shape, 3), np.float32)
    alpha = np.zeros(shape, np.float32)
    light = np.ones((*shape, 3), np.float32)
    boxes = []
    for cell in np.ndindex(TRAY_GRID):
        image, mask = backgrounds.butterfly(data, rng)
        image = image.crop(mask.getbbox())
        mask = mask.crop(mask.getbbox())
        scale = TRAY_CELL * rng.uniform(0.35, 0.75) / max(image.size)
        width, height = (round(scale * side) for side in image.size)
        center = np.add(cell, rng.uniform(0.45, 0.55, 2)) * TRAY_CELL
        top, left = (center - (height / 2, width / 2)).astype(int)
        window = np.s_[top : top + height, left : left + width]
        colors[window] = image.resize((width, height))
        alpha[window] = np.asarray(mask.resize((width, height))) / 255
        cell_window = tuple(slice(index * TRAY_CELL, (index + 1) * TRAY_CELL) for index in cell)
        light[cell_window] -= backgrounds._shadow(rng, alpha[cell_window], "drop")
        boxes.append((left, top, left + width, top + height))
    card = rng.uniform(170, 245) * light + rng.normal(0, 3, (*shape, 1))
    pixels = card + alpha[..., None] * (colors - card)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), np.array(boxes)


def trays(data, folder, count):
    """Split trays of known specimens. One is correct if it has its number, and its box an IoU of 0.8 or more."""
    rows = []
    for seed in range(4):
        image, true_boxes = _tray(data, np.random.default_rng(seed))
        file = folder / f"tray{seed}.jpg"
        image.save(file, quality=90)
        start = time.perf_counter()
        table = fhdgpu.split(file, folder / "specimens").boxes
        seconds = time.perf_counter() - start
        left, top, width, height = (table[name].to_numpy() for name in ("left", "top", "width", "height"))
        pairs = zip(
            shapely.box(left, top, left + width, top + height), shapely.box(*true_boxes.T), strict=False
        )
        n_correct = sum((found & true).area >= 0.8 * (found | true).area for found, true in pairs)
        rows.append([seed, len(true_boxes), len(table), n_correct, seconds])
    print_table(["tray", "specimens", "cut out", "correct", "seconds"], rows)


def _source_classes(data, store, count):
    """Return each row's label. A file's name starts with the number of its source, whose folder is its class."""
    sources = duplicates.collection_sources(data, count)
    source_numbers = [int(Path(path).name.partition("-")[0]) for path in store.paths]
    return [sources[number % len(sources)].parent.name for number in source_numbers]


def speed(data, folder, count):
    """Review a large labelled store, with its files in the page cache."""
    images = folder / f"write_collection-{count}"
    if not images.exists():
        duplicates.write_collection(data, images, count)
    store = fhdgpu.extract(images, f"{images}.fhd")
    names = _source_classes(data, store, count)
    start = time.perf_counter()
    fhdgpu.review(store, folder / "report.html", labels=names)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    size = (folder / "report.html").stat().st_size / 1e6
    print_table(
        ["images", "seconds", "peak GB, with mapped shards", "page, MB"], [[len(store), seconds, peak, size]]
    )


def _crowded_findings(store, names):
    """Return findings that fill the page's lists. The groups are the links, and the rest is drawn at random."""
    rng = np.random.default_rng(0)
    groups = {}
    for path in store.paths:
        group = groups.setdefault(Path(path).name, [])
        group.append(fhdgpu.Duplicate(path, keep=not group, kind="identical bytes" if group else "best"))
    label_of = dict(zip(store.paths, names, strict=True))
    label_of |= {group[-1].path: "stray" for group in list(groups.values())[:MAX_SHOWN]}
    triples = rng.choice(len(store), (MAX_SHOWN, 3), replace=False).tolist()
    sample = np.sort(rng.choice(len(store), MAP_SIZE, replace=False))
    return ReviewFindings(
        store=store,
        index=store.index(),
        invariance=None,
        has_classes=True,
        has_files=True,
        labels=list(label_of.values()),
        label_of=label_of,
        structure=Structure(sample, rng.random((MAP_SIZE, 2)), rng.integers(40, size=len(store)), []),
        outliers=[Outlier(id, 2.0, nearest) for id, nearest, _ in triples],
        suspects=[[Suspect(id, "stray", 0.99)] for *_, id in triples],
        duplicates=list(groups.values()),
        doubts=doubtful_objects(store),
        skipped={},
        dismissals=Dismissals(store),
    )


def crowded(data, folder, count):
    """Time the making of a full page, for a fifth of the images of `speed`, each linked five times."""
    images = folder / "crowded/images"
    if not images.exists():
        files = (folder / f"write_collection-{count}").glob("*/*")
        files = sorted(files, key=lambda file: int(file.name.partition("-")[0]))[: count // N_LINKS]
        for number in range(N_LINKS):
            (images / str(number)).mkdir(parents=True)
            for file in files:
                (images / str(number) / file.name).hardlink_to(file)
    store = fhdgpu.extract(images, f"{images}.fhd")
    findings = _crowded_findings(store, _source_classes(data, store, count))
    start, processor_start = time.perf_counter(), time.process_time()
    content = review_page(findings, {name: f"{name}.csv" for name in TABLE_NAMES}, {})
    seconds = time.perf_counter() - start, time.process_time() - processor_start
    images.with_name("report.html").write_bytes(content)
    print_table(
        ["images", "seconds", "processor seconds", "page, MB"], [[len(store), *seconds, len(content) / 1e6]]
    )


def _milliseconds(tab, action, repeats=1):
    """Return the median and the longest time from the start of `action(number)` until two frames later."""
    times = []
    for number in range(repeats):
        start = time.perf_counter()
        action(number)
        tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        times.append(1000 * (time.perf_counter() - start))
    return f"{np.median(times):.0f}, {max(times):.0f}"


def _use_page(tab, folder):
    """Open the large review and work in it. Return each action's times, and download the decisions."""
    times = {"open": _milliseconds(tab, lambda _: tab.goto((folder / "report.html").resolve().as_uri()), 3)}
    times["nothing"] = _milliseconds(tab, lambda _: None, 10)
    tab.evaluate("document.querySelector('#viewport').scrollIntoView()")
    times["point at a tile"] = _milliseconds(tab, lambda step: tab.mouse.move(40 + 15 * step, 300), 20)
    tab.keyboard.down("Control")
    times["zoom"] = _milliseconds(tab, lambda _: tab.mouse.wheel(0, -5), 20)
    tab.keyboard.up("Control")
    times["scroll"] = _milliseconds(tab, lambda _: tab.mouse.wheel(0, 150), 20)
    tab.keyboard.press("j")
    times["decide"] = _milliseconds(tab, lambda _: tab.keyboard.press("a"), 20)
    times["accept all duplicates"] = _milliseconds(tab, lambda _: tab.click("#accept-duplicates"))
    with tab.expect_download() as download:
        tab.click("#download")
    download.value.save_as(folder / "decisions.csv")
    return times


def page(data, folder, count):
    """Time the page of the large review in Chromium without a GPU. The row "nothing" is the cost of measuring."""
    with chromium() as browser:
        desktop, phone = (_use_page(browser.new_page(**screen), folder) for screen in (DESKTOP, PHONE))
    print_table(
        ["median and longest, ms", "desktop", "phone"], [[row, desktop[row], phone[row]] for row in desktop]
    )


def apply(data, folder, count):
    """Time `apply` on the large store, beside `cp -r` of its images."""
    images = folder / f"write_collection-{count}"
    store = fhdgpu.open_store(f"{images}.fhd")
    names = _source_classes(data, store, count)
    rows = []
    for mode in "cp -r", "copy", "link", "labels":
        start = time.perf_counter()
        if mode == "cp -r":
            subprocess.run(["cp", "-r", images, folder / "cleaned"], check=True)
        else:
            fhdgpu.apply(store, folder / "decisions.csv", folder / "cleaned", mode=mode, labels=names)
        rows.append([mode, time.perf_counter() - start])
        shutil.rmtree(folder / "cleaned")
    (store.path / DISMISSED).unlink()  # The next review must find the same.
    print_table(["mode", "seconds"], rows)


def main():
    """Run the measurements that the command line names, or all of them."""
    parts = {part.__name__: part for part in (labels, trays, speed, page, apply, crowded)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument(
        "--images", type=int, default=100_000, help="the size of the store that `speed` reviews"
    )
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.data, arguments.folder, arguments.images)


if __name__ == "__main__":
    main()
