"""The sets of views and scenes on which the detector is measured and its score is fitted.

A real set is a folder with `views/LABEL/*`, `scenes/*` and `truth.json`, which gives each scene's objects, each with a
`label`, a `box` (left, top, width, height) and perhaps `ignore`. Drawn sets add the kinds of object that the real ones
have few of: solid ones between their views, plain ones, silhouettes, and variants in other colors that have no view.
"""

import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from skimage import data as samples
from sklearn.datasets import load_sample_images

import fhdgpu
from fhdgpu.descriptors import loader_for
from fhdgpu.detection.coco import TrueObject
from fhdgpu.detection.imaging.cutouts import cutouts_of
from tests.detection.camera import Camera
from tests.detection.scenes import make_scene

from . import datasets

_CAMERAS = (
    None,
    Camera(light=(0.8, 0.7, 0.55), slant=25, blur=0.7, noise=3),
    Camera(shading=0.4, noise=5),
    Camera(light=(0.6, 0.6, 0.65), zoom=0.6, blur=0.6, noise=2),
)


class SceneSet(NamedTuple):
    """Views with their labels, and pairs of an RGB scene and its true objects."""

    name: str
    views: list
    labels: list
    scenes: list

    @property
    def n_objects(self):
        """The number of objects that count."""
        return sum(not one.ignore for _, objects in self.scenes for one in objects)


def real_set(folder):
    """Read the set in a folder."""
    paths = sorted(folder.glob("views/*/*"))
    truth = json.loads((folder / "truth.json").read_text())
    scenes = [
        (_read(folder / "scenes" / name)[..., :3].copy(), [TrueObject(**one) for one in truth[name]])
        for name in truth
    ]
    return SceneSet(folder.name, list(map(_read, paths)), [path.parent.name for path in paths], scenes)


def _read(path):
    """Return an image file as RGB, or as RGBA if it has transparency."""
    with Image.open(path) as image:
        return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def backgrounds():
    """Return sample photographs of scikit-image and scikit-learn."""
    colored = [
        samples.chelsea(),
        samples.stereo_motorcycle()[0],
        samples.retina(),
        samples.hubble_deep_field(),
    ]
    gray = [samples.grass(), samples.brick(), samples.camera(), samples.coins()]
    return [*colored, *gray, *load_sample_images().images]


def cutouts(paths):
    """Return the objects in image files as RGBA, with at most 128 pixels on a side."""
    batches = loader_for(fhdgpu.Compass(), device="cpu").batches_or_raise(paths, cutouts_of)
    return [cutout.pixels for batch in batches for cutout in batch.objects]


def _with_variants(shown, labels, views):
    """Return cut-outs and labels, and after them those of the `views` that are colorful, in other colors."""
    colorful = [one for one in views if np.ptp(one[one[..., 3] > 0, :3], axis=1).mean() > 40]
    return shown + [one[..., [1, 2, 0, 3]] for one in colorful], labels + [-1] * len(colorful)


def _drawn_set(name, views, labels, shown, shown_labels, n_scenes, cameras=_CAMERAS):
    """Draw scenes of the cut-outs `shown`. Those whose labels have no view are strangers, which must not be found."""
    photographs = [None, *backgrounds()]
    scenes = []
    for i in range(n_scenes):
        scene, placed = make_scene(
            shown,
            shown_labels,
            [*name.encode(), i],
            n_objects=9,
            photograph=photographs[i % len(photographs)],
            hidden=0.2 * (i % 3 == 2),
            may_mirror=i % 5 == 0,
            camera=cameras[i % len(cameras)],
            quality=85,
        )
        known = [one for one in placed if one.label in labels]
        scenes.append((scene, [TrueObject(one.label, cv2.boundingRect(np.uint8(one.mask))) for one in known]))
    return SceneSet(name, views, labels, scenes)


def drawn_sets(data):
    """Yield the drawn sets, from COIL-100, the shop images and MPEG-7 in the folder `data`."""
    paths, objects, numbers = datasets.coil(data)

    def coil(chosen):
        return cutouts([paths[i] for i in np.flatnonzero(chosen)]), objects[chosen].tolist()

    known = coil((numbers % 6 == 0) & (objects % 4 > 0))
    yield _drawn_set("coil", *known, *coil(numbers % 7 == 0), 16, (None, None, None, _CAMERAS[2]))
    known = coil((numbers == 0) & (objects % 8 == 1))
    shown = _with_variants(*coil((numbers < 3) & (objects % 4 == 1)), 2 * known[0])
    yield _drawn_set("few of coil", *known, *shown, 12)

    articles = cutouts(sorted(Path(data, "catalogue").glob("*/*.jpg"))[::120])
    numbers = list(range(len(articles)))
    shown = _with_variants(articles[::2] + articles, numbers[::2] + numbers, articles[::2])
    yield _drawn_set("articles", articles[::2], numbers[::2], *shown, 12)

    shapes = []
    for i, pixels in enumerate(cutouts(datasets.mpeg7(data)[0][::90])):
        color = ((20, 20, 20, 255), (200, 40, 30, 255), (230, 230, 230, 255))[i % 3]
        shapes.append(np.uint8(color) * (pixels[..., 3:] > 0))
    numbers = list(range(len(shapes)))
    negatives = [np.where(one[..., 3:], one ^ np.uint8([255, 255, 255, 0]), one) for one in shapes[::4]]
    shown = shapes + negatives, numbers + [-1] * len(negatives)
    yield _drawn_set("silhouettes", shapes[::2], numbers[::2], *shown, 12)
