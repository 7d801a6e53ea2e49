"""Computing the force histograms of binary images, and the FHD of a list of layers."""

from typing import Any

import numpy as np

from ...forces import forces_of, layer_histograms, layer_pairs, lines_of
from ...forces.ops import OUTSIDE
from ...runtime import Batch, to_host, use_device
from ..histograms import as_raster, finite_histogram


def fhistogram(a: Any, b: Any = None, n_dirs: int = 180, force_type: Any = 0.0) -> np.ndarray:
    """Compute the force histogram of `a` relative to `b`, or without `b` the shape histogram of `a`.

    Parameters
    ----------
    a : array of shape (H, W)
        The argument. Pixels that are not zero are inside, and floats in [0, 1] are memberships.
    b : array of shape (H, W), optional
        The referent; `a` itself by default.
    n_dirs : int, default 180
        Any even number of direction bins, counter-clockwise from "to the right".
    force_type : float or "hybrid", default 0
        The exponent r of the force 1 / distanceʳ. For a shape histogram it must be below 1. If two objects overlap or
        touch so that the force is infinite, the hybrid force is used instead.

    Returns
    -------
    ndarray of shape (n_dirs,)
        How strongly `a` lies in each direction of `b`.

    References
    ----------
    Clément, Garnier, Kurtz and Wendling, *Color Object Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> fhd.fhistogram(square, bar, n_dirs=4).tolist()
    [0.0, 500.0, 0.0, 0.0]
    """
    forces = forces_of(force_type)
    if (b is None or b is a) and forces.can_diverge:
        raise ValueError("A shape's force with itself is infinite unless force_type is below 1, or 'hybrid'.")
    return finite_histogram(a, a if b is None else b, n_dirs, forces)


def fhd(layers: Any, n_dirs: int = 180, shape_force: Any = 0.0, spatial_force: Any = 0.0) -> np.ndarray:
    """Compute the force histogram decomposition of some layers: each with itself, and each pair.

    Parameters
    ----------
    layers : sequence of N arrays of shape (H, W)
        Binary images, such as `decomposition` gives.
    n_dirs : int, default 180
        Any even number of direction bins, counter-clockwise from "to the right".
    shape_force : float below 1, or "hybrid", default 0
        The force between a layer and itself, as `force_type` in `fhistogram`.
    spatial_force : float or "hybrid", default 0
        The force between two layers.

    Returns
    -------
    ndarray of shape (N, N, n_dirs)
        `[i, j]` is the histogram of layer i relative to layer j if i ≤ j, and zeros otherwise.

    References
    ----------
    Clément, Garnier, Kurtz and Wendling, *Color Object Recognition based on Spatial Relations between Image Layers*.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> histograms = fhd.fhd([square, bar], n_dirs=4)
    >>> histograms[1, 1].tolist()  # the bar is wider than high
    [250.0, 125.0, 250.0, 125.0]
    >>> histograms[0, 1].tolist()  # the square is above it
    [0.0, 500.0, 0.0, 0.0]
    """
    rasters = [as_raster(layer) for layer in layers]
    n_layers = len(rasters)
    lines = lines_of(n_dirs)
    forces = forces_of([shape_force, spatial_force])
    pairs = layer_pairs(n_layers)
    histograms = np.zeros((n_layers, n_layers, n_dirs))

    # At the constant force, one sweep of a label map gives all pairs.
    label_map = _as_label_map(rasters) if forces.constant else None
    if label_map is not None:
        with use_device("auto") as backend:
            batch = Batch.of(backend.to_device(label_map).reshape(-1), label_map.shape)
            histograms[pairs] = to_host(layer_histograms(backend, batch, n_layers, lines, forces)[0])
        return histograms

    for i, j in zip(*pairs, strict=True):
        if i == j:
            histograms[i, j] = fhistogram(rasters[i], None, n_dirs, shape_force)
        else:
            histograms[i, j] = finite_histogram(rasters[i], rasters[j], n_dirs, forces_of(spatial_force))
    return histograms


def _as_label_map(rasters: list[np.ndarray]) -> np.ndarray | None:
    """Return the layers as one uint8 label map, cropped to their joint bounding box.

    Return None if they do not fit one: if they are soft, overlap, differ in shape, are too many, or are all empty.
    """
    if not 0 < len(rasters) < OUTSIDE or len({raster.shape for raster in rasters}) > 1:
        return None
    label_map, n_covering = np.zeros((2, *rasters[0].shape), np.uint8)
    for label, raster in enumerate(rasters, 1):
        inside = (raster != 0).view(np.uint8)
        if raster.dtype.kind == "f" and (raster != inside).any():
            return None
        label_map += inside * np.uint8(label)
        n_covering += inside
    if n_covering.max(initial=0) != 1:
        return None
    rows = np.flatnonzero(n_covering.any(axis=1))
    columns = np.flatnonzero(n_covering.any(axis=0))
    cropped = label_map[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return cropped - np.uint8(1)  # Layers now count from 0, and the background wraps around to OUTSIDE.
