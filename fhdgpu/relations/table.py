"""This module lists relations as a table, with a row for each ordered pair of objects."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ..forces import HistogramSettings
from ..forces.cropping import MAX_OBJECTS
from ..forces.frames import EMPTY, ITSELF
from ..forces.regions import Regions
from ..runtime import on_gpu_of_arguments, use_device
from . import words
from .annotations import is_annotation_source, read_scenes
from .measures import PairMeasures, contact_tolerances, measure, pair_distances, relation_settings
from .scenes import Scene, scene_of

#: These fields of `PairMeasures` are the table's float columns, in order.
NUMBER_COLUMNS = (
    *("angle", "strength", "right", "above", "left", "below"),
    *("inside", "contains", "overlap", "surrounded", "surrounds", "between", "distance"),
)
#: One frame may have at most this many rows, which take about 4 GB.
MAX_ROWS = 20_000_000
# The neighbors of this many objects are looked up at once, so that too many pairs are noticed before memory runs out.
_QUERIES_AT_ONCE = 512


@dataclass(frozen=True)
class TableSettings:
    """These are the checked arguments of `relation_table` that hold for every frame."""

    max_distance: float | None
    histograms: HistogramSettings
    y_up: bool | None
    device: str

    def __post_init__(self) -> None:
        given = self.max_distance
        if given is not None and not (isinstance(given, Real) and float(given) >= 0):
            raise ValueError(f"max_distance must be a number that is not negative, not {given!r}.")


@on_gpu_of_arguments
def relation_table(
    objects: Any,
    *,
    kind: str | None = None,
    pairs: Any = None,
    max_distance: float | None = None,
    ids: Sequence[Any] | None = None,
    force: Any = 0.0,
    n_directions: int = 360,
    spacing: Any = None,
    y_up: bool | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> pa.Table:
    """List the spatial relations between the objects of one frame, or within each image of an annotation file.

    Parameters
    ----------
    objects : frame, dict or path
        One frame as in `pairwise_force_histograms`, except that here a list of polygons is always one object's parts.
        Or a dictionary from ids to objects. Or a COCO file, a GeoJSON file or a label image; a loaded COCO dictionary
        also serves.
    kind : {"masks", "labels", "boxes", "polygons"}, optional
        What the frame holds. Only label maps and vertices need a kind. With "boxes", COCO's boxes replace its
        segmentations.
    pairs : array_like of shape (pairs, 2), optional
        The ids of the ordered pairs to list, in this order. By default all pairs of different objects are listed.
    max_distance : float, optional
        List only the pairs whose gap is at most this; 0 gives those that touch. With it or with `pairs`, a frame may
        have any number of objects.
    ids : sequence, optional
        One id for each object. By default these are a label map's labels, a dictionary's keys, a data frame's index,
        the `id` of annotations and features, or else positions from 0.
    force : float or "hybrid"
        The exponent r of the force 1 / distanceʳ that directions are measured with, as in `force_histogram`.
    n_directions : int
        The number of direction bins, which is even and at least 4.
    spacing : float or pair of floats, optional
        The height and width of a pixel, or the factors for y and x. Directions and distances are then physical.
    y_up : bool, optional
        Whether y points up, as on a map. By default it does for objects with `__geo_interface__`, and for GeoJSON.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    pyarrow.Table
        The ids `a` and `b`, and each attribute of the `Relation` of `a` to `b` except its histogram. COCO files and
        label images add the column `image`, and files that name their objects add `a_label` and `b_label`.

    Examples
    --------
    >>> import fhdgpu
    >>> boxes = {"cup": [40, 30, 50, 40], "table": [0, 40, 100, 70], "lamp": [200, 0, 220, 20]}
    >>> table = fhdgpu.relation_table(boxes, max_distance=5)
    >>> table.select(["a", "b", "phrase"]).to_pylist()[0]
    {'a': 'cup', 'b': 'table', 'phrase': 'above, touching'}
    """
    settings = TableSettings(
        max_distance, relation_settings(n_directions, force, spacing, n_jobs), y_up, device
    )
    if not is_annotation_source(objects):
        return scene_table(scene_of(objects, kind, ids), settings, pairs)
    if ids is not None:
        raise ValueError("ids cannot be given with a file, whose objects have their own.")
    scenes = read_scenes(objects, as_boxes=kind == "boxes")
    return pa.concat_tables(_file_tables(scenes, settings, pairs, objects))


def _file_tables(scenes: list[Scene], settings: TableSettings, pairs: Any, source: Any) -> Iterator[pa.Table]:
    """Yield the table of each scene of the file `source`.

    A chosen pair goes to the scene that holds both its objects.
    """
    if pairs is None or len(scenes) == 1:
        yield from (scene_table(scene, settings, pairs) for scene in scenes)
        return
    scene_of_id = {id: number for number, scene in enumerate(scenes) for id in scene.own_ids().to_pylist()}
    # The first scene is always listed, so that even no pairs give a table with columns.
    chosen: dict[int, list[tuple[Any, Any]]] = {0: []}
    for a, b in _id_pairs(pairs):
        if a not in scene_of_id or scene_of_id[a] != scene_of_id.get(b):
            where = "the annotations" if isinstance(source, Mapping) else os.fspath(source)
            raise ValueError(f"pairs: {a!r} and {b!r} are not objects of one image in {where}.")
        chosen.setdefault(scene_of_id[a], []).append((a, b))
    yield from (scene_table(scenes[number], settings, in_scene) for number, in_scene in chosen.items())


def scene_table(scene: Scene, settings: TableSettings, pairs: Any = None) -> pa.Table:
    """Return the table of one scene, for all its pairs or for the chosen pairs of ids."""
    is_limited = pairs is not None or settings.max_distance is not None
    seconds = 0.0 if is_limited else scene.frames.seconds(settings.histograms.lines.n_directions)
    with use_device(settings.device, scene.frames.template_array, seconds) as backend:
        regions, ids = scene.regions(backend, settings.histograms.spacing, settings.y_up)
        if not is_limited and len(regions) > MAX_OBJECTS:
            raise ValueError(
                f"{scene.name} has {len(regions):,} objects, and at most {MAX_OBJECTS:,} can all be paired. "
                "Limit the pairs with `max_distance`."
            )
        if pairs is not None:
            ordered = _positions_of_pairs(pairs, ids)
        elif settings.max_distance is None or settings.max_distance == math.inf:
            _check_rows(len(regions) * (len(regions) - 1))
            ordered = np.argwhere(~np.eye(len(regions), dtype=bool))
        else:
            ordered = _nearby_pairs(regions, float(settings.max_distance))
        ordered, measures = _measure_ordered(regions, ordered, settings)

    a, b = np.ascontiguousarray(ordered.T)
    columns = {name: pa.repeat(value, len(a)) for name, value in scene.constants.items()}
    columns |= {"a": ids.take(a), "b": ids.take(b)}
    if scene.labels is not None:
        columns |= {"a_label": scene.labels.take(a), "b_label": scene.labels.take(b)}
    main = words.main_codes(measures)
    columns["main"] = pa.array(words.MAIN_WORDS.tolist()).take(main)
    columns["phrase"] = pa.array(words.PHRASES.tolist()).take(words.phrase_codes(measures, main))
    columns |= {name: getattr(measures, name) for name in NUMBER_COLUMNS}
    columns["touching"] = measures.touching == 1
    return pa.table(columns)


def _check_rows(count: int) -> None:
    """Raise a ValueError if a frame's table would have too many rows."""
    if count > MAX_ROWS:
        raise ValueError(f"There are over {MAX_ROWS:,} pairs within `max_distance`. Choose a smaller one.")


