"""The colour FHD paper's layering."""

import copy
import inspect
from typing import Any

import numpy as np

from ..backends import OUTSIDE, Backend, Batch, as_array, to_host
from .layering import Layering, Layers
from .mean_shift import check_mean_shift, find_regions

_LUMA = np.array([0.299, 0.587, 0.114])


class Segments(Layering):
    """Mean-shift regions, grouped by k-means on their RGB colors weighted by area; lightest layer first.

    An object with fewer colors than layers gets empty layers, which come last.

    Parameters
    ----------
    n_layers : int
    spatial_radius, range_radius, min_size
        As in `mean_shift`.
    clusterer : scikit-learn-style clusterer, optional
        Groups each image's regions instead of the built-in k-means, on the host. Its `n_clusters`
        or `n_components` is set to `n_layers`; if it finds more groups, the smallest join others.
    """

    name = "segments"
    matchable = True
    seconds = 6e-3

    def __init__(
        self,
        n_layers: int = 4,
        *,
        spatial_radius: float = 8,
        range_radius: float = 4,
        min_size: int = 100,
        clusterer: Any = None,
    ) -> None:
        self.n_layers = n_layers
        self.spatial_radius = spatial_radius
        self.range_radius = range_radius
        self.min_size = min_size
        self.clusterer = clusterer

    def check(self) -> None:
        super().check()
        check_mean_shift(self.spatial_radius, self.range_radius, self.min_size)
        if self.clusterer is not None and not hasattr(self.clusterer, "fit_predict"):
            raise ValueError(
                f"clusterer must have a `fit_predict` method, like scikit-learn's; {self.clusterer!r} has none."
            )

    def _find_regions(self, backend: Backend, objects: Batch) -> Batch:
        return find_regions(
            backend, objects, self.spatial_radius, self.range_radius, self.min_size, as_edison=False
        )

    def split(self, backend: Backend, objects: Batch) -> Layers:
        return self._group_regions(backend, objects, self._find_regions(backend, objects))

    def _group_regions(self, backend: Backend, objects: Batch, regions: Batch) -> Layers:
        if self.clusterer is None:
            return Layers(backend.cluster_regions(objects, regions, int(self.n_layers)))
        pixels, firsts = to_host(objects.values), to_host(regions.values)
        pieces = map(slice, objects.offsets[:-1], objects.offsets[1:])
        labels = np.concatenate(
            [self._group_with_clusterer(pixels[piece], firsts[piece]) for piece in pieces]
        )
        return Layers(objects.with_values(backend.to_device(labels)))

    def _group_with_clusterer(self, pixels: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        labels, inside = np.full(len(firsts), OUTSIDE, np.uint8), firsts >= 0
        if not inside.any():
            return labels
        regions, colors, areas = _means(firsts[inside], pixels[inside, :3], np.ones(inside.sum()))
        groups = np.unique(colors, axis=0, return_inverse=True)[1].ravel()
        if groups.max() >= self.n_layers:
            groups = self._fit_predict(colors, areas)
        groups, centers, sizes = _means(groups, colors, areas)
        largest = centers[np.argsort(-sizes, kind="stable")[: self.n_layers]]
        layers = largest[np.argsort(-largest @ _LUMA, kind="stable")]
        labels[inside] = np.linalg.norm(centers[:, None] - layers, axis=2).argmin(axis=1)[groups][regions]
        return labels

    def _fit_predict(self, colors: np.ndarray, areas: np.ndarray) -> np.ndarray:
        clusterer = copy.deepcopy(self.clusterer)  # threads share the original
        for name in ("n_clusters", "n_components"):
            if getattr(clusterer, name, None) is not None:
                setattr(clusterer, name, self.n_layers)
        weights = (
            {"sample_weight": areas}
            if "sample_weight" in inspect.signature(clusterer.fit_predict).parameters
            else {}
        )
        return to_host(as_array(clusterer.fit_predict(colors, **weights)))


def _means(
    keys: np.ndarray, colors: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The keys numbered from 0, and each one's mean color and total weight."""
    numbers = np.unique(keys, return_inverse=True)[1]
    totals = np.bincount(numbers, weights)
    return (
        numbers,
        np.column_stack([np.bincount(numbers, weights * channel) for channel in colors.T]) / totals[:, None],
        totals,
    )
