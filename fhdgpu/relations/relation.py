"""`Relation`, the result of relating planar objects, and what it shares with that of volumes."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..forces.ops.both_orders import both_orders
from ..runtime import Array, as_array, convert_like, gpu_of, on_gpu_of, to_host, use_device
from . import words
from .degrees import summarize
from .measures import UNBOUNDED, PairMeasures
from .ops.degrees import Summary
from .wordings import judge


def measure_property(name: str, doc: str) -> Any:
    """Return a property of a relation that reads one of its `PairMeasures`."""
    return property(lambda self: self._output(getattr(self._measures, name)[self._rows]), doc=doc)


class BaseRelation:
    """What the relations of planar objects and of volumes have in common: all but the direction."""

    _measures: PairMeasures  # from `PairMeasures.in_both_orders`
    _rows: np.ndarray  # each pair's row of the measures, in the shape of this relation
    _is_map = False  # whether phrases have compass words
    _histograms: Any  # those of the distinct pairs. A reversed pair shares its pair's.
    _template_array: Any  # an array of the kind that the attributes are

    @classmethod
    def _of(
        cls,
        histograms: Any,
        measures: PairMeasures,
        rows: np.ndarray,
        is_map: bool = False,
        template_array: Any = None,
    ) -> Self:
        """Return a relation that shares these histograms and measures, and has a pair for each entry of `rows`.

        Its attributes are the kind of array that `template_array` is, or else that the histograms are.
        """
        relation = cls.__new__(cls)
        relation._histograms = histograms
        relation._measures = measures
        relation._is_map = is_map
        relation._rows = np.asarray(rows)
        relation._template_array = histograms if template_array is None else template_array
        return relation

    def __getitem__(self, index: Any) -> Self:
        """Return the relation of the pairs that a NumPy index selects."""
        parts = index if isinstance(index, tuple) else (index,)
        with on_gpu_of(*parts):
            on_host = tuple(to_host(as_array(part)) if hasattr(part, "ndim") else part for part in parts)
        return self._of(
            self._histograms, self._measures, self._rows[on_host], self._is_map, self._template_array
        )

    def _from_histograms(self, function: Callable[[np.ndarray], np.ndarray], *shape: int) -> Any:
        """Return a value of this shape for each pair, or zeros where there is no histogram.

        `function` takes the sorted numbers of some distinct pairs. It returns (2, pairs, *shape) values: theirs, and
        those of the reversed pairs.
        """
        values = np.zeros((*self._rows.shape, *shape))
        is_pair = self._rows >= 0  # The rows `ITSELF` and `EMPTY` are negative.
        if is_pair.any():
            is_reversed, pairs = np.divmod(self._rows[is_pair], len(self._histograms))
            used, positions = np.unique(pairs, return_inverse=True)
            values[is_pair] = function(used)[is_reversed, positions]
        return self._output(values)

    def _output(self, values: Any) -> Any:
        """Return values from the host as the caller's kind of array, or one as a Python number."""
        return convert_like(values, self._template_array) if values.ndim else values.item()

    strength = measure_property("strength", "How well the forces agree on the main direction, from 0 to 1.")
    inside = measure_property("inside", "The fraction of the argument that is in the referent.")
    contains = measure_property("contains", "The fraction of the referent that is in the argument.")
    overlap = measure_property("overlap", "The intersection over the union of the two objects.")
    surrounded = measure_property("surrounded", "The degree to which the referent surrounds the argument.")
    surrounds = measure_property("surrounds", "The degree to which the argument surrounds the referent.")
    between = measure_property("between", "The degree to which the argument is between the referent's parts.")
    distance = measure_property("distance", "The gap between the nearest points of the two objects.")

    @property
    def touching(self) -> Any:
        """Whether the objects share a point."""
        return self._output(self._measures.touching[self._rows] == 1)

    def _own_measures(self) -> PairMeasures:
        """Return the measures of this relation's pairs, flattened."""
        return self._measures.take(self._rows.ravel())

    def _text(self, vocabulary: np.ndarray, codes: np.ndarray) -> Any:
        """Return the words for flat codes as an array in this relation's shape, or as one string for one pair."""
        return vocabulary[codes.reshape(self._rows.shape)] if self._rows.ndim else str(vocabulary[codes[0]])

    @cached_property
    def _main_codes(self) -> np.ndarray:
        """Return the index in `words.main_words` of each pair's main relation, flattened."""
        return words.main_codes(self._own_measures())

    @cached_property
    def main(self) -> Any:
        """The one word that describes the relation best."""
        return self._text(words.main_words(self._measures.sides), self._main_codes)

    @cached_property
    def phrase(self) -> Any:
        """A short description of the relation, such as "above and a little left"."""
        return self._text(
            words.phrases(self._measures.sides, self._is_map),
            words.phrase_codes(self._own_measures(), self._main_codes),
        )

    def holds(self, claim: str) -> Any:
        """Test a claim about the argument, such as that it is left of the referent.

        Parameters
        ----------
        claim : str
            A word of `main` other than "none", a diagonal such as "north-east", or "touching", "overlapping", "near",
            "next to", "far from" or "on". Usual wordings such as "to the left of", "under" and "west of" serve too,
            and "not" negates. A side holds up to 60° from it, so an object that is above and left is both.

        Returns
        -------
        bool or array of bool
            Whether the claim is true of each pair.

        Examples
        --------
        >>> import fhdgpu
        >>> relation = fhdgpu.relate([0, 0, 10, 10], [30, 25, 40, 35])
        >>> relation.holds("left"), relation.holds("above"), relation.holds("right")
        (True, True, False)
        """
        return self._output(judge(self._own_measures(), claim)[0].reshape(self._rows.shape))


