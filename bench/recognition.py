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


def percent_correct(labelled, nearest):
    """Return as text the percentage of a set's queries that have the class of their `nearest` rows."""
    return f"{100 * np.mean(labelled.classes[nearest] == labelled.classes[labelled.queries]):.1f}"


def recognition_rate(labelled, index, **options):
    """Return as text the percentage that is recognized under a set's protocol, by searching its index."""
    neighbors = index.all_neighbors(1, groups=labelled.groups, ids=labelled.queries, **options)
    return percent_correct(labelled, neighbors.ids[:, 0])


def build_index(labelled, descriptor):
    """Return an index of a set's vectors, with zeros for any image that has no object."""
    return Index(descriptor.set_params(on_empty="zeros").fit_transform(labelled.samples), descriptor.metric)


@functools.cache
def default_index(data, name):
    """Return the index of the default descriptor for the set of this name."""
    return build_index(load_sets(data)[name], FHD())


def default_rates(data, **options):
    """Return the default descriptor's recognition rate on each set, under some options of the comparison."""
    sets = load_sets(data)
    return [recognition_rate(sets[name], default_index(data, name), **options) for name in sets]


def methods(data, work):
    """Print the rates of the default descriptor under three weightings, and of two other descriptors."""
    sets = load_sets(data)
    rows = [
        ["`FHD()`", *default_rates(data)],
        ['with `weights={"edges": 4}`', *default_rates(data, weights={"edges": 4})],
        ['with `weights={"color": 4}`', *default_rates(data, weights={"color": 4})],
    ]
    for descriptor in FHD("quantiles"), fhdgpu.ColorHistogram():
        row = [f"`{descriptor!r}`"]
        row += [recognition_rate(labelled, build_index(labelled, descriptor)) for labelled in sets.values()]
        rows.append(row)
    print_table(["method", *sets], rows)

    rotated_sets = [name for name in ("Leeds", "MPEG-7") if name in sets]
    rates = [
        recognition_rate(sets[name], default_index(data, name), invariance="both") for name in rotated_sets
    ]
    print_table(["method", *rotated_sets], [['`FHD()` with `invariance="both"`', *rates]])


def peers(data, work):
    """Print the rates of HOG and of a pretrained network, both compared by their cosine."""
    sets = load_sets(data)

    def peer_rate(peer, name):
        labelled = sets[name]
        features = normalize(embeddings.cached_features(work, peer, name, labelled.samples))
        similarities = features[labelled.queries] @ features.T
        similarities[labelled.groups[labelled.queries, None] == labelled.groups] = -np.inf
        return percent_correct(labelled, similarities.argmax(axis=1))

    print_table(
        ["peer", *sets], ([peer, *(peer_rate(peer, name) for name in sets)] for peer in embeddings.PEERS)
    )


def normalizations(data, work):
    """Print the rates on Leeds of four layerings under each normalization."""
    leeds = load_sets(data)["Leeds"]

    def row(layering):
        descriptors = [FHD(layering, normalization=normalization) for normalization in NORMALIZATIONS]
        return [layering, *(recognition_rate(leeds, build_index(leeds, fhd)) for fhd in descriptors)]

    print_table(["Leeds", *NORMALIZATIONS], map(row, ["quantiles", "segments", "levels", "palette"]))


def parts(data, work):
    """Print the default descriptor's rates without each of its parts, and with each part alone."""
    names = list(FHD().metric.parts)
    weightings = {f"without {name}": {name: 0} for name in names}
    weightings |= {f"{name} alone": dict.fromkeys(names, 0) | {name: 1} for name in names}
    rows = ([title, *default_rates(data, weights=weights)] for title, weights in weightings.items())
    print_table(["parts", *load_sets(data)], rows)


def recompressed(image, quality):
    """Return a Pillow image after saving it as a JPEG of this quality."""
    file = io.BytesIO()
    image.save(file, "jpeg", quality=quality)
    return Image.open(file)


def scaled(image, factor):
    """Return a Pillow image with its sides multiplied by a factor."""
    return image.resize([round(side * factor) for side in image.size], Image.LANCZOS)


def rotated(image, degrees):
    """Return one of COIL's images rotated, with the new corners in the color of its background."""
    return image.rotate(degrees, Image.BICUBIC, expand=True, fillcolor=image.getpixel((127, 127)))


