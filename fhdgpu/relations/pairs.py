"""This module holds `relate` and `pairwise_relations`, which return a `Relation` for given pairs or for all pairs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..backends import Backend, as_array, convert_like, gpu_of, offsets_of, on_gpu_of_arguments, use_device
from ..backends.pairs import PairColumn
from ..forces import spacing_of
from ..forces.frames import Frames, check_y_is_down, frame_pairs, kind_of, scale_of
from ..forces.histograms import MaskPairs
from ..forces.regions import BoxRegions, RasterRegions, Regions, describes_itself, read_boxes
from .measures import EMPTY, ITSELF, HistogramSettings, PairMeasures, measure
from .relation import Relation

_PAIR_KINDS = ("masks", "boxes", "polygons")


class _GivenPairs(NamedTuple):
    """This record holds the checked objects of a call to `relate`, before a device has been chosen for them."""

    #: It returns the objects on a backend, and the (..., 2) numbers of each pair's argument and referent.
    place: Callable[[Backend], tuple[Regions, np.ndarray]]
    seconds: float = 0.0  # the estimated time on one CPU core, from which `device="auto"` chooses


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
    device: str = "auto",
    n_jobs: int | None = None,
) -> Relation:
    """Say where the object `a` lies relative to the object `b`.

    Parameters
    ----------
    a, b : masks, boxes or polygons
        The argument and the referent. They are (..., H, W) masks or (..., 4) boxes of x1, y1, x2, y2, whose leading
        axes broadcast. Or each is one polygon, in any form that `pairwise_relations` takes.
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
    settings = HistogramSettings.of(force, n_directions, n_jobs)
    steps = spacing_of(spacing, 2)
    if kind is not None and kind not in _PAIR_KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _PAIR_KINDS))}, not {kind!r}.")
    kind = "polygons" if describes_itself(a) or describes_itself(b) else kind or kind_of([a, b])
    if kind == "masks":
        check_y_is_down(y_up)
        given = _given_masks(a, b, steps, n_directions)
    elif kind == "boxes":
        given = _given_boxes(a, b, steps, y_up)
    else:
        given = _given_polygons(a, b, steps, y_up)

    template_array = b if gpu_of(a) is None and gpu_of(b) is not None else a
    with use_device(device, template_array, given.seconds) as backend:
        regions, numbers = given.place(backend)
        # Only pairs without an empty object are measured. The others all share the row `EMPTY`.
        is_measurable = ~regions.is_empty[numbers].any(axis=-1)
        pairs = numbers.reshape(-1, 2)[is_measurable.ravel()]
        rows = np.full(is_measurable.shape, EMPTY)
        rows[is_measurable] = np.arange(len(pairs))
        histograms, measures = _measure_and_keep(regions, pairs, settings, template_array)
        return Relation._of(histograms, measures, rows)


def _given_masks(a: Any, b: Any, spacing: tuple[float, ...], n_directions: int) -> _GivenPairs:
    """Check two stacks of masks whose leading axes broadcast."""
    masks = MaskPairs(a, b)

    def place(backend: Backend) -> tuple[Regions, np.ndarray]:
        objects, placed = masks.place(backend)
        numbers = placed[:, : PairColumn.REFERENT + 1]
        return RasterRegions(backend, objects, spacing), numbers.reshape(*masks.leading, 2)

    return _GivenPairs(place, masks.seconds(n_directions))


def _given_boxes(a: Any, b: Any, spacing: tuple[float, ...], y_up: bool | None) -> _GivenPairs:
    """Check two arrays of boxes whose leading axes broadcast."""
    corners, numbers = _box_pairs(a, b)
    return _GivenPairs(lambda backend: (BoxRegions(backend, corners, scale_of(spacing, y_up)), numbers))


def _given_polygons(a: Any, b: Any, spacing: tuple[float, ...], y_up: bool | None) -> _GivenPairs:
    """Take two polygons or geometries as one pair."""
    frames = Frames.of([a, b], "polygons", one_frame=True)

    def place(backend: Backend) -> tuple[Regions, np.ndarray]:
        regions, _ = frames.regions(backend, spacing, y_up, ["a", "b"])
        return regions, np.arange(2)

    return _GivenPairs(place)


def _box_pairs(a: Any, b: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of all boxes, and the (..., 2) numbers of the boxes of each broadcast pair."""
    corners: list[np.ndarray] = []
    numbers = []
    for given, name in (a, "a"), (b, "b"):
        boxes = as_array(given)
        if boxes.shape[-1:] != (4,):
            raise ValueError(
                f"{name} must be x1, y1, x2, y2, or an array of those, not of shape {boxes.shape}."
            )
        first = sum(map(len, corners))
        numbers.append(first + np.arange(math.prod(boxes.shape[:-1])).reshape(boxes.shape[:-1]))
        corners.append(read_boxes(boxes.reshape(-1, 4), name))
    try:
        return np.concatenate(corners), np.stack(np.broadcast_arrays(*numbers), axis=-1)
    except ValueError:
        raise ValueError(
            f"The leading axes of a, {numbers[0].shape}, and b, {numbers[1].shape}, do not broadcast."
        ) from None


def _measure_and_keep(
    regions: Regions, pairs: np.ndarray, settings: HistogramSettings, template_array: Any
) -> tuple[Any, PairMeasures]:
    """Return the pairs' histograms as the same kind of array as `template_array`, and their measures in both orders."""
    histograms = regions.backend.xp.empty((len(pairs), settings.n_directions))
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
    settings = HistogramSettings.of(force, n_directions, n_jobs)
    steps = spacing_of(spacing, 2)
    frames = Frames.of(objects, kind)
    if not frames.frames:
        return []
    frames.check_counts()
    with use_device(device, frames.template_array, frames.seconds(n_directions)) as backend:
        regions, counts = frames.regions(backend, steps, y_up)
        pairs, cells = frame_pairs(counts, False, regions.is_empty)
        histograms, measures = _measure_and_keep(regions, pairs, settings, frames.template_array)

    # Give each cell of the frames' flattened (K, K) tables its row of the measures.
    rows = np.full(cells.n_cells, EMPTY)
    for first, count in zip(offsets_of(np.square(counts)).tolist(), counts, strict=False):
        diagonal = slice(first, first + count * count, count + 1)
        rows[diagonal] = ITSELF
    rows[cells.ahead] = np.arange(len(pairs))
    rows[cells.behind] = np.arange(len(pairs)) + len(pairs)
    tables = frames.split(rows, counts)
    if isinstance(tables, list):
        return [Relation._of(histograms, measures, table) for table in tables]
    return Relation._of(histograms, measures, tables)
