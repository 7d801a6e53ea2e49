"""Run every public job as a user would, from host data, on a GPU and on all cores, and compare results and times.

    python -m bench.jobs SAMPLE [descriptors search learning detection relations soft training commands]
                         [--scale FRACTION] [--check]

`bench.sample` writes SAMPLE. `--check` runs each job once at a small size, and compares only the results.
"""

import argparse
import functools
import itertools
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial.distance import pdist

import fhdgpu
from fhdgpu import FHD
from fhdgpu.benchmark.inputs import frame_masks, softmax_pairs

from .datasets import organs
from .gpu import FAMILIES
from .measures import failure_cell, median_seconds, print_rows_and_exit
from .sample import N_CLASSES, Sample

CHECK_SCALE = 0.02
NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")


class Job(NamedTuple):
    """A name, and a function that does the job on a device and returns an array or a list of them."""

    name: str
    run: Callable
    tolerance: float = 1e-4  # of `difference`


def difference(found, expected):
    """Return the greatest error over the greatest value for floats, and otherwise the fraction of unequal items."""
    if isinstance(expected, list):
        return max(difference(*pair) for pair in zip(found, expected, strict=True))
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape, f"the shape is {found.shape}, not {expected.shape}"
    if expected.dtype.kind != "f":
        return np.count_nonzero(found != expected) / max(expected.size, 1)
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(found), is_finite)
    errors = np.abs(found[is_finite] - expected[is_finite])
    return errors.max(initial=0) / np.abs(expected[is_finite]).max(initial=1e-30)


def result_and_seconds(run, repeat):
    """Return a call's result and its time. With `repeat`, a short call's time is the median of further runs."""
    start = time.perf_counter()
    result = run()
    seconds = time.perf_counter() - start
    return result, median_seconds(run, 0.1) if repeat and seconds < 1 else seconds


def compare(job, is_timed):
    """Return a job's row: its name, its times on each device, and whether the GPU's result is the CPU's."""
    times = ""
    try:
        (expected, cpu), (found, gpu) = (
            result_and_seconds(functools.partial(job.run, device), is_timed) for device in ("cpu", "cuda")
        )
        if is_timed:
            _, auto = result_and_seconds(functools.partial(job.run, "auto"), is_timed)
            times = f"CPU {cpu:.3g} s, GPU {gpu:.3g} ({cpu / gpu:.1f}×), auto {auto:.3g}"
        error = difference(found, expected)
        assert error <= job.tolerance, f"differs by {error:.1e}"
    except Exception as failure:
        return job.name, times, failure_cell(failure)
    return job.name, times, f"within {error:.0e}" if error else "equal"


