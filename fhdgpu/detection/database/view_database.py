"""The database of known views, with their class labels and their Compass vectors."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from ...descriptors import Compass
from ...descriptors.compass import COUNTED_FEATURES, columns_of
from ...inputs import Entry
from ..imaging.cutouts import Cutout
from ..imaging.renderings import Rendering
from ..proposals.proposal import MIN_OBJECT_SIZE
from ..regions.scoring import GroupScorer, compass_neighbors
from .catalog import Catalog
from .view_cache import ViewCache

_N_PROTOTYPES = 900  # views that guide the grouping of regions; more are slower and no better on COIL
_MIN_TEXTURE_KEYPOINTS = 30  # strong ones, for keypoints to be relied on to find a view
# From this dot product of two thumbnails on, one view may pass for the other.
_MIN_LOOK_ALIKE_SIMILARITY = 0.8


class ViewDatabase:
    """The views of a catalog, by id.

    Parameters
    ----------
    compass : Compass
        The descriptor that made the catalog's vectors.
    catalog : Catalog
    labels : list
        The class labels of all the views that were given to `fit`.
    cutouts, entries
        As `ViewCache` takes them.

    Attributes
    ----------
    labels, classes : list and (views,) array
        Each view's class label, and that label as a number from 0.
    cache : ViewCache
    descriptor, vectors : Compass and (views, width) uint8 array
        The features that are in use, and the views' vectors of those features.
    """

    def __init__(
        self,
        compass: Compass,
        catalog: Catalog,
        labels: Sequence[Any],
        cutouts: Mapping[int, Cutout],
        entries: Sequence[Entry],
    ) -> None:
        self.compass = compass
        self.catalog = catalog
        self.labels = [labels[position] for position in catalog.positions.tolist()]
        self.classes = number_classes(self.labels)
        self.cache = ViewCache(compass, catalog, cutouts, entries)
        self.use_features(compass._groups)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def plain_views(self) -> list[int]:
        """The ids of the views of *plain* objects, which have no textured view and so may be missed by keypoints."""
        textured = self.classes[self.catalog.n_strong_keypoints >= _MIN_TEXTURE_KEYPOINTS]
        return np.flatnonzero(~np.isin(self.classes, textured)).tolist()

    def best_views(self) -> list[int]:
        """Return the id of each object's view with the most strong keypoints, those with the fewest first."""
        counts = self.catalog.n_strong_keypoints
        best = {self.classes[id]: id for id in np.argsort(counts, kind="stable").tolist()}
        return sorted(best.values(), key=counts.__getitem__)

    def weak_views(self) -> list[int]:
        """Return those of `best_views` that have too little to go by: tiny ones, and convex ones with no detail."""
        plain = set(self.plain_views)
        weak = []
        for id, cutout in self.cache.cutouts(id for id in self.best_views() if id in plain).items():
            hull_area = cv2.contourArea(cv2.convexHull(cv2.findNonZero(cutout.pixels[..., 3].copy())))
            is_blank = Rendering(cutout, 32, gray=False).detail_weight < 0.1
            if self.catalog.sizes[id] < MIN_OBJECT_SIZE or (is_blank and cutout.size**2 > 0.9 * hull_area):
                weak.append(id)
        return weak

    def look_alikes(self, id: int, max_count: int) -> list[int]:
        """Return the ids of the views most like this one: up to `max_count` of its object, then as many of others."""
        similarities = self.catalog.thumbnails @ self.catalog.thumbnails[id]
        similarities[id] = 0
        ids = np.flatnonzero(similarities >= _MIN_LOOK_ALIKE_SIMILARITY)
        ids = ids[np.argsort(-similarities[ids])]
        is_same_object = self.classes[ids] == self.classes[id]
        return [*ids[is_same_object][:max_count].tolist(), *ids[~is_same_object][:max_count].tolist()]

    def keypoint_views(self, id: int) -> list[int]:
        """Return the views whose keypoints speak for this one: itself, or else its object's two most similar with any.

        Otherwise a view with keypoints would outscore a neighbor without them that matches better.
        """
        if self._has_keypoints[id]:
            return [id]
        ids = np.flatnonzero(self._has_keypoints & (self.classes == self.classes[id]))
        return ids[np.argsort(self.catalog.thumbnails[ids] @ self.catalog.thumbnails[id])[-2:]].tolist()

    @cached_property
    def _has_keypoints(self) -> np.ndarray:
        """Whether each view has keypoints in the index."""
        return np.bincount(self.catalog.keypoints.views, minlength=len(self)) > 0

    def nearest_views(self, vectors: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the (vectors, count) distances and ids of the views that are nearest to `descriptor`'s vectors."""
        return compass_neighbors(vectors, self.vectors, count)

    def use_features(self, features: Sequence[str]) -> None:
        """Compare only these of the catalog's Compass features from now on."""
        self.descriptor = Compass(features, n_jobs=self.compass.n_jobs)
        self.vectors = self.catalog.vectors.take(columns_of(features, self.compass._groups), axis=1)
        counted = [name for name in features if name in COUNTED_FEATURES]
        histograms = self.vectors.take(columns_of(counted, features), axis=1)
        _, first_views = np.unique(self.classes, return_index=True)
        prototypes = histograms[np.union1d(stratified_sample(self.classes, _N_PROTOTYPES), first_views)]
        self.group_scorer = GroupScorer(columns_of(counted, COUNTED_FEATURES), histograms, prototypes)


def number_classes(labels: Sequence[Any]) -> np.ndarray:
    """Return a number for each class label, counting from 0 in the order in which the labels first appear."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def stratified_sample(classes: np.ndarray, count: int) -> np.ndarray:
    """Return `count` ids, drawn from the classes in proportion to their sizes, or all ids if there are no more."""
    order = np.argsort(classes, kind="stable")
    if len(order) <= count:
        return order
    strata = np.arange(count + 1) * len(order) // count
    return order[np.random.default_rng(0).integers(strata[:-1], strata[1:])]