def _id_pairs(pairs: Any) -> list[Any]:
    """Check the `pairs` argument, and return it as a list of pairs of plain Python ids."""
    listed = pairs.tolist() if hasattr(pairs, "tolist") else list(pairs)
    if not all(hasattr(pair, "__len__") and not isinstance(pair, str) and len(pair) == 2 for pair in listed):
        raise ValueError("pairs must be a list of (a, b) ids, or an array of shape (pairs, 2).")
    return [pair.tolist() if hasattr(pair, "tolist") else pair for pair in listed]


def _positions_of_pairs(pairs: Any, ids: pa.Array) -> np.ndarray:
    """Return (pairs, 2) int64: where the two ids of each pair are in `ids`."""
    position_of = {id: position for position, id in enumerate(ids.to_pylist())}
    if len(position_of) < len(ids):
        raise ValueError("pairs cannot be chosen, because several objects have the same id.")
    try:
        positions = [(position_of[a], position_of[b]) for a, b in _id_pairs(pairs)]
    except KeyError as error:
        raise ValueError(f"pairs: no object has the id {error.args[0]!r}.") from None
    return np.array(positions, np.int64).reshape(-1, 2)


def _nearby_pairs(regions: Regions, max_distance: float) -> np.ndarray:
    """Return the sorted (pairs, 2) ordered pairs whose bounding boxes are within `max_distance` along both axes.

    They are found with an R-tree, and include every pair whose objects are that near.
    """
    present = np.flatnonzero(~regions.is_empty)
    bounds = regions.bounds[present]
    reach = max_distance + 2 * contact_tolerances(regions).max(initial=0)
    tree = shapely.STRtree(shapely.box(*bounds.T))
    widened = shapely.box(*(bounds + np.array([-reach, -reach, reach, reach])).T)
    found = [np.empty((2, 0), np.int64)]
    count = 0
    for first in range(0, len(present), _QUERIES_AT_ONCE):
        queries, neighbors = tree.query(widened[first : first + _QUERIES_AT_ONCE])
        found.append(np.stack([queries + first, neighbors]))
        count += len(queries)
        _check_rows(count)
    a, b = present[np.hstack(found)]
    return _pairs_of_keys(np.sort((a * len(regions) + b)[a != b]), len(regions))


