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
