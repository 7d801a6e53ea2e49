"""Relations as a table, with a row for each ordered pair."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ..backends import Backend, on_gpu_of_arguments, use_device
from ..forces import Forces, spacing_of
from ..forces.cropping import MAX_OBJECTS
from ..forces.regions import Regions
from . import words
from .annotations import is_annotation_source, read_scenes
from .measures import EMPTY, ITSELF, PairMeasures, contact_tolerances, measure, pair_distances
from .pairs import checked_settings
from .scenes import Scene, scene_of

NUMBER_COLUMNS = (
    *("angle", "strength", "right", "above", "left", "below"),
    *("inside", "contains", "overlap", "surrounded", "surrounds", "between", "distance"),
)
#: The most rows for one frame. They take about 4 GB.
MAX_ROWS = 20_000_000
_QUERIES_AT_ONCE = 512


@dataclass(frozen=True)
class TableSettings:
    """The checked arguments of `relation_table` that hold for every frame."""

    max_distance: float | None
    forces: Forces
    n_directions: int
    spacing: tuple[float, ...]
    y_up: bool | None
    device: str
    n_jobs: int | None

    @classmethod
    def of(
        cls,
        max_distance: Any,
        force: Any,
        n_directions: int,
        spacing: Any,
        y_up: bool | None,
        device: str,
        n_jobs: int | None,
    ) -> "TableSettings":
        """Check the arguments."""
        if max_distance is not None and not (isinstance(max_distance, Real) and float(max_distance) >= 0):
            raise ValueError(f"max_distance must be a number that is not negative, not {max_distance!r}.")
        forces = checked_settings(force, n_directions)
        limit = None if max_distance is None else float(max_distance)
        return cls(limit, forces, n_directions, spacing_of(spacing, 2), y_up, device, n_jobs)


@on_gpu_of_arguments
def relation_table(
    objects: Any,
    *,
    kind: str = "masks",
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
    """List the relations between the objects of one frame, or within each image of an annotation file.

    Parameters
    ----------
    objects : one frame, a dictionary from ids to objects, or a file
        A frame is as in `pairwise_force_histograms`, but here a list of polygons is always one object's parts. A file
        is a COCO or GeoJSON file or a label image; a loaded COCO dictionary also serves.
    kind : "masks", "labels", "boxes" or "polygons"
        Geometries, COCO annotations and files need none. With `"boxes"`, COCO's boxes replace its segmentations.
    pairs : (pairs, 2) ids, optional
        Only these ordered pairs, in this order. By default, all pairs of different objects.
    max_distance : float, optional
        Only pairs with a gap of at most this; 0 gives those that touch. With it or with `pairs`, there may be any
        number of objects.
    ids : sequence, optional
        One for each object. By default these are a label map's labels, a dictionary's keys, a data frame's index, the
        `id` of annotations and features, or else positions from 0.
    y_up : bool, optional
        As in `relate`.
    force, n_directions, spacing, device, n_jobs
        As in `force_histogram`, but with one force only.

    Returns
    -------
    pyarrow.Table
        The ids `a` and `b`, and each attribute of the `Relation` of `a` to `b` but its histogram. COCO and label files
        add the column `image`, and files that name their objects add `a_label` and `b_label`.

    Examples
    --------
    >>> boxes = {"cup": [40, 30, 50, 40], "table": [0, 40, 100, 70], "lamp": [200, 0, 220, 20]}
    >>> table = relation_table(boxes, kind="boxes", max_distance=5)
    >>> table.select(["a", "b", "phrase"]).to_pylist()[0]
    {'a': 'cup', 'b': 'table', 'phrase': 'above, touching'}
    """
    settings = TableSettings.of(max_distance, force, n_directions, spacing, y_up, device, n_jobs)
    if not is_annotation_source(objects):
        return scene_table(scene_of(objects, kind, ids), settings, pairs)
    if ids is not None:
        raise ValueError("ids cannot be given with a file, whose objects have their own.")
    scenes = read_scenes(objects, as_boxes=kind == "boxes")
    return pa.concat_tables(_file_tables(scenes, settings, pairs, objects))


def _file_tables(scenes: list[Scene], settings: TableSettings, pairs: Any, source: Any) -> Iterator[pa.Table]:
    """Yield each scene's table. A chosen pair goes to the scene that holds both its objects."""
    if pairs is None or len(scenes) == 1:
        yield from (scene_table(scene, settings, pairs) for scene in scenes)
        return
    scene_of_id = {id: number for number, scene in enumerate(scenes) for id in scene.own_ids().to_pylist()}
    chosen: dict[int, list[tuple[Any, Any]]] = {0: []}
    for a, b in _id_pairs(pairs):
        if a not in scene_of_id or scene_of_id[a] != scene_of_id.get(b):
            where = "the annotations" if isinstance(source, Mapping) else os.fspath(source)
            raise ValueError(f"pairs: {a!r} and {b!r} are not objects of one image in {where}.")
        chosen.setdefault(scene_of_id[a], []).append((a, b))
    yield from (scene_table(scenes[number], settings, own) for number, own in chosen.items())


