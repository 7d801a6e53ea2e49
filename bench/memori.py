"""MEMORI on COIL: the paper's Tables 1 and 2, its Figure 5 and its blur test, and the harder scenes.

python -m bench.memori DATA [PART...] [--scenes 100] [--figure figure5.png]

Real scenes, and the peers, are in `bench.detection`.
"""

import argparse
import functools
import time
from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import data as samples
from sklearn.datasets import load_sample_images
from sklearn.svm import SVC

import fhdgpu
from fhdgpu.descriptors import loader_for
from fhdgpu.detection.cutouts import cutouts_of
from fhdgpu.detection.placement import Placement, draw, solid
from tests.detection.measures import count_outcomes, match, measures_of
from tests.detection.scenes import make_scene

from . import datasets
from .detection import CAMERAS
from .measures import print_table

SEED = 2006
MEASURES = ["D", "R", "PD", "M", "FP", "objects"]


class Coil:
    def __init__(self, options):
        self.options, self.compass = options, fhdgpu.Compass()
        paths, self.objects, self.views = datasets.coil(options.data)
        self.images = np.stack([fhdgpu.read_image(path) for path in paths])

    @functools.cached_property
    def cutouts(self):
        batches = loader_for(self.compass, device="cpu").batches_or_raise(self.images, cutouts_of)
        return [cutout.pixels for batch in batches for cutout in batch.objects]

    @functools.cached_property
    def thresholded(self):
        """With other outlines than the detector's: the largest bright piece, with its holes filled."""
        cutouts = []
        for image in self.images:
            pieces = ndimage.label(
                cv2.reduce(image.reshape(-1, 3), 1, cv2.REDUCE_MAX).reshape(128, 128) > 40
            )[0]
            mask = ndimage.binary_fill_holes(pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)
            cutouts.append(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA) * mask[..., None])
        return cutouts

    @functools.cached_property
    def vectors(self):
        return self.compass.transform(self.images)

    @functools.cached_property
    def detector(self):
        return fhdgpu.Detector().fit(self.images, self.objects)

    @functools.cached_property
    def photographs(self):
        leeds = sorted(Path(self.options.data, "leeds-butterfly").glob("images/*/*.jpg"))[420::40]
        shipped = [
            samples.chelsea(),
            samples.stereo_motorcycle()[0],
            samples.retina(),
            samples.hubble_deep_field(),
        ]
        gray = [samples.grass(), samples.brick(), samples.camera(), samples.coins()]
        return [*shipped, *gray, *load_sample_images().images, *map(fhdgpu.read_image, leeds)]

    def rate(self, known, queries, labels):
        nearest = fhdgpu.Index(self.vectors[known], self.compass.metric).search(queries, 1).ids[:, 0]
        return 100 * (self.objects[known][nearest] == labels).mean()

    def search(self, name, detector=None, among=slice(None), *, photo=False, foreign=False, **options):
        """For each scene its truth, its detections and the seconds they took. Scenes average 7.35 objects."""
        detector, results = detector or self.detector, []
        ids = np.arange(len(self.objects))[among]
        cutouts = [(self.thresholded if foreign else self.cutouts)[id] for id in ids]
        for i in range(self.options.scenes):
            own = {"n_objects": 7 + (i * 7 % 20 < 7)}
            own |= {"photograph": self.photographs[i % len(self.photographs)]} if photo else {}
            own |= (
                {"interpolation": (cv2.INTER_NEAREST, cv2.INTER_CUBIC)[i % 2], "quality": 75}
                if foreign
                else {}
            )
            scene, truth = make_scene(cutouts, self.objects[ids], [SEED, *name.encode(), i], **own | options)
            start = time.perf_counter()
            results.append((truth, detector.detect(scene), time.perf_counter() - start))
        return results


def measures(results, p):
    return astuple(measures_of(count_outcomes(truth, found, p) for truth, found, _ in results))


