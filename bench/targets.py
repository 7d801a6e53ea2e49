"""A GPU on real pictures, beside the targets for an H100.

    python -m bench.targets DATA [histograms describing chi2 search pairs extract auto start] [--profile FILE]

What is timed by CUDA events is first checked against the CPU or brute force, and a second run. It needs PyTorch.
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
from fhdgpu.backends import describe_device, map_threads, time_call, to_host
from fhdgpu.evaluation import workloads
from fhdgpu.images import read_mask

from .ladder import ladder
from .measures import median_seconds

FORCES = {"force": [0, 2, "hybrid"], "n_directions": 360}


def varied(pictures, count, seed):
    """Default descriptors of random crops, turns and color shifts, as in `bench.million` but on the GPU."""
    torch.manual_seed(seed)
    rgb = torch.as_tensor(pictures, device="cuda").permute(0, 3, 1, 2).float()
    sources, rows = torch.cat([rgb, 255 * (rgb.amax(1, True) > 45)], 1), cupy.empty((count, 1949), np.float32)
    for first in range(0, count, 8192):
        size = min(8192, count - first)
        angle, scale, x, y = torch.rand(4, size, device="cuda")
        turn = torch.polar(1 / (0.85 + 0.45 * scale), angle * 2 * np.pi)
        warp = torch.stack([turn.real, -turn.imag, 0.4 * x - 0.2, turn.imag, turn.real, 0.4 * y - 0.2], 1)
        grid = torch.nn.functional.affine_grid(warp.reshape(-1, 2, 3), [size, 4, 112, 112], False)
        chosen = sources[torch.randint(len(sources), (size,), device="cuda")]
        moved = torch.nn.functional.grid_sample(chosen, grid, align_corners=False)
        mixing = torch.eye(3, device="cuda") + 0.08 * torch.randn(size, 3, 3, device="cuda")
        images = torch.einsum("nij,njyx->nyxi", mixing, moved[:, :3]).clamp(0, 255).byte()
        described = fhdgpu.FHD(on_empty="zeros").transform(fhdgpu.Masked(images, moved[:, 3] > 127))
        rows[first : first + size] = cupy.from_dlpack(described)
    torch.cuda.empty_cache()
    return rows


class Targets:
    def __init__(self, data, profile):
        self.files, self.data, self.profile = sorted(data.glob("coil-100/*.webp")), data, profile
        self.timed = []
        self.pictures = np.stack(list(map_threads(fhdgpu.read_image, self.files)))

    def batch(self, count):
        return cupy.asarray(self.pictures)[cupy.arange(count) * 7919 % len(self.pictures)]

    def row(self, work, function, units, target, check):
        check(result := function())
        assert bool((result == function()).all()), f"{work}: a second run differs"
        del result
        seconds = median_seconds(function, 0.3, 3, functools.partial(time_call, "cuda"))
        if self.profile:
            self.timed.append((work, function))
        return work, f"{units / seconds:,.4g} a second; {seconds * 1e3:.3g} ms a call", target

    def explain(self, work, function):
        """The time of each kernel, then of the host's functions."""
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as kernels:
            function()
            torch.cuda.synchronize()
        times = sorted((one.device_time_total, one.count, one.key) for one in kernels.key_averages())
        times, host = [one for one in times[::-1] if one[0]], cProfile.Profile()
        host.runcall(function)
        with self.profile.open("a") as file:
            total = sum(one[0] for one in times), sum(one[1] for one in times), f"in all: {work}"
            for microseconds, count, name in total, *times[:20]:
                print(f"{microseconds / 1e3:9.3f} ms {count:5} {name[:80]}", file=file)
            pstats.Stats(host, stream=file).strip_dirs().sort_stats("tottime").print_stats(14)

    def histograms(self):
        maps = self.batch(16_384)[..., 1] // 64
        expected = workloads.histograms_of_maps(maps[::64].get(), "cpu")
        yield self.row(
            "histograms of 4 layers, 16,384 maps of 128², 180 directions",
            lambda: workloads.histograms_of_maps(maps, "cuda"),
            len(maps),
            "300,000",
            lambda found: np.testing.assert_array_equal(found[::64].get(), expected),
        )

    def describing(self):
        for method, count, target in ("quantiles", 16_384, "150,000"), ("segments", 4096, "15,000"):
            images = self.batch(count)
            expected = fhdgpu.FHD(method, device="cpu").transform(images[::8].get())
            for where, given in ("the device", images), ("the host", images.get()):
                yield self.row(
                    f"`{method}`, {count:,} pictures on {where}",
                    functools.partial(fhdgpu.FHD(method, device="cuda").transform, given),
                    count,
                    target if given is images else "",
                    lambda found, expected=expected: np.testing.assert_array_equal(
                        to_host(found[::8]), expected
                    ),
                )

    def chi2(self):
        x = cupy.ascontiguousarray(varied(self.pictures, 16_384, 0)[:, :1800])
        expected, terms = fhdgpu.chi2_distances(x[::999].get(), x.get(), device="cpu"), len(x) * x.size

        def check(found):
            np.testing.assert_allclose(cupy.from_dlpack(found)[::999].get(), expected, rtol=1e-5)

        work, tensor = "`chi2_distances`, 16384 × 16384 × 1800, in terms", torch.from_dlpack(x)
        yield self.row(work, lambda: fhdgpu.chi2_distances(x), terms, "3.5e+12", check)
        formula = torch.compile(
            lambda a, b: ((a[:, None] - b) ** 2 / (a[:, None] + b).clamp_min(1e-30)).sum(2)
        )
        yield self.row(
            "the same by `torch.compile`",
            lambda: torch.cat([formula(part, tensor) for part in tensor.split(2048)]),
            terms,
            "half of that",
            check,
        )

    def search(self):
        """The queries come from pictures that gave no row."""
        known = np.arange(len(self.pictures)) % 10 > 0
        x, queries = varied(self.pictures[known], 1_000_000, 1), varied(self.pictures[~known], 1000, 2)
        index = fhdgpu.Index(x, fhdgpu.FHD().metric)
        expected = cupy.argsort(fhdgpu.chi2_distances(queries[:20], x), axis=1)[:, :10].get()
        for count, target in (1000, "10,000"), (1, "2 ms"):
            yield self.row(
                f"exact top 10 among a million, {count} at a time",
                lambda count=count: index.search(queries[:count]).ids,
                count,
                target,
                lambda found: np.testing.assert_array_equal(found[:20].get(), expected[: len(found)]),
            )
        times = [time_call("cuda", functools.partial(index.search, query[None])) for query in queries[:200]]
        yield (
            "200 such single queries",
            f"median {np.median(times) * 1e3:.3g} ms, worst {max(times) * 1e3:.3g}",
            "2 ms",
        )

    def pairs(self):
        shapes = [read_mask(path) for path in sorted(self.data.glob("leeds-butterfly/masks/*/*.png"))]
        frames = cupy.asarray(np.stack([workloads.frame(seed, shapes=shapes) for seed in range(32)]))
        expected = fhdgpu.pairwise_force_histograms(frames[0].get(), **FORCES, device="cpu")
        for count in 32, 1:
            yield self.row(
                f"all pairs of 20 masks in 1280 × 720, three forces, 360 directions; frames {count} at a time",
                functools.partial(fhdgpu.pairwise_force_histograms, frames[:count], **FORCES),
                count,
                "1,000",
                lambda found: np.testing.assert_allclose(found[0].get(), expected, rtol=1e-9),
            )

    def extract(self):
        with tempfile.TemporaryDirectory() as folder:
            pictures, store = Path(folder, "pictures"), Path(folder, "store.fhd")
            pictures.mkdir()

            def extract(device):
                shutil.rmtree(store, ignore_errors=True)
                start = time.perf_counter()
                count = len(fhdgpu.extract(pictures, store, fhdgpu.FHD(device=device)))
                return count / (time.perf_counter() - start)

            for first, count in (0, 7200), (7200, 72_000):
                for i in range(first, count):
                    if i < len(self.files):
                        shutil.copy(self.files[i], pictures / f"{i}.webp")
                    else:
                        (pictures / f"{i}.webp").hardlink_to(pictures / f"{i % len(self.files)}.webp")
                rate = np.median([extract("cuda") for _ in range(1 if first else 3)])
                yield f"`extract`, {count:,} files to the store", f"{rate:,.0f} a second", "15,000"
                if not first:
                    yield (
                        "the same on all cores instead",
                        f"{max(extract('cpu'), extract('cpu')):,.0f} a second",
                        "",
                    )

    def auto(self):
        rows = varied(self.pictures, 30_000, 3).get()
        for name, size, call in ladder(self.pictures, rows):
            cpu, gpu, auto = (
                median_seconds(call(device), 0.03, 3) * 1e3 for device in ("cpu", "cuda", "auto")
            )
            times = f"CPU {cpu:.3g} ms, GPU {gpu:.3g}, auto {auto:.3g}: {auto / cpu:.2f}×"
            yield f"{name} {size:,}", times, "2× at most"

    def start(self):
        code = "import sys, fhdgpu; fhdgpu.FHD(device=sys.argv[1]).transform(sys.argv[2:])"
        with tempfile.TemporaryDirectory() as cache:
            variables = os.environ | {"CUPY_CACHE_DIR": cache}
            for device, how in ("cuda", "the GPU, compiling"), ("cuda", "the GPU"), ("cpu", "the CPU"):
                command = [sys.executable, "-c", code, device, self.files[0]]
                seconds = time_call(
                    "cpu", functools.partial(subprocess.run, command, check=True, env=variables)
                )
                yield f"a new process describes one file on {how}", f"{seconds:.2f} s", ""


STEPS = ["histograms", "describing", "chi2", "search", "pairs", "extract", "auto", "start"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("steps", nargs="*", default=STEPS)
    parser.add_argument("--profile", type=Path, help="append where each call's time goes to this file")
    options = parser.parse_args()
    targets = Targets(options.data, options.profile)
    print(describe_device("cuda"), describe_device("cpu"), f"{len(targets.files)} pictures", sep="; ")
    for step in options.steps:
        for row in getattr(targets, step)():
            print("|", " | ".join(row), "|", flush=True)
    for call in targets.timed:  # last, since the profiler slows every later launch
        targets.explain(*call)


if __name__ == "__main__":
    main()
