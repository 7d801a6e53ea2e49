"""What labels gain: the classifier with and without a network, and tuned search.

    python -m bench.learning DATA WORK [--sets NAME ...] [--tables accuracy search strangers] [--methods composite]

DATA holds the sets of `SETS`, of which the missing ones are passed over. WORK keeps their stores. It needs the extra
`network`, and describing the images takes most of the time.
"""

import argparse
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fhdgpu

from .classification import N_FOLDS, draw, percent
from .measures import print_table


class Source(NamedTuple):
    """Where a set's images are. Its labels are the first folder of each path, or the name before `__`."""

    pattern: str
    every: int = 1
    masks: str | None = None
    group_pattern: str | None = None


SETS = {
    "catalogue": Source("catalogue/*/*.jpg"),
    "leaves": Source("leaves/*/*.png"),
    "potato leaves": Source("potato-leaves/*/*.jpg"),
    "Leeds": Source("leeds-butterfly/images/*/*.jpg", masks="leeds-butterfly/masks"),
    "MPEG-7": Source("mpeg-7/*/*.png"),
    "Omniglot": Source("omniglot/*/*.png"),
    "COIL-100": Source("coil-100/*[_02468]0.webp"),  # the views at multiples of 20°
    "clothing": Source("clothing/train/*/*.jpg", every=2),
    "ETH-80": Source("eth-80/*/*/*.png", every=4, group_pattern="/(.*)/"),
    # These two had no part in any choice of method or constant.
    "hand-signs": Source("hand-signs/*/*.JPG", every=3),
    "tile-defects": Source("tile-defects/*/Imgs/*.jpg", every=2),
}
METHODS = {"composite": fhdgpu.FHD, "composite+network": fhdgpu.CompositeNetwork}
N_COMPOSITE = fhdgpu.FHD().metric.width
#: The numbers of known classes in the trials of rejection, each with its number of random draws.
DRAWS = {2: 4, 5: 3, 12: 2, 30: 1}


def class_of(path):
    """Return the class of an image, given its path within its set."""
    return re.split("/|__", str(path))[0]


@cache
def store_of(name, method):
    """Return a set's store. One that is in WORK already is taken as it is."""
    folder = ARGUMENTS.work / method / f"{name}.fhd"
    if folder.exists():
        return fhdgpu.open_store(folder)
    source = SETS[name]
    paths = sorted(ARGUMENTS.data.glob(source.pattern))[:: source.every]
    classes = [class_of(path.relative_to(ARGUMENTS.data / source.pattern.split("/*")[0])) for path in paths]
    chosen = np.random.default_rng(0).permutation(np.unique(classes))[: ARGUMENTS.classes]
    paths = list(np.array(paths)[np.isin(classes, chosen)])
    return fhdgpu.extract(
        paths, folder, METHODS[method](), masks=source.masks and ARGUMENTS.data / source.masks
    )


def classes_and_ranks(name, store):
    """Return each row's class number, and the rank of its group, or else of its path, in sorted order."""
    classes = np.unique(list(map(class_of, store.paths)), return_inverse=True)[1]
    pattern = SETS[name].group_pattern or "(.*)"
    return classes, np.unique([re.search(pattern, path)[1] for path in store.paths], return_inverse=True)[1]


def halves(name):
    """Return the vectors and the metric of the default descriptor, of the network, and of both."""
    store = store_of(name, "composite+network")
    vectors = store.vectors()
    return {
        "default": (vectors[:, :N_COMPOSITE], fhdgpu.FHD().metric),
        "network": (vectors[:, N_COMPOSITE:], "cosine"),
        "both": (vectors, store.metric),
    }


def print_with_mean(header, rows):
    """Print rows of a name and some fractions in percent, and then their means."""
    table = []

    def cells():
        for name, fractions in rows:
            table.append(fractions)
            yield [name, *map(percent, fractions)]
        yield ["mean", *map(percent, np.transpose(table))]

    print_table(header, cells())


