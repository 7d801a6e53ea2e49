"""Placing short texts near their points in a figure, inside the axes and without overlap."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from numpy.lib.stride_tricks import sliding_window_view

from .canvas import INK, ignoring_missing_glyphs, text_width
from .fonts import font_families

_FONT_SIZES = (7.0, 6.0, 5.0, 4.0, 3.0, 2.0)  # in points; the largest at which all tags have room is used
_MAX_COVERED_FRACTION = 0.2  # of the axes' area
_TAG_HEIGHT = 1.7  # in font sizes, with the padding
_MEASURING_FONT_SIZE = 10
_POINTS_PER_INCH = 72


class Tag(NamedTuple):
    """A short text in a box, which belongs to a point of the axes."""

    text: str  # as returned by `figure_text`
    point: tuple[float, float]  # x and y, in data coordinates
    line_color: Any  # of the line back to the point, which is drawn if the tag had to move away
    face_color: Any
    edge_color: Any = "none"
    font_style: Any = "normal"


def freeze_layout(figure: Figure) -> None:
    """Solve a figure's layout and keep it. Tags are measured in points, so the axes must not move afterwards."""
    with ignoring_missing_glyphs():
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine("none")


def draw_tags(axes: Any, tags: Sequence[Tag]) -> None:
    """Draw each tag at the free place nearest to its point. Call `freeze_layout` first.

    The axes are divided into a grid of cells, each one tag high and one font size wide. Tags take runs of
    free cells greedily, so earlier ones get the better places. A tag that finds no room is left out.
    """
    axes.apply_aspect()
    axes.set_autoscale_on(False)
    axes_size = axes.get_position().size * axes.figure.get_size_inches() * _POINTS_PER_INCH
    widths = np.array([_width_in_font_sizes(tag) for tag in tags])
    font_size = _largest_font_size(widths, *axes_size)

    # The axes' width and height in cells, which need not be integers. Row 0 is at the bottom.
    grid_size = axes_size / (font_size, _TAG_HEIGHT * font_size)
    n_columns, n_rows = np.maximum(grid_size.astype(int), 1)
    is_taken = np.zeros((n_rows, n_columns), bool)
    data_to_axes = axes.transData - axes.transAxes
    for tag, width in zip(tags, widths, strict=True):
        n_cells = int(np.ceil(width))
        half_size = np.array([n_cells, 1]) / 2
        wanted_center = data_to_axes.transform(tag.point) * grid_size
        corner = _nearest_free_run(is_taken, n_cells, *(wanted_center - half_size))
        if corner is None:
            continue
        column, row = corner
        is_taken[row, column : column + n_cells] = True
        center = corner + half_size
        x, y = data_to_axes.inverted().transform(center / grid_size)
        has_left_its_point = (np.abs(center - wanted_center) > half_size + 0.25).any()
        if has_left_its_point:
            axes.plot([x, tag.point[0]], [y, tag.point[1]], color=tag.line_color, linewidth=0.8)
        font = FontProperties(family=font_families(tag.text), style=tag.font_style, size=font_size)
        box = {"facecolor": tag.face_color, "edgecolor": tag.edge_color, "pad": 0.2 * font_size}
        axes.text(x, y, tag.text, ha="center", va="center", font=font, color=INK, bbox=box, zorder=4)


def _width_in_font_sizes(tag: Tag) -> float:
    """Return a tag's width, with room for its padding and for the renderer's rounding of small glyphs."""
    return 1.12 * text_width(tag.text, _MEASURING_FONT_SIZE, tag.font_style) / _MEASURING_FONT_SIZE + 0.8


def _largest_font_size(widths: np.ndarray, axes_width: float, axes_height: float) -> float:
    """Return the largest font size at which tags of these widths fit and leave most of the axes visible.

    `widths` are in font sizes, and the rest is in points.
    """
    for font_size in _FONT_SIZES:
        covered_area = widths.sum() * _TAG_HEIGHT * font_size**2
        leaves_room = covered_area <= _MAX_COVERED_FRACTION * axes_width * axes_height
        if leaves_room and (widths * font_size <= axes_width).all():
            return font_size
    return _FONT_SIZES[-1]


def _nearest_free_run(is_taken: np.ndarray, n_cells: int, column: float, row: float) -> np.ndarray | None:
    """Return the first column and the row of the run of `n_cells` free cells that starts nearest to a place.

    Return None if no row has such a run.
    """
    if n_cells > is_taken.shape[1]:
        return None
    is_free_run = ~sliding_window_view(is_taken, n_cells, axis=1).any(axis=2)
    rows, columns = np.nonzero(is_free_run)
    if not len(rows):
        return None
    nearest = np.hypot(columns - column, _TAG_HEIGHT * (rows - row)).argmin()
    return np.array([columns[nearest], rows[nearest]])
