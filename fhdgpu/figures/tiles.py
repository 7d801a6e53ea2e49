"""Figures that are grids of captioned images, and cutting out the objects that they show."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..images import Loader
from .canvas import CAPTION_SIZE, INK, RED, TILE, figure_text, new_figure, show_tile, text_width

# Sizes in inches.
_GAP = 0.06
_LINE_HEIGHT = 0.11  # of a caption
_LABEL_SIZE = 0.25  # room for the title of a column, or for the label of a tile
_MAX_LINE_LENGTH = 36  # characters, if they are narrow


class Tile(NamedTuple):
    """The arguments of `show_tile`, and a label that stands to the left of the tile."""

    image: np.ndarray | None
    caption: str = ""
    frame_color: str | None = None
    label: str = ""


def tile_grid(rows: Sequence[Sequence[Tile]], side: float = TILE, titles: Sequence[str] = ()) -> Figure:
    """Return a figure of rows of tiles that are `side` inches apart. `titles` stand above its columns."""
    if not rows:
        raise ValueError("There are no images to show.")
    n_lines = max(tile.caption.count("\n") + 1 for row in rows for tile in row)
    row_height = side + _LINE_HEIGHT * n_lines + _GAP
    rights = [np.cumsum([side + _LABEL_SIZE * bool(tile.label) for tile in row]) + _GAP for row in rows]
    top = _GAP + _LABEL_SIZE * bool(titles)
    figure = new_figure(np.concatenate(rights).max(), top + row_height * len(rows))
    figure.set_layout_engine("none")  # Solving a layout for hundreds of tiles takes long.
    width, height = figure.get_size_inches()
    inner_side = side - _GAP
    for row, tiles in enumerate(rows):
        y = height - top - row * row_height - inner_side
        for column, tile in enumerate(tiles):
            x = rights[row][column] - side
            axes = figure.add_axes((x / width, y / height, inner_side / width, inner_side / height))
            show_tile(axes, tile.image, tile.caption, tile.frame_color)
            if tile.frame_color == RED:  # The cross is for readers who cannot tell red from green.
                axes.plot(0.9, 0.9, "X", color=RED, mec="white", markersize=9, transform=axes.transAxes)
            if titles and row == 0:
                axes.set_title(titles[column], fontsize=9, color=INK)
            axes.set_ylabel(tile.label, fontsize=7, color=INK, labelpad=2)
    return figure


def fit_caption(caption: str, side: float = TILE) -> str:
    """Return up to three lines of a user's text, ready to draw, with as many characters in each as fit under a tile.

    The first line names the class, so that is wrapped and not cut. A path that is too long for one line is split into
    its folder, which is the class, and its file name.
    """
    for length in range(_MAX_LINE_LENGTH, 1, -1):
        first_line, *other_lines = caption.split("\n")[:3]
        if len(first_line) > length and "/" in first_line:
            folder, file_name = first_line.split("/")[-2:]
            first_line = f"{folder}/"
            other_lines.insert(0, file_name)
        wrapped = textwrap.wrap(first_line, length, max_lines=3, placeholder="…")
        lines = [figure_text(line, length) for line in (*wrapped, *other_lines)]
        if all(text_width(line, CAPTION_SIZE) / 72 <= side - 2 * _GAP for line in lines):
            break
    return "\n".join(lines)


def cut_outs(
    images: Any, object: str, side: int, n_jobs: int | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the position of each image that can be read and has an object, and that object as small RGBA pixels."""
    loader = Loader(object, side, device="cpu", n_jobs=n_jobs)
    for batch in loader.batches(images, lambda backend, objects: objects.pixels):
        for row, position in enumerate(batch.positions):
            yield position, batch.objects[row]