class Jobs:
    """Has a method for each of `FAMILIES`, which yields jobs."""

    def __init__(self, sample, scale):
        self.sample = sample
        self.scale = sample.choose(scale, 0)

    def count(self, full, least=2):
        """Return how many items a job takes that has `full` of them at scale 1."""
        return max(int(full * self.scale), least)

    def images(self, full):
        """Return a list of images, for a job that has `full` of them at scale 1."""
        return list(self.sample.images[self.sample.shuffled(self.count(full))])

    def vectors(self, count):
        """Return distinct vectors and their classes. Each blends two images' vectors, and has the first one's class."""
        described = FHD(on_empty="zeros", device="cpu").transform(self.sample.images)
        rng = np.random.default_rng(count)
        first, second = self.sample.shuffled(count), rng.integers(len(described), size=count)
        weights = rng.uniform(0.6, 1, (count, 1)).astype(np.float32)
        vectors = weights * described[first] + (1 - weights) * described[second]
        return vectors, first * N_CLASSES // len(described)

    def scene(self):
        """Return one view of each class, and a scene that holds them side by side."""
        views = self.sample.images[:: len(self.sample.images) // N_CLASSES][: self.count(N_CLASSES, 1)]
        margin = self.count(200)
        return views, np.pad(np.hstack(views), ((margin, margin), (margin, margin), (0, 0)), "edge")

    def descriptors(self):
        """Describe images by each descriptor, and find one image's objects and regions."""

        def describe(make, images, device):
            return make(on_empty="zeros", device=device).fit_transform(images)

        for name, make, full in (
            ("`FHD`", FHD, 4096),
            ("`quantiles`", functools.partial(FHD, "quantiles"), 4096),
            ("`levels`", functools.partial(FHD, "levels"), 4096),
            ("`segments`", functools.partial(FHD, "segments"), 512),
            ("`palette`", functools.partial(FHD, "palette"), 1024),
            ("the hybrid force", functools.partial(FHD, force="hybrid"), 512),
            ("`ColorHistogram`", fhdgpu.ColorHistogram, 4096),
            ("`GFD`", fhdgpu.GFD, 2048),
            ("`Compass`", fhdgpu.Compass, 1024),
        ):
            images = self.images(full)
            yield Job(f"{name}, {len(images)} images", functools.partial(describe, make, images))
        _, scene = self.scene()
        yield Job("`find_objects`", lambda device: fhdgpu.find_objects(scene, device=device), 0)
        yield Job("`mean_shift`", lambda device: fhdgpu.mean_shift(scene, device=device), 0)

    def search(self):
        """Compare vectors, and search among them. Each search builds its index."""
        rows, _ = self.vectors(self.count(20_000, 12))
        queries, _ = self.vectors(self.count(500))

        def search(count, device, **options):
            return fhdgpu.Index(rows, FHD().metric, device=device).search(queries[:count], **options)

        few = self.count(50)
        size = f"{len(queries)} × {len(rows)}"
        yield Job(f"χ², {size}", lambda device: fhdgpu.chi2_distances(queries, rows, device=device))
        yield Job(
            "the same with `rtol=0.01`",
            lambda device: fhdgpu.chi2_distances(queries, rows, rtol=0.01, device=device),
            0.02,
        )
        yield Job(f"search, {size}", lambda device: search(None, device).distances)
        yield Job(
            f"in any pose, {few} queries", lambda device: search(few, device, invariance="both").distances
        )
        # Rounding may swap rows whose scores are nearly equal.
        yield Job(f"re-ranking, {few} queries", lambda device: search(few, device, rerank=True).ids, 0.05)
        segments = FHD("segments", on_empty="zeros", device="cpu").transform(self.images(400))
        yield Job(
            f"optimal matching, {len(segments)} rows",
            lambda device: FHD("segments", device=device).distances(segments, matching="optimal"),
        )

    def learning(self):
        """Fit and apply the classifier and an embedding."""
        rows, labels = self.vectors(self.count(3000, 12))
        queries, _ = self.vectors(self.count(1000, 3))

        def classify(device):
            return fhdgpu.Classifier(FHD(), device=device).fit(rows, labels).predict_proba(queries)

        def embed(device):
            # The axes' signs are arbitrary, so distances are compared.
            return pdist(fhdgpu.Embedding(self.count(64), device=device).fit(rows).transform(queries[:100]))

        yield Job(f"`Classifier`, {len(rows)} rows", classify, 0.02)
        yield Job(f"`Embedding`, {len(rows)} rows", embed, 0.02)

    def detection(self):
        """Learn views, and find them in a scene."""
        views, scene = self.scene()

        def detect(device):
            found = fhdgpu.Detector(device=device).fit(list(views), list(range(len(views)))).detect(scene)
            return np.array(sorted([detection.label, *detection.box] for detection in found), float)

        yield Job(f"`Detector`, {scene.shape[1]} × {scene.shape[0]}", detect, 0.01)

    def relations(self):
        """Relate the objects of one frame, as masks, as a label map, as boxes and as polygons."""
        masks = self.sample.shrink(frame_masks(0, self.count(40, 3)))
        labels = (masks * np.arange(1, len(masks) + 1, dtype=np.uint8)[:, None, None]).max(0)
        corners = np.random.default_rng(0).uniform(0, 1000, (self.count(100, 3), 2))
        boxes = np.hstack([corners, corners + 50])
        triangles = corners[:, None] + [[0, 0], [60, 10], [20, 50]]

        def table(objects, kind, device):
            columns = fhdgpu.relation_table(objects, kind=kind, device=device)
            return [columns[name].to_numpy() for name in ("left", "above", "distance")]

        for kind, objects in ("masks", masks), ("labels", labels), ("boxes", boxes), ("polygons", triangles):
            yield Job(f"`relation_table` of {kind}", functools.partial(table, objects, kind))
        a, b = masks, masks[::-1]
        yield Job(f"`relate`, {len(a)} pairs", lambda device: fhdgpu.relate(a, b, device=device).histogram)
        yield Job(f"`enlacement`, {len(a)} pairs", lambda device: fhdgpu.enlacement(a, b, device=device))

    def soft(self):
        """Compute the force histograms of memberships and of volumes, both of which are correlations."""
        a, b = softmax_pairs(self.count(512), (self.count(128, 8),) * 2)
        yield Job(f"{len(a)} soft pairs", lambda device: fhdgpu.force_histogram(a, b, device=device), 1e-3)
        shape = (self.count(96, 6),) * 3
        volumes = softmax_pairs(1, shape)
        yield Job(
            f"two soft volumes of {shape[0]}³",
            lambda device: fhdgpu.volume_force_histogram(*volumes, device=device),
            1e-3,
        )
        scan = organs((self.count(200, 20),) * 3, self.count(20, 3))
        yield Job(
            f"all pairs of {scan.max()} organs",
            lambda device: fhdgpu.pairwise_volume_relations(scan, device=device).strength,
            1e-3,
        )

    def training(self):
        """Take a network's gradient of `relation_loss` under autocast, without and with `torch.compile`."""
        import torch
        from torch import nn

        images = torch.from_numpy(np.stack(self.images(64))).permute(0, 3, 1, 2) / 255
        gpu = self.sample.choose("cuda", "cpu")  # The emulator cannot run a network.

        @functools.cache
        def prepare(device, is_compiled):
            torch.manual_seed(0)
            layers = nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 3, 1)
            network = nn.Sequential(*layers).to(device)

            def loss_of(batch):
                probabilities = (20 * network(batch)).softmax(1)
                return fhdgpu.relation_loss(probabilities[:, 1], probabilities[:, 2], "left")

            # On the CPU the graph is traced but no code is generated, which would take most of the step's time.
            backend = "inductor" if device == "cuda" else "aot_eager"
            return network, torch.compile(loss_of, backend=backend) if is_compiled else loss_of

        def step(is_compiled, device):
            device = "cpu" if device == "cpu" else gpu
            network, loss_of = prepare(device, is_compiled)
            with torch.autocast(device, torch.bfloat16):
                loss = loss_of(images.to(device))
            (gradient,) = torch.autograd.grad(loss, network[-1].weight)
            return [loss.detach().float().cpu().numpy(), gradient.cpu().numpy()]

        for name, is_compiled in ("a training step", False), ("the same, compiled", True):
            run = functools.partial(step, is_compiled)
            for device in "cuda", "cpu":
                run(device)  # This compiles, outside the times.
            yield Job(f"{name}, {len(images)} images", run, 0.1)  # bfloat16 has 8 bits

    def commands(self):
        """Run each command that takes a device as a process of its own, whose start is then part of its time."""
        program = [sys.executable, "-m", *self.sample.choose([], ["tests.emulator"]), "fhdgpu"]
        with tempfile.TemporaryDirectory() as temporary:
            work = Path(temporary)
            outputs = (work / f"output{number}" for number in itertools.count())
            store = work / "images.fhd"
            fhdgpu.extract(self.sample.folder, store, FHD(device="cpu"))
            views, scene = self.scene()
            for number, view in enumerate(views):
                (work / "views" / str(number)).mkdir(parents=True)
                Image.fromarray(view).save(work / "views" / str(number) / "view.png")
            Image.fromarray(scene).save(work / "scene.png")
            for name, mask in zip("ab", self.sample.shrink(frame_masks(0, 2)), strict=True):
                Image.fromarray(mask).save(work / f"{name}.png")

            def printed(words, device):
                """Return a command's output, as its decimal numbers and the text between them."""
                process = subprocess.run(
                    [*program, *words, "--device", device], capture_output=True, text=True
                )
                assert process.returncode in (0, 3), process.stderr.strip().rpartition("\n")[
                    2
                ]  # 3 skips files
                return [
                    np.array(NUMBER.findall(process.stdout), float),
                    np.array(NUMBER.split(process.stdout)),
                ]

            def written(words, suffix, read, device):
                """Return what `read` finds in a command's output file."""
                output = next(outputs).with_suffix(suffix)
                printed([*words, "-o", output], device)
                return read(output)

            def stored_vectors(path):
                return np.array(fhdgpu.open_store(path).vectors())

            def first_distances(path):
                return pdist(np.load(path)[:100])

            queries = self.sample.files[:: len(self.sample.files) // 2]
            for words, suffix, read, tolerance in (
                (["extract", self.sample.folder], ".fhd", stored_vectors, 1e-4),
                (["export", store, "--dimensions", "4"], ".npy", first_distances, 0.02),
            ):
                yield Job(f"`fhdgpu {words[0]}`", functools.partial(written, words, suffix, read), tolerance)
            for words in (
                ["search", store, *queries, "--csv"],
                ["evaluate", store, "--json"],
                ["classify", store, *queries],
                ["relate", work / "a.png", work / "b.png", "--json"],
                ["detect", work / "views", work / "scene.png", "--json"],
            ):
                yield Job(f"`fhdgpu {words[0]}`", functools.partial(printed, words), 0.02)


def main():
    """Print a row for each job of the families that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Sample)
    parser.add_argument("families", nargs="*", default=FAMILIES)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of every job")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    jobs = Jobs(options.sample, CHECK_SCALE if options.check else options.scale)
    print_rows_and_exit(
        compare(job, not options.check) for family in options.families for job in getattr(jobs, family)()
    )


if __name__ == "__main__":
    main()
