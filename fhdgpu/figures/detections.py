"""Scenes with the objects that were found in them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from ..backends import as_array, to_host
from ..detection import Detection
from ..images import load_argument
from .canvas import INK, new_figure, plain, shrunk

_WIDTH = 7.0  # inches


def detections(scene: Any, found: Sequence[Detection], title: str = "") -> Figure:
    """A scene with each detection's outline, label and score. An arrow shows where its view's top points."""
    return detections_by_scene([scene], [found], [title])


def detections_by_scene(
    scenes: Sequence[Any], found: Sequence[Sequence[Detection]], titles: Sequence[str]
) -> Figure:
    """As `detections`, for several scenes in two columns."""
    columns = min(len(scenes), 2)
    rows = -(-len(scenes) // columns)
    figure = new_figure(_WIDTH * columns, 0.8 * _WIDTH * rows)
    for i, (scene, own, title) in enumerate(zip(scenes, found, titles, strict=True)):
        axes, pixels = figure.add_subplot(rows, columns, i + 1), to_host(load_argument(scene, "scene").rgb[0])
        height, width = pixels.shape[:2]
        axes.imshow(shrunk(pixels, 1200), extent=(-0.5, width - 0.5, height - 0.5, -0.5))
        for rank, detection in enumerate(own):
            _mark(axes, detection, colormaps["Set3"](rank % 12))
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
        axes.set_axis_off()
        heading = f"{len(own)} found"
        axes.set_title(f"{plain(title)}: {heading}" if title else heading, fontsize=10, color=INK)
    return figure


def _mark(axes: Any, detection: Detection, color: Any) -> None:
    left, top, width, height = detection.box
    mask = np.pad(to_host(as_array(detection.mask))[top : top + height, left : left + width], 1)
    halo = [withStroke(linewidth=3, foreground=INK)]
    x, y = np.arange(-1, width + 1) + left, np.arange(-1, height + 1) + top
    axes.contour(x, y, mask, [0.5], colors=[color], linewidths=1.5).set(path_effects=halo)
    middle = complex(left + width / 2, top + height / 2)
    tip = middle - 0.3j * min(width, height) * np.exp(-1j * np.radians(detection.angle))
    arrow = {"arrowstyle": "->", "color": color, "linewidth": 1.5, "path_effects": halo}
    axes.annotate("", (tip.real, tip.imag), (middle.real, middle.imag), arrowprops=arrow)
    axes.text(
        middle.real,
        top,
        f"{plain(detection.label, 24)}  {detection.score:.3f}{'  mirrored' * detection.mirrored}",
        ha="center",
        va="bottom" if top > 0.04 * detection.mask.shape[0] else "top",
        fontsize=7,
        color=INK,
        bbox={"facecolor": color, "edgecolor": "none", "pad": 1.5},
        in_layout=False,
    )
