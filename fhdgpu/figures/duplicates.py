"""Drawing groups of duplicates, side by side."""

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from ..inputs import FileFinder, resolve
from ..outputs import printable
from ..store import Store
from .canvas import FAINT, GREEN, TILE, new_figure
from .tiles import Tile, cut_outs, fit_caption, tile_grid

if TYPE_CHECKING:
    from ..duplicates import Duplicate

#: A figure has room for this many groups, and this many files of each.
MAX_GROUPS = 24
MAX_FILES = 8
_TILE_SIDE = 240  # pixels
_TILE_WIDTH = 1.3 * TILE  # inches
_ASPECT_RATIO = 1.5  # columns over rows


def duplicate_groups(store: Store | str | os.PathLike, groups: Sequence[Sequence["Duplicate"]]) -> Figure:
    """Draw the groups of duplicates, each in one row, with the files to keep in green frames.

    Of more than 24 groups, those whose copies differ most are drawn, since they deserve a look first.
    Likewise, of a large group the 7 most different copies are drawn. Groups are numbered from 1.

    Parameters
    ----------
    store : Store or path
        The store or folder in which the duplicates were found.
    groups : list of list of Duplicate
        The result of `find_duplicates`.

    Returns
    -------
    matplotlib.figure.Figure
        A tile for each file, above its path, whether to keep it, and how it differs from its reference.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("images").mkdir()
    >>> for name in "a.png", "b.png":
    ...     Image.radial_gradient("L").save(f"images/{name}")
    >>> figure = fhdgpu.figures.duplicate_groups("images", fhdgpu.find_duplicates("images"))
    >>> figure.axes[0].get_xlabel().splitlines()
    ['a.png', 'keep']
    """
    from ..duplicates import open_collection

    if not groups:
        figure = new_figure(3 * TILE, TILE)
        figure.text(0.5, 0.5, "No duplicates", ha="center", va="center", color=FAINT)
        return figure
    greatest_distances = np.array([max(copy.distance for copy in group) for group in groups])
    shown = sorted(np.argsort(-greatest_distances, kind="stable")[:MAX_GROUPS].tolist())
    _, root = open_collection(store)
    find_file = FileFinder()
    n_tiles = sum(min(len(groups[number]), MAX_FILES) for number in shown)
    n_columns = max(math.ceil(math.sqrt(_ASPECT_RATIO * n_tiles)), MAX_FILES)
    rows: list[list[Tile]] = [[]]
    for number in shown:
        best, *copies = groups[number]
        files = [best, *copies[-(MAX_FILES - 1) :]]  # A group lists its closest copies first.
        samples = [find_file(resolve(file.path, root)).sample() for file in files]
        images = dict(cut_outs(samples, "whole", _TILE_SIDE))
        first, *others = (_tile(file, images.get(position)) for position, file in enumerate(files))
        if len(rows[-1]) + len(files) > n_columns:
            rows.append([])
        rows[-1] += [first._replace(label=f"group {number + 1}: {len(groups[number]):,} files"), *others]
    return tile_grid(rows, _TILE_WIDTH)


def _tile(file: "Duplicate", image: np.ndarray | None) -> Tile:
    """Return a file's tile. Its caption is the path, with "new" if it is not stored, above its description."""
    lines = [file.path + (" (new)" if file.is_new else ""), *file.describe()]
    caption = "\n".join(fit_caption(printable(line), _TILE_WIDTH) for line in lines)
    return Tile(image, caption, GREEN if file.keep else None)
