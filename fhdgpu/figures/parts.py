"""Drawing the edges, outline, texture and color parts of one vector of the default descriptor."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from ..layers.ops.canvas import (
    COLOR_POSITIONS,
    EDGE_RADII,
    GYRATION,
    MARGIN,
    ORIENTATIONS,
    SHADING_RADII,
    SIDE,
)
from ..layers.ops.color_tables import BIN_STEPS
from .canvas import BLUE, FAINT, GREEN, INK, LIGHT_BACKGROUND, ORANGE, show_polar

#: The size of all the panels, in tiles.
WIDTH = 7
HEIGHT = 3.6
_MAX_COLOR_BARS = 24
# The color histogram's axes are luma, red − green and yellow − blue. These rows compute them from RGB.
_OPPONENT_FROM_RGB = np.array([[77 / 256, 150 / 256, 29 / 256], [1 / 2, -1 / 2, 0], [1 / 4, 1 / 4, -1 / 2]])


def show_parts(panel: Any, pixels: np.ndarray, histograms: dict[str, np.ndarray]) -> None:
    """Draw an object's histograms into a subfigure. `pixels` is the object as RGBA.

    `histograms` has them by name, each in the shape of its own bins and without its weight in the vector.
    """
    layout = [
        ["edges", "edges", "shading", "shading", "normals", "curvatures"],
        ["edges", "edges", "shading", "shading", "chords", "radii"],
        ["coherence", "faint_patterns", "clear_patterns", "chroma_patterns", "color", "color"],
    ]
    axes = panel.subplot_mosaic(layout, per_subplot_kw={"normals": {"polar": True}})
    _show_edges(axes["edges"], pixels, histograms["edges"])
    _show_shading(axes["shading"], pixels, histograms["shading"])
    show_polar(axes["normals"], histograms["normals"].sum(axis=0), GREEN)
    _set_title(axes["normals"], "outline: normals")
    # Along the first axis are joint histograms of curvatures at two scales, and last of radius and curvature.
    curvatures = histograms["curvatures"]
    _show_grid(axes["curvatures"], curvatures[1], "outline: curvature", "coarse", "fine")
    _show_grid(axes["radii"], curvatures[-1], "outline: radius", "curvature", "radius")
    _show_grid(axes["chords"], histograms["chords"], "outline: chords", "angles", "length")
    _show_grid(axes["coherence"], histograms["coherence"], "texture: edges", "coherence", "strength")
    for kind in "faint", "clear", "chroma":
        name = f"{kind}_patterns"
        _show_grid(axes[name], histograms[name].sum(axis=0), f"texture: {kind}", "pattern", "contrast")
    if "color" in histograms:
        _show_colors(axes["color"], histograms["color"])
    else:
        axes["color"].set_axis_off()


def _set_title(axes: Any, text: str) -> None:
    """Set a panel's title."""
    axes.set_title(text, fontsize=8, color=INK)


def _show_faded_object(axes: Any, pixels: np.ndarray, title: str) -> None:
    """Draw the object around its centroid, with its radius of gyration as the unit."""
    rows, columns = np.nonzero(pixels[..., 3])
    radius = np.sqrt(rows.var() + columns.var() + 1 / 6)  # A pixel's own variance is 1/12 along each axis.
    height, width = pixels.shape[:2]
    x_extent = (np.array([0, width]) - 0.5 - columns.mean()) / radius
    y_extent = (rows.mean() + 0.5 - np.array([height, 0])) / radius
    axes.imshow(pixels, extent=(*x_extent, *y_extent), alpha=0.35)
    half_side = (SIDE / 2 - MARGIN) / GYRATION
    axes.set(
        xlim=(-half_side, half_side),
        ylim=(-half_side, half_side),
        xticks=[],
        yticks=[],
        facecolor=LIGHT_BACKGROUND,
    )
    axes.spines[:].set_visible(False)
    _set_title(axes, title)