def robustness(data, work):
    """Print the rates on COIL when only the queries are resized, recompressed, rotated or relit."""
    coil = load_sets(data)["COIL"]
    known_ids = np.flatnonzero(coil.groups == 0)
    images = [Image.fromarray(fhdgpu.read_image(path)) for path in coil.samples]
    angles = np.random.default_rng(0).uniform(0, 360, len(images))
    edits = {
        "unchanged": lambda id: images[id],
        "halved": lambda id: scaled(images[id], 0.5),
        "doubled": lambda id: scaled(images[id], 2),
        "JPEG at quality 60": lambda id: recompressed(images[id], 60),
        "rotated by any angle": lambda id: rotated(images[id], angles[id]),
        "20% darker": lambda id: images[id].point(lambda level: level * 0.8),
        "20% brighter": lambda id: images[id].point(lambda level: level * 1.2),
    }
    descriptors = FHD(), FHD("quantiles")
    indexes = [Index(fhd.transform([images[id] for id in known_ids]), fhd.metric) for fhd in descriptors]

    def row(edit_name):
        queries = [edits[edit_name](id) for id in coil.queries]
        invariance = "rotation" if edit_name.startswith("rotated") else "none"
        cells = [edit_name]
        for fhd, index in zip(descriptors, indexes, strict=True):
            neighbors = index.search(fhd.transform(queries), 1, invariance=invariance)
            cells.append(percent_correct(coil, known_ids[neighbors.ids[:, 0]]))
        return cells

    print_table(["queries", *(f"`{fhd!r}`" for fhd in descriptors)], map(row, edits))


def learning(data, work):
    """Print the accuracy of the scikit-learn examples of docs/choosing.md, with file i in fold i mod 3."""
    models = {
        "χ² SVM": SVC(kernel=functools.partial(fhdgpu.chi2_kernel, gamma=0.5), C=100),
        "logistic regression": make_pipeline(
            FunctionTransformer(np.sqrt), StandardScaler(), LogisticRegression(C=0.1, max_iter=1000)
        ),
    }
    names = ["catalogue", "leaves", "potato", "Leeds", "MPEG-7", "clothing"]
    sets = {name: labelled for name, labelled in load_sets(data).items() if name in names}

    def accuracy(model, name):
        ids = np.arange(len(sets[name].samples))
        vectors = default_index(data, name).vectors(ids)
        scores = cross_val_score(model, vectors, sets[name].classes, cv=PredefinedSplit(ids % 3))
        return f"{100 * scores.mean():.1f}"

    rows = ([title, *(accuracy(model, name) for name in sets)] for title, model in models.items())
    print_table(["model", *sets], rows)


def force_histogram_errors(data):
    """Return the relative L1 error of our force histogram against each saved one of Matsakis's library."""
    saved = np.load(f"{data}/reference/force-histograms.npz")
    errors = []
    for key in saved:
        if key.count("/") != 2:  # The other keys are the masks.
            continue
        case, force, n_directions = key.split("/")
        ours = fhdgpu.force_histogram(
            saved[f"{case}/a"],
            saved[f"{case}/b"],
            n_directions=int(n_directions),
            force=force if force == "hybrid" else float(force),
        )
        theirs = saved[key][: len(ours)]
        errors.append(np.abs(ours - theirs).sum() / theirs.sum())
    return errors


def mean_shift_agreements(data):
    """Return the adjusted Rand index of our regions against each saved result of EDISON without its speed-up."""
    saved = np.load(f"{data}/reference/mean-shift.npz")
    scores = []
    for key in saved:
        path, range_radius = key.rsplit("/", 1)
        ours = fhdgpu.mean_shift(f"{data}/{path}", range_radius=int(range_radius))
        scores.append(adjusted_rand_score(saved[key].ravel(), ours.ravel()))
    return scores


def references(data, work):
    """Print the agreement with the saved results of Matsakis's library and of EDISON."""
    errors = force_histogram_errors(data)
    scores = mean_shift_agreements(data)
    rows = [
        [f"greatest relative L1 of {len(errors)} force histograms", f"{max(errors):.2%}"],
        [f"mean adjusted Rand index of {len(scores)} segmentations", f"{np.mean(scores):.4f}"],
    ]
    print_table(["agreement", "measured"], rows)


def main():
    """Print the tables that the command line names, or all of them."""
    functions = (methods, peers, normalizations, parts, robustness, learning, references)
    tables = {function.__name__: function for function in functions}
    data, work, *names = sys.argv[1:]
    for name in names or tables:
        tables[name](data, work)


if __name__ == "__main__":
    main()
