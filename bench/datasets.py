"""The data that figures are measured on: public sets, which docs/benchmarks.md credits, and a drawn scan.

A set has a folder for each class, but for `coil-100/obj{n}__{degrees}.webp`, and for
`leeds-butterfly/{images,masks}/{species}/`, which is cropped to at most 256 a side. `reference/*.npz` holds saved
results of Matsakis's library and of EDISON.
"""

from pathlib import Path

import numpy as np

import fhdgpu

COIL_OBJECTS = 100
COIL_VIEWS = 72  # 5° apart


def coil(data):
    """Return COIL-100's paths, with each one's object and view, both numbered from 0."""
    objects, views = np.divmod(np.arange(COIL_OBJECTS * COIL_VIEWS), COIL_VIEWS)
    paths = [
        Path(data, f"coil-100/obj{number + 1}__{5 * view}.webp")
        for number, view in zip(objects, views, strict=True)
    ]
    return paths, objects, views


def _folder_classes(paths):
    """Return each path's class as a number from 0, by the name of its folder."""
    _, classes = np.unique([path.parent.name for path in paths], return_inverse=True)
    return classes


def leeds(data):
    """Return the Leeds butterflies as `Masked` samples, and their class numbers."""
    root = Path(data, "leeds-butterfly")
    paths = sorted(root.glob("images/*/*.jpg"))
    samples = [fhdgpu.Masked(path, root / "masks" / path.parent.name / f"{path.stem}.png") for path in paths]
    return samples, _folder_classes(paths)


def mpeg7(data):
    """Return the paths of the MPEG-7 silhouettes, and their class numbers."""
    paths = sorted(Path(data, "mpeg-7").glob("*/*.png"))
    return paths, _folder_classes(paths)


def organs(shape, count):
    """Return a uint8 label volume of `count` ellipsoids, which span from a half to a twentieth of each side.

    Smaller ones are drawn over larger ones, so many touch and some are inside others, as in a medical scan.
    """
    rng = np.random.default_rng(0)
    volume = np.zeros(shape, np.uint8)
    for label, radius_fraction in enumerate(np.geomspace(0.25, 0.025, count), 1):
        radii = radius_fraction * rng.uniform(0.7, 1.3, 3) * shape
        center = rng.uniform(radii, shape - radii)
        box = tuple(map(slice, (center - radii).astype(int), (center + radii).astype(int) + 1))
        squared_distances = sum(
            ((coordinates - middle) / radius) ** 2
            for coordinates, middle, radius in zip(np.ogrid[box], center, radii, strict=True)
        )
        volume[box][squared_distances <= 1] = label
    return volume