def accuracy(names):
    """Print the classifier's accuracy over three folds, beside logistic regression on the network's vectors.

    The latter gets the better of standardized columns and of unit vectors with little regularization.
    """

    def rates(name):
        classes, ranks = classes_and_ranks(name, store_of(name, "composite+network"))

        def rate(estimator, vectors):
            folds = (ranks % N_FOLDS == fold for fold in range(N_FOLDS))
            hits = [
                estimator.fit(vectors[~tested], classes[~tested]).predict(vectors[tested]) == classes[tested]
                for tested in folds
            ]
            return np.concatenate(hits).mean()

        own = halves(name)
        peers = (
            make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
            LogisticRegression(C=100, max_iter=1000),
        )
        peer_rate = max(rate(peer, own["network"][0]) for peer in peers)
        return [
            *(rate(fhdgpu.Classifier(metric=metric), vectors) for vectors, metric in own.values()),
            peer_rate,
        ]

    header = ["three folds, %", "default", "network", "both", "network, logistic regression"]
    print_with_mean(header, ((name, rates(name)) for name in names))


def search_rates(name, method):
    """Return the nearest neighbor's rate for every other image or group, searched among the rest.

    It is measured untuned, and with two tunings to which the queries contribute nothing. One is learned from the
    known half, and is used whatever it gains. The other is what `tune` keeps if only the known half has labels.
    """
    store = store_of(name, method)
    classes, ranks = classes_and_ranks(name, store)
    is_known = ranks % 2 == 0
    known = "^(" + "|".join(map(re.escape, np.array(store.paths)[is_known])) + ")$"
    whole = fhdgpu.tune(store, classes, train_pattern=known, dry_run=True)
    labels = np.ma.array(classes, mask=~is_known)
    checked = fhdgpu.tune(store, labels, group_pattern=SETS[name].group_pattern, dry_run=True)

    def rate(tuning=None):
        options = {"weights": tuning.weights, "invariance": tuning.invariance} if tuning else {}
        return fhdgpu.evaluate(
            store, labels=classes, train_pattern=known, ranking=False, **options
        ).recognition_rate

    return [rate(), rate(whole), rate(checked if checked.gain > 0 else None)]


def search(names):
    """Print what tuning gains, with the default descriptor and with a network beside it."""
    for method in ARGUMENTS.methods:
        header = [f"{method}, %", "untuned", "tuned on the known half", "tuned and checked within it"]
        print_with_mean(header, ((name, search_rates(name, method)) for name in names))


def strangers(names):
    """Print how many known images are refused and how many strangers are named, by classifiers with the network.

    Each trial trains on up to 30 images of some random classes. Strangers are 40 images of each other set.
    """
    samples = {
        name: np.random.default_rng(0).choice(halves(name)["both"][0], 40, replace=False)
        for name in available()
    }

    def rates(name):
        classes, _ = classes_and_ranks(name, store_of(name, "composite+network"))
        others = np.vstack([sample for other, sample in samples.items() if other != name])
        own = halves(name)
        trials = []
        for count in (count for count in DRAWS if count <= classes.max() + 1):
            for rng in (np.random.default_rng([count, seed]) for seed in range(DRAWS[count])):
                known, tested = draw(rng, classes, rng.choice(classes.max() + 1, count, replace=False), 30)
                for vectors, metric in own["network"], own["both"]:
                    classifier = fhdgpu.Classifier(metric=metric).fit(vectors[known], classes[known])
                    found = classifier.classify(others[:, -vectors.shape[1] :])
                    trials += [
                        classifier.classify(vectors[tested]).is_unknown.mean(),
                        1 - found.is_unknown.mean(),
                    ]
        return np.reshape(trials, (-1, 4)).mean(axis=0)

    columns = [
        f"{half}: {result}" for half in ("network", "both") for result in ("known refused", "strangers named")
    ]
    print_with_mean(["%", *columns], ((name, rates(name)) for name in names))


def available():
    """Return the names of the sets that are in DATA."""
    return [name for name, source in SETS.items() if any(ARGUMENTS.data.glob(source.pattern))]


if __name__ == "__main__":
    TABLES = {table.__name__: table for table in (accuracy, search, strangers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS)
    parser.add_argument("--classes", type=int, help="describe only this many random classes of each set")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="those of `search`")
    ARGUMENTS = parser.parse_args()
    for table in ARGUMENTS.tables:
        TABLES[table](ARGUMENTS.sets or available())
