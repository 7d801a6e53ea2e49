"""Splitting an image into binary layers, by mean shift and then k-means."""

from typing import Any

import numpy as np

from ...forces.ops import MAX_LAYERS
from ...images import load
from ...layers import mean_colors, mean_shift
from ...layers.ops.cluster_regions import cluster_regions
from ...parameters import check_range
from ...runtime import Batch, to_host, use_device


def _as_rgb(image: Any) -> np.ndarray:
    """Return a gray or color image as (H, W, 3) uint8."""
    return load(np.asarray(image)).rgb[0]


def _in_channels_of(colors: np.ndarray, image: Any) -> np.ndarray:
    """Return (K, 3) RGB colors as they are for a color image, and as (K, 1) levels for a gray one."""
    return colors[..., :1] if np.ndim(image) == 2 else colors


def _paint(colors: np.ndarray, label_map: np.ndarray) -> np.ndarray:
    """Return the image in which each pixel has the color of its label. Colors of one channel give a 2-D image."""
    return colors[:, 0].take(label_map) if colors.shape[1] == 1 else colors.take(label_map, axis=0)


def meanshift(
    image: Any, spatial_radius: float, range_radius: float, min_density: int
) -> tuple[np.ndarray, int]:
    """Segment an image by mean shift, and paint each region in its mean color.

    Parameters
    ----------
    image : array of shape (H, W, 3) or (H, W)
        An RGB or gray image.
    spatial_radius : float
        The radius of mean shift's window, in pixels.
    range_radius : float
        Its radius in color: in units of lightness (0 to 100), or in gray levels for a gray image.
    min_density : int
        The fewest pixels of a region. Smaller regions join a neighbor.

    Returns
    -------
    segmented : ndarray of uint8
        The painted image, gray if `image` is.
    n_regions : int
        The number of regions.

    References
    ----------
    Clément, Garnier, Kurtz and Wendling, *Color Object Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> image = np.full((20, 40), 50, np.uint8)
    >>> image[:, 20:] = 200
    >>> segmented, n_regions = fhd.meanshift(image, 8, 4, 100)
    >>> np.unique(segmented).tolist(), n_regions
    ([50, 200], 2)
    """
    rgb = _as_rgb(image)
    if np.ndim(image) == 2:  # The radius is in gray levels, and `mean_shift` takes it in L*.
        range_radius = range_radius * 100 / 255
    label_map = (
        mean_shift(rgb, spatial_radius=spatial_radius, range_radius=range_radius, min_size=min_density) - 1
    )
    colors = mean_colors(label_map, rgb)
    return _paint(_in_channels_of(colors, image), label_map), len(colors)


def _cluster_colors(image: Any, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Cluster an image's colors by k-means. Return the label map, lightest cluster first, and the mean colors.

    If there are fewer colors than clusters, the spare clusters repeat the last color.
    """
    check_range("n_clusters", n_clusters, 1, MAX_LAYERS + 1, whole=True)  # one more for the background
    rgb = _as_rgb(image)
    rgba = np.full((rgb.size // 3, 4), 255, np.uint8)
    rgba[:, :3] = rgb.reshape(-1, 3)
    pixels = Batch.of(rgba, rgb.shape[:2])

    # The backend clusters regions, each named by its first pixel. Here all pixels of one color make a region.
    _, first_pixels, color_of_pixel = np.unique(
        rgba.view(np.uint32).ravel(), return_index=True, return_inverse=True
    )
    regions = pixels.with_values(first_pixels.astype(np.int32)[color_of_pixel])
    with use_device("cpu") as backend:
        label_map = to_host(cluster_regions(backend, pixels, regions, n_clusters)[0])
    colors = _in_channels_of(mean_colors(label_map, rgb), image)
    return label_map, colors[np.minimum(np.arange(n_clusters), len(colors) - 1)]


def kmeans(image: Any, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Reduce an image to a few colors by k-means, from one deterministic start.

    Parameters
    ----------
    image : array of shape (H, W, 3) or (H, W)
        An RGB or gray image.
    n_clusters : int
        The number of colors, from 1 to 33.

    Returns
    -------
    segmented : ndarray of uint8
        The image with each pixel in its cluster's mean color, gray if `image` is.
    clusters : ndarray of shape (n_clusters, 3) or (n_clusters, 1)
        Those colors, lightest first. If the image has fewer, the last is repeated.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> segmented, clusters = fhd.kmeans(np.uint8([[10, 20, 200, 210]]), 2)
    >>> segmented.tolist(), clusters.tolist()
    ([[15, 15, 205, 205]], [[205], [15]])
    """
    label_map, colors = _cluster_colors(image, n_clusters)
    return _paint(colors, label_map), colors


def decomposition(
    image: Any,
    n_layers: int,
    spatial_radius: float,
    range_radius: float,
    min_density: int,
    filter_bg: bool = True,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split an image into binary layers: segment it by `meanshift`, then cluster the regions' colors by `kmeans`.

    Parameters
    ----------
    image : array of shape (H, W, 3) or (H, W)
        An RGB or gray image.
    n_layers : int
        The number of layers.
    spatial_radius : float
        The radius of mean shift's window, in pixels.
    range_radius : float
        Its radius in color: in units of lightness (0 to 100), or in gray levels for a gray image.
    min_density : int
        The fewest pixels of a region. Smaller regions join a neighbor.
    filter_bg : bool, default True
        Whether to make one more cluster, and leave out that of the top left pixel as the background.

    Returns
    -------
    layers : ndarray of shape (n_layers, H, W)
        uint8 images of 0 and 255, lightest first, each eroded by a 3 × 3 square.
    clustered : ndarray of uint8
        The image after k-means.
    segmented : ndarray of uint8
        The image after mean shift.

    References
    ----------
    Clément, Garnier, Kurtz and Wendling, *Color Object Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> image = np.full((40, 60, 3), 255, np.uint8)
    >>> image[5:35, 5:25] = 20, 20, 120
    >>> image[5:35, 25:55] = 220, 160, 30
    >>> layers, clustered, segmented = fhd.decomposition(image, 2, 8, 4, 100)
    >>> np.count_nonzero(layers, axis=(1, 2)).tolist()  # 28 × 28 and 28 × 18 pixels
    [784, 504]
    """
    segmented, _ = meanshift(image, spatial_radius, range_radius, min_density)
    label_map, colors = _cluster_colors(segmented, n_layers + bool(filter_bg))
    kept = np.arange(len(colors), dtype=np.uint8)
    if filter_bg:
        kept = kept[kept != label_map[0, 0]]

    # Erode all layers at once, first down the columns and then along the rows. The image's border erodes nothing.
    inside = np.pad(label_map, 1, mode="edge") == kept[:, None, None]
    inside = inside[:, :-2] & inside[:, 1:-1] & inside[:, 2:]
    inside = inside[..., :-2] & inside[..., 1:-1] & inside[..., 2:]
    return inside * np.uint8(255), _paint(colors, label_map), segmented
