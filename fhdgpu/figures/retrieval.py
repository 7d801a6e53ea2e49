"""Queries beside their nearest images, and sheets of objects."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..backends import Backend
from ..images import Loader, Objects
from .canvas import GREEN, INK, RED, TILE, new_figure, plain, show_tile

_TILE_SIDE = 160  # pixels


def neighbors(
    rows: Sequence[Sequence[Any]],
    captions: Sequence[Sequence[str]] | None = None,
    correct: Sequence[Sequence[bool]] | None = None,
    *,
    object: str = "auto",
) -> Figure:
    """A row for each query: its object, then its neighbors', nearest first.

    Parameters
    ----------
    rows : lists of paths, arrays or `Masked`
        Each starts with the query.
    captions : lists of str, optional
        One for each picture; it may have several lines.
    correct : lists of bool, optional
        One for each neighbor, which then gets a green or a red frame.
    object : as in `FHD`
    """
    n_columns = max(map(len, rows))
    figure = new_figure(TILE * n_columns, (TILE + 0.27) * len(rows) + 0.2)
    grid = figure.add_gridspec(len(rows), n_columns)
    for i, row in enumerate(rows):
        for j, cutout in enumerate(_cut_out(row, object)):
            axes = figure.add_subplot(grid[i, j])
            color = INK if j == 0 else None if correct is None else GREEN if correct[i][j - 1] else RED
            show_tile(axes, cutout, _lines(captions[i][j]) if captions else "", color)
            if i == 0:
                axes.set_title(str(j) if j else "query", fontsize=9, color=INK)
    return figure


def contact_sheet(
    images: Sequence[Any], captions: Sequence[str] | None = None, *, object: str = "auto"
) -> Figure:
    """The object found in each image, so that bad masks show at a glance. Arguments are as in `neighbors`."""
    if not len(images):
        raise ValueError("There are no images to show.")
    n_columns = math.ceil(math.sqrt(1.5 * len(images)))
    n_rows = math.ceil(len(images) / n_columns)
    figure = new_figure(TILE * n_columns, (TILE + 0.15) * n_rows)
    figure.set_layout_engine("none")  # solving a layout for hundreds of tiles takes long
    grid = figure.add_gridspec(
        n_rows, n_columns, left=0.01, right=0.99, bottom=0.2 / n_rows, top=0.99, wspace=0.05, hspace=0.2
    )
    for i, cutout in enumerate(_cut_out(images, object)):
        show_tile(figure.add_subplot(grid[i]), cutout, _lines(captions[i]) if captions else "")
    return figure


def _cut_out(images: Sequence[Any], object: str) -> list[np.ndarray | None]:
    """Return each image's object as RGBA, or None if it has none or cannot be read."""

    def split(backend: Backend, objects: Objects) -> list[np.ndarray]:
        return [objects.pixels[row] for row in range(len(objects.pixels))]

    cutouts: list[np.ndarray | None] = [None] * len(images)
    for batch in Loader(object, _TILE_SIDE, device="cpu").batches(list(images), split):
        for row, position in enumerate(batch.positions):
            cutouts[position] = batch.objects[row]
    return cutouts


def _lines(caption: str) -> str:
    return "\n".join(plain(line, 20) for line in caption.split("\n")[:3])
