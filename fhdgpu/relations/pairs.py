"""The relations of given pairs, and of all pairs of a frame."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends import Backend, as_array, convert_like, gpu_of, offsets_of, on_gpu_of_arguments, use_device
from ..forces import Forces, forces_of, lines_of, spacing_of
from ..forces.frames import Frames, check_y_is_down, frame_pairs, scale_of
from ..forces.histograms import MaskPairs
from ..forces.regions import (
    BoxRegions,
    RasterRegions,
    Regions,
    describes_itself,
    looks_like_boxes,
    read_boxes,
)
from .measures import EMPTY, ITSELF, PairMeasures, measure
from .relation import Relation

_PAIR_KINDS = ("masks", "boxes", "polygons")


def checked_settings(force: Any, n_directions: int) -> Forces:
    """Check the arguments that all relations take, and return the force."""
    if lines_of(n_directions).n_directions < 4:
        raise ValueError(f"A relation needs n_directions of 4 or more, not {n_directions}.")
    forces = forces_of(force)
    if forces.is_list:
        raise ValueError("A relation takes one force, not a list.")
    return forces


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
        The argument and the referent: (..., H, W) masks or (..., 4) boxes of x1, y1, x2, y2, whose leading axes
        broadcast; or one polygon each, in any form that `pairwise_relations` takes.
    kind : "masks", "boxes" or "polygons", optional
        By default it follows from the arguments. Arrays and lists of vertices need `"polygons"`.
    y_up : bool, optional
        Whether y points up, as on a map. By default it does for objects with `__geo_interface__`, and for GeoJSON.
    force, n_directions, spacing, device, n_jobs
        As in `force_histogram`, but with one force only.

    Returns
    -------
    Relation

    Examples
    --------
    >>> a, b = np.zeros((2, 60, 60), bool)
    >>> a[:10, 10:20], b[40:50, 24:34] = True, True
    >>> relate(a, b).phrase
    'above and a little left'
    >>> relate([80, 45, 90, 55], [0, 0, 100, 100]).phrase
    'inside, toward the right'
    """
    forces = checked_settings(force, n_directions)
    steps = spacing_of(spacing, 2)
    if kind is not None and kind not in _PAIR_KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _PAIR_KINDS))}, not {kind!r}.")
    kind = "polygons" if describes_itself(a) or describes_itself(b) else kind or _kind_of(a, b)
    model = b if gpu_of(a) is None and gpu_of(b) is not None else a

    read: Callable[[Backend], tuple[Regions, np.ndarray]]
    if kind == "masks":
        check_y_is_down(y_up)
        masks = MaskPairs(a, b)
        seconds = masks.seconds(n_directions)

        def read(backend: Backend) -> tuple[Regions, np.ndarray]:
            shapes, placed = masks.place(backend)
            return RasterRegions(backend, shapes, steps), placed[:, :2].reshape(*masks.leading, 2)
    elif kind == "boxes":
        corners, numbers = _box_pairs(a, b)
        seconds = 0.0

        def read(backend: Backend) -> tuple[Regions, np.ndarray]:
            return BoxRegions(backend, corners, scale_of(steps, y_up)), numbers
    else:
        frames = Frames.of([a, b], "polygons", one_frame=True)
        seconds = 0.0

        def read(backend: Backend) -> tuple[Regions, np.ndarray]:
            return frames.regions(backend, steps, y_up, ["a", "b"])[0], np.arange(2)

    with use_device(device, model, seconds) as backend:
        regions, numbers = read(backend)
        is_pair = ~regions.is_empty[numbers].any(axis=-1)
        pairs = numbers.reshape(-1, 2)[is_pair.ravel()]
        rows = np.where(is_pair, np.cumsum(is_pair).reshape(is_pair.shape) - 1, EMPTY)
        return Relation._of(*_measure_and_keep(regions, pairs, n_directions, forces, n_jobs, model), rows)


def _kind_of(a: Any, b: Any) -> str:
    """Tell boxes from masks, and refuse what can only be meant as vertices."""
    try:
        arrays = [as_array(given) for given in (a, b)]
    except ValueError:
        raise ValueError("a or b is a ragged list. For polygons, pass kind='polygons'.") from None
    if any(array.shape == (4,) for array in arrays) or looks_like_boxes(*arrays):
        return "boxes"
    for array in arrays:
        is_narrow = array.ndim >= 2 and (array.shape[-1] == 2 or array.shape[:-1] == (1,))
        if is_narrow and array.dtype.kind in "iuf" and array.size and _has_several_values_over_one(array):
            raise ValueError(
                f"An array of shape {array.shape} with these values looks like vertices, not like a mask. "
                "Pass kind='polygons', or kind='masks'."
            )
    return "masks"


def _has_several_values_over_one(array: Any) -> bool:
    highest = array.max()
    return bool(highest > 1) and bool(((array != 0) & (array != highest)).any())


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
    regions: Regions, pairs: np.ndarray, n_directions: int, forces: Forces, n_jobs: int | None, model: Any
) -> tuple[Any, PairMeasures]:
    """Return the pairs' histograms as the same kind of array as `model`, and their measures in both orders."""
    histograms = regions.backend.xp.empty((len(pairs), n_directions))
    measures = measure(regions, pairs, n_directions, forces, n_jobs, histograms=histograms)
    return convert_like(histograms, model), measures.in_both_orders()


@on_gpu_of_arguments
def pairwise_relations(
    objects: Any,
    *,
    kind: str = "masks",
    force: Any = 0.0,
    n_directions: int = 360,
    spacing: Any = None,
    y_up: bool | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Relation | list[Relation]:
    """Relate every object of a frame to every other.

    Parameters
    ----------
    objects, kind, y_up
        One frame or many, as in `pairwise_force_histograms`.
    force, n_directions, spacing, device, n_jobs
        As in `force_histogram`, but with one force only.

    Returns
    -------
    Relation of shape (K, K), or a list of them for a list of frames
        `[i, j]` is object i relative to object j. On the diagonal, `main` is "none" and all numbers are 0.

    Examples
    --------
    >>> pairwise_relations([[0, 0, 10, 10], [40, 0, 50, 10]], kind="boxes").main.tolist()
    [['none', 'left'], ['right', 'none']]
    """
    forces = checked_settings(force, n_directions)
    steps = spacing_of(spacing, 2)
    frames = Frames.of(objects, kind)
    if not frames.frames:
        return []
    frames.check_counts()
    with use_device(device, frames.template_array, frames.seconds(n_directions)) as backend:
        regions, counts = frames.regions(backend, steps, y_up)
        pairs, cells = frame_pairs(counts, False, regions.is_empty)
        histograms, measures = _measure_and_keep(
            regions, pairs, n_directions, forces, n_jobs, frames.template_array
        )

    rows = np.full(cells.n_cells, EMPTY)
    for first, count in zip(offsets_of(np.square(counts)).tolist(), counts, strict=False):
        rows[first : first + count * count : count + 1] = ITSELF
    rows[cells.ahead] = np.arange(len(pairs))
    rows[cells.behind] = np.arange(len(pairs)) + len(pairs)
    tables = frames.split(rows, counts)
    if isinstance(tables, list):
        return [Relation._of(histograms, measures, table) for table in tables]
    return Relation._of(histograms, measures, tables)
