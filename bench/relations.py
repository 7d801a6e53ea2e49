"""Measure spatial relations against people's words and the clock: python -m bench.relations DATA [--peers DIR]

`--peers` holds the authors' code for enlacement, in `enlacement/`. Times are for one core.
"""

import argparse
import csv
import importlib
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import fhdgpu

from .measures import median_seconds, print_table
from .test_forces import pair

SIDES = ("right", "above", "left", "below")
WORDS = (*SIDES, "inside")
# The authors' code is timed on this many of the 180 directions, evenly spread.
PEER_DIRECTIONS = 20
ONE_CORE = {"device": "cpu", "n_jobs": 1}


def read_halves(data):
    """Return the words and boxes of each half of the file. Its rows come by image, so the halves share at most one."""
    with (data / "relations/vrd.csv").open() as file:
        rows = np.array(list(csv.reader(file))[1:])
    halves = {"first half, tuned on": rows[: len(rows) // 2], "second half, held out": rows[len(rows) // 2 :]}
    return {
        name: (half[:, 0], half[:, 1:5].astype(float), half[:, 5:].astype(float))
        for name, half in halves.items()
    }


def nearest_side(x, y):
    """Return the word for the side that each vector is nearest to. Here y points up."""
    return np.where(
        np.abs(y) >= np.abs(x), np.where(y > 0, "above", "below"), np.where(x > 0, "right", "left")
    )


def accuracy(data):
    """Yield the recall of each of people's words, and their mean, for three rules on both halves of the pairs."""
    for name, (words, a, b) in read_halves(data).items():
        found = fhdgpu.relate(a, b, kind="boxes")
        by_forces = nearest_side(np.cos(np.radians(found.angle)), np.sin(np.radians(found.angle)))
        offsets = (a[:, :2] + a[:, 2:] - b[:, :2] - b[:, 2:]) / (a[:, 2:] - a[:, :2] + b[:, 2:] - b[:, :2])
        answers = {
            "`main`": found.main,
            '`main`, with the nearest side for "contains"': np.where(
                found.main == "contains", by_forces, found.main
            ),
            "box centers": np.where(
                found.inside >= 0.9, "inside", nearest_side(offsets[:, 0], -offsets[:, 1])
            ),
        }
        for rule, answer in answers.items():
            recalls = [100 * np.mean(answer[words == word] == word) for word in WORDS]
            yield name, rule, *(f"{recall:.0f}" for recall in recalls), f"{np.mean(recalls):.1f}"


def nuclei(per_side=100, cell=30):
    """Return a label image with an ellipse in each cell of a grid."""
    rng = np.random.default_rng(0)
    y, x = np.indices((cell, cell)) / cell
    labels = np.zeros((per_side, cell, per_side, cell), np.int32)
    for number, (row, column) in enumerate(np.ndindex(per_side, per_side), 1):
        center, radii = rng.uniform(0.4, 0.6, 2), rng.uniform(0.23, 0.4, 2)
        labels[row, :, column] = number * (
            np.hypot((y - center[0]) / radii[0], (x - center[1]) / radii[1]) < 1
        )
    return labels.reshape(per_side * cell, -1)


def box_times(count, size):
    """Yield the microseconds for each unordered pair of random boxes in a frame of the given size."""
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, size, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.01, 0.4, (count, 2)) * size])

    def relations():
        found = fhdgpu.pairwise_relations(boxes, kind="boxes", **ONE_CORE)
        return found.main, found.phrase, found.above, found.inside, found.distance

    def histograms():
        return fhdgpu.pairwise_force_histograms(boxes, kind="boxes", **ONE_CORE)

    for work, call, target in ("histograms", histograms, 3), ("relations", relations, 10):
        call()
        microseconds = 1e6 * median_seconds(call, 0.5) / (count * (count - 1) / 2)
        yield (
            f"{work} of {count} boxes in a frame of {size:,}",
            f"{microseconds:.1f} µs a pair",
            f"{target} µs",
        )


