"""The classifier and the short vectors on the public sets.

    python -m bench.classification DATA WORK [accuracy] [unknown] [few] [suspects] [short] [speed] [scale]

WORK is a scratch folder for stores; remove it after a change to the descriptor. `short` needs `faiss-cpu`, and `scale`
writes 100,000 small images.
"""

import shutil
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.svm import SVC

import fhdgpu
from fhdgpu.backends import map_threads

from . import million
from .measures import print_table, run_command

SETS = {
    "catalogue": "catalogue",
    "leaves": "leaves",
    "potato leaves": "potato-leaves",
    "Leeds": "leeds-butterfly/images",
    "MPEG-7": "mpeg-7",
}
N_FOLDS = 3
N_SWAPS = 20
LARGE = 100_000


@cache
def labelled(name):
    """Return a set's store, and its vectors and class numbers in the order of the paths."""
    masks = DATA / "leeds-butterfly/masks" if name == "Leeds" else None
    store = fhdgpu.extract(DATA / SETS[name], WORK / f"{name}.fhd", masks=masks)
    order = np.argsort(store.paths)
    classes = np.unique([path.partition("/")[0] for path in store.paths], return_inverse=True)[1]
    return store, store.vectors()[order], classes[order]


def folds(count):
    """Yield which rows are tested in each fold."""
    return (np.arange(count) % N_FOLDS == fold for fold in range(N_FOLDS))


def percent(values):
    """Return the mean of some values in percent, as text."""
    return f"{100 * np.mean(values):.1f}"


def accuracy():
    """Print the accuracy over three folds, beside the nearest neighbor and scikit-learn's SVC with a χ² kernel."""

    def row(name):
        _, vectors, classes = labelled(name)
        distances = fhdgpu.chi2_distances(vectors)
        kernel = np.exp(-distances / distances.mean())
        results = []
        for tested in folds(len(classes)):
            known = ~tested
            nearest = classes[known][distances[tested][:, known].argmin(axis=1)]
            svc = SVC(C=10, kernel="precomputed").fit(kernel[known][:, known], classes[known])
            found = fhdgpu.Classifier().fit(vectors[known], classes[known]).classify(vectors[tested])
            hits = np.stack([nearest, svc.predict(kernel[tested][:, known]), found.labels]) == classes[tested]
            results.append([*hits, found.confidences, hits[-1] & ~found.is_unknown])
        return [name, *map(percent, np.hstack(results))]

    header = ["three folds, %", "nearest", "SVC", "`Classifier`", "mean confidence", "right and not unknown"]
    print_table(header, map(row, SETS))


