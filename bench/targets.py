"""Time a GPU on a sample of images, beside the targets for an H100.

    python -m bench.targets SAMPLE [describing chi2 search histograms extract pairs segments] [--profile FILE]

`bench.sample` writes SAMPLE. Times are by the clock, until the GPU is idle. Each result is checked against the CPU or
brute force, and against a second run. It needs PyTorch.
"""

import argparse
import cProfile
import functools
import itertools
import pstats
import shutil
import tempfile
from pathlib import Path

import cupy
import numpy as np
import torch

import fhdgpu
from fhdgpu.benchmark.inputs import frame_masks
from fhdgpu.benchmark.workloads import histograms_of_maps

from .gpu import MAIN_TARGETS, OTHER_TARGETS
from .measures import failure_cell, median_seconds, print_rows_and_exit, wall_seconds
from .sample import Sample

FORCES = {"force": [0, 2, "hybrid"], "n_directions": 360}
TORCH_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
AUGMENTATION_BATCH = 8192


def gpu_seconds(function):
    """Return the time from a call on an idle GPU until the GPU is idle again."""
    synchronize = cupy.cuda.Device().synchronize
    synchronize()
    return wall_seconds(lambda: (function(), synchronize()))


def rate_row(work, seconds, units, target):
    """Return the row for a call that does `units` of work in `seconds`. `target` is a rate, or None."""
    rate = units / seconds
    verdict = f"{target:,.7g}: {'met' if rate >= target else 'MISSED'}" if target else ""
    return work, f"{rate:,.4g} a second; {seconds * 1e3:.3g} ms a call", verdict


def augmented_vectors(images, count, seed):
    """Return the default descriptor's vectors of random crops, rotations and color shifts of images, on the GPU."""
    torch.manual_seed(seed)
    fhd = fhdgpu.FHD(on_empty="zeros")
    side = images.shape[1] * 7 // 8
    vectors = cupy.empty((count, fhd.metric.width), np.float32)
    with torch.device(TORCH_DEVICE):
        rgb = torch.as_tensor(images).permute(0, 3, 1, 2).float()
        for start in range(0, count, AUGMENTATION_BATCH):
            size = min(AUGMENTATION_BATCH, count - start)
            angle, scale, x, y = torch.rand(4, size)
            rotation = torch.polar(1 / (0.85 + 0.45 * scale), angle * 2 * np.pi)
            first_row = [rotation.real, -rotation.imag, 0.4 * x - 0.2]
            second_row = [rotation.imag, rotation.real, 0.4 * y - 0.2]
            affine_maps = torch.stack(first_row + second_row, 1).reshape(-1, 2, 3)
            grid = torch.nn.functional.affine_grid(affine_maps, [size, 3, side, side], False)
            chosen = rgb[torch.randint(len(rgb), (size,))]
            warped = torch.nn.functional.grid_sample(chosen, grid, padding_mode="border", align_corners=False)
            color_mixing = torch.eye(3) + 0.08 * torch.randn(size, 3, 3)
            recolored = torch.einsum("nij,njyx->nyxi", color_mixing, warped).clamp(0, 255).byte()
            described = fhd.transform(recolored)
            vectors[start : start + size] = cupy.asarray(
                described if described.is_cuda else described.numpy()
            )
    torch.cuda.empty_cache()
    return vectors


