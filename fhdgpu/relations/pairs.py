"""`relate` and `pairwise_relations`, which return a `Relation` for given pairs or for all pairs."""

from typing import Any

import numpy as np

from ..forces import HistogramSettings
from ..forces.frames import EMPTY, Frames, check_y_is_down, features_of, frame_pairs, kind_of, scale_of
from ..forces.histograms import MaskPairs
from ..forces.pairs import PAIR_INDICES
from ..forces.regions import BoxRegions, RasterRegions, Regions, describes_itself, read_boxes
from ..forces.regions.systems import chosen_crs, crs_of, read_crs
from ..forces.soft.broadcasting import BroadcastPairs, template_of_pair
from ..runtime import as_array, convert_like, on_gpu_of_arguments, use_device
from .measures import PairMeasures, measure, relation_settings
from .relation import Relation

_PAIR_KINDS = ("masks", "boxes", "polygons")


@on_gpu_of_arguments
def relate(
    a: Any,
    b: Any,
    *,
    kind: str | None = None,
    force: Any = 0.0,
    n_directions: int = 360,
    spacing: Any = None,
    y_up: bool | None = None,
    crs: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Relation:
    """Say where the object `a` lies relative to the object `b`.

    Parameters
    ----------
    a, b : masks, boxes or polygons
        The argument and the referent. They are (..., H, W) masks or (..., 4) boxes of x1, y1, x2, y2, whose leading
        axes broadcast. Or each is one polygon, in any form that `pairwise_relations` takes, or a GeoSeries or list of
        geometries. Two of those are related row by row, by position, and one geometry is related to every row.
    kind : {"masks", "boxes", "polygons"}, optional
        What the objects are. By default it follows from them, but arrays and lists of vertices need "polygons".
    force : float or "hybrid"
        The exponent r of the force 1 / distanceʳ that directions are measured with, as in `force_histogram`.
    n_directions : int
        The number of direction bins, which is even and at least 4.
    spacing : float or pair of floats, optional
        The height and width of a pixel, or the factors for y and x. Directions and distances are then physical.
    y_up : bool, optional
        Whether y points up, as on a map. By default it does for objects with `__geo_interface__`, and for GeoJSON.
    crs : str or pyproj.CRS, optional
        The coordinate system of geometries on a map, such as "EPSG:4326" for longitude and latitude, or "planar". By
        default it is that of a GeoSeries or of GeoJSON, and bare geometries are planar. On a map, lengths are meters.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    Relation
        Its attributes are single values for one pair, and arrays with the leading axes for several.

    References
    ----------
    Matsakis and Wendling, *A new way to represent the relative position between areal objects*, IEEE Transactions on
    Pattern Analysis and Machine Intelligence 21(7), 1999.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.zeros((2, 60, 60), bool)
    >>> a[:10, 10:20] = True
    >>> b[40:50, 24:34] = True
    >>> fhdgpu.relate(a, b).phrase
    'above and a little left'
    >>> fhdgpu.relate([80, 45, 90, 55], [0, 0, 100, 100]).phrase
    'inside, toward the right'
    """
    settings = relation_settings(n_directions, force, spacing, n_jobs)
    if kind is not None and kind not in _PAIR_KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _PAIR_KINDS))}, not {kind!r}.")
    crs = chosen_crs(crs, y_up, spacing)
    has_geometry = any(describes_itself(given) or _rows_of(given) is not None for given in (a, b))
    kind = "polygons" if has_geometry else kind or kind_of([a, b])
    if kind != "polygons" and read_crs(crs) is not None:
        raise ValueError(f"crs is for geometries and polygons, not for {kind}.")
    masks = MaskPairs(a, b) if kind == "masks" else None
    template_array = template_of_pair(a, b)
    with use_device(device, template_array, masks.seconds(n_directions) if masks else 0.0) as backend:
        # `numbers` is (..., 2): the argument and the referent of each pair, among the regions.
        regions: Regions
        if masks:
            check_y_is_down(y_up)
            objects, placed = masks.place(backend)
            regions = RasterRegions(backend, objects, settings.spacing)
            numbers = placed[:, PAIR_INDICES].reshape(*masks.leading, 2)
        elif kind == "boxes":
            corners, numbers = _box_pairs(a, b)
            regions = BoxRegions(backend, corners, scale_of(settings.spacing, y_up))
        else:
            items, names, numbers = _polygon_pairs(a, b)
            frames = Frames.of(items, "polygons", one_frame=True, crs=crs_of([a, b]) if crs is None else crs)
            regions, _ = frames.regions(backend, settings.spacing, y_up, names)

        # Only pairs without an empty object are measured. The others all share the row `EMPTY`.
        is_measurable = ~regions.is_empty[numbers].any(axis=-1)
        pairs = numbers.reshape(-1, 2)[is_measurable.ravel()]
        rows = np.full(is_measurable.shape, EMPTY)
        rows[is_measurable] = np.arange(len(pairs))
        histograms, measures = _measure_and_keep(regions, pairs, settings, template_array)
        return Relation._of(histograms, measures, rows, regions.is_map)