def _polar_bins(
    histogram: np.ndarray, radii: tuple[float, float], angle_step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's position and its gradient's unit vector, as complex numbers in the histogram's shape.

    The histogram is (rings, gradient angles, sectors). `radii` are those of its first and last ring. Gradient
    angles are `angle_step` radians apart, and are measured from the outward direction of their sector.
    """
    n_rings, n_angles, n_sectors = histogram.shape
    outward = np.exp(2j * np.pi * np.arange(n_sectors) / n_sectors)
    positions = np.linspace(*radii, n_rings)[:, None, None] * outward
    gradients = np.exp(1j * angle_step * np.arange(n_angles))[:, None] * outward
    return np.broadcast_to(positions, histogram.shape), np.broadcast_to(gradients, histogram.shape)


def _show_edges(axes: Any, pixels: np.ndarray, edges: np.ndarray) -> None:
    """Draw a stroke along each bin's edges, as long and as dark as its count."""
    _show_faded_object(axes, pixels, "edges: orientation by ring and sector")
    positions, gradients = _polar_bins(edges, EDGE_RADII, np.pi / ORIENTATIONS)
    strengths = (edges / (edges.max() or 1)).ravel()
    # An edge runs across its gradient, and multiplying by i rotates by 90°.
    half_strokes = 0.25j * gradients.ravel() * np.sqrt(strengths)
    ends = positions.ravel()[:, None] + half_strokes[:, None] * (-1, 1)
    strokes = LineCollection(
        list(np.dstack([ends.real, ends.imag])), colors=BLUE, alpha=strengths, linewidths=1.3
    )
    axes.add_collection(strokes)


def _show_shading(axes: Any, pixels: np.ndarray, shading: np.ndarray) -> None:
    """Draw an arrow for the sum of the gradients in each ring and sector."""
    _show_faded_object(axes, pixels, "edges: shading, toward the lighter side")
    positions, gradients = _polar_bins(shading, SHADING_RADII, 2 * np.pi / shading.shape[1])
    arrows = (shading * gradients).sum(axis=1)
    arrows *= 0.5 / (np.abs(arrows).max() or 1)
    starts = positions[:, 0] - arrows / 2
    axes.quiver(starts.real, starts.imag, arrows.real, arrows.imag, color=ORANGE, scale=1, scale_units="xy")


def _show_grid(axes: Any, histogram: np.ndarray, title: str, x_label: str, y_label: str) -> None:
    """Draw a 2-D histogram as an image. Square roots keep its small bins visible."""
    axes.imshow(np.sqrt(histogram), cmap="Greens", origin="lower", aspect="auto", vmin=0)
    axes.set(xticks=[], yticks=[], box_aspect=1)
    axes.set_xlabel(x_label, fontsize=6.5, color=INK, labelpad=2)
    axes.set_ylabel(y_label, fontsize=6.5, color=INK, labelpad=2)
    axes.spines[:].set(color=FAINT, linewidth=0.5)
    _set_title(axes, title)


def _show_colors(axes: Any, histogram: np.ndarray) -> None:
    """Draw the fullest bins as bars in their own colors."""
    fullest = np.argsort(-histogram, axis=None)[:_MAX_COLOR_BARS]
    # Invert the histogram's binning, to get the level from 0 to 255 at each bin's center on each axis.
    bins_by_axis = np.unravel_index(fullest, histogram.shape)
    luma, red_green, yellow_blue = (
        np.interp(bins * BIN_STEPS, bin_positions, np.arange(256))
        for bins, bin_positions in zip(bins_by_axis, COLOR_POSITIONS, strict=True)
    )
    opponent_colors = np.array([luma, red_green - 128, yellow_blue - 128])
    colors = np.linalg.solve(_OPPONENT_FROM_RGB, opponent_colors).T.clip(0, 255) / 255
    axes.bar(
        range(len(fullest)), histogram.ravel()[fullest], 0.9, color=colors, edgecolor=FAINT, linewidth=0.3
    )
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    _set_title(axes, "color: the fullest bins")
