"""Synthetic masks and images for tests."""

import numpy as np
from PIL import Image
from scipy import ndimage


def disk(shape, y, x, radius):
    """Return the boolean mask of a disk around row `y` and column `x`."""
    rows, columns = np.indices(shape)
    return (rows - y) ** 2 + (columns - x) ** 2 <= radius**2


def blobs(rng, shape, fraction=0.3):
    """Return a boolean mask of random smooth blobs that cover this fraction of it."""
    smooth_noise = ndimage.gaussian_filter(rng.random(shape), 1.5)
    return smooth_noise > np.quantile(smooth_noise, 1 - fraction)


def patches(rng, height=30, width=36):
    """Return an RGB image that is a grid of 3 × 4 random colors, with a little noise."""
    colors = Image.fromarray(rng.integers(30, 226, (3, 4, 3), np.uint8))
    grid = np.asarray(colors.resize((width, height), Image.NEAREST))
    return (grid + rng.integers(-4, 5, grid.shape)).astype(np.uint8)


def specimen(rng, side=40):
    """Return an RGB image of one object, a disk of random colors, on a black background."""
    return patches(rng, side, side) * disk((side, side), side / 2, side / 2, side * 0.4)[..., None]


def save(path, pixels, **options):
    """Write an array as an image file, making its folder if necessary, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def labelled_folder(folder, rng, classes=("cat", "dog", "owl"), each=4):
    """Write `each` images such as `cat/cat0.png` for each class, and return the folder.

    A class is one specimen, with fresh noise in each of its images.
    """
    for name in classes:
        prototype = specimen(rng)
        is_object = prototype.any(axis=2, keepdims=True)
        for number in range(each):
            noise = rng.integers(0, 4, prototype.shape, np.uint8)
            save(folder / name / f"{name}{number}.png", prototype + noise * is_object)
    return folder
