"""Directional relations: degrees of truth, the main direction, and a phrase."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Array, Backend, as_array, beside, gpu_of, like, namespace, to_host, use_device
from . import degrees
from .frames import Frames, frame_pairs
from .histograms import MaskPairs
from .laws import Forces, forces_of
from .lines import MAX_DIRECTIONS, lines_of
from .pairs import pair_histograms, place_pairs
from .shapes import Shapes

_WORDS = ("right", "above", "left", "below")
_NO_DIRECTION = "no direction"
_STRAIGHT, _A_LITTLE = 10, 30  # degrees from the nearest axis
_MOST_OPPOSED = 0.3
_ROWS_IN_CACHE = 200
_FINER = 10  # how many times more directions a pair of small, distant objects is given


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """Where an argument lies relative to a referent. For many pairs, every attribute is an array.

    Attributes
    ----------
    right, above, left, below : float
        The degree, from 0 to 1, to which the argument is on that side.
    angle : float
        The main direction in degrees, counter-clockwise from "right": the histogram's circular mean.
    strength : float
        That mean's length: 1 when all forces agree, 0 when they cancel.
    phrase : str
        Such as "above", "above and a little left" or "above and left"; "no direction" when one
        object is around the other, or empty.
    histogram : (..., n_directions) array
        The force histogram that all of these come from.
    """

    histogram: Any
    _apart: Any = field(default=False)  # known not to overlap

    def __post_init__(self) -> None:
        values = as_array(self.histogram)
        if values.ndim == 0 or values.shape[-1] < 4:
            raise ValueError(
                f"histogram must have 4 or more directions on its last axis, not shape {values.shape}."
            )
        with beside(values):
            if values.size and not 0 <= float(values.min()) <= float(values.max()) < math.inf:
                raise ValueError(
                    "The histogram holds inf, NaN or a negative value. Objects that overlap (force ≥ 1) or touch "
                    "(force ≥ 2) attract without bound: use force='hybrid'."
                )

    def _for_each(self, function: Callable[[Array], Array]) -> Array:
        """`function` on rows of histograms, giving its last axis the relation's shape."""
        values = as_array(self.histogram)
        xp, step = namespace(values), _ROWS_IN_CACHE if gpu_of(values) is None else max(values.size, 1)
        with beside(values):
            rows = values.reshape(-1, values.shape[-1])
            parts = [function(rows[i : i + step].astype(float)) for i in range(0, len(rows) or 1, step)]
            return xp.concatenate(parts, axis=-1).reshape(parts[0].shape[:-1] + values.shape[:-1])

    def _out(self, values: Array) -> Any:
        return float(values) if values.ndim == 0 else like(values, self.histogram)

    @cached_property
    def _main(self) -> Array:
        return self._for_each(degrees.main_direction)

    def degree(self, angle: float) -> Any:
        """The degree, from 0 to 1, to which the argument lies at `angle` degrees from the referent."""
        return self._out(self._for_each(lambda rows: degrees.degree(rows, math.radians(angle))))

    right = property(lambda self: self.degree(0))
    above = property(lambda self: self.degree(90))
    left = property(lambda self: self.degree(180))
    below = property(lambda self: self.degree(270))

    @property
    def angle(self) -> Any:
        return self._out(self._main[0])

    @property
    def strength(self) -> Any:
        return self._out(self._main[1])

    @property
    def phrase(self) -> Any:
        mean, strength, opposed, least = to_host(self._main)
        # Objects that are apart, yet see each other in every direction, are one inside the other.
        enclosed = (least > 0) & to_host(as_array(self._apart))
        axis, offset = np.divmod(mean + 45, 90)
        kind = np.digitize(np.abs(offset - 45), (_STRAIGHT, _A_LITTLE))
        phrases = _PHRASES[axis.astype(int) % 4, (offset > 45).astype(int), kind]
        phrases = np.where(enclosed | (opposed > _MOST_OPPOSED) | (strength == 0), _NO_DIRECTION, phrases)
        return phrases if phrases.ndim else str(phrases)

    def __getitem__(self, index: Any) -> "Relation":
        return Relation(self.histogram[index], self._apart if self._apart is False else self._apart[index])

    def __repr__(self) -> str:
        if len(shape := tuple(np.shape(self.histogram))) > 1:
            return f"<Relation of shape {shape[:-1]}>"
        return f"<Relation {self.phrase!r}, angle {self.angle:.1f}°, strength {self.strength:.2f}>"


def _phrases(axis: int, turn: int) -> list[str]:
    main, other = _WORDS[axis], _WORDS[(axis + turn) % 4]
    return [
        main,
        f"{main} and a little {other}",
        f"{main} and {other}" if axis % 2 else f"{other} and {main}",
    ]