def print_results(name, results, overlaps=(0.6, 0.9)):
    print_table([f"{name}: p", *MEASURES], ([p, *measures(results, p)] for p in overlaps))
    pairs = [
        (one.placement, own)
        for truth, found, _ in results
        for one, own, well in match(truth, found, 0.6)
        if well
    ]
    angles = [abs((own.angle - true.angle + 180) % 360 - 180) for true, own in pairs]
    scales = [100 * abs(own.scale / true.scale - 1) for true, own in pairs]
    print(
        "\nMedian and 95th percentile of the errors: {:.2f}° and {:.2f}°; {:.2f}% and {:.2f}%.".format(
            *np.percentile([angles, scales], [50, 95], axis=1).T.ravel()
        ),
        f"Mirroring right: {np.mean([own.mirrored == true.mirrored for true, own in pairs]):.1%}.",
    )


def svm(coil, known, images):
    """Pontil and Verri's: linear, one against one, on 32 × 32 gray pixels."""

    def pixels(batch):
        grays = [
            cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (32, 32), interpolation=cv2.INTER_AREA)
            for image in batch
        ]
        return np.reshape(grays, (len(grays), -1)) / 255

    x = pixels(coil.images[known])
    model = SVC(kernel="precomputed", C=100).fit(x @ x.T, coil.objects[known])
    return [100 * (model.predict(pixels(batch) @ x.T) == coil.objects[~known]).mean() for batch in images]


def table1(coil):
    rows = []
    for step in 2, 4, 6, 12:
        known = coil.views % step == 0
        rate = coil.rate(known, coil.vectors[~known], coil.objects[~known])
        rows.append([f"{step - 1}/{step}", rate, *svm(coil, known, [coil.images[~known]])])
    print_table(["left out", "Compass", "SVM"], rows)


def blur(coil):
    known, sigmas = coil.views % 2 == 0, (0.5, 1, 2, 3)
    blurred = [
        np.stack([cv2.GaussianBlur(image, (0, 0), sigma) for image in coil.images[~known]])
        for sigma in sigmas
    ]
    rates = [coil.rate(known, coil.compass.transform(batch), coil.objects[~known]) for batch in blurred]
    print_table(
        ["blur σ, 1/2 left out", "Compass", "SVM"], zip(sigmas, rates, svm(coil, known, blurred), strict=True)
    )


def figure5(coil):
    """In each pose, one random view of every object, against the other half of the views."""
    rng, known = np.random.default_rng(SEED), coil.views % 2 == 0
    scales, angles = np.arange(5, 16, 2) / 10, np.arange(0, 360, 10)
    rates = np.empty((len(scales), len(angles)))
    for i, j in np.ndindex(rates.shape):
        ids = np.arange(100) * 72 + 2 * rng.integers(36, size=100) + 1
        posed = [solid(draw(coil.cutouts[id], Placement(0j, angles[j], scales[i]))[1]) for id in ids]
        rates[i, j] = coil.rate(known, coil.compass.transform(posed), coil.objects[ids])
    print_table(
        ["scale", "mean over angles", "worst angle"], zip(scales, rates.mean(1), rates.min(1), strict=True)
    )
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="angle in degrees", ylabel="recognized, %")
    axes.plot(angles, rates.T, label=[f"scale {scale:g}" for scale in scales])
    axes.legend()
    figure.savefig(coil.options.figure)


def estimates(coil):
    start, found = time.perf_counter(), coil.detector.estimates_
    print(f"\nFitted in {time.perf_counter() - start:.1f} s.")
    print_table(
        ["estimate", "value"],
        ([name, str(value)] for name, value in vars(found).items() if name != "accuracy"),
    )


def table2(coil):
    print_results("simple", coil.search("simple"), np.arange(60, 91, 5) / 100)


def unverified(coil):
    print_results("verify=False", coil.search("simple", coil.detector.set_params(verify=False)))
    coil.detector.set_params(verify=True)


