"""Drawing how an image becomes an FHD vector: its object, regions, layers and force histograms."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ..descriptors import FHD, composite, loader_for
from ..forces import layer_pairs
from ..forces.ops import OUTSIDE
from ..images import load
from ..layers import Composite, Segments, mean_colors
from ..runtime import to_host, use_device
from . import parts
from .canvas import BLUE, INK, ORANGE, TILE, downscale, new_figure, show_polar, show_tile

# Sizes in inches.
_STAGES_HEIGHT = 1.8
_TITLE_HEIGHT = 0.3
_MIN_WIDTH = 5.5
_MAX_GRID_WIDTH = 16


class _Decomposition(NamedTuple):
    """The intermediate results of describing one image."""

    stages: dict[str, np.ndarray]  # the images of the figure's top row, by their titles
    rgba: np.ndarray  # the object
    label_maps: list[np.ndarray]  # for each channel, each pixel's layer
    force_histograms: np.ndarray  # (channels, pairs, directions), with pairs in the order of `layer_pairs`
    other_histograms: dict[str, np.ndarray]  # those of the composite layering's other parts, by name


def decomposition(image: Any, fhd: FHD | None = None) -> Figure:
    """Draw an image, the object found in it, its regions and layers, and their force histograms.

    Shape histograms are orange and spatial ones blue. A layering of one channel is drawn as the matrix of
    the color FHD paper, and one of several channels as a row for each. For the default descriptor, its edges,
    outline, texture and color follow below.

    Parameters
    ----------
    image : path, array or Masked
        One image.
    fhd : FHD, optional
        The descriptor, by default ``FHD()``. The paper's method is ``FHD("segments")``.

    Returns
    -------
    matplotlib.figure.Figure
        The image's stages at the top, and its histograms below.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.full((40, 40, 3), 255, np.uint8)
    >>> image[5:20, 10:30] = (200, 30, 30)
    >>> image[20:35, 10:30] = (20, 20, 90)
    >>> figure = fhdgpu.figures.decomposition(image, fhdgpu.FHD(fhdgpu.Levels(2)))
    >>> sum(axes.name == "polar" for axes in figure.axes)  # two shapes, and one pair of layers
    3
    """
    if fhd is None:
        fhd = FHD()
    decomposed = _decompose(image, fhd)
    layering = fhd._resolved_layering()
    n_layers = fhd.metric.layout.n_layers
    n_channels, n_pairs, _ = decomposed.force_histograms.shape
    is_matrix = n_channels == 1
    # The first column shows the layers, and so does the first row of a matrix.
    n_rows = n_layers + 1 if is_matrix else n_channels
    n_columns = n_layers + 1 if is_matrix else n_pairs + 1
    cell_side = min(TILE, _MAX_GRID_WIDTH / n_columns)

    panel_heights = [_STAGES_HEIGHT, cell_side * n_rows + _TITLE_HEIGHT]
    min_width = _MIN_WIDTH
    if decomposed.other_histograms:
        panel_heights.append(parts.HEIGHT * TILE)
        min_width = parts.WIDTH * TILE
    figure = new_figure(max(cell_side * n_columns, min_width), sum(panel_heights))
    panel_grid = figure.add_gridspec(len(panel_heights), height_ratios=panel_heights)
    stages_panel = figure.add_subfigure(panel_grid[0])
    forces_panel = figure.add_subfigure(panel_grid[1])
    if decomposed.other_histograms:
        parts.show_parts(figure.add_subfigure(panel_grid[2]), decomposed.rgba, decomposed.other_histograms)

    for column, (title, stage) in enumerate(decomposed.stages.items(), 1):
        axes = stages_panel.add_subplot(1, len(decomposed.stages), column)
        show_tile(axes, stage)
        axes.set_title(title, fontsize=9, color=INK)

    spatial_meaning = "the row's layer from the column's" if is_matrix else "one layer from another"
    title = f"{layering.name.capitalize()}. Orange: a layer's shape. Blue: {spatial_meaning}."
    forces_panel.suptitle(title, fontsize=9, color=INK)
    grid = forces_panel.add_gridspec(n_rows, n_columns)
    if is_matrix:
        _show_matrix(forces_panel, grid, decomposed, n_layers)
    else:
        _show_channels(forces_panel, grid, decomposed, n_layers, list(layering.channels))
    return figure


def _decompose(image: Any, fhd: FHD) -> _Decomposition:
    """Describe one image on the CPU, keeping the result of each stage."""
    metric = fhd.metric
    layering = fhd._resolved_layering()
    (batch,) = loader_for(fhd, device="cpu").batches_or_raise([image], lambda backend, objects: objects)
    pixels = batch.objects.pixels
    rgba = pixels[0]
    original = to_host(load(image, fhd.channel_axis, fhd.max_side).rgb[0])
    stages = {"image": downscale(np.ascontiguousarray(original)), "object": rgba}
    with use_device("cpu") as backend:
        if isinstance(layering, Segments):
            regions = layering._find_regions(backend, pixels)
            layers = layering._group_regions(backend, pixels, regions)
            stages["regions"] = _in_mean_colors(rgba, regions[0] + 1)  # Outside the object, regions are -1.
        else:
            layers = layering._split(backend, pixels)
        vector = fhd._vectors_of_layers(backend, layers)[0]
    n_channels = len(layering.channels)
    label_maps = [layers.labels[channel] for channel in range(n_channels)]
    if n_channels == 1:
        stages["layers"] = _in_mean_colors(rgba, label_maps[0])

    # The vector holds every channel's shape histograms, then every channel's spatial ones, then any others.
    shapes, spatial, *other_spans = np.split(vector, np.cumsum([span.size for span in metric.layout.spans]))
    force_histograms = np.hstack(
        [span.reshape(n_channels, -1, metric.layout.n_directions) for span in (shapes, spatial)]
    )
    other_histograms = {}
    if isinstance(layering, Composite):
        layouts = composite.histograms_of(metric.layout.n_directions, layering.color_weight)
        for layout, values in zip(layouts, other_spans, strict=False):
            other_histograms[layout.name] = values.reshape(layout.grid.shape) / layout.gain
    return _Decomposition(stages, rgba, label_maps, force_histograms, other_histograms)


def _show_matrix(panel: Any, grid: Any, decomposed: _Decomposition, n_layers: int) -> None:
    """Draw one channel's histograms as a triangular matrix, with the layers heading its rows and columns."""
    (label_map,) = decomposed.label_maps
    (histograms,) = decomposed.force_histograms
    for layer in range(n_layers):
        layer_image = decomposed.rgba * (label_map == layer)[..., None]
        show_tile(panel.add_subplot(grid[0, layer + 1]), layer_image)
        show_tile(panel.add_subplot(grid[layer + 1, 0]), layer_image)
    for i, j, histogram in zip(*layer_pairs(n_layers), histograms, strict=True):
        _show_histogram(panel, grid[i + 1, j + 1], histogram, is_shape=i == j)


