"""Recognition on the public sets: the tables of docs/choosing.md, and agreement with reference results.

    python -m bench.recognition DATA WORK [TABLE...]

The tables are methods, peers, parts, robustness, learning, normalizations and references; all by default.
WORK keeps the peers' features between runs. DINOv2-small needs `transformers`.
"""

import functools
import io
import sys

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, normalize
from sklearn.svm import SVC

import fhdgpu
from fhdgpu import FHD, Index
from fhdgpu.descriptors import NORMALIZATIONS

from . import embeddings, labelled_sets
from .measures import print_table

load_sets = functools.cache(labelled_sets.load)


def percent(labelled, nearest):
    return f"{100 * np.mean(labelled.classes[nearest] == labelled.classes[labelled.queries]):.1f}"


def rate(labelled, index, **options):
    found = index.all_neighbors(1, groups=labelled.groups, ids=labelled.queries, **options)
    return percent(labelled, found.ids[:, 0])


def indexed(labelled, descriptor):
    return Index(descriptor.set_params(on_empty="zeros").fit_transform(labelled.samples), descriptor.metric)


@functools.cache
def default_index(data, name):
    return indexed(load_sets(data)[name], FHD())


def default_rates(data, **options):
    return [
        rate(labelled, default_index(data, name), **options) for name, labelled in load_sets(data).items()
    ]


def rate_rows(sets, descriptors):
    for descriptor in descriptors:
        name = f"`{descriptor!r}`"
        yield [name, *(rate(labelled, indexed(labelled, descriptor)) for labelled in sets.values())]


def methods(data, work):
    sets = load_sets(data)
    rows = [
        ["`FHD()`", *default_rates(data)],
        ['with `weights={"edges": 4}`', *default_rates(data, weights={"edges": 4})],
        ['with `weights={"color": 4}`', *default_rates(data, weights={"color": 4})],
        *rate_rows(sets, [FHD("quantiles"), fhdgpu.ColorHistogram()]),
    ]
    print_table(["method", *sets], rows)
    turned = [name for name in ("Leeds", "MPEG-7") if name in sets]
    rates = [rate(sets[name], default_index(data, name), invariance="both") for name in turned]
    print_table(["method", *turned], [['`FHD()` with `invariance="both"`', *rates]])


def peers(data, work):
    def peer_rate(peer, name, labelled):
        features = normalize(embeddings.cached_features(work, peer, name, labelled.samples))
        similarities = features[labelled.queries] @ features.T
        similarities[labelled.groups[labelled.queries, None] == labelled.groups] = -np.inf
        return percent(labelled, similarities.argmax(axis=1))

    sets = load_sets(data)
    rows = ([peer, *(peer_rate(peer, *item) for item in sets.items())] for peer in embeddings.PEERS)
    print_table(["peer", *sets], rows)


def normalizations(data, work):
    leeds = load_sets(data)["Leeds"]
    rows = (
        [layering, *(rate(leeds, indexed(leeds, FHD(layering, normalization=n))) for n in NORMALIZATIONS)]
        for layering in ("quantiles", "segments", "levels", "palette")
    )
    print_table(["Leeds", *NORMALIZATIONS], rows)


def parts(data, work):
    names = list(FHD().metric.parts)
    choices = {f"without {name}": {name: 0} for name in names}
    choices |= {f"{name} alone": dict.fromkeys(names, 0) | {name: 1} for name in names}
    rows = ([title, *default_rates(data, weights=weights)] for title, weights in choices.items())
    print_table(["parts", *load_sets(data)], rows)


def recompressed(image, quality):
    image.save(file := io.BytesIO(), "jpeg", quality=quality)
    return Image.open(file)


def scaled(image, factor):
    return image.resize([round(side * factor) for side in image.size], Image.LANCZOS)


def robustness(data, work):
    """COIL, with only the queries changed."""
    coil = load_sets(data)["COIL"]
    known = np.flatnonzero(coil.groups == 0)
    images = [Image.fromarray(fhdgpu.read_image(path)) for path in coil.samples]
    angles = np.random.default_rng(0).uniform(0, 360, len(images))
    changes = {
        "unchanged": lambda i: images[i],
        "halved": lambda i: scaled(images[i], 0.5),
        "doubled": lambda i: scaled(images[i], 2),
        "JPEG at quality 60": lambda i: recompressed(images[i], 60),
        "turned by any angle": lambda i: images[i].rotate(
            angles[i], Image.BICUBIC, expand=True, fillcolor=images[i].getpixel((127, 127))
        ),
        "20% darker": lambda i: images[i].point(lambda level: level * 0.8),
        "20% brighter": lambda i: images[i].point(lambda level: level * 1.2),
    }
    descriptors = FHD(), FHD("quantiles")
    indexes = [Index(fhd.transform([images[i] for i in known]), fhd.metric) for fhd in descriptors]

    def rates(name):
        queries = list(map(changes[name], coil.queries))
        invariance = "rotation" if name.startswith("turned") else "none"
        for fhd, index in zip(descriptors, indexes, strict=True):
            yield percent(
                coil, known[index.search(fhd.transform(queries), 1, invariance=invariance).ids[:, 0]]
            )

    print_table(
        ["queries", *(f"`{fhd!r}`" for fhd in descriptors)], ([name, *rates(name)] for name in changes)
    )


def learning(data, work):
    """The scikit-learn examples of docs/choosing.md, in three folds: file i is in fold i mod 3."""
    models = {
        "χ² SVM": SVC(kernel=functools.partial(fhdgpu.chi2_kernel, gamma=0.5), C=100),
        "logistic regression": make_pipeline(
            FunctionTransformer(np.sqrt), StandardScaler(), LogisticRegression(C=0.1, max_iter=1000)
        ),
    }
    names = ["catalogue", "leaves", "potato", "Leeds", "MPEG-7", "clothing"]
    sets = {name: labelled for name, labelled in load_sets(data).items() if name in names}

    def score(model, name):
        rows = np.arange(len(sets[name].samples))
        vectors = default_index(data, name).vectors(rows)
        return f"{100 * cross_val_score(model, vectors, sets[name].classes, cv=PredefinedSplit(rows % 3)).mean():.1f}"

    print_table(
        ["model", *sets], ([title, *(score(model, name) for name in sets)] for title, model in models.items())
    )


def references(data, work):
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


if __name__ == "__main__":
    TABLES = {
        table.__name__: table
        for table in (methods, peers, normalizations, parts, robustness, learning, references)
    }
    for name in sys.argv[3:] or TABLES:
        TABLES[name](*sys.argv[1:3])
