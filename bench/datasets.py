"""The public sets that figures are measured on. See docs/benchmarks.md for their layout."""

from pathlib import Path

import numpy as np

import fhdgpu


def coil(data):
    """Paths, objects and view numbers."""
    objects, views = np.divmod(np.arange(7200), 72)
    paths = [
        Path(data, f"coil-100/obj{i + 1}__{5 * view}.webp") for i, view in zip(objects, views, strict=True)
    ]
    return paths, objects, views


def _classes(paths):
    return np.unique([path.parent.name for path in paths], return_inverse=True)[1]


def leeds(data):
    root = Path(data, "leeds-butterfly")
    paths = sorted(root.glob("images/*/*.jpg"))
    masks = [root / "masks" / path.parent.name / f"{path.stem}.png" for path in paths]
    return list(map(fhdgpu.Masked, paths, masks)), _classes(paths)


def mpeg7(data):
    paths = sorted(Path(data, "mpeg-7").glob("*/*.png"))
    return paths, _classes(paths)


def organs(shape: tuple[int, int, int], count: int) -> np.ndarray:
    """Return a uint8 label volume of ellipsoids, which span from a half to a twentieth of each side.

    Smaller ones are drawn over larger ones, so many touch and some are inside others.
    """
    rng = np.random.default_rng(0)
    labels = np.zeros(shape, np.uint8)
    for label, share in enumerate(np.geomspace(0.25, 0.025, count), 1):
        radii = share * rng.uniform(0.7, 1.3, 3) * shape
        center = rng.uniform(radii, shape - radii)
        box = tuple(
            slice(int(at - radius), int(at + radius) + 1) for at, radius in zip(center, radii, strict=True)
        )
        squares = sum(
            ((along - at) / radius) ** 2
            for along, at, radius in zip(np.ogrid[box], center, radii, strict=True)
        )
        labels[box][squares <= 1] = label
    return labels