class Relation(BaseRelation):
    """Hold where one object, the argument, lies relative to another, the referent.

    `relate` and `pairwise_relations` return one. For many pairs, every attribute is an array, and indexing the relation
    like that array gives some of its pairs.

    Parameters
    ----------
    histogram : array_like of shape (..., n_directions)
        Force histograms that you already have, with or without HoFpy's repeated last bin. They say nothing of
        containment, enclosure or distance, so those attributes are then NaN.

    Attributes
    ----------
    main : str
        One word: "above", "below", "left", "right", "inside", "contains", "surrounded", "surrounds", "between" or
        "none".
    phrase : str
        A short description, such as "above and a little left", "above, touching" or "inside, toward the right".
    right, above, left, below : float
        The degree, from 0 to 1, to which the argument is on that side.
    angle : float
        The main direction in degrees, counter-clockwise from "right". It is the histogram's circular mean.
    strength : float
        The length of that mean: 1 when all forces agree, and 0 when they cancel.
    inside, contains, overlap : float
        The common area as a fraction of the argument, of the referent, and of their union.
    surrounded, surrounds : float
        The degree to which the argument lies in a hole or bay of the referent, and the reverse.
    between : float
        The degree to which the argument has the referent on both sides in some directions, but not in all.
    distance : float
        The gap between the nearest points, or `inf` if an object is empty.
    touching : bool
        Whether the objects share a point, as overlapping ones and adjacent pixels do.
    histogram : array of shape (..., n_directions)
        The force histogram.

    References
    ----------
    Matsakis and Wendling, *A new way to represent the relative position between areal objects*, IEEE Transactions on
    Pattern Analysis and Machine Intelligence 21(7), 1999.

    Examples
    --------
    >>> import fhdgpu
    >>> relation = fhdgpu.relate([40, 30, 50, 40], [0, 40, 100, 70])
    >>> relation.main, relation.touching, relation.distance
    ('above', True, 0.0)
    >>> fhdgpu.Relation([0.0, 3.0, 0.0, 0.0]).angle
    90.0
    """

    def __init__(self, histogram: Any) -> None:
        """Read the directions from force histograms, on the device that holds them."""
        with use_device("auto" if gpu_of(histogram) is not None else "cpu", histogram) as backend:
            values = _checked_histograms(as_array(histogram))
            rows = backend.to_device(values.reshape(-1, values.shape[-1]).astype(float))
            self._measures = PairMeasures.of_summaries(summarize(backend, rows)).in_both_orders()
            self._histograms = self._template_array = convert_like(rows, histogram)
            self._rows = np.arange(len(rows)).reshape(values.shape[:-1])

    angle = measure_property("angle", "The main direction in degrees, counter-clockwise from the right.")
    right = measure_property("right", "The degree to which the argument is right of the referent.")
    above = measure_property("above", "The degree to which the argument is above the referent.")
    left = measure_property("left", "The degree to which the argument is left of the referent.")
    below = measure_property("below", "The degree to which the argument is below the referent.")

    def degree(self, angle: float) -> Any:
        """Return the degree to which the argument lies in any one direction of the referent.

        Parameters
        ----------
        angle : float
            The direction in degrees, counter-clockwise from "right".

        Returns
        -------
        float or array of float
            The degree of truth for each pair, from 0 to 1.
        """
        if not math.isfinite(angle):
            raise ValueError(f"angle must be a finite number of degrees, not {angle!r}.")

        def degrees(used: np.ndarray) -> np.ndarray:
            with use_device("auto" if self._is_on_gpu else "cpu", self._histograms) as backend:
                histograms = as_array(self._histograms)
                if len(used) < len(histograms):
                    histograms = histograms[backend.to_device(used)]
                # A reversed pair's degree is that of the opposite direction.
                summaries = summarize(backend, histograms, (float(angle), float(angle) + 180))
            return np.minimum(summaries[:, Summary.FIRST_DEGREE :].T, 1)

        return self._from_histograms(degrees)

    @property
    def _is_on_gpu(self) -> bool:
        """Return whether the histograms, and so all array attributes, are on a GPU."""
        return gpu_of(self._histograms) is not None

    @property
    def histogram(self) -> Any:
        """The force histogram of each pair, with the direction bins on the last axis."""
        # A result on a GPU is not kept, because the next reader may be on another stream.
        return self._gather_histograms() if self._is_on_gpu else self._histogram_on_host

    @cached_property
    def _histogram_on_host(self) -> Any:
        """Return the gathered histograms of a relation on the host, and keep them."""
        return self._gather_histograms()

    def _gather_histograms(self) -> Any:
        """Return a histogram for each of this relation's pairs, from those of the distinct pairs. Others get zeros."""
        n_pairs, n_directions = self._histograms.shape
        rows = self._rows.ravel()
        with use_device("auto" if self._is_on_gpu else "cpu", self._histograms) as backend:
            table = backend.to_device(as_array(self._histograms))
            if not np.array_equal(rows, np.arange(n_pairs)):
                table = both_orders(backend, table, rows)
            return convert_like(table.reshape(*self._rows.shape, n_directions), self._histograms)

    def __repr__(self) -> str:
        if self._rows.ndim:
            return f"<Relation of shape {self._rows.shape}>"
        return f"<Relation {self.phrase!r}, angle {round(self.angle, 1) % 360:.1f}°, strength {self.strength:.2f}>"


def _checked_histograms(values: Array) -> Array:
    """Return histograms without a last bin that only repeats the first. Raise a ValueError for impossible values."""
    if values.ndim == 0 or values.shape[-1] < 4:
        raise ValueError(
            f"histogram must have 4 or more directions on its last axis, not shape {values.shape}."
        )
    if values.size and not 0 <= float(values.min()) <= float(values.max()) < math.inf:
        raise ValueError(UNBOUNDED)
    if values.shape[-1] % 2 and bool((values[..., 0] == values[..., -1]).all()):
        return values[..., :-1]
    return values