def _show_channels(
    panel: Any, grid: Any, decomposed: _Decomposition, n_layers: int, channels: list[str]
) -> None:
    """Draw a row for each channel: a map of its layers, then its histograms."""
    for row, channel in enumerate(channels):
        label_map = decomposed.label_maps[row]
        layer_colors = colormaps["viridis"](label_map / max(n_layers - 1, 1), bytes=True)
        axes = panel.add_subplot(grid[row, 0])
        show_tile(axes, layer_colors * (label_map != OUTSIDE)[..., None])
        axes.set_ylabel(channel, fontsize=8, color=INK)
        pairs = zip(*layer_pairs(n_layers), decomposed.force_histograms[row], strict=True)
        for column, (i, j, histogram) in enumerate(pairs, 1):
            axes = _show_histogram(panel, grid[row, column], histogram, is_shape=i == j)
            if row == 0:
                axes.set_title(f"layer {i + 1}" if i == j else f"{i + 1} from {j + 1}", fontsize=8, color=INK)


def _show_histogram(panel: Any, cell: Any, histogram: np.ndarray, is_shape: bool) -> Any:
    """Draw a force histogram as a polar plot in a cell of the grid, and return its axes."""
    axes = panel.add_subplot(cell, polar=True)
    show_polar(axes, histogram, ORANGE if is_shape else BLUE)
    axes.tick_params(labelbottom=False)
    return axes


def _in_mean_colors(rgba: np.ndarray, label_map: np.ndarray) -> np.ndarray:
    """Return an image in which each region of a label map has its mean color."""
    return mean_colors(label_map, rgba)[label_map]
