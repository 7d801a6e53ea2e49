"""Scenes with the objects that were found in them."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path

from ..backends import as_array, to_host
from ..detection import Detection
from ..images import load_argument
from .canvas import INK, downscale, figure_text, new_figure

_WIDTH = 7.0  # inches
_FONT_SIZES = (
    7.0,
    6.0,
    5.0,
    4.0,
    3.0,
    2.0,
)  # points; the largest at which a scene's labels have room is used
_MOST_COVERED = 0.2  # the share of a scene that its labels may take
_LABEL_HEIGHT = 1.7  # in font sizes, with the padding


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
    # Labels are measured in points, so they can be placed only once the scenes' sizes on the page are settled.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of letters that the font lacks
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine("none")
        numbers: dict[Any, int] = {}
        for axes, own in zip(figure.axes, found, strict=True):
            colors = [colormaps["Set3"](numbers.setdefault(one.label, len(numbers)) % 12) for one in own]
            for detection, color in zip(own, colors, strict=True):
                _mark(axes, detection, color)
            _label(axes, own, colors)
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


def _label(axes: Any, found: Sequence[Detection], colors: Sequence[Any]) -> None:
    """Write each detection's label at the free place that is nearest to its top, inside the frame."""
    axes.apply_aspect()
    width = axes.get_xlim()[1] + 0.5
    height = axes.get_ylim()[0] + 0.5
    pixels_per_point = width / (axes.get_position().width * axes.figure.get_figwidth() * 72)
    texts = [f"{figure_text(one.label, 24)} {one.score:.2f}{' mirrored' * one.mirrored}" for one in found]
    font = FontProperties(size=10)
    # In font sizes, with room for the padding and for the renderer's rounding.
    lengths = np.array([text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts])
    lengths = 1.12 * lengths / 10 + 0.8
    for font_size in _FONT_SIZES:
        unit = font_size * pixels_per_point
        if lengths.sum() * _LABEL_HEIGHT * unit**2 <= _MOST_COVERED * width * height and all(
            lengths * unit <= width
        ):
            break

    # Labels sit in rows of one height, each of which is divided into cells one font size wide.
    row_height = _LABEL_HEIGHT * unit
    taken = np.zeros((max(int(height / row_height), 1), max(int(width / unit), 1)), bool)
    for detection, text, length, color in zip(found, texts, lengths, colors, strict=True):
        left, top, box_width, _ = detection.box
        n_cells = int(np.ceil(length))
        wanted = complex(left + box_width / 2, top)
        place = _nearest_free(taken, n_cells, wanted.real / unit - n_cells / 2, top / row_height - 0.5)
        if place is None:
            continue
        row, column = place
        taken[row, column : column + n_cells] = True
        middle = complex((column + n_cells / 2) * unit - 0.5, (row + 0.5) * row_height - 0.5)
        if abs(middle - wanted) > 1.2 * row_height:
            axes.plot([middle.real, wanted.real], [middle.imag, wanted.imag], color=color, linewidth=0.8)
        axes.text(
            middle.real,
            middle.imag,
            text,
            ha="center",
            va="center",
            fontsize=font_size,
            color=INK,
            bbox={"facecolor": color, "edgecolor": "none", "pad": 0.2 * font_size},
            zorder=4,
        )


def _nearest_free(taken: np.ndarray, n_cells: int, column: float, row: float) -> tuple[int, int] | None:
    """Return the row and first column of the free run of cells that starts nearest to a place, if there is one."""
    if n_cells > taken.shape[1]:
        return None
    rows, columns = np.nonzero(~np.lib.stride_tricks.sliding_window_view(taken, n_cells, axis=1).any(axis=2))
    if not len(rows):
        return None
    nearest = np.hypot(columns - column, _LABEL_HEIGHT * (rows - row)).argmin()
    return int(rows[nearest]), int(columns[nearest])
