"""The labelled sets on which recognition is measured, each with its protocol. docs/choosing.md gives the layout."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import datasets


class LabelledSet(NamedTuple):
    """Images with a protocol: each query gets the class of its nearest neighbor outside its own group."""

    samples: list
    classes: np.ndarray  # a number for each sample
    groups: np.ndarray  # a number for each sample
    queries: np.ndarray  # the positions of the samples that are tested


def _numbers(names):
    """Return a number from 0 for each name, equal for equal names."""
    return np.unique(names, return_inverse=True)[1]


def _leave_one_out(samples, classes):
    """Return a set in which every sample is a query, and a group of its own."""
    positions = np.arange(len(samples))
    return LabelledSet(samples, classes, positions, positions)


def _split(samples, classes, is_query):
    """Return a set in which the known samples are group 0, and the queries group 1."""
    return LabelledSet(samples, classes, is_query.astype(np.int64), np.flatnonzero(is_query))


def _by_folder(root, pattern, every=1):
    """Return a leave-one-out set of every so many files that match a glob, with folders as classes."""
    paths = sorted(root.glob(pattern))[::every]
    return _leave_one_out(paths, _numbers([path.parent.name for path in paths]))


def coil(data):
    """Return COIL with six known views of each object. The other views at multiples of 20° are queries."""
    paths, objects, views = datasets.coil(data)
    used = views % 4 == 0
    return _split(list(np.array(paths)[used]), objects[used], views[used] % 12 != 0)


def eth80(data):
    """Return every fourth view of ETH-80. Classes are categories, and a query's whole object is left out."""
    paths = sorted(Path(data, "eth-80").glob("*/*/*.png"))[::4]
    categories = _numbers([path.parent.parent.name for path in paths])
    return LabelledSet(
        paths, categories, _numbers([str(path.parent) for path in paths]), np.arange(len(paths))
    )


def grocery(data):
    """Return every third photograph of the Grocery Store Dataset's training and test sets, in 81 classes."""
    train, test = (sorted(Path(data, "grocery", part).rglob("*.jpg"))[::3] for part in ("train", "test"))
    paths = train + test
    return _split(paths, _numbers([path.parent.name for path in paths]), np.arange(len(paths)) >= len(train))


#: The default's weights were tuned on these.
TUNED_ON = {
    "catalogue": lambda data: _by_folder(Path(data, "catalogue"), "*/*.jpg"),
    "leaves": lambda data: _by_folder(Path(data, "leaves"), "*/*.png"),
    "potato": lambda data: _by_folder(Path(data, "potato-leaves"), "*/*.jpg"),
    "Leeds": lambda data: _leave_one_out(*datasets.leeds(data)),
    "MPEG-7": lambda data: _leave_one_out(*datasets.mpeg7(data)),
    "COIL": coil,
    "clothing": lambda data: _by_folder(Path(data, "clothing", "train"), "*/*.jpg", every=2),
}
HELD_OUT = {"ETH-80": eth80, "grocery": grocery}


def load(data):
    """Return the sets that are in the folder `data`, by name."""
    sets = {name: read(data) for name, read in (TUNED_ON | HELD_OUT).items()}
    return {name: found for name, found in sets.items() if found.samples}
