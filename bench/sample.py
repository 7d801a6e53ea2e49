"""The images on which `bench.targets` and `bench.jobs` run: a sample of any folder, or drawn butterflies.

    python -m bench.sample SAMPLE [IMAGES] [--rehearse]

This writes the folder SAMPLE. `--rehearse` makes it tiny, and so every job on it.
"""

import argparse
import itertools
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

import fhdgpu
from fhdgpu.drawings import draw_butterflies

SIDE = 128
REHEARSAL_SIDE = 12
MAX_IMAGES = 1800
#: A smaller sample is filled up with drawings.
MIN_IMAGES = 256
REHEARSAL_IMAGES = 8
N_CLASSES = 4


class Sample:
    """A sample that has been written: its `files` in a folder for each class, and their (n, side, side, 3) `images`."""

    def __init__(self, folder):
        self.folder = Path(folder, "files")
        self.files = sorted(self.folder.glob("*/*"))
        self.images = np.load(Path(folder, "images.npy"))
        self.is_rehearsal = self.images.shape[1] == REHEARSAL_SIDE

    def choose(self, real, rehearsed):
        """Return the first value in a real run, and the second in a rehearsal."""
        return rehearsed if self.is_rehearsal else real

    def shuffled(self, count):
        """Return the numbers of `count` images, shuffled by a prime stride and repeated as necessary."""
        return np.arange(count) * 7919 % len(self.images)

    def shrink(self, masks):
        """Return masks as they are, or made tiny for a rehearsal."""
        stride = self.choose(1, 32)
        return np.ascontiguousarray(masks[..., ::stride, ::stride])


def read_evenly(source, count, side):
    """Yield the path and the resized pixels of up to `count` evenly spaced images under a folder."""
    suffixes = Image.registered_extensions()
    paths = sorted(path for path in source.rglob("*") if path.suffix.lower() in suffixes)
    for position in np.unique(np.linspace(0, len(paths), min(count, len(paths)), endpoint=False, dtype=int)):
        with suppress(OSError, fhdgpu.ImageError):
            image = Image.fromarray(fhdgpu.read_image(paths[position])).convert("RGB")
            yield paths[position], np.asarray(image.resize((side, side)))


def write_sample(folder, source, is_rehearsal):
    """Write a sample's files and pixels. Files that are neighbors by name form a class. Return a line about it."""
    side, least, most = SIDE, MIN_IMAGES, MAX_IMAGES
    if is_rehearsal:
        side, least, most = REHEARSAL_SIDE, REHEARSAL_IMAGES, REHEARSAL_IMAGES
    found = list(read_evenly(source, most, side)) if source else []
    drawn = sorted(draw_butterflies(max(least - len(found), 0), side), key=lambda drawing: drawing[0])
    paths, images = zip(*itertools.chain(found, ((None, image) for _, image in drawn)), strict=True)
    for number, (path, image) in enumerate(zip(paths, images, strict=True)):
        stem = folder / "files" / str(number * N_CLASSES // len(images)) / f"{number:04}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        if path and not is_rehearsal:
            shutil.copy(path, stem.with_suffix(path.suffix))
        else:
            Image.fromarray(image).save(stem.with_suffix(".webp"), lossless=True, method=0)
    np.save(folder / "images.npy", images)
    return f"{len(found)} given images and {len(drawn)} drawn ones, at {side}²"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("images", type=Path, nargs="?")
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    print(write_sample(options.sample, options.images, options.rehearse))
