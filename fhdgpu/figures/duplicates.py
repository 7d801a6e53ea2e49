"""Drawing groups of duplicates, side by side."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from ..images import load
from ..inputs import FileFinder, resolve
from ..store import Store
from .canvas import FAINT, GREEN, TILE, downscale, figure_text, new_figure, show_tile

if TYPE_CHECKING:
    from ..duplicates import Duplicate

#: A figure has room for this many groups, and this many files of each.
MAX_GROUPS = 24
MAX_FILES = 8
_TILE_SIDE = 240  # pixels
_TILE_WIDTH = 1.3 * TILE  # inches
_ROW_HEIGHT = _TILE_WIDTH + 0.7  # inches, with the caption


def duplicate_groups(store: Store | str | os.PathLike, groups: Sequence[Sequence["Duplicate"]]) -> Figure:
    """Draw a row for each group of duplicates, with the files to keep in green frames.

    Of more than 24 groups, those whose copies differ most are drawn, since they deserve a look first.
    Likewise, of a large group the 7 most different copies are drawn. Rows are numbered by their group, from 1.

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
    n_columns = min(max(len(groups[number]) for number in shown), MAX_FILES)
    width = _TILE_WIDTH * n_columns + 0.4
    figure = new_figure(width, _ROW_HEIGHT * len(shown))
    figure.set_layout_engine("none")  # Solving a layout for hundreds of tiles takes long.
    grid = figure.add_gridspec(
        len(shown),
        n_columns,
        left=0.35 / width,
        right=1 - 0.05 / width,
        bottom=0.3 / len(shown),
        top=1 - 0.03 / len(shown),
        wspace=0.06,
        hspace=0.48,
    )
    _, root = open_collection(store)
    find_file = FileFinder()
    for row, number in enumerate(shown):
        best, *copies = groups[number]
        most_different = copies[-(MAX_FILES - 1) :]  # A group lists its closest copies first.
        for column, file in enumerate([best, *most_different]):
            axes = figure.add_subplot(grid[row, column])
            image = _read_thumbnail(find_file(resolve(file.path, root)).sample())
            show_tile(axes, image, _caption(file), GREEN if file.keep else None)
            if column == 0:
                axes.set_ylabel(f"group {number + 1}: {len(groups[number]):,} files", fontsize=7, color=FAINT)
    return figure


def _read_thumbnail(sample: Any) -> np.ndarray | None:
    """Return a whole image as a small RGB or RGBA array, or None if it cannot be read."""
    try:
        # The decoder only reduces a large image as far as leaves it well above `max_side`.
        stack = load(sample, max_side=_TILE_SIDE // 2)
    except (OSError, ValueError):
        return None
    image = stack.rgb[0] if stack.alpha is None else np.dstack([stack.rgb[0], stack.alpha[0]])
    return downscale(image, _TILE_SIDE)


def _caption(file: "Duplicate") -> str:
    """Return a file's path, with "new" if it is not stored, above its description."""
    path = figure_text(file.path, 28) + (" (new)" if file.is_new else "")
    return "\n".join([path, *(figure_text(phrase, 32) for phrase in file.describe())])