_PHRASES = np.array([[_phrases(axis, turn) for turn in (-1, 1)] for axis in range(4)])


def relate(
    a: Any,
    b: Any,
    *,
    force: Any = 0.0,
    n_directions: int = 360,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Relation:
    """Where the mask `a` lies relative to the mask `b`. The arguments are those of `force_histogram`.

    Examples
    --------
    >>> a, b = np.zeros((2, 60, 60), bool)
    >>> a[:10, 10:20], b[40:50, 24:34] = True, True
    >>> relate(a, b).phrase
    'above and a little left'
    """
    forces, masks = _one_force(force), MaskPairs(a, b)
    with use_device(device, masks.model, masks.seconds(lines_of(n_directions).n_directions)) as backend:
        histograms, apart = _relations(backend, *masks.place(backend), n_directions, forces, n_jobs)
        histograms = histograms.reshape(*masks.leading, n_directions)
        return Relation(like(histograms, masks.model), like(apart.reshape(masks.leading), masks.model))


def pairwise_relations(
    objects: Any,
    *,
    kind: str = "masks",
    force: Any = 0.0,
    n_directions: int = 360,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Relation | list[Relation]:
    """A (K, K) `Relation`, or one for each frame. The arguments are those of `pairwise_force_histograms`.

    Examples
    --------
    >>> pairwise_relations([[0, 0, 10, 10], [40, 0, 50, 10]], kind="boxes").phrase.tolist()
    [['no direction', 'left'], ['right', 'no direction']]
    """
    forces, frames = _one_force(force), Frames.of(objects, kind)
    if not frames.frames:
        return []
    with use_device(device, frames.model, frames.seconds(lines_of(n_directions).n_directions)) as backend:
        shapes, counts = frames.shapes(backend)
        a, b, cells = frame_pairs(counts, with_self=False)
        ahead, apart = _relations(backend, shapes, place_pairs(shapes, a, b), n_directions, forces, n_jobs)
        histograms = frames.split(backend.both_orders(ahead, cells), counts)
        is_apart = backend.xp.zeros(cells.n_cells, bool)
        for own in cells.ahead, cells.behind:
            is_apart[backend.table(own)] = apart
        aparts = frames.split(is_apart, counts)
    return (
        list(map(Relation, histograms, aparts))
        if isinstance(histograms, list)
        else Relation(histograms, aparts)
    )


def _one_force(force: Any) -> Forces:
    forces = forces_of(force)
    if forces.is_list:
        raise ValueError("A relation takes one force, not a list.")
    return forces


def _relations(
    backend: Backend, shapes: Shapes, pairs: np.ndarray, n: int, forces: Forces, n_jobs: int | None
) -> tuple[Array, Array]:
    """Each pair's histogram, right even for objects that fit between two bins; and whether they are apart."""
    xp = backend.xp
    histograms = pair_histograms(backend, shapes, pairs, lines_of(n), forces, n_jobs)[:, 0]
    if not len(pairs):
        return histograms, xp.zeros(0, bool)
    sizes = shapes.boxes[:, 2:][pairs[:, :2]]  # (pairs, argument and referent, 2)
    missed = sizes.all(axis=(1, 2)) & to_host((histograms > 0).sum(axis=1) < 4)
    if missed.any():
        finer = max(1, min(_FINER, MAX_DIRECTIONS // n))
        fine = pair_histograms(backend, shapes, pairs[missed], lines_of(n * finer), forces, n_jobs)[:, 0]
        down, across = (pairs[:, 2:4] - pairs[:, 4:6] + (sizes[:, 0] - sizes[:, 1]) / 2)[missed].T
        histograms[backend.to_device(np.flatnonzero(missed))] = _coarsen(fine, n, np.arctan2(-down, across))
    return histograms, backend.overlaps(shapes.crops, pairs)[:, 2] == 0


def _coarsen(fine: Array, n: int, angles: np.ndarray) -> Array:
    """Each fine bin shared between its two nearest of `n`. An empty row gets one unit at its angle."""
    xp = namespace(fine)
    finer = fine.shape[1] // n
    at = np.rint(angles / (2 * np.pi) * fine.shape[1]).astype(np.int64) % fine.shape[1]
    fine[xp.arange(len(fine)), like(at, fine)] += fine.sum(axis=1) == 0
    fine, share = fine.reshape(-1, n, finer) / finer, xp.arange(1, finer) / finer
    own = fine[:, :, 0] + (fine[:, :, 1:] * (1 - share)).sum(axis=2)
    return own + xp.roll((fine[:, :, 1:] * share).sum(axis=2), 1, axis=1)
