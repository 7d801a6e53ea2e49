"""Drawing two objects beside their force or enlacement histograms, and the map of a direction around one."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure

from .. import forces, relations
from .canvas import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    as_numpy,
    figure_text,
    new_figure,
    overlay_masks,
    show_polar,
    show_tile,
)


def relation(a: Any, b: Any, found: relations.Relation | None = None) -> Figure:
    """Draw two masks beside their force histogram, with its mean direction and the degrees of the four sides.

    Parameters
    ----------
    a, b : (H, W) array
        The argument, drawn in orange, and the referent, drawn in blue. Each is a crisp or soft mask.
    found : Relation, optional
        The relation to draw, by default ``relate(a, b)``. Pass it to use another force.

    Returns
    -------
    matplotlib.figure.Figure
        The masks and a polar plot, under the relation's phrase.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.zeros((2, 40, 40), bool)
    >>> a[2:8, 17:23] = True
    >>> b[30:36, 17:23] = True
    >>> fhdgpu.figures.relation(a, b).get_suptitle()
    'Orange, seen from blue: above'
    """
    a = as_numpy(a)
    b = as_numpy(b)
    figure, axes = _masks_beside_polar_axes(a, b)
    if found is None:
        found = relations.relate(a, b, kind="masks")
    histogram = as_numpy(found.histogram)
    tick_labels = [f"{side}\n{getattr(found, side):.2f}" for side in ("right", "above", "left", "below")]
    show_polar(axes, histogram, ORANGE, tick_labels)
    axes.tick_params(pad=8)
    arrow_tip = (np.radians(found.angle), found.strength * histogram.max())
    axes.annotate("", arrow_tip, (0, 0), arrowprops={"arrowstyle": "->", "color": INK})
    figure.suptitle(f"Orange, seen from blue: {found.phrase}", color=INK)
    return figure


def enlacement(a: Any, b: Any) -> Figure:
    """Draw two masks beside the enlacement of each by the other, and their interlacement, by direction.

    Parameters
    ----------
    a, b : (H, W) array
        The masks, drawn in orange and blue.

    Returns
    -------
    matplotlib.figure.Figure
        The masks and a polar plot of three curves. The legend gives each curve's maximum.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> radii = np.hypot(*np.mgrid[-20:21, -20:21])
    >>> disk = radii < 6
    >>> ring = (radii > 12) & (radii < 18)
    >>> figure = fhdgpu.figures.enlacement(disk, ring)
    >>> [text.get_text().partition(":")[0] for text in figure.legends[0].get_texts()]
    ['orange, enlaced by blue', 'blue, enlaced by orange', 'interlacement']
    """
    a = as_numpy(a)
    b = as_numpy(b)
    figure, axes = _masks_beside_polar_axes(a, b)
    curves = {
        "orange, enlaced by blue": (relations.enlacement(a, b), ORANGE),
        "blue, enlaced by orange": (relations.enlacement(b, a), BLUE),
        "interlacement": (relations.interlacement(a, b), GREEN),
    }
    for name, (histogram, color) in curves.items():
        # The histogram covers 180°, since a direction and its opposite are the same. So it is drawn twice.
        show_polar(axes, np.tile(histogram, 2), color, ("0°", "90°", "180°", "270°"))
        axes.lines[-1].set_label(f"{name}: up to {histogram.max():.2f}")
    peak = max(histogram.max() for histogram, _ in curves.values())
    axes.set_ylim(0, 1.05 * peak or 1)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=7.5)
    return figure


def relation_map(b: Any, direction: Any, *, force: float = 0.0, spacing: Any = None) -> Figure:
    """Draw a mask in blue, on the map of the degree to which each pixel lies in a direction of it.

    Parameters
    ----------
    b : (H, W) or (D, H, W) array
        The referent, a crisp or soft mask. A volume is cut along each axis through the plane that holds most of it.
    direction, force, spacing
        As in `fhdgpu.relation_map`, for one direction.

    Returns
    -------
    matplotlib.figure.Figure
        One view of an image or three of a volume, drawn to scale, and a color bar.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> fhdgpu.figures.relation_map(np.pad(np.ones((8, 4), bool), 20), "left").get_suptitle()
    'Where it is left, seen from blue'
    """
    b = as_numpy(b)
    degrees = forces.relation_map(b, direction, force=force, spacing=spacing)
    if b.ndim not in (2, 3) or degrees.shape != b.shape:
        raise ValueError(f"This draws one image or volume and one direction, not the shape {degrees.shape}.")
    sizes = np.array(forces.spacing_of(spacing, b.ndim))
    views = [(b, degrees, sizes)]
    if b.ndim == 3:
        planes = [np.moveaxis(b, axis, 0).sum((1, 2)).argmax() for axis in range(3)]
        views = [
            (b.take(plane, axis), degrees.take(plane, axis), np.delete(sizes, axis))
            for axis, plane in enumerate(planes)
        ]
    figure = new_figure(1.5 + 3 * len(views), 3.6)
    colors = LinearSegmentedColormap.from_list("degrees", ["white", ORANGE])
    for axes, (mask, values, pixel_size) in zip(
        figure.subplots(1, len(views), squeeze=False)[0], views, strict=True
    ):
        height, width = mask.shape * pixel_size
        shown = axes.imshow(values, colors, vmin=0, vmax=1, extent=(0, width, height, 0))
        blue = np.broadcast_to(to_rgb(BLUE), (*mask.shape, 3))
        axes.imshow(np.dstack([blue, mask.clip(0, 1)]), extent=(0, width, height, 0))
    figure.colorbar(shown, ax=figure.axes, label="degree", shrink=0.8)
    figure.suptitle(f"Where it is {figure_text(direction)}, seen from blue", color=INK)
    return figure


def _masks_beside_polar_axes(a: np.ndarray, b: np.ndarray) -> tuple[Figure, Any]:
    """Return a figure that shows both masks on its left, and the empty polar axes on its right."""
    if a.ndim != 2 or a.shape != b.shape:
        raise ValueError(
            f"a and b must be masks of one height and width, not of shapes {a.shape} and {b.shape}."
        )
    figure = new_figure(7.5, 3.8)
    show_tile(figure.add_subplot(1, 2, 1), overlay_masks(a, b))
    return figure, figure.add_subplot(1, 2, 2, polar=True)