def scene_table(scene: Scene, settings: TableSettings, pairs: Any = None) -> pa.Table:
    """Return the table of one scene, for all its pairs or for the chosen pairs of ids."""
    is_limited = pairs is not None or settings.max_distance is not None
    seconds = 0.0 if is_limited else scene.frames.seconds(settings.n_directions)
    with use_device(settings.device, scene.frames.template_array, seconds) as backend:
        regions, ids = _regions(backend, scene, settings, is_limited)
        if pairs is not None:
            ordered = _positions(pairs, ids)
        elif settings.max_distance is None or settings.max_distance == math.inf:
            _check_rows(len(regions) * (len(regions) - 1))
            ordered = np.argwhere(~np.eye(len(regions), dtype=bool))
        else:
            ordered = _nearby_pairs(regions, settings.max_distance)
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


def _regions(
    backend: Backend, scene: Scene, settings: TableSettings, is_limited: bool
) -> tuple[Regions, pa.Array]:
    regions, ids = scene.regions(backend, settings.spacing, settings.y_up)
    if not is_limited and len(regions) > MAX_OBJECTS:
        raise ValueError(
            f"{scene.name} has {len(regions):,} objects, and at most {MAX_OBJECTS:,} can all be paired. "
            "Limit the pairs with `max_distance`."
        )
    return regions, ids


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise ValueError(f"There are over {MAX_ROWS:,} pairs within `max_distance`. Choose a smaller one.")


def _id_pairs(pairs: Any) -> list[Any]:
    listed = pairs.tolist() if hasattr(pairs, "tolist") else list(pairs)
    if not all(hasattr(pair, "__len__") and not isinstance(pair, str) and len(pair) == 2 for pair in listed):
        raise ValueError("pairs must be a list of (a, b) ids, or an array of shape (pairs, 2).")
    return [pair.tolist() if hasattr(pair, "tolist") else pair for pair in listed]


def _positions(pairs: Any, ids: pa.Array) -> np.ndarray:
    """Return the (pairs, 2) positions of pairs of ids."""
    position_of = {id: position for position, id in enumerate(ids.to_pylist())}
    if len(position_of) < len(ids):
        raise ValueError("pairs cannot be chosen, because several objects have the same id.")
    try:
        return np.array([(position_of[a], position_of[b]) for a, b in _id_pairs(pairs)], np.int64).reshape(
            -1, 2
        )
    except KeyError as error:
        raise ValueError(f"pairs: no object has the id {error.args[0]!r}.") from None


def _nearby_pairs(regions: Regions, max_distance: float) -> np.ndarray:
    """Return the sorted, ordered pairs whose bounding boxes are within `max_distance` along both axes."""
    present = np.flatnonzero(~regions.is_empty)
    bounds = regions.bounds[present]
    reach = max_distance + 2 * contact_tolerances(regions).max(initial=0)
    tree = shapely.STRtree(shapely.box(*bounds.T))
    widened = shapely.box(*(bounds + np.array([-reach, -reach, reach, reach])).T)
    found = [np.empty((2, 0), np.int64)]
    count = 0
    for first in range(0, len(present), _QUERIES_AT_ONCE):
        found.append(tree.query(widened[first : first + _QUERIES_AT_ONCE]) + np.array([[first], [0]]))
        count += found[-1].shape[1]
        _check_rows(count)
    a, b = present[np.hstack(found)]
    keys = np.sort((a * len(regions) + b)[a != b])
    return np.column_stack(np.divmod(keys, max(len(regions), 1)))


def _measure_ordered(
    regions: Regions, ordered: np.ndarray, settings: TableSettings
) -> tuple[np.ndarray, PairMeasures]:
    """Return the ordered pairs that are within the greatest distance, and their measures.

    A pair and its reverse are measured once.
    """
    a, b = ordered.T
    is_pair = (a != b) & ~regions.is_empty[a] & ~regions.is_empty[b]
    keys, numbers = np.unique(
        (np.minimum(a, b) * len(regions) + np.maximum(a, b))[is_pair], return_inverse=True
    )
    distinct = np.column_stack(np.divmod(keys, max(len(regions), 1)))
    distances = pair_distances(regions, distinct)

    limit = math.inf if settings.max_distance is None else settings.max_distance
    is_near = distances <= limit
    is_kept = (a == b) | (limit == math.inf)
    is_kept[is_pair] = is_near[numbers]
    measures = measure(
        regions,
        distinct[is_near],
        settings.n_directions,
        settings.forces,
        settings.n_jobs,
        distances=distances[is_near],
    )
    rows = np.where(a == b, ITSELF, EMPTY)
    rows[is_pair] = (np.cumsum(is_near) - 1)[numbers] + (a > b)[is_pair] * is_near.sum()
    return ordered[is_kept], measures.in_both_orders().take(rows[is_kept])
