"""This script launches every kernel on small, awkward inputs, for a sanitizer to watch.

On the emulator, it prints the kernels' names.
"""

import numpy as np
import pytest

import fhdgpu
from fhdgpu.descriptors import METHODS, from_settings
from tests import conftest, emulator, pictures
from tests.search.conftest import use_the_bound_always

rng = np.random.default_rng(0)

# Descriptors.
images = [pictures.specimen(rng, 13), fhdgpu.Masked(pictures.patches(rng, 1, 9), np.ones((1, 9)))]
for method in METHODS:
    if method == "palette":
        continue  # It needs fitting, and has no kernel of its own.
    settings = {"method": method, "max_side": 9}
    if method in ("composite", "quantiles", "segments", "levels"):
        settings["n_directions"] = 6
    from_settings(settings, device="cuda").transform(images)

fhdgpu.FHD("levels", n_directions=6, force=0.5, normalization="minmax", device="cuda").transform(images)

# Forces and relations.
labels = rng.integers(0, 3, (7, 9))
fhdgpu.pairwise_force_histograms(labels, kind="labels", n_directions=6, force=["hybrid", 1], device="cuda")
fhdgpu.pairwise_force_histograms([labels == 1, labels == 2], n_directions=6, device="cuda")
fhdgpu.force_histogram(labels / 2, n_directions=6, force="hybrid", device="cuda")
fhdgpu.relate(labels == 1, labels == 2, n_directions=6, device="cuda")
for mask in labels == 1, labels / 2:
    fhdgpu.enlacement(mask, labels == 2, n_directions=3, device="cuda")

# Distances and search.
rows = rng.random((9, 36), np.float32)
index = fhdgpu.Index(rows, fhdgpu.FHD(fhdgpu.Segments(3), n_directions=6).metric, device="cuda")
index.search(rows, 2)
index.search(rows[:2], 2, invariance="mode")
index.search(rows[:2], 2, invariance="mirror")
for count in (1, 9, 33):
    fhdgpu.chi2_distances(rng.random((count, 36), np.float32), rows, device="cuda")
index.search(rows[:1], 2, matching="optimal")
fhdgpu.chi2_distances(rows, rtol=0.01, device="cuda")
fhdgpu.chi2_features(rows, device="cuda")
with pytest.MonkeyPatch.context() as patch:
    use_the_bound_always(patch)
    rows = rng.random((20, 520), np.float32)
    for count in (1, 2):
        fhdgpu.Index(rows, device="cuda").search(rows[:count], 1)
        fhdgpu.Index(rows[:, :37] - 0.5, "cosine", device="cuda").search(rows[:count, :37], 1)
if conftest.EMULATED:
    print(*set(emulator.kernels.launched))
