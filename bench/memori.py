"""MEMORI on COIL: the paper's Tables 1 and 2, its Figure 5 and its blur test, and harder synthetic scenes.

python -m bench.memori DATA [PART...] [--scenes 100] [--figure figure5.png]

Real scenes, changes of camera and the peers are in `bench.detection`.
"""

import argparse
import functools
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from sklearn.svm import SVC

import fhdgpu
from fhdgpu.descriptors import loader_for
from fhdgpu.detection.imaging.cutouts import cutouts_of
from fhdgpu.detection.imaging.drawing import binarize_alpha
from tests.detection.measures import count_outcomes, detection_rates, match
from tests.detection.scenes import SimilarityPose, draw, make_scene

from . import datasets
from .detection import print_calibration, timed
from .detection_sets import backgrounds
from .measures import print_table

SEED = 2006
RATE_HEADINGS = ["D", "R", "PD", "M", "FP", "objects"]


class SceneResult(NamedTuple):
    """One scene's true objects, its detections, and the time that the search took."""

    truth: list
    found: list
    seconds: float


class Coil:
    """COIL-100 in memory, with what several parts of the benchmark share."""

    def __init__(self, options):
        self.options = options
        self.compass = fhdgpu.Compass()
        paths, self.objects, self.views = datasets.coil(options.data)
        self.images = np.stack([fhdgpu.read_image(path) for path in paths])

    @functools.cached_property
    def cutouts(self):
        """Every view's object as RGBA, found as the detector finds it."""
        batches = loader_for(self.compass, device="cpu").batches_or_raise(self.images, cutouts_of)
        return [cutout.pixels for batch in batches for cutout in batch.objects]

    @functools.cached_property
    def thresholded_cutouts(self):
        """Every view's object with another contour than the detector's: its largest bright area, without holes."""
        cutouts = []
        for image in self.images:
            brightness = cv2.reduce(image.reshape(-1, 3), 1, cv2.REDUCE_MAX).reshape(image.shape[:2])
            label_map, _ = ndimage.label(brightness > 40)
            largest = np.bincount(label_map.ravel())[1:].argmax() + 1
            mask = ndimage.binary_fill_holes(label_map == largest)
            cutouts.append(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA) * mask[..., None])
        return cutouts

    @functools.cached_property
    def vectors(self):
        """Every view's Compass vector."""
        return self.compass.transform(self.images)

    @functools.cached_property
    def detector(self):
        """A detector that knows every view."""
        return fhdgpu.Detector().fit(self.images, self.objects)

    @functools.cached_property
    def photographs(self):
        """Backgrounds for scenes: sample images of scikit-image and scikit-learn, and some Leeds butterflies."""
        leeds = sorted(Path(self.options.data, "leeds-butterfly").glob("images/*/*.jpg"))[420::40]
        return [*backgrounds(), *map(fhdgpu.read_image, leeds)]

    def posed(self, id, angle, scale):
        """Return one view's cut-out, rotated and scaled."""
        _, drawn = draw(self.cutouts[id], SimilarityPose(0j, angle, scale))
        return binarize_alpha(drawn)

    def recognition_rate(self, is_known, queries, labels):
        """Return the percentage of query vectors whose nearest known view has their label."""
        nearest = fhdgpu.Index(self.vectors[is_known], self.compass.metric).search(queries, 1).ids[:, 0]
        return 100 * (self.objects[is_known][nearest] == labels).mean()

    def search(
        self, name, detector=None, among=slice(None), *, on_photograph=False, foreign=False, **options
    ):
        """Generate scenes of 7.35 objects on average, search them, and return a `SceneResult` for each.

        `name` seeds the scenes, and `among` selects the views that they may show. `foreign` scenes have other contours
        and interpolation than the detector uses, and go through JPEG. `options` go to `make_scene`.
        """
        detector = detector or self.detector
        ids = np.arange(len(self.objects))[among]
        all_cutouts = self.thresholded_cutouts if foreign else self.cutouts
        cutouts = [all_cutouts[id] for id in ids]
        results = []
        for i in range(self.options.scenes):
            settings = {"n_objects": 8 if i * 7 % 20 < 7 else 7}
            if on_photograph:
                settings["photograph"] = self.photographs[i % len(self.photographs)]
            if foreign:
                settings["interpolation"] = cv2.INTER_CUBIC if i % 2 else cv2.INTER_NEAREST
                settings["quality"] = 75
            scene, truth = make_scene(
                cutouts, self.objects[ids], [SEED, *name.encode(), i], **settings | options
            )
            results.append(SceneResult(truth, *timed(detector.detect, scene)))
        return results


