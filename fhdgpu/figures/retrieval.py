"""Drawing queries beside their nearest images, and contact sheets of objects."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..backends import Backend
from ..images import Loader, Objects
from .canvas import GREEN, INK, RED, TILE, figure_text, new_figure, show_tile

_TILE_SIDE = 160  # pixels
_LINE_LENGTH = 23  # characters that fit under a tile
_SHEET_ASPECT_RATIO = 1.5  # columns over rows


def neighbors(
    rows: Sequence[Sequence[Any]],
    captions: Sequence[Sequence[str]] | None = None,
    correct: Sequence[Sequence[bool | None]] | None = None,
    *,
    object: str = "auto",
) -> Figure:
    """Draw a row for each query: its object, then those of its neighbors, nearest first.

    Parameters
    ----------
    rows : list of list of images
        Each row starts with the query. An image is a path, an array or a `Masked`.
    captions : list of list of str, optional
        A caption for each image, of up to three lines.
    correct : list of list of bool, optional
        For each neighbor, whether it has the query's class. True draws a green frame, False a red frame and
        a cross, and None neither.
    object : {"auto", "central", "largest", "whole"}
        How to find the object of an image without a mask, as in `FHD`.

    Returns
    -------
    matplotlib.figure.Figure
        A tile for each image. One that cannot be read or has no object says so.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> red, dark_red, blue = (np.full((8, 8, 3), rgb, np.uint8) for rgb in [(250, 0, 0), (150, 0, 0), (0, 0, 250)])
    >>> figure = fhdgpu.figures.neighbors([[red, dark_red, blue]], correct=[[True, False]], object="whole")
    >>> [axes.get_title() for axes in figure.axes]
    ['query', '1', '2']
    """
    if not len(rows):
        raise ValueError("There are no images to show.")
    n_columns = max(map(len, rows))
    n_lines = _max_lines(caption for row in captions or () for caption in row)
    figure = new_figure(TILE * n_columns, (TILE + 0.12 * n_lines) * len(rows) + 0.2)
    grid = figure.add_gridspec(len(rows), n_columns)
    for row, images in enumerate(rows):
        for column, cutout in enumerate(_cut_out(images, object)):
            axes = figure.add_subplot(grid[row, column])
            caption = _fit_caption(captions[row][column]) if captions else ""
            is_query = column == 0
            is_correct = None if is_query or correct is None else correct[row][column - 1]
            if is_correct is None:
                show_tile(axes, cutout, caption, frame_color=INK if is_query else None)
            elif is_correct:
                show_tile(axes, cutout, caption, frame_color=GREEN)
            else:
                show_tile(axes, cutout, caption, frame_color=RED)
                # The cross is for readers who cannot tell red from green.
                axes.plot(
                    0.9, 0.9, "X", color=RED, markeredgecolor="white", markersize=9, transform=axes.transAxes
                )
            if row == 0:
                axes.set_title("query" if is_query else str(column), fontsize=9, color=INK)
    return figure


def contact_sheet(
    images: Sequence[Any], captions: Sequence[str] | None = None, *, object: str = "auto"
) -> Figure:
    """Draw the object that is found in each image, on a grid, so that bad masks show at a glance.

    Parameters
    ----------
    images : list of images
        Each is a path, an array or a `Masked`.
    captions : list of str, optional
        A caption for each image, of up to three lines.
    object : {"auto", "central", "largest", "whole"}
        How to find the object of an image without a mask, as in `FHD`.

    Returns
    -------
    matplotlib.figure.Figure
        A tile for each image. One that cannot be read or has no object says so.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> image = np.full((40, 40, 3), 255, np.uint8)
    >>> image[10:30, 15:25] = (200, 30, 30)
    >>> figure = fhdgpu.figures.contact_sheet([image], ["a red bar"])
    >>> figure.axes[0].images[0].get_array().shape  # the object, cut out as RGBA
    (20, 10, 4)
    """
    if not len(images):
        raise ValueError("There are no images to show.")
    n_columns = math.ceil(math.sqrt(_SHEET_ASPECT_RATIO * len(images)))
    n_rows = math.ceil(len(images) / n_columns)
    caption_height = 0.05 + 0.11 * _max_lines(captions or ())  # inches
    figure = new_figure(TILE * n_columns, (TILE + caption_height) * n_rows)
    figure.set_layout_engine("none")  # Solving a layout for hundreds of tiles takes long.
    grid = figure.add_gridspec(
        n_rows,
        n_columns,
        left=0.01,
        right=0.99,
        bottom=caption_height / figure.get_figheight(),
        top=0.995,
        wspace=0.05,
        hspace=caption_height / TILE,
    )
    for position, cutout in enumerate(_cut_out(images, object)):
        caption = _fit_caption(captions[position]) if captions else ""
        show_tile(figure.add_subplot(grid[position]), cutout, caption)
    return figure


def _cut_out(images: Sequence[Any], object: str) -> list[np.ndarray | None]:
    """Return each image's object as RGBA, or None if it has none or cannot be read."""

    def list_objects(backend: Backend, objects: Objects) -> list[np.ndarray]:
        return [objects.pixels[row] for row in range(len(objects.pixels))]

    cutouts: list[np.ndarray | None] = [None] * len(images)
    for batch in Loader(object, _TILE_SIDE, device="cpu").batches(list(images), list_objects):
        for row, position in enumerate(batch.positions):
            cutouts[position] = batch.objects[row]
    return cutouts


def _fit_caption(caption: str) -> str:
    """Return a caption that fits under a tile. Its first line names the class, so that is wrapped and not cut.

    A path that is too long for one line is split into its folder, which is the class, and its file name.
    """
    first_line, *other_lines = caption.split("\n")[:3]
    if len(first_line) > _LINE_LENGTH and "/" in first_line and not other_lines:
        folder, file_name = first_line.split("/")[-2:]
        first_line = f"{folder}/"
        other_lines = [file_name]
    wrapped = textwrap.wrap(first_line, _LINE_LENGTH, max_lines=3, placeholder="…")
    return "\n".join(figure_text(line, _LINE_LENGTH) for line in (*wrapped, *other_lines))


def _max_lines(captions: Iterable[str]) -> int:
    """Return the number of lines that the longest caption takes under a tile."""
    return max((_fit_caption(caption).count("\n") + 1 for caption in captions), default=1)
