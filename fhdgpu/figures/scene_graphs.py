"""The objects of one frame, with arrows that name their relations."""

from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from matplotlib import colormaps
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from ..backends import use_device
from ..forces.regions import PolygonRegions, RasterRegions, Regions
from ..relations.annotations import is_annotation_source, read_scenes
from ..relations.scenes import Scene, scene_of
from .canvas import FAINT, INK, figure_text, new_figure

_WIDTH = 9  # inches
_OPACITY = 0.45
# With more objects than this, words would cover the picture, so the edges are plain lines.
_MOST_NAMED = 40
_LONGEST_SIDE = 2000  # Larger rasters are drawn from every so many pixels.


def scene_graph(
    objects: Any, table: pa.Table, *, kind: str = "masks", ids: Any = None, y_up: bool | None = None
) -> Figure:
    """Draw a frame's objects, and from each an arrow to its nearest, with their relation from a `relation_table`.

    The other arguments are those that made the table. Of a file, the image of the table's first row is drawn. Filter
    the table to choose among the edges. With over 40 objects, every pair in it is a line without words.
    """
    if not is_annotation_source(objects):
        return draw_scene(scene_of(objects, kind, ids), table, y_up)
    scenes = read_scenes(objects, as_boxes=kind == "boxes")
    if len(scenes) > 1 and len(table):
        image_id = table["image_id"][0]
        scenes = [scene for scene in scenes if scene.constants["image_id"] == image_id]
    return draw_scene(scenes[0], table, y_up)


def draw_scene(scene: Scene, table: pa.Table, y_up: bool | None) -> Figure:
    """Draw a scene with the rows of `table` whose two objects are in it."""
    with use_device("cpu", scene.frames.model) as backend:
        regions, ids = scene.regions(backend, (1.0, 1.0), y_up)
    present = np.flatnonzero(~regions.is_empty)
    bounds = regions.bounds[present] if len(present) else np.array([[0, 0, 1, 1]])
    low, high = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
    width, height = high - low
    figure = new_figure(_WIDTH, float(np.clip(_WIDTH * height / width, 3, 12)))
    axes = figure.add_subplot()
    colors = colormaps["tab10"](np.arange(len(regions)) % 10, alpha=_OPACITY)
    if isinstance(regions, RasterRegions):
        _draw_rasters(axes, regions, colors, low, high)
    else:
        _draw_outlines(axes, regions, colors)

    position_of = {id: position for position, id in enumerate(ids.to_pylist())}
    rows = zip(*table.select(["a", "b", "main", "distance"]).to_pydict().values(), strict=True)
    edges = [
        (position_of[a], position_of[b], main, distance)
        for a, b, main, distance in rows
        if a in position_of and b in position_of and a != b and distance < np.inf
    ]
    if len(regions) > _MOST_NAMED:
        lines = [Path(regions.centroids[[a, b]]) for a, b, _, _ in edges]
        axes.add_collection(PathCollection(lines, facecolors="none", edgecolors=INK, linewidths=0.4))
    else:
        names = (ids if scene.labels is None else scene.labels).to_pylist()
        _draw_named(axes, regions, edges, names, colors)

    margin = 0.04 * max(width, height)
    axes.set(
        xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin), aspect="equal"
    )
    axes.set_axis_off()
    if "image" in scene.constants:
        axes.set_title(figure_text(scene.constants["image"]), fontsize=9, color=FAINT)
    return figure


def _draw_outlines(axes: Any, regions: Regions, colors: np.ndarray) -> None:
    shapes = regions.polygons if isinstance(regions, PolygonRegions) else shapely.box(*regions.bounds.T)
    # Large objects come first, so that they hide no small ones.
    order = [number for number in np.argsort(-regions.areas) if not regions.is_empty[number]]
    paths = []
    for number in order:
        rings = shapely.get_rings(shapely.get_parts(shapes[number]))
        paths.append(
            Path.make_compound_path(*(Path(shapely.get_coordinates(ring), closed=True) for ring in rings))
        )
    axes.add_collection(
        PathCollection(paths, facecolors=colors[order], edgecolors=colors[order, :3], linewidths=0.8)
    )


def _draw_rasters(
    axes: Any, regions: RasterRegions, colors: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    width, height = (high - low).astype(int)
    stride = -(-max(width, height) // _LONGEST_SIDE)
    picture = np.ones((height // stride + 2, width // stride + 2, 3), np.float32)
    for number in np.flatnonzero(~regions.is_empty).tolist():
        crop = regions.shapes.crops[number][::stride, ::stride]
        top = int(high[1] - regions.bounds[number, 3]) // stride
        left = int(regions.bounds[number, 0] - low[0]) // stride
        window = picture[top : top + crop.shape[0], left : left + crop.shape[1]]
        window += _OPACITY * crop[..., None] * (colors[number, :3] - window)
    extent = low[0], low[0] + picture.shape[1] * stride, high[1] - picture.shape[0] * stride, high[1]
    axes.imshow(picture, extent=extent)


def _draw_named(
    axes: Any,
    regions: Regions,
    edges: list[tuple[int, int, str, float]],
    names: list[Any],
    colors: np.ndarray,
) -> None:
    """Name each object, and draw its shortest edge. Of a pair's two orders, the one from the smaller object is kept."""
    centers = regions.centroids
    drawn = set()
    has_edge = set()
    for a, b, main, _ in sorted(
        edges, key=lambda edge: (edge[3], regions.areas[edge[0]], regions.areas[edge[1]])
    ):
        if a not in has_edge and (b, a) not in drawn:
            drawn.add((a, b))
            arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.7, "shrinkA": 8, "shrinkB": 8}
            axes.annotate("", centers[b], centers[a], arrowprops=arrow)
            paper = {"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 0.6}
            middle = (centers[a] + centers[b]) / 2
            axes.text(
                *middle, main, ha="center", va="center", fontsize=7, style="italic", color=INK, bbox=paper
            )
        has_edge.add(a)
    for number in np.flatnonzero(~regions.is_empty).tolist():
        tag = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colors[number, :3]}
        name = figure_text("" if names[number] is None else names[number], 24)
        axes.text(*centers[number], name, ha="center", va="center", fontsize=7, color=INK, bbox=tag)
