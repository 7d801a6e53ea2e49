"""Detection on real photographs, beside SIFT with RANSAC and template matching.

python -m bench.detection DATA [PART...] [--sets FOLDER...] [--methods fhdgpu sift templates]

A set is a folder with `views/LABEL/*`, `scenes/*` and `truth.json`, which gives each scene's objects, each with a
`label`, a `box` (left, top, width, height) and perhaps `ignore`. By default the sets are those in `DATA/scenes`
that have views.
"""

import argparse
import functools
import json
import resource
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import fhdgpu
from fhdgpu.descriptors import loader_for
from fhdgpu.detection.imaging.cutouts import cutouts_of
from fhdgpu.detection.imaging.transforms import transform_points
from tests.detection.camera import Camera
from tests.detection.scenes import make_scene

from . import datasets
from .detection_peers import SiftDetector, TemplateDetector, box_iou
from .measures import print_table

CAMERAS = {
    "unchanged": Camera(),
    "70% light": Camera(light=(0.7, 0.7, 0.7)),
    "warm light": Camera(light=(1.1, 0.95, 0.7)),
    "37° slant": Camera(slant=37),
    "doubled size": Camera(zoom=2),
    "shading, blur and noise": Camera(shading=0.5, blur=1.2, noise=6),
}
METHODS = {
    "fhdgpu": lambda views, labels: fhdgpu.Detector().fit(views, labels),
    "sift": SiftDetector,
    "templates": TemplateDetector,
}


class SceneSet:
    """The views, scenes and true objects in one folder. `detector(method)` fits each method once."""

    def __init__(self, folder):
        self.name = folder.name
        self._view_paths = sorted(folder.glob("views/*/*"))
        truth = json.loads((folder / "truth.json").read_text())
        self.scenes = [(_read(folder / "scenes" / name)[..., :3].copy(), truth[name]) for name in truth]
        self.n_objects = sum(not one.get("ignore") for objects in truth.values() for one in objects)
        self.detector = functools.cache(self._fit)
        self.search = functools.cache(self._search)

    def _fit(self, method):
        """Return one of `METHODS`, fitted on this set's views."""
        labels = [path.parent.name for path in self._view_paths]
        return METHODS[method]([_read(path) for path in self._view_paths], labels)

    def _search(self, method, camera):
        """Search every scene through a camera. Return all detections' `judge` pairs, and each scene's seconds."""
        detector = self.detector(method)
        judged = []
        seconds = []
        for scene, objects in self.scenes:
            transform, _ = camera.projection(scene.shape)
            moved = [one | {"box": _transform_box(one["box"], transform)} for one in objects]
            found, elapsed = timed(detector.detect, camera.photograph(scene, np.random.default_rng(0)))
            judged += judge(moved, found)
            seconds.append(elapsed)
        return judged, seconds

    def summary(self, method, camera):
        """Return the text "right detections / false detections" for a method and a camera."""
        judged, _ = self.search(method, camera)
        n_right = sum(is_right for _, is_right in judged)
        return f"{n_right} / {len(judged) - n_right}"


def timed(function, *arguments):
    """Call a function, and return its result and the seconds that it took."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def _read(path):
    """Return an image file as RGB, or as RGBA if it has transparency."""
    with Image.open(path) as image:
        return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _transform_box(box, transform):
    """Return the bounding box of a box under a homography. Boxes are left, top, width and height."""
    left, top, width, height = box
    unit_square = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    corners = transform_points(transform, unit_square * (width, height) + (left, top))
    return (*corners.min(axis=0), *np.ptp(corners, axis=0))


def judge(objects, found):
    """Return each detection's score and whether it is right. Detections of objects with `ignore` are left out.

    A right detection has an object's label and a box IoU of 0.5 with it, one to one and best score first.
    """
    unmatched = list(objects)
    judged = []
    for detection in sorted(found, key=lambda one: -one.score):
        same_label = [one for one in unmatched if one["label"] == detection.label]
        best = max(same_label, key=lambda one: box_iou(one["box"], detection.box), default=None)
        if best is None or box_iou(best["box"], detection.box) < 0.5:
            judged.append((detection.score, False))
            continue
        unmatched.remove(best)
        if not best.get("ignore"):
            judged.append((detection.score, True))
    return judged


def photographs(sets, options):
    """Print each method's right and false detections on each set, and its median time for a scene."""

    def cell(scene_set, method):
        _, seconds = scene_set.search(method, Camera())
        return f"{scene_set.summary(method, Camera())} in {np.median(seconds):.2f} s"

    rows = ([one.name, one.n_objects, *(cell(one, method) for method in options.methods)] for one in sets)
    print_table(["found / false", "objects", *options.methods], rows)


