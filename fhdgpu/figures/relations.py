"""Drawing two objects beside their force histogram, or beside their enlacement histograms."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import relations
from .canvas import BLUE, GREEN, INK, ORANGE, as_numpy, new_figure, overlay_masks, show_polar, show_tile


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


def _masks_beside_polar_axes(a: np.ndarray, b: np.ndarray) -> tuple[Figure, Any]:
    """Return a figure that shows both masks on its left, and the empty polar axes on its right."""
    if a.ndim != 2 or a.shape != b.shape:
        raise ValueError(
            f"a and b must be masks of one height and width, not of shapes {a.shape} and {b.shape}."
        )
    figure = new_figure(7.5, 3.8)
    show_tile(figure.add_subplot(1, 2, 1), overlay_masks(a, b))
    return figure, figure.add_subplot(1, 2, 2, polar=True)