def foreign(coil):
    print_results("other outlines, interpolation and JPEG", coil.search("foreign", foreign=True))


def photographs(coil):
    print_results("photographs", coil.search("photographs", photo=True))


def hidden(coil):
    print_results("a fifth hidden", coil.search("hidden", hidden=0.2))


def everything(coil):
    print_results("all three at once", coil.search("everything", photo=True, foreign=True, hidden=0.2))


def unseen(coil):
    known = coil.views % 6 == 0
    detector = fhdgpu.Detector().fit(coil.images[known], coil.objects[known])
    print_results("12 known views, others in the scenes", coil.search("unseen", detector, ~known))


def strangers(coil):
    known = coil.objects % 2 == 1
    detector = fhdgpu.Detector().fit(coil.images[known], coil.objects[known])
    cases = {
        "photographs": coil.search("empty", photo=True, n_objects=0),
        "the 50 objects that it does not know": coil.search("strangers", detector, ~known),
    }
    rows = ([name, np.mean([len(found) for _, found, _ in results])] for name, results in cases.items())
    print_table(["pictures of", "detections in each"], rows)


def cameras(coil):
    """The same scenes, photographed again."""
    rows = ([name, *measures(coil.search("cameras", camera=camera), 0.6)] for name, camera in CAMERAS.items())
    print_table(["camera, p = 0.6", *MEASURES], rows)


def speed(coil):
    detector, rng, rows = coil.detector, np.random.default_rng(SEED), []
    detector.detect(make_scene(coil.cutouts, coil.objects, 0)[0])  # compiles
    for name, options in {"simple": {}, "photographs": {"photo": True}, "hidden": {"hidden": 0.2}}.items():
        seconds = [own for _, _, own in coil.search(name, **options)]
        rows.append([name, np.median(seconds), max(seconds)])
    for shape in (480, 640), (3000, 4000):
        noise, start = rng.integers(256, size=(*shape, 3), dtype=np.uint8), time.perf_counter()
        detector.detect(noise)
        rows.append([f"noise, {shape[1]} × {shape[0]}", *[time.perf_counter() - start] * 2])
    print_table(["scene", "median s", "most s"], rows)


def million(coil):
    """Rows are blends of neighboring views, with noise. Queries are real: unseen views, turned and scaled."""
    rng, known = np.random.default_rng(SEED), coil.vectors[::2].reshape(100, 36, -1).astype(np.float32)
    blocks = []
    for _ in range(278):
        blend = known + rng.random((100, 36, 1), np.float32) * (np.roll(known, 1, axis=1) - known)
        blocks.append(np.rint(blend + rng.integers(-3, 4, known.shape)).clip(0, 255).astype(np.uint8))
    index, seconds = fhdgpu.Index(np.reshape(blocks, (-1, 208)), coil.compass.metric, n_jobs=1), []
    for id in 2 * rng.integers(3600, size=201) + 1:
        posed = solid(draw(coil.cutouts[id], Placement(0j, rng.uniform(0, 360), rng.uniform(0.7, 1.3)))[1])
        query, start = coil.compass.transform([posed]), time.perf_counter()
        index.search(query, 10)
        seconds.append(1000 * (time.perf_counter() - start))
    print_table(
        ["rows", "median ms", "95th percentile"], [[len(index), *np.percentile(seconds[1:], [50, 95])]]
    )


if __name__ == "__main__":
    PARTS = (
        table1,
        blur,
        figure5,
        estimates,
        table2,
        unverified,
        foreign,
        photographs,
        hidden,
        everything,
        unseen,
        strangers,
        cameras,
        speed,
        million,
    )
    NAMES = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(NAMES)}; all by default")
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--figure", default="figure5.png")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(NAMES):
        parser.error(f"there is no part {unknown.pop()}")
    COIL = Coil(arguments)
    for name in arguments.parts or NAMES:
        NAMES[name](COIL)
