"""Force histograms of crisp masks beside Matsakis's library: their agreement, and their speed."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

import fhdgpu
from fhdgpu.benchmark.inputs import frame_masks
from fhdgpu.compat import fhd, hofpy

from .recognition import force_histogram_errors
from .test_descriptors import relative_l1

PEER = "Matsakis's library"


def pair(kind, side):
    """Return two square uint8 masks of 0 and 255 that do not touch: horses, disk in ring, thin lines or noise."""
    y, x = np.indices((side, side)) / side - 0.5
    if kind == "horses":
        horse = np.asarray(Image.fromarray(~data.horse()).resize((side * 9 // 20, side * 3 // 4)))
        height, width = horse.shape
        a, b = np.zeros((2, side, side), bool)
        a[:height, :width] = horse
        b[-height:, -width:] = horse[:, ::-1]
    elif kind == "disk in ring":
        a = np.hypot(x - 0.05, y) < 0.2
        b = np.abs(np.hypot(x, y) - 0.42) < 0.07
    elif kind == "thin lines":
        a = np.eye(side, dtype=bool)
        b = np.eye(side, k=side // 3, dtype=bool)
    else:
        noise = np.random.default_rng(0).random((side, side)) < 0.5
        a = noise & (x < -0.02)
        b = noise & (x > 0.02)
    return a * np.uint8(255), b * np.uint8(255)


def test_histograms_agree_with_the_saved_results_of_the_library(request):
    folder = request.config.option.data
    if folder is None:
        pytest.skip("the saved results are absent: give --data DIR, with reference/ in it")
    errors = force_histogram_errors(folder)
    assert np.max(errors) < 0.006


@pytest.mark.parametrize("force", [-1, 0, 0.5, 1, 2, 3, "hybrid"])
@pytest.mark.parametrize("kind", ["horses", "disk in ring", "noise"])
@pytest.mark.parametrize(("side", "tolerance"), [(128, 0.02), (512, 0.006)])
def test_histograms_agree_with_the_library(original, kind, force, side, tolerance):
    # The two draw digital lines a little differently, which matters less for larger objects.
    a, b = pair(kind, side)
    assert relative_l1(fhdgpu.force_histogram(a, b, force=force), original.histogram(a, b, force)) < tolerance


@pytest.mark.parametrize("force", [0, "hybrid"])  # With overlap, the library gives NaN for r = 0.5.
@pytest.mark.parametrize("shift", [0, 20])
def test_histograms_of_overlapping_objects_agree_with_the_library(original, force, shift):
    a, _ = pair("horses", 256)
    b = np.roll(a, shift, axis=1)
    assert relative_l1(fhdgpu.force_histogram(a, b, force=force), original.histogram(a, b, force)) < 0.006


@pytest.mark.parametrize(
    ("kind", "side"),
    [("horses", 128), ("horses", 1024), ("disk in ring", 128), ("noise", 128), ("noise", 512)],
)
@pytest.mark.parametrize("force", [0, 2, "hybrid"])
def test_one_pair(compare, original, kind, side, force):
    a, b = pair(kind, side)

    def ours():
        return fhdgpu.force_histogram(a, b, force=force)

    def peer():
        return original.histogram(a, b, force)

    assert relative_l1(ours(), peer()) < 0.02
    compare(f"{kind}, {side}², force {force}", ours, PEER, peer, 35 if force else 50)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("force_histogram", fhdgpu.force_histogram),
        ("hofpy.F0Hist", hofpy.F0Hist),
        ("fhd.fhistogram", fhd.fhistogram),
    ],
)
def test_one_tiny_pair(compare, original, name, function):
    a, b = pair("horses", 16)
    assert relative_l1(function(a, b)[:180], original.histogram(a, b)) < 0.1
    compare(f"`{name}`, horses, 16²", lambda: function(a, b), PEER, lambda: original.histogram(a, b), 2)


@pytest.mark.parametrize("force", ["hybrid", 0.5])
@pytest.mark.parametrize("method", ["composite", "quantiles"])
@pytest.mark.parametrize("kind", ["12 × 128²", "noise, 256²"])
def test_a_descriptor_with_another_force(compare, photographs, kind, method, force):
    # The target is at most six times as long as with the constant force.
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    images = [noise] if kind.startswith("noise") else photographs(128, 12)
    descriptor = fhdgpu.FHD(method, force=force)
    constant = fhdgpu.FHD(method)
    constant.transform(images)  # so that it is compiled before it is timed
    compare(
        f"`{method}` with force {force}, {kind}",
        lambda: descriptor.transform(images),
        "the same with force 0",
        lambda: constant.transform(images),
        round(1 / 6, 2),
    )


def test_a_banner_of_forces(compare, original):
    a, b = pair("horses", 256)
    forces = np.linspace(-2, 4.2, 32).round(1).tolist()

    def ours():
        return fhdgpu.force_histogram(a, b, force=forces)

    def peer():
        return [original.histogram(a, b, force) for force in forces]

    assert max(map(relative_l1, ours(), peer())) < 0.02
    compare("a banner of 32 forces, 256²", ours, PEER, peer, 100)


def test_all_pairs_of_a_frame(compare, original):
    masks = frame_masks(seed=7) * np.uint8(255)
    forces = [0, 2, "hybrid"]

    def ours():
        return fhdgpu.pairwise_force_histograms(masks, force=forces, n_directions=360)

    def peer_on_five_pairs():
        return [original.histogram(masks[i], masks[i + 5], force, 360) for i in range(5) for force in forces]

    assert relative_l1(ours()[0, 1, 0], original.histogram(masks[0], masks[1], 0, 360)) < 0.006
    work = "all 190 pairs of 20 masks in 1280 × 720, three forces"
    compare(work, ours, f"{PEER}, from 5 pairs", peer_on_five_pairs, 300, 5 / 190)
