"""The layering of the color FHD paper: mean-shift regions, grouped by color."""

import copy
import inspect
import itertools
from typing import Any, NamedTuple

import numpy as np

from ..forces.ops import OUTSIDE
from ..runtime import Backend, Batch, as_array, to_host
from .layering import Layering, Layers
from .mean_shift import check_mean_shift, find_regions
from .ops.cluster_regions import cluster_regions

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])


class Segments(Layering):
    """Split an object into mean-shift regions, and group those into layers by color, lightest first.

    This is the layering of the color FHD paper. Regions are grouped by k-means on their RGB colors, weighted by area.
    An object with fewer colors than layers gets empty layers, which come last.

    Parameters
    ----------
    n_layers : int
        The number of layers, from 1 to 32.
    spatial_radius, range_radius, min_size
        As in `mean_shift`.
    clusterer : scikit-learn-style clusterer, optional
        Groups each image's regions instead of the built-in k-means, on the CPU. Its `n_clusters`
        or `n_components` is set to `n_layers`; if it finds more clusters, the smallest join others.

    Attributes
    ----------
    channels : dict
        The single channel's name and its weight in the distance.

    References
    ----------
    M. Clément, M. Garnier, C. Kurtz and L. Wendling, "Color Object Recognition based on Spatial Relations between
    Image Layers".

    Examples
    --------
    The light layer of this image lies above the dark one, which is at 90°.

    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.full((30, 30, 3), (20, 20, 120), np.uint8)
    >>> image[:15] = (250, 220, 40)
    >>> fhd = fhdgpu.FHD(fhdgpu.Segments(2), n_directions=4, object="whole")
    >>> spatial = fhd.metric.parts["spatial"]
    >>> fhd.get_feature_names_out()[spatial][fhd.transform([image])[0, spatial].argmax()]
    'color_layer1_from2_90deg'
    """

    name = "segments"
    _matchable = True
    _seconds_per_image = 6e-3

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

    def _check(self) -> None:
        """Raise ValueError if a setting is invalid."""
        super()._check()
        check_mean_shift(self.spatial_radius, self.range_radius, self.min_size)
        if self.clusterer is not None and not hasattr(self.clusterer, "fit_predict"):
            raise ValueError(
                f"clusterer must have a `fit_predict` method, like scikit-learn's; {self.clusterer!r} has none."
            )

    def _split(self, backend: Backend, objects: Batch) -> Layers:
        return self._group_regions(backend, objects, self._find_regions(backend, objects))

    def _find_regions(self, backend: Backend, objects: Batch) -> Batch:
        """Return the first pixel of each pixel's mean-shift region, as `find_regions` does."""
        return find_regions(
            backend, objects, self.spatial_radius, self.range_radius, self.min_size, as_edison=False
        )

    def _group_regions(self, backend: Backend, objects: Batch, regions: Batch) -> Layers:
        """Cluster each object's `regions` by color into its layers."""
        if self.clusterer is None:
            return Layers(cluster_regions(backend, objects, regions, int(self.n_layers)))
        pixels = to_host(objects.values)
        region_of_pixel = to_host(regions.values)
        label_maps = [
            self._layers_by_clusterer(pixels[start:stop], region_of_pixel[start:stop])
            for start, stop in itertools.pairwise(objects.offsets)
        ]
        return Layers(objects.with_values(backend.to_device(np.concatenate(label_maps))))

    def _layers_by_clusterer(self, pixels: np.ndarray, region_of_pixel: np.ndarray) -> np.ndarray:
        """Return the uint8 layer of each of one object's (pixels, 4) RGBA pixels, using the caller's clusterer."""
        label_map = np.full(len(pixels), OUTSIDE, np.uint8)
        inside = region_of_pixel >= 0
        if not inside.any():
            return label_map
        regions = _group_means(region_of_pixel[inside], pixels[inside, :3], np.ones(inside.sum()))
        # If there are no more distinct colors than layers, each is a cluster. Clusterers refuse so few samples.
        cluster_of_region = np.unique(regions.colors, axis=0, return_inverse=True)[1].ravel()
        if cluster_of_region.max() >= self.n_layers:
            cluster_of_region = self._fit_predict(regions.colors, regions.areas)
        clusters = _group_means(cluster_of_region, regions.colors, regions.areas)
        # The largest clusters become the layers, and every cluster joins the layer that is nearest in color.
        largest = clusters.colors[np.argsort(-clusters.areas, kind="stable")[: self.n_layers]]
        layer_colors = largest[np.argsort(-largest @ _LUMA_WEIGHTS, kind="stable")]
        layer_of_cluster = np.linalg.norm(clusters.colors[:, None] - layer_colors, axis=2).argmin(axis=1)
        label_map[inside] = layer_of_cluster[clusters.group_of_member][regions.group_of_member]
        return label_map

    def _fit_predict(self, colors: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """Return the cluster of each (regions, 3) color, weighted by area if the clusterer takes weights."""
        clusterer = copy.deepcopy(self.clusterer)  # Threads share the original.
        for name in ("n_clusters", "n_components"):
            if getattr(clusterer, name, None) is not None:
                setattr(clusterer, name, self.n_layers)
        takes_weights = "sample_weight" in inspect.signature(clusterer.fit_predict).parameters
        options = {"sample_weight": areas} if takes_weights else {}
        return to_host(as_array(clusterer.fit_predict(colors, **options)))


class _ColorGroups(NamedTuple):
    """Groups of pixels or of regions, numbered from 0."""

    group_of_member: np.ndarray  # (members,)
    colors: np.ndarray  # (groups, 3): the mean, weighted by area
    areas: np.ndarray  # (groups,)


def _group_means(keys: np.ndarray, colors: np.ndarray, areas: np.ndarray) -> _ColorGroups:
    """Group the members that have equal keys, given their (members, 3) colors and their areas."""
    group_of_member = np.unique(keys, return_inverse=True)[1]
    group_areas = np.bincount(group_of_member, areas)
    sums = np.column_stack([np.bincount(group_of_member, areas * channel) for channel in colors.T])
    return _ColorGroups(group_of_member, sums / group_areas[:, None], group_areas)
