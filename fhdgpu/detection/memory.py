"""The paper's database: the known views with their vectors and labels."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Backend
from ..descriptors import Compass
from ..descriptors.compass import COUNTED_FEATURES, columns_of
from ..search import Index
from .catalog import Catalog
from .cutouts import Cutout
from .library import Library, ViewFiles
from .scoring import ROW_BYTES, Scorer

_SAMPLE = 216  # views that the estimates are made from
_PROTOTYPES = 900  # views that guide the grouping; more are slower and no better on COIL
_ENOUGH_KEYPOINTS = 50
_LEAST_LIKENESS = 0.8  # the product of two thumbnails, from which one view may be taken for the other


class Memory:
    """The views of a catalog, by id. `labels` has those of all the views that were given to `fit`."""

    def __init__(
        self,
        compass: Compass,
        catalog: Catalog,
        labels: Sequence[Any],
        cutouts: Mapping[int, Cutout],
        files: ViewFiles | None = None,
    ) -> None:
        self.compass = compass
        self.catalog = catalog
        self.vectors = catalog.vectors
        self.labels = [labels[position] for position in catalog.positions.tolist()]
        self.classes = classes_of(self.labels)
        reduction = float(np.median(catalog.pixel_sides))
        self.library = Library(cutouts, files, reduction, float(np.median(catalog.sizes)) / reduction)
        self.choose(compass._groups)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def has_plain_objects(self) -> bool:
        """Whether some object has so little texture that keypoints may miss it."""
        most = np.zeros(self.classes.max() + 1, np.int64)
        np.maximum.at(most, self.classes, np.bincount(self.catalog.keypoints.views, minlength=len(self)))
        return bool(most.min() < _ENOUGH_KEYPOINTS)

    def look_alikes(self, id: int, count: int) -> list[int]:
        """Return the views most like this one: up to `count` of its own object, and as many of others."""
        likeness = self.catalog.thumbnails @ self.catalog.thumbnails[id]
        likeness[id] = 0
        ids = np.flatnonzero(likeness >= _LEAST_LIKENESS)
        ids = ids[np.argsort(-likeness[ids])]
        is_own = self.classes[ids] == self.classes[id]
        return [*ids[is_own][:count].tolist(), *ids[~is_own][:count].tolist()]

    def choose(self, features: Sequence[str]) -> None:
        """Compare by these of the stored feature groups from now on."""
        compass = self.compass
        self.descriptor = Compass(features, device=compass.device, n_jobs=compass.n_jobs)
        self.index = Index(
            np.ascontiguousarray(self.vectors[:, columns_of(features, compass._groups)]),
            self.descriptor.metric,
            device=compass.device,
            n_jobs=compass.n_jobs,
        )
        tallied = [name for name in features if name in COUNTED_FEATURES]
        self._columns = columns_of(tallied, COUNTED_FEATURES)
        self._bytes = np.zeros((len(self.vectors), ROW_BYTES), np.uint8)
        self._bytes[:, : len(self._columns)] = self.vectors[:, columns_of(tallied, compass._groups)]
        self._prototypes = self._bytes[_spread(self.classes, _PROTOTYPES, every_class=True)]

    def scorer(self, backend: Backend) -> Scorer:
        return Scorer(backend, self._columns, self._bytes, self._prototypes)


def classes_of(labels: Sequence[Any]) -> np.ndarray:
    """Return a number for each label, counting from 0 in the order in which they first appear."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def sample_of(classes: np.ndarray) -> list[int]:
    """Return the ids of the views that the estimates are made from."""
    return _spread(classes, _SAMPLE, every_class=False).tolist()


def _spread(classes: np.ndarray, count: int, every_class: bool) -> np.ndarray:
    """About `count` ids, drawn evenly from the classes by size."""
    order = np.argsort(classes, kind="stable")
    if len(order) <= count:
        return order
    starts = np.arange(count + 1) * len(order) // count
    ids = order[np.random.default_rng(0).integers(starts[:-1], starts[1:])]
    return np.union1d(ids, np.unique(classes, return_index=True)[1]) if every_class else ids