def rates_of(results, threshold):
    """Return the paper's rates over scenes, at a threshold of intersection over union."""
    return detection_rates(count_outcomes(truth, found, threshold) for truth, found, _ in results)


def print_results(name, results, thresholds=(0.6, 0.9)):
    """Print the rates at each threshold, the errors of the detected poses, the time, and the scores' reliability."""
    rows = ([threshold, *rates_of(results, threshold)] for threshold in thresholds)
    print_table([f"{name}: p", *RATE_HEADINGS], rows)
    angle_errors = []
    scale_errors = []
    has_right_mirroring = []
    judged = []
    for truth, found, _ in results:
        right = []
        for true, detection, is_detected in match(truth, found, 0.6):
            if is_detected:
                angle_errors.append(abs((detection.angle - true.pose.angle + 180) % 360 - 180))
                scale_errors.append(100 * abs(detection.scale / true.pose.scale - 1))
                has_right_mirroring.append(detection.mirrored == true.pose.mirrored)
                if detection.label == true.label:
                    right.append(detection)
        judged += [(detection.score, detection in right) for detection in found]
    angles = "{:.2f}° and {:.2f}°".format(*np.percentile(angle_errors, [50, 95]))
    scales = "{:.2f}% and {:.2f}%".format(*np.percentile(scale_errors, [50, 95]))
    print(f"\nMedian and 95th percentile of the errors: {angles}; {scales}.")
    print(f"Mirroring right: {np.mean(has_right_mirroring):.1%}.")
    print(f"Median time for a scene: {np.median([result.seconds for result in results]):.2f} s.")
    print_calibration(judged)


def svm_rates(coil, is_known, query_sets):
    """Return the percentage recognized in each set of the unknown views' images by Pontil and Verri's SVM.

    That is a linear SVM, one against one, on 32 × 32 gray pixels.
    """

    def features(images):
        grays = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images)
        return (
            np.array([cv2.resize(gray, (32, 32), interpolation=cv2.INTER_AREA).ravel() for gray in grays])
            / 255
        )

    known = features(coil.images[is_known])
    svm = SVC(kernel="precomputed", C=100).fit(known @ known.T, coil.objects[is_known])
    predictions = (svm.predict(features(images) @ known.T) for images in query_sets)
    return [100 * (predicted == coil.objects[~is_known]).mean() for predicted in predictions]


def table1(coil):
    """Print the recognition rates with ever fewer known views."""
    rows = []
    for step in 2, 4, 6, 12:
        is_known = coil.views % step == 0
        rate = coil.recognition_rate(is_known, coil.vectors[~is_known], coil.objects[~is_known])
        rows.append([f"{step - 1}/{step}", rate, *svm_rates(coil, is_known, [coil.images[~is_known]])])
    print_table(["left out", "Compass", "SVM"], rows)


def blur(coil):
    """Print the recognition rates of blurred views, with half of the views known."""
    is_known = coil.views % 2 == 0
    sigmas = (0.5, 1, 2, 3)
    query_sets = [
        np.stack([cv2.GaussianBlur(image, (0, 0), sigma) for image in coil.images[~is_known]])
        for sigma in sigmas
    ]
    labels = coil.objects[~is_known]
    rates = [coil.recognition_rate(is_known, coil.compass.transform(images), labels) for images in query_sets]
    rows = zip(sigmas, rates, svm_rates(coil, is_known, query_sets), strict=True)
    print_table(["blur σ, 1/2 left out", "Compass", "SVM"], rows)


def figure5(coil):
    """Print and plot the recognition rate in each pose, of one random unknown view of every object."""
    rng = np.random.default_rng(SEED)
    is_known = coil.views % 2 == 0
    scales = np.arange(5, 16, 2) / 10
    angles = np.arange(0, 360, 10)
    rates = np.empty((len(scales), len(angles)))
    for i, j in np.ndindex(rates.shape):
        ids = np.arange(100) * 72 + 2 * rng.integers(36, size=100) + 1
        queries = coil.compass.transform([coil.posed(id, angles[j], scales[i]) for id in ids])
        rates[i, j] = coil.recognition_rate(is_known, queries, coil.objects[ids])
    rows = zip(scales, rates.mean(axis=1), rates.min(axis=1), strict=True)
    print_table(["scale", "mean over angles", "worst angle"], rows)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="angle in degrees", ylabel="recognized, %")
    axes.plot(angles, rates.T, label=[f"scale {scale:g}" for scale in scales])
    axes.legend()
    figure.savefig(coil.options.figure)


