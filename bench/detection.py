"""Detection on real photographs, beside SIFT with RANSAC and template matching.

python -m bench.detection DATA [PART...] [--sets FOLDER...] [--methods fhdgpu sift templates]

A set is a folder with `views/LABEL/*`, `scenes/*` and `truth.json`, which gives each scene's objects, each with a
`label`, a `box` (left, top, width, height) and perhaps `ignore`. By default the sets are those in `DATA/scenes`.
"""

import argparse
import functools
import json
import time
from pathlib import Path

import numpy as np
from PIL import Image

import fhdgpu
from fhdgpu.descriptors import loader_for
from fhdgpu.detection.cutouts import cutouts_of
from fhdgpu.detection.transforms import apply
from tests.detection.camera import Camera
from tests.detection.scenes import make_scene

from . import datasets
from .detection_peers import Sift, Templates, overlap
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
    "sift": Sift,
    "templates": Templates,
}


class SceneSet:
    def __init__(self, folder):
        self.name = folder.name
        self._views = sorted(folder.glob("views/*/*"))
        truth = json.loads((folder / "truth.json").read_text())
        self.scenes = [
            (_read(folder / "scenes" / name)[..., :3].copy(), objects) for name, objects in truth.items()
        ]
        self.n_objects = sum(not one.get("ignore") for objects in truth.values() for one in objects)
        self.detector = functools.cache(self._fit)

    def _fit(self, method):
        return METHODS[method](list(map(_read, self._views)), [path.parent.name for path in self._views])

    def count(self, method, camera=None):
        """Return the objects found, the false detections, and the median seconds for a scene."""
        detector = self.detector(method)
        outcomes = []
        for scene, objects in self.scenes:
            if camera is not None:
                transform = camera.projection(scene.shape)[0]
                objects = [one | {"box": _moved(one["box"], transform)} for one in objects]
                scene = camera.photograph(scene, np.random.default_rng(0))
            start = time.perf_counter()
            found = detector.detect(scene)
            outcomes.append((*count_outcomes(objects, found), time.perf_counter() - start))
        right, false, seconds = np.transpose(outcomes)
        return int(right.sum()), int(false.sum()), float(np.median(seconds))


def _read(path):
    with Image.open(path) as image:
        return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _moved(box, transform):
    left, top, width, height = box
    corners = apply(transform, np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (width, height) + (left, top))
    return (*corners.min(axis=0), *np.ptp(corners, axis=0))


def count_outcomes(objects, found):
    """Return how many detections are right and false. A right one has the label and half the box, one to one."""
    free = list(objects)
    n_right = n_false = 0
    for detection in sorted(found, key=lambda one: -one.score):
        own = [one for one in free if one["label"] == detection.label]
        best = max(own, key=lambda one: overlap(one["box"], detection.box), default=None)
        if best is None or overlap(best["box"], detection.box) < 0.5:
            n_false += 1
        else:
            free.remove(best)
            n_right += not best.get("ignore")
    return n_right, n_false


def photographs(sets, options):
    rows = (
        [
            one.name,
            one.n_objects,
            *("{} / {} in {:.2f} s".format(*one.count(method)) for method in options.methods),
        ]
        for one in sets
    )
    print_table(["found / false", "objects", *options.methods], rows)


def cameras(sets, options):
    """The same photographs, taken again."""
    for method in options.methods:
        rows = (
            [name, *("{} / {}".format(*one.count(method, camera)) for one in sets)]
            for name, camera in CAMERAS.items()
        )
        print_table([f"{method}: found / false", *(one.name for one in sets)], rows)


def strangers(sets, options):
    """Each set's views are looked for in the scenes of the other sets."""
    rows = []
    for one in sets:
        scenes = [scene for other in sets if other is not one for scene, _ in other.scenes]
        counts = [
            sum(len(one.detector(method).detect(scene)) for scene in scenes) for method in options.methods
        ]
        rows.append([one.name, len(scenes), *counts])
    print_table(["false detections of", "scenes", *options.methods], rows)


def speed(sets, options):
    """Scenes of seven COIL objects on a real photograph, against ever more views of the 100 objects."""
    paths, objects, angles = datasets.coil(options.data)
    backgrounds = [scene for one in sets for scene, _ in one.scenes]
    rows = []
    for n_views in options.views:
        ids = np.flatnonzero(angles % (72 // n_views) == 0)
        batches = loader_for(fhdgpu.Compass()).batches_or_raise([paths[id] for id in ids], cutouts_of)
        views = [cutout.pixels for batch in batches for cutout in batch.objects]
        scenes = [
            make_scene(views, objects[ids], i, photograph=backgrounds[3 * i % len(backgrounds)])[0]
            for i in range(7)
        ]
        medians = []
        for method in "fhdgpu", "sift":
            detector = METHODS[method](views, objects[ids])
            seconds = []
            for scene in scenes:
                start = time.perf_counter()
                detector.detect(scene)
                seconds.append(time.perf_counter() - start)
            medians.append(float(np.median(seconds[2:])))
        rows.append([len(views), *medians, medians[1] / medians[0]])
    print_table(["views", "fhdgpu, s", "SIFT, s", "times as fast"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (photographs, cameras, strangers, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--sets", nargs="+", type=Path)
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument(
        "--views", nargs="+", type=int, default=[1, 12, 72], help="of each object, for `speed`"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    folders = arguments.sets or sorted(
        path.parent for path in Path(arguments.data).glob("scenes/*/truth.json")
    )
    SETS = list(map(SceneSet, folders))
    for part in arguments.parts or PARTS:
        PARTS[part](SETS, arguments)
