"""Figures that are grids of captioned images, and cutting out the objects that they show."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..images import Loader
from .canvas import FAINT, INK, RED, TILE, new_figure, show_tile

# Sizes in inches.
_GAP = 0.06
_LINE_HEIGHT = 0.11  # of a caption
_LABEL_SIZE = 0.2  # room for the titles of columns, or for the labels of rows


class Tile(NamedTuple):
    """The arguments of `show_tile`."""

    image: np.ndarray | None
    caption: str = ""
    frame_color: str | None = None


def tile_grid(
    rows: Sequence[Sequence[Tile]],
    side: float = TILE,
    titles: Sequence[str] = (),
    row_labels: Sequence[str] = (),
) -> Figure:
    """Return a figure of rows of tiles that are `side` inches apart. `titles` stand above its columns."""
    if not rows:
        raise ValueError("There are no images to show.")
    n_lines = max(tile.caption.count("\n") + 1 for row in rows for tile in row)
    row_height = side + _LINE_HEIGHT * n_lines + _GAP
    left = _GAP + _LABEL_SIZE * bool(row_labels)
    top = _GAP + _LABEL_SIZE * bool(titles)
    figure = new_figure(left + side * max(map(len, rows)), top + row_height * len(rows))
    figure.set_layout_engine("none")  # Solving a layout for hundreds of tiles takes long.
    width, height = figure.get_size_inches()
    inner_side = side - _GAP
    for row, tiles in enumerate(rows):
        y = height - top - row * row_height - inner_side
        for column, tile in enumerate(tiles):
            x = left + column * side
            axes = figure.add_axes((x / width, y / height, inner_side / width, inner_side / height))
            show_tile(axes, *tile)
            if tile.frame_color == RED:  # The cross is for readers who cannot tell red from green.
                axes.plot(0.9, 0.9, "X", color=RED, mec="white", markersize=9, transform=axes.transAxes)
            if titles and row == 0:
                axes.set_title(titles[column], fontsize=9, color=INK)
            if row_labels and column == 0:
                axes.set_ylabel(row_labels[row], fontsize=7, color=FAINT)
    return figure


def cut_outs(
    images: Any, object: str, side: int, n_jobs: int | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the position of each image that can be read and has an object, and that object as small RGBA pixels."""
    loader = Loader(object, side, device="cpu", n_jobs=n_jobs)
    for batch in loader.batches(images, lambda backend, objects: objects.pixels):
        for row, position in enumerate(batch.positions):
            yield position, batch.objects[row]
