"""The descriptors and mean shift, timed beside their peers. Each test first checks that results agree, if they can."""

import itertools

import cv2
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score

import fhdgpu
from fhdgpu import compat
from fhdgpu.benchmark.workloads import histograms_of_maps

from .embeddings import hog_of

SIDES = pytest.mark.parametrize(("side", "count"), [(128, 12), (512, 2)])


def relative_l1(ours, theirs):
    """Return the L1 distance between two arrays, as a fraction of the peer's total."""
    return np.abs(ours - theirs).sum() / theirs.sum()


@SIDES
def test_histograms_of_four_layers(compare, original, photographs, device, side, count):
    layers = [original.layers(image) for image in photographs(side, count)]
    maps = np.argmax(layers, axis=1).astype(np.uint8)
    assert relative_l1(histograms_of_maps(maps, device)[0], original.histograms(layers[0])) < 0.006
    assert relative_l1(compat.fhd.fhd(layers[0])[0, 1], original.histogram(*layers[0][:2])) < 0.006
    compare(
        f"10 histograms of 4 layers, {count} × {side}²",
        lambda: histograms_of_maps(maps, device),
        "the original",
        lambda: list(map(original.histograms, layers)),
        100,
    )


@pytest.mark.parametrize("side", [32, 128, 512])
def test_compat_fhd(compare, original, photographs, side):
    layers = original.layers(photographs(side, 1)[0])
    compare(
        f"`compat.fhd.fhd`, {side}²",
        lambda: compat.fhd.fhd(layers),
        "the original",
        lambda: original.histograms(layers),
        50 if side > 32 else 2,
    )


@SIDES
def test_mean_shift(compare, original, photographs, side, count):
    images = photographs(side, count)
    # EDISON joins the end of a row to the start of the next; a stripe down one side prevents that.
    striped = [np.pad(image, ((0, 0), (0, 9), (0, 0))) for image in images[:4]]
    for image in striped:
        image[:, -9:] = 255, 0, 255
    exact = [original.segment(image, 8, 4, 100, 0)[1].ravel() for image in striped]
    ours = [fhdgpu.mean_shift(image).ravel() for image in striped]
    assert np.mean(list(map(adjusted_rand_score, exact, ours))) > 0.85
    compare(
        f"`mean_shift`, {count} × {side}²",
        lambda: list(map(fhdgpu.mean_shift, images)),
        "EDISON",
        lambda: [original.segment(i, 8, 4, 100) for i in images],
        3,
    )


@pytest.mark.parametrize(
    ("how", "options"),
    [
        ("by default: 5 steps, on a pyramid", {}),
        (
            "to convergence",
            {"maxLevel": 0, "termcrit": (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 100, 0.1)},
        ),
    ],
)
def test_mean_shift_beside_opencv(compare, photographs, how, options):
    """OpenCV only filters, in RGB, so there are no regions to agree on."""
    cv2.setNumThreads(1)
    images = photographs(128, 12)
    compare(
        "`mean_shift`, 12 × 128²",
        lambda: list(map(fhdgpu.mean_shift, images)),
        f"OpenCV's filter alone, {how}",
        lambda: [cv2.pyrMeanShiftFiltering(i, 8, 10, **options) for i in images],
    )


@SIDES
@pytest.mark.parametrize(("layering", "target"), [("segments", 7), ("quantiles", 50), ("composite", 50)])
def test_pixels_to_descriptor(compare, original, photographs, side, count, layering, target):
    images = photographs(side, count)
    fhd = fhdgpu.FHD(layering, max_side=None, object="auto" if side == 128 else "whole")
    compare(
        f"`{layering}`, {count} × {side}²",
        lambda: fhd.transform(images),
        "the original",
        lambda: [original.histograms(original.layers(i)) for i in images],
        target,
    )


def test_one_image(compare, original, photographs):
    (image,) = photographs(128, 1)
    fhd = fhdgpu.FHD()
    compare(
        "`composite`, one 128² image",
        lambda: fhd.transform([image]),
        "the original",
        lambda: original.histograms(original.layers(image)),
        50,
    )


def test_the_default_beside_hog(compare, photographs):
    images = photographs(128, 12)
    fhd = fhdgpu.FHD()
    grays = [image[..., 1] for image in images]
    compare(
        "`composite`, 12 × 128²",
        lambda: fhd.transform(images),
        "scikit-image's HOG",
        lambda: list(map(hog_of, grays)),
        2,
    )


def test_compat_decomposition(compare, original, photographs):
    images = photographs(128, 12)
    compare(
        "`compat.fhd.decomposition`, 12 × 128²",
        lambda: [compat.fhd.decomposition(i, 3, 8, 4, 100) for i in images],
        "the original",
        lambda: list(map(original.layers, images)),
    )


def test_extract(compare, original, photographs, tmp_path):
    """From files to a store, beside reading them and running the original on a sample."""
    paths = [tmp_path / f"{i}.webp" for i in range(600)]
    for path, image in zip(paths, photographs(128, len(paths)), strict=True):
        Image.fromarray(image).save(path, lossless=True, method=0)
    stores = (tmp_path / f".{i}" for i in itertools.count())

    def peer():
        return [original.histograms(original.layers(np.array(Image.open(path)))) for path in paths[::60]]

    compare(
        "`extract`, 600 files of 128²",
        lambda: fhdgpu.extract(tmp_path, next(stores)),
        "the original, from 10",
        peer,
        share=1 / 60,
    )