class Targets:
    """Has a method for each target, which yields rows of the work, what was measured, and the target."""

    def __init__(self, sample, profile):
        self.sample = sample
        self.choose = sample.choose
        self.profile = profile
        self.calls_to_profile = []

    def rows(self, names):
        """Yield the rows of some targets, then write the profile."""
        for name in names:
            yield from getattr(self, name)()
        # Profiling comes last, since the profiler slows every later launch.
        if self.profile:
            for work, function in self.calls_to_profile:
                self.write_profile(work, function)

    def device_images(self, count):
        """Return `count` of the images on the GPU."""
        return cupy.asarray(self.sample.images)[cupy.asarray(self.sample.shuffled(count))]

    def measure(self, work, function, units, target, check):
        """Time a call that does `units` of work, pass its result to `check`, and return its row.

        A wrong result keeps its time, and has the error in place of the target.
        """
        measured = ""
        try:
            result = function()
            seconds = median_seconds(function, *self.choose((0.3, 3), (0, 1)), gpu_seconds)
            _, measured, verdict = rate_row(work, seconds, units, target)
            check(result)
            assert bool((result == function()).all()), "a second run differs"
        except Exception as error:
            return work, measured, failure_cell(error)
        self.calls_to_profile.append((work, function))
        return work, measured, verdict

    def write_profile(self, work, function):
        """Append to the profile the time of a call's slowest kernels, then of its slowest host functions."""
        activity = getattr(torch.profiler.ProfilerActivity, TORCH_DEVICE.upper())
        with torch.profiler.profile(activities=[activity]) as device_profile:
            function()
            cupy.cuda.Device().synchronize()
        kernels = [kernel for kernel in device_profile.key_averages() if kernel.device_time_total]
        kernels.sort(key=lambda kernel: kernel.device_time_total, reverse=True)
        total_microseconds = sum(kernel.device_time_total for kernel in kernels)
        lines = [(total_microseconds, sum(kernel.count for kernel in kernels), f"in all: {work}")]
        lines += [(kernel.device_time_total, kernel.count, kernel.key) for kernel in kernels[:20]]
        host_profile = cProfile.Profile()
        host_profile.runcall(function)
        with self.profile.open("a") as file:
            for microseconds, n_launches, name in lines:
                print(f"{microseconds / 1e3:9.3f} ms {n_launches:5} {name[:80]}", file=file)
            pstats.Stats(host_profile, stream=file).strip_dirs().sort_stats("tottime").print_stats(14)

    def describing(self, layering="composite", count=16_384, target=200_000):
        """Time a descriptor, by default the default one, on images that are on the device and on the host."""
        images = self.device_images(self.choose(count, 1))
        fhd = functools.partial(fhdgpu.FHD, layering, on_empty="zeros")
        expected = fhd(device="cpu").transform(images[::8].get())
        for where, given, rate in ("the device", images, target), ("the host", images.get(), None):
            yield self.measure(
                f"`{layering}`, {len(images):,} images on {where}",
                functools.partial(fhd(device="cuda").transform, given),
                len(images),
                rate,
                lambda found: np.testing.assert_array_equal(cupy.asarray(found[::8]).get(), expected),
            )

    def segments(self):
        """Time the descriptor whose layers are segments."""
        return self.describing("segments", 4096, 15_000)

    def chi2(self):
        """Time χ² distances between two sets of vectors: exact, and within 1%."""
        x, y = (augmented_vectors(self.sample.images, self.choose(16_384, 4), seed) for seed in (0, 1))
        a, b = x[::999].get().astype(float)[:, None], y[::7].get().astype(float)
        expected = ((a - b) ** 2 / np.maximum(a + b, 1e-300)).sum(2)
        for how, options, target in ("exact", {}, 6e12), ("`rtol=0.01`", {"rtol": 0.01}, 3.7e13):
            rtol = options.get("rtol", 1e-5)
            yield self.measure(
                f"χ² terms, {how}, {len(x)}² × {x.shape[1]}",
                functools.partial(fhdgpu.chi2_distances, x, y, **options),
                len(x) * y.size,
                target,
                lambda found, rtol=rtol: np.testing.assert_allclose(found[::999, ::7].get(), expected, rtol),
            )

    def search(self):
        """Time exact search among a million rows. The queries come from images that gave no row."""
        images = self.sample.images
        is_stored = np.arange(len(images)) % 10 > 0
        rows = augmented_vectors(images[is_stored], self.choose(1_000_000, 30), 1)
        queries = augmented_vectors(images[~is_stored], self.choose(1000, 2), 2)
        index = fhdgpu.Index(rows, fhdgpu.FHD().metric)
        yield rate_row("preparing the index", gpu_seconds(index.prepare), len(rows), None)
        expected = np.argsort(index.distances(queries[:8]), axis=1, kind="stable")[:, :10]
        for count, target in (len(queries), 100_000), (1, 2000):
            yield self.measure(
                f"exact top 10 among {len(rows):,}, {count} at a time",
                lambda count=count: index.search(queries[:count]).ids,
                count,
                target,
                lambda found: np.testing.assert_array_equal(found[:8].get(), expected[: len(found)]),
            )
        times = [gpu_seconds(functools.partial(index.search, query[None])) for query in queries[:200]]
        yield rate_row(f"the median of {len(times)} single queries", np.median(times), 1, 2000)
        yield rate_row("the slowest of them", max(times), 1, None)

    def histograms(self):
        """Time the force histograms of label maps, whose layers are four levels of the green channel."""
        maps = self.device_images(self.choose(16_384, 2))[..., 1] // 64
        expected = histograms_of_maps(maps[::64].get(), "cpu")
        yield self.measure(
            f"histograms of 4 layers, {len(maps):,} maps",
            lambda: histograms_of_maps(maps, "cuda"),
            len(maps),
            1_000_000,
            lambda found: np.testing.assert_array_equal(found[::64].get(), expected),
        )

    def pairs(self):
        """Time the histograms of all pairs of 20 masks in 1280 × 720, for three forces and 360 directions."""
        masks = [frame_masks(seed, self.choose(20, 3)) for seed in range(self.choose(32, 2))]
        frames = cupy.asarray(self.sample.shrink(np.stack(masks)))
        expected = fhdgpu.pairwise_force_histograms(frames[0].get(), **FORCES, device="cpu")
        for count, target in (len(frames), 2500), (1, None):
            yield self.measure(
                f"all pairs of 20 masks, frames {count} at a time",
                functools.partial(fhdgpu.pairwise_force_histograms, frames[:count], **FORCES),
                count,
                target,
                lambda found: np.testing.assert_allclose(found[0].get(), expected, rtol=1e-9),
            )

    def extract(self):
        """Time `extract` from links to the sample's files, on the GPU and on all cores. `bench.jobs` checks it."""
        count = self.choose(36_000, 2)
        # The links must be on the files' own file system.
        with tempfile.TemporaryDirectory(dir=self.sample.folder.parent) as temporary:
            folder = Path(temporary, "images")
            folder.mkdir()
            for number, file in zip(range(count), itertools.cycle(self.sample.files)):
                (folder / f"{number}{file.suffix}").hardlink_to(file)
            store = Path(temporary, "store.fhd")
            for device, where, target in ("cuda", "the GPU", 20_000), ("cpu", "all cores", None):
                extract = functools.partial(fhdgpu.extract, store=store, descriptor=fhdgpu.FHD(device=device))
                extract(self.sample.files[:2])  # This loads the code.
                shutil.rmtree(store)
                seconds = wall_seconds(functools.partial(extract, folder))
                shutil.rmtree(store)
                yield rate_row(f"`extract`, {count:,} files, on {where}", seconds, count, target)


def main():
    """Print the rows of the targets that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Sample)
    parser.add_argument("targets", nargs="*", default=[*MAIN_TARGETS, *OTHER_TARGETS])
    parser.add_argument("--profile", type=Path, help="append where each call's time goes to this file")
    options = parser.parse_args()
    print_rows_and_exit(Targets(options.sample, options.profile).rows(options.targets))


if __name__ == "__main__":
    main()
