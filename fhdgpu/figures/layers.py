"""Drawing how an image becomes an FHD vector: its object, regions, layers and force histograms."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from ..descriptors import FHD, composite, loader_for
from ..forces import layer_pairs
from ..images import load
from ..layers import Composite, Segments, mean_colors
from ..runtime import to_host, use_device
from . import parts
from .canvas import BLUE, INK, ORANGE, TILE, downscale, new_figure, show_polar, show_tile

# Sizes in inches.
_STAGES_HEIGHT = 1.8
_TITLE_HEIGHT = 0.5
_MAX_GRID_WIDTH = 16


def decomposition(image: Any, fhd: FHD | None = None) -> Figure:
    """Draw an image, the object found in it, its regions and layers, and their force histograms.

    Shape histograms are orange and spatial ones blue. Each channel of the layering is drawn as the matrix of
    the color FHD paper. For the default descriptor, its edges, outline, texture and color follow below.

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
    layering = fhd._resolved_layering()
    layout = fhd.metric.layout
    stages, label_maps, vector = _decompose(image, fhd)
    rgba = stages["object"]
    # The vector holds every channel's shape histograms, then every channel's spatial ones, then any others.
    shapes, spatial, *other_spans = np.split(vector, np.cumsum([span.size for span in layout.spans]))
    histograms = np.hstack(
        [span.reshape(len(label_maps), -1, layout.n_directions) for span in (shapes, spatial)]
    )

    has_parts = isinstance(layering, Composite)
    matrix_side = min(TILE * (layout.n_layers + 1), _MAX_GRID_WIDTH / len(label_maps))
    heights = [_STAGES_HEIGHT, matrix_side + _TITLE_HEIGHT, *([parts.HEIGHT * TILE] if has_parts else [])]
    figure = new_figure(max(matrix_side * len(label_maps), parts.WIDTH * TILE), sum(heights))
    panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)
    stages_panel, forces_panel, *other_panels = panels.flat
    for axes, (title, stage) in zip(stages_panel.subplots(1, len(stages)), stages.items(), strict=True):
        show_tile(axes, stage)
        axes.set_title(title, fontsize=9, color=INK)

    title = f"{layering.name.capitalize()}. Orange: a layer's shape. Blue: the row's layer from the column's."
    forces_panel.suptitle(title, fontsize=9, color=INK)
    cells = forces_panel.add_gridspec(1, len(label_maps))
    for number, channel in enumerate(layering.channels):
        grid = cells[number].subgridspec(layout.n_layers + 1, layout.n_layers + 1)
        _show_matrix(forces_panel, grid, channel, rgba, label_maps[number], histograms[number])
    if isinstance(layering, Composite):
        others = zip(
            composite.histograms_of(layout.n_directions, layering.color_weight), other_spans, strict=False
        )
        by_name = {other.name: values.reshape(other.grid.shape) / other.gain for other, values in others}
        parts.show_parts(other_panels[0], rgba, by_name)
    return figure


def _decompose(image: Any, fhd: FHD) -> tuple[dict[str, np.ndarray], list[np.ndarray], np.ndarray]:
    """Describe one image on the CPU. Return its stages by their titles, each channel's layers, and its vector."""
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
    label_maps = [layers.labels[channel] for channel in range(len(layering.channels))]
    if len(label_maps) == 1:
        stages["layers"] = _in_mean_colors(rgba, label_maps[0])
    return stages, label_maps, vector


def _show_matrix(
    panel: Any, grid: Any, channel: str, rgba: np.ndarray, label_map: np.ndarray, histograms: np.ndarray
) -> None:
    """Draw one channel's histograms as a triangular matrix, with the layers heading its rows and columns."""
    n_layers = grid.nrows - 1
    corner = panel.add_subplot(grid[0, 0])
    corner.set_axis_off()
    corner.text(0.5, 0.5, channel, ha="center", va="center", fontsize=9, color=INK)
    # Some layerings have a canvas of their own, on which the object's colors are not known.
    colors = rgba if rgba.shape[:2] == label_map.shape else np.array(to_rgba(INK))
    for layer in range(n_layers):
        for cell in grid[0, layer + 1], grid[layer + 1, 0]:
            show_tile(panel.add_subplot(cell), colors * (label_map == layer)[..., None])
    for i, j, histogram in zip(*layer_pairs(n_layers), histograms, strict=True):
        show_polar(panel.add_subplot(grid[i + 1, j + 1], polar=True), histogram, ORANGE if i == j else BLUE)


def _in_mean_colors(rgba: np.ndarray, label_map: np.ndarray) -> np.ndarray:
    """Return an image in which each region of a label map has its mean color."""
    return mean_colors(label_map, rgba)[label_map]