def speed(data):
    """Yield the time of tables, of the command, of `relate` and of boxes, each with its target if it has one."""
    labels = nuclei()
    fhdgpu.relation_table(labels[:90, :90], kind="labels", max_distance=30, **ONE_CORE)
    tables = []
    seconds = median_seconds(
        lambda: tables.append(fhdgpu.relation_table(labels, kind="labels", max_distance=30, **ONE_CORE)), 0
    )
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    yield (
        f"10,000 nuclei, {len(tables[0]):,} rows within 30 pixels",
        f"{seconds:.2f} s, {gigabytes:.2f} GB",
        "5 s, 1 GB",
    )

    coco = data / "relations/coco-instances.json"
    n_rows = len(fhdgpu.relation_table(coco, **ONE_CORE))
    seconds = median_seconds(lambda: fhdgpu.relation_table(coco, **ONE_CORE), least=3)
    yield f"a COCO file, {n_rows:,} rows", f"{seconds:.2f} s", "1 s"
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "fhdgpu",
            "relate",
            coco,
            "-j",
            "1",
            "-o",
            Path(folder, "relations.csv"),
        ]
        seconds = median_seconds(lambda: subprocess.run(command, check=True, capture_output=True), least=3)
    yield "the same by `fhdgpu relate`, with Python's start", f"{seconds:.2f} s", ""
    huge = data / "relations/awkward/huge-frame.json"
    seconds = median_seconds(lambda: fhdgpu.relation_table(huge, **ONE_CORE), least=3)
    yield "run lengths of 15 pixels in a frame of 46,000²", f"{1e3 * seconds:.1f} ms", "1 s"
    for side in 16, 128, 1280:
        a, b = pair("horses", side)
        seconds = median_seconds(lambda a=a, b=b: fhdgpu.relate(a, b, **ONE_CORE).phrase, 0.1, least=5)
        yield f"`relate`, two masks of {side}²", f"{1e3 * seconds:.2f} ms", ""
    for count, size in (50, 1000), (300, 1000), (300, 100_000):
        yield from box_times(count, size)


def authors_enlacement(peers):
    """Import and return the `enlacement` function of the paper's authors."""
    sys.path.append(str(peers / "enlacement"))
    # Their module imports a name that scikit-image has dropped.
    with mock.patch("skimage.color.rgb2grey", create=True):
        return importlib.import_module("enlacement").enlacement


def enlacement(peers):
    """Yield the difference from the authors' code, and both times, for two kinds of pair at three sizes."""
    peer = authors_enlacement(peers)
    for side in 100, 256, 1024:
        yield compare_enlacement(peer, f"a disk in a ring, {side}²", *pair("disk in ring", side))
        horse, other = pair("horses", side)
        posts = other | np.roll(other, -side * 11 // 20, axis=1)
        between = np.roll(horse, (side // 8, side // 4), axis=(0, 1)) * (posts == 0)
        yield compare_enlacement(peer, f"a horse between two, {side}²", between, posts)


def compare_enlacement(peer, name, a, b):
    """Return one pair's relative L1 distance from the authors' histogram, both times in ms, and their ratio."""
    results = []
    theirs = median_seconds(lambda: results.append(peer(a, b, PEER_DIRECTIONS, n_jobs=None)), 0)
    theirs *= 180 / PEER_DIRECTIONS
    found = fhdgpu.enlacement(a, b)[:: 180 // PEER_DIRECTIONS]
    ours = median_seconds(lambda: fhdgpu.enlacement(a, b, **ONE_CORE), 0.2)
    difference = np.abs(found - results[0]).sum() / results[0].sum()
    return name, f"{100 * difference:.2f}%", 1e3 * ours, f"{1e3 * theirs:,.0f}", f"{theirs / ours:,.0f}×"


def main():
    """Print the tables of docs/relations.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path)
    options = parser.parse_args()
    print_table(["work", "measured", "target"], speed(options.data))
    print_table(["pairs", "rule", *WORDS, "balanced accuracy"], accuracy(options.data))
    if options.peers:
        print_table(
            ["enlacement", "relative L1", "ms", "the authors' ms", "ratio"], enlacement(options.peers)
        )


if __name__ == "__main__":
    main()
