"""The classifier and the short vectors on the public sets.

    python -m bench.classification DATA WORK [accuracy] [unknown] [few] [single] [suspects] [short] [speed] [scale]

WORK is a scratch folder for stores; remove it after a change to the descriptor. `short` needs `faiss-cpu`, and `scale`
writes 100,000 small images.
"""

import re
import shutil
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.svm import SVC

import fhdgpu
from fhdgpu.runtime import map_threads

from . import million
from .measures import print_table, run_command

SETS = {
    "catalogue": "catalogue",
    "leaves": "leaves",
    "potato leaves": "potato-leaves",
    "Leeds": "leeds-butterfly/images",
    "MPEG-7": "mpeg-7",
}
#: The rejection of unknown images was developed on the sets above without Leeds, which is held out with these two.
MORE_SETS = {"Omniglot": "omniglot", "COIL-100": "coil-100"}
#: The numbers of known classes in the trials of rejection, each with its number of random draws.
DRAWS = {2: 12, 3: 8, 5: 6, 12: 3, 30: 2}
N_FOLDS = 3
N_SWAPS = 20
LARGE = 100_000


@cache
def labelled(name):
    """Return a set's store, and its vectors and class numbers in the order of the paths."""
    masks = DATA / "leeds-butterfly/masks" if name == "Leeds" else None
    store = fhdgpu.extract(DATA / (SETS | MORE_SETS)[name], WORK / f"{name}.fhd", masks=masks)
    order = np.argsort(store.paths)
    classes = np.unique([re.split("/|__", path)[0] for path in store.paths], return_inverse=True)[1]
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


def draw(rng, classes, chosen, count):
    """Return random rows to train on, `count` or two thirds of each chosen class, and the classes' other rows."""
    shuffled = [rng.permutation(np.flatnonzero(classes == label)) for label in chosen]
    halves = [np.split(rows, [min(count, len(rows) * 2 // 3)]) for rows in shuffled]
    return map(np.concatenate, zip(*halves, strict=True))


def rejection_trial(name, chosen, rng, left_out=None):
    """Train on 30 images of each chosen class, and return the fractions that `unknown` prints.

    For a comparison at equal cost, the unknown score and the nearest distance each get the threshold that refuses
    the default fraction of the tested images of known classes.
    """
    _, vectors, classes = labelled(name)
    known, tested = draw(rng, classes, chosen, 30)
    is_relative = ~np.isin(classes, chosen) if left_out is None else np.isin(classes, left_out)
    strangers = np.vstack(
        [rng.choice(labelled(other)[1], 60, replace=False) for other in SETS | MORE_SETS if other != name]
    )
    classifier = fhdgpu.Classifier().fit(vectors[known], classes[known])
    index = fhdgpu.Index(vectors[known])

    def answers(queries):
        """Return the predictions, and the (2, queries) unknown scores and nearest distances."""
        found = classifier.classify(queries)
        return found, np.stack([found.unknown_scores, index.search(queries, 1).distances[:, 0]])

    found, scores = answers(vectors[tested])
    thresholds = np.quantile(scores, 1 - classifier.reject_rate, axis=1, keepdims=True)
    fractions = [found.is_unknown.mean()]
    for queries in strangers, vectors[rng.permutation(np.flatnonzero(is_relative))[:200]]:
        found, scores = answers(queries)
        results = ~found.is_unknown, found.confidences >= 0.9, *(scores <= thresholds)
        fractions += [result.mean() if len(queries) else np.nan for result in results]
    return fractions


def unknown():
    """Print how often images are refused and named, by set and by the number of known classes.

    Strangers are 60 images of each other set, and relatives are images of the set's other classes.
    """
    by_set = {}
    by_count = {f"{count} classes": [] for count in DRAWS}
    for name in SETS | MORE_SETS:
        n_classes = labelled(name)[2].max() + 1
        for count in (count for count in DRAWS if count <= n_classes):
            for rng in (np.random.default_rng([count, seed]) for seed in range(DRAWS[count])):
                fractions = rejection_trial(name, rng.choice(n_classes, count, replace=False), rng)
                by_set.setdefault(name, []).append(fractions)
                by_count[f"{count} classes"].append(fractions)
    products = sorted(folder.name for folder in (DATA / "catalogue").iterdir())
    chosen = [products.index(name) for name in ("backpacks", "flip-flops", "jeans", "socks", "tops")]
    left_out = [products.index(name) for name in ("watches", "sunglasses")]
    trials = [
        rejection_trial("catalogue", chosen, np.random.default_rng(seed), left_out) for seed in range(10)
    ]
    groups = by_set | by_count | {"five products; watches and sunglasses": trials}
    results = ("named", "at 0.9", "named at equal cost", "by the distance alone")
    columns = [f"{kind} {result}" for kind in ("strangers", "relatives") for result in results]
    rows = ([name, *map(percent, np.nanmean(trials, axis=0))] for name, trials in groups.items())
    print_table(["%", "known refused", *columns], rows)


def single():
    """Print the recall of a class that has one image, among 576 images of up to 24 other classes."""

    def row(name):
        _, vectors, classes = labelled(name)
        results = []
        for rng in map(np.random.default_rng, range(12)):
            rare, *common = rng.permutation(classes.max() + 1)[:25]
            example, tested = draw(rng, classes, [rare], 1)
            known = np.append(rng.permutation(np.flatnonzero(np.isin(classes, common)))[:576], example)
            nearest = fhdgpu.Index(vectors[known]).search(vectors[tested], 1).ids[:, 0]
            found = fhdgpu.Classifier().fit(vectors[known], classes[known]).classify(vectors[tested])
            hits = found.labels == rare
            results.append(np.mean([classes[known][nearest] == rare, hits, hits & ~found.is_unknown], axis=1))
        return [name, *map(percent, np.transpose(results))]

    print_table(
        ["a class of one image, %", "nearest", "`Classifier`", "right and not unknown"], map(row, SETS)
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
    stores = {name: labelled(name)[0] for name in [*SETS, "COIL-100"]}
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
    PARTS = {part.__name__: part for part in (accuracy, unknown, few, single, suspects, speed, scale, short)}
    for name in sys.argv[3:] or PARTS:
        PARTS[name]()
