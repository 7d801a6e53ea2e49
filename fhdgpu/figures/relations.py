"""Two objects beside their force histogram, or their enlacement histograms."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from .. import relations
from ..backends import as_array, detached, to_host
from .canvas import BLUE, GREEN, INK, ORANGE, new_figure, show_polar, show_tile


def _on_host(values: Any) -> np.ndarray:
    return to_host(as_array(detached(values)))


def _beside_masks(a: np.ndarray, b: np.ndarray) -> tuple[Figure, Any]:
    """Return a figure that shows both masks, and its empty polar axes."""
    if a.ndim != 2 or a.shape != b.shape:
        raise ValueError(
            f"a and b must be masks of one height and width, not of shapes {a.shape} and {b.shape}."
        )
    picture = np.ones((*a.shape, 3), np.float32)
    for mask, color in (a, ORANGE), (b, BLUE):
        memberships = mask if mask.dtype.kind == "f" else mask != 0
        picture *= 1 - memberships[..., None] * (1 - np.array(to_rgb(color)))
    figure = new_figure(7.5, 3.8)
    show_tile(figure.add_subplot(1, 2, 1), picture)
    return figure, figure.add_subplot(1, 2, 2, polar=True)


def relation(a: Any, b: Any, found: relations.Relation | None = None) -> Figure:
    """Draw the masks `a` (orange) and `b` (blue), and the forces by direction with their mean.

    `found` is `relate(a, b)` by default; pass it to use another force.
    """
    a, b = _on_host(a), _on_host(b)
    figure, axes = _beside_masks(a, b)
    found = relations.relate(a, b, kind="masks") if found is None else found
    histogram = _on_host(found.histogram)
    sides = [f"{side}\n{getattr(found, side):.2f}" for side in ("right", "above", "left", "below")]
    show_polar(axes, histogram, ORANGE, sides)
    axes.tick_params(pad=8)
    tip = np.radians(found.angle), found.strength * histogram.max()
    axes.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": INK})
    figure.suptitle(f"Orange, seen from blue: {found.phrase}", color=INK)
    return figure


def enlacement(a: Any, b: Any) -> Figure:
    """Draw the masks `a` (orange) and `b` (blue), and by direction both enlacements and their interlacement."""
    a, b = _on_host(a), _on_host(b)
    figure, axes = _beside_masks(a, b)
    curves = {
        "orange, enlaced by blue": (relations.enlacement(a, b), ORANGE),
        "blue, enlaced by orange": (relations.enlacement(b, a), BLUE),
        "interlacement": (relations.interlacement(a, b), GREEN),
    }
    for name, (histogram, color) in curves.items():
        # A direction and its opposite are one, so the half turn is drawn twice.
        show_polar(axes, np.tile(histogram, 2), color, ("0°", "90°", "180°", "270°"))
        axes.lines[-1].set_label(f"{name}: up to {histogram.max():.2f}")
    axes.set_ylim(0, 1.05 * max(histogram.max() for histogram, _ in curves.values()) or 1)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=7.5)
    return figure
