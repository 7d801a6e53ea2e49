import numpy as np
import pytest
from PIL import Image
from skimage import data

import fhdgpu
from fhdgpu.benchmark.workloads import frame
from fhdgpu.compat import hofpy

from .test_descriptors import relative_l1

PEER = "Matsakis's library"


def pair(kind, side):
    """Two uint8 masks that do not touch."""
    y, x = np.indices((side, side)) / side - 0.5
    if kind == "horses":
        horse = np.asarray(Image.fromarray(~data.horse()).resize((side * 9 // 20, side * 3 // 4)))
        a, b = np.zeros((2, side, side), bool)
        a[: len(horse), : horse.shape[1]], b[-len(horse) :, -horse.shape[1] :] = horse, horse[:, ::-1]
    elif kind == "disk in ring":
        a, b = np.hypot(x - 0.05, y) < 0.2, np.abs(np.hypot(x, y) - 0.42) < 0.07
    else:
        noise = np.random.default_rng(0).random((side, side)) < 0.5
        a, b = noise & (x < -0.02), noise & (x > 0.02)
    return a * np.uint8(255), b * np.uint8(255)


@pytest.mark.parametrize(
    ("kind", "side"),
    [("horses", 128), ("horses", 1024), ("disk in ring", 128), ("noise", 128), ("noise", 512)],
)
@pytest.mark.parametrize("force", [0, 2, "hybrid"])
def test_one_pair(compare, original, kind, side, force):
    a, b = pair(kind, side)
    assert relative_l1(fhdgpu.force_histogram(a, b, force=force), original.histogram(a, b, force)) < 0.02
    target = 2 if kind == "noise" else 15 if force else 20
    compare(
        f"{kind}, {side}², force {force}",
        lambda: fhdgpu.force_histogram(a, b, force=force),
        PEER,
        lambda: original.histogram(a, b, force),
        target,
    )


def test_hofpy(compare, original):
    a, b = pair("horses", 32)
    assert relative_l1(hofpy.F0Hist(a, b)[:-1], original.histogram(a, b)) < 0.06
    compare("`hofpy.F0Hist`, 32²", lambda: hofpy.F0Hist(a, b), PEER, lambda: original.histogram(a, b), 3)


def test_banner(compare, original):
    (a, b), forces = pair("horses", 256), np.linspace(-2, 4.2, 32).round(1).tolist()

    def peer():
        return [original.histogram(a, b, force) for force in forces]

    assert max(map(relative_l1, fhdgpu.force_histogram(a, b, force=forces), peer())) < 0.02
    compare(
        "a banner of 32 forces, 256²", lambda: fhdgpu.force_histogram(a, b, force=forces), PEER, peer, 100
    )


def test_all_pairs_of_a_frame(compare, original):
    masks, forces = frame(seed=7) * np.uint8(255), [0, 2, "hybrid"]

    def ours():
        return fhdgpu.pairwise_force_histograms(masks, force=forces, n_directions=360)

    assert relative_l1(ours()[0, 1, 0], original.histogram(masks[0], masks[1], 0, 360)) < 0.006
    compare(
        "all 190 pairs of 20 masks in 1280 × 720, three forces", ours, f"{PEER}, from 5 pairs",
        lambda: [original.histogram(masks[i], masks[i + 5], force, 360) for i in range(5) for force in forces],
        300, 5 / 190,
    )  # fmt: skip
