"""Two volumes beside a map of their forces over the sphere."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure

from ..backends import as_array, detached, to_host
from ..forces import relate_volumes, spacing_of, sphere_directions
from .canvas import BLUE, FAINT, INK, ORANGE, new_figure

_MARGIN = 0.08  # around the objects, as a share of their longest extent
_MAP_ROWS = 90


def volume_relation(a: Any, b: Any, *, force: Any = 0.0, spacing: Any = None) -> Figure:
    """Draw the volumes `a` (orange) and `b` (blue) as seen along each axis, and their forces on a map of the sphere.

    Parameters
    ----------
    a, b : (D, H, W) arrays
        Crisp or soft volumes.
    force, spacing
        As in `relate_volumes`. The views are drawn to scale.

    Returns
    -------
    matplotlib.figure.Figure
        An arrow in each view, and a cross on the map, show the main direction.

    Examples
    --------
    >>> a, b = np.zeros((2, 12, 4, 4), bool)
    >>> a[:4], b[8:] = True, True
    >>> len(volume_relation(a, b).axes)
    4
    """
    a, b = (to_host(as_array(detached(volume))) for volume in (a, b))
    if a.ndim != 3 or b.ndim != 3:
        raise ValueError(f"a and b must each be one (D, H, W) volume, not of shapes {a.shape} and {b.shape}.")
    relation = relate_volumes(a, b, force=force, spacing=spacing)
    steps = np.array(spacing_of(spacing, 3))
    figure = new_figure(7.5, 6.2)
    grid = figure.add_gridspec(2, 3, height_ratios=(1, 1.35))
    for axis in range(3):
        shadows = [volume.max(axis) if volume.dtype.kind == "f" else volume.any(axis) for volume in (a, b)]
        kept = [other for other in range(3) if other != axis]
        axes = figure.add_subplot(grid[0, axis])
        _show_view(axes, shadows, steps[kept], relation.direction[kept])
        axes.set_ylabel(f"axis {kept[0]}", fontsize=8, color=INK)
        axes.set_xlabel(f"axis {kept[1]}", fontsize=8, color=INK)
    _show_sphere(
        figure.add_subplot(grid[1, :], projection="mollweide"), relation.histogram, relation.direction
    )
    toward = ", ".join(f"{part:z.2f}" for part in relation.direction)
    verdict = (
        f"toward ({toward}), strength {relation.strength:.2f}" if relation.direction.any() else "no direction"
    )
    figure.suptitle(f"Orange, seen from blue: {verdict}", color=INK)
    return figure


def _show_view(axes: Any, shadows: list[np.ndarray], steps: np.ndarray, direction: np.ndarray) -> None:
    """Draw both objects' projections to scale, with the main direction from the referent's center."""
    picture = np.ones((*shadows[0].shape, 3))
    for shadow, color in zip(shadows, (ORANGE, BLUE), strict=True):
        picture *= 1 - shadow.clip(0, 1)[..., None] * (1 - np.array(to_rgb(color)))
    height, width = picture.shape[:2] * steps
    axes.imshow(picture, extent=(0, width, height, 0), interpolation="nearest")
    axes.tick_params(labelsize=7, colors=FAINT)
    axes.spines[:].set(color=FAINT)
    points = [(np.argwhere(shadow > shadow.max() / 2) + 0.5) * steps for shadow in shadows]
    if not all(map(len, points)):
        return
    both = np.vstack(points)
    low, high = both.min(axis=0) - steps / 2, both.max(axis=0) + steps / 2
    half = (high - low).max() * (0.5 + _MARGIN)
    y, x = (low + high) / 2
    axes.set(xlim=(x - half, x + half), ylim=(y + half, y - half))
    start = points[1].mean(axis=0)
    if direction.any():
        tip = start + direction * half * 0.7
        axes.annotate(
            "", tip[::-1], start[::-1], arrowprops={"arrowstyle": "->", "color": INK}, annotation_clip=False
        )


def _show_sphere(axes: Any, histogram: np.ndarray, direction: np.ndarray) -> None:
    """Color each bin's cell of an equal-area map, with lower indices of axis 0 at the top."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, _MAP_ROWS)[:, None]
    longitudes = np.linspace(-np.pi, np.pi, 2 * _MAP_ROWS)
    parts = -np.sin(latitudes), np.cos(latitudes) * np.cos(longitudes), np.cos(latitudes) * np.sin(longitudes)
    bins = (np.stack(np.broadcast_arrays(*parts), axis=-1) @ sphere_directions(len(histogram)).T).argmax(
        axis=-1
    )
    colors = LinearSegmentedColormap.from_list("forces", ["white", ORANGE])
    axes.pcolormesh(
        longitudes, latitudes[:, 0], histogram[bins], cmap=colors, vmin=0, vmax=histogram.max() or 1
    )
    axes.set_xticks(np.radians([-90, 0, 90]), ["− axis 2", "+ axis 1", "+ axis 2"], fontsize=8, color=INK)
    axes.set_yticks([0], ["− axis 1"], fontsize=8, color=INK)
    axes.set_title("− axis 0", fontsize=8, color=INK)
    axes.set_xlabel("+ axis 0", fontsize=8, color=INK)
    axes.grid(color="#d5d9de", linewidth=0.6)
    axes.spines[:].set(color=FAINT)
    if direction.any():
        axes.plot(
            np.arctan2(direction[2], direction[1]), np.arcsin(-direction[0].clip(-1, 1)), "+", color=INK
        )
