"""Time a GPU on real images, beside the targets for an H100.

    python -m bench.targets DATA [histograms describing chi2 search pairs soft volumes extract auto] [--profile FILE]

What is timed by CUDA events is first checked against the CPU or brute force, and a second run. It needs PyTorch.
`--rehearse` makes every job tiny, to try this program on the emulator; its times then mean nothing.
"""

import argparse
import cProfile
import functools
import os
import pstats
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cupy
import numpy as np
import torch

import fhdgpu
from fhdgpu.backends import as_array, describe_device, devices, map_threads, time_call, to_host
from fhdgpu.benchmark import workloads
from fhdgpu.benchmark.inputs import frame_masks, softmax_pairs
from fhdgpu.images import read_mask

from .datasets import organs
from .gpu import TARGETS
from .ladder import ladder
from .measures import median_seconds, print_row
from .thresholds import Timing, best_threshold, estimate_of, slowdowns, threshold_for_starting

FORCES = {"force": [0, 2, "hybrid"], "n_directions": 360}
TORCH_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
#: A rehearsal keeps one pixel in this many along each axis.
REHEARSAL_STRIDE = 16
AUGMENTATION_BATCH = 8192


def to_cupy(data):
    """Return a CuPy array or a tensor as a CuPy array."""
    return cupy.asarray(as_array(data))


def to_tensor(array):
    """Return a CuPy array as a tensor; on the host, if this is the emulator."""
    return torch.from_dlpack(array) if TORCH_DEVICE == "cuda" else torch.from_numpy(array.get())


def verdict(rate, target):
    """Return the text of a target for a rate, and whether it is met. Without a target it is empty."""
    if not target:
        return ""
    return f"{target:,.0f}: {'met' if rate >= target else 'MISSED'}"


def rate_row(work, seconds, units, target):
    """Return the table's row for a call that does `units` of work in `seconds`."""
    rate = units / seconds
    return work, f"{rate:,.4g} a second; {seconds * 1e3:.3g} ms a call", verdict(rate, target)


def augmented_vectors(images, count, seed):
    """Return the default descriptor's vectors of random crops, rotations and color shifts of COIL's images.

    This does on the GPU what `bench.million` does on the CPU.
    """
    torch.manual_seed(seed)
    fhd = fhdgpu.FHD(on_empty="zeros")
    side = images.shape[1] * 7 // 8
    vectors = cupy.empty((count, fhd.metric.width), np.float32)
    with torch.device(TORCH_DEVICE):
        rgb = torch.as_tensor(images).permute(0, 3, 1, 2).float()
        alpha = 255 * (rgb.amax(1, True) > 45)  # COIL's background is darker than this.
        rgba = torch.cat([rgb, alpha], 1)
        for start in range(0, count, AUGMENTATION_BATCH):
            size = min(AUGMENTATION_BATCH, count - start)
            angle, scale, x, y = torch.rand(4, size)
            rotation = torch.polar(1 / (0.85 + 0.45 * scale), angle * 2 * np.pi)
            first_row = [rotation.real, -rotation.imag, 0.4 * x - 0.2]
            second_row = [rotation.imag, rotation.real, 0.4 * y - 0.2]
            affine_maps = torch.stack(first_row + second_row, 1).reshape(-1, 2, 3)
            grid = torch.nn.functional.affine_grid(affine_maps, [size, 4, side, side], False)
            chosen = rgba[torch.randint(len(rgba), (size,))]
            warped = torch.nn.functional.grid_sample(chosen, grid, align_corners=False)
            color_mixing = torch.eye(3) + 0.08 * torch.randn(size, 3, 3)
            recolored = torch.einsum("nij,njyx->nyxi", color_mixing, warped[:, :3]).clamp(0, 255).byte()
            vectors[start : start + size] = to_cupy(
                fhd.transform(fhdgpu.Masked(recolored, warped[:, 3] > 127))
            )
    torch.cuda.empty_cache()
    return vectors


