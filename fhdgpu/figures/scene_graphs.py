"""Drawing a scene graph: the objects of one frame, joined by arrows that name their spatial relations."""

from typing import Any, NamedTuple

import contourpy
import numpy as np
import pyarrow as pa
import shapely
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from ..forces.regions import PolygonRegions, RasterRegions, Regions
from ..forces.regions.systems import PLANAR
from ..relations.readers import ReadOptions
from ..relations.scenes import Scene
from ..relations.table import scenes_of
from ..runtime import use_device
from .canvas import FAINT, INK, figure_text, new_figure, use_fallback_fonts
from .tags import Tag, draw_tags, freeze_layout

_FIGURE_WIDTH = 9  # inches
_OPACITY = 0.45
# With more objects than this, words would cover the drawing, so the edges are plain lines.
_MAX_NAMED_OBJECTS = 40


class _Edge(NamedTuple):
    """A row of a relation table, with both objects given by their positions in the scene."""

    argument: int
    referent: int
    relation: str  # such as "left", for an argument that is left of its referent
    distance: float


def scene_graph(
    objects: Any, table: pa.Table, *, kind: str | None = None, ids: Any = None, y_up: bool | None = None
) -> Figure:
    """Draw a frame's objects, with an arrow from each to its nearest one that names their relation.

    With more than 40 objects, every pair in the table is drawn as a line without words.

    Parameters
    ----------
    objects : array, sequence or path
        What was given to `relation_table`. Of an annotation file with several images, the image of the
        table's first row is drawn.
    table : pyarrow.Table
        The result of `relation_table`. Filter its rows to choose which pairs may be drawn.
    kind : str, optional
        The `kind` that was given to `relation_table`.
    ids : sequence, optional
        The `ids` that were given to `relation_table`.
    y_up : bool, optional
        The `y_up` that was given to `relation_table`.

    Returns
    -------
    matplotlib.figure.Figure
        The scene graph.

    Examples
    --------
    >>> import fhdgpu
    >>> boxes = [[0, 0, 10, 10], [30, 0, 50, 12]]
    >>> names = ["cup", "plate"]
    >>> table = fhdgpu.relation_table(boxes, ids=names)
    >>> figure = fhdgpu.figures.scene_graph(boxes, table, ids=names)
    >>> [text.get_text() for text in figure.axes[0].texts if text.get_text()]
    ['cup', 'plate', 'left']
    """
    scenes = scenes_of(objects, ReadOptions(kind, y_up, crs=PLANAR), ids)
    if len(scenes) > 1 and len(table):
        first_row = {name: table[name][0] for name in scenes[0].constants}
        scenes = [scene for scene in scenes if scene.constants == first_row]
    return draw_scene(scenes[0], table)


def draw_scene(scene: Scene, table: pa.Table) -> Figure:
    """Draw the scene graph of a `Scene`, from the rows of `table` whose two objects are in it."""
    with use_device("cpu", scene.template_array) as backend:
        unit_spacing = (1.0, 1.0)  # Objects are drawn in their own coordinates, with square pixels.
        polygons = _polygons_of(scene.regions(backend, unit_spacing))
    is_present = ~shapely.is_empty(polygons)
    left, bottom, right, top = shapely.total_bounds(polygons) if is_present.any() else (0, 0, 1, 1)
    width = right - left
    height = top - bottom

    figure = new_figure(_FIGURE_WIDTH, float(np.clip(_FIGURE_WIDTH * height / width, 3, 12)))
    axes = figure.add_subplot()
    colors = colormaps["tab10"](np.arange(len(polygons)) % 10, alpha=_OPACITY)
    _draw_polygons(axes, polygons, colors)
    margin = 0.04 * max(width, height)
    axes.set(xlim=(left - margin, right + margin), ylim=(bottom - margin, top + margin), aspect="equal")
    axes.set_axis_off()
    if "image" in scene.constants:
        use_fallback_fonts(axes.set_title(figure_text(scene.constants["image"]), fontsize=9, color=FAINT))

    edges = _edges_of(table, scene.ids.to_pylist())
    if len(polygons) > _MAX_NAMED_OBJECTS:
        centroids = shapely.bounds(shapely.centroid(polygons))[:, :2]
        segments = [centroids[[edge.argument, edge.referent]] for edge in edges]
        axes.add_collection(LineCollection(segments, colors=INK, linewidths=0.4))
    else:
        names = (scene.ids if scene.labels is None else scene.labels).to_pylist()
        anchors = {position: _anchor(polygons[position]) for position in np.flatnonzero(is_present).tolist()}
        freeze_layout(figure)
        _draw_named_graph(axes, anchors, _shortest_edges(edges, shapely.area(polygons)), names, colors)
    return figure


