"""From a picture to binary layers."""

from typing import Any

import numpy as np

from ...backends import Batch, to_host, use_device
from ...images import load
from ...layers import mean_colors, mean_shift
from ...parameters import check_range


def _rgb(image: Any) -> np.ndarray:
    return load(np.asarray(image)).rgb[0]


def _like(colors: np.ndarray, image: Any) -> np.ndarray:
    return colors[..., :1] if np.ndim(image) == 2 else colors


def _painted(colors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return colors[:, 0].take(labels) if colors.shape[1] == 1 else colors.take(labels, axis=0)


def meanshift(
    image: Any, spatial_radius: float, range_radius: float, min_density: int
) -> tuple[np.ndarray, int]:
    """The image with each mean-shift region in its mean color, and the number of regions."""
    rgb, in_levels = _rgb(image), np.ndim(image) == 2
    radius = range_radius * 100 / 255 if in_levels else range_radius
    labels = mean_shift(rgb, spatial_radius=spatial_radius, range_radius=radius, min_size=min_density) - 1
    colors = mean_colors(labels, rgb)
    return _painted(_like(colors, image), labels), len(colors)


def _clustered(image: Any, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's cluster, lightest first, and the clusters' colors. Spare clusters repeat the last color."""
    check_range("n_clusters", n_clusters, 1, 33, whole=True)
    rgb = _rgb(image)
    pixels = np.full((rgb.size // 3, 4), 255, np.uint8)
    pixels[:, :3] = rgb.reshape(-1, 3)
    # Pixels of one color make one region.
    _, firsts, regions = np.unique(pixels.view(np.uint32).ravel(), return_index=True, return_inverse=True)
    with use_device("cpu") as backend:
        objects = Batch.of(pixels, rgb.shape[:2])
        labels = to_host(
            backend.cluster_regions(
                objects, objects.with_values(firsts.astype(np.int32)[regions]), n_clusters
            )[0]
        )
    colors = _like(mean_colors(labels, rgb), image)
    return labels, colors[np.minimum(np.arange(n_clusters), len(colors) - 1)]


def kmeans(image: Any, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """The image in `n_clusters` colors, and those colors."""
    labels, colors = _clustered(image, n_clusters)
    return _painted(colors, labels), colors


def decomposition(
    image: Any,
    n_layers: int,
    spatial_radius: float,
    range_radius: float,
    min_density: int,
    filter_bg: bool = True,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Layers of 0 and 255, lightest first and eroded by 3 × 3; and the k-means and mean-shift images.

    With `filter_bg`, one more cluster is made, and that of the top left pixel is left out.
    """
    segmented = meanshift(image, spatial_radius, range_radius, min_density)[0]
    labels, colors = _clustered(segmented, n_layers + bool(filter_bg))
    kept = [cluster for cluster in range(len(colors)) if not (filter_bg and cluster == labels[0, 0])]
    inside = np.pad(labels, 1, mode="edge") == np.array(kept, np.uint8)[:, None, None]
    inside = inside[:, :-2] & inside[:, 1:-1] & inside[:, 2:]
    inside = inside[..., :-2] & inside[..., 1:-1] & inside[..., 2:]
    return inside * np.uint8(255), _painted(colors, labels), segmented
