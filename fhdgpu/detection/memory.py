"""The paper's database: the known views' vectors and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backends import Backend, to_host
from ..descriptors import Compass, describe_objects, loader_for
from ..descriptors.compass import TALLIED, columns_of
from ..images import Objects
from ..search import Index
from ..store import Store
from .cutouts import SizedCutout, cutouts_of
from .library import Library, StoredCutouts
from .scoring import ROW_BYTES, Scorer

_SAMPLE = 216  # views that the estimates are made from
_PROTOTYPES = 900  # views that guide the grouping; more are slower and no better on COIL


class Memory:
    """A view's id is its row in `vectors`. `positions` has its place among all that were given to `fit`."""

    def __init__(
        self,
        compass: Compass,
        vectors: np.ndarray,
        labels: Sequence[Any],
        positions: np.ndarray,
        library: Library,
    ) -> None:
        if not set(compass.groups) & set(TALLIED):
            raise ValueError(f"To group regions, the features must include one of {', '.join(TALLIED)}.")
        self.compass, self.vectors, self.labels = compass, vectors, labels
        self.positions, self.library = positions, library
        self.classes, self.sample = _classes_of(labels), _sample_of(labels)
        self.choose(compass.groups)

    @classmethod
    def of_images(cls, compass: Compass, images: Any, labels: Sequence[Any]) -> "Memory":
        """Images with the label None are left out."""

        def both(backend: Backend, objects: Objects) -> tuple[np.ndarray, list[SizedCutout]]:
            return to_host(describe_objects(compass, backend, objects)), cutouts_of(backend, objects)

        results = [batch.objects for batch in loader_for(compass).batches_or_raise(images, both)]
        cutouts = [cutout for _, own in results for cutout in own]
        rows = _labelled_rows(labels)
        labels = [labels[row] for row in rows]
        library = Library(dict(enumerate(cutouts[row] for row in rows)), _sample_of(labels))
        vectors = np.concatenate([own for own, _ in results])
        return cls(compass, vectors[rows], labels, rows, library)

    @classmethod
    def of_store(cls, store: Store, labels: Sequence[Any], **run: Any) -> "Memory":
        """Rows with the label None are left out. A view's picture is read when a scene first needs it."""
        compass = store.descriptor(**run)
        if not isinstance(compass, Compass):
            raise ValueError(
                f"{store.path} holds {store.settings['method']} descriptors. "
                "Detection needs a store of Compass descriptors."
            )
        rows = _labelled_rows(labels)
        labels, stored = [labels[row] for row in rows.tolist()], StoredCutouts(store, rows, compass.n_jobs)
        cutouts, causes = stored.read(_sample_of(labels))
        if not cutouts:
            path, cause = next(iter(causes.items()))
            raise ValueError(
                f"Detection needs the pictures of {store.path}, but they cannot be read from {store.root}. "
                f"{path}: {cause}"
            )
        return cls(compass, store.vectors()[rows], labels, rows, Library(cutouts, cutouts, stored))

    def class_distance(self, vector: np.ndarray, id: int) -> float:
        """To the best view of the object that the view `id` shows."""
        views = self.index.vectors(np.flatnonzero(self.classes == self.classes[id]))
        return float(self.descriptor.distances(vector[None], views).min())

    def choose(self, features: Sequence[str]) -> None:
        """Compare by these of the stored feature groups from now on."""
        compass = self.compass
        self.descriptor = Compass(features, device=compass.device, n_jobs=compass.n_jobs)
        self.index = Index(
            np.ascontiguousarray(self.vectors[:, columns_of(features, compass.groups)]),
            self.descriptor.metric,
            device=compass.device,
            n_jobs=compass.n_jobs,
        )
        tallied = [name for name in features if name in TALLIED]
        self._columns = columns_of(tallied, TALLIED)
        self._bytes = np.zeros((len(self.vectors), ROW_BYTES), np.uint8)
        self._bytes[:, : len(self._columns)] = self.vectors[:, columns_of(tallied, compass.groups)]
        self._prototypes = self._bytes[_spread(self.classes, _PROTOTYPES, every_class=True)]

    def scorer(self, backend: Backend) -> Scorer:
        return Scorer(backend, self._columns, self._bytes, self._prototypes)


def _labelled_rows(labels: Sequence[Any]) -> np.ndarray:
    return np.flatnonzero([label is not None for label in labels])


def _classes_of(labels: Sequence[Any]) -> np.ndarray:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def _sample_of(labels: Sequence[Any]) -> list[int]:
    if not labels:
        raise ValueError("There are no views to learn from.")
    return _spread(_classes_of(labels), _SAMPLE, every_class=False).tolist()


def _spread(classes: np.ndarray, count: int, every_class: bool) -> np.ndarray:
    """About `count` ids, drawn evenly from the classes by size."""
    order = np.argsort(classes, kind="stable")
    if len(order) <= count:
        return order
    starts = np.arange(count + 1) * len(order) // count
    ids = order[np.random.default_rng(0).integers(starts[:-1], starts[1:])]
    return np.union1d(ids, np.unique(classes, return_index=True)[1]) if every_class else ids