def unknown():
    """Print how often known classes, left-out classes and strangers are called unknown.

    In each fold, another fifth of the classes is left out. Strangers are 100 images of each other set.
    """
    rates = (fhdgpu.Classifier().reject_rate, 0.05)

    def row(name):
        _, vectors, classes = labelled(name)
        others = [labelled(other)[1] for other in SETS if other != name]
        strangers = np.vstack([rows[:: len(rows) // 100][:100] for rows in others])
        fractions = []
        for fold, tested in enumerate(folds(len(classes))):
            left_out = classes % 5 == fold
            known = ~tested & ~left_out
            classifier = fhdgpu.Classifier().fit(vectors[known], classes[known])
            fractions.append(
                [
                    classifier.set_params(reject_rate=rate).classify(queries).is_unknown.mean()
                    for rate in rates
                    for queries in (vectors[tested & ~left_out], vectors[left_out], strangers)
                ]
            )
        return [name, *map(percent, np.transpose(fractions))]

    kinds = ("known", "left out", "strangers")
    print_table(
        ["called unknown, %", *(f"{kind} at {rate}" for rate in rates for kind in kinds)], map(row, SETS)
    )


def few():
    """Print the accuracy when only a few random images of each class are known, as the mean of five draws."""
    counts = (1, 3)

    def cell(name, count):
        _, vectors, classes = labelled(name)
        results = []
        for rng in map(np.random.default_rng, range(5)):
            known = np.zeros(len(classes), bool)
            for label in np.unique(classes):
                known[rng.choice(np.flatnonzero(classes == label), count, replace=False)] = True
            nearest = fhdgpu.Index(vectors[known]).search(vectors[~known], 1).ids[:, 0]
            found = fhdgpu.Classifier().fit(vectors[known], classes[known]).classify(vectors[~known])
            hits = np.stack([classes[known][nearest], found.labels]) == classes[~known]
            results.append([*hits, found.confidences])
        return " / ".join(map(percent, np.hstack(results)))

    header = ["nearest / `Classifier` / confidence, %", *(f"{count} of each class" for count in counts)]
    print_table(header, ([name, *(cell(name, count) for count in counts)] for name in SETS))


def suspects():
    """Print how many of twenty randomly changed class labels are among the first suspects. Leeds gets five seeds."""

    def found(store, seed):
        rng = np.random.default_rng(seed)
        labels = np.unique([path.partition("/")[0] for path in store.paths], return_inverse=True)[1]
        n_classes = labels.max() + 1
        swapped = rng.choice(len(labels), N_SWAPS, replace=False)
        labels[swapped] = (labels[swapped] + rng.integers(1, n_classes, N_SWAPS)) % n_classes
        return np.isin([one.id for one in fhdgpu.suspect_labels(store, labels)[:25]], swapped).sum()

    rows = (
        [name, ", ".join(str(found(labelled(name)[0], seed)) for seed in range(5 if name == "Leeds" else 1))]
        for name in SETS
    )
    print_table(["set", "of 20 wrong labels, among the first 25 suspects"], rows)


def recall(store):
    """Return the percentage of 500 rows' true top 10 that is in FAISS's top 10 and top 100, on 256 dimensions."""
    import faiss

    ids = np.linspace(0, len(store) - 1, min(500, len(store))).astype(int)
    exact = store.index().all_neighbors(10, ids=ids).ids
    fhdgpu.export(store, WORK / "short.npy", dimensions=256)
    vectors = np.load(WORK / "short.npy")
    index = faiss.IndexFlatL2(vectors.shape[1])
    index.add(vectors)
    found = index.search(vectors[ids], 101)[1]  # Each row also finds itself.
    return [percent((exact[:, :, None] == found[:, None, : count + 1]).any(axis=2)) for count in (10, 100)]


def short():
    """Print how many of the exact neighbors the exported short vectors find."""
    stores = {name: labelled(name)[0] for name in SETS}
    stores["COIL-100"] = fhdgpu.extract(DATA / "coil-100", WORK / "coil.fhd")
    if (WORK / "large.fhd").exists():
        stores["100,000 variations"] = fhdgpu.open_store(WORK / "large.fhd")
    header = ["of the true top 10, %", "in the top 10", "in the top 100"]
    print_table(header, ([name, *recall(store)] for name, store in stores.items()))


def time_commands(store, queries):
    """Print the time of a first `classify`, and the rates of a later one and of `extract` on the same files."""
    count = sum(file.is_file() for file in queries.rglob("*"))
    one = next(file for file in queries.rglob("*") if file.is_file())
    shutil.rmtree(store / "classifiers", ignore_errors=True)
    shutil.rmtree(WORK / "queries.fhd", ignore_errors=True)
    commands = {
        "`classify` of one image, with the fit": ["classify", store, one],
        "the same, already fitted": ["classify", store, one],
        f"`classify` of {count:,} images": ["classify", store, queries],
        "`extract` of the same images": ["extract", queries, "-o", WORK / "queries.fhd"],
        "`suspect_labels`": ["-c", f"import fhdgpu; fhdgpu.suspect_labels({str(store)!r})"],
    }
    rows = ([name, *run_command(*words)] for name, words in commands.items())
    print_table([f"{len(fhdgpu.open_store(store)):,} labelled images", "seconds", "peak MB"], rows)


def speed():
    """Time the commands on the catalogue. The queries are copies, so that they cannot reuse the store's rows."""
    for copy in range(2):
        shutil.copytree(DATA / "catalogue", WORK / f"copies/{copy}", dirs_exist_ok=True)
    time_commands(labelled("catalogue")[0].path, WORK / "copies")


def write_variations():
    """Write random crops, rotations and color shifts of the public sets' objects, in one folder for each class."""
    pictures = million.sources(DATA)
    labels = million.source_classes(DATA)
    cv2.setNumThreads(1)

    def write(number):
        rng = np.random.default_rng(number)
        source = rng.integers(len(pictures) // 10) * 10
        # Queries come from the tenth of the pictures that gives no labelled image.
        source += rng.integers(1, 10) if number < LARGE else 0
        sample = million.variation(pictures[source], rng)
        file = WORK / ("large" if number < LARGE else "large-queries") / labels[source] / f"{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(file), np.dstack([sample.image[..., ::-1], np.uint8(255) * sample.mask]))

    for _ in map_threads(write, range(LARGE + LARGE // 5)):
        pass


def scale():
    """Time the commands on 100,000 labelled variations, and print the accuracy on variations of other images."""
    if not (WORK / "large-queries").exists():
        write_variations()
    store = fhdgpu.extract(WORK / "large", WORK / "large.fhd")
    time_commands(store.path, WORK / "large-queries")
    queries = fhdgpu.open_store(WORK / "queries.fhd")
    truth = np.array([path.partition("/")[0] for path in queries.paths])
    found = fhdgpu.Classifier().fit(store).classify(queries)
    nearest = store.index().search(queries.vectors()[::10], 1, invariance="rotation").ids[:, 0]
    by_nearest = [store.paths[id].partition("/")[0] for id in nearest] == truth[::10]
    results = (by_nearest, found.labels == truth, found.confidences, found.is_unknown)
    print_table(["nearest, %", "`Classifier`", "mean confidence", "called unknown"], [map(percent, results)])


if __name__ == "__main__":
    DATA, WORK = map(Path, sys.argv[1:3])
    WORK.mkdir(parents=True, exist_ok=True)
    PARTS = {part.__name__: part for part in (accuracy, unknown, few, suspects, speed, scale, short)}
    for name in sys.argv[3:] or PARTS:
        PARTS[name]()
