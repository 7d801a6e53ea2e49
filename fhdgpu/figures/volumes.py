"""Drawing two volumes beside a map of their force histogram over the sphere."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from ..forces import spacing_of, sphere_directions
from ..relations import relate_volumes
from .canvas import FAINT, GRID, INK, ORANGE, as_numpy, new_figure, overlay_masks

_MARGIN = 0.08  # around the objects, as a fraction of their longest extent
_N_LATITUDES = 90  # rows of cells in the map of the sphere


def volume_relation(a: Any, b: Any, *, force: Any = 0.0, spacing: Any = None) -> Figure:
    """Draw two volumes as seen along each axis, and their force histogram on a map of the sphere.

    Parameters
    ----------
    a, b : (D, H, W) array
        The argument, drawn in orange, and the referent, drawn in blue. Each is a crisp or soft mask.
    force : float or "hybrid"
        The force, as in `relate_volumes`.
    spacing : sequence of 3 float, optional
        The size of a voxel along each axis. The views are drawn to scale.

    Returns
    -------
    matplotlib.figure.Figure
        An arrow in each view, and a cross on the map, show the mean direction.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.zeros((2, 12, 4, 4), bool)
    >>> a[:4] = True
    >>> b[8:] = True
    >>> fhdgpu.figures.volume_relation(a, b).get_suptitle()
    'Orange, seen from blue: toward (-1.00, 0.00, 0.00), strength 0...'
    """
    a = as_numpy(a)
    b = as_numpy(b)
    if a.ndim != 3 or b.ndim != 3:
        raise ValueError(f"a and b must each be one (D, H, W) volume, not of shapes {a.shape} and {b.shape}.")
    relation = relate_volumes(a, b, force=force, spacing=spacing)
    voxel_size = np.array(spacing_of(spacing, 3))
    figure = new_figure(7.5, 6.2)
    grid = figure.add_gridspec(2, 3, height_ratios=(1, 1.35))
    for axis in range(3):
        shown_axes = [other for other in range(3) if other != axis]
        projections = [_project(a, axis), _project(b, axis)]
        axes = figure.add_subplot(grid[0, axis])
        _show_view(axes, projections, voxel_size[shown_axes], relation.direction[shown_axes])
        axes.set_ylabel(f"axis {shown_axes[0]}", fontsize=8, color=INK)
        axes.set_xlabel(f"axis {shown_axes[1]}", fontsize=8, color=INK)
    sphere_axes = figure.add_subplot(grid[1, :], projection="mollweide")
    _show_sphere(sphere_axes, relation.histogram, relation.direction)

    summary = "no direction"
    if relation.direction.any():
        components = ", ".join(f"{component:z.2f}" for component in relation.direction)
        summary = f"toward ({components}), strength {relation.strength:.2f}"
    figure.suptitle(f"Orange, seen from blue: {summary}", color=INK)
    return figure


def _project(volume: np.ndarray, axis: int) -> np.ndarray:
    """Return a crisp or soft volume's maximum projection along an axis."""
    return np.asarray(volume.max(axis) if volume.dtype.kind == "f" else volume.any(axis))


def _show_view(
    axes: Any, projections: list[np.ndarray], pixel_size: np.ndarray, direction: np.ndarray
) -> None:
    """Draw both objects' projections to scale, with an arrow in `direction` from the referent's centroid.

    `pixel_size` and `direction` are (y, x) pairs.
    """
    height, width = projections[0].shape * pixel_size
    axes.imshow(overlay_masks(*projections), extent=(0, width, height, 0), interpolation="nearest")
    axes.tick_params(labelsize=7, colors=FAINT)
    axes.spines[:].set(color=FAINT)

    # Zoom in on a square around the pixels that have over half of their object's greatest membership.
    argument_points, referent_points = (
        (np.argwhere(projection > projection.max() / 2) + 0.5) * pixel_size for projection in projections
    )
    if not len(argument_points) or not len(referent_points):
        return
    all_points = np.vstack([argument_points, referent_points])
    low = all_points.min(axis=0) - pixel_size / 2
    high = all_points.max(axis=0) + pixel_size / 2
    half_side = (high - low).max() * (0.5 + _MARGIN)
    y, x = (low + high) / 2
    axes.set(xlim=(x - half_side, x + half_side), ylim=(y + half_side, y - half_side))
    if direction.any():
        start = referent_points.mean(axis=0)
        tip = start + 0.7 * half_side * direction
        arrow = {"arrowstyle": "->", "color": INK}
        axes.annotate("", tip[::-1], start[::-1], arrowprops=arrow, annotation_clip=False)


def _show_sphere(axes: Any, histogram: np.ndarray, direction: np.ndarray) -> None:
    """Draw a 3-D force histogram on an equal-area map, whose north pole points to lower indices of axis 0."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, _N_LATITUDES)
    longitudes = np.linspace(-np.pi, np.pi, 2 * _N_LATITUDES)
    longitude, latitude = np.meshgrid(longitudes, latitudes)
    cell_directions = np.dstack(
        [-np.sin(latitude), np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude)]
    )
    nearest_bins = (cell_directions @ sphere_directions(len(histogram)).T).argmax(axis=-1)
    colors = LinearSegmentedColormap.from_list("forces", ["white", ORANGE])
    axes.pcolormesh(
        longitudes, latitudes, histogram[nearest_bins], cmap=colors, vmin=0, vmax=histogram.max() or 1
    )
    axes.set_xticks(np.radians([-90, 0, 90]), ["− axis 2", "+ axis 1", "+ axis 2"], fontsize=8, color=INK)
    axes.set_yticks([0], ["− axis 1"], fontsize=8, color=INK)
    axes.set_title("− axis 0", fontsize=8, color=INK)
    axes.set_xlabel("+ axis 0", fontsize=8, color=INK)
    axes.grid(color=GRID, linewidth=0.6)
    axes.spines[:].set(color=FAINT)
    if direction.any():
        mean_longitude = np.arctan2(direction[2], direction[1])
        mean_latitude = np.arcsin(-direction[0].clip(-1, 1))
        axes.plot(mean_longitude, mean_latitude, "+", color=INK)
