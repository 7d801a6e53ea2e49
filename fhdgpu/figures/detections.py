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
from .canvas import INK, downscale, figure_text, new_figure, use_fallback_fonts
from .tags import Tag, draw_tags, freeze_layout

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
    images = [to_host(load_argument(scene, "scene").rgb[0]) for scene in scenes]
    proportion = np.clip(max(image.shape[0] / image.shape[1] for image in images), 0.25, 1.4)
    figure = new_figure(_WIDTH * columns, (proportion * _WIDTH + 0.3) * rows)
    for i, (pixels, own, title) in enumerate(zip(images, found, titles, strict=True)):
        axes = figure.add_subplot(rows, columns, i + 1)
        height, width = pixels.shape[:2]
        axes.imshow(downscale(pixels, 1200), extent=(-0.5, width - 0.5, height - 0.5, -0.5))
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), autoscale_on=False)
        axes.set_axis_off()
        heading = f"{len(own)} found"
        axes.set_title(f"{figure_text(title)}: {heading}" if title else heading, fontsize=10, color=INK)
        use_fallback_fonts(axes.title)
    freeze_layout(figure)
    numbers: dict[Any, int] = {}
    for axes, own in zip(figure.axes, found, strict=True):
        colors = [colormaps["Set3"](numbers.setdefault(one.label, len(numbers)) % 12) for one in own]
        for detection, color in zip(own, colors, strict=True):
            _mark(axes, detection, color)
        draw_tags(axes, list(map(_tag, own, colors)))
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


def _tag(detection: Detection, color: Any) -> Tag:
    """Return the tag with a detection's class label and score, for the middle of its top edge."""
    left, top, width, _ = detection.box
    text = f"{figure_text(detection.label, 24)} {detection.score:.2f}{' mirrored' * detection.mirrored}"
    return Tag(text, (left + width / 2, top), line_color=color, face_color=color)
