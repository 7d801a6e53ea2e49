"""The default method's edges, outline, texture and color, drawn from one vector."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from ..backends.canvas import COLOR_POSITIONS, EDGE_RADII, GYRATION, MARGIN, ORIENTATIONS, SHADING_RADII, SIDE
from ..backends.tables import BIN_STEPS
from .canvas import BLUE, FAINT, GREEN, INK, ORANGE, show_polar

#: The size of all the panels, in tiles.
WIDTH = 7
HEIGHT = 3.6
_MOST_COLORS = 24


def show_parts(panel: Any, pixels: np.ndarray, histograms: dict[str, np.ndarray]) -> None:
    """Draw an object's histograms, given by their names and without their gains. `pixels` is the object as RGBA."""
    layout = [
        ["edges", "edges", "shading", "shading", "normals", "curvatures"],
        ["edges", "edges", "shading", "shading", "chords", "radii"],
        ["coherence", "faint_patterns", "clear_patterns", "chroma_patterns", "color", "color"],
    ]
    axes = panel.subplot_mosaic(layout, per_subplot_kw={"normals": {"polar": True}})
    _show_edges(axes["edges"], pixels, histograms["edges"])
    _show_shading(axes["shading"], pixels, histograms["shading"])
    show_polar(axes["normals"], histograms["normals"].sum(axis=0), GREEN)
    axes["normals"].tick_params(labelbottom=False)
    _title(axes["normals"], "outline: normals")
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


def _title(axes: Any, text: str) -> None:
    axes.set_title(text, fontsize=8, color=INK)


def _show_faded_object(axes: Any, pixels: np.ndarray, title: str) -> None:
    """Draw the object around its centroid, with its radius of gyration as the unit."""
    rows, columns = np.nonzero(pixels[..., 3])
    radius = np.sqrt(rows.var() + columns.var() + 1 / 6)
    height, width = pixels.shape[:2]
    across = (np.array([0, width]) - 0.5 - columns.mean()) / radius
    upward = (rows.mean() + 0.5 - np.array([height, 0])) / radius
    axes.imshow(pixels, extent=(*across, *upward), alpha=0.35)
    reach = (SIDE / 2 - MARGIN) / GYRATION
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], facecolor="#eef0f3")
    axes.spines[:].set_visible(False)
    _title(axes, title)


def _polar_bins(
    histogram: np.ndarray, radii: tuple[float, float], step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's place and its gradient's unit vector as complex numbers, in the histogram's shape."""
    n_rings, n_angles, n_sectors = histogram.shape
    outward = np.exp(2j * np.pi * np.arange(n_sectors) / n_sectors)
    places = np.linspace(*radii, n_rings)[:, None, None] * outward
    gradients = np.exp(1j * step * np.arange(n_angles))[:, None] * outward
    return np.broadcast_to(places, histogram.shape), np.broadcast_to(gradients, histogram.shape)


def _show_edges(axes: Any, pixels: np.ndarray, edges: np.ndarray) -> None:
    """Draw a stroke along each bin's edges, as long and as dark as its count."""
    _show_faded_object(axes, pixels, "edges: orientation by ring and sector")
    places, gradients = _polar_bins(edges, EDGE_RADII, np.pi / ORIENTATIONS)
    strengths = (edges / (edges.max() or 1)).ravel()
    halves = 0.25j * gradients.ravel() * np.sqrt(strengths)
    ends = places.ravel()[:, None] + halves[:, None] * (-1, 1)
    strokes = LineCollection(
        list(np.dstack([ends.real, ends.imag])), colors=BLUE, alpha=strengths, linewidths=1.3
    )
    axes.add_collection(strokes)


def _show_shading(axes: Any, pixels: np.ndarray, shading: np.ndarray) -> None:
    """Draw an arrow for the sum of each place's gradients."""
    _show_faded_object(axes, pixels, "edges: shading, toward the lighter side")
    places, gradients = _polar_bins(shading, SHADING_RADII, 2 * np.pi / shading.shape[1])
    arrows = (shading * gradients).sum(axis=1)
    arrows *= 0.5 / (np.abs(arrows).max() or 1)
    starts = places[:, 0] - arrows / 2
    axes.quiver(starts.real, starts.imag, arrows.real, arrows.imag, color=ORANGE, scale=1, scale_units="xy")


def _show_grid(axes: Any, grid: np.ndarray, title: str, across: str, upward: str) -> None:
    axes.imshow(np.sqrt(grid), cmap="Greens", origin="lower", aspect="auto", vmin=0)
    axes.set(xticks=[], yticks=[], box_aspect=1)
    axes.set_xlabel(across, fontsize=6.5, color=INK, labelpad=2)
    axes.set_ylabel(upward, fontsize=6.5, color=INK, labelpad=2)
    axes.spines[:].set(color=FAINT, linewidth=0.5)
    _title(axes, title)


def _show_colors(axes: Any, histogram: np.ndarray) -> None:
    """Draw the fullest bins as bars in their own colors."""
    fullest = np.argsort(-histogram, axis=None)[:_MOST_COLORS]
    luma, red, yellow = (
        np.interp(bins * BIN_STEPS, positions, np.arange(256))
        for bins, positions in zip(np.unravel_index(fullest, histogram.shape), COLOR_POSITIONS, strict=True)
    )
    planes = np.array([[77 / 256, 150 / 256, 29 / 256], [1 / 2, -1 / 2, 0], [1 / 4, 1 / 4, -1 / 2]])
    colors = np.linalg.solve(planes, np.array([luma, red - 128, yellow - 128])).T.clip(0, 255) / 255
    axes.bar(
        range(len(fullest)), histogram.ravel()[fullest], 0.9, color=colors, edgecolor=FAINT, linewidth=0.3
    )
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    _title(axes, "color: the fullest bins")