class Targets:
    """Has a method for each of `TARGETS`, which yields rows of the work, what was measured, and the target."""

    def __init__(self, data, profile, is_rehearsal):
        self.data = data
        self.profile = profile
        self.is_rehearsal = is_rehearsal
        self.files = sorted(data.glob("coil-100/*.webp"))[: self.choose(None, 20)]
        self.images = self.subsample(np.stack(list(map_threads(fhdgpu.read_image, self.files))))
        self.calls_to_profile = []

    def choose(self, real, rehearsed):
        """Return the first value in a real run, and the second in a rehearsal."""
        return rehearsed if self.is_rehearsal else real

    def subsample(self, stack):
        """Return a stack of images or masks as it is, or made tiny for a rehearsal."""
        stride = self.choose(1, REHEARSAL_STRIDE)
        return np.ascontiguousarray(stack[:, ::stride, ::stride])

    def device_images(self, count):
        """Return `count` of the images on the GPU, shuffled by a prime stride and repeated as necessary."""
        return cupy.asarray(self.images)[cupy.arange(count) * 7919 % len(self.images)]

    def checked_seconds(self, work, function, check):
        """Pass a call's result to `check`, make sure that a second run repeats it, and return its median time."""
        result = function()
        check(result)
        assert bool((result == function()).all()), f"{work}: a second run differs"
        del result
        if self.profile:
            self.calls_to_profile.append((work, function))
        total_seconds, min_runs = self.choose((0.3, 3), (0, 1))
        return median_seconds(function, total_seconds, min_runs, functools.partial(time_call, "cuda"))

    def measure(self, work, function, units, target, check):
        """Check and time a call that does `units` of work, and return its row. `target` is a rate, or None."""
        return rate_row(work, self.checked_seconds(work, function, check), units, target)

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

    def histograms(self):
        """Time the force histograms of label maps, whose layers are four levels of the green channel."""
        maps = self.device_images(self.choose(16_384, 2))[..., 1] // 64
        expected = workloads.histograms_of_maps(maps[::64].get(), "cpu")
        yield self.measure(
            f"histograms of 4 layers, {len(maps):,} maps of 128², 180 directions",
            lambda: workloads.histograms_of_maps(maps, "cuda"),
            len(maps),
            1_000_000,
            lambda found: np.testing.assert_array_equal(found[::64].get(), expected),
        )

    def describing(self):
        """Time the default descriptor and `segments`, on images that are on the device and on the host."""
        for name, layering, count, target in (
            ("the default descriptor", fhdgpu.FHD().layering, 16_384, 200_000),
            ("`segments`", "segments", 4096, 15_000),
        ):
            images = self.device_images(self.choose(count, 1))
            expected = fhdgpu.FHD(layering, device="cpu").transform(images[::8].get())
            for where, given in ("the device", images), ("the host", images.get()):
                yield self.measure(
                    f"{name}, {len(images):,} images on {where}",
                    functools.partial(fhdgpu.FHD(layering, device="cuda").transform, given),
                    len(images),
                    target if given is images else None,
                    lambda found, expected=expected: np.testing.assert_array_equal(
                        to_host(found[::8]), expected
                    ),
                )

    def chi2(self):
        """Time χ² distances beside the same formula under `torch.compile`."""
        vectors = cupy.ascontiguousarray(augmented_vectors(self.images, self.choose(16_384, 4), 0)[:, :1800])
        expected = fhdgpu.chi2_distances(vectors[::999].get(), vectors.get(), device="cpu")
        tensor = to_tensor(vectors)
        formula = torch.compile(
            lambda a, b: ((a[:, None] - b) ** 2 / (a[:, None] + b).clamp_min(1e-30)).sum(2),
            backend=self.choose("inductor", "eager"),
        )

        def check(found):
            np.testing.assert_allclose(to_host(as_array(found[::999])), expected, rtol=1e-5)

        terms = len(vectors) * vectors.size
        peer = "χ² by `torch.compile`, in terms"
        peer_seconds = self.checked_seconds(
            peer, lambda: torch.cat([formula(batch, tensor) for batch in tensor.split(2048)]), check
        )
        yield rate_row(peer, peer_seconds, terms, None)
        n_rows, n_columns = vectors.shape
        work = f"`chi2_distances`, {n_rows} × {n_rows} × {n_columns}, in terms; the target is twice that"
        yield self.measure(
            work, lambda: fhdgpu.chi2_distances(vectors), terms, 2 * terms / peer_seconds, check
        )

    def search(self):
        """Time exact search among a million rows. The queries come from images that gave no row."""
        is_stored = np.arange(len(self.images)) % 10 > 0
        rows = augmented_vectors(self.images[is_stored], self.choose(1_000_000, 30), 1)
        queries = augmented_vectors(self.images[~is_stored], self.choose(1000, 2), 2)
        index = fhdgpu.Index(rows, fhdgpu.FHD().metric)
        expected = np.argsort(index.distances(queries[:20]), axis=1, kind="stable")[:, :10]
        for count, target in (len(queries), 10_000), (1, 1000):
            yield self.measure(
                f"exact top 10 among {len(rows):,}, {count} at a time",
                lambda count=count: index.search(queries[:count]).ids,
                count,
                target,
                lambda found: np.testing.assert_array_equal(found[:20].get(), expected[: len(found)]),
            )
        times = [time_call("cuda", functools.partial(index.search, query[None])) for query in queries[:200]]
        yield rate_row(f"the median of {len(times)} single queries", np.median(times), 1, 1000)
        yield rate_row("the slowest of them", max(times), 1, None)

    def pairs(self):
        """Time the histograms of all pairs in frames of Leeds's masks, in a batch and for one frame."""
        shapes = [read_mask(path) for path in sorted(self.data.glob("leeds-butterfly/masks/*/*.png"))]
        seeds = range(self.choose(32, 2))
        frames = cupy.asarray(
            np.stack([self.subsample(frame_masks(seed, self.choose(20, 3), shapes)) for seed in seeds])
        )
        expected = fhdgpu.pairwise_force_histograms(frames[0].get(), **FORCES, device="cpu")
        for count, target in (len(frames), 2500), (1, None):
            yield self.measure(
                f"all pairs of 20 masks in 1280 × 720, three forces, 360 directions; frames {count} at a time",
                functools.partial(fhdgpu.pairwise_force_histograms, frames[:count], **FORCES),
                count,
                target,
                lambda found: np.testing.assert_allclose(found[0].get(), expected, rtol=1e-9),
            )

    def soft(self):
        """Time soft pairs in CuPy, and with their gradients in PyTorch."""
        count, side = self.choose((1024, 128), (2, 8))
        masks = softmax_pairs(count, (side, side))
        expected = fhdgpu.force_histogram(*masks[:, :2].astype(float), device="cpu")

        def check(found):
            np.testing.assert_allclose(to_host(as_array(found[:2])), expected, atol=1e-4 * expected.max())

        work = f"{count:,} soft pairs of {side}²"
        a, b = cupy.asarray(masks)
        yield self.measure(
            f"{work}, in CuPy", functools.partial(fhdgpu.force_histogram, a, b), count, None, check
        )
        tensors = [torch.tensor(stack, device=TORCH_DEVICE, requires_grad=True) for stack in masks]

        def forward_and_backward():
            histograms = fhdgpu.force_histogram(*tensors)
            torch.autograd.grad(histograms.sum(), tensors)
            return histograms.detach()

        def loss_and_backward():
            losses = fhdgpu.relation_loss(*tensors, "left", reduction="none")
            torch.autograd.grad(losses.sum(), tensors)
            return losses.detach()

        losses = fhdgpu.relation_loss(*masks[:, :2], "left", reduction="none")
        yield self.measure(
            f"{work}, forward and backward in PyTorch", forward_and_backward, count, None, check
        )
        yield self.measure(
            "the same for `relation_loss`",
            loss_and_backward,
            count,
            None,
            lambda found: np.testing.assert_allclose(found[:2].cpu(), losses, atol=1e-4),
        )

    def volumes(self):
        """Time one pair of soft volumes, and all pairs of a label volume."""
        side = self.choose(96, 6)
        masks = softmax_pairs(1, (side,) * 3)[:, 0]
        label_volume = organs(*self.choose(((300, 512, 512), 30), ((20, 20, 20), 3)))
        histogram = fhdgpu.volume_force_histogram(*masks, device="cpu")
        table = fhdgpu.pairwise_volume_force_histograms(label_volume, ids=[1, 2, 3], device="cpu")
        yield self.measure(
            f"two soft volumes of {side}³",
            functools.partial(fhdgpu.volume_force_histogram, *cupy.asarray(masks)),
            1,
            None,
            lambda found: np.testing.assert_allclose(found.get(), histogram, atol=1e-4 * histogram.max()),
        )
        yield self.measure(
            f"all pairs of {label_volume.max()} organs in a label volume of {label_volume.shape}, from the host",
            functools.partial(fhdgpu.pairwise_volume_force_histograms, label_volume, device="cuda"),
            1,
            None,
            lambda found: np.testing.assert_allclose(found[:3, :3], table, atol=1e-4 * table.max()),
        )

    def extract(self):
        """Time `extract` by the clock, from files to a store, for COIL's files and for ten links to each."""
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "images")
            folder.mkdir()
            store = Path(temporary, "store.fhd")

            def add_files(numbers):
                for number in numbers:
                    file = folder / f"{number}.webp"
                    if number < len(self.files):
                        shutil.copy(self.files[number], file)
                    else:
                        file.hardlink_to(folder / f"{number % len(self.files)}.webp")

            def files_per_second(device):
                shutil.rmtree(store, ignore_errors=True)
                fhd = fhdgpu.FHD(device=device, **self.choose({}, {"max_side": 8, "object": "whole"}))
                start = time.perf_counter()
                count = len(fhdgpu.extract(folder, store, fhd))
                return count / (time.perf_counter() - start)

            def gpu_row(count, n_runs):
                rate = np.median([files_per_second("cuda") for _ in range(n_runs)])
                return (
                    f"`extract`, {count:,} files to the store",
                    f"{rate:,.0f} a second",
                    verdict(rate, 20_000),
                )

            few, many = self.choose((7200, 72_000), (1, 2))
            add_files(range(few))
            yield gpu_row(few, n_runs=3)
            cpu_rate = max(files_per_second("cpu") for _ in range(2))
            yield "the same on all cores instead", f"{cpu_rate:,.0f} a second", ""
            add_files(range(few, many))
            yield gpu_row(many, n_runs=1)

    def auto(self):
        """Time calls of many sizes on each device, and derive the two thresholds in `backends/devices.py`."""
        rows = augmented_vectors(self.images, self.choose(30_000, 30), 3).get()
        masks = self.subsample(frame_masks(0))
        timings = []
        for name, size, call in ladder(self.images, masks, rows, self.is_rehearsal):
            cpu, gpu, auto = (self.warm_seconds(call(device)) for device in ("cpu", "cuda", "auto"))
            timings.append(Timing(estimate_of(call("auto")), cpu, gpu))
            times = f"CPU {cpu * 1e3:.3g} ms, GPU {gpu * 1e3:.3g}, auto {auto * 1e3:.3g}"
            met = "met" if auto <= 2 * cpu else "MISSED"
            yield (
                f"{name} {size:,}",
                f"{times}; estimated {timings[-1].estimate * 1e3:.3g}",
                f"2 × the CPU's: {met}",
            )
        best = best_threshold(timings)
        for which, threshold in ("as it is", devices._WORTH_A_STARTED_GPU), ("as measured", best):
            factors = slowdowns(timings, threshold)
            summary = (
                f"calls take {np.exp(np.log(factors).mean()):.2f}× their best, {factors.max():.1f}× at worst"
            )
            yield f"`_WORTH_A_STARTED_GPU` {which}", f"{threshold:.3g} s: {summary}", ""

        seconds = dict(self.start_seconds())
        for how, taken in seconds.items():
            yield f"a new process describes one file on {how}", f"{taken:.2f} s", ""
        starting = threshold_for_starting(timings, seconds["the GPU"] - seconds["the CPU"])
        yield (
            "`_WORTH_STARTING_A_GPU` as it is; as measured",
            f"{devices._WORTH_STARTING_A_GPU:.3g} s; {starting:.3g} s",
            "",
        )

    def warm_seconds(self, call):
        """Return a call's median time by the clock, after a first run. A rehearsal runs it only once."""
        if self.is_rehearsal:
            return median_seconds(call, 0, 1)
        call()
        return median_seconds(call, 0.03, 3)

    def start_seconds(self):
        """Yield the time that a new process needs for one file: on a GPU with and without compiling, and on the CPU."""
        code = "import sys, fhdgpu; fhdgpu.FHD(device=sys.argv[1]).transform(sys.argv[2:])"
        gpu = self.choose("cuda", "cpu")  # a new process has no emulator
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"CUPY_CACHE_DIR": cache}
            for device, how in (gpu, "the GPU, compiling"), (gpu, "the GPU"), ("cpu", "the CPU"):
                command = [sys.executable, "-c", code, device, self.files[0]]
                yield (
                    how,
                    time_call("cpu", functools.partial(subprocess.run, command, check=True, env=variables)),
                )


def main():
    """Print the rows of the steps that the command line names, then write the profile."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("steps", nargs="*", default=TARGETS)
    parser.add_argument("--profile", type=Path, help="append where each call's time goes to this file")
    parser.add_argument("--rehearse", action="store_true", help="make every job tiny")
    options = parser.parse_args()
    targets = Targets(options.data, options.profile, options.rehearse)
    print(describe_device("cuda"), describe_device("cpu"), f"{len(targets.files)} images", sep="; ")
    for step in options.steps:
        for row in getattr(targets, step)():
            print_row(row)
    # Profiling comes last, since the profiler slows every later launch.
    for work, function in targets.calls_to_profile:
        targets.write_profile(work, function)


if __name__ == "__main__":
    main()
