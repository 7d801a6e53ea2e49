"""Drawing queries beside their nearest images, and contact sheets of objects."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from .canvas import GREEN, INK, RED
from .tiles import Tile, cut_outs, fit_caption, tile_grid

_TILE_SIDE = 160  # pixels
_SHEET_ASPECT_RATIO = 1.5  # columns over rows
#: By whether a neighbor is correct.
_FRAME_COLORS = {True: GREEN, False: RED, None: None}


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
    tiles = []
    for row, images in enumerate(rows):
        verdicts = [None] * len(images) if correct is None else correct[row]
        frame_colors = [INK, *(_FRAME_COLORS[verdict] for verdict in verdicts)]
        unframed = _tiles(images, captions[row] if captions else None, object)
        tiles.append([tile._replace(frame_color=frame_colors[i]) for i, tile in enumerate(unframed)])
    return tile_grid(tiles, titles=["query", *map(str, range(1, max(map(len, rows), default=0)))])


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
    tiles = _tiles(images, captions, object)
    n_columns = max(math.ceil(math.sqrt(_SHEET_ASPECT_RATIO * len(tiles))), 1)
    return tile_grid([tiles[start : start + n_columns] for start in range(0, len(tiles), n_columns)])


def _tiles(images: Sequence[Any], captions: Sequence[str] | None, object: str) -> list[Tile]:
    """Return a tile with each image's object and caption."""
    objects = dict(cut_outs(list(images), object, _TILE_SIDE))
    return [Tile(objects.get(i), fit_caption(captions[i]) if captions else "") for i in range(len(images))]
