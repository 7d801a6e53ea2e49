"""A GPU on real pictures, beside the targets for an H100.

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
from fhdgpu.benchmark.soft_masks import softmax_pairs
from fhdgpu.images import read_mask

from .datasets import organs
from .gpu import TARGETS
from .ladder import ladder
from .measures import median_seconds
from .thresholds import Timing, best_threshold, estimate_of, slowdowns, threshold_for_starting

FORCES = {"force": [0, 2, "hybrid"], "n_directions": 360}
TORCH_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
#: A rehearsal keeps one pixel in this many along each axis.
REHEARSAL_STRIDE = 16


def to_cupy(data):
    return cupy.asarray(as_array(data))


def to_tensor(array):
    return torch.from_dlpack(array) if TORCH_DEVICE == "cuda" else torch.from_numpy(array.get())


def verdict(rate, target):
    """Return the text of a target for a rate, and whether it is met."""
    return f"{target:,.0f}: {'met' if rate >= target else 'MISSED'}" if target else ""


def varied(pictures, count, seed):
    """Return default descriptors of random crops, turns and color shifts, as in `bench.million` but on the GPU."""
    torch.manual_seed(seed)
    fhd = fhdgpu.FHD(on_empty="zeros")
    side = pictures.shape[1] * 7 // 8
    rows = cupy.empty((count, fhd.metric.width), np.float32)
    with torch.device(TORCH_DEVICE):
        rgb = torch.as_tensor(pictures).permute(0, 3, 1, 2).float()
        sources = torch.cat([rgb, 255 * (rgb.amax(1, True) > 45)], 1)
        for first in range(0, count, 8192):
            size = min(8192, count - first)
            angle, scale, x, y = torch.rand(4, size)
            turn = torch.polar(1 / (0.85 + 0.45 * scale), angle * 2 * np.pi)
            warp = torch.stack([turn.real, -turn.imag, 0.4 * x - 0.2, turn.imag, turn.real, 0.4 * y - 0.2], 1)
            grid = torch.nn.functional.affine_grid(warp.reshape(-1, 2, 3), [size, 4, side, side], False)
            chosen = sources[torch.randint(len(sources), (size,))]
            moved = torch.nn.functional.grid_sample(chosen, grid, align_corners=False)
            mixing = torch.eye(3) + 0.08 * torch.randn(size, 3, 3)
            images = torch.einsum("nij,njyx->nyxi", mixing, moved[:, :3]).clamp(0, 255).byte()
            rows[first : first + size] = to_cupy(fhd.transform(fhdgpu.Masked(images, moved[:, 3] > 127)))
    torch.cuda.empty_cache()
    return rows


class Targets:
    """Each step yields rows of the work, what was measured, and the target."""

    def __init__(self, data, profile, is_rehearsal):
        self.data = data
        self.profile = profile
        self.is_rehearsal = is_rehearsal
        self.stride = self.size(1, REHEARSAL_STRIDE)
        self.files = sorted(data.glob("coil-100/*.webp"))[: self.size(None, 20)]
        self.pictures = self.shrunk(np.stack(list(map_threads(fhdgpu.read_image, self.files))))
        self.timed = []

    def size(self, real, rehearsed):
        return rehearsed if self.is_rehearsal else real

    def shrunk(self, stack):
        return np.ascontiguousarray(stack[:, :: self.stride, :: self.stride])

    def batch(self, count):
        return cupy.asarray(self.pictures)[cupy.arange(count) * 7919 % len(self.pictures)]

    def seconds_of(self, work, function, check):
        """Check a call's result, and return its median time."""
        result = function()
        check(result)
        assert bool((result == function()).all()), f"{work}: a second run differs"
        del result
        if self.profile:
            self.timed.append((work, function))
        return median_seconds(function, *self.size((0.3, 3), (0, 1)), functools.partial(time_call, "cuda"))

    def row(self, work, function, units, target, check):
        return self.row_of(work, self.seconds_of(work, function, check), units, target)

    def row_of(self, work, seconds, units, target):
        return (
            work,
            f"{units / seconds:,.4g} a second; {seconds * 1e3:.3g} ms a call",
            verdict(units / seconds, target),
        )

    def explain(self, work, function):
        """Append the time of each kernel, then of the host's functions, to the profile."""
        activity = getattr(torch.profiler.ProfilerActivity, TORCH_DEVICE.upper())
        with torch.profiler.profile(activities=[activity]) as kernels:
            function()
            cupy.cuda.Device().synchronize()
        times = sorted((one.device_time_total, one.count, one.key) for one in kernels.key_averages())
        times = [one for one in times[::-1] if one[0]]
        host = cProfile.Profile()
        host.runcall(function)
        with self.profile.open("a") as file:
            total = sum(one[0] for one in times), sum(one[1] for one in times), f"in all: {work}"
            for microseconds, count, name in total, *times[:20]:
                print(f"{microseconds / 1e3:9.3f} ms {count:5} {name[:80]}", file=file)
            pstats.Stats(host, stream=file).strip_dirs().sort_stats("tottime").print_stats(14)

    def histograms(self):
        maps = self.batch(self.size(16_384, 2))[..., 1] // 64
        expected = workloads.histograms_of_maps(maps[::64].get(), "cpu")
        yield self.row(
            f"histograms of 4 layers, {len(maps):,} maps of 128², 180 directions",
            lambda: workloads.histograms_of_maps(maps, "cuda"),
            len(maps),
            1_000_000,
            lambda found: np.testing.assert_array_equal(found[::64].get(), expected),
        )

    def describing(self):
        for name, layering, count, target in (
            ("the default descriptor", fhdgpu.FHD().layering, 16_384, 200_000),
            ("`segments`", "segments", 4096, 15_000),
        ):
            images = self.batch(self.size(count, 1))
            expected = fhdgpu.FHD(layering, device="cpu").transform(images[::8].get())
            for where, given in ("the device", images), ("the host", images.get()):
                yield self.row(
                    f"{name}, {len(images):,} pictures on {where}",
                    functools.partial(fhdgpu.FHD(layering, device="cuda").transform, given),
                    len(images),
                    target if given is images else None,
                    lambda found, expected=expected: np.testing.assert_array_equal(
                        to_host(found[::8]), expected
                    ),
                )

    def chi2(self):
        x = cupy.ascontiguousarray(varied(self.pictures, self.size(16_384, 4), 0)[:, :1800])
        expected = fhdgpu.chi2_distances(x[::999].get(), x.get(), device="cpu")
        tensor = to_tensor(x)
        formula = torch.compile(
            lambda a, b: ((a[:, None] - b) ** 2 / (a[:, None] + b).clamp_min(1e-30)).sum(2),
            backend=self.size("inductor", "eager"),
        )

        def check(found):
            np.testing.assert_allclose(to_host(as_array(found[::999])), expected, rtol=1e-5)

        terms = len(x) * x.size
        peer = "χ² by `torch.compile`, in terms"
        peer_seconds = self.seconds_of(
            peer, lambda: torch.cat([formula(part, tensor) for part in tensor.split(2048)]), check
        )
        yield self.row_of(peer, peer_seconds, terms, None)
        work = f"`chi2_distances`, {len(x)} × {len(x)} × {x.shape[1]}, in terms; the target is twice that"
        yield self.row(work, lambda: fhdgpu.chi2_distances(x), terms, 2 * terms / peer_seconds, check)

    def search(self):
        """The queries come from pictures that gave no row."""
        known = np.arange(len(self.pictures)) % 10 > 0
        x = varied(self.pictures[known], self.size(1_000_000, 30), 1)
        queries = varied(self.pictures[~known], self.size(1000, 2), 2)
        index = fhdgpu.Index(x, fhdgpu.FHD().metric)
        expected = np.argsort(index.distances(queries[:20]), axis=1, kind="stable")[:, :10]
        for count, target in (len(queries), 10_000), (1, 1000):
            yield self.row(
                f"exact top 10 among {len(x):,}, {count} at a time",
                lambda count=count: index.search(queries[:count]).ids,
                count,
                target,
                lambda found: np.testing.assert_array_equal(found[:20].get(), expected[: len(found)]),
            )
        times = [time_call("cuda", functools.partial(index.search, query[None])) for query in queries[:200]]
        yield self.row_of(f"the median of {len(times)} single queries", np.median(times), 1, 1000)
        yield self.row_of("the slowest of them", max(times), 1, None)

    def pairs(self):
        shapes = [read_mask(path) for path in sorted(self.data.glob("leeds-butterfly/masks/*/*.png"))]
        seeds = range(self.size(32, 2))
        frames = cupy.asarray(
            np.stack([self.shrunk(workloads.frame(seed, self.size(20, 3), shapes)) for seed in seeds])
        )
        expected = fhdgpu.pairwise_force_histograms(frames[0].get(), **FORCES, device="cpu")
        for count, target in (len(frames), 2500), (1, None):
            yield self.row(
                f"all pairs of 20 masks in 1280 × 720, three forces, 360 directions; frames {count} at a time",
                functools.partial(fhdgpu.pairwise_force_histograms, frames[:count], **FORCES),
                count,
                target,
                lambda found: np.testing.assert_allclose(found[0].get(), expected, rtol=1e-9),
            )

    def soft(self):
        count, side = self.size((1024, 128), (2, 8))
        masks = softmax_pairs(count, (side, side))
        expected = fhdgpu.force_histogram(*masks[:, :2].astype(float), device="cpu")

        def check(found):
            np.testing.assert_allclose(to_host(as_array(found[:2])), expected, atol=1e-4 * expected.max())

        work = f"{count:,} soft pairs of {side}²"
        a, b = cupy.asarray(masks)
        yield self.row(
            f"{work}, in CuPy", functools.partial(fhdgpu.force_histogram, a, b), count, None, check
        )
        tensors = [torch.tensor(own, device=TORCH_DEVICE, requires_grad=True) for own in masks]

        def forward_and_backward():
            histograms = fhdgpu.force_histogram(*tensors)
            torch.autograd.grad(histograms.sum(), tensors)
            return histograms.detach()

        def loss_and_backward():
            losses = fhdgpu.relation_loss(*tensors, "left", reduction="none")
            torch.autograd.grad(losses.sum(), tensors)
            return losses.detach()

        losses = fhdgpu.relation_loss(*masks[:, :2], "left", reduction="none")
        yield self.row(f"{work}, forward and backward in PyTorch", forward_and_backward, count, None, check)
        yield self.row(
            "the same for `relation_loss`",
            loss_and_backward,
            count,
            None,
            lambda found: np.testing.assert_allclose(found[:2].cpu(), losses, atol=1e-4),
        )

    def volumes(self):
        side = self.size(96, 6)
        masks = softmax_pairs(1, (side,) * 3)[:, 0]
        labels = organs(*self.size(((300, 512, 512), 30), ((20, 20, 20), 3)))
        histogram = fhdgpu.volume_force_histogram(*masks, device="cpu")
        table = fhdgpu.pairwise_volume_force_histograms(labels, ids=[1, 2, 3], device="cpu")
        yield self.row(
            f"two soft volumes of {side}³",
            functools.partial(fhdgpu.volume_force_histogram, *cupy.asarray(masks)),
            1,
            None,
            lambda found: np.testing.assert_allclose(found.get(), histogram, atol=1e-4 * histogram.max()),
        )
        yield self.row(
            f"all pairs of {labels.max()} organs in a label volume of {labels.shape}, from the host",
            functools.partial(fhdgpu.pairwise_volume_force_histograms, labels, device="cuda"),
            1,
            None,
            lambda found: np.testing.assert_allclose(found[:3, :3], table, atol=1e-4 * table.max()),
        )

    def extract(self):
        with tempfile.TemporaryDirectory() as folder:
            pictures, store = Path(folder, "pictures"), Path(folder, "store.fhd")
            pictures.mkdir()

            def rate_on(device):
                shutil.rmtree(store, ignore_errors=True)
                fhd = fhdgpu.FHD(device=device, **self.size({}, {"max_side": 8, "object": "whole"}))
                start = time.perf_counter()
                count = len(fhdgpu.extract(pictures, store, fhd))
                return count / (time.perf_counter() - start)

            few, many = self.size((7200, 72_000), (1, 2))
            for first, count in (0, few), (few, many):
                for i in range(first, count):
                    if i < len(self.files):
                        shutil.copy(self.files[i], pictures / f"{i}.webp")
                    else:
                        (pictures / f"{i}.webp").hardlink_to(pictures / f"{i % len(self.files)}.webp")
                rate = np.median([rate_on("cuda") for _ in range(1 if first else 3)])
                yield (
                    f"`extract`, {count:,} files to the store",
                    f"{rate:,.0f} a second",
                    verdict(rate, 20_000),
                )
                if not first:
                    yield (
                        "the same on all cores instead",
                        f"{max(rate_on('cpu'), rate_on('cpu')):,.0f} a second",
                        "",
                    )

    def auto(self):
        """Time calls of many sizes on each device, and derive the two thresholds in `backends/devices.py`."""
        rows = varied(self.pictures, self.size(30_000, 30), 3).get()
        masks = self.shrunk(workloads.frame(0))
        timings = []
        for name, size, call in ladder(self.pictures, masks, rows, self.is_rehearsal):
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
            losses = slowdowns(timings, threshold)
            summary = (
                f"calls take {np.exp(np.log(losses).mean()):.2f}× their best, {losses.max():.1f}× at worst"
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
        if self.is_rehearsal:
            return median_seconds(call, 0, 1)
        call()
        return median_seconds(call, 0.03, 3)

    def start_seconds(self):
        code = "import sys, fhdgpu; fhdgpu.FHD(device=sys.argv[1]).transform(sys.argv[2:])"
        gpu = self.size("cuda", "cpu")  # a new process has no emulator
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"CUPY_CACHE_DIR": cache}
            for device, how in (gpu, "the GPU, compiling"), (gpu, "the GPU"), ("cpu", "the CPU"):
                command = [sys.executable, "-c", code, device, self.files[0]]
                yield (
                    how,
                    time_call("cpu", functools.partial(subprocess.run, command, check=True, env=variables)),
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("steps", nargs="*", default=TARGETS)
    parser.add_argument("--profile", type=Path, help="append where each call's time goes to this file")
    parser.add_argument("--rehearse", action="store_true", help="make every job tiny")
    options = parser.parse_args()
    targets = Targets(options.data, options.profile, options.rehearse)
    print(describe_device("cuda"), describe_device("cpu"), f"{len(targets.files)} pictures", sep="; ")
    for step in options.steps:
        for row in getattr(targets, step)():
            print("|", " | ".join(row), "|", flush=True)
    for call in targets.timed:  # last, since the profiler slows every later launch
        targets.explain(*call)


if __name__ == "__main__":
    main()