def _pairs_of_keys(keys: np.ndarray, n_objects: int) -> np.ndarray:
    """Return the (pairs, 2) pairs a, b that the keys a · n_objects + b stand for. Keys sort faster than pairs."""
    return np.column_stack(np.divmod(keys, max(n_objects, 1)))


def _measure_ordered(
    regions: Regions, ordered: np.ndarray, settings: TableSettings
) -> tuple[np.ndarray, PairMeasures]:
    """Return those of the (pairs, 2) ordered pairs that are within `max_distance`, and their measures.

    A pair and its reverse are measured once, with the lower number as the argument.
    """
    a, b = ordered.T
    is_measurable = (a != b) & ~regions.is_empty[a] & ~regions.is_empty[b]
    keys = np.minimum(a, b) * len(regions) + np.maximum(a, b)
    distinct_keys, distinct_of_pair = np.unique(keys[is_measurable], return_inverse=True)
    distinct = _pairs_of_keys(distinct_keys, len(regions))
    distances = pair_distances(regions, distinct)

    threshold = math.inf if settings.max_distance is None else float(settings.max_distance)
    is_near = distances <= threshold
    # An object is at distance 0 from itself, and infinitely far from an empty one.
    is_kept = (a == b) | (threshold == math.inf)
    is_kept[is_measurable] = is_near[distinct_of_pair]
    measures = measure(regions, distinct[is_near], settings.histograms, distances=distances[is_near])

    # Find each ordered pair's row in `in_both_orders`, where the reversed pairs follow all the measured ones.
    row_of_distinct = np.cumsum(is_near) - 1
    is_reversed = (a > b)[is_measurable]
    rows = np.where(a == b, ITSELF, EMPTY)
    rows[is_measurable] = row_of_distinct[distinct_of_pair] + is_reversed * is_near.sum()
    return ordered[is_kept], measures.in_both_orders().take(rows[is_kept])
