"""The result of relating objects."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Array, as_array, convert_like, gpu_of, namespace, on_gpu_of, to_host, use_device
from ..backends.relations import Summary
from . import words
from .degrees import summarize
from .measures import UNBOUNDED, PairMeasures


def _measure(name: str) -> Any:
    """Return the property that reads one field of the `PairMeasures`."""
    return property(lambda self: self._output(getattr(self._measures, name)[self._rows]))


class Relation:
    """Where an argument lies relative to a referent. For many pairs, every attribute is an array.

    `relate` and `pairwise_relations` return one. Index it as an array to get some of its pairs.

    Parameters
    ----------
    histogram : (..., n_directions) array
        Force histograms that you already have, with or without HoFpy's repeated last bin. They say nothing of
        containment, enclosure or distance, so those attributes are then NaN.

    Attributes
    ----------
    main : str
        "above", "below", "left", "right", "inside", "contains", "surrounded", "surrounds", "between" or "none".
    phrase : str
        Such as "above and a little left", "above, touching" or "inside, toward the right".
    right, above, left, below : float
        The degree, from 0 to 1, to which the argument is on that side.
    angle : float
        The main direction in degrees, counter-clockwise from "right": the histogram's circular mean.
    strength : float
        That mean's length: 1 when all forces agree, 0 when they cancel.
    inside, contains, overlap : float
        The common area over the argument's, over the referent's, and over their union's.
    surrounded, surrounds : float
        The degree to which the argument lies in a hole or bay of the referent, and the reverse.
    between : float
        The degree to which the argument has the referent on both sides in some directions, but not in all.
    distance : float
        The gap between the nearest points; `inf` if an object is empty.
    touching : bool
        Whether the objects share a point, as overlapping ones and adjacent pixels do.
    histogram : (..., n_directions) array
        The force histogram.

    Examples
    --------
    >>> Relation(np.array([0.0, 3.0, 0.0, 0.0])).main
    'above'
    """

    # The histograms of the distinct pairs, as the caller's kind of array. A reversed pair shares its pair's.
    _histograms: Any
    _measures: PairMeasures  # from `PairMeasures.in_both_orders`
    _rows: np.ndarray  # each pair's row of the measures, in the shape of this relation

    def __init__(self, histogram: Any) -> None:
        with use_device("auto" if gpu_of(histogram) is not None else "cpu", histogram) as backend:
            values = _checked_histograms(as_array(histogram))
            rows = backend.to_device(values.reshape(-1, values.shape[-1]).astype(float))
            self._measures = PairMeasures.of_summaries(summarize(backend, rows)).in_both_orders()
            self._histograms = convert_like(rows, histogram)
            self._rows = np.arange(len(rows)).reshape(values.shape[:-1])

    @classmethod
    def _of(cls, histograms: Any, measures: PairMeasures, rows: np.ndarray) -> "Relation":
        relation = cls.__new__(cls)
        relation._histograms = histograms
        relation._measures = measures
        relation._rows = np.asarray(rows)
        return relation

    def _output(self, values: Any) -> Any:
        """Return values from the host as the caller's kind of array, or one as a Python number."""
        return convert_like(values, self._histograms) if values.ndim else values.item()

    angle = _measure("angle")
    strength = _measure("strength")
    right = _measure("right")
    above = _measure("above")
    left = _measure("left")
    below = _measure("below")
    inside = _measure("inside")
    contains = _measure("contains")
    overlap = _measure("overlap")
    surrounded = _measure("surrounded")
    surrounds = _measure("surrounds")
    between = _measure("between")
    distance = _measure("distance")

    @property
    def touching(self) -> Any:
        return self._output(self._measures.touching[self._rows] == 1)

    def _own_measures(self) -> PairMeasures:
        return self._measures.take(self._rows.ravel())

    def _text(self, vocabulary: np.ndarray, codes: np.ndarray) -> Any:
        return vocabulary[codes.reshape(self._rows.shape)] if self._rows.ndim else str(vocabulary[codes[0]])

    @cached_property
    def _main_codes(self) -> np.ndarray:
        return words.main_codes(self._own_measures())

    @cached_property
    def main(self) -> Any:
        return self._text(words.MAIN_WORDS, self._main_codes)

    @cached_property
    def phrase(self) -> Any:
        return self._text(words.PHRASES, words.phrase_codes(self._own_measures(), self._main_codes))

    def holds(self, claim: str) -> Any:
        """Test a claim about the argument, such as that it is left of the referent.

        Parameters
        ----------
        claim : str
            A word of `main` other than "none"; or "touching" or "overlapping". A side holds up to 60° from it, so
            an object that is above and left is both.

        Returns
        -------
        bool, or an array of them

        Examples
        --------
        >>> relation = relate([0, 0, 10, 10], [30, 25, 40, 35])
        >>> relation.holds("left"), relation.holds("above"), relation.holds("right")
        (True, True, False)
        """
        return self._output(words.holds(self._own_measures(), claim).reshape(self._rows.shape))

    def degree(self, angle: float) -> Any:
        """Return the degree, from 0 to 1, to which the argument lies at `angle` degrees from the referent."""
        if not math.isfinite(angle):
            raise ValueError(f"angle must be a finite number of degrees, not {angle!r}.")
        rows = self._rows.ravel()
        degrees = np.zeros(len(rows))
        if (is_pair := rows >= 0).any():
            is_reversed, pairs = np.divmod(rows[is_pair], len(self._histograms))
            used, positions = np.unique(pairs, return_inverse=True)
            with use_device("auto" if self._is_on_gpu else "cpu", self._histograms) as backend:
                histograms = as_array(self._histograms)
                if len(used) < len(histograms):
                    histograms = histograms[backend.to_device(used)]
                summaries = summarize(backend, histograms, (float(angle), float(angle) + 180))
            degrees[is_pair] = np.minimum(summaries[positions, Summary.FIRST_DEGREE + is_reversed], 1)
        return self._output(degrees.reshape(self._rows.shape))

    @property
    def _is_on_gpu(self) -> bool:
        return gpu_of(self._histograms) is not None

    @property
    def histogram(self) -> Any:
        # A result on a GPU is not kept, because the next reader may be on another stream.
        return self._gather_histograms() if self._is_on_gpu else self._histogram_on_host

    @cached_property
    def _histogram_on_host(self) -> Any:
        return self._gather_histograms()

    def _gather_histograms(self) -> Any:
        n_pairs, n_directions = self._histograms.shape
        rows = self._rows.ravel()
        with on_gpu_of(self._histograms):
            distinct = as_array(self._histograms)
            if np.array_equal(rows, np.arange(n_pairs)):
                return convert_like(distinct.reshape(*self._rows.shape, n_directions), self._histograms)
            table = namespace(distinct).zeros((len(rows), n_directions))
            ahead = np.flatnonzero((rows >= 0) & (rows < n_pairs))
            table[convert_like(ahead, table)] = distinct[convert_like(rows[ahead], table)]
            # Swapping the argument and the referent turns a histogram by half.
            behind = np.flatnonzero(rows >= n_pairs)
            turned = distinct[convert_like(rows[behind] - n_pairs, table)]
            table[convert_like(behind, table)] = namespace(table).roll(turned, n_directions // 2, axis=1)
            return convert_like(table.reshape(*self._rows.shape, n_directions), self._histograms)

    def __getitem__(self, index: Any) -> "Relation":
        parts = index if isinstance(index, tuple) else (index,)
        with on_gpu_of(*parts):
            on_host = tuple(to_host(as_array(part)) if hasattr(part, "ndim") else part for part in parts)
        return self._of(self._histograms, self._measures, self._rows[on_host])

    def __repr__(self) -> str:
        if self._rows.ndim:
            return f"<Relation of shape {self._rows.shape}>"
        return f"<Relation {self.phrase!r}, angle {self.angle:.1f}°, strength {self.strength:.2f}>"


def _checked_histograms(values: Array) -> Array:
    """Refuse what is no force histogram, and drop a last bin that only repeats the first."""
    if values.ndim == 0 or values.shape[-1] < 4:
        raise ValueError(
            f"histogram must have 4 or more directions on its last axis, not shape {values.shape}."
        )
    if values.size and not 0 <= float(values.min()) <= float(values.max()) < math.inf:
        raise ValueError(UNBOUNDED)
    if values.shape[-1] % 2 and bool((values[..., 0] == values[..., -1]).all()):
        return values[..., :-1]
    return values
