"""Detection on real photographs, beside SIFT with RANSAC and template matching.

python -m bench.detection DATA [PART...] [--sets FOLDER...] [--methods fhdgpu sift masked-sift templates]

The sets are folders as `bench.detection_sets` describes them; by default, those in `DATA/scenes` that have views.
"""

import argparse
import functools
import resource
import time
from pathlib import Path

import cv2
import numpy as np

import fhdgpu
from fhdgpu.descriptors import loader_for
from fhdgpu.detection.coco import judge
from fhdgpu.detection.imaging.cutouts import cutouts_of
from fhdgpu.detection.imaging.transforms import transform_points
from tests.detection.camera import Camera
from tests.detection.scenes import make_scene

from . import datasets
from .detection_peers import SiftDetector, TemplateDetector, masked_sift
from .detection_sets import real_set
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
    "masked-sift": masked_sift,
    "templates": TemplateDetector,
}


class MeasuredSet:
    """A `SceneSet` with the methods' results on it. `detector(method)` fits each method once."""

    def __init__(self, scene_set):
        self.name, views, labels, self.scenes = scene_set
        self.n_objects = scene_set.n_objects
        self.detector = functools.cache(lambda method: METHODS[method](views, labels))
        self.search = functools.cache(self._search)

    def _search(self, method, camera):
        """Search every scene through a camera. Return all detections' `judged` pairs, and each scene's seconds."""
        detector = self.detector(method)
        detector.detect(self.scenes[0][0][:256, :256])  # This loads the compiled loops.
        pairs = []
        seconds = []
        for scene, objects in self.scenes:
            transform, _ = camera.projection(scene.shape)
            moved = [one._replace(box=_transform_box(one.box, transform)) for one in objects]
            found, elapsed = timed(detector.detect, camera.photograph(scene, np.random.default_rng(0)))
            pairs += judged(moved, found)
            seconds.append(elapsed)
        return pairs, seconds

    def summary(self, method, camera):
        """Return the text "right detections / false detections" for a method and a camera."""
        return summary(self.search(method, camera)[0])


def judged(objects, found):
    """Return each detection's score and whether it is right, without the detections of ignored objects."""
    pairs = zip(found, judge(objects, found), strict=True)
    return [(detection.score, is_right) for detection, is_right in pairs if is_right is not None]


def summary(pairs):
    """Return the text "right detections / false detections" for pairs from `judged`."""
    n_right = sum(is_right for _, is_right in pairs)
    return f"{n_right} / {len(pairs) - n_right}"


def timed(function, *arguments):
    """Call a function, and return its result and the seconds that it took."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def _transform_box(box, transform):
    """Return the bounding box of a box under a homography. Boxes are left, top, width and height."""
    left, top, width, height = box
    unit_square = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    corners = transform_points(transform, unit_square * (width, height) + (left, top))
    return (*corners.min(axis=0), *np.ptp(corners, axis=0))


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
    print_calibration([pair for one in sets for pair in one.search("fhdgpu", Camera())[0]])


def print_calibration(pairs):
    """Print a reliability table for pairs of a score and whether that detection is right."""
    scores, is_right = np.transpose(pairs)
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
        moved = [one._replace(box=zoom * np.array(one.box)) for one in objects]
        is_right = [right for _, right in judged(moved, found)]
        peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        n_objects = sum(not one.ignore for one in objects)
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
    sets = [MeasuredSet(real_set(folder)) for folder in folders]
    for name in options.parts or PARTS:
        PARTS[name](sets, options)


if __name__ == "__main__":
    main()
