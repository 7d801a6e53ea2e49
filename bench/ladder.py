"""Calls on NumPy arrays, from tiny to large, to check at which size `device="auto"` moves to a GPU."""

from functools import partial

import numpy as np

import fhdgpu
from fhdgpu import FHD


def ladder(images, masks, vectors, smallest_only=False):
    """Yield each call's name, its size, and a function that takes a device and returns the call.

    `images` is a stack of RGB images, `masks` are those of one frame, and `vectors` are the default
    descriptor's. With `smallest_only`, each call has one tiny size.
    """
    indexes = {
        device: fhdgpu.Index(vectors, FHD().metric, device=device) for device in ("cpu", "cuda", "auto")
    }
    images = images[:: max(len(images) // 1024, 1)]

    def two_images(side):
        """Return the first two images, scaled to `side` by their nearest pixels."""
        nearest = np.arange(side) * images.shape[1] // side
        return images[:2, nearest][:, :, nearest]

    # Each of these returns a call, ready to time, for a size and a device.
    def crisp_pair(side, device):
        a, b = two_images(side)[..., 1] > 60
        return partial(fhdgpu.force_histogram, a, b, force="hybrid", device=device)

    def soft_pair(side, device):
        a, b = two_images(side)[..., 1] / 255
        return partial(fhdgpu.force_histogram, a, b, force=0.5, device=device)

    def on_masks(function, n_masks, device):
        return partial(function, masks[:n_masks], device=device)

    def mean_shift(side, device):
        return partial(fhdgpu.mean_shift, two_images(side)[0], device=device)

    def describe(descriptor_class, n_images, device, **settings):
        return partial(descriptor_class(**settings, device=device).transform, list(images[:n_images]))

    def chi2(n_rows, device, others=None):
        return partial(fhdgpu.chi2_distances, vectors[:n_rows], others, device=device)

    def optimal_matching(n_rows, device):
        fhd = FHD("segments", device=device)
        rows = np.ascontiguousarray(vectors[:n_rows, : fhd.metric.width])
        return partial(fhd.distances, rows, matching="optimal")

    def search(n_queries, device, **options):
        queries = 1.1 * vectors[:n_queries]  # near stored rows, but not equal to them
        return partial(indexes[device].search, queries, **options)

    calls = [
        ("`force_histogram`, side", (32, 512, 2048), crisp_pair),
        ("memberships, side", (32, 256), soft_pair),
        ("all pairs, masks", (2, 8, 20), partial(on_masks, fhdgpu.pairwise_force_histograms)),
        ("`pairwise_relations`, masks", (20,), partial(on_masks, fhdgpu.pairwise_relations)),
        ("`mean_shift`, side", (32, 128, 512), mean_shift),
        ("`composite`, images", (1, 16, 128, 1024), partial(describe, FHD)),
        ("`segments`, images", (1, 4, 64), partial(describe, FHD, layering="segments")),
        ("`force='hybrid'`, images", (1, 16), partial(describe, FHD, force="hybrid")),
        ("`Compass`, images", (64,), partial(describe, fhdgpu.Compass)),
        ("`GFD`, images", (128,), partial(describe, fhdgpu.GFD)),
        ("`chi2_distances`, rows", (30, 300, 1000), chi2),
        ("the same against all rows", (1, 16), partial(chi2, others=vectors)),
        ("optimal matching, rows", (30, 400), optimal_matching),
        (f"`search` among {len(vectors):,}, queries", (1, 30, 300), search),
        ("the same in any pose, queries", (1, 30), partial(search, invariance="both")),
    ]
    for name, sizes, make_call in calls:
        if smallest_only:
            sizes = [min(sizes[0], 4)]
        for size in sizes:
            yield name, size, partial(make_call, size)
