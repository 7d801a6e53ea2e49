"""Calls on NumPy arrays, from tiny to large, to check where `device="auto"` moves to a GPU."""

from functools import partial

import numpy as np

import fhdgpu
from fhdgpu import FHD


def ladder(pictures, masks, rows, smallest_only=False):
    """Yield each call's name, its size, and a function from a device to the call.

    `masks` are those of one frame, and `rows` are default descriptors.
    """
    indexes = {device: fhdgpu.Index(rows, FHD().metric, device=device) for device in ("cpu", "cuda", "auto")}
    photos = pictures[:: max(len(pictures) // 1024, 1)]

    def square(side):
        at = np.arange(side) * pictures.shape[1] // side
        return photos[:2, at][:, :, at]

    def plain(function, *args, **options):
        return lambda device: partial(function, *args, **options, device=device)

    def described(descriptor, *args, **options):
        return lambda n: (
            lambda device: partial(descriptor(*args, **options, device=device).transform, list(photos[:n]))
        )

    def searched(**options):
        return lambda n: lambda device: partial(indexes[device].search, rows[:n] * 1.1, **options)

    def matched(n):
        x = np.ascontiguousarray(rows[:n, : FHD("segments").metric.width])
        return lambda device: partial(FHD("segments", device=device).distances, x, matching="optimal")

    histogram = partial(plain, fhdgpu.force_histogram)
    for name, sizes, make in [
        (
            "`force_histogram`, side",
            (32, 512, 2048),
            lambda n: histogram(*square(n)[..., 1] > 60, force="hybrid"),
        ),
        ("memberships, side", (32, 256), lambda n: histogram(*square(n)[..., 1] / 255, force=0.5)),
        ("all pairs, masks", (2, 8, 20), lambda n: plain(fhdgpu.pairwise_force_histograms, masks[:n])),
        ("`pairwise_relations`, masks", (20,), lambda n: plain(fhdgpu.pairwise_relations, masks[:n])),
        ("`mean_shift`, side", (32, 128, 512), lambda n: plain(fhdgpu.mean_shift, square(n)[0])),
        ("`composite`, pictures", (1, 16, 128, 1024), described(FHD)),
        ("`segments`, pictures", (1, 4, 64), described(FHD, "segments")),
        ("`force='hybrid'`, pictures", (1, 16), described(FHD, force="hybrid")),
        ("`Compass`, pictures", (64,), described(fhdgpu.Compass)),
        ("`GFD`, pictures", (128,), described(fhdgpu.GFD)),
        ("`chi2_distances`, rows", (30, 300, 1000), lambda n: plain(fhdgpu.chi2_distances, rows[:n])),
        ("the same against all rows", (1, 16), lambda n: plain(fhdgpu.chi2_distances, rows[:n], rows)),
        ("optimal matching, rows", (30, 400), matched),
        (f"`search` among {len(rows):,}, queries", (1, 30, 300), searched()),
        ("the same in any pose, queries", (1, 30), searched(invariance="both")),
    ]:
        for size in [min(sizes[0], 4)] if smallest_only else sizes:
            yield name, size, make(size)