def estimates(coil):
    """Print the time to fit a detector on all views, and what it estimates."""
    detector, seconds = timed(lambda: coil.detector)
    print(f"\nFitted in {seconds:.1f} s.")
    rows = ([name, str(value)] for name, value in vars(detector.estimates_).items() if name != "accuracy")
    print_table(["estimate", "value"], rows)


def table2(coil):
    """Print the detection rates on simple backgrounds."""
    print_results("simple", coil.search("simple"), np.arange(60, 91, 5) / 100)


def unverified(coil):
    """Print the detection rates of the paper's own method, on the scenes of `table2`."""
    print_results("verify=False", coil.search("simple", coil.detector.set_params(verify=False)))
    coil.detector.set_params(verify=True)


def foreign(coil):
    """Print the detection rates on scenes that were not drawn as the detector draws views."""
    print_results("other contours, interpolation and JPEG", coil.search("foreign", foreign=True))


def photographs(coil):
    """Print the detection rates with photographs as backgrounds."""
    print_results("photographs", coil.search("photographs", on_photograph=True))


def hidden(coil):
    """Print the detection rates with a fifth of each object hidden."""
    print_results("a fifth hidden", coil.search("hidden", hidden=0.2))


def everything(coil):
    """Print the detection rates with the difficulties of `foreign`, `photographs` and `hidden` at once."""
    print_results(
        "all three at once", coil.search("everything", on_photograph=True, foreign=True, hidden=0.2)
    )


def unseen(coil):
    """Print the detection rates when the scenes show only views that the detector does not know."""
    is_known = coil.views % 6 == 0
    detector = fhdgpu.Detector().fit(coil.images[is_known], coil.objects[is_known])
    print_results("12 known views, others in the scenes", coil.search("unseen", detector, ~is_known))


def strangers(coil):
    """Print the mean number of detections in scenes that hold no known object."""
    is_known = coil.objects % 2 == 1
    detector = fhdgpu.Detector().fit(coil.images[is_known], coil.objects[is_known])
    cases = {
        "photographs": coil.search("empty", on_photograph=True, n_objects=0),
        "the 50 objects that it does not know": coil.search("strangers", detector, ~is_known),
    }
    rows = ([name, np.mean([len(result.found) for result in results])] for name, results in cases.items())
    print_table(["scenes of", "detections in each"], rows)


def million(coil):
    """Print the time to search a million Compass vectors on one core.

    The rows are blends of neighboring views, with noise. The queries are unknown views, rotated and scaled.
    """
    rng = np.random.default_rng(SEED)
    known = coil.vectors[::2].reshape(100, 36, -1).astype(np.float32)
    blocks = []
    for _ in range(278):
        blend = known + rng.random((100, 36, 1), np.float32) * (np.roll(known, 1, axis=1) - known)
        blocks.append(np.rint(blend + rng.integers(-3, 4, known.shape)).clip(0, 255).astype(np.uint8))
    index = fhdgpu.Index(np.reshape(blocks, (-1, 208)), coil.compass.metric, n_jobs=1)
    milliseconds = []
    for id in 2 * rng.integers(3600, size=201) + 1:
        query = coil.compass.transform([coil.posed(id, rng.uniform(0, 360), rng.uniform(0.7, 1.3))])
        milliseconds.append(1000 * timed(index.search, query, 10)[1])
    print_table(
        ["rows", "median ms", "95th percentile"], [[len(index), *np.percentile(milliseconds[1:], [50, 95])]]
    )


RECOGNITION_PARTS = (table1, blur, figure5, estimates)
DETECTION_PARTS = (table2, unverified, foreign, photographs, hidden, everything, unseen, strangers)
PARTS = {part.__name__: part for part in (*RECOGNITION_PARTS, *DETECTION_PARTS, million)}


def main():
    """Run the parts that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--figure", default="figure5.png")
    options = parser.parse_args()
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"there is no part {name}")
    coil = Coil(options)
    for name in options.parts or PARTS:
        PARTS[name](coil)


if __name__ == "__main__":
    main()
