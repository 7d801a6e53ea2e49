"""How an image becomes a descriptor."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ..backends import OUTSIDE, to_host, use_device
from ..descriptors import FHD, composite, loader_for
from ..forces import layer_pairs
from ..images import load
from ..layers import Composite, Segments, mean_colors
from . import parts
from .canvas import BLUE, INK, ORANGE, TILE, downscale, new_figure, show_polar, show_tile


def decomposition(image: Any, fhd: FHD | None = None) -> Figure:
    """The picture, the object found in it, its regions and layers, and their force histograms.

    Shape histograms are orange and spatial ones blue. A layering of one channel is drawn as the paper's
    matrix; one of several channels as a row for each. The default method's edges, outline, texture and color
    follow below.

    Parameters
    ----------
    image : path, array or `Masked`
    fhd : FHD, optional
        By default `FHD()`. The paper's method is `FHD("segments")`.
    """
    fhd = FHD() if fhd is None else fhd
    metric, layering = fhd.metric, fhd._resolved_layering()
    (batch,) = loader_for(fhd, device="cpu").batches_or_raise([image], lambda backend, objects: objects)
    found = batch.objects
    pixels = found.pixels[0]
    original = to_host(load(image, fhd.channel_axis, fhd.max_side).rgb[0])
    stages = {"picture": downscale(np.ascontiguousarray(original)), "object": pixels}
    with use_device("cpu") as backend:
        if isinstance(layering, Segments):
            regions = layering._find_regions(backend, found.pixels)
            layers = layering._group_regions(backend, found.pixels, regions)
            stages["regions"] = _in_mean_colors(pixels, regions[0] + 1)
        else:
            layers = layering.split(backend, found.pixels)
        vector = fhd._vectors_of_layers(backend, layers)[0]
    n, channels = metric.n_layers, list(layering.channels)
    shapes, pairs, *others = np.split(vector, np.cumsum([run.size for run in metric.spans]))
    histograms = np.hstack([run.reshape(len(channels), -1, metric.n_directions) for run in (shapes, pairs)])
    if as_matrix := len(channels) == 1:
        stages["layers"] = _in_mean_colors(pixels, layers.labels[0])
    n_rows, n_columns = (n + 1, n + 1) if as_matrix else (len(channels), histograms.shape[1] + 1)
    size = min(TILE, 16 / n_columns)
    heights = [1.8, size * n_rows + 0.3]
    if metric.grids:
        heights.append(parts.HEIGHT * TILE)
    figure = new_figure(max(size * n_columns, parts.WIDTH * TILE if metric.grids else 5.5), sum(heights))
    bands = figure.add_gridspec(len(heights), height_ratios=heights)
    top, bottom, *rest = (figure.add_subfigure(bands[i]) for i in range(len(heights)))
    if isinstance(layering, Composite):
        named = zip(composite.histograms_of(metric.n_directions, layering.color_weight), others, strict=False)
        parts.show_parts(
            rest[0], pixels, {one.name: run.reshape(one.grid.shape) / one.gain for one, run in named}
        )
    for axes, (name, picture) in zip(top.subplots(1, len(stages)), stages.items(), strict=True):
        show_tile(axes, picture)
        axes.set_title(name, fontsize=9, color=INK)

    key = "the row's layer from the column's" if as_matrix else "one layer from another"
    bottom.suptitle(
        f"{layering.name.capitalize()}. Orange: a layer's shape. Blue: {key}.", fontsize=9, color=INK
    )
    grid = bottom.add_gridspec(n_rows, n_columns)
    if as_matrix:
        _show_matrix(bottom, grid, n, pixels, layers.labels[0], histograms[0])
    else:
        for row, channel in enumerate(channels):
            _show_channel(bottom, grid, n, row, channel, layers.labels[row], histograms[row])
    return figure


def _show_matrix(
    panel: Any, grid: Any, n: int, pixels: np.ndarray, labels: np.ndarray, histograms: np.ndarray
) -> None:
    for layer in range(n):
        for cell in grid[0, layer + 1], grid[layer + 1, 0]:
            show_tile(panel.add_subplot(cell), pixels * (labels == layer)[..., None])
    for i, j, histogram in zip(*layer_pairs(n), histograms, strict=True):
        _show_histogram(panel, grid[i + 1, j + 1], histogram, is_shape=i == j)


def _show_channel(
    panel: Any, grid: Any, n: int, row: int, channel: str, labels: np.ndarray, histograms: np.ndarray
) -> None:
    axes, shades = panel.add_subplot(grid[row, 0]), colormaps["viridis"](labels / max(n - 1, 1), bytes=True)
    show_tile(axes, shades * (labels != OUTSIDE)[..., None])
    axes.set_ylabel(channel, fontsize=8, color=INK)
    for column, (i, j, histogram) in enumerate(zip(*layer_pairs(n), histograms, strict=True), 1):
        axes = _show_histogram(panel, grid[row, column], histogram, is_shape=i == j)
        if row == 0:
            axes.set_title(f"layer {i + 1}" if i == j else f"{i + 1} from {j + 1}", fontsize=8, color=INK)


def _show_histogram(panel: Any, cell: Any, histogram: np.ndarray, is_shape: bool) -> Any:
    axes = panel.add_subplot(cell, polar=True)
    show_polar(axes, histogram, ORANGE if is_shape else BLUE)
    axes.tick_params(labelbottom=False)
    return axes


def _in_mean_colors(pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return mean_colors(labels, pixels)[labels]
