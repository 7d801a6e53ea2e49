"""Recognition on the public sets.

python -m bench.recognition DATA [references] [methods] [halves] [robustness] [normalizations] [duplicates]
"""

import io
import sys

import numpy as np
from PIL import Image
from sklearn.metrics import adjusted_rand_score

import fhdgpu
from fhdgpu import FHD, Index
from fhdgpu.descriptors import NORMALIZATIONS
from fhdgpu.evaluation.duplicates import THRESHOLD, copy_metric
from fhdgpu.images import read_mask

from . import datasets
from .measures import print_table

COLUMNS = ["COIL 12", "COIL 6", "COIL 4", "Leeds", "Leeds, both", "MPEG-7, both"]


def hits(data, descriptor):
    """For each column, every query's class and whether it was recognized."""
    paths, objects, views = datasets.coil(data)
    x, found = descriptor.fit_transform(paths), []
    for count in (12, 6, 4):
        known = views % (72 // count) == 0
        nearest = Index(x[known], descriptor.metric).search(x[~known], 1).ids[:, 0]
        found.append((objects[~known], objects[known][nearest] == objects[~known]))
    both = "both" if isinstance(descriptor, FHD) else "none"
    for (samples, classes), invariances in (
        (datasets.leeds(data), ["none", both]),
        (datasets.mpeg7(data), [both]),
    ):
        index = Index(descriptor.fit_transform(samples), descriptor.metric)
        found += [
            (classes, classes[index.all_neighbors(1, invariance=i).ids[:, 0]] == classes) for i in invariances
        ]
    return found


def references(data):
    """Agreement with saved results of Matsakis's library and of EDISON without its speed-up."""
    saved, errors = np.load(f"{data}/reference/force-histograms.npz"), []
    for case, force, n in (key.split("/") for key in saved if key.count("/") == 2):
        options = {"n_directions": int(n), "force": force if force == "hybrid" else float(force)}
        ours, theirs = (
            fhdgpu.force_histogram(saved[f"{case}/a"], saved[f"{case}/b"], **options),
            saved[f"{case}/{force}/{n}"][: int(n)],
        )
        errors.append(np.abs(ours - theirs).sum() / theirs.sum())
    saved, scores = np.load(f"{data}/reference/mean-shift.npz"), []
    for path, radius in (key.rsplit("/", 1) for key in saved):
        ours = fhdgpu.mean_shift(f"{data}/{path}", range_radius=int(radius))
        scores.append(adjusted_rand_score(saved[f"{path}/{radius}"].ravel(), ours.ravel()))
    rows = [
        [f"greatest relative L1 of {len(errors)} force histograms", f"{max(errors):.2%}"],
        [f"mean adjusted Rand index of {len(scores)} segmentations", f"{np.mean(scores):.4f}"],
    ]
    print_table(["agreement", "measured"], rows)


def methods(data):
    descriptors = [
        FHD(),
        FHD(fhdgpu.Quantiles(color_weight=0)),
        *map(FHD, ["segments", "levels", "palette"]),
        fhdgpu.ColorHistogram(),
        fhdgpu.GFD(),
    ]
    print_table(
        ["method", *COLUMNS], ([d, *(100 * right.mean() for _, right in hits(data, d))] for d in descriptors)
    )


def halves(data):
    """The default was tuned on queries of the even classes, counted from 0 in sorted order."""
    found = hits(data, FHD())
    rows = [
        [name, *(100 * right[classes % 2 == half].mean() for classes, right in found)]
        for half, name in enumerate(["tuned on", "held out"])
    ]
    print_table(["classes", *COLUMNS], rows)


def normalizations(data):
    samples, classes = datasets.leeds(data)

    def rate(fhd):
        return (
            100
            * (
                classes[Index(fhd.fit_transform(samples), fhd.metric).all_neighbors(1).ids[:, 0]] == classes
            ).mean()
        )

    layerings = ("quantiles", "segments", "levels", "palette")
    print_table(
        ["Leeds", *NORMALIZATIONS],
        ([name, *(rate(FHD(name, normalization=n)) for n in NORMALIZATIONS)] for name in layerings),
    )


def recompressed(image, quality):
    image.save(file := io.BytesIO(), "jpeg", quality=quality)
    return Image.open(file)


def scaled(image, factor):
    return image.resize([round(side * factor) for side in image.size], Image.LANCZOS)


def robustness(data):
    paths, objects, views = datasets.coil(data)
    pictures, known, rng, fhd = (
        [Image.fromarray(fhdgpu.read_image(path)) for path in paths],
        views % 6 == 0,
        np.random.default_rng(0),
        FHD(),
    )
    index = Index(fhd.transform(np.array(paths)[known]), fhd.metric)
    changes = {
        "unchanged": lambda image: image,
        "halved": lambda image: scaled(image, 0.5),
        "doubled": lambda image: scaled(image, 2),
        "JPEG at quality 60": lambda image: recompressed(image, 60),
        "turned by any angle": lambda image: image.rotate(
            rng.uniform(0, 360), Image.BICUBIC, expand=True, fillcolor=image.getpixel((127, 127))
        ),
        "20% darker": lambda image: image.point(lambda level: level * 0.8),
        "20% brighter": lambda image: image.point(lambda level: level * 1.2),
    }

    def rate(name):
        queries = fhd.transform(changes[name](pictures[i]) for i in np.flatnonzero(~known))
        nearest = index.search(
            queries, 1, invariance="rotation" if name.startswith("turned") else "none"
        ).ids[:, 0]
        return 100 * (objects[known][nearest] == objects[~known]).mean()

    print_table(["COIL 12, queries", "recognized"], ([name, rate(name)] for name in changes))


def duplicates(data):
    """Each picture gets one copy, scaled by 0.5 to 1 and saved as JPEG at quality 60 to 95. Rates are over pairs.

    Leeds repeats a few photographs; of two originals within 0.005, only one is used.
    """
    rng, leeds, metric = np.random.default_rng(1), datasets.leeds(data)[0], copy_metric(FHD().metric)
    repeats = np.tril(Index(x := FHD().transform(leeds), metric).distances(x) < 0.005, -1).any(axis=1)
    photos, masks = zip(
        *((fhdgpu.read_image(s.image), read_mask(s.mask)) for s in np.array(leeds)[~repeats]), strict=True
    )
    margin = ((9, 9), (9, 9), (0, 0))
    on_white = [
        np.pad(np.where(m[..., None], p, np.uint8(255)), margin, constant_values=255)
        for p, m in zip(photos, masks, strict=True)
    ]
    sets = {
        f"{len(photos)} Leeds photographs, `--object whole`": (photos, "whole"),
        "the same with `--object auto`": (photos, "auto"),
        "their butterflies on white": (on_white, "auto"),
        "one view of each COIL object": (list(map(fhdgpu.read_image, datasets.coil(data)[0][::72])), "auto"),
    }
    thresholds, rows = (THRESHOLD / 2, THRESHOLD, THRESHOLD * 2), []
    for name, (pictures, object) in sets.items():
        copies = [
            recompressed(scaled(Image.fromarray(p), rng.uniform(0.5, 1)), int(rng.integers(60, 96)))
            for p in pictures
        ]
        x, source = FHD(object=object).transform([*pictures, *copies]), np.tile(np.arange(len(pictures)), 2)
        first, second = np.triu_indices(len(x), 1)
        distances, true = Index(x, metric).distances(x)[first, second], source[first] == source[second]
        rows.append(
            [
                name,
                *(
                    f"{true[distances <= t].mean():.1%} / {(distances[true] <= t).mean():.1%}"
                    for t in thresholds
                ),
            ]
        )
    print_table(["precision / recall", *(f"{t:g}" for t in thresholds)], rows)


if __name__ == "__main__":
    PARTS = {
        part.__name__: part for part in (references, methods, halves, robustness, normalizations, duplicates)
    }
    for name in sys.argv[2:] or PARTS:
        PARTS[name](sys.argv[1])
