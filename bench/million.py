"""Make a large collection of real descriptors: random crops, rotations and color shifts of the public sets.

    python -m bench.million DATA OUT [--rows 1000000] [--method composite] [--posed]

Writes OUT/rows.npy, and two sets of 1000 queries that are not among the rows: `queries.npy`, from the
same images, and `strangers.npy`, from a tenth of the images that gave no row at all. With `--posed`,
fewer images are described, and each gives a row in every pose.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import fhdgpu
from fhdgpu.descriptors import to_settings
from fhdgpu.distances import Comparator
from fhdgpu.images import read_mask
from fhdgpu.runtime import map_threads, use_device
from fhdgpu.store import FileRecord, Manifest, Place, create, described_rows, write_shard, writing

from . import datasets

SIDE = 112
SHARD_ROWS = 4104  # as `extract` writes them for the default descriptor


def sources(data):
    """Return RGBA cut-outs of the objects in COIL, Leeds Butterfly and MPEG-7, at most `SIDE` pixels wide."""
    images = []
    for path in datasets.coil(data)[0]:
        rgb = fhdgpu.read_image(path)[..., :3]
        images.append(np.dstack([rgb, np.uint8(255) * (rgb.max(axis=2) > 45)]))
    for sample in datasets.leeds(data)[0]:
        images.append(np.dstack([fhdgpu.read_image(sample.image), np.uint8(255) * read_mask(sample.mask)]))
    for path in datasets.mpeg7(data)[0]:
        gray = fhdgpu.read_image(path)[..., 0]
        images.append(np.dstack([gray // 4 * 3] * 3 + [gray]))
    scales = [SIDE / max(image.shape) for image in images]
    return [
        cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for image, scale in zip(images, scales, strict=True)
    ]


def source_classes(data):
    """Return the class of each of the `sources`."""
    sets = {"coil": datasets.coil, "leeds": datasets.leeds, "mpeg": datasets.mpeg7}
    return [f"{name}{label}" for name, load in sets.items() for label in load(data)[1]]


def variation(image, rng):
    """Return a cut-out that is randomly shifted, rotated, scaled and recolored, with its mask."""
    center = np.array(image.shape[1::-1]) / 2 + rng.uniform(-12, 12, 2)
    warp = cv2.getRotationMatrix2D(tuple(center), rng.uniform(0, 360), rng.uniform(0.85, 1.3))
    warp[:, 2] += SIDE / 2 - center
    moved = cv2.warpAffine(image, warp, (SIDE, SIDE))
    colors = np.hstack([np.eye(3) + rng.normal(0, 0.08, (3, 3)), np.zeros((3, 1))])
    return fhdgpu.Masked(cv2.transform(moved, colors), moved[..., 3] > 127)


def write_store(folder, rows, paths):
    """Write vectors of the default descriptor as a store, as `extract` would have for images at these paths."""
    fhd = fhdgpu.FHD()
    folder.parent.mkdir(parents=True, exist_ok=True)
    create(folder, Manifest(to_settings(fhd), fhd.revision, Place.of(folder, str(folder.parent))))
    with writing(folder) as writer:
        writer.clear_leftovers()
        for ids in np.split(np.arange(len(rows)), range(SHARD_ROWS, len(rows), SHARD_ROWS)):
            records = [FileRecord(paths[id], id) for id in ids]
            sources = flags = np.zeros(len(ids), np.uint8)
            writer.commit([write_shard(folder, described_rows(records, sources, flags, rows[ids]))])
    fhdgpu.open_store(folder).index().prepare()


def main():
    """Describe the variations, and write the rows and queries."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--method", default="composite")
    parser.add_argument("--posed", action="store_true")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    fhd = fhdgpu.FHD(options.method, on_empty="zeros")
    images = sources(options.data)
    indexed = [image for i, image in enumerate(images) if i % 10]

    def describe_thousand(seed, pool=indexed):
        """Return the vectors of 1,000 variations of images from the pool."""
        rng = np.random.default_rng(seed)
        return fhd.transform([variation(pool[i], rng) for i in rng.integers(len(pool), size=1000)])

    options.out.mkdir(parents=True, exist_ok=True)
    np.save(options.out / "queries.npy", describe_thousand(0))
    np.save(options.out / "strangers.npy", describe_thousand(1, images[::10]))
    shape = (options.rows // 1000 * 1000, fhd.metric.width)
    rows = np.lib.format.open_memmap(options.out / "rows.npy", "w+", np.float32, shape)
    comparator = Comparator(fhd.metric, shape[1], invariance="both" if options.posed else "none")
    firsts = range(0, len(rows), 1000 * comparator.n_poses)
    with use_device("cpu") as backend:
        for first, block in zip(
            firsts, map_threads(describe_thousand, range(2, 2 + len(firsts))), strict=True
        ):
            rows[first : first + firsts.step] = comparator.poses(backend, block).rows[: len(rows) - first]


if __name__ == "__main__":
    main()
