"""Queries beside their nearest images, and sheets of objects."""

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


def neighbors(
    rows: Sequence[Sequence[Any]],
    captions: Sequence[Sequence[str]] | None = None,
    correct: Sequence[Sequence[bool | None]] | None = None,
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
        One for each neighbor, which then gets a green frame, or a red frame and a cross. None leaves it unmarked.
    object : as in `FHD`
    """
    n_columns = max(map(len, rows))
    n_lines = _most_lines(caption for row in captions or () for caption in row)
    figure = new_figure(TILE * n_columns, (TILE + 0.12 * n_lines) * len(rows) + 0.2)
    grid = figure.add_gridspec(len(rows), n_columns)
    for i, row in enumerate(rows):
        for j, cutout in enumerate(_cut_out(row, object)):
            axes = figure.add_subplot(grid[i, j])
            is_correct = None if j == 0 or correct is None else correct[i][j - 1]
            color = INK if j == 0 else None if is_correct is None else GREEN if is_correct else RED
            show_tile(axes, cutout, _lines(captions[i][j]) if captions else "", color)
            if color == RED:  # Color alone would not show to everyone.
                axes.plot(
                    0.9, 0.9, "X", color=RED, markeredgecolor="white", markersize=9, transform=axes.transAxes
                )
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
    caption_height = 0.05 + 0.11 * _most_lines(captions or ())  # inches
    figure = new_figure(TILE * n_columns, (TILE + caption_height) * n_rows)
    figure.set_layout_engine("none")  # solving a layout for hundreds of tiles takes long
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
    """Fit a caption under a tile. Its first line names the class, so that is wrapped and not cut.

    A path that is too long for one line is parted into its folder, which is the class, and its file name.
    """
    first, *others = caption.split("\n")[:3]
    if len(first) > _LINE_LENGTH and "/" in first and not others:
        folder, name = first.split("/")[-2:]
        first, others = f"{folder}/", [name]
    wrapped = textwrap.wrap(first, _LINE_LENGTH, max_lines=3, placeholder="…")
    return "\n".join(figure_text(line, _LINE_LENGTH) for line in (*wrapped, *others))


def _most_lines(captions: Iterable[str]) -> int:
    return max((_lines(caption).count("\n") + 1 for caption in captions), default=1)
