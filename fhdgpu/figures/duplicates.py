"""Groups of duplicates, side by side."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..duplicates import Duplicate
from ..images import load
from ..inputs import FileFinder, resolve
from ..store import Store, as_store
from .canvas import FAINT, GREEN, TILE, downscale, figure_text, new_figure, show_tile

#: A figure has room for this many groups, and this many files of each.
MAX_GROUPS = 24
MAX_FILES = 8
_TILE_SIDE = 240  # pixels
_TILE_WIDTH = 1.3 * TILE
_ROW_HEIGHT = _TILE_WIDTH + 0.45


def duplicate_groups(store: Store | str | os.PathLike, groups: Sequence[Sequence[Duplicate]]) -> Figure:
    """Draw a row for each group of duplicates, starting with the file to keep in a green frame.

    Of more than 24 groups, those whose copies differ most are drawn, since they deserve a look first.
    Likewise, of a large group the 7 most different copies are drawn. Rows are numbered by their group, from 1.

    Parameters
    ----------
    store : Store or path
    groups : list of lists of Duplicate
        From `find_duplicates` on that store.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import tempfile
    >>> import fhdgpu
    >>> from PIL import Image
    >>> folder = tempfile.mkdtemp()
    >>> for name in "a.png", "b.png":
    ...     Image.radial_gradient("L").save(f"{folder}/{name}")
    >>> store = fhdgpu.extract(folder, f"{folder}/images.fhd")
    >>> len(fhdgpu.figures.duplicate_groups(store, fhdgpu.find_duplicates(store)).axes)
    2
    """
    if not groups:
        figure = new_figure(3 * TILE, TILE)
        figure.text(0.5, 0.5, "No duplicates", ha="center", va="center", color=FAINT)
        return figure
    by_difference = sorted(range(len(groups)), key=lambda i: -max(copy.distance for copy in groups[i]))
    shown = sorted(by_difference[:MAX_GROUPS])
    n_columns = min(max(len(groups[i]) for i in shown), MAX_FILES)
    width = _TILE_WIDTH * n_columns + 0.4
    figure = new_figure(width, _ROW_HEIGHT * len(shown))
    figure.set_layout_engine("none")  # Solving a layout for hundreds of tiles takes long.
    grid = figure.add_gridspec(
        len(shown),
        n_columns,
        left=0.35 / width,
        right=1 - 0.05 / width,
        bottom=0.22 / len(shown),
        top=1 - 0.03 / len(shown),
        wspace=0.06,
        hspace=0.33,
    )
    root = as_store(store).root
    find_file = FileFinder()
    for row, number in enumerate(shown):
        best, *copies = groups[number]
        for column, copy in enumerate([best, *copies[1 - MAX_FILES :]]):
            axes = figure.add_subplot(grid[row, column])
            pixels = _read_small(find_file(resolve(copy.path, root)).sample())
            show_tile(axes, pixels, _caption(copy), GREEN if copy.keep else None)
            if column == 0:
                axes.set_ylabel(f"group {number + 1}: {len(groups[number]):,} files", fontsize=7, color=FAINT)
    return figure


def _read_small(sample: Any) -> np.ndarray | None:
    """Return a whole image as a small RGB or RGBA array, or None if it cannot be read."""
    try:
        stack = load(sample, max_side=_TILE_SIDE // 2)
    except (OSError, ValueError):
        return None
    return downscale(
        stack.rgb[0] if stack.alpha is None else np.dstack([stack.rgb[0], stack.alpha[0]]), _TILE_SIDE
    )


def _caption(copy: Duplicate) -> str:
    verdict = "keep" if copy.keep else ", ".join(copy.edits) or copy.kind
    return f"{figure_text(copy.path, 28)}\n{figure_text(verdict, 32)}" + "\nnew" * copy.is_new