def cameras(sets, options):
    """Print the right and false detections on the same photographs, as other cameras would take them."""
    for method in options.methods:
        rows = ([name, *(one.summary(method, camera) for one in sets)] for name, camera in CAMERAS.items())
        print_table([f"{method}: found / false", *(one.name for one in sets)], rows)


def calibration(sets, options):
    """Print how many of fhdgpu's detections in each range of scores are right, over all the sets."""
    judged = [pair for one in sets for pair in one.search("fhdgpu", Camera())[0]]
    print_calibration(judged)


def print_calibration(judged):
    """Print a reliability table for pairs of a score and whether that detection is right."""
    scores, is_right = np.transpose(judged)
    rows = []
    for low, high in (0.5, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, np.inf):
        in_range = (scores >= low) & (scores < high)
        if in_range.any():
            counts = [int(in_range.sum()), int(is_right[in_range].sum())]
            rows.append([f"{low} to {min(high, 1)}", *counts, scores[in_range].mean()])
    print_table(["score", "detections", "right", "mean score"], rows)


def strangers(sets, options):
    """Print the false detections when each set's views are looked for in the scenes of the other sets."""
    rows = []
    for scene_set in sets:
        scenes = [scene for other in sets if other is not scene_set for scene, _ in other.scenes]
        detectors = [scene_set.detector(method) for method in options.methods]
        counts = [sum(len(detector.detect(scene)) for scene in scenes) for detector in detectors]
        rows.append([scene_set.name, len(scenes), *counts])
    print_table(["false detections of", "scenes", *options.methods], rows)


def large(sets, options):
    """Print the time and the process's peak memory for each set's first scene, enlarged to 12 megapixels."""
    rows = []
    for scene_set in sets:
        detector = scene_set.detector("fhdgpu")
        scene, objects = scene_set.scenes[0]
        detector.detect(scene)  # This loads the compiled loops.
        zoom = np.sqrt(12e6 / scene[..., 0].size)
        enlarged = cv2.resize(scene, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        found, seconds = timed(detector.detect, enlarged)
        moved = [one | {"box": tuple(zoom * np.array(one["box"]))} for one in objects]
        is_right = [right for _, right in judge(moved, found)]
        peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        n_objects = sum(not one.get("ignore") for one in objects)
        rows.append(
            [scene_set.name, n_objects, sum(is_right), is_right.count(False), seconds, peak_megabytes]
        )
    print_table(["12 megapixels", "objects", "found", "false", "seconds", "peak MB so far"], rows)


def speed(sets, options):
    """Print the time for seven COIL objects on a real photograph, against ever more views of all 100 objects."""
    paths, objects, view_numbers = datasets.coil(options.data)
    backgrounds = [scene for one in sets for scene, _ in one.scenes]

    def row(n_views):
        ids = np.flatnonzero(view_numbers % (72 // n_views) == 0)
        batches = loader_for(fhdgpu.Compass()).batches_or_raise([paths[id] for id in ids], cutouts_of)
        views = [cutout.pixels for batch in batches for cutout in batch.objects]
        scenes = [
            make_scene(views, objects[ids], i, photograph=backgrounds[3 * i % len(backgrounds)])[0]
            for i in range(7)
        ]
        medians = []
        for method in options.methods:
            detector = METHODS[method](views, objects[ids])
            seconds = [timed(detector.detect, scene)[1] for scene in scenes]
            medians.append(float(np.median(seconds[2:])))  # The first two scenes fill the detector's caches.
        return [len(views), *medians]

    print_table(["views", *(f"{method}, s" for method in options.methods)], map(row, options.views))


PARTS = {part.__name__: part for part in (photographs, cameras, calibration, strangers, large, speed)}


def main():
    """Run the parts that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--sets", nargs="+", type=Path)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=["fhdgpu", "sift"])
    parser.add_argument(
        "--views", nargs="+", type=int, default=[1, 12, 72], help="of each object, for `speed`"
    )
    options = parser.parse_args()
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"there is no part {name}")
    folders = options.sets or sorted(path.parent for path in Path(options.data).glob("scenes/*/views"))
    sets = [SceneSet(folder) for folder in folders]
    for name in options.parts or PARTS:
        PARTS[name](sets, options)


if __name__ == "__main__":
    main()