def _rows_of(given: Any) -> list[Any] | None:
    """Return a series, data frame, array or list of geometries as a list, and None for anything else."""
    rows = features_of(given)
    is_series = isinstance(rows, list | tuple) and (rows is not given or any(map(describes_itself, rows)))
    return list(rows) if is_series else None


def _polygon_pairs(a: Any, b: Any) -> tuple[list[Any], list[str], np.ndarray]:
    """Return all polygons, what messages call them, and the (..., 2) numbers of the polygons of each pair."""
    items: list[Any] = []
    names: list[str] = []
    numbers = []
    for given, name in (a, "a"), (b, "b"):
        rows = _rows_of(given)
        numbers.append(len(items) + (np.array(0) if rows is None else np.arange(len(rows))))
        items += [given] if rows is None else rows
        names += [name] if rows is None else [f"{name}[{row}]" for row in range(len(rows))]
    if numbers[0].size != numbers[1].size and 1 not in (numbers[0].size, numbers[1].size):
        raise ValueError(
            f"a has {numbers[0].size:,} geometries and b has {numbers[1].size:,}, so rows do not pair up."
        )
    return items, names, np.stack(np.broadcast_arrays(*numbers), axis=-1)


def _box_pairs(a: Any, b: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of all boxes, and the (..., 2) numbers of the boxes of each broadcast pair."""
    a, b = as_array(a), as_array(b)
    if a.shape[-1:] != (4,):  # `BroadcastPairs` checks that b is like a.
        raise ValueError(f"a must be x1, y1, x2, y2, or an array of those, not of shape {a.shape}.")
    pairs = BroadcastPairs(a, b, n_axes=1)
    corners = np.concatenate([read_boxes(a.reshape(-1, 4), "a"), read_boxes(b.reshape(-1, 4), "b")])
    numbers = pairs.indices() + np.array([0, a.size // 4])
    return corners, numbers.reshape(*pairs.leading, 2)


def _measure_and_keep(
    regions: Regions, pairs: np.ndarray, settings: HistogramSettings, template_array: Any
) -> tuple[Any, PairMeasures]:
    """Return the pairs' histograms as the same kind of array as `template_array`, and their measures in both orders."""
    histograms = regions.backend.xp.empty((len(pairs), settings.lines.n_directions))
    measures = measure(regions, pairs, settings, histograms=histograms)
    return convert_like(histograms, template_array), measures.in_both_orders()


@on_gpu_of_arguments
def pairwise_relations(
    objects: Any,
    *,
    kind: str | None = None,
    force: Any = 0.0,
    n_directions: int = 360,
    spacing: Any = None,
    y_up: bool | None = None,
    crs: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Relation | list[Relation]:
    """Say where every object of a frame lies relative to every other.

    Parameters
    ----------
    objects : frame, or a list or array of frames
        The K objects of each frame, as in `pairwise_force_histograms`.
    kind : {"masks", "labels", "boxes", "polygons", "multipolygons"}, optional
        What a frame holds. By default it follows from the objects, as in `pairwise_force_histograms`.
    force : float or "hybrid"
        The exponent r of the force 1 / distanceʳ that directions are measured with, as in `force_histogram`.
    n_directions : int
        The number of direction bins, which is even and at least 4.
    spacing : float or pair of floats, optional
        The height and width of a pixel, or the factors for y and x. Directions and distances are then physical.
    y_up : bool, optional
        Whether y points up, as on a map. By default it does for objects with `__geo_interface__`, and for GeoJSON.
    crs : str or pyproj.CRS, optional
        The coordinate system of geometries on a map, such as "EPSG:4326" for longitude and latitude, or "planar". By
        default it is that of a GeoSeries or of GeoJSON, and bare geometries are planar. On a map, lengths are meters.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    Relation or list of Relation
        A relation of shape (K, K), or a list of them for a list of frames. `[i, j]` is object i relative to object j.
        On the diagonal, `main` is "none" and all numbers are 0.

    Examples
    --------
    >>> import fhdgpu
    >>> fhdgpu.pairwise_relations([[0, 0, 10, 10], [40, 0, 50, 10]]).main.tolist()
    [['none', 'left'], ['right', 'none']]
    """
    settings = relation_settings(n_directions, force, spacing, n_jobs)
    frames = Frames.of(objects, kind, crs=chosen_crs(crs, y_up, spacing))
    if not frames.frames:
        return []
    frames.check_counts()
    with use_device(device, frames.template_array, frames.seconds(n_directions)) as backend:
        regions, counts = frames.regions(backend, settings.spacing, y_up)
        pairs, rows = frame_pairs(counts, False, regions.is_empty)
        histograms, measures = _measure_and_keep(regions, pairs, settings, frames.template_array)
    tables = frames.split(rows, counts)
    if isinstance(tables, list):
        return [Relation._of(histograms, measures, table, regions.is_map) for table in tables]
    return Relation._of(histograms, measures, tables, regions.is_map)