def _polygons_of(regions: Regions) -> np.ndarray:
    """Return each object as a shapely polygon, in coordinates whose y points up. Empty objects give empty ones."""
    polygons = np.full(len(regions), shapely.Polygon())
    for position in np.flatnonzero(~regions.is_empty).tolist():
        if isinstance(regions, RasterRegions):
            left, _, _, top = regions.bounds[position]
            polygons[position] = _contour(regions.objects.crops[position], left, top)
        elif isinstance(regions, PolygonRegions):
            polygons[position] = regions.polygons[position]
        else:
            polygons[position] = shapely.box(*regions.bounds[position])
    return polygons


def _contour(mask: np.ndarray, left: float, top: float) -> shapely.Geometry:
    """Return the part of a mask that has over half its highest membership, placed by its top left corner."""
    generator: Any = contourpy.contour_generator(z=np.pad(mask, 1), fill_type="ChunkCombinedOffsetOffset")
    [points], [ring_offsets], [part_offsets] = generator.filled(mask.max() / 2, np.inf)
    points = (points - 0.5) * (1, -1) + (left, top)
    parts = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (ring_offsets, part_offsets))
    return shapely.multipolygons(parts)


def _edges_of(table: pa.Table, ids: list[Any]) -> list[_Edge]:
    """Return the table's rows that join two different objects of the scene, neither of them empty."""
    position_of = {id: position for position, id in enumerate(ids)}
    columns = table.select(["a", "b", "main", "distance"]).to_pydict().values()
    return [
        _Edge(position_of[a], position_of[b], relation, distance)
        for a, b, relation, distance in zip(*columns, strict=True)
        if a in position_of and b in position_of and a != b and distance < np.inf
    ]


def _shortest_edges(edges: list[_Edge], areas: np.ndarray) -> list[_Edge]:
    """Return the edges to draw: from each object, the one to its nearest other object.

    If two objects are each other's nearest, only the edge from the one with the smaller area is kept, so that
    no two arrows lie on top of each other.
    """

    def priority(edge: _Edge) -> tuple[float, float, float]:
        return edge.distance, areas[edge.argument], areas[edge.referent]

    shortest: dict[int, _Edge] = {}
    for edge in sorted(edges, key=priority):
        shortest.setdefault(edge.argument, edge)
    by_pair: dict[frozenset[int], _Edge] = {}
    for edge in shortest.values():
        by_pair.setdefault(frozenset((edge.argument, edge.referent)), edge)
    return list(by_pair.values())


def _draw_polygons(axes: Any, polygons: np.ndarray, colors: np.ndarray) -> None:
    """Fill each polygon in its RGBA color."""
    # Large objects come first, so that they hide no small ones.
    order = [position for position in np.argsort(-shapely.area(polygons)) if not polygons[position].is_empty]
    paths = []
    for position in order:
        rings = shapely.get_rings(shapely.get_parts(polygons[position]))
        ring_paths = [Path(shapely.get_coordinates(ring), closed=True) for ring in rings]
        paths.append(Path.make_compound_path(*ring_paths))
    axes.add_collection(
        PathCollection(paths, facecolors=colors[order], edgecolors=colors[order, :3], linewidths=0.8)
    )


def _anchor(polygon: shapely.Geometry) -> np.ndarray:
    """Return the x and y at which an object is named.

    That is its centroid, unless the object does not cover it, as with a ring. Then it is the point that lies
    deepest inside the object.
    """
    is_covered = polygon.intersects(polygon.centroid)
    return shapely.get_coordinates(
        polygon.centroid if is_covered else shapely.maximum_inscribed_circle(polygon)
    )[0]


def _draw_named_graph(
    axes: Any, anchors: dict[int, np.ndarray], edges: list[_Edge], names: list[Any], colors: np.ndarray
) -> None:
    """Write each object's name at its anchor, and draw each edge as an arrow with its relation."""
    tags = []
    for position, anchor in anchors.items():
        name = figure_text("" if names[position] is None else names[position], 24)
        color = colors[position, :3]
        tags.append(Tag(name, (anchor[0], anchor[1]), color, face_color="white", edge_color=color))
    # An arrow stops 16 points short of its end, so that the name there does not hide its head.
    arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.7, "shrinkA": 8, "shrinkB": 16}
    for edge in edges:
        start = anchors[edge.argument]
        end = anchors[edge.referent]
        axes.annotate("", end, start, arrowprops=arrow)
        middle = (start + end) / 2
        tags.append(Tag(edge.relation, middle, FAINT, face_color=("white", 0.75), font_style="italic"))
    draw_tags(axes, tags)
